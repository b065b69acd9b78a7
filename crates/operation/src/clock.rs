//! The time, as it is stored and as it is shown.

use cairn_sessions::now;

use crate::notes::counted;

/// Unused contexts, changes and results older than this are dropped.
pub const KEPT_SECONDS: i64 = 30 * 24 * 3600;

pub fn today() -> String {
    jiff::ZonedDateTime::now().date().to_string()
}

pub fn timestamp() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// How long ago a time in seconds was.
pub fn ago(time: i64) -> String {
    let seconds = (now() - time).max(0) as usize;
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    match units.into_iter().find(|(length, _)| seconds >= *length) {
        Some((length, unit)) => format!("{} ago", counted(seconds / length, unit)),
        None => "just now".to_owned(),
    }
}
