//! Shares a run's caps among its workers, also while the user's machine is away.
//!
//! Each attempt at an item may spend only what it has been granted, and asks for more as it goes.

use std::{
    array,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};

/// A grant is this fraction of what is left, so that many workers can hold one at once.
const SHARES: u64 = 32;
const MICRODOLLARS: f64 = 1e6;

/// Tokens, and millionths of a dollar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount(pub [u64; 2]);

/// An amount for each attempt, by its id.
pub type Accounts = BTreeMap<String, Amount>;

#[derive(Default)]
pub struct Ledger {
    cap: Amount,
    spent: Accounts,
    /// The most that each running attempt may spend in all.
    granted: Accounts,
    waiting: BTreeSet<String>,
}

/// From the run: what all of its items may spend, and what it knows them to have spent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Caps {
    pub cap: Amount,
    pub spent: Accounts,
}

/// From a worker: what the attempts at one item have spent. All but `asking` have ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spending {
    pub spent: Accounts,
    pub asking: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Allowance {
    Granted(Amount),
    /// All that is left has been granted to others, who may not need it.
    Waiting,
    UsedUp,
}

impl Amount {
    /// A limit that nothing reaches.
    pub const UNLIMITED: u64 = u64::MAX;

    pub fn new(tokens: usize, dollars: Option<f64>) -> Self {
        Self([tokens as u64, (dollars.unwrap_or(0.0) * MICRODOLLARS).round() as u64])
    }

    pub fn tokens(self) -> usize {
        self.0[0] as usize
    }

    /// `None` if no price is known, or there is no limit.
    pub fn dollars(self) -> Option<f64> {
        let is_sum = (1..Self::UNLIMITED).contains(&self.0[1]);
        is_sum.then(|| self.0[1] as f64 / MICRODOLLARS)
    }

    pub fn plus(self, other: Self) -> Self {
        self.each(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.each(
            other,
            |own, other| if own == Self::UNLIMITED { own } else { own.saturating_sub(other) },
        )
    }

    /// Whether the tokens or the dollars are at least those of `limit`.
    pub fn reaches(self, limit: Self) -> bool {
        limit.minus(self).0.contains(&0)
    }

    pub fn total(accounts: &Accounts) -> Self {
        accounts.values().fold(Self::default(), |sum, it| sum.plus(*it))
    }

    pub(crate) fn each(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(array::from_fn(|at| combine(self.0[at], other.0[at])))
    }
}

/// Takes the higher figure for each attempt, so that a report may come late or twice.
pub fn merge_accounts(accounts: &mut Accounts, news: &Accounts) {
    for (attempt, amount) in news {
        let known = accounts.entry(attempt.clone()).or_default();
        *known = known.each(*amount, u64::max);
    }
}

impl Ledger {
    pub fn set_caps(&mut self, caps: &Caps) {
        self.cap = caps.cap;
        merge_accounts(&mut self.spent, &caps.spent);
        self.grant();
    }

    pub fn note(&mut self, Spending { spent, asking }: &Spending) {
        merge_accounts(&mut self.spent, spent);
        for ended in spent.keys().filter(|it| Some(*it) != asking.as_ref()) {
            self.granted.remove(ended);
            self.waiting.remove(ended);
        }
        self.waiting.extend(asking.clone());
        self.grant();
    }

    /// `None` for an attempt that has not asked, as after Temporal has lost its data.
    pub fn allowance(&self, attempt: &str) -> Option<Allowance> {
        if !self.waiting.contains(attempt) {
            self.granted.get(attempt).copied().map(Allowance::Granted)
        } else if Amount::total(&self.spent).reaches(self.cap) {
            Some(Allowance::UsedUp)
        } else {
            Some(Allowance::Waiting)
        }
    }

    fn grant(&mut self) {
        let mut promised = self.spent.clone();
        merge_accounts(&mut promised, &self.granted);
        let mut total = Amount::total(&promised);
        while !total.reaches(self.cap)
            && let Some(attempt) = self.waiting.pop_first()
        {
            let share =
                |left: u64| if left == Amount::UNLIMITED { left } else { left.div_ceil(SHARES) };
            let share = Amount(self.cap.minus(total).0.map(share));
            let [spent, before] =
                [&self.spent, &promised].map(|it| it.get(&attempt).copied().unwrap_or_default());
            // A grant is never taken back, since the attempt may be spending it.
            let granted = before.each(spent.plus(share), u64::max);
            total = total.plus(granted.minus(before));
            self.granted.insert(attempt, granted);
        }
    }
}
