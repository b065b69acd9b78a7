//! One turn of a chat: the same package to every model of a roster, each with its own history.

use std::{sync::Mutex, thread};

use cairn_agents::{Event, Limits, Task};
use cairn_context::{Format, Package, Sections, Selection, count_tokens};
use cairn_models::{Key, Message};
use cairn_operation::{
    CallContext, Error, Result,
    config::{
        Config,
        chosen::{Chosen, Roster, WindowSource},
        providers::without_keys,
    },
    notes::counted,
    spending::{Spent, charge_session},
    workspace::in_workspace,
};
use cairn_repo::{Roots, SkipReason, Skipped, Warning, locked};
use cairn_store::Store;

use crate::{
    answer::{Consultation, ModelAnswer, Sent, SentFile},
    chat::Chat,
    citations,
    follow_up::add_named_definitions,
    history::History,
};

const SYSTEM: &str = include_str!("../prompts/oracle.md");
/// The system prompt, and what a server puts around each message.
const FRAME_TOKENS: usize = 300;

/// What happens while models work, for whoever is watching.
#[derive(Clone, Copy)]
pub enum ProgressEvent<'a> {
    /// The next piece of the primary's answer.
    Text(&'a str),
    /// A reason for a wait.
    Delay(&'a str),
    /// A tool call that discovery makes.
    Step(&'a str),
}

pub type Listener<'a> = &'a (dyn Fn(ProgressEvent) + Sync);

pub(crate) struct Question<'a> {
    pub(crate) config: &'a Config<'a>,
    pub(crate) roots: &'a Roots,
    pub(crate) roster: &'a Roster,
    pub(crate) chat: Chat,
    /// The prompt and the preset are the question. The files join the chat's.
    pub(crate) selection: Selection,
    pub(crate) listener: Listener<'a>,
}

/// What the threads of one turn share.
struct Turn<'a> {
    chat_id: &'a str,
    question_id: i64,
    store: &'a Store,
    roots: &'a Roots,
    package: &'a Package,
    /// The length of the code that opens the first message, which a later question sends again.
    code_bytes: usize,
    keys: &'a [Key],
    listener: Listener<'a>,
}

pub(crate) fn consult(cx: &CallContext, question: Question) -> Result<(Consultation, Package)> {
    let Question { config, roots, roster, mut chat, selection, listener } = question;

    // Opened first, so that a broken store fails before any work is done.
    let store = cx.store()?;
    let keys = config.keys();
    let exchanges = std::mem::take(&mut chat.exchanges);
    let history = History::within(&exchanges, &roster.names(), package_room(roster) / 2);
    let room = package_room(roster) - history.tokens;
    let asked_budget = selection.budget;
    chat.merge_selection(roots, selection);
    if !exchanges.is_empty() {
        add_named_definitions(cx, roots, &mut chat.selection)?;
    }
    chat.selection.prompt = without_keys(&keys, &chat.selection.prompt);
    chat.selection.budget = Some(room.min(asked_budget.unwrap_or(room)));
    chat.selection.is_numbered = true;
    let rendering = in_workspace(cx, roots, |it| it.render(&mut chat.selection, Format::Xml));
    let rendering = rendering
        .map_err(|error| blame_window(error, roster, asked_budget.is_none_or(|it| it >= room)))?;
    let mut package = rendering.package(Sections::ALL);
    let is_window_the_limit = package.budget == Some(room);
    let limited_by =
        if is_window_the_limit { roster.smallest().map(describe_window) } else { None };
    let has_code = !package.files.is_empty() || rendering.diff_tokens() > 0;
    if !has_code && let Some(first) = rendering.reduced.first() {
        return Err(Error::NothingFits {
            path: first.path.clone(),
            limit: limited_by.unwrap_or("the budget".into()),
        });
    }
    let brief = rendering.package(Sections { prompt: true, ..Sections::default() }).text;
    let code = without_keys(&keys, package.text.strip_suffix(&brief).unwrap_or_default());
    if code.len() + brief.len() != package.text.len() {
        package.text = code.clone() + &brief;
        package.tokens = count_tokens(&package.text);
    }
    package.warnings.extend(config.warnings());
    if history.dropped > 0 {
        let turns = counted(history.dropped, "turn");
        let message = format!("to fit, the models were not sent this chat's first {turns}");
        package.warnings.push(Warning::general(message));
    }
    if code.is_empty() {
        package.warnings.push(Warning::general("nothing is selected, so the models saw no code"));
    }

    let cut = |it: &Skipped| (it.path.to_string(), it.detail.clone().unwrap_or_default());
    let unread = package.skipped.iter().filter(|it| it.reason != SkipReason::OverBudget);
    let warnings = package.warnings.iter().map(ToString::to_string);
    let sent = Sent {
        preset: chat.selection.preset,
        models: roster.names().into_iter().map(str::to_owned).collect(),
        tokens: package.tokens,
        has_diff: rendering.diff_tokens() > 0,
        files: package.files.iter().map(SentFile::of).collect(),
        reduced: rendering.reduced.iter().map(cut).collect(),
        limited_by: limited_by.clone(),
        warnings: warnings.chain(unread.map(|it| format!("left out {it}"))).collect(),
    };
    let question_id = chat.record_question(cx, roots, &sent, &brief)?;
    cx.progress.begin("Waiting for the Oracle", 0);
    let chat_id = &chat.id;
    let turn = Turn {
        chat_id,
        question_id,
        store,
        roots,
        package: &package,
        code_bytes: code.len(),
        keys: &keys,
        listener,
    };
    let answers: Vec<ModelAnswer> = thread::scope(|threads| {
        let start = |(position, (name, model)): (u32, _)| {
            let (messages, tokens) = history.conversation(name, &code, &brief);
            let turn = &turn;
            threads.spawn(move || turn.answer(position, name, model, messages, tokens))
        };
        let members = roster.0.iter().map(|(name, model)| (name.as_str(), model));
        let running: Vec<_> = (0..).zip(members).map(start).collect();
        let crashed = |name| ModelAnswer::failed(name, "a fault in Cairn stopped it".into());
        running
            .into_iter()
            .zip(roster.names())
            .map(|(it, name)| it.join().unwrap_or_else(|_| crashed(name)))
            .collect()
    });
    for answer in &answers {
        charge_session(cx, answer.spent);
    }
    if let Some(run) = cx.current_run() {
        let answers = serde_json::to_value(&answers)?;
        run.record(cairn_sessions::Event::Consulted { chat_id: chat.id.clone(), answers });
    }
    roots.check_cancellation()?;
    Ok((
        Consultation { chat_id: chat.id, answers, reduced: rendering.reduced, limited_by },
        package,
    ))
}

impl Turn<'_> {
    /// The answer is stored at once, so that it outlives a slower model, a crash or an impatient caller.
    fn answer(
        &self,
        position: u32,
        name: &str,
        model: &std::result::Result<Chosen, String>,
        messages: Vec<Message>,
        history_tokens: usize,
    ) -> ModelAnswer {
        let mut answer = match model {
            Ok(model) => self.ask(model, messages, position == 0),
            Err(problem) => ModelAnswer::failed(name, problem.clone()),
        };
        answer.text = without_keys(self.keys, &answer.text);
        answer.bad_citations = citations::check(&answer.text, self.roots, self.package);
        answer.check_nothing_was_cut(self.package.tokens + history_tokens);
        let stored = serde_json::to_string(&answer).map_err(Error::from);
        if let Err(error) = stored.and_then(|json| {
            Ok(self.store.write(|tx| tx.save_answer(self.question_id, position, &json))?)
        }) {
            answer.warnings.push(format!("it could not be stored: {error}"));
        }
        answer
    }

    fn ask(&self, model: &Chosen, messages: Vec<Message>, is_primary: bool) -> ModelAnswer {
        // A key may come in pieces, so what could be the start of one waits for the next.
        let held = Mutex::new(String::new());
        let pass_on = |text: &str, is_last: bool| {
            let mut held = locked(&held);
            let mut ready = without_keys(self.keys, &(std::mem::take(&mut *held) + text));
            if !is_last {
                let begun = self.keys.iter().map(|key| key.partial_match_len(&ready)).max();
                *held = ready.split_off(ready.len() - begun.unwrap_or(0));
            }
            (self.listener)(ProgressEvent::Text(&ready));
        };
        let on_event = |event: Event| match event {
            Event::Model(cairn_models::Event::Text(text)) if is_primary => pass_on(text, false),
            other => report_delay(self.listener, model, other),
        };
        let (outcome, spent) = Spent::running(
            model,
            Task {
                system: SYSTEM,
                messages,
                conversation_id: self.chat_id,
                shared_bytes: self.code_bytes,
                tools: None,
                limits: Limits { turns: 1, tokens: usize::MAX },
                should_pause: &|| false,
                on_event: &on_event,
                is_cancelled: &|| self.roots.check_cancellation().is_err(),
            },
        );
        pass_on("", true);
        ModelAnswer::of(model, outcome, spent)
    }
}

/// For a tool, whose caller sees no progress: a session's log says why it is waiting.
pub(crate) fn session_listener(cx: &CallContext) -> impl Fn(ProgressEvent) + Sync + use<> {
    let run = cx.current_run();
    move |event| match (&run, event) {
        (Some(run), ProgressEvent::Delay(why)) => {
            run.record(cairn_sessions::Event::Notice { text: why.to_owned() })
        }
        (Some(run), _) => run.note_activity(),
        (None, _) => {}
    }
}

pub(crate) fn report_delay(listener: Listener, model: &Chosen, event: Event) {
    if let Event::Warning(text) = event {
        listener(ProgressEvent::Delay(&format!("warning: {text}")));
    } else if let Event::Model(cairn_models::Event::Retrying { after, failure, .. }) = event {
        let seconds = after.as_secs_f32();
        let why = format!("{}: {failure}; trying again in {seconds:.0} s", model.name);
        listener(ProgressEvent::Delay(&why));
    }
}

/// Advice to raise the budget is of no use where the budget is a model's window.
pub(crate) fn blame_window(error: Error, roster: &Roster, is_limit: bool) -> Error {
    match (error, roster.smallest()) {
        (
            Error::Context(cairn_context::Error::BudgetTooSmall { needed, what, budget }),
            Some(model),
        ) if is_limit => {
            Error::WindowTooSmall { window: describe_window(model), what, needed, room: budget }
        }
        (error, _) => error,
    }
}

fn describe_window(model: &Chosen) -> String {
    let doubt = if model.window_source == WindowSource::Guess {
        ", a guess that context_window in the config would correct"
    } else {
        ""
    };
    format!("the context window of {} ({} tokens{doubt})", model.name, model.window)
}

/// The most tokens that a package for these models may have.
pub(crate) fn package_room(roster: &Roster) -> usize {
    roster.smallest().map_or(0, Chosen::room).saturating_sub(FRAME_TOKENS)
}
