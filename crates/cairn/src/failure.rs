//! From an error to a message and an exit status.

use std::{io, process::ExitCode};

use cairn_operation::Error as EngineError;
use cairn_repo::Error as RepoError;

use crate::terminal;

const USAGE: u8 = 2;
const WAITING: u8 = 3;
pub(crate) const INTERRUPTED: u8 = 130;

/// A mistake in the command line that the argument parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// The user must decide, and there is no terminal to ask at. The message names a command.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Waiting(pub(crate) String);

/// A run has come to its end and given its result, and counts as failed.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub(crate) struct Shortfall {
    pub(crate) status: u8,
    pub(crate) why: String,
}

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever reads our output has all that they want, as with `| head`.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    if error.is::<Waiting>() || matches!(error.downcast_ref(), Some(EngineError::NeedsUser(_))) {
        terminal::tell(&error.to_string());
        return ExitCode::from(WAITING);
    }
    if let Some(Shortfall { status, why }) = error.downcast_ref() {
        terminal::tell(&format!("error: {why}"));
        return ExitCode::from(*status);
    }
    let hint = match repo_error(error) {
        Some(RepoError::Cancelled) => return ExitCode::from(INTERRUPTED),
        Some(RepoError::BadRegex(_)) => "\nUse -F to search for the text as it is.",
        Some(RepoError::OutsideRoots { .. }) => "; use -C to work in a folder that holds it",
        Some(RepoError::NotOneFile(_)) => {
            "; `cairn tree` lists a folder, and `cairn pack` prints several files"
        }
        _ => "",
    };
    terminal::tell(&format!("error: {error:#}{hint}"));
    if is_usage(error) { ExitCode::from(USAGE) } else { ExitCode::FAILURE }
}

pub(crate) fn is_cancelled(error: &anyhow::Error) -> bool {
    matches!(repo_error(error), Some(RepoError::Cancelled))
}

/// Whether the command would be wrong in any repository.
fn is_usage(error: &anyhow::Error) -> bool {
    use cairn_context::Error::{EmptyTask, TaskTooLong};
    error.is::<Usage>()
        || matches!(
            error.downcast_ref(),
            Some(EngineError::BadCall(_) | EngineError::Context(EmptyTask | TaskTooLong { .. }))
        )
        || matches!(
            repo_error(error),
            Some(
                RepoError::BadRange { .. }
                    | RepoError::BadRegex(_)
                    | RepoError::BadRemote(_)
                    | RepoError::BadGlob { .. }
            )
        )
}

fn repo_error(error: &anyhow::Error) -> Option<&RepoError> {
    match error.downcast_ref() {
        Some(EngineError::Repo(error)) => Some(error),
        _ => error.downcast_ref(),
    }
}
