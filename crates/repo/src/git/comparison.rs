//! The ways to say what a diff compares.

use super::run_for_line;
use crate::{Error, RepoPath, Result, root::Root};

const FORMS: &str = "it is no revision here; use uncommitted, staged, unstaged, back:N, \
    mergebase:BRANCH, a revision, A..B, or COMMIT^!";

/// The two sides of a diff. Revisions are object ids, so none can be taken for an option.
pub(super) enum Comparison {
    /// From a revision to the working tree, untracked files included.
    Since(String),
    /// From a revision to the index.
    Staged(String),
    Unstaged,
    Between(String, String),
}

impl Comparison {
    pub(super) fn resolve(root: &Root, spec: &str) -> Result<Self> {
        let bad = |problem| Error::BadComparison { spec: spec.to_owned(), problem };
        let commit = |name: &str| find_commit(root, name)?.ok_or_else(|| bad(FORMS));
        let merge_base = |one: &str, other: &str| {
            run_for_line(root, &["merge-base", &commit(one)?, &commit(other)?])
                .map_err(|_| bad("the two sides have no commit in common"))
        };
        let commit_or_empty_tree = |name: &str| match find_commit(root, name)? {
            Some(id) => Ok(id),
            None => run_for_line(root, &["hash-object", "-t", "tree", "--stdin"]),
        };
        Ok(match spec {
            "" => return Err(bad(FORMS)),
            "uncommitted" => Self::Since(commit_or_empty_tree("HEAD")?),
            "staged" => Self::Staged(commit_or_empty_tree("HEAD")?),
            "unstaged" => Self::Unstaged,
            _ if let Some(count) = spec.strip_prefix("back:") => {
                let count: u32 =
                    count.parse().map_err(|_| bad("back: takes a number of commits"))?;
                let start = find_commit(root, &format!("HEAD~{count}"))?;
                Self::Since(start.ok_or_else(|| bad("the history is shorter than that"))?)
            }
            _ if let Some(name) = spec.strip_suffix("^!") => {
                let id = commit(name)?;
                Self::Between(commit_or_empty_tree(&format!("{id}^"))?, id)
            }
            _ if let Some((from, to)) = spec.split_once("...") => {
                Self::Between(merge_base(from, to)?, commit(to)?)
            }
            _ if let Some((from, to)) = spec.split_once("..") => {
                Self::Between(commit(from)?, commit(to)?)
            }
            _ => Self::Since(merge_base(spec.strip_prefix("mergebase:").unwrap_or(spec), "HEAD")?),
        })
    }

    /// The same comparison in the submodule at `path` of `outer`, by the commits that `outer` records.
    /// A submodule that is new on one side is taken as it is now, so that it is not shown whole.
    pub(super) fn in_submodule(&self, outer: &Root, path: &RepoPath, inner: &Root) -> Result<Self> {
        let recorded = |revision: &str| {
            commit(inner, recorded_commit(outer, revision, path).as_deref().unwrap_or("HEAD"))
        };
        Ok(match self {
            Self::Since(base) => Self::Since(recorded(base)?),
            Self::Staged(base) => Self::Between(recorded(base)?, recorded("")?),
            Self::Unstaged => Self::Unstaged,
            Self::Between(from, to) => Self::Between(recorded(from)?, recorded(to)?),
        })
    }

    /// Returns git's arguments. They use plumbing, which unlike `git diff` reads no display
    /// settings and takes no index lock.
    pub(super) fn arguments(&self) -> Vec<&str> {
        let (command, sides): (&[&str], Vec<&str>) = match self {
            Self::Since(base) => (&["diff-index"], vec![base]),
            Self::Staged(base) => (&["diff-index", "--cached"], vec![base]),
            Self::Unstaged => (&["diff-files", "--ours"], Vec::new()),
            Self::Between(from, to) => (&["diff-tree", "-r"], vec![from, to]),
        };
        let format = ["-p", "-M", "--relative", "--no-ext-diff", "--no-textconv", "--no-color"];
        [command, &format, &["--ignore-submodules=dirty"], &sides].concat()
    }
}

/// The commit of the submodule at `path` in `revision`, or in the index if that is empty.
pub(super) fn recorded_commit(root: &Root, revision: &str, path: &RepoPath) -> Option<String> {
    let entry = format!("{revision}:./{}", path.as_str());
    run_for_line(root, &["rev-parse", "--verify", "--quiet", &entry]).ok()
}

pub(super) fn commit(root: &Root, name: &str) -> Result<String> {
    find_commit(root, name)?.ok_or_else(|| Error::BadRevision(name.to_owned()))
}

/// Resolves a name to a commit id. `main` stands for the trunk, whatever this repository calls it.
pub(crate) fn find_commit(root: &Root, name: &str) -> Result<Option<String>> {
    let candidates: &[&str] = match name {
        "" => &["HEAD"],
        "main" => &["main", "origin/HEAD", "origin/main", "master", "origin/master", "trunk"],
        _ if name.starts_with(['-', '^']) || name.contains('\0') => &[],
        _ => &[name],
    };
    for candidate in candidates {
        let revision = format!("{candidate}^{{commit}}");
        match run_for_line(root, &["rev-parse", "--verify", "--quiet", &revision]) {
            Ok(id) => return Ok(Some(id)),
            Err(Error::Git { message, .. }) if message.is_empty() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
