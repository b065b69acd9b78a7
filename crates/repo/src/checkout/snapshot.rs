//! The files as they are now, tracked or not, as a tree in git's object store.

use std::{fs, io, path::Path};

use super::{Checkout, failed, fields, temporary_folder};
use crate::{Error, RepoPath, Result, path_from_bytes};

const MAX_UNTRACKED_FILE_BYTES: u64 = 64 << 20;
const MAX_UNTRACKED_BYTES: u64 = 1 << 30;
const MAX_UNTRACKED_FILES: usize = 100_000;

#[derive(Default)]
pub struct Snapshot {
    pub tree: String,
    /// Untracked files that are too large or unreadable, repositories inside this one, and
    /// submodules with uncommitted work.
    pub left_out: Vec<RepoPath>,
    /// Files, and folders that are ignored as a whole.
    pub ignored: Vec<RepoPath>,
}

impl Checkout {
    pub fn snapshot(&self) -> Result<Snapshot> {
        let temporary = temporary_folder()?;
        let index = temporary.path().join("index");
        // With the times and sizes that it knows, git reads only the files that have changed.
        let own = self.lend_index(&index)?;
        self.unhide(&index)?;
        self.git("add").index(&index).args(["--update"]).bytes()?;
        let (untracked, rest) = self.untracked(&index)?;
        let adding = self.git("update-index").index(&index).args(["--add", "--remove"]);
        adding.paths(&untracked).bytes()?;
        let tree = self.git("write-tree").index(&index).line()?;
        if self.shadow.is_some() {
            // Without it, the next snapshot is only slower.
            let beside = own.with_extension(temporary.path().file_name().unwrap_or_default());
            let _ = copy_index(&index, &beside).and_then(|()| fs::rename(&beside, &own));
        }
        Ok(Snapshot { tree, ..rest })
    }

    /// What is staged, as a commit on no branch.
    pub fn staged_commit(&self) -> Result<String> {
        let temporary = temporary_folder()?;
        let index = temporary.path().join("index");
        self.lend_index(&index)?;
        let tree = self.git("write-tree").index(&index).line()?;
        self.commit(&tree, self.resolve("HEAD").ok().as_deref(), "Staged work")
    }

    /// Copies the checkout's own index, if it has one, and gives its path.
    fn lend_index(&self, to: &Path) -> Result<std::path::PathBuf> {
        let own = self.git("rev-parse").args(["--git-path", "index"]).bytes()?;
        let own = self.folder().join(path_from_bytes(own.trim_ascii_end()));
        match copy_index(&own, to) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(&own)(error)),
            _ => Ok(own),
        }
    }

    /// A commit on no branch. `tree` may also be a commit, whose files are meant.
    pub fn commit(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
        let tree = format!("{tree}^{{tree}}");
        let mut git = self.git("commit-tree").args([&tree, "--no-gpg-sign", "-m", message]);
        for role in ["AUTHOR", "COMMITTER"] {
            git = git.variable(&format!("GIT_{role}_NAME"), "Cairn");
            git = git.variable(&format!("GIT_{role}_EMAIL"), "cairn@localhost");
        }
        git.args(parent.iter().flat_map(|parent| ["-p", parent])).line()
    }

    /// People mark files so that git overlooks their changes, and those must not be lost either.
    fn unhide(&self, index: &Path) -> Result<()> {
        let listing = self.git("ls-files").index(index).args(["-vz"]).bytes()?;
        let marked = fields(&listing).filter(|it| it[0] == b'S' || it[0].is_ascii_lowercase());
        let marked = marked.filter_map(|it| it.get(2..)).map(RepoPath::from_bytes);
        let present: Vec<RepoPath> =
            marked.filter(|it| self.top.native(it).symlink_metadata().is_ok()).collect();
        for option in ["--no-skip-worktree", "--no-assume-unchanged"]
            .into_iter()
            .filter(|_| !present.is_empty())
        {
            self.git("update-index").index(index).args([option]).paths(&present).bytes()?;
        }
        Ok(())
    }

    /// The files to take, and a snapshot that so far only names the rest.
    fn untracked(&self, index: &Path) -> Result<(Vec<RepoPath>, Snapshot)> {
        let options = [
            "--porcelain=v2",
            "-z",
            "-uall",
            "--ignored=matching",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        let listing = self.git("status").index(index).args(options).bytes()?;
        let (mut taken, mut rest, mut bytes) = (Vec::new(), Snapshot::default(), 0);
        for record in fields(&listing) {
            let name = match record {
                [b'?' | b'!', b' ', name @ ..] => name,
                // The letters after `S` are dots unless it has changes of that kind.
                [b'1', _, _, _, _, b'S', _, work @ ..] if !work.starts_with(b"..") => {
                    record.splitn(9, |byte| *byte == b' ').last().unwrap_or_default()
                }
                _ => continue,
            };
            let path = RepoPath::from_bytes(name.strip_suffix(b"/").unwrap_or(name));
            if record[0] == b'!' {
                rest.ignored.push(path);
                continue;
            }
            let native = self.top.native(&path);
            let Ok(metadata) = native.symlink_metadata() else { continue };
            let fits = metadata.is_file() && metadata.len() <= MAX_UNTRACKED_FILE_BYTES;
            if metadata.is_symlink() || fits && fs::File::open(&native).is_ok() {
                bytes += metadata.len();
                taken.push(path);
            } else {
                rest.left_out.push(path);
            }
            if bytes > MAX_UNTRACKED_BYTES || taken.len() > MAX_UNTRACKED_FILES {
                let gibibytes = MAX_UNTRACKED_BYTES >> 30;
                return Err(Error::TooMuchUntracked { files: MAX_UNTRACKED_FILES, gibibytes });
            }
        }
        Ok((taken, rest))
    }
}

/// Git distrusts entries that are as new as the index itself, so the copy must not seem newer.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let time = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    fs::File::options().write(true).open(to)?.set_modified(time)
}
