//! Gives packages and prompts their lessons, and counts each use.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use cairn_context::{Advice, Advisor, Topic};
use cairn_knowledge::{KnowledgeBase, Lesson, Lessons, Subject};
use cairn_repo::{Roots, Warning};
use sha2::{Digest, Sha256};

use super::{is_confined, open_base};
use crate::{
    CallContext, Engine, Result, clock::today, home::notes_home_of, logging::log_failure,
    notes::some_of,
};

pub struct LessonAdvisor {
    engine: Arc<Engine>,
    /// The first root, in the user's checkout.
    home: PathBuf,
    /// What a path in that root starts with.
    root_name: String,
    is_confined: bool,
    is_for_reviewers: bool,
    /// Read on first use, since most work in a workspace needs no lesson.
    lessons: OnceLock<Option<(KnowledgeBase, Lessons)>>,
}

pub fn lesson_advisor(cx: &CallContext, roots: &Roots) -> Result<LessonAdvisor> {
    let name = roots.names().next().map(ToString::to_string).unwrap_or_default();
    Ok(LessonAdvisor {
        engine: cx.connection.engine.clone(),
        home: notes_home_of(cx, roots.first_folder())?,
        root_name: if name.is_empty() { name } else { name + "/" },
        is_confined: is_confined(cx),
        is_for_reviewers: false,
        lessons: OnceLock::new(),
    })
}

impl LessonAdvisor {
    /// Reviewers alone are also told what the user has dismissed.
    pub fn for_reviewers(self) -> Self {
        Self { is_for_reviewers: true, ..self }
    }

    /// The written-up solutions that may bear on a task, for a model to choose from.
    pub fn shortlist(&self, task: &str, count: usize) -> Vec<&Lesson> {
        self.lessons().map(|(_, all)| all.shortlist(task, count)).unwrap_or_default()
    }

    fn lessons(&self) -> Option<&(KnowledgeBase, Lessons)> {
        let read = || {
            if self.engine.is_fetched(&self.home) {
                return None;
            }
            let base = open_base(&self.home, self.is_confined).ok()?;
            let lessons = self.engine.lessons(&base);
            Some((base, lessons))
        };
        self.lessons.get_or_init(read).as_ref()
    }
}

impl Advisor for LessonAdvisor {
    fn advise(&self, topic: &Topic, take: &mut dyn FnMut(Advice) -> bool) -> (usize, Vec<Warning>) {
        let Some((base, lessons)) = self.lessons() else { return Default::default() };
        let from_base = |path: &&str| {
            let native = self.home.join(path.strip_prefix(&self.root_name)?);
            Some(base.roots().relative(&native)?.to_string())
        };
        let opening = topic.task.trim().split("\n\n").next().unwrap_or_default();
        let relevant = match lessons.all().len() {
            0 => Vec::new(),
            _ => lessons.relevant(&Subject {
                texts: &[opening, topic.task, topic.change],
                paths: &topic.paths.iter().filter_map(from_base).collect::<Vec<_>>(),
                code: topic.code,
                is_review: self.is_for_reviewers,
                chosen: topic.solutions,
            }),
        };
        for lesson in &relevant {
            let text = match lesson.flags(base.roots()) {
                flags if flags.is_empty() => lesson.advice(),
                flags => format!("{} (May be out of date: {}.)", lesson.advice(), some_of(&flags)),
            };
            if !take(Advice { id: lesson.id.clone(), text }) {
                break;
            }
        }
        (relevant.len(), lessons.warnings.iter().map(Warning::general).collect())
    }

    fn note_use(&self, task: &str, ids: &[String]) {
        let (Some((base, _)), Ok(store)) = (self.lessons(), self.engine.store()) else { return };
        let day = today();
        let task = Sha256::digest(task);
        // A failure to count must not fail the package.
        log_failure(
            "count the use of a lesson",
            store.write(|tx| {
                for id in ids {
                    tx.add_lesson_use(base.folder(), id, &day, &task[..8])?;
                }
                Ok::<_, cairn_store::Error>(())
            }),
        );
    }
}
