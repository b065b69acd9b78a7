//! Links, from an overseer to one other session. They are stored, so their serialised form must
//! stay readable.

use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{
    Delegation, Entry, Overseer, Snooze, THE_USER, parse_all, parse_any,
    request::dropping_unauthorized,
};
use crate::{Error, Event, Result, Session, SessionId, Sessions};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    pub overseer: SessionId,
    pub target: SessionId,
    /// The target's name as a lane, if the overseer made it.
    pub lane: Option<String>,
    /// The link ends with this scope, and counts against it.
    pub scope: Option<String>,
    /// Overrides the overseer's setting.
    pub auto_wake: Option<bool>,
    pub snooze: Snooze,
    /// How many updates there have been, and how many of them the overseer has been given, and
    /// has handled. An update says only that something happened, so any number become one.
    pub raised: u64,
    pub given: u64,
    pub handled: u64,
    /// The target's words, if it has asked for attention since the overseer was last given any.
    pub attention: Option<String>,
}

impl Link {
    pub fn new_updates(&self) -> u64 {
        self.raised - self.handled
    }

    pub fn has_news(&self) -> bool {
        self.raised > self.given
    }

    pub(super) fn between(
        tx: &Transaction,
        overseer: &SessionId,
        target: &SessionId,
    ) -> Result<Option<Self>> {
        parse_any(tx.link([overseer, target])?)
    }

    pub(super) fn from(tx: &Transaction, overseer: &SessionId) -> Result<Vec<Self>> {
        parse_all(tx.links_from(overseer)?)
    }

    pub(super) fn to(tx: &Transaction, target: &SessionId) -> Result<Vec<Self>> {
        parse_all(tx.links_to(target)?)
    }

    pub(super) fn save(&self, tx: &Transaction) -> Result<()> {
        let details = serde_json::to_string(self)?;
        Ok(tx.save_link([&self.overseer, &self.target], self.scope.as_deref(), &details)?)
    }

    pub(super) fn begin(&self, tx: &Transaction, actor: &str) -> Result<()> {
        self.save(tx)?;
        self.announce(tx, actor, "link", "now oversees")
    }

    pub(super) fn end(&self, tx: &Transaction, actor: &str) -> Result<()> {
        if Self::between(tx, &self.overseer, &self.target)?.is_none() {
            return Ok(());
        }
        tx.delete_link([&self.overseer, &self.target])?;
        self.announce(tx, actor, "unlink", "no longer oversees")?;
        match self.lane {
            Some(_) => Overseer::end(tx, &self.target, "it is no longer its maker's lane"),
            None => Ok(()),
        }
    }

    /// Logs the change in both sessions.
    fn announce(&self, tx: &Transaction, actor: &str, operation: &str, how: &str) -> Result<()> {
        let Self { overseer, target, .. } = self;
        let text = format!("Session {overseer} {how} session {target}");
        // An overseer's own call is in the log already.
        if actor != overseer.as_str() {
            let mut entry = Entry::of(actor, operation, target, &text);
            entry.overseer = Some(overseer.to_string());
            entry.save(tx)?;
        }
        for id in [overseer, target] {
            Event::Notice { text: text.clone() }.append(tx, id)?;
        }
        Ok(())
    }
}

impl Sessions {
    pub fn links_from(&self, overseer: &SessionId) -> Result<Vec<Link>> {
        self.store.read(|tx| Link::from(tx, overseer))
    }

    pub fn links_to(&self, target: &SessionId) -> Result<Vec<Link>> {
        self.store.read(|tx| Link::to(tx, target))
    }

    /// Fails if there can be no such link.
    pub fn check_link(&self, overseer: &Session, target: &Session) -> Result<()> {
        self.store.read(|tx| check_ends(tx, overseer, target))
    }

    /// With no `scope` the link is the user's decision, and lasts until it is unlinked.
    pub fn link(
        &self,
        (overseer, target): (&Session, &Session),
        scope: Option<String>,
        actor: &str,
    ) -> Result<Link> {
        let link = self.change_oversight(|tx| {
            check_ends(tx, overseer, target)?;
            if let Some(id) = &scope {
                Delegation::check_is_live(tx, id)?;
            }
            let Some(mut link) = Link::between(tx, &overseer.id, &target.id)? else {
                // A lane that the user links again is a lane again, unless its name has been taken.
                let is_own =
                    scope.is_none() && target.ancestors.is_empty() && target.maker() == overseer.id;
                let is_free =
                    Link::from(tx, &overseer.id)?.iter().all(|it| !it.is_lane_named(&target.name));
                let lane = (is_own && is_free).then(|| target.name.clone());
                let (overseer, target) = (overseer.id.clone(), target.id.clone());
                let link = Link { overseer, target, lane, scope, ..Link::default() };
                return link.begin(tx, actor).map(|()| link);
            };
            if scope.is_none() {
                link.scope = None;
            }
            link.save(tx).map(|()| link)
        })?;
        // The target's agent needs the link tool now.
        self.ask_to_pause(&target.id);
        Ok(link)
    }

    /// Ends the session's links, in either direction, for which `is_wanted` is true.
    pub fn unlink(
        &self,
        id: &SessionId,
        actor: &str,
        is_wanted: impl Fn(&Link) -> bool,
    ) -> Result<Vec<Link>> {
        self.change_oversight(|tx| {
            let mut links = [Link::from(tx, id)?, Link::to(tx, id)?].concat();
            links.retain(is_wanted);
            let end = || links.iter().try_for_each(|link| link.end(tx, actor));
            if actor == THE_USER { dropping_unauthorized(tx, end) } else { end() }.map(|()| links)
        })
    }

    /// Fails if there is no such link.
    pub fn change_link(&self, ends: [&SessionId; 2], change: impl FnOnce(&mut Link)) -> Result<()> {
        let [overseer, target] = ends;
        self.change_oversight(|tx| {
            let mut link = Link::between(tx, overseer, target)?.ok_or_else(|| {
                Error::Denied(format!("session {overseer} has no link to session {target}"))
            })?;
            change(&mut link);
            link.save(tx)
        })
    }
}

/// Ends the overseer mode and the links of a session that is about to be deleted.
pub(crate) fn end_oversight_of(tx: &Transaction, id: &SessionId) -> Result<()> {
    Overseer::end(tx, id, "it was deleted")?;
    let links = [Link::from(tx, id)?, Link::to(tx, id)?].concat();
    for link in &links {
        link.end(tx, crate::CAIRN_SENDER)?;
    }
    Ok(())
}

fn check_ends(tx: &Transaction, overseer: &Session, target: &Session) -> Result<()> {
    Overseer::active(tx, &overseer.id)?;
    if overseer.is_at_or_below(&target.id) {
        Err(Error::Denied("a session cannot oversee itself, or one above it".into()))
    } else {
        Ok(())
    }
}
