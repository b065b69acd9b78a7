//! Keeps a root's listing for as long as it can be shown to be right.
//!
//! A [`Survey`] is a listing with the stamps of the folders and files that decide it. Comparing
//! those costs far less than asking git. In a process that stays alive, a watcher says which of
//! them to compare. Both are used only on Linux, and on file systems that report every change.
//! Anywhere else, each call lists the files anew.

mod state;
mod survey;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod watcher;

use std::{
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use crate::{Listing, RepoPath, grams::Summaries, locked, snapshot::LastSnapshot};
use state::State;
pub use survey::Survey;
pub(crate) use survey::{RULE_FILES, SeenFolder, read_entries, rule_files_named};

/// Further roots are not tracked. Each takes a watcher, of which a user may have only 128.
const MAX_ROOTS: usize = 12;
const MAX_IDLE_TIME: Duration = Duration::from_secs(30 * 60);

/// What one process knows of the roots that it has listed.
pub struct Tracker {
    cache: Option<Box<dyn SurveyCache>>,
    is_watching: AtomicBool,
    /// Each root, with when it was last used.
    roots: Mutex<Vec<(Arc<TrackedRoot>, Instant)>>,
}

/// Where surveys are kept between processes.
pub trait SurveyCache: Send + Sync {
    fn load(&self, root: &Path) -> Option<Survey>;
    fn store(&self, root: &Path, survey: &Survey);
}

/// Lists one root.
pub(crate) trait Scanner {
    /// A hash of all that a survey depends on, other than files.
    fn circumstances(&self) -> u64;
    /// There is no survey if the listing was cut short, or its rules changed meanwhile.
    fn scan(&self) -> (Listing, Option<Survey>);
}

pub(crate) struct TrackedRoot {
    folder: PathBuf,
    state: Mutex<State>,
    pub(crate) summaries: Summaries,
    pub(crate) last_snapshot: Mutex<Option<LastSnapshot>>,
}

/// A root of a tracker.
pub(crate) struct Tracked<'a> {
    tracker: &'a Tracker,
    pub(crate) root: Arc<TrackedRoot>,
}

impl Tracker {
    pub fn new(cache: Option<Box<dyn SurveyCache>>) -> Self {
        Self { cache, is_watching: false.into(), roots: Mutex::default() }
    }

    /// Watches the roots that are listed from now on. That pays only in a process that stays alive.
    pub fn start_watching(&self) {
        self.is_watching.store(true, Ordering::Relaxed);
    }

    /// Returns `None` if `folder` cannot be tracked.
    pub(crate) fn track(&self, folder: &Path) -> Option<Tracked<'_>> {
        // A root's lock is held while the thread pool works, so the pool must never wait for it.
        if rayon::current_thread_index().is_some() {
            return None;
        }
        let mut roots = locked(&self.roots);
        roots.retain(|(_, used)| used.elapsed() < MAX_IDLE_TIME);
        if let Some((root, used)) = roots.iter_mut().find(|(root, _)| root.folder == folder) {
            *used = Instant::now();
            return Some(Tracked { tracker: self, root: root.clone() });
        }
        roots.retain(|(root, _)| root.folder.exists());
        if roots.len() == MAX_ROOTS || !watcher::reports_all_changes(folder) {
            return None;
        }
        let root = Arc::new(TrackedRoot {
            folder: folder.to_owned(),
            state: Mutex::default(),
            summaries: Summaries::default(),
            last_snapshot: Mutex::default(),
        });
        roots.push((root.clone(), Instant::now()));
        Some(Tracked { tracker: self, root })
    }

    pub(crate) fn is_watching(&self) -> bool {
        self.is_watching.load(Ordering::Relaxed)
    }
}

impl Tracked<'_> {
    pub(crate) fn list(&self, scanner: &dyn Scanner) -> Listing {
        let state = &mut *locked(&self.root.state);
        self.update(state, scanner);
        state.listing().unwrap_or_else(|| self.scan(state, scanner))
    }

    /// The files that may have been written since the last call of this. Returns `None` if anything
    /// else may have changed, such as which files there are.
    pub(crate) fn take_changes(&self, scanner: &dyn Scanner) -> Option<HashSet<RepoPath>> {
        let state = &mut *locked(&self.root.state);
        self.update(state, scanner);
        if state.survey.is_none() && !state.cannot_watch {
            self.scan(state, scanner);
        }
        state.take_changes()
    }

    fn update(&self, state: &mut State, scanner: &dyn Scanner) {
        let (folder, cache) = (&self.root.folder, self.tracker.cache.as_deref());
        if state.survey.is_none() {
            let stored = cache.and_then(|cache| cache.load(folder));
            state.survey = stored.filter(|it| it.circumstances == scanner.circumstances());
        }
        state.update(folder, self.tracker.is_watching());
    }

    fn scan(&self, state: &mut State, scanner: &dyn Scanner) -> Listing {
        let (listing, survey) = scanner.scan();
        let sure = survey.as_ref().filter(|survey| survey.is_listing_right);
        if let Some((cache, survey)) = self.tracker.cache.as_ref().zip(sure) {
            cache.store(&self.root.folder, survey);
        }
        state.replace_survey(&self.root.folder, survey);
        if self.tracker.is_watching() {
            state.update(&self.root.folder, true);
        }
        state.listing().unwrap_or(listing)
    }
}

impl fmt::Debug for Tracker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tracker").finish_non_exhaustive()
    }
}
