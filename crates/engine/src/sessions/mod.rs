//! What a session does in a turn, and which sessions a caller can reach. Their logs and their
//! lifecycle are in the `sessions` crate.

mod compaction;
mod instructions;
mod listening;
mod past;
mod permits;
mod step_limits;
mod turn;
mod waker;
mod watch;
mod words;
mod working;

use std::{sync::Arc, time::Duration};

use cairn_repo::Roots;
use cairn_sessions::{
    Cause, Report, Responder, Role, Session, SessionFilter, Sessions, Start, Status, USER,
};

use crate::{
    CallContext, Caller, Connection, Engine, Environment, Error, Reach, Result,
    config::{Config, file::Limits},
    oracle::Spent,
    worktrees::repositories::workspace_of,
};
pub(crate) use past::WriteHistory;
use permits::may_write;
pub(crate) use permits::refusal;
pub(crate) use step_limits::StepLimits;
pub(crate) use turn::Turn;
pub(crate) use waker::WAKING_WORDS;
pub(crate) use watch::{Cause as WriteCause, CheckEdit, Timelines, Watch, snapshot_ref_name};
pub(crate) use words::{Reports, handoff};
pub use words::{describe_log, describe_sessions};
pub(crate) use working::{ActiveSession, connection_to};

/// A caller's part in it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Oversight {
    pub(crate) oversees: bool,
    pub(crate) is_overseen: bool,
}

impl Connection {
    pub(crate) fn oversight(&self) -> Oversight {
        let (Caller::Session { id, .. }, Ok(host)) = (&self.caller, self.engine.host()) else {
            return Oversight::default();
        };
        Oversight {
            oversees: host.sessions.check_overseer(id).is_ok(),
            is_overseen: host.sessions.links_to(id).is_ok_and(|it| !it.is_empty()),
        }
    }
}

impl<'a> CallContext<'a> {
    pub(crate) fn sessions(&self) -> Result<&'a Arc<Sessions>> {
        Ok(&self.connection.engine.host()?.sessions)
    }

    /// The session that is calling, if one is.
    pub(crate) fn own_session(&self) -> Result<Option<Session>> {
        let Caller::Session { id, .. } = &self.connection.caller else { return Ok(None) };
        Ok(Some(self.sessions()?.get(id)?))
    }

    /// For a tool that only sessions have.
    pub(crate) fn working(&self) -> Result<Arc<ActiveSession>> {
        let working = match &self.connection.caller {
            Caller::Session { id, .. } => self.connection.engine.host()?.working().get(id).cloned(),
            _ => None,
        };
        working.ok_or_else(|| Error::bad_call("only a session at work can do this"))
    }

    /// The calling session, if the user has started it and its present work themselves.
    pub(crate) fn users_own_session(&self) -> Result<Option<Session>> {
        Ok(self.own_session()?.filter(|it| {
            let above = [&it.ancestors, &it.makers, &it.backing.overseers];
            it.starter == USER && above.iter().all(|it| it.is_empty())
        }))
    }

    /// An outside client is known by its name and its project, so it finds its sessions again.
    pub(crate) fn starter(&self) -> Result<String> {
        Ok(match self.own_session()? {
            Some(own) => own.starter,
            None if self.is_user() => USER.to_owned(),
            None => format!(
                "{}\n{}",
                self.connection.caller,
                self.home_of(self.roots()?.first_folder())?.display()
            ),
        })
    }

    /// The sessions within the caller's reach. For the user, those of this project or all.
    pub(crate) fn among(&self, is_everywhere: bool) -> Result<SessionFilter> {
        Ok(match self.own_session()? {
            Some(own) => SessionFilter { below: Some(own.lineage()), ..SessionFilter::default() },
            None if !self.is_user() => {
                SessionFilter { starter: Some(self.starter()?), ..SessionFilter::default() }
            }
            None if is_everywhere => SessionFilter::default(),
            None => {
                let home = self.home_of(self.roots()?.first_folder())?;
                SessionFilter {
                    folder: Some(workspace_of(&home).to_owned()),
                    ..SessionFilter::default()
                }
            }
        })
    }

    /// One that is out of reach is said not to exist.
    pub(crate) fn reach_session(&self, id: &str) -> Result<Session> {
        let session = self.sessions()?.get(id)?;
        let is_in_reach = match &self.connection.caller {
            Caller::User => true,
            Caller::Session { id: own, .. } => session.ancestors.contains(own),
            _ => session.starter == self.starter()?,
        };
        is_in_reach
            .then_some(session)
            .ok_or_else(|| cairn_sessions::Error::NoSession(id.to_owned()).into())
    }

    /// A client that the user has confined to a folder must not get a shell by way of a session.
    pub(crate) fn responder(&self) -> Responder {
        match (&self.connection.caller, &self.connection.reach) {
            (Caller::User, _) => Responder::User,
            (_, Reach::Start) => Responder::Agent,
            (Caller::Client { is_read_only: false, .. }, _) => Responder::TrustedClient,
            _ => Responder::Agent,
        }
    }

    /// The config that holds for a session, which may be in another project than the caller.
    pub(crate) fn config_of(&self, session: &Session) -> Result<Config<'a>> {
        Roots::open(&[&session.home])
            .map_or_else(|_| self.config_with(None), |home| self.config(&home))
    }

    /// If the session is woken, it runs with the caller's environment.
    pub(crate) fn waking(&self, session: &Session, config: &Config) -> Start {
        let cause = if self.is_user() { Cause::User } else { Cause::Starter };
        start_for(&self.connection.engine, session, &config.file.limits, cause)
    }

    /// Until `all` of them, or one, needs the caller. A parent is not woken for an approval, which
    /// it could not give.
    pub(crate) fn wait_for(
        &self,
        sessions: &[Session],
        timeout: Duration,
        all: bool,
    ) -> Result<Vec<Report>> {
        let is_parent = matches!(self.connection.caller, Caller::Session { .. });
        let is_asking = |report: &Report| {
            report.interactions.iter().any(|it| !is_parent || it.request.is_for_agents())
        };
        let has_halted = |report: &Report| match report.status {
            Status::Running => false,
            Status::WaitingForInput => report.interactions.is_empty() || is_asking(report),
            _ => true,
        };
        let is_over = |reports: &[Report]| match all {
            true => reports.iter().all(has_halted) || reports.iter().any(is_asking),
            false => reports.iter().any(has_halted),
        };
        let is_steered = || self.working().is_ok_and(|it| it.run.should_pause());
        Ok(self
            .sessions()?
            .wait(sessions, timeout, self.cancellation, |it| is_over(it) || is_steered())?)
    }

    /// What a session spends on the Oracle and on discovery counts against its cap too.
    pub(crate) fn charge(&self, spent: Spent) {
        if let Ok(working) = self.working() {
            add_spending(&working.run, spent);
        }
    }

    /// A caller cannot start a session that may do more than it may.
    pub(crate) fn check_role(&self, role: Role) -> Result<()> {
        let most = match self.connection.caller {
            _ if self.working().is_ok_and(|it| it.step_limits().limits_writes()) => Role::Explore,
            Caller::Session { role, .. } if role.is_restricted() => role,
            Caller::Client { is_read_only: true, .. } | Caller::Discovery { .. } => Role::Explore,
            _ => Role::Pair,
        };
        if role <= most {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "{} may not start a session that can do more than the role {}",
            self.connection.caller,
            most.name()
        )))
    }
}

pub(crate) fn start_for(
    engine: &Engine,
    session: &Session,
    limits: &Limits,
    cause: Cause,
) -> Start {
    let environment = Environment {
        models: session.models.clone(),
        effort: session.effort,
        ..engine.environment.clone()
    };
    let engine = engine.with_environment(environment);
    Start {
        approves_commands: engine.environment.approves_commands,
        work: Box::new(move |run| turn::take(&engine, run)),
        stalls_after: Duration::from_secs(limits.stall_seconds),
        most_at_once: limits.parallel_sessions,
        counts_all_of_starter: session.starter != USER,
        cause,
    }
}

fn add_spending(run: &cairn_sessions::Run, Spent { usage, cost }: Spent) {
    run.spend(usage.input + usage.output, cost);
}
