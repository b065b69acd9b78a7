//! From an error to a message and an exit status.

use std::{io, process::ExitCode};

use crate::terminal;

const USAGE: u8 = 2;
pub(crate) const INTERRUPTED: i32 = 130;

/// A mistake in the command line that the argument parser cannot see.
#[derive(Debug)]
pub(crate) struct Usage(pub(crate) String);

impl std::error::Error for Usage {}

impl std::fmt::Display for Usage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever reads our output has all that they want, as with `| head`.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    terminal::tell(&format!("error: {error:#}"));
    if is_usage(error) { ExitCode::from(USAGE) } else { ExitCode::FAILURE }
}

/// Whether the command would be wrong in any repository.
fn is_usage(error: &anyhow::Error) -> bool {
    use cairn_context::Error as Context;
    use cairn_repo::Error as Repo;
    let repo_error = match error.downcast_ref::<Context>() {
        Some(Context::EmptyTask | Context::TaskTooLong { .. }) => return true,
        Some(Context::Repo(error)) => Some(error),
        _ => error.downcast_ref::<Repo>(),
    };
    error.is::<Usage>()
        || matches!(
            repo_error,
            Some(Repo::BadRange { .. } | Repo::BadRegex(_) | Repo::BadGlob { .. })
        )
}
