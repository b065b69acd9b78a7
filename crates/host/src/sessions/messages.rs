//! Checks a message before a session gets it.

use cairn_operation::{
    Error, Result,
    config::{Config, providers::without_keys},
};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// Returns the message without keys, or anything else that looks like a secret.
pub fn checked_text(config: &Config, text: &str) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Error::bad_call("the message is empty"));
    } else if text.len() > MAX_MESSAGE_BYTES {
        return Err(Error::bad_call(format!(
            "a message may have at most {} MiB; put the rest in a file",
            MAX_MESSAGE_BYTES >> 20
        )));
    }
    let text = without_keys(&config.keys(), text.trim());
    Ok(cairn_repo::redact(&text).0.replace("\r\n", "\n"))
}
