//! Does an item in the background engine: a run in a worktree of its own, with nobody to ask.

use std::{collections::BTreeSet, sync::Mutex, thread, time::Duration};

use cairn_host::{
    operations::sessions::{SessionInput, TellSession},
    state::host_sessions,
    worktrees::{
        NewWorktree, Worktree,
        create::create_named_worktree,
        project_worktrees, reload_worktree,
        removing::{discard_worktree, remove_worktree},
    },
};
use cairn_operation::{
    Authority, CallContext, Error, Operation, Result, config::config_here, logging::log_failure,
};
use cairn_repo::locked;
use cairn_runs::serving::AcceptedItem;
use cairn_sessions::{Event, Report, Session, SessionId, Sessions, Status, StepNews};
use cairn_workflows::failure;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    delivering::{deliver, report_on},
    fetching::with_item,
};
use crate::{
    budget::Amount,
    endpoints::Endpoints,
    protocol::{Heartbeat, ItemReport, Ticket},
};

const LONG_WAIT: Duration = Duration::from_secs(3600);
/// How often a session that has spent its allowance looks for more.
const POLL: Duration = Duration::from_millis(50);

/// The worktrees of the items that this engine is doing. Its lock also keeps git from making two
/// at once, which can fail.
static IN_USE: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Returns the commit that has the item's result, once that is on the git remote.
#[derive(Serialize, Deserialize)]
pub struct DoItem {
    pub(super) ticket: Ticket,
    /// Its `attempt` becomes the session's id.
    pub(super) progress: Heartbeat,
    /// `None` sends the item back, since its run has nothing left.
    pub(super) allowance: Option<Amount>,
}

/// Says how far an item is, and passes on what its run's budget has answered.
#[derive(Serialize, Deserialize)]
pub struct WatchItem {
    pub(super) session: SessionId,
    pub(super) allowance: Option<Amount>,
    pub(super) gives_up: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ItemState {
    /// Without their errors, which may quote code.
    pub(super) steps: Vec<StepNews>,
    pub(super) spent: Amount,
    pub(super) is_paused: bool,
}

impl Operation for DoItem {
    const NAME: &'static str = "worker do";
    const AUTHORITY: Authority = Authority::User;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        let endpoints = Endpoints::of(cx)?;
        let Some(allowance) = self.allowance else {
            let report = ItemReport { progress: self.progress, ..ItemReport::default() };
            return deliver(&endpoints, &self.ticket, None, report);
        };
        with_item(cx, &endpoints, &self.ticket, |cx, item| {
            let name = format!("item-{}", self.progress.attempt);
            let outcome = self.work(cx, &endpoints, item, &name, allowance);
            // The call may have been cancelled, and what it has started must end all the same.
            let clear_up = |cx: &CallContext| self.clear_up(cx, &name, outcome.is_ok());
            let cleared = cx.on_behalf(cx.connection.caller.clone(), cx.start()?, true, clear_up);
            log_failure("clear up after a remote item", cleared);
            outcome
        })
    }
}

impl DoItem {
    fn work(
        &self,
        cx: &CallContext,
        endpoints: &Endpoints,
        item: AcceptedItem,
        name: &str,
        allowance: Amount,
    ) -> Result<String> {
        if allowance.dollars().is_some() {
            config_here(cx)?.check_prices()?;
        }
        let request = &self.ticket.request;
        let start = endpoints.home().resolve(&format!("{request}^"))?;
        let worktree = open_worktree(cx, name, &start)?;
        let id = SessionId::new(&self.progress.attempt);
        let caps = (allowance.tokens(), allowance.dollars());
        item.start(cx, id.clone(), &worktree, [start.clone(), request.clone()], caps)?;
        let sessions = host_sessions(cx)?;
        let result = await_result(cx, sessions, &id)?;
        let session = sessions.get(&id)?;
        let mut progress = self.progress.clone();
        progress.steps = steps_of(sessions, &id)?;
        progress.spent.insert(id.to_string(), spending_of(sessions, &session)?);
        let report = report_on(cx, &session, progress, result)?;
        deliver(endpoints, &self.ticket, Some((cx, &worktree)), report)
    }

    fn clear_up(&self, cx: &CallContext, name: &str, is_delivered: bool) -> Result<()> {
        let sessions = host_sessions(cx)?;
        let stopped = match sessions.get(&self.progress.attempt) {
            Ok(session) => sessions.stop(&session),
            Err(_) => Ok(()),
        };
        let mut in_use = locked(&IN_USE);
        in_use.remove(name);
        stopped?;
        for worktree in
            project_worktrees(cx)?.iter().filter(|it| it.name == name && it.is_remote_item)
        {
            if is_delivered {
                // What an agent has committed there is in the result too.
                let landed = worktree.open()?.resolve("HEAD").ok();
                discard_worktree(cx, &Worktree { landed, ..reload_worktree(cx, worktree)? })?;
            } else {
                remove_worktree(cx, worktree, true)?;
            }
        }
        Ok(())
    }
}

impl Operation for WatchItem {
    const NAME: &'static str = "worker watch";
    const AUTHORITY: Authority = Authority::User;
    /// `None` until the session exists.
    type Reply = Option<ItemState>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let sessions = host_sessions(cx)?;
        let Ok(session) = sessions.get(&self.session) else { return Ok(None) };
        if let Some(more) = self.allowance.filter(|it| *it != caps_of(&session)) {
            sessions.raise_caps(&session, Some(more.tokens()), more.dollars())?;
        } else if self.gives_up {
            sessions.stop(&session)?;
        }
        let without_error = |news| StepNews { error: None, ..news };
        Ok(Some(ItemState {
            steps: steps_of(sessions, &session.id)?.into_iter().map(without_error).collect(),
            spent: spending_of(sessions, &session)?,
            is_paused: session.status == Status::WaitingForInput,
        }))
    }
}

/// Also removes the worktrees of items that an earlier engine was doing when it died.
fn open_worktree(cx: &CallContext, name: &str, start: &str) -> Result<Worktree> {
    let mut in_use = locked(&IN_USE);
    for old in project_worktrees(cx)?.iter().filter(|it| it.is_remote_item) {
        if !in_use.contains(&old.name) {
            log_failure("remove an abandoned item's worktree", remove_worktree(cx, old, true));
        }
    }
    in_use.insert(name.to_owned());
    let wanted = NewWorktree {
        base_ref: Some(start.to_owned()),
        is_remote_item: true,
        ..Default::default()
    };
    create_named_worktree(cx, cx.roots()?.first_folder(), name.to_owned(), wanted)
}

/// Returns the results of the item's steps, or `None` if the run's cap has cut it off. An error is
/// a problem of this machine's, which another may not have.
fn await_result(cx: &CallContext, sessions: &Sessions, id: &SessionId) -> Result<Option<Value>> {
    let has_halted = |it: &Report| it.status != Status::Running || !it.interactions.is_empty();
    // The caps may have been raised since they paused the session.
    let mut caps_at_start = caps_of(&sessions.get(id)?);
    loop {
        let session = [sessions.get(id)?];
        let reports =
            sessions.wait(&session, LONG_WAIT, cx.cancellation, |it| has_halted(&it[0]))?;
        let session = sessions.get(id)?;
        let spent = spending_of(sessions, &session)?;
        let is_at_cap = spent.reaches(caps_of(&session));
        if let Some(asked) = reports[0].interactions.first() {
            sessions.stop(&session)?;
            let why = "it is blocked, since nobody on a worker can answer";
            return Ok(Some(failure(format!("{why}: {}", one_line(&asked.request.to_string())))));
        }
        match session.status {
            Status::Running => {}
            Status::Completed => return Ok(session.workflow.map(|it| it.output)),
            Status::Cancelled if is_at_cap => return Ok(None),
            Status::Cancelled => return Ok(Some(failure("it was stopped on its worker"))),
            Status::WaitingForInput if is_at_cap => thread::sleep(POLL),
            Status::WaitingForInput if spent.reaches(caps_at_start) => {
                caps_at_start = caps_of(&session);
                let what = SessionInput::Resume { max_tokens: None, max_cost: None };
                cx.run(TellSession { id: id.to_string(), what })?;
            }
            status => return Err(Error::Refused(session.reason.unwrap_or(status.to_string()))),
        }
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn caps_of(session: &Session) -> Amount {
    let Amount([tokens, dollars]) = Amount::new(session.token_cap, session.cost_cap);
    Amount([tokens, session.cost_cap.map_or(Amount::UNLIMITED, |_| dollars)])
}

fn spending_of(sessions: &Sessions, session: &Session) -> Result<Amount> {
    let (tokens, cost) = sessions.spending(session)?;
    Ok(Amount::new(tokens, cost))
}

fn steps_of(sessions: &Sessions, id: &SessionId) -> Result<Vec<StepNews>> {
    let step = |event| if let Event::Step(news) = event { Some(news) } else { None };
    Ok(sessions.events(id, 0, u32::MAX)?.into_iter().filter_map(|it| step(it.event)).collect())
}
