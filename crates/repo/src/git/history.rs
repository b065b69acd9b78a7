//! Commits, and files as they were in one.

use std::ffi::OsString;

use serde::Serialize;

use super::{
    Repository,
    comparison::{Comparison, commit, find_commit, recorded_commit},
    files::submodules,
    prefix,
    process::run_up_to,
    run,
};
use crate::{
    Access, Error, RepoPath, Result, Roots, SkipReason, Skipped, SourceFile, redact,
    root::Root,
    source::{self, classify},
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Commit {
    pub id: String,
    pub author: String,
    /// The date in the author's time zone, such as `2026-03-01`.
    pub date: String,
    pub subject: String,
    pub body: String,
}

impl Repository<'_> {
    /// The newest commits up to `revision`, which may also be a range such as `A..B`.
    pub fn log(&self, revision: Option<&str>, count: usize) -> Result<Vec<Commit>> {
        // The commits of a file in a submodule are the submodule's.
        let is_inside =
            |root: &Root| self.named.iter().all(|it| it.is_within(&root.name) && *it != root.name);
        if !self.named.is_empty()
            && let Some((path, root)) =
                submodules(self.root)?.into_iter().find(|it| is_inside(&it.1))
            && let Some(pathspecs) = self.pathspecs_in(&path)
        {
            return Repository { root: &root, pathspecs, named: self.named.clone() }
                .log(revision, count);
        }
        match revision {
            Some(range) if let Some((one, other)) = range.split_once("...") => self.history(
                &format!("{}...{}", commit(self.root, one)?, commit(self.root, other)?),
                count,
            ),
            Some(range) if range.contains("..") => self.log_of_comparison(range, count),
            Some(revision) => self.history(&commit(self.root, revision)?, count),
            None if find_commit(self.root, "HEAD")?.is_none() => Ok(Vec::new()),
            None => self.history("HEAD", count),
        }
    }

    /// The newest of the commits whose changes are in the diff for `spec`.
    pub fn log_of_comparison(&self, spec: &str, count: usize) -> Result<Vec<Commit>> {
        match Comparison::resolve(self.root, spec)? {
            Comparison::Between(from, to) => self.history(&format!("{from}..{to}"), count),
            Comparison::Since(base) => self.history(&format!("{base}..HEAD"), count),
            Comparison::Staged(_) | Comparison::Unstaged => Ok(Vec::new()),
        }
    }

    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let id = commit(self.root, revision)?;
        Ok(self.describe(&[id.into(), "--".into()], 1)?.pop().unwrap_or_default())
    }

    fn history(&self, revisions: &str, count: usize) -> Result<Vec<Commit>> {
        let mut selection = self.with_pathspecs(&[revisions]);
        // At the top, a path would hide merges and empty commits.
        if self.pathspecs.is_empty() && !prefix(self.root)?.is_empty() {
            selection.push(".".into());
        }
        self.describe(&selection, count)
    }

    /// Reads commits with `git rev-list`, which unlike `git log` reads no display settings and
    /// checks no signatures.
    fn describe(&self, selection: &[OsString], count: usize) -> Result<Vec<Commit>> {
        let format = "--format=%x00%H%x00%aN%x00%as%x00%s%x00%b%x00";
        let options = ["rev-list", format, "--encoding=UTF-8", &format!("--max-count={count}")];
        let output = run(self.root, &[&options.map(OsString::from), selection].concat())?;
        let text = |field| redact(String::from_utf8_lossy(field).trim()).0.into_owned();
        let fields: Vec<String> = output.split(|byte| *byte == 0).map(text).collect();
        let commit = |[_, id, author, date, subject, body]: [String; 6]| Commit {
            id,
            author,
            date,
            subject,
            body,
        };
        Ok(fields.as_chunks().0.iter().cloned().map(commit).collect())
    }
}

impl Roots {
    /// The names of all files that any branch has ever had in that folder of the first root.
    pub fn names_in_history(&self, folder: &str) -> Result<Vec<String>> {
        let root = &self.all[0];
        if !super::is_in_repository(root) {
            return Ok(Vec::new());
        }
        let options = ["--no-renames", "--no-show-signature", "--diff-filter=A", "--full-history"];
        let log = ["log", "--branches", "--remotes", "-z", "--name-only", "--format="];
        let paths =
            super::split_paths(&super::run(root, &[&log[..], &options, &["--", folder]].concat())?);
        Ok(paths.iter().map(|it| RepoPath::from_bytes(it).name().to_owned()).collect())
    }

    /// A file as it was in a commit, under the same rules as one on the disk.
    pub fn read_at(&self, path: &RepoPath, revision: &str) -> Result<SourceFile> {
        let (root, relative) = &self.innermost_owner(path);
        if classify::is_in_secret_location(&self.native(path)) {
            return Err(Skipped::new(path, SkipReason::Secret).into());
        }
        let missing = || Error::NotInCommit { path: path.clone(), revision: revision.into() };
        let id = self.commit_of(root, revision)?.ok_or_else(missing)?;
        let mut object = OsString::from(format!("{id}:./"));
        object.push(relative.to_native());
        let arguments = ["cat-file".into(), "blob".into(), object];
        let bytes = match run_up_to(root, &arguments, source::MAX_FILE_BYTES as usize) {
            Err(Error::Git { .. }) => return Err(missing()),
            other => other?,
        };
        let file = source::check_bytes(path, &bytes, bytes.len() as u64)
            .and_then(|()| SourceFile::from_bytes(path, Access::Named, || Ok(bytes)));
        Ok(file?.redacted())
    }

    /// The commit that `revision` names, or for a submodule the one that it records.
    fn commit_of(&self, root: &Root, revision: &str) -> Result<Option<String>> {
        let (outer, place) = self.innermost_owner(&root.name);
        if outer.name == root.name {
            return commit(root, revision).map(Some);
        }
        Ok(self.commit_of(&outer, revision)?.and_then(|id| recorded_commit(&outer, &id, &place)))
    }
}
