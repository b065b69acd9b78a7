//! Asking the user for the hosts that a sandboxed command needs.

use cairn_operation::{
    CallContext, Error, Result,
    config::config_here,
    rules::{RuleKind, keep_rules},
};
use cairn_sandbox::{Denial, Host};
use cairn_sessions::{Answer, Request};

use super::{Script, approval::TOOL, policy::allowed_hosts};
use crate::{
    sessions::{
        questions::{get_approval, refusal},
        watch::cause::WriteCause,
    },
    state::active_session,
};

/// The user would not read a longer list.
const MAX_HOSTS: usize = 10;

/// After a failed command, returns whether the user has allowed the blocked hosts, so that it can
/// run again.
pub(super) fn ask_for_blocked_hosts(
    cx: &CallContext,
    script: &mut Script,
    denials: &[Denial],
) -> Result<bool> {
    let Some(active) = active_session(cx).ok().filter(|it| it.may_ask()) else { return Ok(false) };
    let blocked =
        denials.iter().filter_map(|it| if let Denial::Host(host) = it { Some(host) } else { None });
    let is_open = |host: &&Host| {
        !script.hosts.contains(host) && !active.host_answers().refused.contains(host)
    };
    let wanted: Vec<Host> = blocked.filter(is_open).take(MAX_HOSTS).cloned().collect();
    match request_hosts(cx, script, &wanted, true) {
        Err(Error::Refused(why)) => {
            active.host_answers().refused.extend(wanted);
            active.run.record(cairn_sessions::Event::Notice {
                text: format!("No host was added: {why}"),
            });
            Ok(false)
        }
        outcome => outcome,
    }
}

/// Takes up a question about hosts that was open for this command when the engine stopped, and
/// returns whether there was one. The command itself had been approved by then.
pub(crate) fn resume_hosts(cx: &CallContext, script: &mut Script) -> Result<bool> {
    for request in active_session(cx)?.run.open_requests(TOOL)? {
        if let Request::Hosts { hosts, command, has_run } = request
            && command == script.text
        {
            let hosts: Vec<Host> = hosts.iter().filter_map(|it| it.parse().ok()).collect();
            return ask_for_hosts(cx, script, hosts, has_run).map(|()| true);
        }
    }
    Ok(false)
}

/// Asks for the wanted hosts that are not allowed yet, and returns whether there were any. A
/// refusal is an error.
pub(crate) fn request_hosts(
    cx: &CallContext,
    script: &mut Script,
    wanted: &[Host],
    has_run: bool,
) -> Result<bool> {
    let allowed = allowed_hosts(cx, &config_here(cx)?)?;
    let new = wanted.iter().filter(|host| !allowed.iter().any(|it| it.covers(host)));
    let mut hosts: Vec<Host> = new.flat_map(Host::with_its_registry).collect();
    hosts.sort();
    hosts.dedup();
    if hosts.is_empty() {
        return Ok(false);
    } else if !active_session(cx)?.may_ask() {
        return Err(refusal("this step may not ask for hosts"));
    }
    ask_for_hosts(cx, script, hosts, has_run).map(|()| true)
}

fn ask_for_hosts(
    cx: &CallContext,
    script: &mut Script,
    hosts: Vec<Host>,
    has_run: bool,
) -> Result<()> {
    let names: Vec<String> = hosts.iter().map(Host::to_string).collect();
    let request = Request::Hosts { hosts: names.clone(), command: script.text.to_owned(), has_run };
    if let Answer::AlwaysAllowed = get_approval(cx, TOOL, request)? {
        keep_rules(cx, RuleKind::Host, &names)?;
    } else if matches!(script.cause, Some(WriteCause::Check) | None) {
        active_session(cx)?.host_answers().allowed.extend(hosts.clone());
    }
    script.hosts.extend(hosts);
    Ok(())
}
