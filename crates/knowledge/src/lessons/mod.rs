//! What a project has learnt, in Cairn's format and in three others.

mod digest;
mod formats;
mod recording;
mod relevance;
mod sense;
mod shelf;
mod ties;

use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::{Base, Error, Result, markdown::one_line};
pub use recording::{Draft, Recorded};
pub use relevance::Subject;
pub use shelf::LESSON_FOLDERS;
pub use ties::Flag;

/// The category of what reviewers should not report again.
pub const DISMISSED: &str = "dismissed";
const FORGOTTEN: &str = ".knowledge/forgotten.txt";
const MAX_ADVICE_BYTES: usize = 1200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lesson {
    pub id: String,
    pub timestamp: String,
    pub source: String,
    pub context: String,
    pub action: String,
    pub rationale: String,
    pub tags: Vec<String>,
    pub category: String,
    /// Files, folders and globs.
    pub paths: Vec<String>,
    pub symbols: Vec<String>,
    /// How that code was when the lesson was last confirmed.
    pub code: Vec<ties::Anchor>,
    /// Each later time that the same was learnt.
    pub repeats: Vec<Repeat>,
    /// What wrote it, so that doing that again after a crash changes nothing.
    pub key: String,
    /// Its file says so.
    pub stale: bool,
    pub file: String,
    pub format: Format,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Repeat {
    pub timestamp: String,
    pub source: String,
    /// In that time's words.
    pub text: String,
    pub key: String,
}

/// Of a lesson that is stored in several, the first counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Learning,
    Feedback,
    Database,
    Solution,
}

#[derive(Default)]
pub struct Lessons {
    cards: Vec<Card>,
    /// The places of forms that are to go, each with its file if that is Cairn's to delete.
    discarded: Vec<(String, Option<String>)>,
    pub warnings: Vec<String>,
}

/// A lesson, with what it is found by.
#[derive(Serialize, Deserialize)]
struct Card {
    lesson: Lesson,
    terms: Vec<u32>,
    /// Of its tags and its symbols.
    labels: Vec<u32>,
    /// Of its id and its words. Another form of it has one of them too.
    marks: Vec<u64>,
    /// It is in another worktree.
    is_borrowed: bool,
    /// The places and files of its other forms.
    #[serde(skip)]
    twins: Vec<(String, Option<String>)>,
    #[serde(skip)]
    is_changed: bool,
}

impl Lessons {
    /// A file that cannot be read is named in a warning.
    pub fn none(warning: String) -> Self {
        Self { cards: Vec::new(), discarded: Vec::new(), warnings: vec![warning] }
    }

    pub fn read(base: &Base, caches: Option<&Path>) -> Self {
        let (mut cards, mut warnings) = shelf::read(base.folder(), caches);
        if let Some(twin) = base.twin() {
            let borrowed = shelf::read(&twin, caches).0.into_iter();
            cards.extend(borrowed.map(|card| Card { is_borrowed: true, ..card }));
        }
        let list = base.read_list(FORGOTTEN).unwrap_or_else(|error| {
            warnings.push(error.to_string());
            String::new()
        });
        let forgotten: HashSet<&str> = list.lines().map(str::trim).collect();
        cards.retain(|it| it.is_own() || !forgotten.contains(it.form().0.as_str()));
        cards.sort_by_key(|it| (it.is_borrowed, it.lesson.format));
        let mut lessons =
            Self { cards: Vec::with_capacity(cards.len()), discarded: Vec::new(), warnings };
        let mut positions = HashMap::<u64, usize>::default();
        for card in cards {
            // Two of Cairn's own files are two lessons, or editing one would lose the other.
            let twin = card
                .marks
                .iter()
                .find_map(|it| positions.get(it).copied())
                .filter(|_| !card.is_own());
            for mark in &card.marks {
                positions.entry(*mark).or_insert(twin.unwrap_or(lessons.cards.len()));
            }
            match twin {
                Some(at) => lessons.cards[at].twins.push(card.form()),
                None => lessons.cards.push(card),
            }
        }
        lessons
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &Lesson> {
        self.cards.iter().map(|it| &it.lesson)
    }

    /// By its id, or by a start of it that no other has.
    pub fn find(&self, typed: &str) -> Result<&Lesson> {
        self.position(typed).map(|at| &self.cards[at].lesson)
    }

    fn position(&self, typed: &str) -> Result<usize> {
        let having = |test: &dyn Fn(&Lesson) -> bool| -> Vec<usize> {
            (0..self.cards.len()).filter(|at| test(&self.cards[*at].lesson)).collect()
        };
        let typed = typed.trim();
        let mut found = having(&|it| it.id.eq_ignore_ascii_case(typed));
        if found.is_empty() && !typed.is_empty() {
            found = having(&|it| it.id.starts_with(typed) || it.file == typed);
        }
        match found[..] {
            [at] => Ok(at),
            [] => Err(Error::Refused(format!(
                "there is no lesson {typed}; `cairn lessons` lists them"
            ))),
            [one, other, ..] => {
                let [one, other] = [one, other].map(|at| &self.cards[at].lesson);
                Err(Error::Refused(format!(
                    "{typed} could be {} ({}) or {} ({}); give more of its id, or its file",
                    one.id, one.file, other.id, other.file
                )))
            }
        }
    }
}

impl Lesson {
    pub fn strength(&self) -> usize {
        1 + self.repeats.len()
    }

    /// On one line, and without secrets.
    pub fn advice(&self) -> String {
        let sentence = |text: &str| {
            let text = one_line(text);
            if text.ends_with(char::is_alphanumeric) { text + "." } else { text }
        };
        let why = (!self.rationale.is_empty()).then(|| format!("Why: {}", self.rationale));
        let parts = [&self.context, &self.action, &why.unwrap_or_default()].map(|it| sentence(it));
        let whole = cairn_repo::redact(&one_line(&parts.join(" "))).0.into_owned();
        match cairn_repo::truncate(&whole, MAX_ADVICE_BYTES) {
            start if start.len() < whole.len() => {
                format!("{start}… (the rest is in {})", self.file)
            }
            _ => whole,
        }
    }
}

impl Card {
    /// Cairn may change its file.
    fn is_own(&self) -> bool {
        self.lesson.format == Format::Learning && !self.is_borrowed
    }

    /// Where it is stored, and its file if that is Cairn's to delete. An id may be another's too.
    fn form(&self) -> (String, Option<String>) {
        let Lesson { id, file, format, .. } = &self.lesson;
        let place = if *format == Format::Database { format!("{file}#{id}") } else { file.clone() };
        (place, self.is_own().then(|| file.clone()))
    }
}
