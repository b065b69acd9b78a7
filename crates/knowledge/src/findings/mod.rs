//! What reviewers report, and what has become of it.

mod ledger;
mod place;
mod sifting;

use serde::{Deserialize, Serialize};

use crate::{
    Priority,
    text::{similarity, terms},
};
pub use ledger::{Entry, FindingStatus, LEDGER, Ledger};
pub use place::{CodeQuote, Files};
pub use sifting::{DropReason, Dropped, FilteredFindings, sift};

/// Two titles this similar name the same fault, if they are about the same code.
const SIMILAR_TITLES: f32 = 0.3;

/// A fault that a reviewer reports. Runs journal it, so older forms must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub title: String,
    pub priority: Priority,
    #[serde(flatten)]
    pub place: CodeQuote,
    pub problem: String,
    pub suggestion: String,
    /// A small fix: the code as the reviewer has quoted it, and what is to replace that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<[String; 2]>,
    pub confidence: String,
    /// The id of the lesson whose mistake the finding repeats.
    pub lesson: Option<String>,
    /// The reviewers who reported the finding. The first one wrote this text.
    pub reviewers: Vec<String>,
    /// The id of the report that the finding is from.
    pub report: String,
    /// What the other reviewers said about the same fault.
    pub echoes: Vec<String>,
    /// The finding's id in the ledger, if it is there.
    pub known_as: Option<String>,
}

impl Finding {
    /// Merges a duplicate. The more severe finding is kept, and the other's text joins `echoes`.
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

    fn title_similarity(&self, title: &str) -> f32 {
        if self.title.eq_ignore_ascii_case(title) {
            1.0
        } else {
            similarity(&terms(&self.title), &terms(title))
        }
    }

    fn is_by_any(&self, reviewers: &[String]) -> bool {
        self.reviewers.iter().any(|it| reviewers.contains(it))
    }
}
