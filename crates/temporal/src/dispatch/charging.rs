//! Counts what the workers spend as the run's own, and tells them what it has left.

use std::time::{Duration, Instant};

use cairn_operation::{Result, run_journal::RunJournal};
use cairn_repo::locked;
use cairn_runs::outcome::Outcome;

use super::RunWorkers;
use crate::{
    budget::{Accounts, Amount, Caps, merge_accounts},
    server::Answer,
};

const CHARGED: &str = ":remote:charged";
/// How often the run's own spending is looked at.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Charges {
    charged: Accounts,
    /// When the cap was last worked out, and the tokens and whole cents that the workers were told.
    told: Option<(Instant, [u64; 2])>,
}

impl Charges {
    pub(super) fn load(journal: &RunJournal) -> Result<Self> {
        Ok(Self { charged: journal.get(CHARGED)?.unwrap_or_default(), told: None })
    }

    pub(super) fn forget_caps(&mut self) {
        self.told = None;
    }
}

impl RunWorkers {
    /// `spent` may have been charged already, wholly or in part.
    pub(super) fn charge(&self, spent: &Accounts) -> Result<()> {
        let charged = &mut locked(&self.charges).charged;
        let before = Amount::total(charged);
        merge_accounts(charged, spent);
        let more = Amount::total(charged).minus(before);
        if more != Amount::default() {
            self.run.spend(more.tokens(), more.dollars());
            self.journal.put(CHARGED, charged)?;
        }
        Ok(())
    }

    /// Tells the workers the cap for all items, if that has changed.
    pub(super) fn send_caps(&self, run: &str) -> Outcome<Answer<()>> {
        let mut charges = locked(&self.charges);
        if charges.told.is_some_and(|(at, _)| at.elapsed() < REVIEW_INTERVAL) {
            return Ok(Ok(()));
        }
        let cap = self.left_to_spend()?.plus(Amount::total(&charges.charged));
        // Dollars are rounded anew with each charge.
        let rough = [cap.0[0], cap.0[1] / 10_000];
        if charges.told.is_none_or(|(_, told)| told != rough) {
            let caps = Caps { cap, spent: charges.charged.clone() };
            // Other items must not wait for the lock while the server is away.
            drop(charges);
            if let Err(why) = self.wait(self.server.set_caps(run, caps))? {
                return Ok(Err(why));
            }
            charges = locked(&self.charges);
        }
        charges.told = Some((Instant::now(), rough));
        Ok(Ok(()))
    }

    fn left_to_spend(&self) -> Result<Amount> {
        let sessions = &self.run.sessions;
        let session = self.run.session()?;
        // An overseer's cap or a scope may be used up before the run's own.
        if sessions.reached_cap(&session)?.is_some() {
            return Ok(Amount([0, Amount::UNLIMITED]));
        }
        let top = sessions.get(session.tree())?;
        let (tokens, cost) = sessions.spending(&top)?;
        let mut left = Amount::new(top.token_cap, top.cost_cap).minus(Amount::new(tokens, cost));
        if top.cost_cap.is_none() {
            left.0[1] = Amount::UNLIMITED;
        }
        Ok(left)
    }
}
