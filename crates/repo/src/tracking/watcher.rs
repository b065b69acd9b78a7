//! File events on Linux.
//!
//! The kernel queues an event before the system call that caused it returns. So whoever empties the
//! queue has heard of every change made until then, with no thread and no wait.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, Metadata},
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags},
    io::Errno,
};

use crate::RepoPath;

/// ext2 to ext4, XFS, Btrfs, tmpfs, OverlayFS, F2FS, ZFS and bcachefs. A network or FUSE mount can
/// change without this kernel's knowledge.
const LOCAL_FILE_SYSTEMS: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x0102_1994,
    0x794c_7630,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0xca45_1a4e,
];
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);
const USERS_LIMIT: &str = "/proc/sys/fs/inotify/max_user_watches";
/// A process takes at most one in this many of the user's watches, since their editor needs some too.
const SHARE_OF_LIMIT: usize = 4;

static WATCHES_TAKEN: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Watcher {
    queue: OwnedFd,
    folders: HashMap<i32, RepoPath>,
    /// The folders that were to be watched, even those that could not be.
    paths: HashSet<RepoPath>,
    /// This watcher's part of `WATCHES_TAKEN`.
    taken: usize,
    /// The root's device and inode, since no event tells that a folder above it was replaced.
    root: Option<(u64, u64)>,
}

impl Watcher {
    pub(super) fn new() -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: HashMap::new(), paths: HashSet::new(), taken: 0, root: None })
    }

    /// Watches just `folders`, and forgets all events so far.
    pub(super) fn watch(mut self, root: &Path, folders: &[&RepoPath]) -> Option<Self> {
        let limit: usize = fs::read_to_string(USERS_LIMIT).ok()?.trim().parse().ok()?;
        WATCHES_TAKEN
            .fetch_sub(std::mem::replace(&mut self.taken, folders.len()), Ordering::Relaxed);
        if WATCHES_TAKEN.fetch_add(self.taken, Ordering::Relaxed) + self.taken
            > limit / SHARE_OF_LIMIT
        {
            return None;
        }
        self.root = identity(root);
        self.touched(root);
        self.paths = folders.iter().copied().cloned().collect();
        let old = std::mem::take(&mut self.folders);
        for folder in folders {
            match inotify::add_watch(&self.queue, root.join(folder.to_native()), EVENTS) {
                // With a bind mount one folder has two paths, and its events would name only one.
                Ok(watch) => {
                    self.folders.insert(watch, (*folder).clone()).is_none().then_some(())?
                }
                // The folder above has an event if this one comes back, or becomes readable.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(_) => return None,
            }
        }
        for watch in old.into_keys().filter(|watch| !self.folders.contains_key(watch)) {
            let _ = inotify::remove_watch(&self.queue, watch);
        }
        Some(self)
    }

    /// Empties the queue, and returns the entries that it names. Returns `None` if events were lost,
    /// or a watched folder has changed as a whole.
    pub(super) fn touched(&mut self, root: &Path) -> Option<HashSet<RepoPath>> {
        let mut touched = HashSet::new();
        let mut is_complete = identity(root) == self.root;
        // Only what is in the queue now is read, so that a busy writer cannot hold up the call.
        let queued = rustix::io::ioctl_fionread(&self.queue).ok()? as usize;
        let mut buffer = vec![MaybeUninit::uninit(); queued + align_of::<u64>()];
        let mut reader = Reader::new(&self.queue, &mut buffer);
        let mut has_more = queued > 0;
        while has_more {
            let event = reader.next().ok()?;
            let name = event.file_name().map(|name| name.to_bytes());
            match (self.folders.get(&event.wd()), name) {
                (Some(folder), Some(name)) => {
                    let path = folder.join(name);
                    is_complete &= !self.paths.contains(&path);
                    touched.insert(path);
                }
                // A watch that has been removed has a last event.
                (None, _) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {}
                _ => is_complete = false,
            }
            has_more = !reader.is_buffer_empty();
        }
        is_complete.then_some(touched)
    }

    /// Whether nothing has happened since the queue was last emptied.
    pub(super) fn is_quiet(&self) -> bool {
        rustix::io::ioctl_fionread(&self.queue) == Ok(0)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        WATCHES_TAKEN.fetch_sub(self.taken, Ordering::Relaxed);
    }
}

/// Whether each change below `folder` has an event, and shows in its folder's stamp.
pub(super) fn reports_all_changes(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|it| LOCAL_FILE_SYSTEMS.contains(&(it.f_type as u32)))
}

pub(super) fn device_of(metadata: &Metadata) -> u64 {
    metadata.dev()
}

pub(super) fn has_other_names(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.nlink() > 1
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|it| (it.dev(), it.ino()))
}
