//! How a package gets lessons, without knowing where they are stored.

use cairn_repo::Warning;

/// A source of lessons.
pub trait Advisor: Sync {
    /// Passes the lessons that bear on `topic` to `take`, best first, until it returns false.
    /// Returns how many relevant lessons there are, and any warnings.
    fn advise(&self, topic: &Topic, take: &mut dyn FnMut(Advice) -> bool) -> (usize, Vec<Warning>);
    /// Records that the lessons with these ids were shown for `task`.
    fn note_use(&self, task: &str, ids: &[String]);
}

/// What lessons are wanted for.
#[derive(Default)]
pub struct Topic<'a> {
    pub task: &'a str,
    /// The lines that a diff adds or removes.
    pub change: &'a str,
    pub paths: &'a [&'a str],
    pub code: &'a [&'a str],
    /// See [`crate::Selection::solutions`].
    pub solutions: Option<&'a [String]>,
}

pub struct Advice {
    pub id: String,
    /// The lesson's advice, on one line.
    pub text: String,
}
