//! Random ids, and hashes in hexadecimal.

use crate::Result;

/// `bytes` unpredictable bytes, in hexadecimal.
pub fn random_id(bytes: usize) -> Result<String> {
    Ok(cairn_sessions::new_id(bytes)?)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
