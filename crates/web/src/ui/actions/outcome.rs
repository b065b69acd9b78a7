//! What a page says after any action: its outcome, its warnings, and how to take it back.

use cairn_context::{Mode, Strength};
use cairn_host::operations::manage_worktree::{ManageWorktree, RemoveWorktree};
use cairn_operation::{Operation, ToolOutput, notes::Notes};
use cairn_oracle::{builder::Built, discovery::Discovery};
use cairn_review::lessons::ManageLessons;
use cairn_tools::{selection::saved::RestoreSelection, undo::Undo};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ui::{controls::Action, request::BrowserRequest, text};

/// The tools whose text reads well as a notice.
const SPEAKING_TOOLS: [&str; 2] = [ManageLessons::NAME, ManageWorktree::NAME];

#[derive(Default, Serialize)]
pub(super) struct Outcome {
    message: String,
    warnings: Vec<String>,
    undo: Option<Action>,
}

/// The fields that mean the same in every reply that has them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CommonFields {
    summary: String,
    warnings: Vec<AnyWarning>,
    change_id: Option<i64>,
    /// A session's warnings are about its last turn, and are in its transcript.
    session_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum AnyWarning {
    Text(String),
    About { path: Option<String>, message: String },
}

impl Outcome {
    pub(super) fn of_operation(name: &str, reply: Value) -> Self {
        if name == RemoveWorktree::NAME {
            let notes = Vec::<String>::deserialize(reply).unwrap_or_default();
            let message = [vec!["Removed".to_owned()], notes].concat().join("; ");
            return Self { message, ..Self::default() };
        }
        let fields = if reply.is_object() { CommonFields::deserialize(reply).ok() } else { None };
        let fields = fields.filter(|it| it.session_id.is_none()).unwrap_or_default();
        let warnings = fields.warnings.into_iter().map(|warning| match warning {
            AnyWarning::About { path: Some(path), message } => format!("{path}: {message}"),
            AnyWarning::About { message, .. } | AnyWarning::Text(message) => message,
        });
        let outcome = Self { message: fields.summary, warnings: warnings.collect(), undo: None };
        if name == Undo::NAME { outcome } else { outcome.undoing(fields.change_id) }
    }

    pub(super) fn of_tool(name: &str, output: ToolOutput) -> Self {
        let ToolOutput { text, json, change_id, .. } = output;
        let mut outcome = Self::of_operation(name, json);
        if outcome.message.is_empty() && (change_id.is_some() || SPEAKING_TOOLS.contains(&name)) {
            outcome.message = text.lines().next().unwrap_or_default().to_owned();
        }
        if outcome.undo.is_none() { outcome.undoing(change_id) } else { outcome }
    }

    pub(super) fn of_build(Built { context, discovery, .. }: &Built) -> Self {
        let mut outcome = Self::of_discovery(discovery.as_ref());
        let count = context.package.files.iter().filter(|it| it.mode != Mode::Codemap).count();
        outcome.message = format!("Selected {}", text::counted(count, "file"));
        let advice = "Name a file, a function or an error message.";
        match context.strength {
            _ if discovery.as_ref().is_some_and(|it| it.fell_back.is_none()) => {}
            Strength::Strong => {}
            Strength::Weak => {
                outcome.warnings.push(format!("Little here has the task's words. {advice}"))
            }
            Strength::None => {
                outcome.warnings.push(format!("No file has any of the task's words. {advice}"))
            }
        }
        outcome.warnings.extend(context.package.warnings.iter().map(ToString::to_string));
        outcome
    }

    pub(super) fn of_discovery(discovery: Option<&Discovery>) -> Self {
        let failed = discovery.filter(|it| it.fell_back.is_some());
        Self { warnings: failed.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    pub(super) fn with_notes(message: String, notes: &Notes) -> Self {
        let skipped = Notes { skipped: notes.skipped.clone(), warnings: Vec::new() }.to_string();
        let warnings = notes.warnings.iter().map(ToString::to_string);
        Self {
            message,
            warnings: warnings.chain(skipped.lines().map(str::to_owned)).collect(),
            undo: None,
        }
    }

    pub(super) fn restoring(self, selection: RestoreSelection) -> Self {
        Self { undo: Some(Action::with(RestoreSelection::NAME, selection)), ..self }
    }

    pub(super) fn in_words_of(self, request: &BrowserRequest) -> Self {
        let warnings = self.warnings.iter().map(|it| request.in_words(it)).collect();
        Self { message: request.in_words(&self.message), warnings, ..self }
    }

    fn undoing(self, change: Option<i64>) -> Self {
        Self { undo: change.map(|id| Action::new(Undo::NAME).arg("id", id)), ..self }
    }
}
