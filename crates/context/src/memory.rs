//! What a process keeps from one call to the next, so as not to load it from the cache again.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use cairn_repo::{RepoPath, SourceFile, Stamps, Survey, SurveyCache, Tracker, locked};
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::{
    cache::Cache,
    history::Timeline,
    index::Index,
    outlines::{Source, is_final},
    passages::Passages,
};

const MAX_WORKSPACES: usize = 4;
/// With its outline and its words, a file takes about four times the memory of its text.
const MAX_SOURCE_BYTES: usize = 8 << 20;
const SURVEY: &str = "survey";

pub struct Memory {
    pub tracker: Arc<Tracker>,
    /// By their cache's folder. What was used last comes last.
    workspaces: Mutex<IndexMap<PathBuf, Arc<RecentWorkspace>>>,
    sources: Mutex<RecentSources>,
}

/// Files by their path and version. When `newer` is full it takes the place of `older`, so a file
/// stays for as long as it is used now and then.
#[derive(Default)]
struct RecentSources {
    newer: HashMap<(RepoPath, u64), Arc<RecentSource>>,
    older: HashMap<(RepoPath, u64), Arc<RecentSource>>,
    newer_bytes: usize,
}

#[derive(Default)]
pub(crate) struct RecentWorkspace {
    /// The index, and the watcher's stamps that it is right for.
    pub(crate) index: Mutex<Option<(Stamps, Arc<Index>)>>,
    pub(crate) timeline: Mutex<Arc<Timeline>>,
}

pub(crate) struct RecentSource {
    pub(crate) source: Source,
    pub(crate) passages: OnceLock<Passages>,
}

/// The folder that holds the caches of all roots.
struct Caches(PathBuf);

impl Memory {
    /// `caches` is the folder that holds the caches of all roots, if there is one.
    pub fn new(caches: Option<&Path>) -> Self {
        let surveys = caches.map(|it| Box::new(Caches(it.to_owned())) as Box<dyn SurveyCache>);
        let tracker = Arc::new(Tracker::new(surveys));
        Self { tracker, workspaces: Mutex::default(), sources: Mutex::default() }
    }

    pub(crate) fn workspace(&self, cache: &Cache) -> Arc<RecentWorkspace> {
        let mut all = locked(&self.workspaces);
        let key = cache.path("");
        let workspace = all.shift_remove(&key).unwrap_or_default();
        if all.len() == MAX_WORKSPACES {
            all.shift_remove_index(0);
        }
        all.insert(key, workspace.clone());
        workspace
    }

    /// Takes a file that may still have its secrets.
    pub(crate) fn source(&self, file: SourceFile, cache: &Cache) -> Arc<RecentSource> {
        let key = (file.path.clone(), file.version.0);
        let known = locked(&self.sources).get(&key);
        let recent = known.unwrap_or_else(|| {
            Arc::new(RecentSource { source: Source::parse(file, cache), passages: OnceLock::new() })
        });
        if is_final(&recent.source.outline) {
            locked(&self.sources).keep(key, &recent);
        }
        recent
    }
}

impl RecentSources {
    fn get(&self, key: &(RepoPath, u64)) -> Option<Arc<RecentSource>> {
        self.newer.get(key).or_else(|| self.older.get(key)).cloned()
    }

    fn keep(&mut self, key: (RepoPath, u64), recent: &Arc<RecentSource>) {
        if self.newer.insert(key, recent.clone()).is_none() {
            self.newer_bytes += recent.source.file.text.len() + size_of::<RecentSource>();
        }
        if self.newer_bytes > MAX_SOURCE_BYTES {
            (self.older, self.newer_bytes) = (std::mem::take(&mut self.newer), 0);
        }
    }
}

impl SurveyCache for Caches {
    fn load(&self, root: &Path) -> Option<Survey> {
        Cache::for_folders(&self.0, [root]).load(SURVEY)
    }

    /// Failing to store a survey only means listing the files again.
    fn store(&self, root: &Path, survey: &Survey) {
        let _ = Cache::for_folders(&self.0, [root]).store(SURVEY, survey);
    }
}
