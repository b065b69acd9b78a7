//! The run with which a worker does one item of another machine's run.

use std::collections::BTreeMap;

use cairn_host::{
    operations::sessions::starting::Opening,
    sessions::request::{Placement, StartSession},
    snapshots::checkout_of,
    worktrees::Worktree,
};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    config::{checks_of, load_config},
    journal::Author,
    notes::some_of,
};
use cairn_sessions::{Input, RUN_RECORD, Role, Session, SessionId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    catalogue::{load_catalogue, sources},
    record::{RunRecord, ServedItem, checks_of_run, journal_of, journal_of_run},
    remote::{ItemRequest, hash_of, write_snapshot},
    steps::{CHECK_OUTPUTS, briefing_of},
    validation::check_steps,
};

const HAS_TAKEN_UP: &str = ":taken-up";

#[derive(Deserialize, JsonSchema)]
pub struct ReceiveItem {}

#[derive(Serialize)]
pub struct ReceivedItem {
    is_taken_up: bool,
    briefing: String,
}

/// An item that this machine can do.
pub struct AcceptedItem {
    request: ItemRequest,
    record: RunRecord,
}

/// What an item's run has noted for the machine that sent it.
pub struct ItemNotes {
    pub has_earlier_work: bool,
    /// How each check ended when it last ran, with the end of its output.
    pub check_outputs: Vec<String>,
}

/// The workflow, the checks and the models are this machine's own. An error says why it cannot do
/// the item.
pub fn accept_item(cx: &CallContext, request: ItemRequest) -> Result<AcceptedItem> {
    let config = load_config(cx, cx.roots()?)?;
    let untrusted = config.warnings().map(|it| format!("; {}", it.message)).unwrap_or_default();
    let catalogue = load_catalogue(cx, &config)?;
    let all = catalogue.with_nested(catalogue.find(&request.workflow)?)?;
    let sources = sources(&all);
    if hash_of(&sources)? != request.sources_hash {
        return Err(Error::Refused(format!(
            "its workflow {} is not the same as yours; update its clone, and run `cairn trust` there",
            request.workflow
        )));
    }
    for entry in &all {
        check_steps(entry, &config)?;
    }
    config.model_for(Role::Engineer).ok_or_else(|| config.no_model())?;
    let checks = checks_of(cx, &config)?;
    let mut differing = Vec::new();
    for (name, hash) in &request.checks {
        if checks.checks.get(name).map(|it| hash_of(&it.command)).transpose()?.as_ref()
            != Some(hash)
        {
            differing.push(name);
        }
    }
    if checks.checks.is_empty() && !differing.is_empty() {
        return Err(Error::Refused(format!("its config has no checks{untrusted}")));
    }
    let warning = (!differing.is_empty()).then(|| {
        format!(
            "it ran its own checks, since its config lacks your command for {}",
            some_of(&differing)
        )
    });
    let record = RunRecord {
        sources,
        checks,
        has_project_config: config.project.as_ref().is_some_and(|it| it.trusted),
        is_users: true,
        warnings: Vec::from_iter(warning),
        ..RunRecord::default()
    };
    Ok(AcceptedItem { request, record })
}

impl AcceptedItem {
    /// Starts the session `id` in `worktree`. `earlier` are the commits before and after the work
    /// of an earlier attempt.
    pub fn start(
        self,
        cx: &CallContext,
        id: SessionId,
        worktree: &Worktree,
        earlier: [String; 2],
        (max_tokens, max_cost): (usize, Option<f64>),
    ) -> Result<()> {
        let Self { request, mut record } = self;
        let name = request.workflow.clone();
        let title = format!("{name}: item {} of another machine", request.item.label());
        let task = request.item.variables.get("task").and_then(|it| it.as_str());
        record.inputs.task = task.unwrap_or_default().to_owned();
        let base = worktree.first_snapshot(&worktree.open()?)?;
        record.item = Some(ServedItem { request, base, earlier });
        let record = serde_json::to_string(&record)?;
        let opening = Opening::with(Input::Workflow { name, opening: title.clone(), record });
        let start = StartSession {
            name: Some(title),
            place: Placement::Worktree(worktree.name.clone()),
            max_tokens: Some(max_tokens),
            ..StartSession::default()
        };
        let opening = Opening { id: Some(id), max_cost, needs_model: false, ..opening };
        start.open(cx, cx.roots()?.first_folder().to_owned(), opening).map(drop)
    }
}

impl Tool for ReceiveItem {
    const DESCRIPTION: &'static str = "On a worker, puts the work that the item builds on into the files, and says whether it `is_taken_up`, and in `text` how it failed. `briefing` tells an agent of this machine's checks.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for ReceiveItem {
    const NAME: &'static str = "receive_item";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<ReceivedItem>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let journal = journal_of_run(cx)?;
        let item = journal.get::<RunRecord>(RUN_RECORD)?.and_then(|it| it.item);
        let ServedItem { request, base, earlier: [from, to] } =
            item.ok_or(Error::Refused("only a step of a remote item can call this".into()))?;
        let is_taken_up = request.earlier_failure.is_some();
        if is_taken_up && journal.get::<bool>(HAS_TAKEN_UP)?.is_none() {
            let checkout = checkout_of(cx, cx.roots()?)?;
            let [before, after] = checkout.import_changes([&from, &to], &base, &[])?;
            write_snapshot(
                cx,
                &checkout,
                [&before, &after],
                "Took up earlier work",
                Author::Caller,
            )?;
            journal.put(HAS_TAKEN_UP, &true)?;
        }
        let checks = checks_of_run(cx)?.checks;
        let lines: Vec<String> = checks.values().map(|it| format!("- `{}`", it.command)).collect();
        let received = ReceivedItem { is_taken_up, briefing: briefing_of(&lines) };
        Ok(TextReply::new(request.earlier_failure.unwrap_or_default(), received))
    }
}

pub fn notes_of_item(cx: &CallContext, session: &Session) -> Result<ItemNotes> {
    let journal = journal_of(cx, session)?;
    let outputs: BTreeMap<String, String> = journal.get(CHECK_OUTPUTS)?.unwrap_or_default();
    Ok(ItemNotes {
        has_earlier_work: journal.get(HAS_TAKEN_UP)?.unwrap_or(false),
        check_outputs: outputs.into_values().collect(),
    })
}
