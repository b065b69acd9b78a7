//! The user's side of scopes, and the audit log.

use cairn_sessions::{Capability, Coverage, Delegation, Entry, Source, THE_USER, Terms};
use serde::{Deserialize, Serialize};

use super::{apply_full_access_setting, has_full_access};
use crate::{
    Authority, CallContext, Error, Operation, Result,
    sessions::{find_session, host_sessions},
    worktrees::home_of,
};

#[derive(Serialize, Deserialize)]
pub struct GrantScope {
    pub id: String,
    pub terms: Terms,
    /// It gives nothing yet, but a request within it needs no approval.
    pub is_standing: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RevokeScope {
    pub scope_id: String,
}

#[derive(Serialize, Deserialize)]
pub struct ListScopes {
    /// Otherwise those of all overseers.
    pub id: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ReadAudit {
    /// Only what that session did, and what was done to it.
    pub id: Option<String>,
    pub count: u32,
}

impl Operation for GrantScope {
    const NAME: &'static str = "sessions grant";
    const DESCRIPTION: &'static str = "Gives an overseer a scope, or standing consent to one.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Delegation;

    fn run(self, cx: &CallContext) -> Result<Delegation> {
        let (sessions, id) = (host_sessions(cx)?, find_session(cx, &self.id)?.id);
        let grant = sessions.grant_from(&id, &normalize_terms(cx, self.terms)?)?;
        let source = match only_with_full_access(&grant.clone().make_ordinary()) {
            Some(why) if self.is_standing || !has_full_access(cx)? => {
                return Err(Error::Refused(why));
            }
            Some(_) => Source::FullAccess,
            None if self.is_standing => Source::StandingConsent,
            None => Source::User,
        };
        Ok(sessions.grant(&id, grant, source)?)
    }
}

impl Operation for RevokeScope {
    const NAME: &'static str = "sessions revoke";
    const DESCRIPTION: &'static str = "Ends a scope or a standing consent, and all under it.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Delegation;

    fn run(self, cx: &CallContext) -> Result<Delegation> {
        Ok(host_sessions(cx)?.release_scope(self.scope_id.trim(), THE_USER)?)
    }
}

impl Operation for ListScopes {
    const NAME: &'static str = "sessions scopes";
    const DESCRIPTION: &'static str = "Lists scopes, with what has been used of their limits.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Delegation>;

    fn run(self, cx: &CallContext) -> Result<Vec<Delegation>> {
        apply_full_access_setting(cx)?;
        let holder = self.id.map(|id| find_session(cx, &id)).transpose()?;
        Ok(host_sessions(cx)?.scopes(holder.as_ref().map(|it| it.id.as_str()))?)
    }
}

impl Operation for ReadAudit {
    const NAME: &'static str = "sessions audit";
    const DESCRIPTION: &'static str = "Gives the last grants, and uses of delegated authority.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Entry>;

    fn run(self, cx: &CallContext) -> Result<Vec<Entry>> {
        let id = self.id.map(|it| it.trim().to_ascii_lowercase());
        Ok(host_sessions(cx)?.audit_log(id.as_deref(), self.count)?)
    }
}

/// With a workspace spelled as sessions' homes are.
pub(crate) fn normalize_terms(cx: &CallContext, mut terms: Terms) -> Result<Terms> {
    if let Some(Coverage::Workspace(folder)) = &mut terms.coverage {
        if !folder.is_dir() {
            return Err(Error::Refused(format!("there is no folder {}", folder.display())));
        }
        *folder = home_of(cx, &cairn_repo::real_path(folder))?;
        if folder.parent().is_none() {
            terms.coverage = Some(Coverage::All);
        }
    }
    Ok(terms)
}

/// `None` if there are none.
pub(super) fn only_with_full_access(capabilities: &[Capability]) -> Option<String> {
    let names: Vec<&str> = capabilities.iter().map(|it| it.name()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "a scope over all sessions gives only observe, organize and restructure, not {}",
            names.join(", ")
        )
    })
}
