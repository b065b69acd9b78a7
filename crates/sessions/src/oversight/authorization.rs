//! The one place that decides whether an overseer may do something to a session.

use std::fmt;

use cairn_store::Transaction;

use super::{Capability, Delegation, Link, Overseer, usage::is_used_up};
use crate::{Error, Result, Session, SessionId, Sessions};

#[derive(Clone, Copy)]
pub enum Need {
    /// A link to the target. No scope will do.
    Link,
    /// The overseer made the target, and is still linked to it.
    Lane,
    LinkOr(Capability),
    Scope(Capability),
}

pub struct Authorization {
    pub target: Session,
    pub basis: Basis,
}

pub enum Basis {
    Link(Link),
    Scope(String),
}

impl Authorization {
    /// The scope whose limits this use counts against.
    pub fn scope(&self) -> Option<&String> {
        match &self.basis {
            Basis::Link(link) => link.scope.as_ref(),
            Basis::Scope(id) => Some(id),
        }
    }

    pub fn is_for_lane(&self) -> bool {
        matches!(&self.basis, Basis::Link(link) if link.lane.is_some())
    }
}

impl Sessions {
    /// `named` is the name of a lane, or the start of an id. A refusal does not say whether there
    /// is such a session.
    pub fn authorize(&self, overseer: &Session, named: &str, need: Need) -> Result<Authorization> {
        self.store.read(|tx| {
            Overseer::active(tx, &overseer.id)?;
            let links = Link::from(tx, &overseer.id)?;
            let lane = links.iter().find(|link| link.is_lane_named(named));
            let target = match Session::load(tx, lane.map_or(named, |it| &it.target)) {
                Err(Error::NoSession(_) | Error::Ambiguous(_)) => return Err(need.refusal(named)),
                target => target?,
            };
            let link = links.into_iter().find(|it| it.target == target.id);
            let basis = match (need, link) {
                (Need::Link | Need::LinkOr(_), Some(link)) => Some(Basis::Link(link)),
                (Need::Lane, link) => link.filter(|it| it.lane.is_some()).map(Basis::Link),
                (Need::Link, None) => None,
                (Need::LinkOr(capability) | Need::Scope(capability), _) => {
                    check_direction(overseer, &target, capability)?;
                    scope_for(tx, &overseer.id, &target, &[capability])?.map(Basis::Scope)
                }
            };
            basis.map(|basis| Authorization { target, basis }).ok_or_else(|| need.refusal(named))
        })
    }

    /// Finds one scope that gives all that a link to `target` would.
    pub fn scope_like_link(&self, overseer: &Session, target: &Session) -> Result<Option<String>> {
        let both = [Capability::Control, Capability::Observe];
        if check_direction(overseer, target, Capability::Control).is_err() {
            return Ok(None);
        }
        self.store.read(|tx| scope_for(tx, &overseer.id, target, &both))
    }

    /// Returns a test of whether one of the overseer's scopes lets it observe a session.
    pub fn observable_by(&self, overseer: &SessionId) -> Result<impl Fn(&Session) -> bool + use<>> {
        let chains = self.store.read(|tx| {
            Overseer::active(tx, overseer)?;
            chains_giving(tx, overseer, &[Capability::Observe])
        })?;
        if chains.is_empty() {
            return Err(Need::Scope(Capability::Observe).refusal("any session"));
        }
        Ok(move |session: &Session| chains.iter().any(|chain| is_member(chain, session)))
    }
}

pub(super) fn may_drive(
    tx: &Transaction,
    overseer: &SessionId,
    target: &SessionId,
) -> Result<bool> {
    Ok(Link::between(tx, overseer, target)?.is_some()
        || scope_for(tx, overseer, &Session::load(tx, target)?, &[Capability::Control])?.is_some())
}

/// Through itself or whoever made it, an overseer could approve its own commands or get a wider scope.
fn check_direction(overseer: &Session, target: &Session, capability: Capability) -> Result<()> {
    use Capability::{Observe, Organize, Spawn};
    if overseer.is_at_or_below(&target.id) && !matches!(capability, Observe | Organize | Spawn) {
        Err(Error::Denied(format!("no scope gives {capability} over you, or one above you")))
    } else {
        Ok(())
    }
}

/// Prefers a scope that has not reached a limit.
fn scope_for(
    tx: &Transaction,
    holder: &SessionId,
    target: &Session,
    capabilities: &[Capability],
) -> Result<Option<String>> {
    let chains = chains_giving(tx, holder, capabilities)?;
    let fitting = chains.into_iter().filter(|chain| is_member(chain, target));
    let best = fitting.min_by_key(|chain| chain.iter().any(is_used_up));
    Ok(best.and_then(|chain| Some(chain.into_iter().next()?.scope_id)))
}

/// Each chain is a scope, followed by the scopes above it.
fn chains_giving(
    tx: &Transaction,
    holder: &SessionId,
    capabilities: &[Capability],
) -> Result<Vec<Vec<Delegation>>> {
    let held = Delegation::held_by(tx, holder)?;
    let gives_all = |scope: &&Delegation| capabilities.iter().all(|it| scope.gives(*it));
    held.iter().filter(gives_all).map(|scope| scope.chain(tx)).collect()
}

/// A tree may grow out of the workspace that it was in when it was passed on, so every scope in the
/// chain must cover the session.
fn is_member(chain: &[Delegation], session: &Session) -> bool {
    chain.iter().all(|scope| scope.grant.coverage.has(session))
}

impl Need {
    fn refusal(self, named: &str) -> Error {
        let named = cairn_repo::truncate(named, 60);
        let ask = "session_admin op request_scope asks the user for one";
        Error::Denied(match self {
            Self::Link => format!("you have no link to `{named}`"),
            Self::Lane => format!("`{named}` is no lane of yours"),
            Self::LinkOr(capability) => format!(
                "you have no link to `{named}`, and no scope that gives {capability} over it; the user links it with `cairn sessions link`, and {ask}"
            ),
            Self::Scope(capability) => {
                format!("no scope of yours gives {capability} over `{named}`; {ask}")
            }
        })
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link(Link { lane: Some(name), .. }) => write!(out, "lane {name}"),
            Self::Link(_) => out.write_str("link"),
            Self::Scope(id) => write!(out, "scope {id}"),
        }
    }
}
