//! What differs between operating systems.

pub(super) use system::{SHELL, ask_to_end, become_guard, exit_code, in_own_group, kill_all};

#[cfg(unix)]
mod system {
    use std::{
        os::unix::process::{CommandExt, ExitStatusExt},
        process::{Command, ExitStatus},
    };

    use rustix::process::{Pid, Signal, kill_process_group};

    /// Models write bash, so it is used where there is one.
    pub(crate) const SHELL: [&str; 4] = [
        "/bin/sh",
        "-c",
        r#"command -v bash >/dev/null && exec bash -c "$1"; exec /bin/sh -c "$1""#,
        "sh",
    ];

    pub(crate) fn in_own_group(command: &mut Command) {
        command.process_group(0);
    }

    pub(crate) fn become_guard() {
        #[cfg(target_os = "linux")]
        {
            // Orphans become the guard's children, also those that have left the group.
            let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
            // `pkill cairn` must not match the guard.
            let _ = rustix::thread::set_name(c"child-guard");
            // The engine turns huge pages off, and the user's commands must not inherit that.
            let _ = rustix::thread::disable_transparent_huge_pages(false);
        }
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
        os::windows::process::CommandExt,
        process::{Command, ExitStatus},
    };

    pub(crate) const SHELL: [&str; 3] = ["powershell", "-NoProfile", "-Command"];
    const NEW_GROUP_WITHOUT_WINDOW: u32 = 0x0200 | 0x0800_0000;

    pub(crate) fn in_own_group(command: &mut Command) {
        command.creation_flags(NEW_GROUP_WITHOUT_WINDOW);
    }

    pub(crate) fn become_guard() {}

    /// There is no gentler way to reach a program without a window.
    pub(crate) fn ask_to_end(child: u32) {
        let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &child.to_string()]).output();
    }

    /// Once the child has gone, its id may belong to another process.
    pub(crate) fn kill_all(_child: u32) {}

    pub(crate) fn exit_code(status: ExitStatus) -> u8 {
        status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
    }
}
