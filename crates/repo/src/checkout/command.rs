//! One run of git, in the user's repository or in the one that holds the snapshots.

use std::{ffi::OsStr, path::Path, process::Command};

use super::Checkout;
use crate::{Error, RepoPath, Result, git::process, truncate};

const MAX_MESSAGE_BYTES: usize = 600;
/// The user's global config holds for the snapshots' repository too.
const STORE_SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.logAllRefUpdates=false",
    "core.sparseCheckout=false",
    "core.untrackedCache=false",
    "core.looseCompression=1",
];

pub(super) struct Git<'a> {
    checkout: &'a Checkout,
    name: &'static str,
    command: Command,
    input: Vec<u8>,
}

impl Checkout {
    /// In the user's repository. A folder that has none gets the snapshots', which has no commits.
    pub(super) fn git(&self, name: &'static str) -> Git<'_> {
        if self.git_folder.is_some() { self.git_with(&[""; 0], name) } else { self.in_store(name) }
    }

    /// Each of `settings` is `KEY=VALUE`.
    pub(super) fn git_with(&self, settings: &[impl AsRef<str>], name: &'static str) -> Git<'_> {
        let mut command = process::command(&self.top);
        // A hook may run the project's scripts, which an agent may have changed.
        let usual = ["core.safecrlf=false", "core.splitIndex=false", "core.hooksPath=/dev/null"];
        for setting in usual.into_iter().chain(settings.iter().map(AsRef::as_ref)) {
            command.args(["-c", setting]);
        }
        command.arg(name);
        Git { checkout: self, name, command, input: Vec::new() }
    }

    /// It cannot see the user's objects, so all that it writes is the store's own.
    pub(super) fn in_store(&self, name: &'static str) -> Git<'_> {
        let git = self.git_with(&STORE_SETTINGS, name);
        git.variable("GIT_DIR", &self.store).variable("GIT_WORK_TREE", self.folder())
    }

    /// For reading: it sees the store's objects and the user's.
    pub(super) fn in_both(&self, name: &'static str) -> Git<'_> {
        self.in_store(name).variable("GIT_OBJECT_DIRECTORY", self.all_objects())
    }
}

impl Git<'_> {
    pub(super) fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub(super) fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// It also stands for the working tree, since git reads paths from the top of that.
    pub(super) fn in_folder(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self.variable("GIT_WORK_TREE", folder)
    }

    pub(super) fn index(self, path: &Path) -> Self {
        self.variable("GIT_INDEX_FILE", path)
    }

    pub(super) fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// For `-z --stdin`.
    pub(super) fn paths<'p>(self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Self {
        let input = paths.into_iter().flat_map(|path| path.as_bytes().iter().chain(&[0]));
        self.args(["-z", "--stdin"]).input(input.copied().collect())
    }

    /// Where a status of 1 is an answer, and no failure.
    pub(super) fn answer(self) -> Result<Vec<u8>> {
        self.finish(&[0, 1])
    }

    pub(super) fn bytes(self) -> Result<Vec<u8>> {
        self.finish(&[0])
    }

    pub(super) fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim().to_owned())
    }

    fn finish(self, fine: &[i32]) -> Result<Vec<u8>> {
        let ended = process::finish(&self.checkout.top, self.command, self.input, usize::MAX - 1)?;
        if ended.status.code().is_some_and(|code| fine.contains(&code)) {
            return Ok(ended.stdout);
        }
        let complaint = String::from_utf8_lossy(&ended.stderr);
        let words = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = match truncate(&words, MAX_MESSAGE_BYTES) {
            "" => format!("{}, without a word", ended.status),
            words => words.to_owned(),
        };
        Err(Error::Git { command: self.name.into(), message })
    }
}

pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).take_while(|field| !field.is_empty())
}
