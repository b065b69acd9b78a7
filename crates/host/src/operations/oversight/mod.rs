//! The two tools of overseers, and the user's side of them. The rules are in the `sessions` crate.
//!
//! Each call of either tool runs as an [`OverseerCall`], which puts it in the audit log whatever
//! comes of it.

pub mod admin;
pub mod board;
pub mod granting;
mod lanes;
pub mod link_tool;
pub mod linking;
mod reply;
mod sending;
pub mod waking;

use std::{cell::RefCell, sync::Arc};

use cairn_operation::{
    CallContext, Error, Operation, Result, TextReply,
    config::{config_of, providers::without_keys},
};
use cairn_sessions::{
    Answer, Authorization, Capability, Entry, Need, Request, Session, SessionId, Sessions, Verdict,
};
use serde::Serialize;

use crate::{
    sessions::{access::calling_session, questions::get_approval},
    state::{active_session, host_sessions},
};
use reply::{OverseerData, OverseerReply};

struct OverseerCall<'a> {
    cx: &'a CallContext<'a>,
    sessions: &'a Arc<Sessions>,
    own: Session,
    has_full_access: bool,
    /// The call's entry in the audit log. It has a basis once the call has been allowed.
    entry: RefCell<Entry>,
}

impl<'a> OverseerCall<'a> {
    fn run(
        cx: &'a CallContext<'a>,
        op: impl Serialize,
        target: Option<&str>,
        detail: &str,
        work: impl FnOnce(&Self) -> Result<OverseerReply>,
    ) -> Result<OverseerReply> {
        let own = calling_session(cx)?.ok_or(Error::bad_call("only a session can do this"))?;
        let sessions = host_sessions(cx)?;
        let config = config_of(cx, &own)?;
        let has_full_access = config.file.oversight.full_access;
        let operation = serde_json::to_value(op)?;
        let entry = Entry::of(
            &own.id,
            operation.as_str().unwrap_or_default(),
            target.unwrap_or_default(),
            cairn_repo::redact(&without_keys(&config.keys(), detail)).0,
        );
        if !has_full_access {
            sessions.withdraw_full_access()?;
        }
        let this = Self { cx, sessions, own, has_full_access, entry: entry.into() };
        work(&this).or_else(|error| {
            let mut entry = this.entry.borrow_mut();
            let is_refusal = match &error {
                Error::Session(error) if error.is_denial() => true,
                Error::Repo(cairn_repo::Error::Cancelled) => false,
                _ => entry.basis.is_none(),
            };
            entry.verdict = if is_refusal { Verdict::Refused } else { Verdict::Failed };
            entry.reason = Some(error.to_string());
            sessions.audit(&mut entry)?;
            Err(error)
        })
    }

    /// Checks the overseer's authority, and logs it before anything is done with it.
    fn authorize(&self, named: &str, need: Need) -> Result<Authorization> {
        self.entry.replace_with(|it| Entry::of(&it.actor, &it.operation, named, it.detail.clone()));
        if !matches!(need, Need::LinkOr(Capability::Observe) | Need::Scope(Capability::Observe)) {
            self.check_not_confined()?;
        }
        let authorization = self.sessions.authorize(&self.own, named, need)?;
        self.entry.borrow_mut().target = Some(authorization.target.id.to_string());
        self.allow(authorization.basis.to_string()).map(|()| authorization)
    }

    /// Allows something that any overseer may do.
    fn allow_as_overseer(&self) -> Result<()> {
        self.sessions.check_overseer(&self.own.id)?;
        self.allow("overseer mode".to_owned())
    }

    fn allow(&self, basis: String) -> Result<()> {
        let mut entry = self.entry.borrow_mut();
        entry.basis = Some(basis);
        Ok(self.sessions.audit(&mut entry)?)
    }

    /// Adds what the call has turned out to be about.
    fn note(&self, target: Option<&str>, detail: Option<String>) -> Result<()> {
        let mut entry = self.entry.borrow_mut();
        entry.target = target.map(str::to_owned).or(entry.target.take());
        if let Some(text) = detail {
            entry.detail = text;
        }
        Ok(self.sessions.audit(&mut entry)?)
    }

    /// Asks the user. If they refuse, the audit log has the call as refused.
    fn get_approval(&self, request: Request) -> Result<Answer> {
        let answer = get_approval(self.cx, admin::SessionAdmin::NAME, request);
        answer.inspect_err(|_| self.entry.borrow_mut().basis = None)
    }

    /// Without this check, a step could have other sessions write what it may not.
    fn check_not_confined(&self) -> Result<()> {
        if active_session(self.cx).is_ok_and(|it| it.step_limits().limits_writes()) {
            Err(denied("a step whose writes are limited may only look at other sessions"))
        } else {
            Ok(())
        }
    }

    /// Replies with `lead`, followed by the session's status.
    fn reply_about(&self, lead: &str, id: &SessionId) -> Result<OverseerReply> {
        let summaries = self.sessions.summaries(&self.own.id, std::slice::from_ref(id), false)?;
        let text =
            summaries.iter().fold(format!("{lead}\n"), |all, it| all + &it.headline() + "\n");
        Ok(TextReply::new(text, OverseerData::sessions(summaries, None)))
    }
}

fn required<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str> {
    let given = value.as_deref().map(str::trim).filter(|it| !it.is_empty());
    given.ok_or_else(|| Error::bad_call(format!("give `{name}`")))
}

fn denied(why: impl Into<String>) -> Error {
    cairn_sessions::Error::Denied(why.into()).into()
}
