//! What the models answered, and how it is put to the caller.

use std::fmt::Write;

use cairn_agents::{Outcome, Stop};
use cairn_context::{Mode, PackedFile, Preset};
use cairn_operation::{ToolFailure, config::chosen::Chosen, spending::Spent};
use cairn_repo::Skipped;
use serde::{Deserialize, Serialize};

use crate::citations::BadCitation;

/// No vocabulary is this much thriftier than the one that Cairn counts with.
const LEAST_PLAUSIBLE_PERCENT: usize = 60;
const MIN_JUDGED_TOKENS: usize = 1000;
const MAX_NAMED_REDUCTIONS: usize = 20;

#[derive(Default, Serialize)]
pub struct Consultation {
    pub chat_id: String,
    /// The primary model's answer comes first.
    pub answers: Vec<ModelAnswer>,
    /// What was selected, but could not be sent whole.
    pub reduced: Vec<Skipped>,
    /// The window that set the budget, in words.
    #[serde(skip)]
    pub limited_by: Option<String>,
}

/// One turn of a chat.
#[derive(Serialize)]
pub struct Exchange {
    /// The question as the models were sent it.
    pub question: String,
    pub answers: Vec<ModelAnswer>,
    /// `None` for a question of an earlier release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Sent>,
}

/// What went to the models with a question. It is stored, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sent {
    pub preset: Preset,
    pub models: Vec<String>,
    pub tokens: usize,
    pub has_diff: bool,
    pub files: Vec<SentFile>,
    /// The files that were selected and had to be cut, each with what became of it.
    pub reduced: Vec<(String, String)>,
    /// The window that set the budget, in words.
    pub limited_by: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SentFile {
    pub path: String,
    /// How much of the file, in words.
    pub part: String,
    pub tokens: usize,
}

/// An answer is stored, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModelAnswer {
    pub model: String,
    pub status: Status,
    pub text: String,
    /// Why the model failed or stopped short.
    pub error: Option<String>,
    #[serde(flatten)]
    pub spent: Spent,
    pub bad_citations: Vec<BadCitation>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    /// The same question may be answered later.
    has_passing_failure: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Completed,
    #[default]
    Failed,
    Incomplete,
}

impl SentFile {
    pub(super) fn of(PackedFile { path, mode, ranges, tokens, .. }: &PackedFile) -> Self {
        let ranges: Vec<String> = ranges.iter().map(ToString::to_string).collect();
        let part = match mode {
            Mode::Full => "whole".to_owned(),
            Mode::Codemap => "code map".to_owned(),
            Mode::Slices => format!("lines {}", ranges.join(", ")),
        };
        Self { path: path.to_string(), part, tokens: *tokens }
    }
}

impl Exchange {
    /// The answers in the roster's order, with a placeholder for each that has not come.
    pub fn with_pending(&self) -> Vec<ModelAnswer> {
        let Some(sent) = &self.sent else { return self.answers.clone() };
        let answer = |model: &String| self.answers.iter().find(|it| it.model == *model).cloned();
        sent.models
            .iter()
            .map(|it| answer(it).unwrap_or_else(|| ModelAnswer::pending(it)))
            .collect()
    }
}

impl ModelAnswer {
    pub(super) fn failed(model: &str, error: String) -> Self {
        Self { model: model.into(), status: Status::Failed, error: Some(error), ..Self::default() }
    }

    pub(super) fn pending(model: &str) -> Self {
        let why = "it has not answered yet; it is still at work, or was cut off";
        Self { status: Status::Incomplete, ..Self::failed(model, why.to_owned()) }
    }

    pub(super) fn of(model: &Chosen, outcome: Outcome, spent: Spent) -> Self {
        let has_passing_failure =
            matches!(outcome.stop, Stop::UsageLimit(_) | Stop::Unavailable(_));
        let is_blank = outcome.text.trim().is_empty();
        let (status, error) = match outcome.stop {
            Stop::Completed if is_blank => {
                (Status::Failed, Some("its answer was empty".to_owned()))
            }
            Stop::Completed => (Status::Completed, None),
            Stop::Failed(why)
            | Stop::UsageLimit(why)
            | Stop::Unavailable(why)
            | Stop::TooLong(why) => (Status::Failed, Some(why)),
            Stop::Incomplete(why) => (Status::Incomplete, Some(why)),
            Stop::OutOf(_) | Stop::Stuck(_) => {
                (Status::Incomplete, Some("it asked for a tool, and has none".to_owned()))
            }
            Stop::Cancelled | Stop::Paused => {
                (Status::Incomplete, Some("it was cancelled".to_owned()))
            }
        };
        let model = model.name.clone();
        Self {
            model,
            status,
            error,
            has_passing_failure,
            text: outcome.text,
            spent,
            ..Self::default()
        }
    }

    pub(super) fn has_text(&self) -> bool {
        !self.text.trim().is_empty()
    }

    /// Some servers drop what does not fit and say nothing, but their own count gives it away.
    pub(super) fn check_nothing_was_cut(&mut self, sent: usize) {
        let read = self.spent.usage.input;
        if sent >= MIN_JUDGED_TOKENS && (1..sent * LEAST_PLAUSIBLE_PERCENT / 100).contains(&read) {
            self.warnings.push(format!(
                "the server read {read} tokens of about {sent}, so it seems to have cut the prompt; \
                 set this model's context_window to what the server really allows"
            ));
        }
    }

    /// All that a reader should know before trusting the answer, a line each.
    pub fn cautions(&self) -> Vec<String> {
        let word = if self.status == Status::Failed { "failed" } else { "is incomplete" };
        let ending = self.error.iter().map(|why| format!("{} {word}: {why}", self.model));
        let citations = self
            .bad_citations
            .iter()
            .map(|it| format!("{} cites {}, but {}", self.model, it.citation, it.problem));
        ending
            .chain(citations)
            .chain(self.warnings.iter().map(|it| format!("{}: {it}", self.model)))
            .collect()
    }

    pub fn with_cautions(&self) -> String {
        let mut text = self.text.trim_end().to_owned() + if self.has_text() { "\n" } else { "" };
        for caution in self.cautions() {
            text += &format!("[{caution}]\n");
        }
        text
    }
}

impl Consultation {
    pub fn has_answer(&self) -> bool {
        self.answers.iter().any(|answer| answer.status == Status::Completed)
    }

    /// `None` if a model has given a whole answer.
    pub(crate) fn failure(&self) -> Option<ToolFailure> {
        if self.has_answer() {
            None
        } else if self.answers.iter().any(|answer| answer.has_passing_failure) {
            Some(ToolFailure::Passing)
        } else {
            Some(ToolFailure::Other)
        }
    }

    pub fn has_text(&self) -> bool {
        self.answers.iter().any(ModelAnswer::has_text)
    }

    /// The primary's answer, then the others.
    pub fn text(&self) -> String {
        self.answers.first().map(ModelAnswer::with_cautions).unwrap_or_default()
            + &self.perspectives()
    }

    /// The answers after the primary's. This is empty for a roster of one.
    pub fn perspectives(&self) -> String {
        let [_, others @ ..] = self.answers.as_slice() else { return String::new() };
        if others.is_empty() {
            return String::new();
        }
        let mut text = format!(
            "\n<additional_oracle_perspectives>\n{}",
            include_str!("../prompts/perspectives.md")
        );
        for answer in others {
            // An answer must not end its own block, or pass for another's.
            let tags = ["perspective", "/perspective", "/additional_oracle_perspectives"];
            let body = tags.iter().fold(answer.with_cautions(), |it, tag| {
                it.replace(&format!("<{tag}"), &format!("&lt;{tag}"))
            });
            let _ = write!(text, "<perspective model={:?}>\n{body}</perspective>\n", answer.model);
        }
        text + "</additional_oracle_perspectives>\n"
    }

    /// What was reduced and what was spent, a line each.
    pub fn account(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.reduced.is_empty() {
            let describe = |it: &Skipped| {
                format!("{} ({})", it.path, it.detail.as_deref().unwrap_or_default())
            };
            let mut names: Vec<String> =
                self.reduced.iter().take(MAX_NAMED_REDUCTIONS).map(describe).collect();
            if self.reduced.len() > names.len() {
                names.push(format!("{} more", self.reduced.len() - names.len()));
            }
            let limit = self.limited_by.as_deref().unwrap_or("the budget");
            lines.push(format!("Reduced to fit {limit}: {}", names.join(", ")));
        }
        let answered = self
            .answers
            .iter()
            .filter(|answer| !answer.text.is_empty() || answer.spent.usage.input > 0);
        lines.extend(answered.map(|answer| format!("{}: {}", answer.model, answer.spent)));
        lines
    }
}
