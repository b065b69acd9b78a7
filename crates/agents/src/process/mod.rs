//! Child processes that cannot outlive Cairn.
//!
//! Each runs under a guard, which is Cairn's own program started with [`GUARD_ARGUMENT`]. The guard
//! passes its standard input on. When that closes, as it does even if Cairn is killed, or when the
//! child ends, the guard ends all that the child has started.

mod guard;
mod platform;
mod powershell;
mod shell;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

pub use guard::guard;
pub use powershell::for_powershell;
pub use shell::{Ending, ShellLimits, ShellOutput, capture_shell, run_shell};

pub const GUARD_ARGUMENT: &str = "--guard-child";

/// Where a child runs, and with what.
#[derive(Clone, PartialEq)]
pub struct ProcessEnv {
    /// Cairn's own program.
    pub guard: PathBuf,
    pub folder: PathBuf,
    /// The child's whole environment.
    pub variables: BTreeMap<String, String>,
}

/// The guard of a child. Dropping it ends them both, and waits for that.
pub(crate) struct Guarded(pub(crate) Child);

impl ProcessEnv {
    /// `grace` is how many milliseconds the child gets to end by itself once its input has closed.
    /// With `None`, the child gets no input.
    pub fn command(&self, program: &[OsString], grace: Option<u64>) -> Command {
        self.own_program(&[&guard_arguments(grace), program].concat())
    }

    fn own_program(&self, arguments: &[OsString]) -> Command {
        let mut command = Command::new(&self.guard);
        command.args(arguments).current_dir(&self.folder).env_clear().envs(&self.variables);
        command.stdin(Stdio::piped());
        // Ctrl-C in a terminal must not end the guard before its child.
        platform::in_own_group(&mut command);
        command
    }
}

fn guard_arguments(grace: Option<u64>) -> [OsString; 2] {
    [GUARD_ARGUMENT.into(), grace.map_or("none".to_owned(), |it| it.to_string()).into()]
}

impl Guarded {
    pub(crate) fn end(&mut self) -> io::Result<std::process::ExitStatus> {
        drop(self.0.stdin.take());
        self.0.wait()
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
