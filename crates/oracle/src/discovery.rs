//! Stage 1 of the Context Builder: a model explores, and improves on the model-free selection.

use std::fmt;

use cairn_agents::{Event, Limits, Stop, Task};
use cairn_context::{Context, Selection, View};
use cairn_models::Message;
use cairn_operation::{
    CallContext, ReplyForm, Result,
    config::{Config, chosen::Chosen, providers::without_keys},
    contexts::{in_context, load_selection, replace_selection},
    logging::log_failure,
    notes::counted,
    spending::{Spent, charge_session},
};
use cairn_repo::{Roots, truncate};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    consult::{Listener, ProgressEvent, report_delay},
    explorer::{Explorer, explorers_connection},
    opening::{opening, start_of},
    shortlist::Shortlist,
};

/// Discovery's notes may take a tenth of the budget at most.
const NOTES_SHARE: usize = 10;
const MAX_NOTES_TOKENS: usize = 2000;
/// Below this, the tools and the instructions leave no room to read anything.
const MIN_WINDOW: usize = 8000;

#[derive(Serialize)]
pub struct Discovery {
    pub model: String,
    /// Why the model-free selection was used after all.
    pub fell_back: Option<String>,
    /// The task as it was understood, how the pieces relate, and open questions.
    pub notes: String,
    pub turns: usize,
    #[serde(flatten)]
    pub spent: Spent,
}

/// `None` if no model is to explore. On success, `selection` becomes what the model chose.
pub(crate) fn discover(
    cx: &CallContext,
    config: &Config,
    roots: &Roots,
    ranked: &Context,
    selection: &mut Selection,
    listener: Listener,
) -> Result<Option<Discovery>> {
    let Some(name) = config.discovery_name() else { return Ok(None) };
    let (notes, turns, spent) = Default::default();
    let mut report = Discovery { model: name.to_owned(), fell_back: None, notes, turns, spent };
    let outcome = match config.connect(name).map(Chosen::without_patience) {
        Ok(model) if model.window < MIN_WINDOW => {
            Ok(Err(format!("a window of {} tokens is too small to explore in", model.window)))
        }
        Ok(model) => explore(cx, config, &model, roots, (ranked, selection), listener, &mut report),
        Err(problem) => Ok(Err(problem)),
    };
    roots.check_cancellation()?;
    match outcome.map_err(|error| error.to_string()).flatten() {
        Ok(chosen) => {
            (selection.files, selection.diff, selection.solutions) =
                (chosen.files, chosen.diff, chosen.solutions);
            let notes = &report.notes;
            selection.prompt += &format!("\n\n<discovery_notes>\n{notes}\n</discovery_notes>");
        }
        Err(why) => report.fell_back = Some(why),
    }
    Ok(Some(report))
}

/// The model works in a context of its own, so that a failure leaves no half-made selection behind.
fn explore(
    cx: &CallContext,
    config: &Config,
    model: &Chosen,
    roots: &Roots,
    (ranked, start): (&Context, &Selection),
    listener: Listener,
    report: &mut Discovery,
) -> Result<std::result::Result<Selection, String>> {
    let budget = start.budget.unwrap_or(usize::MAX);
    let keys = config.keys();
    let notes_tokens = (budget / NOTES_SHARE).min(MAX_NOTES_TOKENS);
    let connection = explorers_connection(cx, roots, budget - notes_tokens, start.is_numbered)?;
    let explorer = Explorer::new(&connection, cx.cancellation, &keys);
    let call = explorer.as_call();
    // Only the engine uses this context. The model's own calls are checked.
    let discovery_cx = call.trusted_context();
    replace_selection(&discovery_cx, start.clone())?;
    let overview = call.run_tool("manage_selection", Value::Null, ReplyForm::Text)?.text;
    let shortlist = Shortlist::for_task(cx, roots, start)?;
    let opening = opening(roots, (ranked, start), &overview, model.room()) + &shortlist.text;
    cx.progress.begin("Exploring the code", 0);
    let on_event = |event: Event| match event {
        Event::Calling { call, .. } => {
            let arguments = call.arguments.to_string();
            listener(ProgressEvent::Step(&format!("{} {}", call.name, truncate(&arguments, 150))));
        }
        other => report_delay(listener, model, other),
    };
    let (outcome, spent) = Spent::running(
        model,
        Task {
            system: include_str!("../prompts/discovery.md"),
            messages: vec![Message::User(opening)],
            conversation_id: &connection.name,
            shared_bytes: 0,
            tools: Some(&explorer),
            limits: Limits {
                turns: config.file.limits.discovery_turns,
                tokens: config.file.limits.discovery_tokens,
            },
            should_pause: &|| false,
            on_event: &on_event,
            is_cancelled: &|| roots.check_cancellation().is_err(),
        },
    );
    report.turns = outcome.turns;
    report.spent = spent;
    charge_session(cx, report.spent);
    let (reply, solutions) = shortlist.take_choice(&outcome.text);
    let (notes, paths) = notes_and_paths(&reply);
    if outcome.stop == Stop::Completed && !paths.is_empty() {
        // A list that cannot be used leaves the selection as it stands.
        let arguments = json!({ "op": "set", "paths": paths });
        log_failure(
            "select what discovery lists",
            call.run_tool("manage_selection", arguments, ReplyForm::Text),
        );
    }
    let mut chosen = load_selection(&discovery_cx)?;
    (chosen.diff, chosen.solutions) = (chosen.diff.or(start.diff.clone()), solutions);
    in_context(&discovery_cx, |tx, context| Ok(tx.delete_context(&context.id)?))?;
    let is_empty = chosen.files.values().all(|view| *view == View::Excluded);
    Ok(match outcome.stop {
        Stop::Completed if is_empty && !start.files.is_empty() => {
            Err("it left nothing selected".to_owned())
        }
        Stop::Completed if notes.is_empty() => Err("it handed over no notes".to_owned()),
        Stop::Completed => {
            let notes =
                without_keys(&keys, notes).replace("</discovery_notes", "&lt;/discovery_notes");
            report.notes = start_of(&cairn_repo::redact(&notes).0, notes_tokens);
            Ok(chosen)
        }
        other => Err(other.to_string()),
    })
}

/// Splits a reply into the notes and the paths under its last heading, `Selection`.
fn notes_and_paths(reply: &str) -> (&str, Vec<&str>) {
    let (notes, list) = reply.rsplit_once("## Selection").unwrap_or((reply, ""));
    let items = list.lines().filter_map(|it| it.trim().strip_prefix(['-', '*']));
    (notes.trim(), items.map(|it| it.trim().trim_matches('`')).collect())
}

impl fmt::Display for Discovery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, turns, spent, .. } = self;
        match &self.fell_back {
            Some(why) => write!(
                out,
                "Discovery by {model} failed, so the model-free selection is used: {why}"
            )?,
            None => write!(out, "Discovery by {model}")?,
        }
        if spent.usage.input > 0 || self.fell_back.is_none() {
            write!(out, " ({}, {spent})", counted(*turns, "turn"))?;
        }
        Ok(())
    }
}
