//! How a step ends, and what each error of an operation means for its run.

use cairn_operation::Error;
use cairn_workflows::Stop;

pub type Outcome<T> = Result<T, StepStop>;

/// Why a step ends the run. This wraps `Stop`, so that `?` can make one from an operation's error.
#[derive(Clone)]
pub struct StepStop(pub(crate) Stop);

impl From<Error> for StepStop {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Repo(cairn_repo::Error::Cancelled)
            | Error::Session(cairn_sessions::Error::Closing) => Stop::Cancelled,
            Error::UnusableModel { .. } => Stop::Paused(format!("{error}; then resume it")),
            _ => Stop::Broke(error.to_string()),
        })
    }
}

impl From<cairn_repo::Error> for StepStop {
    fn from(error: cairn_repo::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<Stop> for StepStop {
    fn from(stop: Stop) -> Self {
        Self(stop)
    }
}

impl From<String> for StepStop {
    fn from(why: String) -> Self {
        Self(why.into())
    }
}

impl From<StepStop> for Stop {
    fn from(StepStop(stop): StepStop) -> Self {
        stop
    }
}
