//! Scopes: granting, nesting and releasing them. They are stored, so their serialised form must
//! stay readable.

use std::fmt;

use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{
    Capability, Entry, Grant, Link, Overseer, THE_USER, Terms, Usage, parse_all, parse_any,
    request::dropping_unauthorized, reserve, usage::is_used_up,
};
use crate::{CAIRN_SENDER, Error, Result, Session, SessionId, Sessions, new_id};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delegation {
    pub scope_id: String,
    pub holder: SessionId,
    /// This scope ends with its parent, and counts against the parent's limits.
    pub parent: Option<String>,
    pub source: Source,
    #[serde(flatten)]
    pub grant: Grant,
    pub used: Usage,
    pub is_released: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    User,
    /// Allows nothing itself, but a request within it needs no approval.
    StandingConsent,
    FullAccess,
    /// The scope comes from its parent.
    Nested,
}

impl Delegation {
    pub(crate) fn load(tx: &Transaction, id: &str) -> Result<Self> {
        parse_any(tx.scope(id)?)?.ok_or_else(|| Error::NoScope(id.to_owned()))
    }

    /// Fails if that scope has been released.
    pub(super) fn check_is_live(tx: &Transaction, id: &str) -> Result<()> {
        if Self::load(tx, id)?.is_released { Err(Error::NoScope(id.to_owned())) } else { Ok(()) }
    }

    pub(crate) fn save(&self, tx: &Transaction) -> Result<()> {
        let details = serde_json::to_string(self)?;
        Ok(tx.save_scope(&self.scope_id, &self.holder, !self.is_released, &details)?)
    }

    pub(super) fn held_by(tx: &Transaction, holder: &SessionId) -> Result<Vec<Self>> {
        parse_all(tx.live_scopes(Some(holder))?)
    }

    /// Returns those scopes and all above them, each once.
    pub(crate) fn with_parents(tx: &Transaction, ids: &[String]) -> Result<Vec<Self>> {
        let mut wanted = ids.to_vec();
        let mut all = Vec::<Self>::new();
        while let Some(id) = wanted.pop() {
            if all.iter().all(|it| it.scope_id != id) {
                all.push(Self::load(tx, &id)?);
                wanted.extend(all.last().and_then(|it| it.parent.clone()));
            }
        }
        Ok(all)
    }

    pub(super) fn chain(&self, tx: &Transaction) -> Result<Vec<Self>> {
        Self::with_parents(tx, std::slice::from_ref(&self.scope_id))
    }

    pub(super) fn gives(&self, capability: Capability) -> bool {
        self.source != Source::StandingConsent && self.grant.capabilities.contains(&capability)
    }

    pub(super) fn add(
        tx: &Transaction,
        holder: &SessionId,
        grant: Grant,
        source: Source,
        parent: Option<&Self>,
    ) -> Result<Self> {
        let scope = Self {
            scope_id: format!("s-{}", new_id(4)?),
            holder: holder.to_owned(),
            parent: parent.map(|it| it.scope_id.clone()),
            source,
            grant,
            used: Usage::default(),
            is_released: false,
        };
        let actor = match source {
            Source::User | Source::StandingConsent => THE_USER,
            Source::FullAccess | Source::Nested => CAIRN_SENDER,
        };
        Entry::of(actor, "grant", holder, scope.to_string()).save(tx)?;
        scope.save(tx).map(|()| scope)
    }

    /// Releases the scope with all that rests on it: scopes, links and nested overseers.
    pub(super) fn release(tx: &Transaction, id: &str, actor: &str) -> Result<()> {
        let scope = Self::load(tx, id)?;
        if scope.is_released {
            return Ok(());
        }
        Self { is_released: true, ..scope.clone() }.save(tx)?;
        Entry::of(actor, "revoke", &scope.holder, id).save(tx)?;
        for child in parse_all::<Self>(tx.live_scopes(None)?)? {
            if child.parent.as_deref() == Some(id) {
                Self::release(tx, &child.scope_id, CAIRN_SENDER)?;
            }
        }
        for link in parse_all::<Link>(tx.links_under(id)?)? {
            link.end(tx, CAIRN_SENDER)?;
        }
        let is_nested = !Session::load(tx, &scope.holder)?.makers.is_empty();
        if is_nested && Self::held_by(tx, &scope.holder)?.is_empty() {
            Overseer::end(tx, &scope.holder, "its last scope was released")?;
        }
        Ok(())
    }
}

impl Sessions {
    /// Returns the holder's scopes and all under them, or else all scopes. Oldest first.
    pub fn scopes(&self, holder: Option<&SessionId>) -> Result<Vec<Delegation>> {
        let mut shown: Vec<Delegation> = Vec::new();
        for scope in parse_all::<Delegation>(self.store.read(|tx| tx.live_scopes(None))?)? {
            let is_under = shown.iter().any(|it| Some(&it.scope_id) == scope.parent.as_ref());
            if is_under || holder.is_none_or(|id| *id == scope.holder) {
                shown.push(scope);
            }
        }
        Ok(shown)
    }

    /// What `terms` would be as a scope of that overseer's.
    pub fn grant_from(&self, holder: &SessionId, terms: &Terms) -> Result<Grant> {
        self.store.read(|tx| terms.applied_to(&Grant::usual(holder), tx))
    }

    /// Returns a scope that gives all of `terms` already, or a new one under a standing consent. A
    /// limit that is not asked for is taken from that scope.
    pub fn scope_without_asking(
        &self,
        holder: &SessionId,
        terms: &Terms,
    ) -> Result<Option<Delegation>> {
        self.change_oversight(|tx| {
            let mut held = Delegation::held_by(tx, holder)?;
            held.sort_by_key(|it| it.source == Source::StandingConsent);
            for scope in held {
                let usual = Grant { limits: scope.grant.limits, ..Grant::usual(holder) };
                let wanted = terms.applied_to(&usual, tx)?;
                let chain = scope.chain(tx)?;
                if wanted.excess(&scope.grant, tx)?.is_some() || chain.iter().any(is_used_up) {
                    continue;
                }
                return Ok(Some(match scope.source {
                    Source::StandingConsent => {
                        Delegation::add(tx, holder, wanted, Source::Nested, Some(&scope))?
                    }
                    _ => scope,
                }));
            }
            Ok(None)
        })
    }

    /// Gives a scope to an overseer that the user has turned on.
    pub fn grant(&self, holder: &SessionId, grant: Grant, source: Source) -> Result<Delegation> {
        self.change_oversight(|tx| {
            Overseer::top(tx, holder)?;
            Delegation::add(tx, holder, grant, source, None)
        })
    }

    /// Gives standing consent, and an equal scope under it.
    pub fn grant_standing(&self, holder: &SessionId, grant: Grant) -> Result<Delegation> {
        let consent = self.grant(holder, grant.clone(), Source::StandingConsent)?;
        self.change_oversight(|tx| {
            Overseer::top(tx, holder)?;
            Delegation::add(tx, holder, grant, Source::Nested, Some(&consent))
        })
    }

    /// Makes `lane` an overseer, with a part of one of its maker's scopes. That scope must allow
    /// spawn.
    pub fn attenuate(
        &self,
        lane: &Session,
        terms: &Terms,
        parent: Option<&str>,
        waking: super::WakeSettings,
    ) -> Result<Delegation> {
        self.change_oversight(|tx| attenuate(tx, lane, terms, parent, waking))
    }

    /// Fails if [`Self::attenuate`] would.
    pub fn check_attenuation(
        &self,
        lane: &Session,
        terms: &Terms,
        parent: Option<&str>,
    ) -> Result<()> {
        self.dry_run(|tx| attenuate(tx, lane, terms, parent, Default::default()))
    }

    pub fn release_scope(&self, id: &str, actor: &str) -> Result<Delegation> {
        self.change_oversight(|tx| {
            let release = || Delegation::release(tx, id, actor);
            // An overseer that lets go of a scope still means what it has sent.
            if [THE_USER, CAIRN_SENDER].contains(&actor) {
                dropping_unauthorized(tx, release)
            } else {
                release()
            }?;
            Delegation::load(tx, id)
        })
    }

    /// Releases the scopes that full access gave, which must not outlast that setting.
    pub fn withdraw_full_access(&self) -> Result<()> {
        for scope in self.scopes(None)?.iter().filter(|it| it.source == Source::FullAccess) {
            self.release_scope(&scope.scope_id, CAIRN_SENDER)?;
        }
        Ok(())
    }
}

fn attenuate(
    tx: &Transaction,
    lane: &Session,
    terms: &Terms,
    parent: Option<&str>,
    waking: super::WakeSettings,
) -> Result<Delegation> {
    let maker = &lane.maker();
    let mut why = "you hold no such scope with spawn".to_owned();
    let is_wanted = |it: &Delegation| parent.is_none_or(|id| id == it.scope_id);
    for outer in Delegation::held_by(tx, maker)?.into_iter().filter(is_wanted) {
        if !outer.gives(Capability::Spawn) {
            continue;
        }
        let grant = terms.applied_to(&outer.grant, tx)?;
        if let Some(excess) = grant.excess(&outer.grant, tx)? {
            why = format!("a nested scope can only narrow {}: {excess}", outer.scope_id);
            continue;
        }
        let is_counted = Delegation::with_parents(tx, &lane.scopes)?
            .iter()
            .any(|it| it.scope_id == outer.scope_id);
        let one = Usage { sessions: usize::from(!is_counted), ..Usage::default() };
        reserve(tx, std::slice::from_ref(&outer.scope_id), one, lane.depth())?;
        let scope = Delegation::add(tx, &lane.id, grant, Source::Nested, Some(&outer))?;
        Session::change(tx, &lane.id, |it| it.scopes.push(scope.scope_id.clone()))?;
        Overseer::begin(tx, &lane.id, maker, waking)?;
        return Ok(scope);
    }
    Err(Error::Denied(why))
}

impl fmt::Display for Delegation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scope_id, holder, grant, used, .. } = self;
        let kind = match self.source {
            Source::StandingConsent => "standing consent",
            Source::FullAccess => "scope by full access",
            Source::User | Source::Nested => "scope",
        };
        let under = self.parent.as_ref().map(|it| format!(", under {it}")).unwrap_or_default();
        write!(out, "{scope_id}, {kind} of session {holder}{under}: {grant}")?;
        match used {
            Usage { sessions: 0, worktrees: 0, tokens: 0 } => Ok(()),
            Usage { sessions, worktrees, tokens } => {
                write!(out, "; used: sessions {sessions}, worktrees {worktrees}, tokens {tokens}")
            }
        }
    }
}
