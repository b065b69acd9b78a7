//! Wakes the threads that wait for a change, so that none has to poll.

use crate::SessionId;
use std::{
    sync::{
        Arc, Mutex, Weak,
        mpsc::{self, Receiver, SyncSender},
    },
    time::Instant,
};

use cairn_repo::locked;

/// The topic of every change in any session's status.
pub(crate) const STATUS_CHANGES: &str = "standings";

#[derive(Default)]
pub(crate) struct Signals(Mutex<Vec<Weak<Subscriber>>>);

struct Subscriber {
    topics: Vec<String>,
    bell: SyncSender<()>,
}

pub(crate) struct Subscription {
    _subscriber: Arc<Subscriber>,
    bell: Receiver<()>,
}

impl Signals {
    pub(crate) fn subscribe(&self, topics: Vec<String>) -> Subscription {
        let (sender, bell) = mpsc::sync_channel(1);
        let subscriber = Arc::new(Subscriber { topics, bell: sender });
        let mut all = locked(&self.0);
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&subscriber));
        Subscription { _subscriber: subscriber, bell }
    }

    /// Signals a change in the status of a session of that tree.
    pub(crate) fn announce(&self, tree: &SessionId) {
        self.notify(Some(tree));
        self.notify(Some(STATUS_CHANGES));
    }

    /// With no topic, this wakes every subscriber.
    pub(crate) fn notify(&self, topic: Option<&str>) {
        let all = locked(&self.0);
        for subscriber in all.iter().filter_map(Weak::upgrade) {
            if topic.is_none_or(|topic| subscriber.topics.iter().any(|it| it == topic)) {
                let _ = subscriber.bell.try_send(());
            }
        }
    }
}

impl Subscription {
    /// Returns at once if there has been a signal since the last wait.
    pub(crate) fn wait(&self, deadline: Option<Instant>) {
        let _ = match deadline {
            Some(deadline) => {
                self.bell.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
            }
            None => self.bell.recv().ok(),
        };
    }
}
