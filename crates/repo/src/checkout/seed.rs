//! Seeds the snapshot index from the user's index. With those times and sizes, the first snapshot
//! reads only the files that git has not committed byte for byte.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::Path,
};

use rayon::prelude::*;

use super::{Checkout, failed, fields, snapshot::IndexEntry, store::StoreLock};
use crate::{RepoPath, Result};

/// The attributes that convert a file's bytes. Line ends are not among them, since converting those
/// always changes the size.
const CONVERSIONS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

impl Checkout {
    /// The committed tree whose files the snapshots borrow.
    pub(super) fn seed(&self) -> Option<String> {
        fs::read_to_string(self.index_path().with_file_name("seed")).ok()
    }

    /// Creates the snapshot index if there is no usable one. The caller holds the index's lock.
    /// Without a seed, a snapshot is only slower.
    pub(super) fn seed_index(&self, store: &StoreLock) -> Result<()> {
        let index = self.index_path();
        let seed_file = index.with_file_name("seed");
        let exists = |tree: String| self.git("cat-file").args(["-e", &tree]).bytes().is_ok();
        if index.exists() && self.seed().is_none_or(exists) {
            return Ok(());
        }
        let _ = fs::remove_file(&index);
        let _ = fs::remove_file(&seed_file);
        let temporary = self.temporary_folder(store)?;
        let copy = temporary.path().join("index");
        if let Ok(tree) = self.git("rev-parse").args(["--verify", "HEAD^{tree}"]).line()
            && self.copy_users_index(&copy).is_ok()
            && self.drop_converted(&copy, &tree).is_ok()
        {
            fs::write(&seed_file, tree)
                .and_then(|()| fs::rename(copy, &index))
                .map_err(failed(&index))?;
        }
        self.top.cancellation.check()
    }

    /// Copies the user's index with its time. Git distrusts entries that are as new as the index,
    /// so the copy must not seem newer.
    pub(super) fn copy_users_index(&self, to: &Path) -> io::Result<()> {
        let from = self.git_folder.as_ref().ok_or(io::ErrorKind::NotFound)?.join("index");
        let time = from.metadata()?.modified()?;
        fs::copy(from, to)?;
        fs::File::options().write(true).open(to)?.set_modified(time)
    }

    /// For each of `paths`, the values of the attributes `names` that are set or unset for it.
    pub(super) fn attributes<'p>(
        &self,
        names: &[&str],
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<HashMap<RepoPath, Vec<String>>> {
        let output = self.git("check-attr").paths(paths).args(names).bytes()?;
        let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
        let mut found: HashMap<RepoPath, Vec<String>> = HashMap::new();
        for [path, _, value] in fields.as_chunks().0.iter().filter(|it| it[2] != b"unspecified") {
            let value = String::from_utf8_lossy(value).into_owned();
            found.entry(RepoPath::from_bytes(path)).or_default().push(value);
        }
        Ok(found)
    }

    /// Keeps only the entries whose object is in `tree` and has exactly the file's bytes. A file in
    /// LFS keeps its pointer, since LFS gives the same bytes back.
    fn drop_converted(&self, index: &Path, tree: &str) -> Result<()> {
        let listing = self.git("ls-files").index(index).args(["-zv", "--stage"]).bytes()?;
        let all: Vec<IndexEntry> = fields(&listing).filter_map(IndexEntry::parse).collect();
        let options = ["--cached", "--name-only", "--no-renames", "-z", tree];
        let staged = self.git("diff-index").index(index).args(options).bytes()?;
        let staged: HashSet<&[u8]> = fields(&staged).collect();
        let plain: Vec<&IndexEntry> =
            all.iter().filter(|it| it.is_plain() && !staged.contains(it.path.as_bytes())).collect();
        let objects: String = plain.iter().map(|it| format!("{}\n", it.entry.object)).collect();
        let read_sizes = self.git("cat-file").args(["--batch-check=%(objectsize)", "--buffer"]);
        let (sizes, attributes) = rayon::join(
            || read_sizes.input(objects.into()).line(),
            || self.attributes(&CONVERSIONS, plain.iter().map(|it| &it.path)),
        );
        let (sizes, attributes) = (sizes?, attributes?);
        let is_as_committed = |(file, size): &(&&IndexEntry, &str)| {
            let on_disk = self.native(&file.path).symlink_metadata().map(|it| it.len());
            let has_same_size = on_disk.ok() == size.parse().ok();
            match attributes.get(&file.path).map(Vec::as_slice).unwrap_or_default() {
                [filter] if filter == "lfs" => !has_same_size,
                values => has_same_size && values.iter().all(|it| it == "unset"),
            }
        };
        let sized: Vec<_> = plain.iter().zip(sizes.lines()).collect();
        let kept: HashSet<&RepoPath> =
            sized.into_par_iter().filter(is_as_committed).map(|(it, _)| &it.path).collect();
        let dropped = all.iter().map(|it| &it.path).filter(|it| !kept.contains(it));
        let no_extensions = ["--no-split-index", "--no-untracked-cache", "--no-fsmonitor"];
        let update = self.git_with(&["index.sparse=false"], "update-index").index(index);
        update.args(no_extensions).args(["--force-remove"]).paths(dropped).bytes().map(drop)
    }
}
