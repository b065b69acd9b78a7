//! What a project has learnt, in Cairn's format and in three others.

mod agreement;
mod anchors;
mod digest;
mod documents;
mod formats;
mod loading;
mod recording;
mod relevance;
mod solutions;

use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::{Error, KnowledgeBase, Result, markdown::one_line};
pub use anchors::Flag;
pub use loading::LESSON_FOLDERS;
pub use recording::{Draft, Recorded};
pub use relevance::Subject;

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
    /// The files, folders and globs that the lesson is about.
    pub paths: Vec<String>,
    pub symbols: Vec<String>,
    /// Hashes of that code from when the lesson was last confirmed.
    pub code: Vec<anchors::Anchor>,
    /// Each later time that the same lesson was learnt.
    pub repeats: Vec<Repeat>,
    /// An idempotency key, so that recording the lesson again after a crash changes nothing.
    pub key: String,
    /// Whether the lesson's file marks it as stale.
    pub stale: bool,
    pub file: String,
    pub format: Format,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Repeat {
    pub timestamp: String,
    pub source: String,
    /// How the lesson was worded that time.
    pub text: String,
    pub key: String,
}

/// If a lesson is stored in several formats, the one that is listed first here wins.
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
    indexed: Vec<IndexedLesson>,
    /// The stored copies of lessons that saving will delete or list as forgotten.
    discarded: Vec<Location>,
    pub warnings: Vec<String>,
}

/// Where one copy of a lesson is stored.
#[derive(Clone)]
struct Location {
    /// The file, or `file#id` in a database. An id alone may be another lesson's too.
    name: String,
    /// Whether the copy is a file of Cairn's own, which it may delete.
    is_own: bool,
}

/// A lesson with its search terms.
#[derive(Serialize, Deserialize)]
struct IndexedLesson {
    lesson: Lesson,
    terms: Vec<u32>,
    /// The terms of the lesson's tags and symbols.
    labels: Vec<u32>,
    /// `Some` for a lesson from `docs/solutions/`.
    document: Option<documents::Document>,
    /// Hashes of the lesson's ids and of its text. A copy of the lesson shares one of them.
    identities: Vec<u64>,
    is_in_other_worktree: bool,
    /// The lesson's copies in other formats or worktrees.
    #[serde(skip)]
    duplicates: Vec<Location>,
    #[serde(skip)]
    is_changed: bool,
}

impl Lessons {
    /// No lessons, with a warning that says why.
    pub fn none(warning: String) -> Self {
        Self { indexed: Vec::new(), discarded: Vec::new(), warnings: vec![warning] }
    }

    /// A file that cannot be read is named in a warning.
    pub fn read(base: &KnowledgeBase, caches: Option<&Path>) -> Self {
        let (mut indexed, mut warnings) = loading::read(base.folder(), caches);
        if let Some(main) = base.in_main_worktree() {
            let borrowed = loading::read(&main, caches).0.into_iter();
            indexed
                .extend(borrowed.map(|item| IndexedLesson { is_in_other_worktree: true, ..item }));
        }
        let list = base.read_list(FORGOTTEN).unwrap_or_else(|error| {
            warnings.push(error.to_string());
            String::new()
        });
        let forgotten: HashSet<&str> = list.lines().map(str::trim).collect();
        indexed.retain(|it| it.is_own() || !forgotten.contains(it.location().name.as_str()));
        indexed.sort_by_key(|it| (it.is_in_other_worktree, it.lesson.format));
        let mut lessons =
            Self { indexed: Vec::with_capacity(indexed.len()), discarded: Vec::new(), warnings };
        let mut positions = HashMap::<u64, usize>::default();
        for item in indexed {
            // Two of Cairn's own files are two lessons, or editing one would lose the other.
            let duplicate = if item.is_own() {
                None
            } else {
                item.identities.iter().find_map(|it| positions.get(it).copied())
            };
            for identity in &item.identities {
                positions.entry(*identity).or_insert(duplicate.unwrap_or(lessons.indexed.len()));
            }
            match duplicate {
                Some(at) => lessons.indexed[at].duplicates.push(item.location()),
                None => lessons.indexed.push(item),
            }
        }
        lessons
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &Lesson> {
        self.indexed.iter().map(|it| &it.lesson)
    }

    /// Finds a lesson by its id, a unique prefix of that, or its file.
    pub fn find(&self, typed: &str) -> Result<&Lesson> {
        self.position(typed).map(|at| &self.indexed[at].lesson)
    }

    fn position(&self, typed: &str) -> Result<usize> {
        let having = |test: &dyn Fn(&Lesson) -> bool| -> Vec<usize> {
            (0..self.indexed.len()).filter(|at| test(&self.indexed[*at].lesson)).collect()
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
                let [one, other] = [one, other].map(|at| &self.indexed[at].lesson);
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

    /// The lesson on one line, with secrets redacted.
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

impl IndexedLesson {
    /// Whether Cairn may change the lesson's file.
    fn is_own(&self) -> bool {
        self.lesson.format == Format::Learning && !self.is_in_other_worktree
    }

    fn location(&self) -> Location {
        let Lesson { id, file, format, .. } = &self.lesson;
        let name = if *format == Format::Database { format!("{file}#{id}") } else { file.clone() };
        Location { name, is_own: self.is_own() }
    }
}

fn joined(texts: impl IntoIterator<Item = String>, separator: &str) -> String {
    texts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(separator)
}
