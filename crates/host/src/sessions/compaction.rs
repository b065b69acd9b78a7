//! Replaces a session's conversation with a summary of it.

use cairn_agents::{Limits, Stop, Task, transcript, truncate_middle};
use cairn_models::Message;
use cairn_operation::{
    Error, Result,
    config::chosen::Chosen,
    spending::{Spent, add_spending},
};
use cairn_sessions::{CAIRN_SENDER, Event, Run};

/// The transcript may have this many bytes for each token of the window, which fits any vocabulary.
const RECORD_BYTES: usize = 2;
const MAX_QUOTED_BYTES: usize = 4000;

/// If compaction fails, the conversation stays as it was.
pub(super) fn compact(run: &Run, model: &Chosen, mut messages: Vec<Message>) -> Result<()> {
    let pending = messages.pop_if(|it| matches!(it, Message::User(_))).and_then(user_text);
    if !messages.is_empty() {
        let record = transcript(&messages);
        let record = truncate_middle(&record, model.input_window() * RECORD_BYTES);
        let outcome = model.agent().run(Task {
            system: include_str!("../../prompts/compaction.md"),
            messages: vec![Message::User(format!("{record}\nWrite the summary now."))],
            conversation_id: &run.id,
            tools: None,
            limits: Limits { turns: 1, tokens: usize::MAX },
            should_pause: &|| false,
            on_event: &|_| run.note_activity(),
            is_cancelled: &|| run.cancellation.check().is_err(),
        });
        add_spending(run, Spent::on(model, outcome.usage));
        run.cancellation.check()?;
        let problem = match outcome.stop {
            Stop::Completed if !outcome.text.trim().is_empty() => None,
            Stop::Failed(why) | Stop::UsageLimit(why) | Stop::Incomplete(why) => Some(why),
            _ => Some("the model gave no summary".to_owned()),
        };
        if let Some(why) = problem {
            return Err(Error::Refused(format!("the conversation could not be compacted: {why}")));
        }
        let request = if pending.is_none() { latest_request(run)? } else { None };
        run.record(Event::Compacted {
            summary: outcome.text.trim().to_owned() + &request.unwrap_or_default(),
            pending,
        });
    }
    run.change(|session| session.wants_compaction = false);
    Ok(())
}

/// A summary of a summary drifts, so the words that set the task are kept as they were.
fn latest_request(run: &Run) -> Result<Option<String>> {
    let events = run.sessions.events(&run.id, 0, u32::MAX)?;
    Ok(events.into_iter().rev().find_map(|logged| match logged.event {
        Event::Message { from, text, .. } if from != CAIRN_SENDER => {
            let quoted = truncate_middle(text.trim(), MAX_QUOTED_BYTES).replace('\n', "\n> ");
            Some(format!("\n\nThe latest request, word for word:\n> {quoted}"))
        }
        _ => None,
    }))
}

fn user_text(message: Message) -> Option<String> {
    if let Message::User(text) = message { Some(text) } else { None }
}
