//! What a session has spent, against all that limits it: its tree's cap, and the caps and scopes of
//! the overseers that it works for.

use cairn_store::Transaction;

use crate::{
    Delegation, Entry, Overseer, Result, Session, SessionId, Sessions, Status, THE_USER,
    oversight::Accounts,
};

/// The top of a tree, with what counts against its caps.
struct TreeSpending {
    top: Session,
    tokens: usize,
    cost: Option<f64>,
}

impl Sessions {
    /// Returns the tokens of the session and all below it, and their dollars as far as prices are
    /// known.
    pub fn spending(&self, session: &Session) -> Result<(usize, Option<f64>)> {
        Ok(self.store.read(|tx| tx.family_spending(&session.lineage()))?)
    }

    /// Returns a message for the user, if the session may spend no more.
    pub fn reached_cap(&self, session: &Session) -> Result<Option<String>> {
        self.store.read(|tx| {
            let session = Session::load(tx, &session.id)?;
            let overseer = Overseer::load(tx, session.tree())?.filter(|it| it.is_on);
            let automatic = overseer.and_then(|it| it.reached_automatic_tokens());
            Ok(self.cap_reached_in(tx, &session)?.or(automatic))
        })
    }

    pub(crate) fn cap_reached_in(
        &self,
        tx: &Transaction,
        session: &Session,
    ) -> Result<Option<String>> {
        let Accounts { overseers, scopes } = Accounts::of(tx, session)?;
        for id in [session.tree()].into_iter().chain(overseers.iter().map(|it| &it.session_id)) {
            let spending = TreeSpending::by(tx, id)?;
            if let Some((used, flag)) = spending.reached() {
                let who =
                    if id == session.tree() { "it".to_owned() } else { format!("overseer {id}") };
                return Ok(Some(format!(
                    "{who} has used {used}; `cairn sessions resume {id}` allows as much again, or {flag} in all"
                )));
            }
        }
        let words = |Delegation { scope_id, used, grant, .. }: &Delegation| {
            let (used, most, id) = (used.tokens, grant.limits.tokens, session.tree());
            format!(
                "scope {scope_id} has used {used} of its {most} tokens; if session {id} has paused there, `cairn sessions resume {id}` lets it go on"
            )
        };
        Ok(scopes.iter().find(|it| is_spent(it)).map(words))
    }

    /// Sets the session's own caps to what is given. Otherwise a cap that has paused the session
    /// allows as much again, and so do those of its overseers and scopes.
    pub fn raise_caps(
        &self,
        session: &Session,
        tokens: Option<usize>,
        cost: Option<f64>,
    ) -> Result<()> {
        let is_paused = session.status == Status::WaitingForInput;
        self.raise_caps_of(session.tree(), is_paused, tokens, cost)?;
        if !is_paused {
            return Ok(());
        }
        let overseers = self.store.write(|tx| {
            // A session that an overseer has only sent work to goes on without that overseer.
            let unbacked = Session { backing: Default::default(), ..session.clone() };
            let Accounts { overseers, scopes } = Accounts::of(tx, &unbacked)?;
            for mut scope in scopes.into_iter().filter(is_spent) {
                let most = &mut scope.grant.limits.tokens;
                *most = most.saturating_add(scope.used.tokens);
                Entry::of(THE_USER, "raise", &scope.holder, scope.to_string()).save(tx)?;
                scope.save(tx)?;
            }
            Ok::<_, crate::Error>(overseers)
        })?;
        for overseer in &overseers {
            self.raise_caps_of(&overseer.session_id, true, None, None)?;
        }
        Ok(())
    }

    fn raise_caps_of(
        &self,
        id: &SessionId,
        is_paused: bool,
        tokens: Option<usize>,
        cost: Option<f64>,
    ) -> Result<()> {
        let TreeSpending { top, tokens: spent, cost: paid } =
            self.store.read(|tx| TreeSpending::by(tx, id))?;
        if let Some(cap) = tokens
            .or((is_paused && spent >= top.token_cap).then(|| spent.saturating_add(top.token_cap)))
        {
            self.change(id, format!("The cap is now {cap} tokens"), |top| top.token_cap = cap)?;
        }
        let reached = paid.zip(top.cost_cap).filter(|(paid, cap)| is_paused && paid >= cap);
        if let Some(cap) = cost.or(reached.map(|(paid, cap)| paid + cap)) {
            self.change(id, format!("The cap is now ${cap:.2}"), |top| top.cost_cap = Some(cap))?;
        }
        Ok(())
    }
}

impl TreeSpending {
    fn by(tx: &Transaction, id: &SessionId) -> Result<Self> {
        let top = Session::load(tx, id)?;
        let overseer = Overseer::load(tx, id)?.unwrap_or_default();
        let (tokens, cost) = tx.family_spending(&top.lineage())?;
        let cost = add_costs(cost, overseer.delegated_cost);
        Ok(Self { top, tokens: tokens + overseer.delegated_tokens, cost })
    }

    /// Returns which cap is used up, and the flag that raises it.
    fn reached(&self) -> Option<(String, &'static str)> {
        let Self { top, tokens, cost } = self;
        match cost.zip(top.cost_cap) {
            _ if *tokens >= top.token_cap => {
                Some((format!("{tokens} of its {} tokens", top.token_cap), "--max-tokens"))
            }
            Some((cost, cap)) if cost >= cap => {
                Some((format!("${cost:.2} of its ${cap:.2}"), "--max-cost"))
            }
            _ => None,
        }
    }
}

/// `None` only if neither has a known price.
pub(crate) fn add_costs(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    [one, other].into_iter().flatten().reduce(|a, b| a + b)
}

fn is_spent(scope: &Delegation) -> bool {
    scope.used.tokens >= scope.grant.limits.tokens
}
