//! What a task says, in the terms of the index.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use crate::terms::{Term, each_term, is_stopword, parts, words};

/// The first line is usually a title, and the best summary that there is.
const TITLE_WEIGHT: f32 = 5.0;
/// A word this far in counts half: reports open with the matter, and end in logs and versions.
const HALF_WEIGHT_BYTES: f32 = 500.0;
/// A term that occurs this often gets half of the most weight that repeats can give.
const REPEAT_SATURATION: f32 = 5.0;
/// A word that does not look like code is seldom meant as a name.
const PLAIN_NAME_WEIGHT: f32 = 0.25;
/// Beyond this a pasted log adds time and no signal.
const MAX_TERMS: usize = 1000;

pub(crate) struct Task {
    /// The task's text, without the comments that issue templates leave behind.
    pub(super) text: String,
    pub(super) terms: Vec<WeightedTerm>,
    /// Whole words, to be matched with the names that files define.
    pub(super) names: Vec<WeightedTerm>,
    /// Whether the task has nothing but words such as "fix the bug".
    pub(super) is_vague: bool,
    pub(super) is_about_tests: bool,
    pub(super) is_about_docs: bool,
}

pub(super) struct WeightedTerm {
    pub(super) term: Term,
    pub(super) weight: f32,
    /// The word as the task first spells it.
    pub(super) word: String,
    /// Whether the task ever writes the word as code.
    pub(super) is_code: bool,
}

impl Task {
    pub(crate) fn new(text: &str) -> Self {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("(?s)<!--.*?-->").expect("the pattern is valid"));
        let text = match COMMENT.replace_all(text, " ").trim() {
            "" => text.trim().to_owned(),
            rest => rest.to_owned(),
        };
        let title = text.lines().next().unwrap_or_default();
        let title_has = |wanted: &[&str]| {
            words(title).any(|word| wanted.contains(&word.to_lowercase().as_str()))
        };
        let (mut terms, mut names) = (TermWeights::default(), TermWeights::default());
        let has_content = words(&text).any(|word| !is_stopword(word));
        for word in words(&text) {
            let start = word.as_ptr() as usize - text.as_ptr() as usize;
            let is_code = looks_like_code(word, &text[..start], &text[start + word.len()..]);
            if has_content && !is_code && is_stopword(word) {
                continue;
            }
            let weight = if start < title.len() { TITLE_WEIGHT } else { 1.0 };
            let fading = 1.0 + start as f32 / HALF_WEIGHT_BYTES;
            each_term(word, |term, part| terms.add(term, weight / fading, part, is_code));
            if word.len() > 2 {
                names.add(
                    Term::whole(word),
                    if is_code { weight } else { weight * PLAIN_NAME_WEIGHT },
                    word,
                    is_code,
                );
            }
        }
        Self {
            is_vague: !has_content,
            terms: terms.finish(),
            names: names.finish(),
            is_about_tests: title_has(&[
                "test", "tests", "spec", "specs", "flaky", "fixture", "fixtures",
            ]),
            is_about_docs: title_has(&[
                "doc",
                "docs",
                "documentation",
                "readme",
                "tutorial",
                "changelog",
                "guide",
            ]),
            text,
        }
    }
}

#[derive(Default)]
struct TermWeights(HashMap<Term, WeightedTerm>);

impl TermWeights {
    fn add(&mut self, term: Term, weight: f32, word: &str, is_code: bool) {
        let new = || WeightedTerm { term, weight: 0.0, word: word.to_owned(), is_code };
        let entry = self.0.entry(term).or_insert_with(new);
        entry.weight += weight;
        entry.is_code |= is_code;
    }

    fn finish(self) -> Vec<WeightedTerm> {
        let mut all: Vec<WeightedTerm> = self.0.into_values().collect();
        all.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(a.term.cmp(&b.term)));
        all.truncate(MAX_TERMS);
        for entry in &mut all {
            entry.weight *= (REPEAT_SATURATION + 1.0) / (REPEAT_SATURATION + entry.weight);
        }
        all
    }
}

fn looks_like_code(word: &str, before: &str, after: &str) -> bool {
    let is_member = |separator| {
        before
            .strip_suffix(separator)
            .is_some_and(|rest| rest.ends_with(|c: char| !c.is_whitespace()))
    };
    let has_member = after
        .strip_prefix(['.', ':'])
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == ':'));
    let is_capitalised_midway = word.len() > 1
        && word.starts_with(char::is_uppercase)
        && before.strip_suffix(' ').is_some_and(|rest| rest.ends_with(char::is_lowercase));
    word.contains('_')
        || parts(word).nth(1).is_some()
        || before.ends_with('`')
        || after.starts_with('(')
        || is_member(".")
        || is_member("::")
        || has_member
        || is_capitalised_midway
}
