use std::{collections::HashMap, ffi::OsString};

use serde::Serialize;

use super::{Commit, comparison::commit, run};
use crate::{Access, Error, LineRange, Lines, RepoPath, Result, Roots, source::notebook};

/// A run of lines that one commit wrote last.
#[derive(Debug, Serialize)]
pub struct BlamedLines {
    pub lines: LineRange,
    /// The commit, or `None` for lines that are not committed yet.
    pub commit: Option<Commit>,
    pub text: String,
}

impl Roots {
    /// Blames a file in the working tree, or in `revision`. No ranges stand for the whole file.
    pub fn blame(
        &self,
        path: &RepoPath,
        revision: Option<&str>,
        ranges: &[LineRange],
    ) -> Result<Vec<BlamedLines>> {
        self.repositories(&[self.native(path)])?;
        if notebook::is_notebook(path) {
            return Err(Error::NotebookBlame(path.clone()));
        }
        // The text comes from the whole file, since a few lines of a key do not show what they are.
        let file = match revision {
            Some(revision) => self.read_at(path, revision)?,
            None => self.read(path, Access::Named)?,
        };
        let lines = Lines::new(&file.text);
        let (root, relative) = &self.innermost_owner(path);
        let options = ["blame", "--incremental", "--no-textconv", "--encoding=UTF-8"];
        let mut arguments = Vec::from(options.map(OsString::from));
        let option = |range: &LineRange| format!("-L{},{}", range.first, range.last).into();
        arguments.extend(lines.clamp(path, ranges)?.iter().map(option));
        if let Some(revision) = revision {
            arguments.push(commit(root, revision)?.into());
        }
        arguments.extend(["--".into(), relative.to_native().into()]);
        // `blame.ignoreRevsFile` is often set for all repositories, and is fatal where it is missing.
        let output = run(root, &arguments).or_else(|_| {
            arguments.insert(1, "--no-ignore-revs-file".into());
            run(root, &arguments)
        })?;
        let (mut runs, commits) = parse(&String::from_utf8_lossy(&output));
        runs.sort_unstable();
        let blamed = |(range, id): (LineRange, String)| BlamedLines {
            lines: range,
            // Git gives uncommitted lines an id of zeros.
            commit: if id.contains(|digit| digit != '0') {
                commits.get(&id).cloned()
            } else {
                None
            },
            text: lines.slice(range).to_owned(),
        };
        Ok(runs.into_iter().map(blamed).collect())
    }
}

/// Parses `git blame --incremental`. Each run opens with `ID OLD_LINE LINE COUNT` and ends with
/// `filename`. A commit's details come with its first run only.
fn parse(output: &str) -> (Vec<(LineRange, String)>, HashMap<String, Commit>) {
    let mut runs = Vec::new();
    let mut commits = HashMap::new();
    let mut lines = output.lines();
    while let Some(opening) = lines.next() {
        let [id, _, first, count] = *opening.split(' ').collect::<Vec<_>>() else { continue };
        let (Ok(first), Ok(count)) = (first.parse::<u32>(), count.parse::<u32>()) else { continue };
        runs.push((LineRange { first, last: (first + count).saturating_sub(1) }, id.to_owned()));
        let details = lines.by_ref().take_while(|line| !line.starts_with("filename "));
        let details: HashMap<&str, &str> =
            details.filter_map(|line| line.split_once(' ')).collect();
        let detail = |key| details.get(key).copied().unwrap_or_default();
        commits.entry(id.to_owned()).or_insert_with(|| Commit {
            id: id.to_owned(),
            author: detail("author").to_owned(),
            date: date(detail("author-time"), detail("author-tz")).unwrap_or_default(),
            subject: crate::redact(detail("summary")).0.into_owned(),
            body: String::new(),
        });
    }
    (runs, commits)
}

/// `zone` is written as `+0530`.
fn date(seconds: &str, zone: &str) -> Option<String> {
    let (seconds, zone) = (seconds.parse::<i64>().ok()?, zone.parse::<i64>().ok()?);
    let local = seconds.checked_add(zone / 100 * 3600 + zone % 100 * 60)?;
    Some(jiff::Timestamp::from_second(local).ok()?.strftime("%F").to_string())
}
