//! Wakes idle overseers, with the environment that each last had.

use std::{sync::Arc, thread};

use cairn_operation::{
    CallContext, Engine, Environment, Error, Result, config::config_of, logging::describe_for_log,
};
use cairn_repo::locked;
use cairn_sessions::{CAIRN_SENDER, Cause, Input, SessionId};

use super::turn::start_for;
use crate::state::{host_of, with_own_context};

pub(crate) fn wake_message(steers: bool) -> Input {
    let text = include_str!("../../prompts/wake.md").trim_ascii_end().to_owned();
    Input::Message { from: CAIRN_SENDER.to_owned(), text, steers }
}

/// Keeps the caller's environment for the overseer's automatic turns, unless it has had one since
/// the engine started.
pub(crate) fn remember_environment(cx: &CallContext, overseer: &SessionId) -> Result<()> {
    let engine = &cx.connection.engine;
    let mut known = locked(&host_of(engine)?.overseer_environments);
    known.entry(overseer.clone()).or_insert_with(|| without_approval(&engine.environment));
    Ok(())
}

/// A `--yes` from another command was not meant for an automatic turn.
fn without_approval(environment: &Environment) -> Environment {
    Environment { approves_commands: false, ..environment.clone() }
}

/// The thread ends when the host's sessions close.
pub(crate) fn start_waker(engine: &Arc<Engine>) -> Result<()> {
    let (engine, sessions) = (engine.clone(), host_of(engine)?.sessions.clone());
    let work = move || {
        sessions.keep_waking(|id| {
            wake(&engine, id).inspect_err(|error| {
                tracing::warn!(
                    session = %id,
                    error = describe_for_log(error),
                    "could not wake an overseer"
                );
            })
        })
    };
    let started = thread::Builder::new().name("waker".into()).spawn(work);
    started.map(drop).map_err(|cause| Error::Io { action: "start a thread", cause })
}

fn wake(engine: &Engine, id: &SessionId) -> Result<()> {
    let host = host_of(engine)?;
    let known = locked(&host.overseer_environments).get(id).cloned();
    let engine =
        engine.with_environment(known.unwrap_or_else(|| without_approval(&engine.environment)));
    let session = host.sessions.get(id)?;
    // If the config is broken, the turn fails and says so.
    let limits =
        with_own_context(&engine, "waker", |cx| config_of(cx, &session).map(|it| it.file.limits));
    let limits = limits.unwrap_or_default();
    let start = start_for(&engine, &session, &limits, Cause::Wake);
    Ok(host.sessions.deliver(id, wake_message(false), start)?)
}
