//! Following, showing and finding sessions.

use std::time::Duration;

use cairn_operation::{Authority, CallContext, Error, Operation, Result};
use cairn_sessions::{Activity, Hit, Logged, Report, Session, USER, Update};
use serde::{Deserialize, Serialize};

use crate::{
    sessions::{
        access::{find_session, session_filter},
        describe::describe_sessions,
    },
    state::host_sessions,
};

/// A follower asks again, so this only ends a request whose sender has gone unnoticed.
const FOLLOW_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_CANDIDATES: usize = 200;

/// Waits for a session's next events.
#[derive(Serialize, Deserialize)]
pub struct FollowSession {
    pub id: String,
    /// The last event that the follower has.
    pub after: i64,
    /// How many bytes the follower has of the reply that is being streamed.
    pub shown: usize,
    /// The [`Report::standing`] that the follower saw last.
    pub known: Option<String>,
}

/// Reads what a session and those below it are doing at this moment.
#[derive(Serialize, Deserialize)]
pub struct ReadActivity {
    pub id: String,
}

/// Finds the session of this project that the user has started and that was active last.
#[derive(Serialize, Deserialize)]
pub struct LatestSession {
    /// Only an overseer will do.
    pub oversees: bool,
}

/// Reads a session's state and its events.
#[derive(Serialize, Deserialize)]
pub struct ShowSession {
    pub id: String,
    pub has_events: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Shown {
    #[serde(flatten)]
    pub session: Report,
    pub touched_files: Vec<String>,
    pub events: Vec<Logged>,
}

/// Lists sessions, or finds them by words or by a changed file.
#[derive(Default, Serialize, Deserialize)]
pub struct FindSessions {
    pub query: Option<String>,
    pub touched_file: Option<String>,
    pub is_everywhere: bool,
    /// A search always includes archived sessions.
    #[serde(default)]
    pub with_archived: bool,
    pub count: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub sessions: Vec<Hit>,
    /// More sessions match than were asked for.
    pub has_more: bool,
}

impl Operation for FollowSession {
    const NAME: &'static str = "sessions follow";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Update;

    fn run(self, cx: &CallContext) -> Result<Update> {
        let session = find_session(cx, &self.id)?;
        Ok(host_sessions(cx)?.follow(
            &session,
            (self.after, self.shown, self.known.as_deref()),
            FOLLOW_TIMEOUT,
            cx.cancellation,
        )?)
    }
}

impl Operation for ReadActivity {
    const NAME: &'static str = "sessions activity";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Activity;

    fn run(self, cx: &CallContext) -> Result<Activity> {
        Ok(host_sessions(cx)?.activity(&find_session(cx, &self.id)?)?)
    }
}

impl Operation for LatestSession {
    const NAME: &'static str = "sessions latest";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    fn run(self, cx: &CallContext) -> Result<Report> {
        let is_own =
            |it: &Session| it.starter == USER && it.ancestors.is_empty() && it.makers.is_empty();
        // Pinned sessions are listed first, however old they are.
        let found =
            host_sessions(cx)?.list(&session_filter(cx, false)?, false, MAX_CANDIDATES, is_own)?;
        let latest = found
            .into_iter()
            .filter(|it| !self.oversees || it.is_overseer())
            .max_by_key(|it| it.last_event_id);
        let (what, command) =
            if self.oversees { ("overseer", "oversee") } else { ("session", "agent") };
        latest.ok_or_else(|| {
            Error::Refused(format!(
                "this project has no {what} yet; `cairn {command} TASK` starts one"
            ))
        })
    }
}

impl Operation for ShowSession {
    const NAME: &'static str = "sessions show";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Shown;

    fn run(self, cx: &CallContext) -> Result<Shown> {
        let sessions = host_sessions(cx)?;
        let id = find_session(cx, &self.id)?.id;
        Ok(Shown {
            session: sessions.report(&id)?,
            touched_files: cx.store()?.read(|tx| tx.touched(&id))?,
            events: sessions.events(&id, 0, if self.has_events { u32::MAX } else { 0 })?,
        })
    }
}

impl Operation for FindSessions {
    const NAME: &'static str = "sessions list";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Found;

    fn run(self, cx: &CallContext) -> Result<Found> {
        let touched =
            self.touched_file.map(|it| it.replace('\\', "/").trim_start_matches("./").to_owned());
        let filter =
            cairn_sessions::SessionFilter { touched, ..session_filter(cx, self.is_everywhere)? };
        let sessions = host_sessions(cx)?;
        let one_more = (self.count as usize).saturating_add(1);
        let mut hits = match self.query.as_deref().map(str::trim) {
            Some("") => return Err(Error::bad_call("give some words to search for")),
            Some(query) => sessions.search(&filter, query, one_more, |_| true)?,
            None => sessions
                .list(&filter, self.with_archived, one_more, |_| true)?
                .into_iter()
                .map(Hit::from)
                .collect(),
        };
        let has_more = hits.len() > self.count as usize;
        hits.truncate(self.count as usize);
        Ok(Found { sessions: hits, has_more })
    }
}

impl Found {
    pub fn describe(&self) -> String {
        let line = |hit: &Hit| {
            let excerpt = hit.excerpt.as_ref().map(|it| format!("    {it}\n"));
            describe_sessions([&hit.session]) + &excerpt.unwrap_or_default()
        };
        self.sessions.iter().map(line).collect()
    }
}
