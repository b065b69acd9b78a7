//! When an idle overseer is woken, and when that has gone on for long enough.

use std::{
    fmt,
    time::{Duration, Instant},
};

use cairn_store::Transaction;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Link, Overseer};
use crate::{Error, Result, Run, Session, SessionId, Sessions, Status, signals::STATUS_CHANGES};

/// How often the same round of sessions may wake each other in a row.
const MAX_ROUNDS: usize = 6;
const MAX_SESSIONS_IN_ROUND: usize = 8;
/// Stands in a trail for a wake that no session caused.
const TIMER: &str = "the idle timer";

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WakeSettings {
    pub auto_wake: bool,
    #[schemars(range(max = 86_400))]
    pub min_interval_seconds: u32,
    /// 0 for no timer.
    #[schemars(range(max = 604_800))]
    pub idle_seconds: u32,
    #[schemars(range(min = 1))]
    pub automatic_turns: usize,
    #[schemars(range(min = 1))]
    pub automatic_tokens: usize,
}

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Snooze {
    /// In milliseconds since 1970.
    pub until: i64,
}

#[derive(Default)]
pub(crate) struct Schedule {
    /// The overseers that are to be woken now.
    pub(crate) due: Vec<SessionId>,
    pub(crate) next: Option<Instant>,
}

impl Default for WakeSettings {
    fn default() -> Self {
        Self {
            auto_wake: true,
            min_interval_seconds: 2,
            idle_seconds: 0,
            automatic_turns: 30,
            automatic_tokens: 3_000_000,
        }
    }
}

impl Overseer {
    pub(super) fn is_woken_by(&self, link: &Link) -> bool {
        link.auto_wake.unwrap_or(self.waking.auto_wake)
    }

    /// Returns when that link's news wakes the overseer. A request for attention passes any snooze
    /// or switch.
    pub(super) fn wake_time(&self, link: &Link) -> Option<i64> {
        let earliest = after(self.woken_at, self.waking.min_interval_seconds);
        match link.has_news() {
            true if link.attention.is_some() => Some(earliest),
            true if self.is_woken_by(link) => {
                Some(earliest.max(self.snooze.until).max(link.snooze.until))
            }
            _ => None,
        }
    }

    /// Whether the link's news wakes the overseer with no snooze in the way.
    pub(super) fn wakes_soon_for(&self, link: &Link) -> bool {
        let soon = after(now_ms(), self.waking.min_interval_seconds);
        self.wake_time(link).is_some_and(|time| time <= soon)
    }

    fn next_wake(&self, links: &[Link]) -> Option<i64> {
        let WakeSettings { idle_seconds, min_interval_seconds, .. } = self.waking;
        let timer = (idle_seconds > 0 && !links.is_empty()).then(|| {
            let earliest = after(self.woken_at, min_interval_seconds).max(self.snooze.until);
            after(self.rested_at, idle_seconds).max(earliest)
        });
        links.iter().filter_map(|link| self.wake_time(link)).chain(timer).min()
    }

    /// Returns a message for the user, if the overseer has spent all that it may without them.
    pub(crate) fn reached_automatic_tokens(&self) -> Option<String> {
        let most = self.waking.automatic_tokens;
        (self.automatic_tokens >= most)
            .then(|| self.pause(&format!("it has used its {most} tokens of automatic turns")))
    }

    fn pause(&self, why: &str) -> String {
        format!("{why}; `cairn sessions resume {}` allows as much again", self.session_id)
    }
}

impl fmt::Display for WakeSettings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            auto_wake,
            min_interval_seconds,
            idle_seconds,
            automatic_turns,
            automatic_tokens,
        } = self;
        let updates = if *auto_wake { "updates wake it" } else { "updates do not wake it" };
        write!(
            out,
            "{updates}, {min_interval_seconds} s between wakes, idle timer {idle_seconds} s, "
        )?;
        write!(out, "at most {automatic_turns} automatic turns and {automatic_tokens} tokens")
    }
}

impl Snooze {
    pub fn set(&mut self, seconds: u32) {
        self.until = if seconds == 0 { 0 } else { after(now_ms(), seconds) };
    }

    pub fn extend(&mut self, seconds: u32) {
        self.until = self.until.max(after(now_ms(), seconds));
    }

    pub fn seconds_left(self) -> u64 {
        (self.until - now_ms()).max(0).unsigned_abs().div_ceil(1000)
    }
}

impl Sessions {
    /// Calls `wake` for each overseer whose time has come, until the engine closes. It should
    /// deliver a message with [`super::Cause::Wake`].
    pub fn keep_waking<E>(&self, wake: impl Fn(&SessionId) -> std::result::Result<(), E>) {
        let news = self.signals.subscribe(vec![STATUS_CHANGES.to_owned()]);
        let retry = || Some(Instant::now() + Duration::from_secs(1));
        while self.closing.check().is_ok() {
            let Ok(Schedule { due, mut next }) = self.schedule() else {
                news.wait(retry());
                continue;
            };
            for id in &due {
                if wake(id).is_err() {
                    next = retry();
                }
            }
            news.wait(next);
        }
    }

    pub(crate) fn schedule(&self) -> Result<Schedule> {
        self.store.read(|tx| {
            let mut schedule = Schedule::default();
            let mut waits = Vec::new();
            for overseer in Overseer::all(tx)? {
                if !self.can_be_woken(tx, &overseer)? {
                    continue;
                }
                match overseer.next_wake(&Link::from(tx, &overseer.session_id)?) {
                    Some(time) if time <= now_ms() => schedule.due.push(overseer.session_id),
                    time => waits.extend(time.map(|it| (it - now_ms()).max(0).unsigned_abs())),
                }
            }
            schedule.next =
                waits.iter().min().map(|it| Instant::now() + Duration::from_millis(*it));
            Ok(schedule)
        })
    }

    pub fn change_overseer(
        &self,
        id: &SessionId,
        change: impl FnOnce(&mut Overseer),
    ) -> Result<()> {
        self.change_oversight(|tx| Overseer::active(tx, id).and(Overseer::change(tx, id, change)))
    }

    /// After a failure, a stop or a crash, an overseer waits for the user.
    pub(super) fn can_be_woken(&self, tx: &Transaction, overseer: &Overseer) -> Result<bool> {
        Ok(overseer.is_on
            && !overseer.is_held
            && self.run_of(&overseer.session_id).is_none()
            && Session::load(tx, &overseer.session_id)?.status == Status::Completed)
    }

    /// Returns the trail of the overseer's turn. Fails if the wake is no longer due.
    pub(super) fn begin_wake(&self, tx: &Transaction, session: &Session) -> Result<Vec<String>> {
        let overseer = Overseer::active(tx, &session.id)?;
        let links = Link::from(tx, &session.id)?;
        let has_come = |time: Option<i64>| time.is_some_and(|it| it <= now_ms());
        if !self.can_be_woken(tx, &overseer)? || !has_come(overseer.next_wake(&links)) {
            return Err(Error::Cancelled);
        }
        let wakers = links.iter().filter(|link| has_come(overseer.wake_time(link)));
        let trails = wakers.map(|link| Ok(trail_through(&Session::load(tx, &link.target)?)));
        let longest = trails.collect::<Result<Vec<_>>>()?.into_iter().max_by_key(Vec::len);
        Overseer { woken_at: now_ms(), ..overseer }.save(tx)?;
        Ok(longest.unwrap_or(vec![TIMER.to_owned()]))
    }
}

impl Run {
    /// Counts an overseer's turn that the user did not start. Returns a message for the user, if
    /// the overseer must pause instead.
    pub fn admit_turn(&self) -> Result<Option<String>> {
        self.sessions.store.write(|tx| {
            let trail = Session::load(tx, &self.id)?.backing.trail;
            let is_automatic = !trail.is_empty() && !tx.inbox(&self.id, false)?.is_empty();
            let Some(overseer) =
                Overseer::load(tx, &self.id)?.filter(|it| it.is_on && is_automatic)
            else {
                return Ok(None);
            };
            let most = overseer.waking.automatic_turns;
            let why = match repeated_round(&trail) {
                Some(round) => Some(overseer.pause(&format!(
                    "sessions {} have woken each other {MAX_ROUNDS} times in a row",
                    round.join(" and ")
                ))),
                None if overseer.automatic_turns >= most => {
                    Some(overseer.pause(&format!("it has taken its {most} automatic turns")))
                }
                None => overseer.reached_automatic_tokens(),
            };
            Overseer::change(tx, &self.id, |it| it.automatic_turns += usize::from(why.is_none()))?;
            Ok(why)
        })
    }
}

/// The trail of a session that this one wakes.
pub(super) fn trail_through(session: &Session) -> Vec<String> {
    let trail = &session.backing.trail;
    let kept = trail.len().saturating_sub(MAX_ROUNDS * MAX_SESSIONS_IN_ROUND);
    trail[kept..].iter().cloned().chain([session.id.to_string()]).collect()
}

fn repeated_round(trail: &[String]) -> Option<&[String]> {
    (2..=MAX_SESSIONS_IN_ROUND).find_map(|length| {
        let end = &trail[trail.len().checked_sub(length * MAX_ROUNDS)?..];
        end.chunks(length).all(|it| *it == end[..length]).then(|| &end[..length])
    })
}

fn after(time: i64, seconds: u32) -> i64 {
    time + i64::from(seconds) * 1000
}

/// In milliseconds since 1970.
pub(super) fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
