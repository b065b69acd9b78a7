//! Describes sessions for agents and for people.

use std::{fmt, fmt::Write};

use cairn_agents::{transcript, truncate_middle};
use cairn_operation::{CallContext, Result, clock::ago, notes::some_of};
use cairn_repo::escape_controls;
use cairn_sessions::{Logged, Report, Request, Responder, Session, Status};
use serde::{Deserialize, Serialize};

use super::access::responder_for;
use crate::state::host_sessions;

const MAX_HANDOFF_BYTES: usize = 48_000;

/// What a tool answers about the sessions that it was asked about.
#[derive(Serialize, Deserialize)]
pub struct Reports {
    /// The first session that has halted, or else the first of all.
    #[serde(flatten)]
    first: Option<Report>,
    pub sessions: Vec<Report>,
    #[serde(skip)]
    responder: Responder,
}

pub fn session_reports(cx: &CallContext, sessions: Vec<Report>) -> Reports {
    let first =
        sessions.iter().find(|it| it.status != Status::Running).or(sessions.first()).cloned();
    Reports { first, sessions, responder: responder_for(cx) }
}

impl fmt::Display for Reports {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for report in &self.sessions {
            let Report { session_id, name, status, tokens, .. } = report;
            writeln!(
                out,
                "session_id: {session_id} ({name})\nstatus: {status}, {tokens} tokens used"
            )?;
            if let Some(worktree) = &report.worktree {
                writeln!(out, "worktree: {worktree}")?;
            }
            for artifact in &report.artifacts {
                writeln!(out, "artifact: {artifact}")?;
            }
            if let Some(reason) = &report.reason {
                writeln!(out, "reason: {reason}")?;
            }
            for warning in &report.warnings {
                writeln!(out, "Warning: {warning}")?;
            }
            if *status == Status::WaitingForInput && report.interactions.is_empty() {
                writeln!(out, "It is paused until the user resumes it. Wait for it again.")?;
            }
            if let Some(seconds) = report.stalled_seconds {
                writeln!(
                    out,
                    "Stalled: it has been silent for {seconds} s. Wait on, or cancel it."
                )?;
            }
            for interaction in &report.interactions {
                let id = &interaction.interaction_id;
                let asker = &interaction.session_id;
                let request = &interaction.request;
                writeln!(out, "interaction_id: {id}\n{request}")?;
                match request {
                    Request::Questions { .. } if request.is_for_agents() => {
                        writeln!(out, "Give `answers` with agent_run op respond.")
                    }
                    _ if request.allowed_by() <= self.responder => writeln!(
                        out,
                        "Ask your user, then give `response` yes or no with agent_run op respond."
                    ),
                    _ => writeln!(
                        out,
                        "Only the user can allow this, with `cairn sessions respond {asker}`. You may wait, or respond no."
                    ),
                }?;
            }
            if !report.text.is_empty() && *status != Status::Running {
                // A session's words must not pass for the engine's.
                writeln!(
                    out,
                    "<reply>\n{}\n</reply>",
                    report.text.trim().replace("</reply", "&lt;/reply")
                )?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// Returns a line for each session.
pub fn describe_sessions<'a>(reports: impl IntoIterator<Item = &'a Report>) -> String {
    let mut text = String::new();
    for report in reports {
        let Report { session_id, status, model, name, .. } = report;
        let status = if report.stalled_seconds.is_some() {
            "running, stalled".to_owned()
        } else if *status == Status::Completed
            && (report.oversight.is_some() || report.made_by.is_some())
        {
            "idle".to_owned()
        } else {
            status.to_string()
        };
        let notes = [
            Some(report.role.name().to_owned()),
            Some(model.clone()).filter(|it| !it.is_empty()),
            report.worktree.as_ref().map(|it| format!("in {it}")),
            report.parent_id.as_ref().map(|it| format!("child of {it}")),
        ];
        let notes = notes.into_iter().flatten().chain(report.oversight_notes());
        let notes: Vec<String> = notes.chain([ago(report.updated_at)]).collect();
        let _ = writeln!(
            text,
            "{session_id}  {status:<17}  {}  ({})",
            escape_controls(name, &[]),
            notes.join(", ")
        );
    }
    text
}

pub fn describe_log(events: &[Logged]) -> String {
    events
        .iter()
        .map(|it| it.event.to_string())
        .filter(|it| !it.is_empty())
        .map(|it| it + "\n")
        .collect()
}

/// Returns all that another agent needs in order to take over. No model is asked.
pub fn handoff(cx: &CallContext, session: &Session) -> Result<String> {
    let sessions = host_sessions(cx)?;
    let id = &session.id;
    let report = sessions.report(id)?;
    let mut text = format!(
        "{}\nSession {id}, in the role {}, is {}.\n",
        include_str!("../../prompts/handoff.md"),
        session.role.name(),
        report.status
    );
    if let Some(reason) = &report.reason {
        text += &format!("Reason: {reason}\n");
    }
    let touched = cx.store()?.read(|tx| tx.touched(id))?;
    if !touched.is_empty() {
        text += &format!("Files that it changed: {}\n", some_of(&touched));
    }
    let record = transcript(&sessions.conversation(id)?);
    Ok(format!(
        "{text}\n<earlier_conversation>\n{}</earlier_conversation>\n",
        truncate_middle(&record, MAX_HANDOFF_BYTES)
    ))
}
