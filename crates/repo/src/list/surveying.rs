//! Lists a root, and notes the folders and files on which that listing depends.

use std::{collections::HashSet, thread, time::SystemTime};

use rayon::prelude::*;

use super::{
    rule_files,
    walk::{Walked, starting_with},
};
use crate::{
    Listing, RepoPath, Result, fields,
    git::{GitFiles, process},
    root::Root,
    tracking::{Scanner, SeenFolder, Survey, read_entries},
};

pub(crate) struct RootScanner<'a>(pub(crate) &'a Root);

impl Scanner for RootScanner<'_> {
    fn circumstances(&self) -> u64 {
        rule_files::circumstances(self.0.folder())
    }

    fn scan(&self) -> (Listing, Option<Survey>) {
        let root = self.0;
        let started = SystemTime::now();
        let ((Walked { listing, mut seen }, by_git), of_git) = thread::scope(|threads| {
            let of_git = threads.spawn(|| rule_files::of_git(root));
            (root.scan(None, true), of_git.join())
        });
        let (Ok(by_git), Ok(Ok(mut files))) = (by_git, of_git) else { return (listing, None) };
        files.extend(rule_files::above(root.folder()));
        let survey = || {
            if let Some(by_git) = &by_git {
                let repositories = self.repositories(by_git);
                for (_, submodule) in &repositories[1..] {
                    files.extend(rule_files::of_git(submodule).ok()?);
                }
                self.add_unvisited(&mut seen, by_git, &repositories).ok()?;
            }
            root.cancellation.check().ok()?;
            Survey::new(root.folder(), &listing, seen, files, self.circumstances(), started)
        };
        let survey = survey();
        (listing, survey)
    }
}

impl RootScanner<'_> {
    /// The root and its submodules, each with its path. One comes after any that holds it.
    fn repositories(&self, by_git: &GitFiles) -> Vec<(RepoPath, Root)> {
        let inner = by_git.submodules.iter().map(|path| RepoPath::from_bytes(path));
        let inner = inner.filter_map(|path| self.0.submodule(&path).map(|root| (path, root)));
        [(RepoPath::default(), self.0.clone())].into_iter().chain(inner).collect()
    }

    /// Adds the folders that the walk had no reason to enter, but that git does not ignore. A file
    /// may be put into an empty one, and snapshots cover what `.cairnignore` hides.
    fn add_unvisited(
        &self,
        seen: &mut Vec<SeenFolder>,
        by_git: &GitFiles,
        repositories: &[(RepoPath, Root)],
    ) -> Result<()> {
        let has_files = |folder: &RepoPath| {
            !starting_with(&by_git.all, &[folder.as_bytes(), b"/"].concat()).is_empty()
        };
        let visited: HashSet<&RepoPath> = seen.iter().map(|folder| &folder.path).collect();
        let below = seen.iter().flat_map(|folder| &folder.subfolders);
        let mut next: Vec<RepoPath> = below.filter(|it| !visited.contains(it)).cloned().collect();
        while !next.is_empty() {
            let (mut level, mut doubtful): (Vec<_>, Vec<_>) = next.into_iter().partition(has_files);
            for (path, root) in repositories.iter().rev() {
                let own = doubtful.extract_if(.., |it| it.is_within(path) && it != path);
                level.extend(not_ignored(root, path, own.collect())?);
            }
            let see = |path: &RepoPath| {
                let entries = read_entries(&self.0.native(path));
                SeenFolder::new(self.0.folder(), path, entries.as_deref().ok())
            };
            let level: Vec<SeenFolder> = level.par_iter().map(see).collect();
            // Git lists a repository that is no submodule as one entry, whatever it holds.
            let open = level.iter().filter(|it| !it.is_repository() || has_files(&it.path));
            next = open.flat_map(|folder| folder.subfolders.clone()).collect();
            seen.extend(level);
        }
        Ok(())
    }
}

/// Those of `folders` that the repository of `root` does not ignore. `root` is at `path`.
fn not_ignored(root: &Root, path: &RepoPath, mut folders: Vec<RepoPath>) -> Result<Vec<RepoPath>> {
    if folders.is_empty() {
        return Ok(folders);
    }
    let spelled = |it: &RepoPath| [b"./", it.below(path).unwrap_or_default().as_bytes()].concat();
    let input = folders.iter().flat_map(|it| spelled(it).into_iter().chain([0])).collect();
    let mut git = process::command(root);
    git.args(["check-ignore", "--no-index", "-z", "--stdin"]);
    // If git fails, it has only named too few.
    let output = process::finish(root, git, input, usize::MAX - 1)?.stdout;
    let ignored: HashSet<&[u8]> = fields(&output).collect();
    folders.retain(|it| !ignored.contains(&*spelled(it)));
    Ok(folders)
}
