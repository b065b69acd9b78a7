//! Starting sessions, talking to them and reading them: what `cairn agent`, `cairn sessions` and
//! the agent tools have in common.

pub mod diff;
pub mod forking;
pub mod inbox;
pub mod log;
pub mod managing;
pub mod mentions;
mod reading;
pub mod starting;
pub mod undoing;

use cairn_operation::{
    Authority, CallContext, Operation, Result, config::config_of, logging::log_failure,
};
use cairn_sessions::{Input, Report, Response, Session, Status};
use serde::{Deserialize, Serialize};

use crate::{
    hooks::Assignment,
    sessions::{
        access::{find_session, normalize_terms, responder_for},
        messages::checked_text,
        turn::start_as_caller,
    },
    state::{hooks, host_sessions},
};
use mentions::{select_mentioned, with_images};
pub use reading::{
    FindSessions, FollowSession, Found, LatestSession, ReadActivity, ShowSession, Shown,
};

/// Gives a session a message or an answer, resumes it or compacts it.
#[derive(Serialize, Deserialize)]
pub struct TellSession {
    pub id: String,
    pub what: SessionInput,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionInput {
    Message {
        text: String,
        steers: bool,
    },
    /// `id` may also be a session above the one that asks.
    Response {
        interaction_id: Option<String>,
        response: Response,
    },
    Resume {
        max_tokens: Option<usize>,
        #[serde(default)]
        max_cost: Option<f64>,
    },
    Compact,
}

/// Stops a session, and all that it started.
#[derive(Serialize, Deserialize)]
pub struct StopSession {
    pub id: String,
}

impl Operation for TellSession {
    const NAME: &'static str = "sessions send";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Report;

    fn authority(&self) -> Authority {
        match self.what {
            SessionInput::Resume { max_tokens: Some(_), .. }
            | SessionInput::Resume { max_cost: Some(_), .. } => Authority::User,
            _ => Self::AUTHORITY,
        }
    }

    /// The report is as of just before, so that a follower misses no event.
    fn run(self, cx: &CallContext) -> Result<Report> {
        let sessions = host_sessions(cx)?;
        let session = find_session(cx, &self.id)?;
        let before = sessions.report(&session.id)?;
        let from = cx.connection.caller.to_string();
        let mut recipient = session.clone();
        let input = match self.what {
            SessionInput::Message { text, steers } => {
                let config = config_of(cx, &session)?;
                select_mentioned(cx, &session, &text)?;
                match hooks(cx)?.workflows.assignment_in(cx, &config, &text)? {
                    Some(assignment) => {
                        hooks(cx)?.workflows.run_within(cx, &session, &config, assignment)?
                    }
                    None => {
                        let text =
                            with_images(cx, &checked_text(&config, &text)?, &session.folder)?;
                        Input::Message { from, text, steers }
                    }
                }
            }
            SessionInput::Response { interaction_id, mut response } => {
                *response.narrowing = normalize_terms(cx, *response.narrowing)?;
                if let Some(note) = response.note.take().filter(|it| !it.trim().is_empty()) {
                    response.note = Some(checked_text(&config_of(cx, &session)?, &note)?);
                }
                let open = &before.interactions;
                let answered = open.iter().find(|it| {
                    interaction_id.as_ref().map_or(open.len() == 1, |id| *id == *it.interaction_id)
                });
                if let Some(interaction) = answered {
                    recipient = sessions.get(&interaction.session_id)?;
                } else if interaction_id.is_none() && open.len() > 1 {
                    let ids: Vec<&str> = open.iter().map(|it| it.interaction_id.as_str()).collect();
                    return Err(cairn_sessions::Error::WhichInteraction(ids.join(", ")).into());
                }
                Input::Response { interaction_id, response, responder: responder_for(cx), by: from }
            }
            SessionInput::Resume { max_tokens, max_cost }
                if let Some(rest) = rest_of_run(cx, &session)? =>
            {
                sessions.raise_caps(&session, max_tokens, max_cost)?;
                hooks(cx)?.workflows.run_within(cx, &session, &config_of(cx, &session)?, rest)?
            }
            SessionInput::Resume { max_tokens, max_cost }
                if cx.is_user()
                    && (session.status != Status::Completed || before.oversight.is_some()) =>
            {
                if max_cost.is_some() {
                    config_of(cx, &session)?.check_prices()?;
                }
                sessions.raise_caps(&session, max_tokens, max_cost)?;
                let has_resumed = resume_below(cx, &session)?;
                // An idle overseer has no turn to go on with. News will wake it.
                if session.status == Status::Completed && before.is_overseer() {
                    let now = sessions.report(&session.id)?;
                    if has_resumed || now.expects_more() || now.status != Status::Completed {
                        return Ok(Report { last_event_id: before.last_event_id, ..now });
                    }
                }
                Input::Resume
            }
            SessionInput::Resume { .. } => Input::Resume,
            SessionInput::Compact => Input::Compact,
        };
        // If the session above is not running, the follower is sent to the one that got the input.
        let before = if sessions.run_of(&session.id).is_some() || before.is_overseer() {
            before
        } else {
            sessions.report(&recipient.id)?
        };
        sessions.deliver(
            &recipient.id,
            input,
            start_as_caller(cx, &recipient, &config_of(cx, &recipient)?),
        )?;
        Ok(Report { last_event_id: before.last_event_id, ..sessions.report(&before.session_id)? })
    }
}

impl Operation for StopSession {
    const NAME: &'static str = "sessions stop";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Report;

    fn run(self, cx: &CallContext) -> Result<Report> {
        let session = find_session(cx, &self.id)?;
        let sessions = host_sessions(cx)?;
        if cx.is_user() {
            sessions.stop_with_lanes(&session)?
        } else {
            sessions.stop(&session)?
        }
        // A run that was paused or interrupted may still have items at work elsewhere.
        for member in sessions.family(&session)? {
            hooks(cx)?.workflows.withdraw(cx, &member)?;
        }
        Ok(sessions.report(&session.id)?)
    }
}

/// Resumes the session's paused children, and its lanes with theirs. One that cannot be woken says
/// why in its own state. A run wakes its own steps. Returns whether there was a lane.
fn resume_below(cx: &CallContext, session: &Session) -> Result<bool> {
    let sessions = host_sessions(cx)?;
    let lanes = sessions.lanes_to_resume(&session.id)?;
    let mut waiting = Vec::new();
    for top in lanes.iter().chain([session]) {
        let is_paused = |it: &Session| it.status == Status::WaitingForInput && it.bounds.is_none();
        waiting.extend(sessions.family(top)?.into_iter().skip(1).filter(is_paused));
    }
    for child in waiting.iter().chain(&lanes) {
        let start = start_as_caller(cx, child, &config_of(cx, child)?);
        log_failure("resume a child session", sessions.deliver(&child.id, Input::Resume, start));
    }
    Ok(!lanes.is_empty())
}

/// A run that has reached its end with a failure may say, in its output's `retry`, with which task
/// and options a new run does the rest.
fn rest_of_run(cx: &CallContext, session: &Session) -> Result<Option<Assignment>> {
    let Some(run) = &session.workflow else { return Ok(None) };
    let is_wanted = cx.is_user()
        && session.status == Status::Failed
        && run.output["retry"].is_object()
        && host_sessions(cx)?.ends_with_run(&session.id)?;
    if !is_wanted {
        return Ok(None);
    }
    Ok(Some(Assignment {
        workflow: run.name.clone(),
        ..Assignment::deserialize(&run.output["retry"])?
    }))
}
