//! The `ask_user` tool.

use std::collections::{BTreeMap, BTreeSet};

use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
};
use cairn_sessions::{Answer, Question, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sessions::questions::ask_and_wait;

const MAX_QUESTIONS: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct AskUser {
    questions: Vec<Question>,
}

#[derive(Serialize)]
pub struct Answers {
    answers: BTreeMap<String, String>,
}

impl Tool for AskUser {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/ask_user.md");
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Sessions;
}

impl Operation for AskUser {
    const NAME: &'static str = "ask_user";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = TextReply<Answers>;

    fn run(self, cx: &CallContext) -> Result<TextReply<Answers>> {
        let answer =
            ask_and_wait(cx, Self::NAME, &Request::Questions { questions: self.checked()? })?;
        let Answer::Answers(answers) = &answer else {
            return Err(Error::Refused("nobody answered".into()));
        };
        Ok(TextReply::new(format!("{answer}\n"), Answers { answers: answers.clone() }))
    }
}

impl AskUser {
    /// Returns the questions, each with a unique id.
    pub fn checked(self) -> Result<Vec<Question>> {
        let Self { mut questions } = self;
        for (number, question) in
            (1..).zip(&mut questions).filter(|(_, it)| it.id.trim().is_empty())
        {
            question.id = format!("q{number}");
        }
        let ids: BTreeSet<&str> = questions
            .iter()
            .filter(|it| !it.question.trim().is_empty())
            .map(|it| it.id.as_str())
            .collect();
        if ids.len() != questions.len() || !(1..=MAX_QUESTIONS).contains(&ids.len()) {
            return Err(Error::bad_call(format!(
                "give 1 to {MAX_QUESTIONS} questions, none empty, each with an id of its own"
            )));
        }
        Ok(questions)
    }
}
