//! The step that keeps what an agent says it has learnt.

use std::sync::LazyLock;

use cairn_host::sessions::access::calling_session;
use cairn_knowledge::Draft;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Operation, Result, TextReply, Tool,
    knowledge::{editing::keep_lesson, knowledge_base},
};
use cairn_repo::{redact, truncate};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Anything shorter is a way to say that there is no lesson.
const MIN_LESSON_WORDS: usize = 5;

#[derive(Deserialize, JsonSchema)]
pub struct KeepLesson {
    /// An agent's reply
    #[serde(default)]
    reply: String,
    category: String,
}

#[derive(Serialize)]
pub struct KeptLesson {
    file: Option<String>,
}

impl Tool for KeepLesson {
    const DESCRIPTION: &'static str = "If a line of the reply starts with `Lesson:`, keeps the rest of that line as a lesson, and gives its `file`.";
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for KeepLesson {
    const NAME: &'static str = "keep_lesson";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<KeptLesson>;

    fn run(self, cx: &CallContext) -> Result<TextReply<KeptLesson>> {
        static LESSON: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^[ *_-]*Lesson[*_]*:[*_]* *(.+)").expect("the pattern is valid")
        });
        let found = LESSON.captures(&self.reply).map(|it| it[1].trim().to_owned());
        let Some(rule) = found.filter(|it| it.split_whitespace().count() >= MIN_LESSON_WORDS)
        else {
            return Ok(TextReply::new("", KeptLesson { file: None }));
        };
        let run = calling_session(cx)?.and_then(|it| it.workflow).unwrap_or_default();
        let key = format!("{} {}", run.id, truncate(&redact(&rule).0, 40));
        let draft = Draft {
            action: Some(rule),
            category: Some(self.category),
            source: Some(run.name),
            ..Draft::default()
        };
        let file = keep_lesson(cx, &knowledge_base(cx)?, draft, &key, None)?.lesson.file;
        Ok(TextReply::new(format!("Kept a lesson in {file}"), KeptLesson { file: Some(file) }))
    }
}
