//! Parts of a transcript, for a reader that must not wait for all of a long one.

use cairn_operation::{Authority, CallContext, Operation, Result};
use cairn_sessions::{Event, Logged};

use crate::{sessions::access::find_session, state::host_sessions};

/// Reads a part of a session's transcript.
pub struct ReadEvents {
    pub id: String,
    pub part: Part,
}

pub enum Part {
    /// The last `count` events before that one.
    Before { event_id: i64, count: u32 },
    /// That event, and those that follow it.
    From { event_id: i64, count: u32 },
    /// The last message before that event.
    MessageBefore { event_id: i64 },
    /// The step events of the session's latest run.
    Steps,
}

impl Operation for ReadEvents {
    const NAME: &'static str = "sessions events";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Vec<Logged>;

    fn run(self, cx: &CallContext) -> Result<Vec<Logged>> {
        let sessions = host_sessions(cx)?;
        let id = find_session(cx, &self.id)?.id;
        Ok(match self.part {
            Part::Before { event_id, count } => {
                sessions.events_before(&id, event_id, count, None)?
            }
            Part::From { event_id, count } => {
                sessions.events(&id, event_id.saturating_sub(1), count)?
            }
            Part::MessageBefore { event_id } => {
                sessions.events_before(&id, event_id, 1, Some(&["message"]))?
            }
            Part::Steps => {
                let all =
                    sessions.events_before(&id, i64::MAX, u32::MAX, Some(&["step", "outcome"]))?;
                let mut runs = all.rsplit(|it| matches!(it.event, Event::Outcome { .. }));
                runs.find(|it| !it.is_empty()).unwrap_or_default().to_vec()
            }
        })
    }
}
