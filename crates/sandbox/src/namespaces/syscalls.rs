//! The system calls for which there is no safe wrapper.
#![allow(unsafe_code)]

use std::{
    io,
    os::fd::{AsFd, AsRawFd},
};

use rustix::{process::Pid, thread::UnshareFlags};

pub(super) fn enter_namespaces() -> io::Result<()> {
    let all = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC;
    // SAFETY: only unsharing the table of files could invalidate a descriptor.
    Ok(unsafe { rustix::thread::unshare_unsafe(all) }?)
}

/// Returns the child's id in the parent, and `None` in the child. It must follow [`enter_namespaces`].
pub(super) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: a process that has entered a user namespace has one thread, so no lock is held.
    checked(unsafe { libc::fork() }.into()).map(|id| Pid::from_raw(id as i32))
}

/// With `is_recursive`, the mounts below `mount` become read-only too.
pub(super) fn make_read_only(mount: impl AsFd, is_recursive: bool) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH | if is_recursive { libc::AT_RECURSIVE } else { 0 };
    let (mount, size) = (mount.as_fd().as_raw_fd(), size_of_val(&attributes));
    // SAFETY: both pointers are valid for the call, and the size is that of the structure.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            flags,
            &raw const attributes,
            size,
        )
    };
    checked(status).map(drop)
}

/// The user's login may have left tickets and tokens in the keyring that a process inherits.
pub(super) fn leave_keyring() {
    // SAFETY: with a null name, the call reads no memory.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, 0) };
}

/// Sends SIGTERM to every process in the namespace but the first, which must be this one.
pub(super) fn ask_all_to_end() {
    if rustix::process::getpid().is_init() {
        // SAFETY: the call reads no memory.
        unsafe { libc::kill(-1, libc::SIGTERM) };
    }
}

fn checked(status: libc::c_long) -> io::Result<libc::c_long> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}
