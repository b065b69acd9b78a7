//! Lets threads that each bring one job have their jobs done together.

use std::sync::{
    Condvar, Mutex, PoisonError,
    mpsc::{self, Sender, TryRecvError},
};

use cairn_repo::locked;

/// One batch runs at a time, and the next has all jobs that have come meanwhile.
pub struct Batcher<Job, Answer> {
    state: Mutex<State<Job, Answer>>,
    has_ended: Condvar,
}

struct State<Job, Answer> {
    waiting: Vec<(Job, Sender<Answer>)>,
    is_busy: bool,
}

/// Lets the next batch start, even after a panic.
struct Busy<'a, Job, Answer>(&'a Batcher<Job, Answer>);

impl<Job, Answer> Batcher<Job, Answer> {
    /// The thread that starts a batch calls `gather`, which may wait for more jobs, and then `work`,
    /// which gives an answer for each job. Returns `None` if another thread's `work` has panicked.
    pub fn submit(
        &self,
        job: Job,
        gather: impl FnOnce(),
        work: impl FnOnce(Vec<Job>) -> Vec<Answer>,
    ) -> Option<Answer> {
        let (sender, receiver) = mpsc::channel();
        let mut state = locked(&self.state);
        state.waiting.push((job, sender));
        loop {
            match receiver.try_recv() {
                Err(TryRecvError::Empty) if state.is_busy => {
                    state = self.has_ended.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
                Err(TryRecvError::Empty) => break,
                other => return other.ok(),
            }
        }
        state.is_busy = true;
        drop(state);
        let _busy = Busy(self);
        gather();
        let (jobs, senders): (Vec<_>, Vec<_>) =
            std::mem::take(&mut locked(&self.state).waiting).into_iter().unzip();
        for (sender, answer) in senders.into_iter().zip(work(jobs)) {
            // Each receiver lives until it has its answer.
            let _ = sender.send(answer);
        }
        receiver.recv().ok()
    }

    pub fn waiting(&self) -> usize {
        locked(&self.state).waiting.len()
    }
}

impl<Job, Answer> Default for Batcher<Job, Answer> {
    fn default() -> Self {
        let state = Mutex::new(State { waiting: Vec::new(), is_busy: false });
        Self { state, has_ended: Condvar::new() }
    }
}

impl<Job, Answer> Drop for Busy<'_, Job, Answer> {
    fn drop(&mut self) {
        locked(&self.0.state).is_busy = false;
        self.0.has_ended.notify_all();
    }
}
