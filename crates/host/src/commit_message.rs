//! Drafts a commit's message in the style of its repository.

use cairn_agents::{Limits, Stop, Task, truncate_middle};
use cairn_models::Message;
use cairn_operation::{
    CallContext, Result,
    config::{config_here, providers::without_keys},
    notes::some_of,
    spending::Spent,
};
use cairn_repo::{Checkout, PlannedCommit, Roots, redact, truncate};
use cairn_sessions::{Event, Role, Session, THE_USER};
use serde::{Deserialize, Serialize};

use crate::{state::host_sessions, worktrees::completion::Completion};

const EXAMPLES: usize = 12;
const MAX_EXAMPLE_BYTES: usize = 200;
const MAX_DIFF_BYTES: usize = 24_000;
const MIN_PATCH_BYTES: usize = 400;
const MAX_TASK_BYTES: usize = 2000;
/// The task is among a session's first events.
const SEARCHED_EVENTS: u32 = 20;

#[derive(Serialize, Deserialize)]
pub struct Drafted {
    pub message: String,
    /// Why no model has drafted it.
    pub warning: Option<String>,
}

/// What the user asked of the session, or the titles of the todos that the work resolves.
pub fn task_of(
    cx: &CallContext,
    session: Option<&Session>,
    todos: &[Completion],
) -> Result<String> {
    let Some(session) = session.filter(|_| todos.is_empty()) else {
        return Ok(todos.iter().map(|it| it.item.title.as_str()).collect::<Vec<_>>().join("\n"));
    };
    let first =
        host_sessions(cx)?.events(&session.id, 0, SEARCHED_EVENTS)?.into_iter().find_map(|it| {
            match it.event {
                Event::Message { from, text, .. } if from == THE_USER => Some(text),
                _ => None,
            }
        });
    Ok(truncate_middle(first.as_ref().unwrap_or(&session.name), MAX_TASK_BYTES).into_owned())
}

/// Asks the session's own model, which has seen the code already. Without a model, the task is the
/// message.
pub fn draft_message(
    cx: &CallContext,
    checkout: &Checkout,
    planned: &PlannedCommit,
    session: Option<&Session>,
    task: &str,
) -> Result<Drafted> {
    let config = config_here(cx)?;
    let typed = cx.connection.engine.environment.models.first().cloned();
    let own = session.map(|it| it.model.clone()).filter(|it| !it.is_empty());
    let model =
        typed.or(own).or(config.model_for(Role::Explore)).ok_or("none is set up".to_owned());
    let material = without_keys(&config.keys(), &material(checkout, planned, task)?);
    let answer = model.and_then(|it| config.choose(&it)).and_then(|model| {
        let (outcome, _) = Spent::running(
            &model,
            Task {
                system: include_str!("../prompts/commit_message.md"),
                messages: vec![Message::User(material)],
                conversation_id: &planned.id,
                shared_bytes: 0,
                tools: None,
                limits: Limits { turns: 1, tokens: usize::MAX },
                should_pause: &|| false,
                on_event: &|_| {},
                is_cancelled: &|| cx.cancellation.check().is_err(),
            },
        );
        let lines: Vec<&str> =
            outcome.text.trim().lines().filter(|it| !it.starts_with("```")).collect();
        match outcome.stop {
            Stop::Completed if !lines.is_empty() => {
                Ok(redact(lines.join("\n").trim()).0.into_owned())
            }
            Stop::Completed => Err("its answer was empty".to_owned()),
            stop => Err(stop.to_string()),
        }
    });
    cx.cancellation.check()?;
    Ok(match answer {
        Ok(message) => Drafted { message, warning: None },
        Err(why) => Drafted {
            message: if task.is_empty() {
                format!("Change {}", some_of(&planned.files))
            } else {
                crate::operations::sessions::starting::title(task)
            },
            warning: Some(format!("no model has drafted the message: {why}")),
        },
    })
}

/// The diff comes through the roots, so it has no secret and nothing that `.cairnignore` names.
fn material(checkout: &Checkout, planned: &PlannedCommit, task: &str) -> Result<String> {
    let roots = Roots::open(&[checkout.folder()])?;
    let mut text = format!("<task>\n{task}\n</task>\n\n<recent_messages>\n");
    for repository in roots.repositories(&[""; 0])? {
        let commits = repository.log(Some(&planned.parent), 4 * EXAMPLES)?;
        for commit in commits.iter().filter(|it| !it.subject.starts_with("Merge ")).take(EXAMPLES) {
            text += &format!("- {}\n", redact(truncate(&commit.subject, MAX_EXAMPLE_BYTES)).0);
        }
    }
    text += "</recent_messages>\n\n<diff>\n";
    let patches = roots.diff(&format!("{}^!", planned.id), &[""; 0])?.patches;
    let share = (MAX_DIFF_BYTES / patches.len().max(1)).max(MIN_PATCH_BYTES);
    let diff: String = patches.iter().map(|it| truncate_middle(&it.text, share)).collect();
    Ok(format!("{text}{}</diff>", truncate_middle(&diff, MAX_DIFF_BYTES)))
}
