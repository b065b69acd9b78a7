//! One small, real exchange with a model, to show that it answers and can call a tool.

use std::sync::atomic::{AtomicBool, Ordering};

use cairn_agents::{Event, Limits, Stop, Task};
use cairn_models::Message;
use cairn_operation::{
    CallContext, Error, Result, config::Config, contexts::in_context, ids::random_id,
    spending::Spent,
};
use cairn_oracle::explorer::{Explorer, explorers_connection};
use cairn_repo::Roots;

use super::{Health, Verdict};

const TOOL: &str = "read_file";
const FILE: &str = "word.txt";
const MAX_TURNS: usize = 4;

/// The model is asked to read a random word from a file in a temporary folder, so it sees nothing of
/// the user's.
pub(super) fn try_model(cx: &CallContext, config: &Config, name: &str) -> Result<Verdict> {
    let model = match config.connect(name) {
        Ok(model) => model,
        Err(problem) => return Ok((Health::Failed, problem)),
    };
    let failed = |cause| Error::Io { action: "write a temporary file", cause };
    let (folder, word) = (tempfile::tempdir().map_err(failed)?, random_id(4)?);
    std::fs::write(folder.path().join(FILE), &word).map_err(failed)?;
    let connection = explorers_connection(cx, &Roots::open(&[folder.path()])?, 0, false)?;
    let explorer = Explorer::new(&connection, cx.cancellation, &[]).with_only(TOOL);
    let has_called = AtomicBool::new(false);
    let (outcome, spent) = Spent::running(
        &model,
        Task {
            system: "You are testing a connection.",
            messages: vec![Message::User(format!(
                "Call {TOOL} with the path {FILE}, then reply with only the word in that file."
            ))],
            conversation_id: &connection.name,
            shared_bytes: 0,
            tools: Some(&explorer),
            limits: Limits { turns: MAX_TURNS, tokens: usize::MAX },
            should_pause: &|| false,
            on_event: &|event| {
                if matches!(event, Event::Called { .. }) {
                    has_called.store(true, Ordering::Relaxed);
                }
            },
            is_cancelled: &|| cx.cancellation.check().is_err(),
        },
    );
    in_context(&explorer.as_call().trusted_context(), |tx, context| {
        Ok(tx.delete_context(&context.id)?)
    })?;
    cx.cancellation.check()?;
    let (health, finding) = match outcome.stop {
        Stop::Completed if !has_called.into_inner() => (
            Health::Failed,
            "it answered, but called no tool, so it can serve only as the Oracle".to_owned(),
        ),
        Stop::Completed if outcome.text.contains(&word) => {
            (Health::Ok, "it called a tool and answered".to_owned())
        }
        Stop::Completed => (Health::Note, "it called a tool, but its answer was wrong".to_owned()),
        other => (Health::Failed, other.to_string()),
    };
    Ok(match (spent.usage.input, spent.cost) {
        (0, _) if health == Health::Failed => (health, finding),
        (1.., None) => (health, format!("{finding} ({spent}; its price is not known)")),
        _ => (health, format!("{finding} ({spent})")),
    })
}
