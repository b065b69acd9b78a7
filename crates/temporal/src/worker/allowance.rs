//! An attempt's share of its run's budget.

use std::time::{Duration, Instant};

use cairn_repo::Cancellation;

use crate::{
    budget::{Accounts, Allowance, Amount, Spending},
    server::Server,
};

/// An attempt gives up when others have held all that is left for this long.
const MAX_WAIT: Duration = Duration::from_secs(15 * 60);
const RETRY_WAIT: Duration = Duration::from_secs(1);

pub(super) struct AttemptBudget<'a> {
    server: &'a Server,
    run: &'a str,
    attempt: &'a str,
    granted: Amount,
    /// More is asked for once this has been spent, so that the session need not pause.
    halfway: Amount,
    /// What had been spent when more was last asked for, and since when the attempt has waited.
    asked: Option<(Amount, Instant)>,
}

impl<'a> AttemptBudget<'a> {
    pub(super) fn new(server: &'a Server, run: &'a str, attempt: &'a str) -> Self {
        let (granted, halfway) = Default::default();
        Self { server, run, attempt, granted, halfway, asked: None }
    }

    /// Waits for the first grant. Returns `None` if the run has nothing left.
    pub(super) async fn open(
        &mut self,
        spent: &Accounts,
        cancellation: &Cancellation,
    ) -> cairn_repo::Result<Option<Amount>> {
        loop {
            match self.refill(spent, true).await {
                (None, false) => cancellation.check()?,
                (granted, _) => return Ok(granted),
            }
        }
    }

    /// Asks for more if that is due. Returns all that has been granted, if anything has, and
    /// whether the attempt must give up.
    pub(super) async fn refill(
        &mut self,
        spent: &Accounts,
        is_stuck: bool,
    ) -> (Option<Amount>, bool) {
        let own = spent.get(self.attempt).copied().unwrap_or_default();
        let mut is_used_up = false;
        if own.reaches(self.halfway) {
            match self.ask(spent, own, is_stuck).await {
                Some(Allowance::Granted(granted)) => {
                    self.halfway =
                        own.each(granted, u64::midpoint).each(own, |half, own| half.max(own + 1));
                    (self.granted, self.asked) = (granted, None);
                }
                Some(Allowance::UsedUp) => is_used_up = true,
                Some(Allowance::Waiting) | None => tokio::time::sleep(RETRY_WAIT).await,
            }
        }
        let is_late = self.asked.is_some_and(|(_, since)| since.elapsed() > MAX_WAIT);
        let gives_up = is_stuck && own.reaches(self.granted) && (is_used_up || is_late);
        ((self.granted != Amount::default()).then_some(self.granted), gives_up)
    }

    /// Gives back what has not been spent. If that fails, the run's budget only seems smaller.
    pub(super) async fn close(&self, spent: Accounts) {
        let _ = self.server.note_spending(self.run, Spending { spent, asking: None }).await;
    }

    /// `None` if the budget cannot be reached.
    async fn ask(&mut self, spent: &Accounts, own: Amount, is_stuck: bool) -> Option<Allowance> {
        // Each signal stays in the budget's history, so a waiting attempt only queries.
        let since = self.asked.map_or_else(Instant::now, |(_, since)| since);
        if self.asked.is_none_or(|(then, _)| is_stuck && then != own) {
            let spending = Spending { spent: spent.clone(), asking: Some(self.attempt.to_owned()) };
            // No attempt has spent this much, so a failed signal is sent again.
            self.asked = Some((Amount([u64::MAX; 2]), since));
            self.server.note_spending(self.run, spending).await.ok()?;
            self.asked = Some((own, since));
        }
        let allowance = self.server.allowance(self.run, self.attempt).await.ok()?;
        if allowance.is_none() {
            self.asked = None;
        }
        allowance
    }
}
