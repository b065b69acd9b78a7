//! Overseer mode: who may have it, and what ends it. The record is stored, so its serialised form
//! must stay readable.

use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{
    Delegation, Entry, Snooze, THE_USER, USER, WakeSettings, parse_all, parse_any, waking,
};
use crate::{CAIRN_SENDER, Error, Event, Result, RunState, Session, SessionId, Sessions};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Overseer {
    pub session_id: SessionId,
    pub is_on: bool,
    pub why_off: Option<String>,
    pub waking: WakeSettings,
    pub snooze: Snooze,
    /// The user has stopped the overseer, so nothing wakes it automatically.
    pub is_held: bool,
    /// The lanes that were stopped with it.
    pub stopped: Vec<SessionId>,
    /// Counted since the user last spoke to the overseer.
    pub automatic_turns: usize,
    pub automatic_tokens: usize,
    /// In milliseconds since 1970.
    pub woken_at: i64,
    pub rested_at: i64,
    /// What other sessions have spent on work that the overseer gave them.
    pub delegated_tokens: usize,
    pub delegated_cost: Option<f64>,
}

impl Overseer {
    /// Also finds an overseer whose mode has ended.
    pub(crate) fn load(tx: &Transaction, id: &SessionId) -> Result<Option<Self>> {
        parse_any(tx.overseer(id)?)
    }

    /// Does nothing for a session that has never been an overseer.
    pub(super) fn change(
        tx: &Transaction,
        id: &SessionId,
        change: impl FnOnce(&mut Self),
    ) -> Result<()> {
        let Some(mut overseer) = Self::load(tx, id)? else { return Ok(()) };
        change(&mut overseer);
        overseer.save(tx)
    }

    pub(super) fn save(&self, tx: &Transaction) -> Result<()> {
        Ok(tx.save_overseer(&self.session_id, self.is_on, &serde_json::to_string(self)?)?)
    }

    pub(super) fn all(tx: &Transaction) -> Result<Vec<Self>> {
        parse_all(tx.overseers_that_are_on()?)
    }

    pub(super) fn is_on(tx: &Transaction, id: &SessionId) -> Result<bool> {
        Ok(Self::load(tx, id)?.is_some_and(|it| it.is_on))
    }

    pub(super) fn active(tx: &Transaction, id: &SessionId) -> Result<Self> {
        let ended = match Self::load(tx, id)? {
            Some(overseer) if overseer.is_on => return Ok(overseer),
            other => other.and_then(|it| it.why_off).map(|why| format!(" any more, since {why}")),
        };
        Err(Error::Denied(format!(
            "session {id} is not an overseer{}; only the user turns that on, with `cairn sessions oversee {id}`",
            ended.unwrap_or_default()
        )))
    }

    /// Fails unless the user has turned this overseer on.
    pub(super) fn top(tx: &Transaction, id: &SessionId) -> Result<()> {
        Self::active(tx, id)?;
        Session::load(tx, id)?.makers.last().map_or(Ok(()), |maker| {
            Err(Error::Denied(format!(
                "session {id} is a nested overseer, so it has only what session {maker} passes on"
            )))
        })
    }

    /// An overseer that has had wake settings before keeps them.
    pub(crate) fn begin(
        tx: &Transaction,
        id: &SessionId,
        by: &str,
        waking: WakeSettings,
    ) -> Result<()> {
        let before = Self::load(tx, id)?;
        if before.as_ref().is_some_and(|it| it.is_on) {
            return Ok(());
        }
        let before =
            before.unwrap_or(Self { session_id: id.to_owned(), waking, ..Self::default() });
        Self { is_on: true, why_off: None, rested_at: waking::now_ms(), ..before }.save(tx)?;
        Entry::of(by, "oversee", id, "on").save(tx)?;
        Event::Notice { text: "Overseer mode is on".to_owned() }.append(tx, id)
    }

    /// The overseer's scopes end. Its other links stay, and are of no use until the mode is on
    /// again.
    pub(crate) fn end(tx: &Transaction, id: &SessionId, why: &str) -> Result<()> {
        let Some(overseer) = Self::load(tx, id)?.filter(|it| it.is_on) else { return Ok(()) };
        Self { is_on: false, why_off: Some(why.to_owned()), ..overseer }.save(tx)?;
        Entry::of(CAIRN_SENDER, "oversee", id, format!("off, since {why}")).save(tx)?;
        for scope in Delegation::held_by(tx, id)? {
            Delegation::release(tx, &scope.scope_id, CAIRN_SENDER)?;
        }
        Event::Notice { text: format!("Overseer mode has ended, since {why}") }.append(tx, id)
    }
}

impl Sessions {
    /// `None` unless the session's overseer mode is on.
    pub fn overseer(&self, id: &SessionId) -> Result<Option<Overseer>> {
        Ok(self.store.read(|tx| Overseer::load(tx, id))?.filter(|it| it.is_on))
    }

    /// Fails with the reason unless the session is an overseer.
    pub fn check_overseer(&self, id: &SessionId) -> Result<Overseer> {
        self.store.read(|tx| Overseer::active(tx, id))
    }

    /// Fails unless the session is an overseer that the user has turned on.
    pub fn check_top_overseer(&self, id: &SessionId) -> Result<()> {
        self.store.read(|tx| Overseer::top(tx, id))
    }

    /// Turns overseer mode on, for the user.
    pub fn begin_overseeing(&self, session: &Session, waking: WakeSettings) -> Result<()> {
        if let Some(why) = why_ineligible(session) {
            return Err(Error::Denied(format!("session {} cannot oversee: {why}", session.id)));
        }
        self.change_oversight(|tx| Overseer::begin(tx, &session.id, THE_USER, waking))?;
        // The session's agent needs the overseer's tools now.
        self.ask_to_pause(&session.id);
        Ok(())
    }

    /// Ends overseer mode for that session, or else for all.
    pub fn end_overseeing(&self, id: Option<&SessionId>, why: &str) -> Result<()> {
        self.change_oversight(|tx| {
            for Overseer { session_id, .. } in Overseer::all(tx)? {
                if id.is_none_or(|id| *id == session_id) {
                    Overseer::end(tx, &session_id, why)?;
                }
            }
            Ok(())
        })
    }

    /// Returns the change's error, if it has one, and stores nothing either way.
    pub(super) fn dry_run<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<()> {
        let tried = self.store.write(|tx| change(tx).and(Err(Error::Cancelled)));
        if matches!(tried, Err(Error::Cancelled)) { Ok(()) } else { tried }
    }

    /// A change of oversight may matter to any waiting thread, so this wakes them all.
    pub(crate) fn change_oversight<T>(
        &self,
        change: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        self.store.write_durably(change).inspect(|_| self.wake_all())
    }
}

fn why_ineligible(session: &Session) -> Option<String> {
    let fork = format!("`cairn sessions fork {}` gives you a copy of your own", session.id);
    Some(match (session.parent(), session.makers.last()) {
        (Some(parent), _) => format!("it is a child of session {parent}; {fork}"),
        (_, Some(maker)) => format!("overseer {maker} made it; {fork}"),
        _ if session.starter != USER => {
            format!("{} started it; {fork}", session.starter.lines().next().unwrap_or_default())
        }
        _ if session.has_run(RunState::Open) => "its workflow has not finished".to_owned(),
        _ if session.model.is_empty() => {
            format!(
                "it has no model; `cairn sessions set {} --model MODEL` gives it one",
                session.id
            )
        }
        _ => return None,
    })
}
