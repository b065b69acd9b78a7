//! Replaces a file's bytes atomically, keeping everything else about the file.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Seek, Write},
    path::{Path, PathBuf},
};

use xxhash_rust::xxh3::xxh3_64;

use super::{EditError, error::failed};
use crate::{git_folder, platform};

/// New content is staged in this folder beside the file, if git's folder is missing or on another
/// disk.
const STAGING_FOLDER: &str = ".cairn-staging";

/// Writes a file's new bytes. It may be called again, for another file.
type Fill<'a> = &'a mut dyn FnMut(&mut File) -> io::Result<()>;

/// The caller holds the lock on the file's folder. `check` runs last, so that a writer that takes
/// no lock has the least time to slip in.
pub(super) fn write_file(
    path: &Path,
    fill: Fill,
    mode: Option<u32>,
    check: &dyn Fn() -> Result<(), EditError>,
) -> Result<(), EditError> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(failed(path))?;
    let mut write = |staged: &Path| {
        let method = stage(staged, path, fill, mode).map_err(failed(path));
        let outcome = method.and_then(|method| {
            check()?;
            method.commit(staged, path, fill).map_err(failed(path))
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

/// Writes a file whatever it holds now. Use this for a file that the user has asked to be written.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<(), EditError> {
    replace_file_with(path, &mut |file| file.write_all(bytes))
}

/// Like [`replace_file`], for bytes that are not all in memory.
pub fn replace_file_with(path: &Path, fill: Fill) -> Result<(), EditError> {
    let _lock = lock_folder_of(path);
    write_file(path, fill, None, &|| Ok(()))
}

/// Locks the folder of `path` against every other Cairn process, even one with another home. Not
/// all systems can lock folders.
pub(super) fn lock_folder_of(path: &Path) -> io::Result<File> {
    let folder = File::open(path.parent().unwrap_or(path))?;
    folder.lock()?;
    Ok(folder)
}

/// Removes the staged files that an interrupted write to `path` has left.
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

/// Git never looks into a folder called `.git`.
fn staged_beside(path: &Path) -> PathBuf {
    path.with_file_name(STAGING_FOLDER).join(".git").join(staged_name(path))
}

fn staged_name(path: &Path) -> String {
    format!("cairn-staged-{:016x}", xxh3_64(path.as_os_str().as_encoded_bytes()))
}

enum WriteMethod {
    Create,
    Replace,
    /// Write in place, because the file has other hard links or an owner that cannot be copied.
    Overwrite(Option<u32>),
}

fn stage(staged: &Path, path: &Path, fill: Fill, mode: Option<u32>) -> io::Result<WriteMethod> {
    let existing = fs::symlink_metadata(path).ok();
    let _ = fs::remove_file(staged);
    let mut file = platform::new_file(staged, existing.is_none() && mode.is_none())?;
    if existing.as_ref().is_some_and(|it| !platform::copy_ownership(&file, path, it)) {
        return Ok(WriteMethod::Overwrite(mode));
    }
    fill(&mut file)?;
    if let Some(existing) = &existing {
        file.set_permissions(existing.permissions())?;
    }
    if let Some(mode) = mode {
        platform::set_mode(&file, mode)?;
    }
    file.sync_all()?;
    Ok(if existing.is_some() { WriteMethod::Replace } else { WriteMethod::Create })
}

impl WriteMethod {
    fn commit(self, staged: &Path, path: &Path, fill: Fill) -> io::Result<()> {
        match self {
            Self::Create => Ok(tempfile::TempPath::try_from_path(staged)?.persist_noclobber(path)?),
            Self::Replace => fs::rename(staged, path),
            Self::Overwrite(mode) => {
                let before = fs::read(path)?;
                let restore = |_: &_| drop(overwrite(path, &mut |file| file.write_all(&before)));
                overwrite(path, fill).inspect_err(restore)?;
                if let Some(mode) = mode {
                    platform::set_mode(&File::open(path)?, mode)?;
                }
                Ok(())
            }
        }
    }
}

/// Renames a path. Roots may be on different disks, and only a file can be moved between those.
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

/// Writes in place. The file is truncated afterwards, so that a full disk still has room for the
/// old content.
fn overwrite(path: &Path, fill: Fill) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    fill(&mut file)?;
    let length = file.stream_position()?;
    file.set_len(length)?;
    file.sync_all()
}
