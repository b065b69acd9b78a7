//! What a run has learnt of its workers, so that it can say why items are not being taken.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use cairn_repo::locked;
use cairn_runs::outcome::Outcome;
use cairn_sessions::Run;

use super::{RunWorkers, pause};
use crate::{
    doctor::{no_worker, problem_with},
    protocol::name_and_release,
    server::Pending,
};

const LEAST_INTERVAL: Duration = Duration::from_millis(500);
/// However many items a run has, it asks the server about one of them this often at most.
const INTERVAL_PER_ITEM: Duration = Duration::from_millis(20);
/// How long a sign of life, or a list of the workers, counts.
const FRESH: Duration = Duration::from_secs(5);
/// How long a run waits for workers that may only be restarting.
const MAX_SILENCE: Duration = Duration::from_secs(60);
const MAX_NAMED_WORKERS: usize = 3;

#[derive(Default)]
pub(super) struct Fleet {
    items: AtomicU32,
    /// When a worker last gave a sign of life, and since when none has.
    answered: Mutex<Option<Instant>>,
    silent_since: Mutex<Option<Instant>>,
    /// Held while the workers are asked for a sign of life.
    asking: Mutex<()>,
    listed: Mutex<Option<(Instant, Vec<String>)>>,
    /// Why each worker has refused an item, unless it has worked on one since.
    refusals: Mutex<BTreeMap<String, String>>,
    outage: Mutex<Option<Instant>>,
}

pub(super) struct CountedItem<'a>(&'a Fleet);

impl Fleet {
    pub(super) fn count_item(&self) -> CountedItem<'_> {
        self.items.fetch_add(1, Relaxed);
        CountedItem(self)
    }

    /// How often to look at each item.
    pub(super) fn interval(&self) -> Duration {
        LEAST_INTERVAL.max(INTERVAL_PER_ITEM * self.items.load(Relaxed))
    }

    pub(super) fn note(&self, run: &Run, pending: &Pending) {
        let mut refusals = locked(&self.refusals);
        let refuser = pending.refusal.as_ref().map(|(name, _)| name);
        if pending.is_at_work {
            let working = pending.heartbeat.as_ref().filter(|it| !it.steps.is_empty());
            // The heartbeat may be that of the attempt which has ended in the refusal.
            if let Some(name) = working.map(|it| &it.worker).filter(|it| Some(*it) != refuser) {
                refusals.remove(name);
            }
        } else if let Some((name, why)) = &pending.refusal {
            let warning = format!("the worker {name} cannot take items: {why}");
            let is_told = || run.session().is_ok_and(|it| it.warnings.contains(&warning));
            if refusals.insert(name.clone(), why.clone()).as_ref() != Some(why) && !is_told() {
                run.warn(&warning);
            }
        }
    }

    /// Returns how long the server has been out of reach.
    pub(super) fn note_outage(&self, run: &Run, why: &str) -> Duration {
        let begin = || {
            run.warn(format!("{why}; trying again"));
            Instant::now()
        };
        // The workers cannot be seen through an outage, which says nothing of them.
        *locked(&self.silent_since) = None;
        locked(&self.outage).get_or_insert_with(begin).elapsed()
    }

    pub(super) fn has_outage(&self) -> bool {
        locked(&self.outage).is_some()
    }

    pub(super) fn end_outage(&self) {
        *locked(&self.outage) = None;
    }
}

impl Drop for CountedItem<'_> {
    fn drop(&mut self) {
        self.0.items.fetch_sub(1, Relaxed);
    }
}

impl RunWorkers {
    /// Pauses the run if no worker could take its items.
    pub(super) fn require_workers(&self) -> Outcome<()> {
        if locked(&self.fleet.answered).is_some() {
            return Ok(());
        }
        let run = self.name()?;
        self.send_caps(&run)?.map_err(pause)?;
        if !self.wait(self.server.has_worker(&run))? {
            return Err(pause(no_worker(&self.server.queue)));
        } else if let Some(problem) = problem_with(&self.workers()?, &self.server.queue) {
            return Err(pause(problem));
        }
        *locked(&self.fleet.answered) = Some(Instant::now());
        Ok(())
    }

    /// Pauses the run if its workers have gone. Its items stay in the queue.
    pub(super) fn require_workers_lately(&self, run: &str) -> Outcome<()> {
        let Fleet { answered, silent_since, asking, .. } = &self.fleet;
        let is_due = locked(answered).is_none_or(|it| it.elapsed() >= FRESH);
        if is_due && let Ok(_only_asker) = asking.try_lock() {
            let start = Instant::now();
            if self.wait(self.server.has_worker(run))? {
                (*locked(answered), *locked(silent_since)) = (Some(Instant::now()), None);
                // Items that wait for a busy worker are not stalled.
                self.run.note_activity();
            } else {
                locked(silent_since).get_or_insert(start);
                // It may be the budget that has gone.
                locked(&self.charges).forget_caps();
            }
        }
        if locked(silent_since).is_none_or(|it| it.elapsed() < MAX_SILENCE) {
            return Ok(());
        }
        Err(pause(format!("{}. The items stay in the queue", no_worker(&self.server.queue))))
    }

    /// Why every worker has refused an item, if each has.
    pub(super) fn refusal_by_all(&self) -> Outcome<Option<String>> {
        let workers = self.workers()?;
        let refusals = locked(&self.fleet.refusals);
        let reason = |identity: &String| {
            let (name, _) = name_and_release(identity);
            Some(format!("{name}: {}", refusals.get(name)?))
        };
        let reasons: Option<Vec<String>> = workers.iter().map(reason).collect();
        Ok(reasons.filter(|it| !it.is_empty()).map(|mut reasons| {
            reasons.truncate(MAX_NAMED_WORKERS);
            format!("no worker can take the items. {}. Put that right", reasons.join("; "))
        }))
    }

    fn workers(&self) -> Outcome<Vec<String>> {
        let mut listed = locked(&self.fleet.listed);
        if let Some((_, workers)) = listed.as_ref().filter(|(at, _)| at.elapsed() < FRESH) {
            return Ok(workers.clone());
        }
        let workers = self.wait(self.server.workers())?.map_err(pause)?;
        Ok(listed.insert((Instant::now(), workers)).1.clone())
    }
}
