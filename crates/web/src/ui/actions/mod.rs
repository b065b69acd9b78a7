//! Runs an operation for a page. The reply is lines of JSON: progress, and then the outcome.

mod outcome;
mod running;

use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use cairn_engine::{setup::FindProviders, tokens::IssueToken};
use cairn_models::Effort;
use cairn_operation::{Call, Error, Operation, ReplyForm, Result};
use cairn_oracle::{commands::Ask, consult::ProgressEvent, context_builder::ContextBuilder};
use cairn_tools::selection::{ManageSelection, SelectionOp, saved::SaveSelection};
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, to_value};

use super::{
    pages::settings::{found_models, new_token},
    request::BrowserRequest,
};
use outcome::Outcome;
pub(super) use running::RunningActions;
use running::{Line, RunningAction};

#[derive(Deserialize)]
struct ActionRequest {
    operation: String,
    arguments: Value,
    #[serde(default)]
    with: Flags,
}

/// The same as `--model`, `--effort` and `--yes`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Flags {
    model: Option<String>,
    effort: Option<Effort>,
    approves_commands: bool,
}

/// The fields of [`Ask`] that the Oracle page's form has.
#[derive(Deserialize)]
struct Question {
    question: String,
    chat: Option<String>,
    preset: cairn_context::Preset,
    roster: Option<String>,
    #[serde(default)]
    takes_selection: bool,
}

#[derive(Serialize)]
struct HtmlReply {
    html: String,
}

/// The action goes on if the browser leaves. Only [`RunningActions::cancel`] stops it.
pub(super) fn respond(request: BrowserRequest, body: Bytes) -> Response {
    let (action, is_new) = request.ui.actions.find_or_add(&request);
    let lines = action.lines();
    if is_new {
        tokio::task::spawn_blocking(move || {
            let perform = std::panic::AssertUnwindSafe(|| perform(request.clone(), &body, &action));
            let ending = std::panic::catch_unwind(perform);
            action.send(match ending.unwrap_or_else(|_| Err(super::fault("it crashed"))) {
                Ok((reply, outcome)) => {
                    action.send(Line::Outcome(outcome.in_words_of(&request)));
                    Line::Reply(reply)
                }
                Err(Error::NeedsUser(why)) => Line::Confirm(request.in_words(why)),
                Err(error) => Line::Error(request.in_words(error)),
            });
            // Other pages may show what the action has changed.
            request.ui.host.sessions.wake_all();
        });
    }
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

fn perform(
    mut request: BrowserRequest,
    body: &[u8],
    progress: &RunningAction,
) -> Result<(Value, Outcome)> {
    let ActionRequest { operation, arguments, with: flags } = serde_json::from_slice(body)?;
    let environment = &mut request.environment;
    if let Some(model) = flags.model {
        environment.models = vec![model.trim().to_owned()];
    }
    environment.effort = flags.effort.or(environment.effort);
    environment.approves_commands = flags.approves_commands;
    let html = |html| Ok((to_value(HtmlReply { html })?, Outcome::default()));
    request.with_call(progress, |call| match operation.as_str() {
        // The registry can neither stream an answer nor render HTML.
        Ask::NAME => ask(&call, from_value(arguments)?, progress),
        FindProviders::NAME => html(found_models(&request, &call, from_value(arguments)?)?),
        IssueToken::NAME => html(new_token(&call, from_value(arguments)?)?),
        // A selection is in no journal, so it is saved here for Undo.
        ContextBuilder::NAME => {
            let before = call.run(SaveSelection)?;
            let reply = call.run(from_value::<ContextBuilder>(arguments)?)?;
            Ok((Value::Null, Outcome::of_build(&reply.built).restoring(before)))
        }
        ManageSelection::NAME => change_selection(&call, from_value(arguments)?),
        name => match call.run_served(name, &arguments) {
            Some(reply) => reply.map(|it| (it.clone(), Outcome::of_operation(name, it))),
            None => match call.run_tool(name, arguments, ReplyForm::TextAndJson)? {
                output if output.has_failed => Err(Error::Refused(output.text)),
                output => Ok((to_value(&output)?, Outcome::of_tool(name, output))),
            },
        },
    })
}

fn change_selection(call: &Call, request: ManageSelection) -> Result<(Value, Outcome)> {
    let message = match request.op {
        Some(SelectionOp::Clear) => "Cleared the selection".to_owned(),
        Some(SelectionOp::Remove) => format!("Removed {}", request.paths.join(", ")),
        _ => String::new(),
    };
    let before = if message.is_empty() { None } else { Some(call.run(SaveSelection)?) };
    let paths = request.paths.clone();
    let mut notes = call.run(request)?.overview.notes;
    notes
        .skipped
        .retain(|it| before.is_none() && paths.iter().any(|own| it.path.as_str().starts_with(own)));
    let outcome = Outcome::with_notes(message, &notes);
    Ok((Value::Null, if let Some(before) = before { outcome.restoring(before) } else { outcome }))
}

fn ask(call: &Call, question: Question, progress: &RunningAction) -> Result<(Value, Outcome)> {
    let Question { question, chat, preset, roster, takes_selection } = question;
    let listener = &|event: ProgressEvent| match event {
        ProgressEvent::Text(text) => progress.send(Line::Text(text.to_owned())),
        ProgressEvent::Delay(stage) => progress.send(Line::Stage(stage.to_owned())),
        ProgressEvent::Step(_) => {}
    };
    let asked = call.run(Ask {
        question,
        files: Vec::new(),
        takes_selection,
        chat,
        preset,
        roster,
        budget: None,
        explores: true,
        exports: false,
        listener,
    })?;
    Ok((to_value(&asked)?, Outcome::of_discovery(asked.discovery.as_ref())))
}
