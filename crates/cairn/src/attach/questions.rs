//! Puts a session's questions to the user, and reads the answers.

use std::path::Path;

use anyhow::Context;
use cairn_sessions::{Interaction, InteractionId, Report, Request, Response};

use super::view::Prompt;
use crate::terms::split_answer;

#[derive(Default)]
pub(super) struct Questions {
    /// The answers so far to the questions of one interaction.
    partial: Option<(InteractionId, Response)>,
}

pub(super) enum Answered {
    Whole(Response),
    /// The interaction has more questions.
    Partly,
    /// The user first wants to see what this worktree's merge would change.
    WantsDiff(String),
}

impl Questions {
    /// The first question that is open.
    pub(super) fn next(&self, report: &Report) -> Option<Prompt> {
        let asked = report.interactions.first()?;
        let is_same = |it: &&(InteractionId, Response)| it.0 == asked.interaction_id;
        let number = self.partial.as_ref().filter(is_same).map_or(0, |it| it.1.answers.len());
        let mut prompt = Prompt {
            topic: format!("{}/{number}", asked.interaction_id),
            asker: asked.whence(),
            is_own: asked.session_id == report.session_id,
            question: asked.request.to_string(),
            choices: choices(asked),
            is_secret: false,
        };
        if let Request::Questions { questions } = &asked.request {
            let question = questions.get(number)?;
            (prompt.question, prompt.is_secret) = (question.to_string(), question.secret);
        }
        Some(prompt)
    }

    /// A relative path in the answer starts at `folder`.
    pub(super) fn answer(
        &mut self,
        asked: &Interaction,
        line: &str,
        folder: &Path,
    ) -> anyhow::Result<Answered> {
        let plain = |text: &str| Response { text: Some(text.to_owned()), ..Response::default() };
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        Ok(Answered::Whole(match (&asked.request, word.to_lowercase().as_str()) {
            (Request::Questions { questions }, _) => {
                let earlier = self.partial.take().filter(|it| it.0 == asked.interaction_id);
                let mut response = earlier.map(|it| it.1).unwrap_or_default();
                let question =
                    questions.get(response.answers.len()).context("there is no question")?;
                response.answers.insert(question.id.clone(), line.to_owned());
                if response.answers.len() < questions.len() {
                    self.partial = Some((asked.interaction_id.clone(), response));
                    return Ok(Answered::Partly);
                }
                response
            }
            (Request::Scope { .. }, _) => {
                let (text, narrowing) = split_answer(line, folder)?;
                Response { narrowing: Box::new(narrowing), ..plain(text) }
            }
            (Request::Merge { worktree, .. }, "d" | "diff") => {
                return Ok(Answered::WantsDiff(worktree.clone()));
            }
            (Request::Merge { .. }, "o" | "only") => {
                Response { only: Some(split_paths(rest)?), ..plain("yes") }
            }
            _ => plain(line),
        }))
    }
}

pub(crate) const MERGE_CHOICES: &str = "[y]es, [d]iff, [o]nly PATH…, or [n]o";

pub(crate) fn split_paths(typed: &str) -> anyhow::Result<Vec<String>> {
    shlex::split(&typed.replace('\\', "/")).context("a quote is not closed")
}

fn choices(asked: &Interaction) -> String {
    match (&asked.request, asked.rules_in_words()) {
        (Request::Questions { .. }, _) => String::new(),
        (Request::Scope { .. }, _) => "[y]es, [a]lso for later requests, or [n]o; narrow it as in `y --capabilities observe`, or see `y --help`".to_owned(),
        (Request::Merge { .. }, _) => MERGE_CHOICES.to_owned(),
        (_, Some(rules)) => format!("[y]es, [a]lways {rules}, or [n]o and what to do instead"),
        (_, None) => "[y]es, or [n]o and what to do instead".to_owned(),
    }
}
