//! The sessions that an overseer makes: making and retiring them, and stopping them with it.

use std::collections::BTreeSet;

use cairn_store::Transaction;

use super::{Delegation, Link, Overseer, Usage, reserve, scopes_behind};
use crate::{Error, Result, Session, SessionId, Sessions, State, Status, session::now};

const MAX_LANES: usize = 12;

impl Link {
    pub(super) fn is_lane_named(&self, name: &str) -> bool {
        self.lane.as_ref().is_some_and(|own| own.to_lowercase() == name.trim().to_lowercase())
    }
}

impl Session {
    /// Marks a top-level session as made by `maker`, under `scope` if that needs one.
    pub fn make_lane_of(&mut self, maker: &Self, scope: Option<&String>) {
        self.makers = maker.makers.iter().chain([&maker.id]).cloned().collect();
        self.scopes = maker.scopes.iter().chain(scope).cloned().collect();
    }
}

impl Sessions {
    /// Finds the lane that `maker` has made with that key, or else has under that name.
    pub fn known_lane(
        &self,
        maker: &SessionId,
        name: &str,
        key: Option<&str>,
    ) -> Result<Option<SessionId>> {
        self.store.read(|tx| known_lane(tx, maker, name, key))
    }

    /// Checks the limits ahead of slow work, such as making the lane's worktree.
    pub fn check_room_for_lane(&self, lane: &Session) -> Result<()> {
        self.dry_run(|tx| self.reserve_lane(tx, lane))
    }

    /// Stores the lane, linked to its maker. With `source`, it is a fork of that session.
    pub fn add_lane(
        &self,
        mut lane: Session,
        scope: Option<String>,
        key: Option<&str>,
        source: Option<&SessionId>,
    ) -> Result<Session> {
        let maker = lane.maker();
        let past = source.map(|id| self.events(id, 0, u32::MAX)).transpose()?;
        (lane.status, lane.created_at) = (Status::Completed, now());
        self.change_oversight(|tx| {
            if known_lane(tx, &maker, &lane.name, key)?.is_some() {
                return Err(Error::Denied(format!("lane {} has just been made", lane.name)));
            }
            if let Some(id) = &scope {
                Delegation::check_is_live(tx, id)?;
            }
            self.reserve_lane(tx, &lane)?;
            match source.zip(past) {
                Some((source, past)) => lane.save_as_fork(tx, source, &past)?,
                None => lane.save(tx)?,
            }
            if let Some(key) = key {
                tx.add_receipt(&maker, &lane_key(key), &lane.id)?;
            }
            let (target, name) = (lane.id.clone(), Some(lane.name.clone()));
            Link { overseer: maker.clone(), target, lane: name, scope, ..Link::default() }
                .begin(tx, &maker)
        })?;
        Ok(lane)
    }

    /// Ends the links to `target` of the overseer and of those that it has made.
    pub fn release(&self, overseer: &SessionId, target: &SessionId) -> Result<Vec<Link>> {
        self.change_oversight(|tx| release(tx, overseer, target))
    }

    /// Releases the target, if it is inactive, and marks it as retired. Its conversation and its
    /// worktree stay.
    pub fn retire(&self, overseer: &SessionId, target: &Session) -> Result<()> {
        let _transitions = self.lock_transitions();
        self.change_oversight(|tx| {
            let report = self.describe(tx, Session::load(tx, &target.id)?)?;
            let is_active = self.runs().iter().any(|run| run.is_at_or_below(&target.id))
                || !report.queued.is_empty()
                || report.state == State::WaitingForInput
                || report.expects_more();
            if is_active {
                return Err(Error::Busy(target.id.clone()));
            }
            release(tx, overseer, &target.id)?;
            Session::change(tx, &target.id, |it| it.is_retired = true).map(drop)
        })
    }

    /// Stops the session and all that it has made, for the user. None of them then wakes by itself.
    pub fn stop_with_lanes(&self, session: &Session) -> Result<()> {
        let open = self.store.write(|tx| {
            let mut open = self.lanes_below(tx, &session.id)?;
            for held in open.iter().chain([session]) {
                Overseer::change(tx, &held.id, |it| it.is_held = true)?;
            }
            open.retain(|it| it.status.is_open());
            let ids = open.iter().map(|it| it.id.clone());
            Overseer::change(tx, &session.id, |it| it.stopped.extend(ids))?;
            Ok::<_, Error>(open)
        })?;
        self.stop(session)?;
        // The overseer may have started more lanes before it ended.
        let later = self.store.read(|tx| self.lanes_below(tx, &session.id))?;
        let later = later.into_iter().filter(|it| self.run_of(&it.id).is_some());
        for lane in open.into_iter().chain(later) {
            self.stop(&lane)?;
        }
        Ok(())
    }

    /// Returns the lanes that go on when the user resumes their overseer, and ends the hold on all
    /// of them.
    pub fn lanes_to_resume(&self, overseer: &SessionId) -> Result<Vec<Session>> {
        let _transitions = self.pause_transitions();
        self.store.write(|tx| {
            let mut lanes = self.lanes_below(tx, overseer)?;
            let mut stopped = Vec::new();
            for id in lanes.iter().map(|it| &it.id).chain([overseer]) {
                Overseer::change(tx, id, |it| {
                    stopped.append(&mut it.stopped);
                    (it.is_held, it.automatic_turns, it.automatic_tokens) = (false, 0, 0);
                })?;
            }
            lanes.retain(|it| {
                self.run_of(&it.id).is_none()
                    && (it.status.is_open()
                        || it.status == Status::Cancelled && stopped.contains(&it.id))
            });
            Ok(lanes)
        })
    }

    /// Returns the overseer's lanes at any depth, including unlinked ones that are still running.
    fn lanes_below(&self, tx: &Transaction, overseer: &SessionId) -> Result<Vec<Session>> {
        let mut waiting = vec![overseer.to_owned()];
        let mut ids = BTreeSet::new();
        while let Some(id) = waiting.pop() {
            let lanes = Link::from(tx, &id)?.into_iter().filter(|it| it.lane.is_some());
            waiting.extend(lanes.map(|it| it.target).filter(|it| ids.insert(it.clone())));
        }
        let runs = self.runs().into_iter().filter(|run| run.makers.iter().any(|it| it == overseer));
        ids.extend(runs.map(|run| run.tree.clone()));
        ids.iter().map(|id| Session::load(tx, id)).collect()
    }

    /// A running lane counts even if it has been unlinked.
    fn reserve_lane(&self, tx: &Transaction, lane: &Session) -> Result<()> {
        let maker = &lane.maker();
        Overseer::active(tx, maker)?;
        let linked = Link::from(tx, maker)?.into_iter().filter(|it| it.lane.is_some());
        let at_work = self.runs().into_iter().filter(|run| run.makers == lane.makers);
        let lanes: BTreeSet<SessionId> =
            linked.map(|it| it.target).chain(at_work.map(|run| run.tree.clone())).collect();
        if lanes.len() >= MAX_LANES {
            return Err(Error::Denied(format!(
                "an overseer may have {MAX_LANES} lanes at most; retire one first"
            )));
        }
        let scopes = [scopes_behind(tx, &Session::load(tx, maker)?)?, lane.scopes.clone()].concat();
        reserve(tx, &scopes, Usage { sessions: 1, ..Usage::default() }, lane.depth())
    }
}

fn known_lane(
    tx: &Transaction,
    maker: &SessionId,
    name: &str,
    key: Option<&str>,
) -> Result<Option<SessionId>> {
    let by_key = key.map(|key| tx.receipt(maker, &lane_key(key))).transpose()?.flatten();
    let by_name = Link::from(tx, maker)?.into_iter().find(|it| it.is_lane_named(name));
    Ok(by_key.map(SessionId::new).or(by_name.map(|it| it.target)))
}

fn lane_key(key: &str) -> String {
    format!("lane {key}")
}

fn release(tx: &Transaction, overseer: &SessionId, target: &SessionId) -> Result<Vec<Link>> {
    let mut ended = Vec::new();
    for link in Link::to(tx, target)? {
        if Session::load(tx, &link.overseer)?.is_at_or_below(overseer) {
            link.end(tx, overseer)?;
            ended.push(link);
        }
    }
    Ok(ended)
}
