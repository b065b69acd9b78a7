//! Steps that ask the user.

use std::collections::BTreeMap;

use cairn_host::{operations::ask_user::AskUser, sessions::questions::ask_and_wait};
use cairn_operation::{CallContext, Error, Result, arguments::SchemaValidator, schema};
use cairn_sessions::{Answer, Event, Question, Request};
use cairn_workflows::Answers;
use serde_json::{Value, json};

use super::{Outcome, StepExecutor};

impl StepExecutor<'_> {
    pub(super) fn ask(&self, cx: &CallContext, id: &str, questions: &Value) -> Outcome<Answers> {
        let arguments = SchemaValidator::Arguments
            .validate(json!({ "questions": questions }), schema::of::<AskUser>())?;
        let questions =
            serde_json::from_value::<AskUser>(arguments).map_err(Error::from)?.checked()?;
        let answers = self.answers_to(cx, id, &questions)?;
        let answer = |question: &Question| answers.get(&question.id).cloned().unwrap_or_default();
        let lines: Vec<String> =
            questions.iter().map(|it| format!("- {} {}", it.question, answer(it))).collect();
        Ok(Answers { answer: questions.first().map(answer), answers, text: lines.join("\n") })
    }

    /// An answer that came just before a crash is in the log, and is not asked for again.
    fn answers_to(
        &self,
        cx: &CallContext,
        id: &str,
        questions: &[Question],
    ) -> Result<BTreeMap<String, String>> {
        let sessions = &self.run.sessions;
        let request = Request::Questions { questions: questions.to_vec() };
        let since = self
            .journal
            .once(&format!("{id}:since"), || Ok(sessions.report(&self.run.id)?.last_event_id))?;
        let mut asked = Vec::new();
        for logged in sessions.events(&self.run.id, since, u32::MAX)? {
            match logged.event {
                Event::Asked { interaction_id, request: earlier } if earlier == request => {
                    asked.push(interaction_id)
                }
                Event::Answered { interaction_id, answer: Answer::Answers(answers), .. }
                    if asked.contains(&interaction_id) =>
                {
                    self.journal.store.write(|it| it.delete_interaction(&interaction_id))?;
                    return Ok(answers);
                }
                _ => {}
            }
        }
        match ask_and_wait(cx, id, &request)? {
            Answer::Answers(answers) => Ok(answers),
            _ => Err(Error::Refused("nobody answered".into())),
        }
    }
}
