//! The folder that a user works in, when that is below the root. It is a hint for the ranking, and
//! where the paths that the user types start. A model's paths always start at the root.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use crate::{RepoPath, Roots, git, ignore_rules, platform, real_path};

impl Roots {
    /// A `folder` that is not inside the roots is ignored.
    pub fn with_current_folder(self, folder: &Path) -> Self {
        let current = self.relative(&self.first_folder().join(folder)).unwrap_or_default();
        Self { current, ..self }
    }

    /// It is empty at the root.
    pub fn current_folder(&self) -> &RepoPath {
        &self.current
    }

    /// Rewrites a path, `FILE:RANGES` or a glob that was typed in the current folder, to start at the
    /// root. Cairn prints paths from the root, so one that exists only there stays as it is.
    pub fn typed_in_current_folder(&self, typed: &OsStr) -> OsString {
        if self.current.as_str().is_empty() || Path::new(typed).is_absolute() {
            return typed.to_owned();
        }
        let bytes = typed.as_encoded_bytes();
        let is_glob = |byte: &u8| b"*?[{".contains(byte);
        let before_ranges = memchr::memrchr(b':', bytes).unwrap_or(bytes.len());
        let before_glob = bytes.iter().position(is_glob).map_or(bytes.len(), |at| {
            bytes[..at].iter().rposition(|byte| *byte == b'/').unwrap_or(0)
        });
        let exists_in = |folder: &Path, ends: &[usize]| {
            let starts = ends.iter().filter(|end| **end > 0);
            starts
                .map(|end| folder.join(platform::path_from_bytes(&bytes[..*end])))
                .any(|it| it.exists())
        };
        let (here, ends) = (self.native(&self.current), [bytes.len(), before_ranges, before_glob]);
        if !exists_in(&here, &ends) && exists_in(self.first_folder(), &ends) {
            return typed.to_owned();
        }
        // A glob without a folder matches at any depth.
        let is_name_glob = bytes.iter().any(is_glob) && !bytes.contains(&b'/');
        let is_deep = is_name_glob && !exists_in(&here, &ends[..2]);
        let joined = real_path(&here.join(if is_deep { "**" } else { "" }).join(typed));
        match self.relative(&joined) {
            Some(path) if path.as_str().is_empty() => ".".into(),
            Some(path) => platform::path_from_bytes(path.as_bytes()).into(),
            None => joined.into(),
        }
    }

    /// Whether git or `.cairnignore` leaves the first root out of the listing of `top`.
    pub fn is_hidden_from(&self, top: &Path) -> bool {
        let root = &self.all[0];
        let inner = root.folder().strip_prefix(top).unwrap_or(Path::new(""));
        let inner = RepoPath::from_bytes(inner.as_os_str().as_encoded_bytes());
        ignore_rules::path_filter(top, ignore_rules::CAIRNIGNORE)(&inner) || git::is_ignored(root)
    }
}
