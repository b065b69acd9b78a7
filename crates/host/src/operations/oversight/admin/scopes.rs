//! Asking for scopes, passing them on and giving them back.

use std::{collections::BTreeSet, path::Path};

use cairn_operation::{
    Error, Operation, Result, TextReply,
    arguments::given,
    config::config_of,
    folders::{top_of, workspace_of},
};
use cairn_sessions::{
    Answer, Capability, Coverage, Delegation, Grant, Need, Request, Session, SessionId, Source,
    Terms,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::SessionAdmin;
use crate::{
    operations::oversight::{
        OverseerCall, denied,
        granting::only_with_full_access,
        reply::{OverseerData, OverseerReply},
    },
    sessions::{
        access::normalize_terms,
        questions::{ask_and_wait, refusal},
    },
};

const MAX_REASON_BYTES: usize = 500;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ScopeArguments {
    /// Default tree
    coverage: Option<Extent>,
    /// The session, tree or workspace to cover, by a session's id or a folder; default yours
    of: Option<String>,
    capabilities: BTreeSet<Capability>,
    max_sessions: Option<usize>,
    max_depth: Option<usize>,
    max_worktrees: Option<usize>,
    max_tokens: Option<usize>,
    /// For the user, who approves it
    reason: Option<String>,
    /// To release, or to attenuate
    pub(super) scope_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Extent {
    Session,
    Tree,
    Workspace,
    #[serde(alias = "all_sessions")]
    All,
}

impl OverseerCall<'_> {
    pub(super) fn request_scope(
        &self,
        asked: &ScopeArguments,
        named: Option<&str>,
        is_preview: bool,
    ) -> Result<OverseerReply> {
        let own = &self.own.id;
        let mut terms = self.terms(asked, given(&asked.of).or(named))?;
        let mut grant = self.sessions.grant_from(own, &terms)?;
        let left_out = if self.has_full_access { Vec::new() } else { grant.make_ordinary() };
        let caveat = only_with_full_access(&left_out);
        if grant.capabilities.is_empty() {
            return Err(denied(caveat.unwrap_or_default()));
        }
        terms.capabilities = Some(grant.capabilities.clone());
        self.entry.borrow_mut().detail =
            format!("{}{grant}", if is_preview { "preview: " } else { "" });
        let caveat = caveat.map(|it| format!("Left out: {it}.\n")).unwrap_or_default();
        if is_preview {
            self.allow_as_overseer()?;
            return Ok(TextReply::saying(format!(
                "{caveat}That would ask for {grant}. Nothing was done."
            )));
        }
        self.check_not_confined()?;
        let (scope, basis) = match self.sessions.scope_without_asking(own, &terms)? {
            Some(scope) => (scope, "what it holds"),
            None if self.has_full_access => {
                (self.sessions.grant(own, grant.clone(), Source::FullAccess)?, "full access")
            }
            None => (self.ask_for(grant.clone(), &asked.reason)?, "the user's approval"),
        };
        if scope.grant != grant {
            self.entry.borrow_mut().detail = format!("{}, narrowed from {grant}", scope.grant);
        }
        self.allow(basis.to_owned())?;
        Ok(TextReply::new(format!("{caveat}You hold {scope}\n"), OverseerData::Scope(scope)))
    }

    pub(super) fn scope_status(&self) -> Result<OverseerReply> {
        self.allow_as_overseer()?;
        let scopes = self.sessions.scopes(Some(&self.own.id))?;
        let text = if scopes.is_empty() {
            "You hold no scope. Lanes and links need none.\n".to_owned()
        } else {
            scopes.iter().map(|it| format!("{it}\n")).collect()
        };
        Ok(TextReply::new(text, OverseerData::Scopes { scopes, full_access: self.has_full_access }))
    }

    /// Releases a scope that the overseer holds or has passed on.
    pub(super) fn release_scope(&self, id: &str, is_preview: bool) -> Result<OverseerReply> {
        let scopes = self.sessions.scopes(Some(&self.own.id))?;
        if !scopes.iter().any(|it| it.scope_id == id && it.source != Source::StandingConsent) {
            return Err(denied(format!("`{id}` is no scope that you hold or have passed on")));
        }
        self.allow(format!("scope {id}"))?;
        if is_preview {
            return Ok(TextReply::saying("You may release it. Nothing was done.".to_owned()));
        }
        self.sessions.release_scope(id, &self.own.id)?;
        Ok(TextReply::saying(format!("Scope {id} is released, with all under it.")))
    }

    pub(super) fn attenuate(
        &self,
        lane: &Session,
        asked: &ScopeArguments,
    ) -> Result<OverseerReply> {
        let terms = self.terms(asked, given(&asked.of))?;
        let waking = config_of(self.cx, lane)?.file.oversight.waking;
        let scope = self.sessions.attenuate(lane, &terms, given(&asked.scope_id), waking)?;
        self.note(None, Some(scope.to_string()))?;
        let text = format!("It is now an overseer, with {scope}\n");
        Ok(TextReply::new(text, OverseerData::Scope(scope)))
    }

    pub(super) fn check_attenuation(&self, lane: &Session, asked: &ScopeArguments) -> Result<()> {
        let terms = self.terms(asked, given(&asked.of))?;
        Ok(self.sessions.check_attenuation(lane, &terms, given(&asked.scope_id))?)
    }

    fn ask_for(&self, grant: Grant, reason: &Option<String>) -> Result<Delegation> {
        let own = &self.own.id;
        self.sessions.check_top_overseer(own)?;
        let reason = given(reason).map(|it| cairn_repo::truncate(it, MAX_REASON_BYTES).to_owned());
        match ask_and_wait(self.cx, SessionAdmin::NAME, &Request::Scope { grant, reason })? {
            Answer::Granted { grant, is_standing: false } => {
                Ok(self.sessions.grant(own, grant, Source::User)?)
            }
            Answer::Granted { grant, .. } => Ok(self.sessions.grant_standing(own, grant)?),
            Answer::Refused(note) => Err(refusal(&note)),
            _ => Err(refusal("")),
        }
    }

    fn terms(&self, asked: &ScopeArguments, of: Option<&str>) -> Result<Terms> {
        let lane = of.and_then(|it| self.sessions.authorize(&self.own, it, Need::Lane).ok());
        let id = lane.map_or(of.unwrap_or(&self.own.id).to_owned(), |it| it.target.id.into());
        let is_folder =
            matches!(asked.coverage, Some(Extent::Workspace)) && Path::new(&id).is_absolute();
        // A prefix of an id would let the overseer find sessions that it may not see.
        let is_known = self.sessions.get(&id).is_ok_and(|it| *it.id == id);
        if !is_folder && !is_known && !matches!(asked.coverage, Some(Extent::All)) {
            return Err(Error::bad_call("`of` is a lane's name, or the whole id of a session"));
        }
        let coverage = match asked.coverage {
            Some(Extent::Session) if of.is_none() => {
                return Err(Error::bad_call("give `of`: the session to cover"));
            }
            Some(Extent::Session) => Some(Coverage::Session(SessionId::new(id))),
            None if of.is_none() => None,
            None | Some(Extent::Tree) => Some(Coverage::Tree(SessionId::new(id))),
            Some(Extent::Workspace) if is_folder => {
                let folder = cairn_repo::real_path(Path::new(&id));
                // A folder above projects would be all sessions under another name.
                if top_of(&folder).is_none() && folder != self.own.home {
                    return Err(denied(format!(
                        "{id} is in no repository; name a workspace by one of its sessions"
                    )));
                }
                Some(Coverage::Workspace(folder))
            }
            Some(Extent::Workspace) => {
                Some(Coverage::Workspace(workspace_of(&self.sessions.get(&id)?.home).to_owned()))
            }
            Some(Extent::All) => Some(Coverage::All),
        };
        normalize_terms(
            self.cx,
            Terms {
                coverage,
                capabilities: Some(asked.capabilities.clone()).filter(|it| !it.is_empty()),
                sessions: asked.max_sessions,
                depth: asked.max_depth,
                worktrees: asked.max_worktrees,
                tokens: asked.max_tokens,
            },
        )
    }
}
