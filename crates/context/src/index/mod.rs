//! The word index: for each term, the files that hold it.
//!
//! On disk it is a manifest, which has a record for each file, and immutable segments, which have
//! the postings. A changed file gets a place in a new segment, and its old place is no longer in
//! the manifest. Only `refresh` takes the lock: a reader holds its segments open, so a later
//! process may replace them freely.

mod defined;
mod document;
mod refresh;
mod segment;

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use cairn_repo::{RepoPath, Skipped, plain_form};
use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use segment::Segment;

/// A file's position among the indexed files, which are sorted by path.
pub(crate) type FileId = usize;

pub(crate) struct Index<'a> {
    files: Vec<IndexedFile<'a>>,
    /// Each segment, with the file id of each of its documents. An outdated document has `None`.
    segments: Vec<(Segment, Vec<Option<u32>>)>,
    /// The listed files that are not indexed.
    pub(crate) skipped: Vec<Skipped>,
    /// The files, by the hash of their name without its folder.
    by_name: OnceLock<HashMap<u64, Vec<FileId>>>,
    damaged: AtomicBool,
}

struct IndexedFile<'a> {
    path: &'a RepoPath,
    lengths: Lengths,
}

/// How many terms a file has in each field that is long enough for it to matter.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Lengths {
    pub(crate) body: u32,
    pub(crate) defined: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Posting {
    pub(crate) file: u32,
    pub(crate) count: u32,
}

impl<'a> Index<'a> {
    pub(crate) fn ids(&self) -> Range<FileId> {
        0..self.files.len()
    }

    pub(crate) fn path(&self, id: FileId) -> &'a RepoPath {
        self.files[id].path
    }

    pub(crate) fn lengths(&self, id: FileId) -> Lengths {
        self.files[id].lengths
    }

    pub(crate) fn find(&self, path: &str) -> Option<FileId> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    /// The files whose path is `tail`, or ends in `/tail`.
    pub(crate) fn ending_in(&self, tail: &str) -> Vec<FileId> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
            for id in self.ids() {
                by_name
                    .entry(xxh3_64(plain_form(self.path(id).name()).as_bytes()))
                    .or_default()
                    .push(id);
            }
            by_name
        });
        let tail = &*plain_form(tail);
        let named = by_name
            .get(&xxh3_64(tail.rsplit('/').next().unwrap_or(tail).as_bytes()))
            .into_iter()
            .flatten();
        let has_tail = |id: &FileId| {
            let path = plain_form(self.path(*id).as_str());
            let before = path.strip_suffix(tail);
            before.is_some_and(|before| before.is_empty() || before.ends_with('/'))
        };
        named.copied().filter(has_tail).collect()
    }

    /// The files directly in `folder`.
    pub(crate) fn in_folder(&self, folder: &str) -> Vec<FileId> {
        let start = self.files.partition_point(|file| file.path.as_str() < folder);
        let below =
            (start..self.files.len()).take_while(|id| self.path(*id).as_str().starts_with(folder));
        below.filter(|id| self.path(*id).folder() == folder).collect()
    }

    /// For each key, the files that hold it, in no order.
    pub(crate) fn postings(&self, keys: &[u64]) -> Vec<Vec<Posting>> {
        let for_key = |key: &u64| {
            let mut postings = Vec::new();
            for (segment, files) in &self.segments {
                let read = segment.read(*key, |document, count| {
                    if let Some(&Some(file)) = files.get(document) {
                        postings.push(Posting { file, count });
                    }
                });
                if read.is_none() {
                    self.damaged.store(true, Ordering::Relaxed);
                }
            }
            postings
        };
        keys.par_iter().map(for_key).collect()
    }

    /// Whether any postings so far could not be read.
    pub(crate) fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }
}
