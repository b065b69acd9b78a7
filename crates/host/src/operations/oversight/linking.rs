//! The user's side of overseer mode and of links.

use cairn_operation::{Authority, CallContext, Error, Operation, Result, config::config_of};
use cairn_repo::escape_controls;
use cairn_sessions::{Link, Report, Session, SessionId, THE_USER};
use serde::{Deserialize, Serialize};

use crate::{
    sessions::{
        access::{apply_full_access_setting, find_session},
        waker::remember_environment,
    },
    state::host_sessions,
};

/// Turns a session's overseer mode on or off.
#[derive(Serialize, Deserialize)]
pub struct SetOverseer {
    pub id: String,
    pub is_on: bool,
}

/// Lets an overseer reach one more session.
#[derive(Serialize, Deserialize)]
pub struct LinkSessions {
    pub overseer: String,
    pub target: String,
    /// Without this, nothing is linked, and the reply says what the user must confirm.
    pub is_confirmed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Linked {
    pub overseer: String,
    pub target: String,
    pub summary: String,
    pub is_linked: bool,
}

/// Ends the link between two sessions, from either end.
#[derive(Serialize, Deserialize)]
pub struct UnlinkSessions {
    pub id: String,
    /// The other end. It may be left out if the session has only one link.
    pub other: Option<String>,
}

/// Lists a session's links, in both directions.
#[derive(Serialize, Deserialize)]
pub struct ListLinks {
    pub id: String,
}

#[derive(Serialize, Deserialize)]
pub struct Links {
    pub oversees: Vec<LinkEnd>,
    pub overseen_by: Vec<LinkEnd>,
}

#[derive(Serialize, Deserialize)]
pub struct LinkEnd {
    pub link: Link,
    /// The session at the other end.
    pub session: Report,
}

impl Operation for SetOverseer {
    const NAME: &'static str = "sessions oversee";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    fn run(self, cx: &CallContext) -> Result<Report> {
        let sessions = host_sessions(cx)?;
        let session = find_session(cx, &self.id)?;
        if self.is_on {
            sessions.begin_overseeing(&session, config_of(cx, &session)?.file.oversight.waking)?;
            remember_environment(cx, &session.id)?;
        } else {
            sessions.end_overseeing(Some(&session.id), "the user turned it off")?;
        }
        Ok(sessions.report(&session.id)?)
    }
}

impl Operation for LinkSessions {
    const NAME: &'static str = "sessions link";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Linked;

    fn run(self, cx: &CallContext) -> Result<Linked> {
        let overseer = find_session(cx, &self.overseer)?;
        let target = find_session(cx, &self.target)?;
        host_sessions(cx)?.check_link(&overseer, &target)?;
        if self.is_confirmed {
            host_sessions(cx)?.link((&overseer, &target), None, THE_USER)?;
            remember_environment(cx, &overseer.id)?;
        }
        let summary = link_summary(&overseer, &target);
        Ok(Linked {
            overseer: overseer.id.into(),
            target: target.id.into(),
            summary,
            is_linked: self.is_confirmed,
        })
    }
}

impl Operation for UnlinkSessions {
    const NAME: &'static str = "sessions unlink";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Link>;

    fn run(self, cx: &CallContext) -> Result<Vec<Link>> {
        let sessions = host_sessions(cx)?;
        let id = find_session(cx, &self.id)?.id;
        let links = [sessions.links_from(&id)?, sessions.links_to(&id)?].concat();
        let far_end =
            |it: &Link| if it.target == id { it.overseer.clone() } else { it.target.clone() };
        let other = match (&self.other, &links[..]) {
            (Some(other), _) => end_of_link(cx, &id, other)?,
            (None, [only]) => far_end(only),
            (None, []) => return Err(Error::Refused(format!("session {id} has no link"))),
            (None, _) => {
                let ends: Vec<SessionId> = links.iter().map(far_end).collect();
                return Err(Error::bad_call(format!("name the other end: {}", ends.join(", "))));
            }
        };
        match sessions.unlink(&id, THE_USER, |it| far_end(it) == other)? {
            ended if ended.is_empty() => {
                Err(Error::Refused(format!("sessions {id} and {other} are not linked")))
            }
            ended => Ok(ended),
        }
    }
}

impl Operation for ListLinks {
    const NAME: &'static str = "sessions links";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Links;

    fn run(self, cx: &CallContext) -> Result<Links> {
        apply_full_access_setting(cx)?;
        let sessions = host_sessions(cx)?;
        let id = find_session(cx, &self.id)?.id;
        let end = |link: Link| {
            let session =
                sessions.report(if link.target == id { &link.overseer } else { &link.target })?;
            Ok(LinkEnd { link, session })
        };
        let ends = |links: Vec<Link>| links.into_iter().map(end).collect::<Result<_>>();
        Ok(Links {
            oversees: ends(sessions.links_from(&id)?)?,
            overseen_by: ends(sessions.links_to(&id)?)?,
        })
    }
}

/// The id of a session that the user names by its id, or as a lane of that overseer.
pub(super) fn end_of_link(
    cx: &CallContext,
    overseer: &SessionId,
    named: &str,
) -> Result<SessionId> {
    let lane = host_sessions(cx)?.known_lane(overseer, named, None)?;
    lane.map_or_else(|| Ok(find_session(cx, named)?.id), Ok)
}

pub(super) fn link_summary(overseer: &Session, target: &Session) -> String {
    let name = |it: &Session| {
        format!("{} {:?}, in {}", it.id, it.name, escape_controls(&it.home.to_string_lossy(), &[]))
    };
    format!(
        "Overseer: {}\nTarget:   {}\nThe overseer could read the target, send to it, steer, stop and compact it, answer its questions and allow its commands one at a time.",
        name(overseer),
        name(target)
    )
}
