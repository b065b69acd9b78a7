//! What differs between operating systems.

pub(crate) use system::{
    copy_ownership, inode_and_change_time, join_process_group, make_private_folder, mode, new_file,
    set_mode,
};
pub use system::{end_git_with_this_process, make_link, path_from_bytes};

/// Returns an id that stays the same when the folder is renamed. It is `None` where the file system
/// keeps no creation time, since an inode alone is soon reused.
pub fn folder_identity(folder: &std::path::Path) -> Option<String> {
    let metadata = folder.metadata().ok()?;
    let created = nanoseconds(metadata.created().ok()?);
    (created > 0).then(|| format!("{}:{created}", inode_and_change_time(&metadata).0))
}

#[cfg(unix)]
mod system {
    use std::{
        ffi::OsStr,
        fs::{DirBuilder, File, Metadata, Permissions},
        io,
        os::unix::{
            ffi::OsStrExt,
            fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink},
            process::CommandExt,
        },
        path::{Path, PathBuf},
        process::{Child, Command, Stdio},
        sync::{Mutex, OnceLock},
    };

    use xattr::FileExt;

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }

    /// The inode and its change time in nanoseconds, which no program can set back.
    pub(crate) fn inode_and_change_time(metadata: &Metadata) -> (u64, i64) {
        let seconds = metadata.ctime().saturating_mul(1_000_000_000);
        (metadata.ino(), seconds.saturating_add(metadata.ctime_nsec()))
    }

    pub(crate) fn mode(metadata: &Metadata) -> Option<u32> {
        Some(metadata.mode() & 0o7777)
    }

    pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(mode))
    }

    pub fn make_link(leads_to: &Path, link: &Path) -> io::Result<()> {
        symlink(leads_to, link)
    }

    /// Creates a file that only its owner can read, or else one with the default permissions.
    pub(crate) fn new_file(path: &Path, has_default_mode: bool) -> io::Result<File> {
        File::options()
            .write(true)
            .create_new(true)
            .mode(if has_default_mode { 0o666 } else { 0o600 })
            .open(path)
    }

    pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).create(path)
    }

    /// The leader of the process group that git runs in. It kills the group when its standard input
    /// closes, which happens even if this process is killed.
    static LEADER: OnceLock<Mutex<Child>> = OnceLock::new();

    /// Makes git exit when this process does, even if it is killed. Git gets a second to remove its
    /// locks.
    pub fn end_git_with_this_process() -> io::Result<()> {
        if LEADER.get().is_some() {
            return Ok(());
        }
        let script = "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0";
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", script]).env_clear().current_dir("/").process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let _ = LEADER.set(leader.spawn()?.into());
        Ok(())
    }

    pub(crate) fn join_process_group(command: &mut Command) {
        if let Some(Ok(mut leader)) = LEADER.get().map(Mutex::lock)
            && leader.try_wait().is_ok_and(|ending| ending.is_none())
        {
            command.process_group(leader.id() as i32);
        }
    }

    /// Copies the owner and the extended attributes of the file at `path` to `file`. Returns false
    /// if `file` cannot replace it, because copying failed or it has other hard links.
    pub(crate) fn copy_ownership(file: &File, path: &Path, metadata: &Metadata) -> bool {
        let copy = |name| match xattr::get(path, &name) {
            Ok(Some(value)) => file.set_xattr(&name, &value).is_ok(),
            _ => false,
        };
        metadata.nlink() == 1
            && fchown(file, Some(metadata.uid()), Some(metadata.gid())).is_ok()
            && xattr::list(path).into_iter().flatten().all(copy)
    }
}

#[cfg(windows)]
mod system {
    use std::{
        fs::{File, Metadata},
        io,
        path::{Path, PathBuf},
    };

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).split('/').collect()
    }

    pub(crate) fn inode_and_change_time(metadata: &Metadata) -> (u64, i64) {
        (0, metadata.created().map_or(0, super::nanoseconds))
    }

    pub(crate) fn mode(_metadata: &Metadata) -> Option<u32> {
        None
    }

    pub(crate) fn set_mode(_file: &File, _mode: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn make_link(leads_to: &Path, link: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(leads_to, link)
    }

    pub(crate) fn new_file(path: &Path, _has_default_mode: bool) -> io::Result<File> {
        File::create_new(path)
    }

    pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
        std::fs::create_dir(path)
    }

    /// There are no process groups here, so git finishes by itself.
    pub fn end_git_with_this_process() -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn join_process_group(_command: &mut std::process::Command) {}

    /// A new file inherits its folder's permissions. Stable Rust cannot count hard links here.
    pub(crate) fn copy_ownership(_file: &File, _path: &Path, _metadata: &Metadata) -> bool {
        true
    }
}

/// Lets the owner change `folder` and the folders in it. No link is followed.
pub(crate) fn make_writable(folder: &std::path::Path) {
    if folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        #[cfg(unix)]
        let _ =
            std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            make_writable(&entry.path());
        }
    }
}

pub(crate) fn nanoseconds(time: std::time::SystemTime) -> i64 {
    time.duration_since(std::time::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
