//! When a session's conversation has outgrown its model's window, and how a summary replaces it.

use cairn_agents::{
    Event as AgentEvent, Limits, Stop, Task, Tools, estimate_tokens, transcript, truncate_middle,
};
use cairn_models::{Event as Streamed, Message};
use cairn_operation::{
    Result,
    config::chosen::Chosen,
    spending::{Spent, add_spending},
};
use cairn_sessions::{CAIRN_SENDER, Event, Run, Session};

use super::{ConfiguredAgent, Turn, note_retry};

/// A share of the input window. The agent's own last-turn warning comes later, at four fifths.
pub(super) const COMPACTS_AT_PERCENT: usize = 75;
pub(super) const BYTES_PER_TOKEN: usize = 3;
/// Below this share of the window, a summary would free nothing.
const WORTH_COMPACTING_PERCENT: usize = 10;
/// The least room for a conversation, beside the tools and the instructions.
const MIN_WORKING_TOKENS: usize = 4000;
/// The transcript may have this many bytes for each token of the window, which fits any vocabulary.
const RECORD_BYTES: usize = 2;
/// A model that refuses even this much of a transcript can summarise nothing.
const MIN_RECORD_BYTES: usize = 4000;
const MAX_QUOTED_BYTES: usize = 4000;

impl Turn<'_> {
    /// The error says how to get a window in which a session can work.
    pub(super) fn check_window(
        &self,
        configured: &ConfiguredAgent,
    ) -> std::result::Result<(), String> {
        let (model, fixed) = (&configured.model, self.fixed_tokens(configured));
        if model.is_outside() || model.input_window() >= fixed + MIN_WORKING_TOKENS {
            return Ok(());
        }
        // Twice the least, since a quarter of a window is kept for the reply.
        let advised = (2 * (fixed + MIN_WORKING_TOKENS)).next_power_of_two();
        Err(format!(
            "its window of {} tokens is too small for a session, whose tools and instructions alone take about {fixed}; {}",
            model.window,
            model.window_source.remedy(advised)
        ))
    }

    /// An outside agent looks after its own window.
    pub(super) fn is_nearly_full(
        &self,
        configured: &ConfiguredAgent,
        session: &Session,
        messages: &[Message],
    ) -> bool {
        let (said, window) = (estimate_tokens(messages), configured.model.input_window());
        let estimate = said + self.fixed_tokens(configured);
        // Calls that are still to be run would be lost in a summary.
        let is_mid_call = matches!(messages, [.., Message::Assistant(reply), Message::Results(results)] if results.len() < reply.calls.len());
        let is_over = |tokens: usize, percent: usize| tokens > window / 100 * percent;
        let is_full = is_over(session.context_tokens, COMPACTS_AT_PERCENT)
            || is_over(estimate, COMPACTS_AT_PERCENT);
        let is_worth_it = is_over(
            said.max(session.context_tokens.saturating_sub(estimate)),
            WORTH_COMPACTING_PERCENT,
        );
        !configured.model.is_outside() && !is_mid_call && is_full && is_worth_it
    }

    /// The model has refused `messages`, so for the rest of the turn its window is taken to be smaller
    /// than they are.
    pub(super) fn assume_smaller_window(
        &self,
        configured: &mut ConfiguredAgent,
        messages: &[Message],
    ) {
        let fixed = self.fixed_tokens(configured);
        let (model, least) = (&mut configured.model, 2 * (fixed + MIN_WORKING_TOKENS));
        let smaller = (fixed + estimate_tokens(messages)).min(model.window / 4 * 3).max(least);
        model.window = model.window.min(smaller);
        configured.agent = model.agent();
    }

    /// Estimates the tokens of the tools and the system prompt, which are in every request.
    fn fixed_tokens(&self, configured: &ConfiguredAgent) -> usize {
        let specs = self.active.offer(&configured.system, &[]);
        let tools: usize =
            specs.iter().map(|it| it.description.len() + it.schema.to_string().len()).sum();
        (tools + configured.system.len()) / (BYTES_PER_TOKEN + 1)
    }
}

/// A last message that has had no reply is kept whole. With `was_refused`, the model has refused this
/// conversation as too long, and of several such messages only the newest is kept.
///
/// Returns whether there was anything to summarise. The inner error is why the model gave no summary;
/// the conversation then stays as it was.
pub(super) fn compact(
    run: &Run,
    model: &Chosen,
    mut messages: Vec<Message>,
    was_refused: bool,
) -> Result<std::result::Result<bool, Stop>> {
    let mut pending = messages.pop_if(|it| matches!(it, Message::User(_))).and_then(user_text);
    if was_refused
        && let Some(newest) = latest_message(run, |_| true)?
        && let Some(earlier) =
            pending.as_ref().and_then(|it| it.strip_suffix(&format!("\n\n{newest}")))
    {
        messages.push(Message::User(earlier.to_owned()));
        pending = Some(newest);
    }
    if !messages.is_empty() {
        let summary = summarise(run, model, &transcript(&messages));
        run.cancellation.check()?;
        let mut summary = match summary {
            Ok(summary) => summary,
            Err(stop) => return Ok(Err(stop)),
        };
        // A summary of a summary drifts, so the words that set the task are kept as they were.
        if (pending.is_none() || was_refused)
            && let Some(request) = latest_message(run, |from| from != CAIRN_SENDER)?
            && pending.as_ref() != Some(&request)
        {
            let quoted = truncate_middle(request.trim(), MAX_QUOTED_BYTES).replace('\n', "\n> ");
            summary += &format!("\n\nThe latest request, word for word:\n> {quoted}");
        }
        run.record(Event::Compacted { summary, pending });
    }
    run.change(|session| session.wants_compaction = false);
    Ok(Ok(!messages.is_empty()))
}

/// The model may take less than its window is thought to be. It is then sent half as much.
fn summarise(run: &Run, model: &Chosen, record: &str) -> std::result::Result<String, Stop> {
    let mut bytes = record.len().min(model.input_window() * RECORD_BYTES);
    let on_event = |event: AgentEvent| match event {
        AgentEvent::Model(Streamed::Retrying { after, failure, .. }) => {
            note_retry(run, failure, after)
        }
        _ => run.note_activity(),
    };
    loop {
        let (outcome, spent) = Spent::running(
            model,
            Task {
                system: include_str!("../../../prompts/compaction.md"),
                messages: vec![Message::User(format!(
                    "{}\nWrite the summary now.",
                    truncate_middle(record, bytes)
                ))],
                conversation_id: &run.id,
                shared_bytes: 0,
                tools: None,
                limits: Limits { turns: 1, tokens: usize::MAX },
                should_pause: &|| false,
                on_event: &on_event,
                is_cancelled: &|| run.cancellation.check().is_err(),
            },
        );
        add_spending(run, spent);
        let why = match outcome.stop {
            Stop::Completed if !outcome.text.trim().is_empty() => {
                return Ok(outcome.text.trim().to_owned());
            }
            Stop::TooLong(_) if bytes > MIN_RECORD_BYTES => {
                bytes /= 2;
                continue;
            }
            passing @ (Stop::UsageLimit(_) | Stop::Unavailable(_)) => return Err(passing),
            Stop::Failed(why) | Stop::TooLong(why) | Stop::Incomplete(why) => why,
            _ => "the model gave no summary".to_owned(),
        };
        return Err(Stop::Failed(format!("the conversation could not be compacted: {why}")));
    }
}

fn latest_message(run: &Run, is_sender: impl Fn(&str) -> bool) -> Result<Option<String>> {
    let events = run.sessions.events(&run.id, 0, u32::MAX)?;
    Ok(events.into_iter().rev().find_map(|logged| match logged.event {
        Event::Message { from, text, .. } if is_sender(&from) => Some(text),
        _ => None,
    }))
}

fn user_text(message: Message) -> Option<String> {
    if let Message::User(text) = message { Some(text) } else { None }
}
