//! The user's control over when an overseer wakes.

use cairn_operation::{Authority, CallContext, Error, Operation, Result, config::config_of};
use cairn_sessions::{Entry, Link, Overseer, Report, THE_USER};
use serde::{Deserialize, Serialize};

use super::linking::end_of_link;
use crate::{
    sessions::{
        access::find_session,
        turn::start_as_caller,
        waker::{remember_environment, wake_message},
    },
    state::host_sessions,
};

/// Changes what wakes an overseer. A field that is `None` stays as it is.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SetWaking {
    pub id: String,
    /// With a target, `auto_wake` and `snooze_seconds` apply only to the link to that session.
    pub target: Option<String>,
    pub auto_wake: Option<bool>,
    pub snooze_seconds: Option<u32>,
    pub min_interval_seconds: Option<u32>,
    pub idle_seconds: Option<u32>,
    pub automatic_turns: Option<usize>,
    pub automatic_tokens: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Waking {
    #[serde(flatten)]
    pub overseer: Overseer,
    pub links: Vec<Link>,
}

/// Gives an overseer its updates at once.
#[derive(Serialize, Deserialize)]
pub struct WakeNow {
    pub id: String,
}

/// Reads the wake settings of the overseer with that id. Unlike [`SetWaking`], it wakes no watcher.
pub struct ShowWaking(pub String);

impl Operation for ShowWaking {
    const NAME: &'static str = "sessions wake --show";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Waking;

    fn run(self, cx: &CallContext) -> Result<Waking> {
        let sessions = host_sessions(cx)?;
        let id = find_session(cx, &self.0)?.id;
        Ok(Waking { overseer: sessions.check_overseer(&id)?, links: sessions.links_from(&id)? })
    }
}

impl Operation for SetWaking {
    const NAME: &'static str = "sessions wake";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Waking;

    fn run(self, cx: &CallContext) -> Result<Waking> {
        let sessions = host_sessions(cx)?;
        let id = find_session(cx, &self.id)?.id;
        let before = sessions.check_overseer(&id)?;
        let links = sessions.links_from(&id)?;
        let target = self.target.as_ref().map(|named| end_of_link(cx, &id, named)).transpose()?;
        if let Some(target) = target.as_ref().filter(|id| links.iter().all(|it| it.target != **id))
        {
            return Err(Error::Refused(format!("session {id} has no link to session {target}")));
        }
        remember_environment(cx, &id)?;
        // A setting for all links replaces the setting for one.
        for link in links.iter().filter(|it| target.as_ref().is_none_or(|id| *id == it.target)) {
            sessions.change_link([&id, &link.target], |link| {
                if let Some(is_on) = self.auto_wake {
                    link.auto_wake = target.is_some().then_some(is_on);
                }
                if let Some(seconds) = self.snooze_seconds {
                    link.snooze.set(if target.is_some() { seconds } else { 0 });
                }
            })?;
        }
        sessions.change_overseer(&id, |Overseer { waking: own, snooze, .. }| {
            if target.is_none() {
                own.auto_wake = self.auto_wake.unwrap_or(own.auto_wake);
                if let Some(seconds) = self.snooze_seconds {
                    snooze.set(seconds);
                }
            }
            own.min_interval_seconds =
                self.min_interval_seconds.unwrap_or(own.min_interval_seconds);
            own.idle_seconds = self.idle_seconds.unwrap_or(own.idle_seconds);
            own.automatic_turns = self.automatic_turns.unwrap_or(own.automatic_turns);
            own.automatic_tokens = self.automatic_tokens.unwrap_or(own.automatic_tokens);
        })?;
        let overseer = sessions.check_overseer(&id)?;
        if overseer.waking != before.waking {
            sessions.audit(&mut Entry::of(THE_USER, "wake", &id, overseer.waking.to_string()))?;
        }
        Ok(Waking { overseer, links: sessions.links_from(&id)? })
    }
}

impl Operation for WakeNow {
    const NAME: &'static str = "sessions wake --now";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    /// The report is as of just before, so that a follower misses no event.
    fn run(self, cx: &CallContext) -> Result<Report> {
        let sessions = host_sessions(cx)?;
        let session = find_session(cx, &self.id)?;
        sessions.check_overseer(&session.id)?;
        let last_event_id = sessions.report(&session.id)?.last_event_id;
        let start = start_as_caller(cx, &session, &config_of(cx, &session)?);
        sessions.deliver(&session.id, wake_message(true), start)?;
        Ok(Report { last_event_id, ..sessions.report(&session.id)? })
    }
}
