//! The lines that commits changed. Git is asked for each patch once.

use std::thread;

use cairn_repo::{ChangedLines, RepoPath, Repository};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::cache::Cache;

/// The cache has a file in this folder for each commit.
pub(super) const PATCHES: &str = "patches";
/// A shorter line could have been written by any commit.
const MIN_LINE_BYTES: usize = 10;
/// Fewer commits are not worth a git of their own.
const MIN_COMMITS_PER_GIT: usize = 6;

/// What one commit did to one file. Lines are known by [`line_key`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Patch {
    pub(super) path: String,
    pub(crate) added: Vec<u32>,
    /// The unchanged lines next to those that were added or removed.
    pub(crate) around: Vec<u32>,
}

pub(crate) fn line_key(line: &str) -> Option<u32> {
    let line = line.trim();
    (line.len() >= MIN_LINE_BYTES).then(|| xxh3_64(line.as_bytes()) as u32)
}

/// `wanted` has commits' ids, each with some paths. Returns each commit's patches, which may also be
/// of other paths.
pub(super) fn read(
    repository: &Repository,
    wanted: &[(&str, Vec<&str>)],
    cache: &Cache,
) -> Vec<Vec<Patch>> {
    let name = |id: &str| format!("{PATCHES}/{id}");
    let mut known: Vec<Vec<Patch>> =
        wanted.iter().map(|(id, _)| cache.load(&name(id)).unwrap_or_default()).collect();
    let mut missing = Vec::new();
    for ((id, paths), known) in wanted.iter().zip(&mut known) {
        let is_missing = |path: &&&str| known.iter().all(|patch| patch.path != **path);
        let paths: Vec<RepoPath> = paths
            .iter()
            .filter(is_missing)
            .map(|path| RepoPath::from_bytes(path.as_bytes()))
            .collect();
        if !paths.is_empty() {
            missing.push((id.to_string(), paths, known));
        }
    }
    let share = missing.len().div_ceil(rayon::current_num_threads()).max(MIN_COMMITS_PER_GIT);
    thread::scope(|threads| {
        for commits in missing.chunks_mut(share) {
            threads.spawn(|| {
                let ids: Vec<String> = commits.iter().map(|(id, ..)| id.clone()).collect();
                let mut paths: Vec<RepoPath> = commits.iter().flat_map(|it| it.1.clone()).collect();
                paths.sort_unstable();
                paths.dedup();
                let read = repository.lines_changed_by(&ids, &paths).unwrap_or_default();
                for (id, paths, known) in commits {
                    let own = read.iter().filter(|it| it.commit == *id && paths.contains(&it.path));
                    known.extend(own.map(Patch::of));
                    // Failing to store the patches only means reading them again.
                    let _ = cache.store(&name(id), known);
                }
            });
        }
    });
    known
}

impl Patch {
    fn of(lines: &ChangedLines) -> Self {
        let keys = |lines: &[String]| lines.iter().filter_map(|line| line_key(line)).collect();
        let path = lines.path.as_str().to_owned();
        Self { path, added: keys(&lines.added), around: keys(&lines.around) }
    }
}
