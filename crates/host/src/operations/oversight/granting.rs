//! The user's side of scopes, and the audit log.

use cairn_operation::{Authority, CallContext, Error, Operation, Result};
use cairn_sessions::{Capability, Delegation, Entry, Source, THE_USER, Terms};
use serde::{Deserialize, Serialize};

use crate::{
    sessions::access::{apply_full_access_setting, find_session, has_full_access, normalize_terms},
    state::host_sessions,
};

/// Gives an overseer a scope, or standing consent to one.
#[derive(Serialize, Deserialize)]
pub struct GrantScope {
    pub id: String,
    pub terms: Terms,
    /// Standing consent gives no authority yet, but a request within it needs no approval.
    pub is_standing: bool,
}

/// Ends a scope or a standing consent, and all under it.
#[derive(Serialize, Deserialize)]
pub struct RevokeScope {
    pub scope_id: String,
}

/// Lists scopes, with what has been used of their limits.
#[derive(Serialize, Deserialize)]
pub struct ListScopes {
    /// `None` for the scopes of all overseers.
    pub id: Option<String>,
}

/// Reads the latest grants and uses of delegated authority.
#[derive(Serialize, Deserialize)]
pub struct ReadAudit {
    /// Only what that session did, and what was done to it.
    pub id: Option<String>,
    pub count: u32,
}

impl Operation for GrantScope {
    const NAME: &'static str = "sessions grant";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Delegation;

    fn run(self, cx: &CallContext) -> Result<Delegation> {
        let sessions = host_sessions(cx)?;
        let id = find_session(cx, &self.id)?.id;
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
    const AUTHORITY: Authority = Authority::User;
    type Reply = Delegation;

    fn run(self, cx: &CallContext) -> Result<Delegation> {
        Ok(host_sessions(cx)?.release_scope(self.scope_id.trim(), THE_USER)?)
    }
}

impl Operation for ListScopes {
    const NAME: &'static str = "sessions scopes";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Delegation>;

    fn run(self, cx: &CallContext) -> Result<Vec<Delegation>> {
        apply_full_access_setting(cx)?;
        let holder = self.id.map(|id| find_session(cx, &id)).transpose()?;
        Ok(host_sessions(cx)?.scopes(holder.as_ref().map(|it| &it.id))?)
    }
}

impl Operation for ReadAudit {
    const NAME: &'static str = "sessions audit";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Entry>;

    fn run(self, cx: &CallContext) -> Result<Vec<Entry>> {
        let id = self.id.map(|it| it.trim().to_ascii_lowercase());
        Ok(host_sessions(cx)?.audit_log(id.as_deref(), self.count)?)
    }
}

/// Explains that those capabilities need full access. `None` if the list is empty.
pub(super) fn only_with_full_access(capabilities: &[Capability]) -> Option<String> {
    let names: Vec<&str> = capabilities.iter().map(|it| it.name()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "a scope over all sessions gives only observe, organize and restructure, not {}",
            names.join(", ")
        )
    })
}
