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
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::role::Role;
use segment::Segment;

/// A file's position among the indexed files, which are sorted by path.
pub(crate) type FileId = usize;

pub(crate) struct Index {
    files: Vec<IndexedFile>,
    /// Each segment, with the file id of each of its documents. An outdated document has `None`.
    segments: Vec<(Segment, Vec<Option<u32>>)>,
    /// The listed files that are not indexed.
    pub(crate) skipped: Vec<Skipped>,
    /// The files, sorted by the hashes of the last two parts of their paths, from the end.
    by_ending: OnceLock<Vec<([u32; 2], u32)>>,
    damaged: AtomicBool,
}

struct IndexedFile {
    path: RepoPath,
    role: Role,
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

impl Index {
    pub(crate) fn ids(&self) -> Range<FileId> {
        0..self.files.len()
    }

    pub(crate) fn path(&self, id: FileId) -> &RepoPath {
        &self.files[id].path
    }

    pub(crate) fn role(&self, id: FileId) -> Role {
        self.files[id].role
    }

    pub(crate) fn lengths(&self, id: FileId) -> Lengths {
        self.files[id].lengths
    }

    pub(crate) fn find(&self, path: &str) -> Option<FileId> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    /// The files whose path is `tail`, or ends in `/tail`.
    pub(crate) fn ending_in(&self, tail: &str) -> Vec<FileId> {
        let key = |path: &str| {
            let mut parts =
                path.rsplit('/').map(|part| xxh3_64(plain_form(part).as_bytes()) as u32);
            [(); 2].map(|()| parts.next().unwrap_or_default())
        };
        let by_ending = self.by_ending.get_or_init(|| {
            let keyed = self.ids().map(|id| (key(self.path(id).as_str()), id as u32));
            let mut keyed: Vec<_> = keyed.collect();
            keyed.sort_unstable();
            keyed
        });
        let tail = &*plain_form(tail);
        let wanted = &key(tail)[..1 + usize::from(tail.contains('/'))];
        let start = by_ending.partition_point(|(key, _)| key[..] < *wanted);
        let named = by_ending[start..].iter().take_while(|(key, _)| key.starts_with(wanted));
        let has_tail = |id: &FileId| {
            let path = plain_form(self.path(*id).as_str());
            let before = path.strip_suffix(tail);
            before.is_some_and(|before| before.is_empty() || before.ends_with('/'))
        };
        let mut found: Vec<FileId> = named.map(|(_, id)| *id as FileId).filter(has_tail).collect();
        found.sort_unstable();
        found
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
