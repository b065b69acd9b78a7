//! Which commands run unasked, which wait for the user, and which never run.

use cairn_operation::{
    CallContext, Error, Result,
    config::config_here,
    rules::{RuleKind, keep_rules, kept_rules},
};
use cairn_sandbox::{CommandLine, Rules, Verdict};
use cairn_sessions::{Answer, Request};

use crate::{sessions::questions::get_approval, state::active_session, worktrees::worktree_around};

/// The name under which a question about a command is stored.
pub(super) const TOOL: &str = "shell";

/// Returns whether a rule allows the command. A rule that denies it is an error.
pub(crate) fn apply_rules(cx: &CallContext, command: &str) -> Result<bool> {
    let config = config_here(cx)?.file.commands;
    let line = CommandLine::parse(command);
    let allow = [config.allow, kept_rules(cx, RuleKind::Command)?].concat();
    let verdict = Rules { allow, deny: config.deny }.judge(&line);
    let worktree = worktree_around(cx, cx.roots()?.first_folder())?;
    match verdict {
        Verdict::Denied(rule) => Err(Error::Refused(format!(
            "the user's config denies `{rule}`, under [commands]; do not try it another way"
        ))),
        // The user's work is taken out of a commit only when the command has ended.
        _ if line.runs("git commit") && line.runs("git push") && worktree.is_some_and(|it| it.has_users_work()) => {
            Err(Error::Refused(
                "the commit could hold uncommitted work of the user's; commit first, and push in a command of its own".into(),
            ))
        }
        verdict => Ok(verdict == Verdict::Allowed),
    }
}

/// Asks the user about a command, unless a rule or a sandbox makes that needless. `wants_sandbox`
/// is false for a command that runs outside the sandbox anyway. Neither a rule nor `--yes` widens a
/// role: they cover a restricted role only in a sandbox.
pub fn approve_command(cx: &CallContext, command: &str, wants_sandbox: bool) -> Result<()> {
    let active = active_session(cx)?;
    let is_allowed = apply_rules(cx, command)?;
    let mechanism = if wants_sandbox { Some(config_here(cx)?.mechanism()) } else { None };
    let is_fully_enforced = mechanism.as_ref().is_some_and(|it| it.is_fully_enforced());
    let breaks_role = active.is_restricted() && !mechanism.is_some_and(|it| it.exists());
    let request = Request::Command {
        command: command.to_owned(),
        breaks_role,
        is_unprotected: !is_fully_enforced,
    };
    let is_apart =
        active.is_restricted() || worktree_around(cx, cx.roots()?.first_folder())?.is_some();
    let needs_no_answer = is_fully_enforced && is_apart || is_allowed && !breaks_role;
    // What was asked before a restart may have been refused since.
    if needs_no_answer && !active.run.open_requests(TOOL)?.contains(&request) {
        return Ok(());
    } else if wants_sandbox && !active.may_ask() && !active.run.is_granted(&request) {
        return Err(Error::Refused(
            "this system's sandbox is too weak for this step to run commands".into(),
        ));
    }
    if let Answer::AlwaysAllowed = get_approval(cx, TOOL, request)? {
        keep_rules(cx, RuleKind::Command, &CommandLine::parse(command).suggested_rules())?;
    }
    Ok(())
}

pub(crate) fn approve_outside_sandbox(cx: &CallContext, command: &str, reason: &str) -> Result<()> {
    apply_rules(cx, command)?;
    if !active_session(cx)?.may_ask() {
        return Err(Error::Refused("this step may run commands only in the sandbox".into()));
    }
    get_approval(
        cx,
        TOOL,
        Request::Unsandboxed { command: command.to_owned(), reason: reason.to_owned() },
    )
    .map(drop)
}
