//! Compares a notebook by its cells, since its JSON may be mostly pictures.

use std::time::Duration;

use similar::TextDiff;

use crate::{
    RepoPath, Repository, decode_text,
    git::run,
    source::{notebook::Notebook, read_bytes},
};

const DIFF_TIME: Duration = Duration::from_secs(2);

impl Repository<'_> {
    /// Replaces git's patch `section`. Returns `None` unless both sides are notebooks.
    pub(super) fn patch_of_cells(&self, section: &[u8], path: &RepoPath) -> Option<String> {
        let section = String::from_utf8_lossy(section);
        let header = &section[..section.find("\n@@ ")? + 1];
        let ids = header.lines().find_map(|line| line.strip_prefix("index "))?;
        let (old, new) = ids.split(' ').next()?.split_once("..")?;
        let cells = |id: &str, on_disk: bool| {
            if id.bytes().all(|digit| digit == b'0') {
                return Some(String::new());
            }
            // Git names the working tree's file by an id that it has not stored.
            let stored = run(self.root, &["cat-file", "blob", id]).ok();
            let bytes = stored
                .or_else(|| read_bytes(&self.root.native(path), path).ok().filter(|_| on_disk));
            Some(Notebook::parse(&decode_text(bytes?))?.text())
        };
        let (old, new) = (cells(old, false)?, cells(new, true)?);
        let hunks = TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_lines(&old, &new)
            .unified_diff()
            .to_string();
        let note = if old == new { "Only its outputs or its metadata changed.\n" } else { "" };
        Some(format!("{header}{hunks}{note}"))
    }
}
