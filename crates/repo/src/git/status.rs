use serde::Serialize;

use super::{Repository, prefix, run};
use crate::{RepoPath, Result};

#[derive(Debug, Default, Serialize)]
pub struct Status {
    /// The branch, or `None` if `HEAD` is detached.
    pub branch: Option<String>,
    /// The id of `HEAD`, or `None` before the first commit.
    pub head: Option<String>,
    pub upstream: Option<String>,
    /// `ahead` and `behind` are `None` if the upstream is gone.
    pub ahead: Option<u32>,
    pub behind: Option<u32>,
    pub staged: Vec<StatusEntry>,
    pub unstaged: Vec<StatusEntry>,
    pub conflicted: Vec<RepoPath>,
    pub untracked: Vec<RepoPath>,
}

#[derive(Debug, Serialize)]
pub struct StatusEntry {
    pub path: RepoPath,
    pub change: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<RepoPath>,
}

impl Repository<'_> {
    pub fn status(&self) -> Result<Status> {
        let options = ["--porcelain=v2", "-z", "--branch", "--untracked-files=all", "--renames"];
        let mut arguments = self.with_pathspecs(&[&["status"], &options[..]].concat());
        if self.pathspecs.is_empty() {
            arguments.push(".".into());
        }
        let output = run(self.root, &arguments)?;
        let prefix = prefix(self.root)?;
        let path = |from_top: &[u8]| {
            self.root.name.join(from_top.strip_prefix(prefix.as_slice()).unwrap_or(from_top))
        };
        let mut status = Status::default();
        let mut records = output.split(|byte| *byte == 0);
        while let Some(record) = records.next() {
            // The path comes after a fixed number of fields, and may have spaces of its own.
            let after = |fields: usize| {
                path(record.splitn(fields + 1, |byte| *byte == b' ').last().unwrap_or_default())
            };
            match *record {
                [b'#', ..] => status.read_header(&String::from_utf8_lossy(record)),
                [b'?', ..] => status.untracked.push(after(1)),
                [b'u', ..] => status.conflicted.push(after(10)),
                [b'1', _, index, tree, ..] => status.add(index, tree, after(8), None),
                [b'2', _, index, tree, ..] => {
                    status.add(index, tree, after(9), records.next().map(path));
                }
                _ => {}
            }
        }
        Ok(status)
    }
}

impl Status {
    fn read_header(&mut self, header: &str) {
        let known =
            |value: &str| (!matches!(value, "(initial)" | "(detached)")).then(|| value.into());
        let count = |signed: &str| signed.trim_start_matches(['+', '-']).parse().ok();
        match *header.split(' ').collect::<Vec<_>>() {
            [_, "branch.oid", id] => self.head = known(id),
            [_, "branch.head", name] => self.branch = known(name),
            [_, "branch.upstream", name] => self.upstream = known(name),
            [_, "branch.ab", ahead, behind] => {
                (self.ahead, self.behind) = (count(ahead), count(behind))
            }
            _ => {}
        }
    }

    fn add(&mut self, index: u8, tree: u8, path: RepoPath, origin: Option<RepoPath>) {
        for (code, entries) in [(index, &mut self.staged), (tree, &mut self.unstaged)] {
            let change = match code {
                b'.' => continue,
                b'A' | b'C' => "added",
                b'D' => "deleted",
                b'R' => "renamed",
                _ => "modified",
            };
            let renamed_from = if code == b'R' { origin.clone() } else { None };
            entries.push(StatusEntry { path: path.clone(), change, renamed_from });
        }
    }
}
