//! Chooses how the system enforces a policy, and describes that to the user.

use std::{ffi::OsString, io, path::Path};

/// How the system holds a command to its policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Namespaces,
    /// The text says why namespaces are not available.
    Landlock(String),
    Seatbelt,
    /// The text says why no mechanism is available.
    None(String),
}

impl Mechanism {
    /// Finds the best mechanism that works here. `program` is Cairn's own.
    pub fn find(program: &Path) -> Self {
        #[cfg(target_os = "linux")]
        let why = match crate::namespaces::probe(program).map_err(|it| it.to_string()) {
            Ok(()) => return Self::Namespaces,
            Err(why) if crate::landlock::is_available() => return Self::Landlock(why),
            Err(why) => format!("{why}, and Landlock needs Linux 6.2"),
        };
        #[cfg(not(target_os = "linux"))]
        let why = format!("this system has none that {} can use", program.display());
        if cfg!(target_os = "macos") && crate::seatbelt::is_available() {
            Self::Seatbelt
        } else {
            Self::None(why)
        }
    }

    /// Whether files and outside hosts are protected, so that an agent's code may run unasked.
    pub fn is_fully_enforced(&self) -> bool {
        matches!(self, Self::Namespaces | Self::Seatbelt)
    }

    pub fn exists(&self) -> bool {
        !matches!(self, Self::None(_))
    }

    /// Tells the user what is enforced, what is not, and how to get the rest.
    pub fn describe(&self) -> String {
        let remedy = if cfg!(target_os = "linux") {
            "For all of it, allow user namespaces on Linux 5.12 or later; docs/sandbox.md says how"
        } else {
            "For all of it, run Cairn on Linux, which may be in WSL 2 or a virtual machine"
        };
        match self {
            Self::Namespaces => "Linux's namespaces hold commands to their files and hosts".into(),
            Self::Landlock(why) => format!(
                "Landlock only ({why}). A command that may write can also write the workspace's .git and .cairn/ \
                 and read its secret files, and any command can reach other hosts on ports above 32767. \
                 So commands and checks ask first. {remedy}"
            ),
            Self::Seatbelt => format!(
                "Seatbelt holds commands to their files and to outside hosts. They can reach any TCP \
                 server on this machine, and damage git's objects. {remedy}"
            ),
            Self::None(why) => format!(
                "none ({why}). Commands and checks can do all that you can, so they ask first. {remedy}"
            ),
        }
    }
}

/// Runs a command in a sandbox and returns the exit status. `arguments` follow [`crate::ARGUMENT`].
pub fn enter(arguments: &[OsString]) -> io::Result<u8> {
    #[cfg(target_os = "linux")]
    return crate::namespaces::enter(arguments);
    #[cfg(not(target_os = "linux"))]
    Err(io::Error::other(format!("only Linux has namespaces in which to run {arguments:?}")))
}
