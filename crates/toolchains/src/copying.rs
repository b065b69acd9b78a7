//! Copies installed files to another folder, so that they no longer refer to the first.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use cairn_repo::{Cancellation, make_link, real_path, rebase_path};
use rayon::prelude::*;

/// A larger file is not a script or a setting, so it is copied unchanged.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

pub(crate) struct Copier<'a> {
    pub(crate) from: &'a Path,
    pub(crate) to: &'a Path,
}

impl Copier<'_> {
    /// `paths` are below `from`. A file whose destination exists is skipped.
    pub(crate) fn copy_all(
        &self,
        paths: &[PathBuf],
        cancellation: &Cancellation,
    ) -> io::Result<()> {
        paths.par_iter().try_for_each(|path| {
            cancellation.check().map_err(io::Error::other)?;
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            };
            self.copy(path).map_err(named)
        })
    }

    fn copy(&self, source: &Path) -> io::Result<()> {
        let target = rebase_path(source, self.from, self.to);
        let folder = target.parent().unwrap_or(self.to);
        // The file may have gone since it was listed.
        let Ok(metadata) = source.symlink_metadata() else { return Ok(()) };
        // A tracked link in a worktree could lead anywhere.
        if target.symlink_metadata().is_ok() || real_path(folder) != folder {
            return Ok(());
        }
        fs::create_dir_all(folder)?;
        if metadata.is_symlink() {
            make_link(&self.link_for(source)?, &target)
        } else if metadata.is_file() && holds_paths(source) && metadata.len() <= MAX_REWRITTEN_BYTES
        {
            fs::write(&target, self.rewritten(fs::read(source)?))?;
            fs::set_permissions(&target, metadata.permissions())
        } else if metadata.is_file() {
            fs::copy(source, &target).map(drop)
        } else {
            Ok(())
        }
    }

    /// A link into `from` leads into `to`, and any other leads where it did.
    fn link_for(&self, link: &Path) -> io::Result<PathBuf> {
        let target = fs::read_link(link)?;
        let inner = link.strip_prefix(self.from).unwrap_or(link);
        let ups = target.components().take_while(|it| it.as_os_str() == "..").count();
        Ok(if target.is_absolute() {
            rebase_path(&target, self.from, self.to)
        } else if ups >= inner.components().count() {
            real_path(link)
        } else {
            target
        })
    }

    fn rewritten(&self, bytes: Vec<u8>) -> Vec<u8> {
        let text = match String::from_utf8(bytes) {
            Ok(text) => text,
            Err(binary) => return binary.into_bytes(),
        };
        let (from, to) = (self.from.to_string_lossy(), self.to.to_string_lossy());
        let mut new = String::new();
        let mut last = 0;
        for at in mentions(&text, &from) {
            new.extend([&text[last..at], &to]);
            last = at + from.len();
        }
        new += &text[last..];
        // A shebang cannot have a space in its path. These lines are a string to Python.
        match new.strip_prefix("#!").and_then(|it| it.split_once('\n')) {
            Some((program, rest)) if program.starts_with(&*to) && to.contains(' ') => {
                format!("#!/bin/sh\n'''exec' \"{program}\" \"$0\" \"$@\"\n'''\n{rest}").into_bytes()
            }
            _ => new.into_bytes(),
        }
    }
}

/// The offsets at which `text` has that folder's path, and not just the start of a longer name.
pub(crate) fn mentions<'a>(text: &'a str, folder: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let found = text.match_indices(folder).map(|(at, _)| at);
    found.filter(move |at| !text[at + folder.len()..].starts_with(is_in_name))
}

/// The files and links below `folder`, without the folders that `is_skipped`.
pub(crate) fn files_below(folder: &Path, is_skipped: fn(&Path) -> bool) -> Vec<PathBuf> {
    if folder.is_symlink() {
        return vec![folder.to_owned()];
    }
    let is_folder = |it: &ignore::DirEntry| it.file_type().is_some_and(|it| it.is_dir());
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(move |it| !is_folder(it) || !is_skipped(it.path()));
    walk.build().flatten().filter(|it| !is_folder(it)).map(ignore::DirEntry::into_path).collect()
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|it| it.to_str()).unwrap_or_default()
}

/// Whether installers write absolute paths into such a file.
fn holds_paths(path: &Path) -> bool {
    let (name, folder) = (name_of(path), path.parent().map(name_of).unwrap_or_default());
    matches!(folder, "bin" | ".bin" | "Scripts" | "node_modules" | ".cargo")
        || matches!(name, "go.work" | "direct_url.json")
        || name.starts_with("__editable__")
        || [".pth", ".egg-link"].iter().any(|it| name.ends_with(it))
}
