//! Builds the tree of files that a command sees, and makes it the root.
//!
//! Commands can write in some of the folders on the way, so no link is followed in any path here.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::PermissionsExt,
    },
    path::Path,
};

use rustix::{
    fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, mkdirat, openat, openat2, symlinkat},
    io::Errno,
    mount::{
        self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
        OpenTreeFlags, UnmountFlags,
    },
};

use super::{Mount, Plan, syscalls::make_read_only};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Root can write these even with no capabilities.
const KERNEL_SETTINGS: [&str; 4] = ["sys", "sysrq-trigger", "irq", "bus"];
/// A folder in the new root for what only the set-up needs. An empty mount covers it afterwards.
const STAGING: &str = "/.sandbox";

struct Root {
    top: OwnedFd,
    staging: OwnedFd,
    /// The empty folders, which become read-only once everything is mounted in them.
    empty: Vec<OwnedFd>,
    staged: usize,
}

pub(super) fn build_root(plan: &Plan) -> io::Result<()> {
    let failed =
        |path: &Path, cause| io::Error::other(format!("cannot mount {}: {cause}", path.display()));
    let mut root = Root::new().map_err(|cause| failed(Path::new("/"), cause))?;
    root.add_devices().map_err(|cause| failed(Path::new("/dev and /proc"), cause))?;
    for (path, mount) in &plan.mounts {
        match root.add(Path::new(path), mount) {
            // The path has gone, or its mount point cannot be made. Either way nothing shows there.
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::ReadOnlyFilesystem
                ) => {}
            outcome => outcome.map_err(|cause| failed(Path::new(path), cause))?,
        }
    }
    // A folder on which anything is mounted cannot be renamed, wherever that mount is.
    for folder in plan.pinned.iter().map(Path::new).filter(|it| it.exists()) {
        root.attach(&clone_mount(folder)?, Path::new(STAGING))
            .map_err(|cause| failed(folder, cause))?;
    }
    root.add(Path::new(STAGING), &Mount::Empty)?;
    for folder in root.empty.iter().chain([&root.top]) {
        make_read_only(folder, false)?;
    }
    rustix::process::fchdir(&root.top)?;
    rustix::process::pivot_root(".", ".")?;
    Ok(mount::unmount(".", UnmountFlags::DETACH)?)
}

impl Root {
    fn new() -> io::Result<Self> {
        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let (top, staging) = (tmpfs("755")?, tmpfs("755")?);
        // Paths still lead into the old root, since this process stands below the new mount.
        mount::move_mount(&top, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
        let root = Self { top, staging, empty: Vec::new(), staged: 0 };
        root.attach(&root.staging, Path::new(STAGING))?;
        Ok(root)
    }

    fn add_devices(&mut self) -> io::Result<()> {
        let (devices, processes) = (Path::new("/dev"), Path::new("/proc"));
        for device in DEVICES.map(|it| devices.join(it)) {
            self.attach(&clone_mount(&device)?, &device)?;
        }
        for (name, target) in DEVICE_LINKS {
            self.add(&devices.join(name), &Mount::Link(target.into()))?;
        }
        let terminals = new_mount("devpts", &[("newinstance", ""), ("ptmxmode", "666")])?;
        self.attach(&terminals, &devices.join("pts"))?;
        self.attach(&tmpfs("1777")?, &devices.join("shm"))?;
        self.attach(&tmpfs("1777")?, Path::new("/var/tmp"))?;
        let own = new_mount("proc", &[])?;
        self.attach(&own, processes)?;
        for name in KERNEL_SETTINGS {
            if let Ok(copy) = mount::open_tree(&own, name, OpenTreeFlags::OPEN_TREE_CLONE) {
                make_read_only(&copy, true)?;
                self.attach(&copy, &processes.join(name))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, mount: &Mount) -> io::Result<()> {
        match mount {
            Mount::Bind { from, is_writable } => {
                let copy = clone_mount(Path::new(from))?;
                if !is_writable {
                    make_read_only(&copy, true)?;
                }
                self.attach(&copy, path)
            }
            Mount::Empty => {
                let empty = tmpfs("755")?;
                self.attach(&empty, path)?;
                self.empty.push(empty);
                Ok(())
            }
            Mount::Layer(layer) => match self.layered(path, Path::new(layer)) {
                Ok(layered) => self.attach(&layered, path),
                Err(_) => self.add(path, &Mount::Bind { from: path.into(), is_writable: false }),
            },
            Mount::Text(text) => {
                let name = self.new_name();
                let file = openat(
                    &self.staging,
                    &name,
                    OFlags::CREATE | OFlags::WRONLY,
                    Mode::from(0o644),
                )?;
                File::from(file).write_all(text)?;
                let copy = mount::open_tree(&self.staging, &name, OpenTreeFlags::OPEN_TREE_CLONE)?;
                make_read_only(&copy, false)?;
                self.attach(&copy, path)
            }
            Mount::Link(target) => {
                let (folder, name) = self.open_parent(path)?;
                match symlinkat(target, folder, name) {
                    // A link that is a mount cannot be replaced.
                    Err(Errno::EXIST) if path.is_symlink() => {
                        self.attach(&clone_mount(path)?, path)
                    }
                    outcome => Ok(outcome?),
                }
            }
        }
    }

    /// The layer is kept in memory if its own file system cannot hold one.
    fn layered(&mut self, path: &Path, layer: &Path) -> io::Result<OwnedFd> {
        let lower = open(path)?;
        let attempt = |layer: &Path| {
            let [upper, work] = ["upper", "work"].map(|it| layer.join(it));
            // The last mount has left a mark there, since it did not wait for the disk.
            let _ = fs::set_permissions(work.join("work"), Permissions::from_mode(0o700));
            let _ = fs::remove_dir_all(work.join("work"));
            fs::create_dir_all(&upper)?;
            fs::create_dir_all(&work)?;
            let [upper, work] = [File::open(upper)?, File::open(work)?];
            let [lower, upper, work] = [lower.as_fd(), upper.as_fd(), work.as_fd()].map(path_of);
            let folders = [("lowerdir", &*lower), ("upperdir", &upper), ("workdir", &work)];
            new_mount("overlay", &[&folders[..], &[("userxattr", ""), ("volatile", "")]].concat())
        };
        let name = self.new_name();
        attempt(layer).or_else(|_| attempt(&Path::new(&path_of(self.staging.as_fd())).join(name)))
    }

    fn attach(&self, mount: &OwnedFd, path: &Path) -> io::Result<()> {
        let (folder, name) = self.open_parent(path)?;
        let place = match open_in(&folder, name) {
            Err(Errno::NOENT) if FileType::from_raw_mode(fstat(mount)?.st_mode).is_dir() => {
                make_folder(&folder, name)?
            }
            Err(Errno::NOENT) => {
                openat(&folder, name, OFlags::CREATE | OFlags::NOFOLLOW, Mode::from(0o644))?
            }
            place => place?,
        };
        let flags =
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        Ok(mount::move_mount(mount, "", place, "", flags)?)
    }

    /// Opens or makes the parent of `path` in the new root, and returns it with the last name.
    fn open_parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a Path)> {
        let mut names = path.strip_prefix("/").unwrap_or(path).iter().map(Path::new);
        let mut folder = self.top.try_clone()?;
        let last = names.next_back().ok_or(Errno::INVAL)?;
        for name in names {
            folder = open_in(&folder, name).or_else(|_| make_folder(&folder, name))?;
        }
        Ok((folder, last))
    }

    fn new_name(&mut self) -> String {
        self.staged += 1;
        self.staged.to_string()
    }
}

/// If `path` is a link, this opens the link itself.
fn open_in(folder: impl AsFd, path: &Path) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat2(folder, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(open_in(CWD, path)?)
}

/// Another sandbox may be making the same folder.
fn make_folder(folder: &OwnedFd, name: &Path) -> Result<OwnedFd, Errno> {
    match mkdirat(folder, name, Mode::from(0o755)) {
        Ok(()) | Err(Errno::EXIST) => open_in(folder, name),
        Err(error) => Err(error),
    }
}

/// A mount of what is at `path` in the old root.
fn clone_mount(path: &Path) -> io::Result<OwnedFd> {
    let flags =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
    Ok(mount::open_tree(open(path)?, "", flags)?)
}

fn tmpfs(mode: &str) -> io::Result<OwnedFd> {
    new_mount("tmpfs", &[("mode", mode)])
}

/// An option with an empty value is a flag.
fn new_mount(kind: &str, options: &[(&str, &str)]) -> io::Result<OwnedFd> {
    let system = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (name, value) in options {
        match *value {
            "" => mount::fsconfig_set_flag(&system, *name)?,
            value => mount::fsconfig_set_string(&system, *name, value)?,
        }
    }
    mount::fsconfig_create(&system)?;
    Ok(mount::fsmount(&system, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_NOSUID)?)
}

/// An overlay's options cannot hold every path, but they can hold this form.
fn path_of(file: std::os::fd::BorrowedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
