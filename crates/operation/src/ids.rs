//! Random ids.

use crate::Result;

/// `bytes` unpredictable bytes, in hexadecimal.
pub fn random_id(bytes: usize) -> Result<String> {
    Ok(cairn_sessions::new_id(bytes)?)
}
