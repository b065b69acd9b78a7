//! A working tree as a whole: snapshots of it, merges between them, and linked worktrees.
//!
//! All goes through a temporary index and refs under `refs/cairn/`, so the user's own index,
//! branches and stash stay as they are.

mod line_ends;
mod remotes;
mod restore;
mod snapshot;
mod worktree;

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Error, RepoPath, Result, Roots,
    git::{self, process},
    path_from_bytes,
    root::Root,
    truncate,
};
pub use remotes::Remote;
pub use restore::{FileChange, Merged};
pub use snapshot::Snapshot;
pub use worktree::disk_use;

const MAX_MESSAGE_BYTES: usize = 600;

pub struct Checkout {
    top: Root,
    /// A repository of Cairn's own, for a folder that is in none.
    shadow: Option<PathBuf>,
}

/// One run of git in a checkout.
struct Git<'a> {
    checkout: &'a Checkout,
    name: &'static str,
    command: Command,
    input: Vec<u8>,
}

impl Roots {
    /// The working tree around the first root.
    pub fn checkout(&self) -> Result<Checkout> {
        let root = &self.all[0];
        if !git::is_in_repository(root) || process::run(root, &["check-ignore", "-q", "."]).is_ok()
        {
            return Err(Error::NoRepository);
        }
        let top = process::run(root, &["rev-parse", "--show-toplevel"])?;
        let mut top = Root::open(&path_from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)))?;
        top.cancellation = root.cancellation.clone();
        Ok(Checkout { top, shadow: None })
    }

    /// The first root, with its snapshots in a repository of Cairn's own below `shadows`.
    pub fn shadow(&self, shadows: &Path) -> Result<Checkout> {
        let key = xxh3_64(self.first_folder().as_os_str().as_encoded_bytes());
        let shadow = shadows.join(format!("{key:016x}"));
        let checkout = Checkout { top: self.all[0].clone(), shadow: Some(shadow.clone()) };
        if !shadow.join("config").exists() {
            fs::create_dir_all(&shadow).map_err(failed(&shadow))?;
            checkout.git("init").args(["-q", "--template="]).bytes()?;
        }
        Ok(checkout)
    }
}

impl Checkout {
    pub fn folder(&self) -> &Path {
        self.top.folder()
    }

    /// Keeps `object` from git's garbage collection, as `refs/cairn/NAME`.
    pub fn keep(&self, name: &str, object: &str) -> Result<()> {
        self.git("update-ref").args([&format!("refs/cairn/{name}"), object]).bytes().map(drop)
    }

    /// Lets go of all that is kept under that name, or below it.
    pub fn release(&self, name: &str) -> Result<()> {
        let listing = ["--format=delete %(refname)", &format!("refs/cairn/{name}")];
        let orders = self.git("for-each-ref").args(listing).bytes()?;
        self.git("update-ref").args(["--stdin"]).input(orders).bytes().map(drop)
    }

    pub fn has(&self, object: &str) -> bool {
        self.git("cat-file").args(["-e", object]).bytes().is_ok()
    }

    /// The newest commit that both have in their history.
    pub fn common_ancestor(&self, one: &str, other: &str) -> Option<String> {
        self.git("merge-base").args([one, other]).line().ok()
    }

    /// The commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<String> {
        let commit = format!("{revision}^{{commit}}");
        let found = self.git("rev-parse").args(["--verify", "--end-of-options", &commit]).line();
        self.top.cancellation.check()?;
        found.map_err(|_| Error::BadRevision(revision.to_owned()))
    }

    /// `None` if no branch is checked out.
    pub fn branch(&self) -> Option<String> {
        self.git("symbolic-ref").args(["--quiet", "--short", "HEAD"]).line().ok()
    }

    /// Whether a branch has that name, here or on a remote.
    pub fn is_branch(&self, name: &str) -> bool {
        ["heads", "remotes"].iter().any(|it| self.resolve(&format!("refs/{it}/{name}")).is_ok())
    }

    /// The plain files that a commit has at or below `path`, each with its text. Paths are from the top.
    pub fn files_at(&self, commit: &str, path: &Path) -> Result<Vec<(PathBuf, String)>> {
        let listing = self.git("ls-tree").args(["-rz", commit, "--"]).args([path]).bytes()?;
        let file = |record: &[u8]| {
            let (head, name) = record.split_at(record.iter().position(|it| *it == b'\t')?);
            let object = str::from_utf8(head).ok()?.strip_prefix("100")?.rsplit(' ').next()?;
            let bytes = self.git("cat-file").args(["blob", object]).bytes();
            Some(bytes.map(|it| (path_from_bytes(&name[1..]), crate::decode_text(it))))
        };
        fields(&listing).filter_map(file).collect()
    }

    /// The commit at the tip of the trunk, whatever this repository calls that.
    pub fn trunk(&self) -> Option<String> {
        git::find_commit(&self.top, "main").ok().flatten()
    }

    fn git(&self, name: &'static str) -> Git<'_> {
        let mut command = process::command(&self.top);
        command.args(["-c", "core.safecrlf=false", "-c", "core.splitIndex=false"]).arg(name);
        if let Some(shadow) = &self.shadow {
            command.env("GIT_DIR", shadow).env("GIT_WORK_TREE", self.folder());
        }
        Git { checkout: self, name, command, input: Vec::new() }
    }
}

impl Git<'_> {
    fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    fn index(self, path: &Path) -> Self {
        self.variable("GIT_INDEX_FILE", path)
    }

    fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// For `-z --stdin`.
    fn paths<'p>(self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Self {
        let input = paths.into_iter().flat_map(|path| path.as_bytes().iter().chain(&[0]));
        self.args(["-z", "--stdin"]).input(input.copied().collect())
    }

    /// Where a status of 1 is an answer, and no failure.
    fn answer(self) -> Result<Vec<u8>> {
        self.finish(&[0, 1])
    }

    fn bytes(self) -> Result<Vec<u8>> {
        self.finish(&[0])
    }

    fn line(self) -> Result<String> {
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
            "" => format!("{}, without a word; a hook may have failed", ended.status),
            words => words.to_owned(),
        };
        Err(Error::Git { command: self.name.into(), message })
    }
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).take_while(|field| !field.is_empty())
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Open { path: path.to_owned(), cause }
}

fn temporary_folder() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(failed(Path::new("a temporary folder")))
}
