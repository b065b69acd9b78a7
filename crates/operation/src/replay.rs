//! One call of the Context Builder or the Oracle is many requests to models. Each reply is
//! journalled, so that the call can be made again after a crash without paying for them twice.

use cairn_agents::{Agent, Outcome, Stop, Task};
use cairn_models::{End, Event, Message, Model, Reply, Request, Response, Usage};

use crate::{logging::log_failure, run_journal::RunJournal};

#[derive(Clone)]
pub struct Recorder {
    journal: RunJournal,
    prefix: String,
}

pub(crate) struct Recorded<T>(pub(crate) T, pub(crate) Recorder);

impl Recorder {
    pub fn new(journal: RunJournal, request: &str) -> Self {
        Self { journal, prefix: format!("{request}:reply") }
    }

    pub(crate) fn of(&self, model: &str) -> Self {
        Self { prefix: format!("{}:{model}", self.prefix), ..self.clone() }
    }

    /// If this fails, the reply is only asked for again.
    fn save(&self, key: &str, reply: &impl serde::Serialize, usage: Usage) {
        log_failure("journal a model's reply", self.journal.put(key, &(reply, usage)));
    }

    /// A reply is keyed by its position in the turn, since tools need not give the same words twice.
    fn key(&self, has_tools: bool, messages: &[Message]) -> String {
        let place = messages.iter().rev().take_while(|it| !matches!(it, Message::User(_))).count();
        format!("{}:{has_tools}:{place}", self.prefix)
    }
}

impl<M: Model> Model for Recorded<M> {
    fn respond(
        &self,
        request: &Request,
        on_event: &dyn Fn(Event),
        is_cancelled: &dyn Fn() -> bool,
    ) -> Response {
        let Self(model, recorder) = self;
        let key = recorder.key(!request.tools.is_empty(), request.messages);
        if let Ok(Some((reply, usage))) = recorder.journal.get::<(Reply, Usage)>(&key) {
            return Response { reply, usage, end: End::Done };
        }
        let response = model.respond(request, on_event, is_cancelled);
        let is_empty = response.reply.calls.is_empty() && response.reply.text.trim().is_empty();
        if matches!(response.end, End::Done) && !is_empty {
            recorder.save(&key, &response.reply, response.usage);
        }
        response
    }
}

/// An outside agent's tool calls cannot be played back, so only an answer without any is.
impl<A: Agent> Agent for Recorded<A> {
    fn run(&self, task: Task) -> Outcome {
        let Self(agent, recorder) = self;
        let key = task.tools.is_none().then(|| recorder.key(false, &task.messages));
        if let Some(Ok(Some((text, usage)))) = key.as_ref().map(|it| recorder.journal.get(it)) {
            return Outcome { text, stop: Stop::Completed, usage, turns: 1 };
        }
        let outcome = agent.run(task);
        if let Some(key) = key
            && outcome.stop == Stop::Completed
            && !outcome.text.trim().is_empty()
        {
            recorder.save(&key, &outcome.text, outcome.usage);
        }
        outcome
    }
}
