//! Fetches and pushes commits. They go under `refs/cairn/`, so that no branch moves.

use std::{
    collections::BTreeMap,
    process::{Command, Output, Stdio},
};

use super::{Checkout, command::GitCommand};
use crate::{RepoPath, Result, git::process};

/// Windows limits the length of a command line.
const REFS_PER_PUSH: usize = 100;

pub struct Remote<'a> {
    pub name: String,
    pub url: String,
    checkout: &'a Checkout,
    /// The user's environment variables, which git needs for their credentials.
    variables: &'a BTreeMap<String, String>,
}

impl Checkout {
    /// Lists the remotes, starting with the likeliest to have the project's pull requests.
    pub fn remotes<'a>(
        &'a self,
        variables: &'a BTreeMap<String, String>,
    ) -> Result<Vec<Remote<'a>>> {
        let listing =
            self.git("config").args(["--get-regexp", r"^remote\..*\.url$"]).bytes_or_no_match()?;
        let remote = |line: &str| {
            let (name, url) = line.strip_prefix("remote.")?.split_once(".url ")?;
            Some(Remote { name: name.to_owned(), url: url.to_owned(), checkout: self, variables })
        };
        let mut remotes: Vec<Remote> =
            String::from_utf8_lossy(&listing).lines().filter_map(remote).collect();
        remotes.sort_by_key(|it| (it.name != "upstream", it.name != "origin"));
        Ok(remotes)
    }

    /// `name` may also be a URL.
    pub fn remote<'a>(&'a self, name: &str, variables: &'a BTreeMap<String, String>) -> Remote<'a> {
        Remote { name: name.to_owned(), url: name.to_owned(), checkout: self, variables }
    }

    pub fn is_shallow(&self) -> bool {
        self.git("rev-parse").args(["--is-shallow-repository"]).line().is_ok_and(|it| it == "true")
    }

    /// Runs another program in the working tree, such as a forge's client. The program is killed if
    /// the work is cancelled.
    pub fn run_program(&self, mut program: Command, input: Vec<u8>) -> Result<Output> {
        program.current_dir(self.folder()).stdout(Stdio::piped()).stderr(Stdio::piped());
        process::finish(&self.top, program, input, usize::MAX - 1)
    }
}

impl Remote<'_> {
    /// Fetches the commit that `source` names on the remote, keeps it as `refs/cairn/fetched/NAME`,
    /// and returns its id.
    pub fn fetch(&self, source: &str, name: &str) -> Result<String> {
        let reference = format!("refs/cairn/fetched/{name}");
        let depth = self.checkout.is_shallow().then_some("--depth=50");
        self.run(depth, &[format!("+{source}:{reference}")])?;
        self.checkout.resolve(&reference)
    }

    /// Fetches `by` more commits of history behind `commits` into a shallow clone, or all history
    /// if `by` is `None`.
    pub fn deepen(&self, commits: &[String], by: Option<usize>) -> Result<()> {
        let depth = by.map_or("--unshallow".to_owned(), |it| format!("--deepen={it}"));
        self.run(Some(&depth), commits)
    }

    /// The branch that a clone of the remote starts on.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let listing = self.git("ls-remote").args(["--symref", "--", &self.name, "HEAD"]).line()?;
        let name = listing.strip_prefix("ref: refs/heads/").and_then(|it| it.split('\t').next());
        Ok(name.map(str::to_owned))
    }

    pub fn has_branch(&self, branch: &str) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        Ok(!self.git("ls-remote").args(["--", &self.name, &name]).line()?.is_empty())
    }

    /// Fetches `refs/cairn/SOURCE` as `refs/cairn/NAME`. Both may end in `*`.
    pub fn fetch_own(&self, source: &str, name: &str) -> Result<()> {
        self.run(None, &[format!("+refs/cairn/{source}:refs/cairn/{name}")])
    }

    /// The names of the remote's refs that match `refs/cairn/PATTERN`, without that prefix.
    pub fn own_refs(&self, pattern: &str) -> Result<Vec<String>> {
        let pattern = format!("refs/cairn/{pattern}");
        let listing = self.git("ls-remote").args(["--", &self.name, &pattern]).line()?;
        let names = listing.lines().filter_map(|it| it.split_once("\trefs/cairn/"));
        Ok(names.map(|(_, name)| name.to_owned()).collect())
    }

    /// The newest ancestor of `commit` that is on a branch of the remote now. Tracking refs do not
    /// count, since their branch may have been deleted, or their remote given another URL.
    pub fn published_ancestor(&self, commit: &str) -> Result<Option<String>> {
        let list = self.git("ls-remote").args(["--", &self.name, "HEAD", "refs/heads/*"]).line()?;
        let tips: Vec<(&str, &str)> = list.lines().filter_map(|it| it.split_once('\t')).collect();
        // The trunk and the user's own branch may have moved on since the last fetch.
        let own = self.checkout.branch().map(|it| format!("refs/heads/{it}"));
        let is_wanted = |(tip, name): &&(&str, &str)| {
            (*name == "HEAD" || Some(*name) == own.as_deref())
                && self.checkout.resolve(tip).is_err()
        };
        let unknown: Vec<String> =
            tips.iter().filter(is_wanted).map(|it| it.1.to_owned()).collect();
        if !unknown.is_empty() {
            self.run(None, &unknown)?;
        }
        let excluded: String = tips.iter().map(|(tip, _)| format!("^{tip}\n")).collect();
        let options = ["--ignore-missing", "--boundary", "--stdin", commit];
        let listing = self.checkout.git("rev-list").args(options).input(excluded.into()).line()?;
        let boundary = listing.lines().find_map(|it| it.strip_prefix('-'));
        Ok(boundary.or(listing.is_empty().then_some(commit)).map(str::to_owned))
    }

    /// The first URL that a push goes to, unless pushes go just where fetches come from.
    pub fn other_push_url(&self) -> Result<Option<String>> {
        let urls = |which: &[&str]| self.git("remote").args(which).args(["--", &self.name]).line();
        let pushed = urls(&["get-url", "--push", "--all"])?;
        Ok((pushed != urls(&["get-url"])?).then(|| pushed.lines().take(1).collect()))
    }

    /// Sets each `refs/cairn/NAME` to its commit. An empty commit deletes the ref.
    pub fn push_own(&self, refs: &[(String, String)]) -> Result<()> {
        for some in refs.chunks(REFS_PER_PUSH) {
            let specs = some.iter().map(|(name, commit)| format!("{commit}:refs/cairn/{name}"));
            self.push("--force").args(specs).bytes()?;
        }
        Ok(())
    }

    /// Moves `refs/cairn/NAME` to `new`, only if it is at `old`.
    pub fn replace_own(&self, name: &str, [old, new]: [&str; 2]) -> Result<()> {
        let push = self.push(&format!("--force-with-lease=refs/cairn/{name}:{old}"));
        push.args([format!("{new}:refs/cairn/{name}")]).bytes().map(drop)
    }

    /// Fails if the user may not push at all. Nothing is sent.
    pub fn try_push(&self) -> Result<()> {
        let spec = format!("{}:refs/cairn/trial", self.checkout.head_or_empty_commit()?);
        self.push("--dry-run").args([spec]).bytes().map(drop)
    }

    /// Uploads those of the commit's `changed` files that Git LFS holds. A push leaves that to a
    /// hook, and Cairn runs no hooks.
    pub fn upload_large_files(&self, commit: &str, changed: &[RepoPath]) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let filters = self.checkout.attributes(&["filter"], changed)?;
        if filters.values().flatten().any(|it| it == "lfs") {
            self.git("lfs").args(["push", "--", &self.name, commit]).bytes()?;
        }
        Ok(())
    }

    fn push(&self, option: &str) -> GitCommand<'_> {
        let only_the_refs = ["-q", "--no-follow-tags", "--recurse-submodules=no", "--no-signed"];
        self.git("push").args(only_the_refs).args([option, "--", &self.name])
    }

    fn run(&self, depth: Option<&str>, wanted: &[String]) -> Result<()> {
        let quiet = [
            "-q",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-gc",
            "--refmap=",
        ];
        self.git("fetch")
            .args(quiet)
            .args(depth)
            .args(["--", &self.name])
            .args(wanted)
            .bytes()
            .map(drop)
    }

    fn git(&self, name: &'static str) -> GitCommand<'_> {
        let mut git = self.checkout.git(name);
        for (name, value) in self.variables.iter().filter(|it| process::is_safe_to_pass(it.0)) {
            git = git.env(name, value);
        }
        git.env("GIT_TERMINAL_PROMPT", "0")
    }
}
