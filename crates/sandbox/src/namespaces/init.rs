//! The code that runs inside the sandbox. The namespace's first process sets it up, runs the command
//! and waits. When that process ends, the kernel ends all the others.

use std::{
    ffi::OsString,
    fs,
    io::{self, IoSlice, Read},
    mem::MaybeUninit,
    os::fd::{AsFd, OwnedFd},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use rustix::{
    net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg},
    process::{self, DumpableBehavior, Pid, Signal, WaitOptions},
    thread::{CapabilitySet, CapabilitySets},
};

use super::{MAX_SOCKETS, Plan, READY, mounts, sockets, syscalls};

/// How long processes have between being asked to end and being killed.
const KILL_DELAY: Duration = Duration::from_millis(500);

/// Returns the exit status. With no `program`, it only sets the sandbox up.
pub(crate) fn enter(program: &[OsString]) -> io::Result<u8> {
    // `pkill cairn` must not match this process.
    let _ = rustix::thread::set_name(c"sandbox");
    // The engine turns huge pages off, and the user's commands must not inherit that.
    let _ = rustix::thread::disable_transparent_huge_pages(false);
    let outcome = read_plan().and_then(|plan| match enter_namespaces()? {
        Some(first) => Ok(Err(first)),
        None => set_up(&plan).map(Ok),
    });
    match outcome {
        Ok(Ok(sockets)) => answer(READY, &sockets)?,
        Ok(Err(first)) => return wait_for(first),
        Err(error) => return answer(error.to_string().as_bytes(), &[]).map(|()| u8::MAX),
    }
    let [program, arguments @ ..] = program else { return Ok(0) };
    let child = Command::new(program).args(arguments).stdin(Stdio::null()).spawn()?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        syscalls::ask_all_to_end();
        thread::sleep(KILL_DELAY);
        std::process::exit(u8::MAX.into())
    });
    wait_for(Pid::from_child(&child))
}

fn read_plan() -> io::Result<Plan> {
    let mut length = [0; size_of::<usize>()];
    io::stdin().read_exact(&mut length)?;
    let mut bytes = vec![0; usize::from_le_bytes(length)];
    io::stdin().read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

/// Returns the id of the namespace's first process, or `None` in that process.
fn enter_namespaces() -> io::Result<Option<Pid>> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    syscalls::enter_namespaces()
        .and_then(|()| fs::write("/proc/self/setgroups", "deny"))
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
        .map_err(|cause| io::Error::other(format!("cannot make a user namespace: {cause}")))?;
    syscalls::fork()
}

fn set_up(plan: &Plan) -> io::Result<Vec<OwnedFd>> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // With no terminal, nothing can type into the user's.
    process::setsid()?;
    syscalls::leave_keyring();
    let sockets = sockets::open(&plan.listeners)
        .map_err(|cause| io::Error::other(format!("cannot set up the network: {cause}")))?;
    mounts::build_root(plan)?;
    std::env::set_current_dir(&plan.folder)?;
    drop_privileges()?;
    crate::landlock::confine_sockets(&plan.own_sockets)?;
    Ok(sockets)
}

fn drop_privileges() -> io::Result<()> {
    // Root would get all capabilities again from the next program that it runs.
    for bit in 0..u64::BITS {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        match rustix::thread::remove_capability_from_bounding_set(capability) {
            Err(rustix::io::Errno::INVAL) => break,
            outcome => outcome?,
        }
    }
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    rustix::thread::set_no_new_privs(true)?;
    Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

fn answer(text: &[u8], sockets: &[OwnedFd]) -> io::Result<()> {
    let sockets: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_SOCKETS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&sockets));
    sendmsg(io::stdin(), &[IoSlice::new(text)], &mut ancillary, SendFlags::empty())?;
    Ok(())
}

/// Waits for `child`, and meanwhile reaps orphans, which become the first process's children.
fn wait_for(child: Pid) -> io::Result<u8> {
    loop {
        match rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()))? {
            Some((id, status)) if id == child => {
                let code = status.exit_status().or(status.terminating_signal().map(|it| 128 + it));
                return Ok(code.unwrap_or(1) as u8);
            }
            _ => {}
        }
    }
}
