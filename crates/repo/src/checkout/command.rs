//! One run of git, in the user's repository or in the one that holds the snapshots.

use std::{ffi::OsStr, path::Path, process::Command};

use super::Checkout;
use crate::{Error, RepoPath, Result, git::process, truncate};

const MAX_MESSAGE_BYTES: usize = 600;
/// These override the user's global config, which applies to the snapshot store too.
const STORE_SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.logAllRefUpdates=false",
    "core.sparseCheckout=false",
    "core.untrackedCache=false",
    "core.looseCompression=1",
    "index.skipHash=true",
];

pub(super) struct GitCommand<'a> {
    checkout: &'a Checkout,
    name: &'static str,
    command: Command,
    input: Vec<u8>,
}

impl Checkout {
    /// Starts a command in the user's repository. A folder that is in no repository uses the
    /// snapshot store, which has no commits.
    pub(super) fn git(&self, name: &'static str) -> GitCommand<'_> {
        if self.git_folder.is_some() { self.git_with(&[""; 0], name) } else { self.in_store(name) }
    }

    /// Starts a command with extra config. Each of `settings` is `KEY=VALUE`.
    pub(super) fn git_with(
        &self,
        settings: &[impl AsRef<str>],
        name: &'static str,
    ) -> GitCommand<'_> {
        let mut command = process::command(&self.top);
        // A hook may run the project's scripts, which an agent may have changed.
        let usual = ["core.safecrlf=false", "core.splitIndex=false", "core.hooksPath=/dev/null"];
        for setting in usual.into_iter().chain(settings.iter().map(AsRef::as_ref)) {
            command.args(["-c", setting]);
        }
        command.arg(name);
        GitCommand { checkout: self, name, command, input: Vec::new() }
    }

    /// Starts a command in the snapshot store. It cannot see the user's objects, so every object
    /// that it writes ends up in the store.
    pub(super) fn in_store(&self, name: &'static str) -> GitCommand<'_> {
        let git = self.git_with(&STORE_SETTINGS, name);
        git.env("GIT_DIR", &self.store).env("GIT_WORK_TREE", self.folder())
    }

    /// Starts a read-only command that sees both the store's objects and the user's.
    pub(super) fn with_all_objects(&self, name: &'static str) -> GitCommand<'_> {
        self.in_store(name).env("GIT_OBJECT_DIRECTORY", self.all_objects())
    }
}

impl GitCommand<'_> {
    pub(super) fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs git in `folder`, which also becomes the working tree, since git reads paths from the
    /// top of that.
    pub(super) fn in_folder(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self.env("GIT_WORK_TREE", folder)
    }

    pub(super) fn index(self, path: &Path) -> Self {
        self.env("GIT_INDEX_FILE", path)
    }

    pub(super) fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// Passes `paths` on standard input, with `-z --stdin`.
    pub(super) fn paths<'p>(self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Self {
        let input = paths.into_iter().flat_map(|path| path.as_bytes().iter().chain(&[0]));
        self.args(["-z", "--stdin"]).input(input.copied().collect())
    }

    /// Runs a command whose exit status 1 means that nothing was found.
    pub(super) fn bytes_or_no_match(self) -> Result<Vec<u8>> {
        self.finish(&[0, 1])
    }

    pub(super) fn bytes(self) -> Result<Vec<u8>> {
        self.finish(&[0])
    }

    pub(super) fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim().to_owned())
    }

    fn finish(self, success_codes: &[i32]) -> Result<Vec<u8>> {
        let output = process::finish(&self.checkout.top, self.command, self.input, usize::MAX - 1)?;
        if output.status.code().is_some_and(|code| success_codes.contains(&code)) {
            return Ok(output.stdout);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let words = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = match truncate(&words, MAX_MESSAGE_BYTES) {
            "" => format!("{}, without a word", output.status),
            words => words.to_owned(),
        };
        Err(Error::Git { command: self.name.into(), message })
    }
}

/// Splits the output of a command that was run with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).take_while(|field| !field.is_empty())
}
