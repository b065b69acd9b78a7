//! What a session does in a turn, and which sessions a caller can reach. Their logs and their
//! lifecycle are in the `sessions` crate.

mod compaction;
pub(crate) mod instructions;
mod listening;
pub(crate) mod past;
pub(crate) mod permits;
pub(crate) mod step_limits;
pub(crate) mod turn;
pub(crate) mod waker;
pub(crate) mod watch;
pub(crate) mod words;
pub(crate) mod working;

use std::{sync::Arc, time::Duration};

use cairn_repo::Roots;
use cairn_sessions::{
    Cause, Report, Responder, Role, Session, SessionFilter, Sessions, Start, Status, USER,
};

use crate::{
    CallContext, Caller, Connection, Engine, Environment, Error, Reach, Result, Spent,
    config::{Config, config_with, file::Limits, load_config},
    worktrees::{home_of, repositories::workspace_of},
};
use working::ActiveSession;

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

pub(crate) fn host_sessions<'a>(cx: &CallContext<'a>) -> Result<&'a Arc<Sessions>> {
    Ok(&cx.connection.engine.host()?.sessions)
}

/// The session that is calling, if one is.
pub(crate) fn calling_session(cx: &CallContext) -> Result<Option<Session>> {
    let Caller::Session { id, .. } = &cx.connection.caller else { return Ok(None) };
    Ok(Some(host_sessions(cx)?.get(id)?))
}

/// For a tool that only sessions have.
pub(crate) fn active_session(cx: &CallContext) -> Result<Arc<ActiveSession>> {
    let working = match &cx.connection.caller {
        Caller::Session { id, .. } => cx.connection.engine.host()?.working().get(id).cloned(),
        _ => None,
    };
    working.ok_or_else(|| Error::bad_call("only a session at work can do this"))
}

/// The calling session, if the user has started it and its present work themselves.
pub(crate) fn users_own_session(cx: &CallContext) -> Result<Option<Session>> {
    Ok(calling_session(cx)?.filter(|it| {
        let above = [&it.ancestors, &it.makers, &it.backing.overseers];
        it.starter == USER && above.iter().all(|it| it.is_empty())
    }))
}

/// An outside client is known by its name and its project, so it finds its sessions again.
pub(crate) fn starter_name(cx: &CallContext) -> Result<String> {
    Ok(match calling_session(cx)? {
        Some(own) => own.starter,
        None if cx.is_user() => USER.to_owned(),
        None => format!(
            "{}\n{}",
            cx.connection.caller,
            home_of(cx, cx.roots()?.first_folder())?.display()
        ),
    })
}

/// The sessions within the caller's reach. For the user, those of this project or all.
pub(crate) fn session_filter(cx: &CallContext, is_everywhere: bool) -> Result<SessionFilter> {
    Ok(match calling_session(cx)? {
        Some(own) => SessionFilter { below: Some(own.lineage()), ..SessionFilter::default() },
        None if !cx.is_user() => {
            SessionFilter { starter: Some(starter_name(cx)?), ..SessionFilter::default() }
        }
        None if is_everywhere => SessionFilter::default(),
        None => {
            let home = home_of(cx, cx.roots()?.first_folder())?;
            SessionFilter {
                folder: Some(workspace_of(&home).to_owned()),
                ..SessionFilter::default()
            }
        }
    })
}

/// One that is out of reach is said not to exist.
pub(crate) fn find_session(cx: &CallContext, id: &str) -> Result<Session> {
    let session = host_sessions(cx)?.get(id)?;
    let is_in_reach = match &cx.connection.caller {
        Caller::User => true,
        Caller::Session { id: own, .. } => session.ancestors.contains(own),
        _ => session.starter == starter_name(cx)?,
    };
    is_in_reach
        .then_some(session)
        .ok_or_else(|| cairn_sessions::Error::NoSession(id.to_owned()).into())
}

/// A client that the user has confined to a folder must not get a shell by way of a session.
pub(crate) fn responder_for(cx: &CallContext) -> Responder {
    match (&cx.connection.caller, &cx.connection.reach) {
        (Caller::User, _) => Responder::User,
        (_, Reach::Start) => Responder::Agent,
        (Caller::Client { is_read_only: false, .. }, _) => Responder::TrustedClient,
        _ => Responder::Agent,
    }
}

/// The config that holds for a session, which may be in another project than the caller.
pub(crate) fn config_of<'a>(cx: &CallContext<'a>, session: &Session) -> Result<Config<'a>> {
    Roots::open(&[&session.home])
        .map_or_else(|_| config_with(cx, None), |home| load_config(cx, &home))
}

/// If the session is woken, it runs with the caller's environment.
pub(crate) fn start_as_caller(cx: &CallContext, session: &Session, config: &Config) -> Start {
    let cause = if cx.is_user() { Cause::User } else { Cause::Starter };
    start_for(&cx.connection.engine, session, &config.file.limits, cause)
}

/// Until `all` of them, or one, needs the caller. A parent is not woken for an approval, which
/// it could not give.
pub(crate) fn wait_for_sessions(
    cx: &CallContext,
    sessions: &[Session],
    timeout: Duration,
    all: bool,
) -> Result<Vec<Report>> {
    let is_parent = matches!(cx.connection.caller, Caller::Session { .. });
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
    let is_steered = || active_session(cx).is_ok_and(|it| it.run.should_pause());
    Ok(host_sessions(cx)?
        .wait(sessions, timeout, cx.cancellation, |it| is_over(it) || is_steered())?)
}

/// What a session spends on the Oracle and on discovery counts against its cap too.
pub(crate) fn charge_session(cx: &CallContext, spent: Spent) {
    if let Ok(working) = active_session(cx) {
        add_spending(&working.run, spent);
    }
}

/// A caller cannot start a session that may do more than it may.
pub(crate) fn check_role(cx: &CallContext, role: Role) -> Result<()> {
    let most = match cx.connection.caller {
        _ if active_session(cx).is_ok_and(|it| it.step_limits().limits_writes()) => Role::Explore,
        Caller::Session { role, .. } if role.is_restricted() => role,
        Caller::Client { is_read_only: true, .. } | Caller::Discovery { .. } => Role::Explore,
        _ => Role::Pair,
    };
    if role <= most {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "{} may not start a session that can do more than the role {}",
        cx.connection.caller,
        most.name()
    )))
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
