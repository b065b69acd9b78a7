//! A session's name and status, as every page shows them.

use cairn_sessions::{Report, State, Status, step_in_words};

pub(in crate::ui) struct StatusLabel {
    pub(in crate::ui) words: &'static str,
    /// Its class in the style sheet. A list leaves `idle` out.
    pub(in crate::ui) class: &'static str,
}

pub(in crate::ui) fn status(session: &Report) -> StatusLabel {
    let (words, class) = match session.status {
        Status::Running => ("Running", "running"),
        Status::WaitingForInput if session.interactions.is_empty() => ("Paused", "waiting"),
        Status::WaitingForInput => ("Waiting", "waiting"),
        Status::Failed => ("Failed", "failed"),
        Status::Interrupted => ("Interrupted", "waiting"),
        Status::Cancelled => ("Stopped", "idle"),
        Status::Completed if session.parent_id.is_some() => ("Done", "idle"),
        Status::Completed if has_lost_folder(session) => ("Folder gone", "failed"),
        Status::Completed => ("Idle", "idle"),
    };
    StatusLabel { words, class }
}

/// A worktree that is gone is made anew for the next turn, so only another folder counts.
pub(in crate::ui) fn has_lost_folder(session: &Report) -> bool {
    session.state == State::Unavailable && !session.home.exists()
}

/// An earlier release named a step's session by the step's key.
pub(in crate::ui) fn name(session: &Report) -> String {
    let is_key = session.parent_id.is_some() && !session.name.contains(' ');
    if is_key { step_in_words(&session.name, None) } else { session.name.clone() }
}
