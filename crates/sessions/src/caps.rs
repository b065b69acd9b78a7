//! What a tree of sessions has spent, against what it may.

use crate::{Result, Session, Sessions, Status};

impl Sessions {
    /// Of it and all below it: tokens, and dollars as far as prices are known.
    pub fn spending(&self, session: &Session) -> Result<(usize, Option<f64>)> {
        Ok(self.store.read(|it| it.family_spending(&session.lineage()))?)
    }

    /// Words for the user, if its tree may spend no more.
    pub fn reached_cap(&self, session: &Session) -> Result<Option<String>> {
        let top = self.get(session.tree())?;
        let (tokens, cost) = self.spending(&top)?;
        let (used, flag) = match cost.zip(top.cost_cap) {
            _ if tokens >= top.token_cap => {
                (format!("{tokens} of its {} tokens", top.token_cap), "--max-tokens")
            }
            Some((cost, cap)) if cost >= cap => {
                (format!("${cost:.2} of its ${cap:.2}"), "--max-cost")
            }
            _ => return Ok(None),
        };
        Ok(Some(format!(
            "it has used {used}; `cairn sessions resume {}` allows as much again, or {flag} in all",
            top.id
        )))
    }

    /// To what is wanted. Otherwise a cap that has paused it allows as much again.
    pub fn raise_caps(
        &self,
        session: &Session,
        tokens: Option<usize>,
        cost: Option<f64>,
    ) -> Result<()> {
        let top = self.get(session.tree())?;
        let ((spent, paid), is_paused) =
            (self.spending(&top)?, session.status == Status::WaitingForInput);
        if let Some(cap) = tokens
            .or((is_paused && spent >= top.token_cap).then(|| spent.saturating_add(top.token_cap)))
        {
            self.change(&top.id, format!("The cap is now {cap} tokens"), |top| {
                top.token_cap = cap
            })?;
        }
        let reached = paid.zip(top.cost_cap).filter(|(paid, cap)| is_paused && paid >= cap);
        if let Some(cap) = cost.or(reached.map(|(paid, cap)| paid + cap)) {
            self.change(&top.id, format!("The cap is now ${cap:.2}"), |top| {
                top.cost_cap = Some(cap)
            })?;
        }
        Ok(())
    }
}
