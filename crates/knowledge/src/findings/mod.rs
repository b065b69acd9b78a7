//! What reviewers report, and what has become of it.

mod ledger;
mod place;
mod sifting;

use serde::{Deserialize, Serialize};

use crate::{Priority, wording};
pub use ledger::{Entry, LEDGER, Ledger, Standing};
pub use place::{Files, Place};
pub use sifting::{Dropped, Flaw, Sifted, sift};

/// Two titles this alike name the same fault, if they are about the same code.
const ALIKE_TITLES: f32 = 0.3;

/// It is journalled, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub title: String,
    pub priority: Priority,
    #[serde(flatten)]
    pub place: Place,
    pub problem: String,
    pub suggestion: String,
    pub confidence: String,
    /// The id of the lesson whose mistake it repeats.
    pub lesson: Option<String>,
    /// The first wrote it.
    pub reviewers: Vec<String>,
    /// The id of the report that it is from.
    pub report: String,
    /// What others said who found it too.
    pub echoes: Vec<String>,
    /// Its id, if the ledger has it.
    pub known_as: Option<String>,
}

impl Finding {
    /// The graver one is kept, with what the other said.
    pub fn absorb(&mut self, mut other: Self) {
        if other.priority < self.priority {
            std::mem::swap(self, &mut other);
        }
        self.echoes.push(format!(
            "{}: {}. {}",
            other.reviewers.join(", "),
            other.title,
            other.problem
        ));
        self.echoes.extend(other.echoes);
        other.reviewers.retain(|it| !self.reviewers.contains(it));
        self.reviewers.extend(other.reviewers);
        self.lesson = self.lesson.take().or(other.lesson);
        self.known_as = self.known_as.take().or(other.known_as);
    }

    fn title_likeness(&self, title: &str) -> f32 {
        match self.title.eq_ignore_ascii_case(title) {
            true => 1.0,
            false => wording::likeness(&wording::terms(&self.title), &wording::terms(title)),
        }
    }

    fn is_by_any(&self, reviewers: &[String]) -> bool {
        self.reviewers.iter().any(|it| reviewers.contains(it))
    }
}
