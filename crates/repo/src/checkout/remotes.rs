//! Fetches commits from remotes. They go under `refs/cairn/`, so that no branch moves.

use std::{
    collections::BTreeMap,
    process::{Command, Output, Stdio},
};

use super::{Checkout, command::GitCommand};
use crate::{Result, git::process};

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
