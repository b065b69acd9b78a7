//! What differs between operating systems.

pub(super) use system::{ask_to_end, become_guard, exit_code, in_own_group, kill_all, shell};

#[cfg(unix)]
mod system {
    use std::{
        ffi::OsString,
        io,
        os::unix::process::{CommandExt, ExitStatusExt},
        process::{Command, ExitStatus},
    };

    use rustix::process::{Pid, Signal, kill_process_group};

    /// Models write bash, so it is used where there is one.
    pub(crate) fn shell(script: &str) -> Vec<OsString> {
        let choice = r#"command -v bash >/dev/null && exec bash -c "$1"; exec /bin/sh -c "$1""#;
        ["/bin/sh", "-c", choice, "sh", script].map(OsString::from).into()
    }

    pub(crate) fn in_own_group(command: &mut Command) {
        command.process_group(0);
    }

    pub(crate) fn become_guard() -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            // Orphans become the guard's children, also those that have left the group.
            let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
            // `pkill cairn` must not match the guard.
            let _ = rustix::thread::set_name(c"child-guard");
            // The engine turns huge pages off, and the user's commands must not inherit that.
            let _ = rustix::thread::disable_transparent_huge_pages(false);
        }
        Ok(())
    }

    pub(crate) fn ask_to_end(group: u32) {
        signal_group(group, Signal::TERM);
    }

    pub(crate) fn kill_all(group: u32) {
        signal_group(group, Signal::KILL);
        #[cfg(target_os = "linux")]
        kill_adopted();
    }

    pub(crate) fn exit_code(status: ExitStatus) -> u8 {
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    }

    fn signal_group(group: u32, signal: Signal) {
        if let Some(group) = Pid::from_raw(group as i32) {
            let _ = kill_process_group(group, signal);
        }
    }

    /// Each killed process leaves its own children to the guard, so this takes several rounds.
    #[cfg(target_os = "linux")]
    fn kill_adopted() {
        use rustix::process::{WaitOptions, getpid, kill_process, wait, waitpid};
        let own = getpid().to_string();
        let is_child = |process: &Pid| {
            let status =
                std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
            status.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(1)) == Some(&own)
        };
        // `wait` fails once there is no child at all.
        while wait(WaitOptions::NOHANG).is_ok() {
            let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
            let all =
                entries.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
            let killed: Vec<Pid> =
                all.filter(is_child).filter(|it| kill_process(*it, Signal::KILL).is_ok()).collect();
            if killed.is_empty() {
                return;
            }
            for process in killed {
                let _ = waitpid(Some(process), WaitOptions::empty());
            }
        }
    }
}

#[cfg(windows)]
mod system {
    use std::{
        ffi::OsString,
        io,
        os::windows::process::CommandExt,
        process::{Command, ExitStatus},
        ptr,
    };

    use windows_sys::Win32::System::{
        JobObjects::{
            AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
            SetInformationJobObject,
        },
        Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, GetCurrentProcess},
    };

    pub(crate) fn shell(script: &str) -> Vec<OsString> {
        let script = crate::process::for_powershell(script);
        ["powershell", "-NoProfile", "-NonInteractive", "-Command", &script]
            .map(OsString::from)
            .into()
    }

    pub(crate) fn in_own_group(command: &mut Command) {
        command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
    }

    /// Joins a job that ends all its processes when the guard ends, even if the guard is killed.
    /// Every descendant is in the job from its start.
    #[expect(unsafe_code, reason = "the standard library has no jobs")]
    pub(crate) fn become_guard() -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` has the type that `class` names, and the handle is never closed.
        let has_joined = unsafe {
            let job = CreateJobObjectW(ptr::null(), ptr::null());
            !job.is_null()
                && SetInformationJobObject(job, class, (&raw const limits).cast(), size) != 0
                && AssignProcessToJobObject(job, GetCurrentProcess()) != 0
        };
        if has_joined { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// A program without a window cannot be asked.
    pub(crate) fn ask_to_end(_child: u32) {}

    /// The job does this when the guard ends, which is the next thing to happen.
    pub(crate) fn kill_all(_child: u32) {}

    pub(crate) fn exit_code(status: ExitStatus) -> u8 {
        status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
    }
}
