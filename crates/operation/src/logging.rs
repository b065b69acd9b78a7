//! What may go into the log. A message can quote a prompt, a file or a key, so the log gets an
//! error's kind, and its message only if that comes from the system or the database.

use std::fmt::Debug;

use crate::Error;

/// The log's name in the data folder.
pub const LOG_FILE: &str = "cairn.log";

/// Logs a failure that has no caller to go to. `action` follows the words "could not".
pub fn log_failure<T>(action: &'static str, outcome: Result<T, impl Into<Error>>) {
    if let Err(error) = outcome {
        tracing::warn!(error = describe_for_log(&error.into()), "could not {action}");
    }
}

pub fn describe_for_log(error: &Error) -> String {
    match error {
        Error::Io { .. }
        | Error::Store(_)
        | Error::Session(cairn_sessions::Error::Io { .. } | cairn_sessions::Error::Store(_)) => {
            error.to_string()
        }
        Error::Repo(inner) => variant_name(inner),
        Error::Context(inner) => variant_name(inner),
        Error::Session(inner) => variant_name(inner),
        other => variant_name(other),
    }
}

fn variant_name(error: &impl Debug) -> String {
    format!("{error:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
}
