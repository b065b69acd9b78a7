//! One tool call on a thread of its own, with progress and cancellation.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use cairn_operation::{Call, Connection, Error, ReplyForm};
use cairn_repo::{Cancellation, Progress, truncate};
use rmcp::model::ProgressNotificationParam;
use serde_json::Value;

use crate::handler::Request;

/// Also while nothing moves: clients drop a call that is silent for a minute.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// An error may quote an argument of any length.
const MAX_ERROR_BYTES: usize = 8000;

#[derive(Default)]
struct Tracker {
    stage: Mutex<(&'static str, usize)>,
    done: AtomicUsize,
}

pub(crate) struct Failure {
    /// For the model.
    pub(crate) message: String,
    /// The repository for which the call lacked the user's consent.
    pub(crate) wants: Option<PathBuf>,
}

/// Gives the reply's text.
pub(crate) async fn run(
    connection: Connection,
    tool: String,
    arguments: Value,
    cancellation: Cancellation,
    goes_on_unheard: impl Future<Output = bool>,
    request: &Request,
) -> Result<String, Failure> {
    let failed = |message| Err(Failure { message, wants: None });
    let tracker = Arc::new(Tracker::default());
    let (progress, stop) = (tracker.clone(), cancellation.clone());
    let work = tokio::task::spawn_blocking(move || {
        Call { connection: &connection, progress: &*progress, cancellation: &stop }.run_tool(
            &tool,
            arguments,
            ReplyForm::Text,
        )
    });
    tokio::select! {
        biased;
        outcome = work => match outcome {
            Ok(Ok(answer)) if answer.has_failed => failed(answer.text),
            Ok(Ok(answer)) => Ok(answer.text),
            Ok(Err(error)) => Err(Failure {
                message: shortened(error.to_string()),
                wants: if let Error::NeedsConsent(repository) = error { Some(repository) } else { None },
            }),
            Err(panic) => failed(format!("a fault in Cairn stopped this call: {panic}")),
        },
        () = request.ct.cancelled() => {
            if !goes_on_unheard.await {
                cancellation.cancel();
            }
            failed("cancelled".to_owned())
        }
        never = report(&tracker, request) => match never {},
    }
}

async fn report(tracker: &Tracker, request: &Request) -> std::convert::Infallible {
    let Some(token) = request.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    // Progress must grow with each notice, and stages start again from nothing; so it counts notices.
    let mut notices = 0.0;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        notices += 1.0;
        let notice =
            ProgressNotificationParam::new(token.clone(), notices).with_message(tracker.describe());
        // If the client has gone, the transport ends the call.
        let _ = request.peer.notify_progress(notice).await;
    }
}

/// The advice comes last, so the middle goes.
fn shortened(message: String) -> String {
    if message.len() <= MAX_ERROR_BYTES {
        return message;
    }
    let end = message.ceil_char_boundary(message.len() - MAX_ERROR_BYTES / 2);
    format!("{}…{}", truncate(&message, MAX_ERROR_BYTES / 2), &message[end..])
}

impl Tracker {
    fn describe(&self) -> String {
        match *self.stage.lock().unwrap_or_else(PoisonError::into_inner) {
            ("", _) => "Working".to_owned(),
            (stage, 0) => stage.to_owned(),
            (stage, steps) => {
                format!("{stage}: {} of {steps} files", self.done.load(Ordering::Relaxed))
            }
        }
    }
}

impl Progress for Tracker {
    fn begin(&self, stage: &'static str, steps: usize) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = (stage, steps);
        self.done.store(0, Ordering::Relaxed);
    }

    fn step(&self) {
        self.done.fetch_add(1, Ordering::Relaxed);
    }
}
