//! Runs an operation for a page. The reply is lines of JSON: progress, and then the outcome.

use std::{collections::BTreeMap, convert::Infallible, path::PathBuf};

use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use cairn_engine::{
    setup::{
        FindProviders, FoundProviders, SaveChoice,
        agents::InstallAdapter,
        checks::{ProposeChecks, SaveChecks},
    },
    trust::FindProjectFiles,
};
use cairn_models::Effort;
use cairn_operation::{Call, Error, Operation, ReplyForm, Result, config::trust::SetTrust};
use cairn_oracle::{commands::Ask, consult::ProgressEvent};
use cairn_repo::Progress;
use serde::Deserialize;
use serde_json::{Value, from_value, json};
use tokio::sync::mpsc;

use super::visit::{Guard, Visit};

#[derive(Deserialize)]
struct Order {
    operation: String,
    arguments: Value,
    #[serde(default)]
    with: Flags,
}

/// As `--model`, `--effort` and `--yes`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Flags {
    model: Option<String>,
    effort: Option<Effort>,
    approves_commands: bool,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    chat: Option<String>,
    preset: cairn_context::Preset,
    roster: Option<String>,
    #[serde(default)]
    takes_selection: bool,
}

#[derive(Deserialize)]
struct Setup {
    server: Option<String>,
    asks_usual_ports: bool,
    #[serde(default)]
    roster: Vec<String>,
}

#[derive(Deserialize)]
struct Trust {
    path: PathBuf,
    /// As it was shown.
    text: String,
    is_trusted: bool,
}

struct ProgressSender(mpsc::UnboundedSender<Value>);

pub(super) fn answer(visit: Visit, guard: Guard, body: Bytes) -> Response {
    let (sender, mut lines) = mpsc::unbounded_channel();
    tokio::task::spawn_blocking(move || {
        let teller = ProgressSender(sender);
        teller.tell(match apply_steps(visit, &body, &teller) {
            Ok(reply) => json!({ "reply": reply }),
            Err(error) => json!({ "error": error.to_string() }),
        });
    });
    let mut guard = Some(guard);
    let lines = futures::stream::poll_fn(move |context| {
        let line = std::task::ready!(lines.poll_recv(context));
        let is_last = line.as_ref().is_some_and(|it| it.get("reply").or(it.get("error")).is_some());
        guard.take_if(|_| is_last).into_iter().for_each(Guard::disarm);
        line.map(|it| Ok::<_, Infallible>(format!("{it}\n"))).into()
    });
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

fn apply_steps(mut visit: Visit, body: &[u8], teller: &ProgressSender) -> Result<Value> {
    let Order { operation, arguments, with } = serde_json::from_slice(body)?;
    let environment = &mut visit.environment;
    with.model.into_iter().for_each(|model| environment.models = vec![model.trim().to_owned()]);
    (environment.effort, environment.approves_commands) =
        (with.effort.or(environment.effort), with.approves_commands);
    // These take what another has found, or a listener, so JSON alone cannot ask for them.
    visit.call(teller, |call| match operation.as_str() {
        Ask::NAME => ask(&call, from_value(arguments)?, teller),
        FindProviders::NAME => {
            let findings = survey(&call, &from_value(arguments.clone())?)?;
            let page = json!({ "suggestion": findings.suggestion(), "findings": findings, "search": arguments, "w": visit.folder, "k": visit.query.get("k") });
            Ok(json!({ "html": visit.ui.templates.render("parts/offered.html", &page)? }))
        }
        SaveChoice::NAME => choose_models(&call, from_value(arguments)?),
        SetTrust::NAME => trust(&call, from_value(arguments)?),
        SaveChecks::NAME => add_checks(&call, from_value(arguments)?),
        name => call.run_served(name, &arguments).unwrap_or_else(|| {
            match call.run_tool(name, arguments, ReplyForm::TextAndJson)? {
                output if output.has_failed => Err(Error::Refused(output.text)),
                output => Ok(serde_json::to_value(output)?),
            }
        }),
    })
}

fn ask(call: &Call, question: Question, teller: &ProgressSender) -> Result<Value> {
    let Question { question, chat, preset, roster, takes_selection } = question;
    let listener = |news: ProgressEvent| match news {
        ProgressEvent::Text(text) => teller.tell(json!({ "text": text })),
        ProgressEvent::Delay(stage) | ProgressEvent::Step(stage) => {
            teller.tell(json!({ "stage": stage }))
        }
    };
    let (files, listener) = (Vec::new(), &listener);
    let asked = call.run(Ask {
        question,
        files,
        takes_selection,
        chat,
        preset,
        roster,
        budget: None,
        explores: true,
        exports: false,
        listener,
    })?;
    Ok(serde_json::to_value(asked)?)
}

fn survey(call: &Call, Setup { server, asks_usual_ports, .. }: &Setup) -> Result<FoundProviders> {
    let servers = Some(Vec::from_iter(server.clone()));
    call.run(FindProviders { servers: servers.filter(|it| !it.is_empty() || !asks_usual_ports) })
}

fn choose_models(call: &Call, setup: Setup) -> Result<Value> {
    let (findings, mut roster) = (&survey(call, &setup)?, setup.roster);
    roster.dedup();
    for agent in
        roster.iter().filter_map(|it| findings.agent_for(it)).filter(|it| it.adapter.is_some())
    {
        call.run(InstallAdapter { agent: agent.name.clone() })?;
    }
    let picks_discovery =
        findings.current.is_empty() && roster.first() == findings.suggestion().as_ref();
    Ok(serde_json::to_value(call.run(SaveChoice { findings, roster, picks_discovery })?)?)
}

fn trust(call: &Call, Trust { path, text, is_trusted }: Trust) -> Result<Value> {
    let mut files = call.run(FindProjectFiles)?;
    files.retain(|it| it.path == path && (it.text == text || !is_trusted));
    match files.is_empty() {
        true => Err(changed_since_shown()),
        false => call.run(SetTrust { files: &files, is_trusted }).map(|()| json!({})),
    }
}

fn add_checks(call: &Call, shown: BTreeMap<String, Value>) -> Result<Value> {
    let proposal = call.run(ProposeChecks)?;
    let commands = proposal.checks.iter().map(|(name, it)| (name, Some(it.command.as_str())));
    match commands.eq(shown.iter().map(|(name, it)| (name, it["command"].as_str()))) {
        true => call.run(SaveChecks(&proposal)).map(|()| json!({})),
        false => Err(changed_since_shown()),
    }
}

fn changed_since_shown() -> Error {
    Error::Refused("that has changed since it was shown; reload the page, and read it again".into())
}

impl ProgressSender {
    fn tell(&self, news: Value) {
        let _ = self.0.send(news);
    }
}

impl Progress for ProgressSender {
    fn begin(&self, stage: &'static str, _steps: usize) {
        self.tell(json!({ "stage": stage }));
    }

    fn step(&self) {}
}
