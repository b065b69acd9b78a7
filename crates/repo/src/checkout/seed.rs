//! A first index for a working tree's snapshots, made from the user's. With the times and sizes that
//! it has, the first snapshot reads only the files that git has not committed byte for byte.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::Path,
};

use rayon::prelude::*;

use super::{Checkout, failed, fields, snapshot::Tracked, store::InUse};
use crate::{RepoPath, Result};

/// Line ends are not among them, since converting those always changes the size.
const CONVERSIONS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

impl Checkout {
    /// The committed tree whose files the snapshots borrow.
    pub(super) fn seed(&self) -> Option<String> {
        fs::read_to_string(self.index_path().with_file_name("seed")).ok()
    }

    /// The caller holds the index's lock. Without a seed, a snapshot is only slower.
    pub(super) fn seed_index(&self, store: &InUse) -> Result<()> {
        let (index, note) = (self.index_path(), self.index_path().with_file_name("seed"));
        let is_there = |tree: String| self.git("cat-file").args(["-e", &tree]).bytes().is_ok();
        if index.exists() && self.seed().is_none_or(is_there) {
            return Ok(());
        }
        let _ = (fs::remove_file(&index), fs::remove_file(&note));
        let temporary = self.temporary_folder(store)?;
        let copy = temporary.path().join("index");
        if let Ok(tree) = self.git("rev-parse").args(["--verify", "HEAD^{tree}"]).line()
            && self.copy_users_index(&copy).is_ok()
            && self.drop_converted(&copy, &tree).is_ok()
        {
            fs::write(&note, tree)
                .and_then(|()| fs::rename(copy, &index))
                .map_err(failed(&index))?;
        }
        self.top.cancellation.check()
    }

    /// Git distrusts entries that are as new as the index itself, so the copy must not seem newer.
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

    /// Leaves the entries whose object is in `tree` and has the very bytes of the file. A file in
    /// LFS keeps its pointer, since LFS gives the same bytes back.
    fn drop_converted(&self, index: &Path, tree: &str) -> Result<()> {
        let listing = self.git("ls-files").index(index).args(["-zv", "--stage"]).bytes()?;
        let all: Vec<Tracked> = fields(&listing).filter_map(Tracked::parse).collect();
        let comparing = ["--cached", "--name-only", "--no-renames", "-z", tree];
        let staged = self.git("diff-index").index(index).args(comparing).bytes()?;
        let staged: HashSet<&[u8]> = fields(&staged).collect();
        let plain: Vec<&Tracked> =
            all.iter().filter(|it| it.is_plain() && !staged.contains(it.path.as_bytes())).collect();
        let objects: String = plain.iter().map(|it| format!("{}\n", it.entry.object)).collect();
        let sizing = self.git("cat-file").args(["--batch-check=%(objectsize)", "--buffer"]);
        let (sizes, attributes) = rayon::join(
            || sizing.input(objects.into()).line(),
            || self.attributes(&CONVERSIONS, plain.iter().map(|it| &it.path)),
        );
        let (sizes, attributes) = (sizes?, attributes?);
        let is_as_committed = |(file, size): &(&&Tracked, &str)| {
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
        let plainest = ["--no-split-index", "--no-untracked-cache", "--no-fsmonitor"];
        let dropping = self.git_with(&["index.sparse=false"], "update-index").index(index);
        dropping.args(plainest).args(["--force-remove"]).paths(dropped).bytes().map(drop)
    }
}
