//! Keeps a command from changing anything, where the system can: by Landlock, on Linux.

use std::{
    io,
    path::PathBuf,
    process::{Child, Command},
};

pub struct Sandbox {
    /// The one folder in which it may write.
    pub scratch: PathBuf,
    /// Files and folders that it may not read. They have no links in their paths.
    pub hidden: Vec<PathBuf>,
    /// The one TCP port to which it may connect.
    pub port: u16,
}

impl Sandbox {
    pub fn is_available() -> bool {
        system::is_available()
    }

    /// The limits hold for a thread and all that it starts, so a thread is spent on them.
    pub(super) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let confined = || system::confine_thread(self).and_then(|()| command.spawn());
        let outcome = std::thread::scope(|threads| threads.spawn(confined).join());
        outcome.unwrap_or_else(|_| Err(io::Error::other("the sandbox could not be set up")))
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::{
        io,
        path::{Path, PathBuf},
    };

    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
        RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
    };

    use super::Sandbox;

    /// Before this one, a file could still be truncated.
    const LEAST: ABI = ABI::V3;
    const WANTED: ABI = ABI::V6;

    pub(super) fn is_available() -> bool {
        required().and_then(Ruleset::create).is_ok()
    }

    pub(super) fn confine_thread(sandbox: &Sandbox) -> io::Result<()> {
        let confine = || {
            required()?
                .set_compatibility(CompatLevel::BestEffort)
                .handle_access(AccessNet::from_all(WANTED))?
                .scope(Scope::from_all(WANTED))?
                .create()?
                .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
                .add_rules(path_beneath_rules(
                    all_but(Path::new("/"), &sandbox.hidden),
                    AccessFs::from_read(LEAST),
                ))?
                .add_rules(path_beneath_rules(
                    [&sandbox.scratch, Path::new("/dev/null")],
                    AccessFs::from_all(LEAST),
                ))?
                .add_rule(NetPort::new(sandbox.port, AccessNet::ConnectTcp))?
                .restrict_self()
        };
        confine().map(drop).map_err(io::Error::other)
    }

    fn required() -> Result<Ruleset, RulesetError> {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_all(LEAST))
    }

    /// Landlock only allows, so a place is hidden by allowing all that is beside the way to it.
    fn all_but(place: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
        if place.is_symlink() || hidden.iter().any(|it| it == place) {
            return Vec::new();
        }
        if !hidden.iter().any(|it| it.starts_with(place)) {
            return vec![place.to_owned()];
        }
        let entries = std::fs::read_dir(place).into_iter().flatten().flatten();
        // Opening a FIFO or a socket tells nothing, and a rule for one is refused.
        let entries =
            entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir() || it.is_file()));
        entries.flat_map(|entry| all_but(&entry.path(), hidden)).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub(super) fn is_available() -> bool {
        false
    }

    pub(super) fn confine_thread(_sandbox: &super::Sandbox) -> std::io::Result<()> {
        Err(std::io::Error::other("this system has no sandbox"))
    }
}
