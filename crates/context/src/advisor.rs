//! How a package gets lessons, without knowing where they are stored.

use cairn_repo::Warning;

pub trait Advisor: Sync {
    /// Offers the lessons that bear on it, the best first, for as long as `take` says true. Gives
    /// how many there are, and warnings.
    fn advise(&self, topic: &Topic, take: &mut dyn FnMut(Advice) -> bool) -> (usize, Vec<Warning>);
    /// These have been put before a reader.
    fn note_use(&self, task: &str, ids: &[String]);
}

#[derive(Default)]
pub struct Topic<'a> {
    pub task: &'a str,
    /// The lines that a diff adds or removes.
    pub change: &'a str,
    pub paths: &'a [&'a str],
    pub code: &'a [&'a str],
}

pub struct Advice {
    pub id: String,
    /// On one line.
    pub text: String,
}
