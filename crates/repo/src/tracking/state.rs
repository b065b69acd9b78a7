//! Brings what is known of one root up to date, from the watcher's events or else from stamps.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use rayon::prelude::*;

use super::{
    survey::{Difference, Survey},
    watcher::{Watcher, has_other_names},
};
use crate::{Listing, RepoPath, Stamp, Stamps};

/// Linux has no event for a write through a memory map that is still open, nor for a file that gets
/// another hard link outside the root. So the stamps of up to this many files, which take about
/// 10 ms, are compared at each call.
const MAX_ALWAYS_COMPARED_FILES: usize = 12_000;
/// After this long, all stamps are compared in a root of any size.
const MAX_TRUST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct State {
    pub(super) survey: Option<Survey>,
    /// The last attempt to watch failed, as when the user has no watches left.
    pub(super) cannot_watch: bool,
    watcher: Option<Watcher>,
    /// There is none unless the watcher has reported every change since this was made.
    watched: Option<Watched>,
}

struct Watched {
    /// When the stamps of all files and folders were last compared.
    checked: Instant,
    stamps: Stamps,
    /// The files with hard links, which can change without an event. A stamp is `None` if it is too
    /// new to show a further change.
    linked: HashMap<RepoPath, Option<Stamp>>,
    /// See [`super::Tracked::take_changes`].
    changes: Option<HashSet<RepoPath>>,
}

impl State {
    /// Drops the survey, or marks its listing as wrong, if the root no longer fits it.
    pub(super) fn update(&mut self, root: &Path, should_watch: bool) {
        let difference = self.follow_events(root).or_else(|| self.compare_all(root, should_watch));
        if difference == Some(Difference::Structure) {
            (self.survey, self.watched) = (None, None);
        }
    }

    pub(super) fn listing(&self) -> Option<Listing> {
        let survey = self.survey.as_ref().filter(|survey| survey.is_listing_right)?;
        let stamps = self.watched.as_ref().map(|watched| watched.stamps.clone());
        Some(Listing { stamps, ..survey.listing.clone() })
    }

    pub(super) fn take_changes(&mut self) -> Option<HashSet<RepoPath>> {
        self.watched.as_mut()?.changes.replace(HashSet::new())
    }

    /// Takes a survey that was begun after the last update.
    pub(super) fn replace_survey(&mut self, root: &Path, survey: Option<Survey>) {
        let old = std::mem::replace(&mut self.survey, survey);
        let was_watched = self.watched.take().is_some();
        self.cannot_watch = false;
        if let (Some(old), Some(new)) = (old, &mut self.survey)
            && was_watched
            && new.has_same_structure(&old)
        {
            new.is_listing_right |= self.watcher.as_ref().is_some_and(Watcher::is_quiet);
            self.watched = Some(Watched::new(root, &new.listing));
        }
    }

    /// Returns `None` unless the events tell all that has happened.
    fn follow_events(&mut self, root: &Path) -> Option<Difference> {
        let mut watched = self.watched.take()?;
        let survey = self.survey.as_mut()?;
        let mut touched = self.watcher.as_mut()?.touched(root)?;
        let is_due = watched.checked.elapsed() > MAX_TRUST;
        let difference = {
            let folders: HashSet<&str> = touched.iter().map(RepoPath::folder).collect();
            survey.compare(root, |folder| is_due || folders.contains(folder.as_str()))
        };
        if is_due {
            watched.checked = Instant::now();
        }
        if is_due || survey.listing.files.len() <= MAX_ALWAYS_COMPARED_FILES {
            touched.extend(watched.changed_unreported(root, &survey.listing));
        }
        touched.extend(watched.changed_through_links(root));
        watched.note(root, &survey.listing, touched)?;
        if difference != Difference::None {
            watched.changes = None;
        }
        self.watched = Some(watched);
        Some(difference)
    }

    /// Watching starts before the comparison, so that no change falls between the two.
    fn compare_all(&mut self, root: &Path, should_watch: bool) -> Option<Difference> {
        let survey = self.survey.as_mut()?;
        if should_watch && !self.cannot_watch {
            let folders: Vec<&RepoPath> = survey.folders.iter().map(|it| &it.path).collect();
            let watcher = self.watcher.take().or_else(Watcher::new);
            self.watcher = watcher.and_then(|watcher| watcher.watch(root, &folders));
            self.cannot_watch = self.watcher.is_none();
        }
        let difference = survey.compare(root, |_| true);
        if self.watcher.is_some() && difference != Difference::Structure {
            self.watched = Some(Watched::new(root, &survey.listing));
        }
        Some(difference)
    }
}

impl Watched {
    fn new(root: &Path, listing: &Listing) -> Self {
        let now = SystemTime::now();
        let looks: Vec<_> = listing.files.par_iter().map(|path| look(root, path)).collect();
        let mut linked = HashMap::new();
        for (path, (stamp, _)) in listing.files.iter().zip(&looks).filter(|(_, look)| look.1) {
            linked.insert(path.clone(), stamp.filter(|stamp| stamp.precedes(now)));
        }
        let stamps = looks.into_iter().map(|(stamp, _)| stamp).collect();
        Self { checked: Instant::now(), stamps, linked, changes: None }
    }

    fn changed_unreported(&self, root: &Path, listing: &Listing) -> Vec<RepoPath> {
        let all = listing.files.par_iter().zip(&*self.stamps);
        let changed = all.filter(|(path, stamp)| look(root, path).0 != **stamp);
        changed.map(|(path, _)| path.clone()).collect()
    }

    fn changed_through_links(&self, root: &Path) -> Vec<RepoPath> {
        let has_changed = |(path, stamp): &(&RepoPath, &Option<Stamp>)| {
            stamp.is_none() || look(root, path).0 != **stamp
        };
        self.linked.par_iter().filter(has_changed).map(|(path, _)| path.clone()).collect()
    }

    /// Takes the new stamps of the `touched` files. Returns `None` if one has a new hard link, since
    /// that may be another name for any of the files.
    fn note(&mut self, root: &Path, listing: &Listing, touched: HashSet<RepoPath>) -> Option<()> {
        let now = SystemTime::now();
        let mut stamps: Option<Vec<_>> = None;
        for path in &touched {
            let (stamp, is_linked) = look(root, path);
            if is_linked {
                *self.linked.get_mut(path)? = stamp.filter(|stamp| stamp.precedes(now));
            } else {
                self.linked.remove(path);
            }
            if let Ok(at) = listing.files.binary_search(path) {
                stamps.get_or_insert_with(|| self.stamps.to_vec())[at] = stamp;
            }
        }
        if let Some(stamps) = stamps {
            self.stamps = Arc::from(stamps);
        }
        if let Some(changes) = &mut self.changes {
            changes.extend(touched);
        }
        Some(())
    }
}

/// A file's stamp, and whether it has hard links.
fn look(root: &Path, path: &RepoPath) -> (Option<Stamp>, bool) {
    let metadata = root.join(path.to_native()).symlink_metadata().ok();
    (metadata.as_ref().map(Stamp::of), metadata.as_ref().is_some_and(has_other_names))
}
