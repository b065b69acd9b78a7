//! Puts bytes in a file's place in one step, keeping all else about the file.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use xxhash_rust::xxh3::xxh3_64;

use super::{EditError, error::failed};
use crate::{git_folder, platform};

/// In a file's own folder, where git's folder is on another disk or there is none.
const STAGING_FOLDER: &str = ".cairn-staging";

/// The caller holds the lock on the file's folder. `check` runs last, so that a writer that takes
/// no lock has the least time to slip in.
pub(super) fn write_file(
    path: &Path,
    bytes: &[u8],
    mode: Option<u32>,
    check: &dyn Fn() -> Result<(), EditError>,
) -> Result<(), EditError> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(failed(path))?;
    let write = |staged: &Path| {
        let way = stage(staged, path, bytes, mode).map_err(failed(path));
        let outcome = way.and_then(|way| {
            check()?;
            way.commit(staged, path, bytes).map_err(failed(path))
        });
        let _ = fs::remove_file(staged);
        outcome
    };
    match staged_in_git_folder(path).map(|it| write(&it)) {
        // Git's folder may be read-only, or on another disk.
        Some(Err(EditError::Io { .. })) | None => {}
        Some(outcome) => return outcome,
    }
    let staged = staged_beside(path);
    let made = fs::create_dir_all(staged.parent().unwrap_or(folder)).map_err(failed(path));
    let outcome = made.and_then(|()| write(&staged));
    remove_staged(path);
    outcome
}

/// Whatever it holds now. For a file that the user has asked to be written.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<(), EditError> {
    let _lock = lock_folder_of(path);
    write_file(path, bytes, None, &|| Ok(()))
}

/// Keeps out every other Cairn, also one with another home. Not all systems lock folders.
pub(super) fn lock_folder_of(path: &Path) -> io::Result<File> {
    File::open(path.parent().unwrap_or(path)).and_then(|folder| folder.lock().map(|()| folder))
}

/// Removes what a write to `path` has left, if it was cut off.
pub fn remove_staged(path: &Path) {
    let beside = staged_beside(path);
    for staged in staged_in_git_folder(path).iter().chain([&beside]) {
        let _ = fs::remove_file(staged);
    }
    for folder in beside.ancestors().skip(1).take(2) {
        let _ = fs::remove_dir(folder);
    }
}

/// New content waits where `git add -A` cannot find it, under a name that a later run can work out.
fn staged_in_git_folder(path: &Path) -> Option<PathBuf> {
    Some(path.ancestors().skip(1).find_map(git_folder)?.join(staged_name(path)))
}

/// Git looks into no folder of that name.
fn staged_beside(path: &Path) -> PathBuf {
    path.with_file_name(STAGING_FOLDER).join(".git").join(staged_name(path))
}

fn staged_name(path: &Path) -> String {
    format!("cairn-staged-{:016x}", xxh3_64(path.as_os_str().as_encoded_bytes()))
}

enum Way {
    Create,
    Replace,
    /// A new file could not stand in for this one: it has other names, or another owner.
    Overwrite(Option<u32>),
}

fn stage(staged: &Path, path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<Way> {
    let existing = fs::symlink_metadata(path).ok();
    let _ = fs::remove_file(staged);
    let mut file = platform::new_file(staged, existing.is_none() && mode.is_none())?;
    if existing.as_ref().is_some_and(|it| !platform::take_identity(&file, path, it)) {
        return Ok(Way::Overwrite(mode));
    }
    file.write_all(bytes)?;
    existing.as_ref().map(|it| file.set_permissions(it.permissions())).transpose()?;
    mode.map(|mode| platform::set_mode(&file, mode)).transpose()?;
    file.sync_all()?;
    Ok(if existing.is_some() { Way::Replace } else { Way::Create })
}

impl Way {
    fn commit(self, staged: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Create => Ok(tempfile::TempPath::try_from_path(staged)?.persist_noclobber(path)?),
            Self::Replace => fs::rename(staged, path),
            Self::Overwrite(mode) => {
                let before = fs::read(path)?;
                overwrite(path, bytes).inspect_err(|_| drop(overwrite(path, &before)))?;
                mode.map_or(Ok(()), |mode| platform::set_mode(&File::open(path)?, mode))
            }
        }
    }
}

/// Roots may be on different disks, where only a file can be carried over.
pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    match fs::rename(from, to) {
        Err(error)
            if error.kind() == ErrorKind::CrossesDevices && from.symlink_metadata()?.is_file() =>
        {
            let moved = fs::copy(from, to).and_then(|_| fs::remove_file(from));
            moved.inspect_err(|_| drop(fs::remove_file(to)))
        }
        outcome => outcome,
    }
}

/// Cut to length afterwards, so that a full disk still has room for the old content.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}
