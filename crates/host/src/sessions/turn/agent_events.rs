//! Runs a turn's agent, logs what it says and does, and pauses it when that is due.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed};

use cairn_agents::{Event as AgentEvent, Limits, Outcome, Task};
use cairn_context::end_of_code;
use cairn_models::{Event as Streamed, Message};
use cairn_operation::{
    CallContext,
    spending::{Spent, add_spending},
};
use cairn_sessions::Event;

use super::{
    ConfiguredAgent, Turn,
    compaction::{BYTES_PER_TOKEN, COMPACTS_AT_PERCENT},
    note_retry,
};
use crate::sessions::watch::outside::OutsideCalls;

impl Turn<'_> {
    pub(super) fn run_agent(
        &self,
        configured: &ConfiguredAgent,
        messages: Vec<Message>,
    ) -> Outcome {
        let Self { run, active, .. } = *self;
        let ConfiguredAgent { model, settings, .. } = configured;
        // The estimated tokens of the next request.
        let size = AtomicUsize::new(0);
        let is_capped = AtomicBool::new(false);
        let calls = model.is_outside().then(|| active.with_context(OutsideCalls::new));
        let follow = |note: &dyn Fn(&OutsideCalls, &CallContext)| {
            if let Some(calls) = &calls {
                active.with_context(|cx| note(calls, cx));
            }
        };
        // Without the ids, a follower is only shown less, so the turn goes on.
        let store = self.cx.store().ok();
        let last_write =
            || store.as_ref().and_then(|it| it.read(|tx| tx.last_write(&run.id)).ok()).unwrap_or(0);
        let known_write = AtomicI64::new(last_write());
        let on_event = |event: AgentEvent| match event {
            AgentEvent::Model(Streamed::Text(text)) => run.stream(text),
            AgentEvent::Model(Streamed::Retrying { after, failure, .. }) => {
                run.discard_draft();
                note_retry(run, failure, after);
            }
            AgentEvent::Used(usage) => {
                size.store(usage.input + usage.output, Relaxed);
                add_spending(run, Spent::on(model, usage));
                run.change(|session| {
                    session.context_tokens =
                        if model.is_outside() { 0 } else { size.load(Relaxed) };
                    session.context_window = model.input_window();
                });
            }
            AgentEvent::Replied { reply, is_answer } => {
                if reply.text.is_empty() {
                    run.discard_draft();
                }
                run.record(Event::Reply {
                    model: model.name.clone(),
                    reply: reply.clone(),
                    is_answer,
                });
            }
            AgentEvent::Calling { number, call } => {
                active.step_limits().count_call(model.is_outside());
                run.record(Event::Call { number, call: call.clone() });
            }
            AgentEvent::Called { number, result, is_error } => {
                follow(&|calls, cx| calls.note_end(cx, number));
                size.fetch_add(result.len() / BYTES_PER_TOKEN, Relaxed);
                let text = if model.is_outside() {
                    cairn_repo::redact(result).0.into_owned()
                } else {
                    result.to_owned()
                };
                let last = last_write();
                let first = known_write.swap(last, Relaxed) + 1;
                let writes = (first <= last).then_some([first, last]);
                run.record(Event::Result { number, text, has_failed: Some(is_error), writes });
                is_capped.store(
                    run.sessions.reached_cap(settings).is_ok_and(|it| it.is_some()),
                    Relaxed,
                );
            }
            AgentEvent::Asking { number } => follow(&|calls, _| calls.note_question(number)),
            AgentEvent::Acting { number, action, was_allowed } => {
                follow(&|calls, cx| calls.note_start(cx, number, action, was_allowed));
            }
            AgentEvent::Acted { number, action } => {
                follow(&|calls, cx| calls.note_success(cx, number, action));
                active.note_action(action);
            }
            AgentEvent::Opened(id) => {
                run.change(|session| session.conversation = Some(id.to_owned()))
            }
            AgentEvent::Warning(text) => run.warn(text),
            AgentEvent::Alive | AgentEvent::Model(Streamed::Alive) => run.note_activity(),
        };
        let is_full = || {
            !model.is_outside()
                && size.load(Relaxed) > model.input_window() / 100 * COMPACTS_AT_PERCENT
        };
        let shared_bytes = match messages.first() {
            Some(Message::User(text)) => end_of_code(text),
            _ => 0,
        };
        let outcome = configured.agent.run(Task {
            system: &configured.system,
            messages,
            conversation_id: &run.id,
            shared_bytes,
            tools: Some(active),
            limits: Limits { turns: usize::MAX, tokens: usize::MAX },
            should_pause: &|| {
                run.should_pause()
                    || is_capped.load(Relaxed)
                    || is_full()
                    || !run.folder.exists()
                    || active.step_limits().wants_pause()
            },
            on_event: &on_event,
            is_cancelled: &|| run.cancellation.check().is_err(),
        });
        if let Some(calls) = calls {
            active.with_context(|cx| calls.end(cx));
        }
        if is_full() {
            run.change(|session| session.context_tokens = size.load(Relaxed));
        }
        outcome
    }
}
