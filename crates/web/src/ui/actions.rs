//! Runs an operation for a page. The reply is lines of JSON: progress, and then the outcome.

use std::convert::Infallible;

use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use cairn_engine::setup::FindProviders;
use cairn_models::Effort;
use cairn_operation::{Call, Error, Operation, ReplyForm, Result};
use cairn_oracle::{commands::Ask, consult::ProgressEvent};
use cairn_repo::Progress;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, to_value};
use tokio::sync::mpsc;

use super::{
    pages::settings::found_models,
    request::{BrowserRequest, CancelOnDrop},
    text,
};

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

/// One line of the response.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Stage(String),
    Text(String),
    Reply(Value),
    Error(String),
}

#[derive(Serialize)]
struct HtmlReply {
    html: String,
}

struct ProgressSender(mpsc::UnboundedSender<Line>);

pub(super) fn respond(request: BrowserRequest, guard: CancelOnDrop, body: Bytes) -> Response {
    let (sender, mut lines) = mpsc::unbounded_channel();
    tokio::task::spawn_blocking(move || {
        let progress = ProgressSender(sender);
        progress.send(match perform(request, &body, &progress) {
            Ok(reply) => Line::Reply(reply),
            Err(error) => Line::Error(error.to_string()),
        });
    });
    let mut guard = Some(guard);
    let lines = futures::stream::poll_fn(move |context| {
        let line = std::task::ready!(lines.poll_recv(context));
        if let Some(Line::Reply(_) | Line::Error(_)) = line
            && let Some(guard) = guard.take()
        {
            guard.disarm();
        }
        line.map(|it| Ok::<_, Infallible>(text::json(it) + "\n")).into()
    });
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

fn perform(mut request: BrowserRequest, body: &[u8], progress: &ProgressSender) -> Result<Value> {
    let ActionRequest { operation, arguments, with: flags } = serde_json::from_slice(body)?;
    let environment = &mut request.environment;
    if let Some(model) = flags.model {
        environment.models = vec![model.trim().to_owned()];
    }
    environment.effort = flags.effort.or(environment.effort);
    environment.approves_commands = flags.approves_commands;
    request.with_call(progress, |call| match operation.as_str() {
        // The registry can neither stream an answer nor render HTML.
        Ask::NAME => ask(&call, from_value(arguments)?, progress),
        FindProviders::NAME => {
            let html = found_models(&request, &call, from_value(arguments)?)?;
            Ok(to_value(HtmlReply { html })?)
        }
        name => call.run_served(name, &arguments).unwrap_or_else(|| {
            match call.run_tool(name, arguments, ReplyForm::TextAndJson)? {
                output if output.has_failed => Err(Error::Refused(output.text)),
                output => Ok(to_value(output)?),
            }
        }),
    })
}

fn ask(call: &Call, question: Question, progress: &ProgressSender) -> Result<Value> {
    let Question { question, chat, preset, roster, takes_selection } = question;
    let listener = &|event: ProgressEvent| match event {
        ProgressEvent::Text(text) => progress.send(Line::Text(text.to_owned())),
        ProgressEvent::Delay(stage) | ProgressEvent::Step(stage) => {
            progress.send(Line::Stage(stage.to_owned()))
        }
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
    Ok(to_value(asked)?)
}

impl ProgressSender {
    fn send(&self, line: Line) {
        if self.0.send(line).is_err() {
            tracing::trace!("the browser has gone before its action ended");
        }
    }
}

impl Progress for ProgressSender {
    fn begin(&self, stage: &'static str, _steps: usize) {
        self.send(Line::Stage(stage.to_owned()));
    }

    fn step(&self) {}
}
