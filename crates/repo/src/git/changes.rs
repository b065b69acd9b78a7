//! What many commits changed, read in bulk for the ranking.
//!
//! The ranking works without any of this. So nothing is fetched for it in a partial clone, and
//! where git fails on a missing object, what it printed until then is used.

use std::ffi::OsString;

use super::{
    Repository, literal,
    process::{command, finish},
    run, run_for_line,
};
use crate::{DiffLineKind, RepoPath, Result, parse_diff};

/// More output than this is cut. Only commits of many thousand files, or of generated code, have it.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

pub struct CommitChanges {
    pub id: String,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
    /// The message as it was written, so it may hold secrets.
    pub message: String,
    pub parents: usize,
    /// A merge's files are those that it changed on the branch that it merged into.
    pub files: Vec<ChangedPath>,
}

pub struct ChangedPath {
    pub path: RepoPath,
    pub renamed_from: Option<RepoPath>,
    is_new: bool,
}

/// The lines that one commit added to one file, and those next to what it added or removed.
pub struct ChangedLines {
    pub commit: String,
    pub path: RepoPath,
    pub added: Vec<String>,
    pub around: Vec<String>,
}

impl Repository<'_> {
    /// Returns a text that changes whenever the commits that lead to `HEAD` do.
    pub fn history_version(&self) -> Result<String> {
        run_for_line(self.root, &["rev-parse", "--is-shallow-repository", "--verify", "HEAD"])
    }

    /// The ids of the newest commits that lead to `HEAD`.
    pub fn newest_commits(&self, count: usize) -> Result<Vec<String>> {
        let count = format!("--max-count={count}");
        let ids = run(self.root, &["rev-list", &count, "HEAD", "--"])?;
        Ok(String::from_utf8_lossy(&ids).lines().map(str::to_owned).collect())
    }

    /// Reads the message and the changed paths of each commit. One without a parent is left
    /// out, since it may be the edge of a shallow clone, which moves.
    pub fn changes_of(&self, commits: &[String]) -> Result<Vec<CommitChanges>> {
        // Finding a renamed file that was also edited would mean reading every added file.
        let options = ["--always", "-z", "--name-status", "-M100%", "--format=%H %ct %p:%B"];
        let output = self.diff_trees(commits, &options.map(OsString::from))?;
        let mut fields = output.split(|byte| *byte == 0);
        let mut read: Vec<(CommitChanges, Vec<RepoPath>)> = Vec::new();
        while let Some(field) = fields.next() {
            let status = field.trim_ascii_start();
            if let Some(commit) = parse_header(status) {
                read.push((commit, Vec::new()));
                continue;
            }
            let mut path = || fields.next().map(|it| self.root.name.join(it));
            let renamed_from = if status.starts_with(b"R") { path() } else { None };
            match (path(), read.last_mut()) {
                (Some(path), Some((_, deleted))) if status == b"D" => deleted.push(path),
                (Some(path), Some((commit, _))) => {
                    commit.files.push(ChangedPath { path, is_new: status == b"A", renamed_from });
                }
                _ => break,
            }
        }
        read.retain(|(commit, _)| commit.parents > 0);
        Ok(read.into_iter().map(|(commit, deleted)| commit.with_moves(deleted)).collect())
    }

    /// Reads what `commits` did to `paths`.
    pub fn lines_changed_by(
        &self,
        commits: &[String],
        paths: &[RepoPath],
    ) -> Result<Vec<ChangedLines>> {
        let options = ["-p", "-U2", "--no-renames", "--format=%x00%H", "--"];
        let mut arguments = Vec::from(options.map(OsString::from));
        for path in paths.iter().filter_map(|path| path.below(&self.root.name)) {
            arguments.push(literal(&path));
        }
        let output = self.diff_trees(commits, &arguments)?;
        let mut changed = Vec::new();
        for patch in String::from_utf8_lossy(&output).split('\0') {
            let Some((commit, diff)) = patch.split_once('\n') else { continue };
            for file in parse_diff(diff.trim_start()) {
                let lines = |kind| {
                    let lines = file.lines.iter().filter(|line| line.kind == kind);
                    lines.map(|line| line.text.to_owned()).collect()
                };
                changed.push(ChangedLines {
                    commit: commit.to_owned(),
                    path: self.root.name.join(file.path.as_bytes()),
                    added: lines(DiffLineKind::Added),
                    around: lines(DiffLineKind::Same),
                });
            }
        }
        Ok(changed)
    }

    fn diff_trees(&self, commits: &[String], arguments: &[OsString]) -> Result<Vec<u8>> {
        let mut git = command(self.root);
        git.env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        // Git would read all of the index, only to look for attributes in it.
        git.env("GIT_INDEX_FILE", "cairn-has-no-index");
        git.args(["-c", "core.bigFileThreshold=1m", "diff-tree", "--stdin", "-r", "--relative"]);
        git.args(["--encoding=UTF-8", "--no-ext-diff", "--no-textconv", "--diff-merges=1"])
            .args(arguments);
        let input = commits.iter().flat_map(|id| [id, "\n"]).collect::<String>();
        Ok(finish(self.root, git, input.into_bytes(), MAX_OUTPUT_BYTES)?.stdout)
    }
}

impl CommitChanges {
    /// Takes a file that vanished while one of the same name appeared elsewhere as moved.
    fn with_moves(mut self, mut deleted: Vec<RepoPath>) -> Self {
        deleted.sort_by(|a, b| a.name().cmp(b.name()));
        for file in self.files.iter_mut().filter(|file| file.is_new) {
            let start = deleted.partition_point(|old| old.name() < file.path.name());
            let mut namesakes =
                deleted[start..].iter().take_while(|old| old.name() == file.path.name());
            if let (Some(old), None) = (namesakes.next(), namesakes.next()) {
                file.renamed_from = Some(old.clone());
            }
        }
        self
    }
}

/// Reads `ID TIME PARENTS:MESSAGE`. A file's status is no header, since it has no space.
fn parse_header(field: &[u8]) -> Option<CommitChanges> {
    let text = String::from_utf8_lossy(field);
    let (id, rest) = text.split_once(' ')?;
    let (time, rest) = rest.split_once(' ')?;
    let (parents, message) = rest.split_once(':')?;
    Some(CommitChanges {
        id: id.to_owned(),
        time: time.parse().unwrap_or_default(),
        message: message.to_owned(),
        parents: parents.split_whitespace().count(),
        files: Vec::new(),
    })
}
