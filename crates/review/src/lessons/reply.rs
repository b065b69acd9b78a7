//! What the `lessons` tool answers.

use cairn_knowledge::{Flag, KnowledgeBase, Lesson};
use cairn_operation::TextReply;
use cairn_repo::redact;
use serde::Serialize;

pub type LessonsReply = TextReply<LessonsData>;

#[derive(Serialize)]
#[serde(untagged)]
pub enum LessonsData {
    List {
        lessons: Vec<ShownLesson>,
        total: usize,
    },
    Shown(ShownLesson),
    Recorded {
        #[serde(flatten)]
        lesson: Lesson,
        is_new: bool,
    },
    Forgotten {
        forgotten: String,
    },
    Stats {
        lessons: Vec<LessonUse>,
        total: usize,
        used: usize,
        recurred: usize,
    },
}

#[derive(Serialize)]
pub struct ShownLesson {
    #[serde(flatten)]
    pub lesson: Lesson,
    pub strength: usize,
    /// Why the lesson may be out of date.
    pub flags: Vec<Flag>,
}

#[derive(Serialize)]
pub struct LessonUse {
    pub id: String,
    pub uses: u32,
    pub last_used: Option<String>,
    pub strength: usize,
    /// How many later findings repeated the lesson's mistake.
    pub recurrences: usize,
}

impl ShownLesson {
    pub(super) fn of(base: &KnowledgeBase, lesson: &Lesson) -> Self {
        let mut shown = lesson.clone();
        for text in [&mut shown.context, &mut shown.action, &mut shown.rationale] {
            *text = redact(text).0.into_owned();
        }
        Self { lesson: shown, strength: lesson.strength(), flags: lesson.flags(base.roots()) }
    }
}
