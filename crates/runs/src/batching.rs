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
    /// The thread that starts a batch calls its `work`, which gives an answer for each job. A job
    /// whose answer is `None` is in the next batch again. Returns `None` if another thread's `work`
    /// has panicked.
    pub fn submit(&self, job: Job, work: impl Fn(&[Job]) -> Vec<Option<Answer>>) -> Option<Answer> {
        let (sender, receiver) = mpsc::channel();
        let mut state = locked(&self.state);
        state.waiting.push((job, sender));
        loop {
            match receiver.try_recv() {
                Err(TryRecvError::Empty) if state.is_busy => {
                    state = self.has_ended.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
                Err(TryRecvError::Empty) => {
                    state.is_busy = true;
                    let batch = std::mem::take(&mut state.waiting);
                    drop(state);
                    self.run(batch, &work);
                    state = locked(&self.state);
                }
                other => return other.ok(),
            }
        }
    }

    fn run(&self, batch: Vec<(Job, Sender<Answer>)>, work: impl Fn(&[Job]) -> Vec<Option<Answer>>) {
        let _busy = Busy(self);
        let (jobs, senders): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let answers = work(&jobs);
        let mut again = Vec::new();
        for ((job, sender), answer) in jobs.into_iter().zip(senders).zip(answers) {
            match answer {
                // Each receiver lives until it has its answer.
                Some(answer) => drop(sender.send(answer)),
                None => again.push((job, sender)),
            }
        }
        locked(&self.state).waiting.splice(..0, again);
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
