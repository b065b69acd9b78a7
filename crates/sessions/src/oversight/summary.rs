//! A session's status, as an overseer is told it.

use std::fmt;

use cairn_agents::truncate_middle;
use cairn_repo::escape_controls;
use cairn_store::Transaction;
use serde::Serialize;

use super::Link;
use crate::{Report, Responder, Result, Session, SessionId, Sessions, State, Status};

const MAX_QUOTED_BYTES: usize = 6000;

#[derive(Clone, Serialize)]
pub struct StatusSummary {
    #[serde(flatten)]
    pub report: Report,
    pub lane: Option<String>,
    pub new_updates: u64,
    pub attention: Option<String>,
}

impl Sessions {
    pub(super) fn summary(
        &self,
        tx: &Transaction,
        id: &SessionId,
        link: Option<&Link>,
    ) -> Result<StatusSummary> {
        let session = Session::load(tx, id)?;
        // The questions of the session's own lanes are not for its overseer: a link is not
        // transitive.
        let report = self.describe_without_lanes(tx, session)?;
        Ok(StatusSummary {
            report,
            lane: link.and_then(|it| it.lane.clone()),
            new_updates: link.map_or(0, Link::new_updates),
            attention: link.and_then(|it| it.attention.clone()),
        })
    }
}

impl StatusSummary {
    pub fn headline(&self) -> String {
        format!("session_id: {}", self.status_line())
    }

    pub(super) fn status_line(&self) -> String {
        let Self { report, new_updates, .. } = self;
        let name = match &self.lane {
            Some(name) => format!("lane {name:?}"),
            None => format!("{:?}", report.name),
        };
        let more = match (report.state, report.status) {
            (State::Idle, _) if report.expects_more() => " while its own lanes work",
            (State::Idle, Status::Failed) => " after its turn failed",
            (State::Idle, Status::Cancelled) => " after it was stopped",
            _ if report.stalled_seconds.is_some() => ", but stalled",
            _ => "",
        };
        let notes = [
            Some(report.role.name().to_owned()),
            report.worktree.as_ref().map(|it| format!("worktree {it}")),
            Some(format!("{} tokens", report.tokens)),
            (!report.queued.is_empty())
                .then(|| format!("unread messages: {}", report.queued.len())),
            (*new_updates > 0).then(|| format!("new updates: {new_updates}")),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        format!("{} ({name}) is {}{more}; {}", report.session_id, report.state, notes.join(", "))
    }
}

/// Another session's words, marked on each line so that none can pass for the engine's.
pub fn quoted(text: &str) -> String {
    let text = text.trim().replace(['\u{2028}', '\u{2029}'], "\n");
    escape_controls(&text, &['\n', '\t']).lines().map(|line| format!("> {line}\n")).collect()
}

impl fmt::Display for StatusSummary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = &self.report;
        let short = |text: &str| quoted(&truncate_middle(text, MAX_QUOTED_BYTES));
        writeln!(out, "{}", self.headline())?;
        let last = Some(&report.text).filter(|it| !it.is_empty() && report.state != State::Running);
        let said = [
            ("It asks for your attention", self.attention.as_ref()),
            ("Why", report.reason.as_ref()),
        ];
        let warnings = report.warnings.iter().map(|it| ("Warning", Some(it)));
        for (label, text) in said.into_iter().chain(warnings).chain([("It said last", last)]) {
            if let Some(text) = text {
                write!(out, "{label}:\n{}", short(text))?;
            }
        }
        for asked in &report.interactions {
            let who = if asked.request.allowed_by() <= Responder::Overseer {
                "which op respond answers"
            } else {
                "which only the user can allow"
            };
            // What is to be approved is shown whole.
            let request = quoted(&asked.request.to_string());
            write!(out, "It waits for interaction_id {}, {who}:\n{request}", asked.interaction_id)?;
        }
        match report.state {
            State::Unavailable => {
                writeln!(out, "The user can resume it, or you can send it a message.")
            }
            _ => Ok(()),
        }
    }
}
