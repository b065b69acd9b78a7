//! Why a session is woken, and whose limits its work counts against.

use std::collections::BTreeSet;

use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{
    Authorization, Delegation, OVERSEER_SENDER, Overseer, authorization::may_drive, waking,
};
use crate::{Error, Event, Input, Result, Session, SessionId, Sessions, Status, caps::add_costs};

#[derive(Default)]
pub enum Cause {
    User,
    /// The session's parent, or the client that started it.
    #[default]
    Starter,
    Overseer(OverseerRequest),
    /// The session is an overseer that is due to wake.
    Wake,
}

/// An input that an overseer sends.
pub struct OverseerRequest {
    sender: SessionId,
    backing: Backing,
    /// An idempotency key, and a digest of what is sent under it.
    receipt: Option<(String, String)>,
}

/// What is behind a session's present work, unless that is the user. It is stored, so its
/// serialised form must stay readable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Backing {
    /// The sessions that have woken each other up to this one, in order. The first may be a timer.
    pub trail: Vec<String>,
    /// The overseers whose caps the work counts against.
    pub overseers: Vec<SessionId>,
    pub scopes: Vec<String>,
}

/// All that a session's spending counts against, beside its own tree's cap.
pub(crate) struct Accounts {
    pub(crate) overseers: Vec<Overseer>,
    pub(crate) scopes: Vec<Delegation>,
}

impl OverseerRequest {
    pub fn new(
        sender: &Session,
        authorization: &Authorization,
        receipt: Option<(String, String)>,
    ) -> Self {
        let own = &sender.backing;
        let overseers = own.overseers.iter().chain(&sender.makers).chain([&sender.id]);

        let scopes = own.scopes.iter().chain(&sender.scopes).chain(authorization.scope());
        let backing = Backing {
            trail: waking::trail_through(sender),
            overseers: Vec::from_iter(BTreeSet::from_iter(overseers.cloned())),
            scopes: Vec::from_iter(BTreeSet::from_iter(scopes.cloned())),
        };
        Self { sender: sender.id.clone(), backing, receipt }
    }
}

impl Cause {
    /// Fails if this is a repeat of an earlier request.
    pub(crate) fn check_is_new(&self, tx: &Transaction) -> Result<()> {
        let Self::Overseer(OverseerRequest { sender, receipt: Some((key, digest)), .. }) = self
        else {
            return Ok(());
        };
        let earlier = tx.receipt(sender, key)?;
        earlier.map_or(Ok(()), |it| Err(Error::AlreadySent { is_same: it == *digest }))
    }
}

impl Accounts {
    pub(crate) fn of(tx: &Transaction, session: &Session) -> Result<Self> {
        let above = session.ancestors.iter().map(|id| Session::load(tx, id));
        let mut overseers = session.makers.clone();
        let mut scopes = Vec::new();
        for one in above.collect::<Result<Vec<_>>>()?.iter().chain([session]) {
            overseers.extend_from_slice(&one.backing.overseers);
            scopes.extend(one.scopes.iter().chain(&one.backing.scopes).cloned());
        }
        overseers.sort();
        overseers.dedup();
        overseers.retain(|id| id != session.tree());
        let overseers = overseers.iter().filter_map(|id| Overseer::load(tx, id).transpose());
        Ok(Self {
            overseers: overseers.collect::<Result<_>>()?,
            scopes: Delegation::with_parents(tx, &scopes)?,
        })
    }
}

/// Returns the scopes that count what the session makes: its own, and those of whoever gave it its
/// work.
pub(crate) fn scopes_behind(tx: &Transaction, session: &Session) -> Result<Vec<String>> {
    Ok(Accounts::of(tx, session)?.scopes.into_iter().map(|it| it.scope_id).collect())
}

/// Runs `take_back`, by which the user revokes authority, and drops the queued messages that rested
/// on it.
pub(super) fn dropping_unauthorized<T>(
    tx: &Transaction,
    take_back: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut authorized = Vec::new();
    for (row, target, body) in tx.all_queued()? {
        if let Event::Message { from, text, .. } = serde_json::from_str(&body)?
            && let Some((OVERSEER_SENDER, sender)) = from.split_once(' ')
        {
            let (sender, target) = (SessionId::new(sender), SessionId::new(target));
            if may_drive(tx, &sender, &target)? {
                authorized.push((row, sender, target, text));
            }
        }
    }
    let outcome = take_back()?;
    for (row, sender, target, text) in authorized {
        if !may_drive(tx, &sender, &target)? {
            tx.unqueue(row)?;
            let text = format!("overseer {sender} lost its authority before this was read: {text}");
            Event::Warning { text }.append(tx, &target)?;
        }
    }
    Ok(outcome)
}

/// Adds what the session has just spent to its overseers and scopes.
pub(crate) fn charge(
    tx: &Transaction,
    session: &Session,
    tokens: usize,
    cost: Option<f64>,
) -> Result<()> {
    let Accounts { overseers, scopes } = Accounts::of(tx, session)?;
    for mut overseer in overseers {
        overseer.delegated_tokens += tokens;
        overseer.delegated_cost = add_costs(overseer.delegated_cost, cost);
        overseer.save(tx)?;
    }
    for mut scope in scopes {
        scope.used.tokens += tokens;
        scope.save(tx)?;
    }
    if Session::load(tx, session.tree())?.backing.trail.is_empty() {
        Ok(())
    } else {
        Overseer::change(tx, session.tree(), |it| it.automatic_tokens += tokens)
    }
}

impl Sessions {
    /// Call this before `input` is stored. After an error, it must not be stored.
    pub(crate) fn note_cause(
        &self,
        tx: &Transaction,
        session: &Session,
        cause: &Cause,
        input: &Input,
    ) -> Result<()> {
        let id = &session.id;
        let mut backing = session.backing.clone();
        // What a limit has paused, the user takes on by resuming it.
        let is_taken_over = self.run_of(id).is_none()
            && (!matches!(input, Input::Resume) || session.status == Status::WaitingForInput);
        match (cause, input) {
            (Cause::User | Cause::Starter, Input::Response { .. } | Input::Compact) => {
                return Ok(());
            }
            (Cause::User | Cause::Starter, _) if is_taken_over => backing = Backing::default(),
            (Cause::User | Cause::Starter, _) => backing.trail.clear(),
            (Cause::Overseer(OverseerRequest { sender, backing: new, receipt }), _) => {
                if let Some((key, digest)) = receipt {
                    tx.add_receipt(sender, key, digest)?;
                }
                // Any number of answers in one turn is no loop.
                let is_answer = matches!(input, Input::Response { .. });
                let trail = if is_answer { backing.trail } else { new.trail.clone() };
                backing = Backing { trail, ..new.clone() };
                let backed = Session { backing: backing.clone(), ..session.clone() };
                if let Some(why) = self.cap_reached_in(tx, &backed)? {
                    return Err(Error::Denied(format!("session {id} may spend no more: {why}")));
                }
            }
            (Cause::Wake, _) => backing.trail = self.begin_wake(tx, session)?,
        }
        Overseer::change(tx, id, |overseer| {
            overseer.is_held = false;
            if matches!(cause, Cause::User) {
                (overseer.automatic_turns, overseer.automatic_tokens) = (0, 0);
            }
        })?;
        Session::change(tx, id, |it| (it.backing, it.is_retired) = (backing, false)).map(drop)
    }
}
