//! What a task says, in the terms of the index.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::{boilerplate, model::share};
use crate::{
    role::Role,
    terms::{Term, each_term, is_stopword, parts, words},
};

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
const MAX_PAIRED_BYTES: usize = 1500;
/// A task of up to this many terms is a request.
const REQUEST_TERMS: f32 = 30.0;

pub(crate) struct Task {
    /// The task's text, without the comments that issue templates leave behind.
    pub(super) text: String,
    pub(super) terms: Vec<WeightedTerm>,
    /// Whole words, to be matched with the names that files define.
    pub(super) names: Vec<WeightedTerm>,
    /// Each two words in a row as one, since code writes "hover radius" as `hoverRadius`.
    pub(super) pairs: Vec<WeightedTerm>,
    /// The position of each term in `terms`.
    pub(super) positions: HashMap<Term, usize>,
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
    pub(super) is_in_title: bool,
}

/// A score for all of the task, and for two parts of it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Score {
    pub(super) all: f32,
    pub(super) title: f32,
    /// The score for the words that the task writes as code.
    pub(super) code: f32,
}

impl Score {
    pub(super) fn add(&mut self, term: &WeightedTerm, amount: f32) {
        self.all += amount;
        self.title += if term.is_in_title { amount } else { 0.0 };
        self.code += if term.is_code { amount } else { 0.0 };
    }

    pub(super) fn times(self, factor: f32) -> Self {
        Self { all: self.all * factor, title: self.title * factor, code: self.code * factor }
    }

    pub(super) fn share_of(self, whole: Self) -> Self {
        Self {
            all: share(self.all, whole.all),
            title: share(self.title, whole.title),
            code: share(self.code, whole.code),
        }
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self {
            all: self.all.max(other.all),
            title: self.title.max(other.title),
            code: self.code.max(other.code),
        }
    }
}

impl Task {
    /// `forms` is the text of the repository's issue forms.
    pub(crate) fn new(text: &str, forms: &str) -> Self {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("(?s)<!--.*?-->").expect("the pattern is valid"));
        let whole = match COMMENT.replace_all(text, " ").trim() {
            "" => text.trim().to_owned(),
            rest => rest.to_owned(),
        };
        let text = boilerplate::strip(&whole, forms);
        let title = text.lines().next().unwrap_or_default();
        let title_has = |wanted: &[&str]| {
            words(title).any(|word| wanted.contains(&word.to_lowercase().as_str()))
        };
        let [mut terms, mut names, mut pairs]: [TermWeights; 3] = Default::default();
        let mut previous: Option<(usize, &str)> = None;
        let has_content = words(&text).any(|word| !is_stopword(word));
        for word in words(&text) {
            let start = word.as_ptr() as usize - text.as_ptr() as usize;
            let is_code = looks_like_code(word, &text[..start], &text[start + word.len()..]);
            if has_content && !is_code && is_stopword(word) {
                continue;
            }
            let is_in_title = start < title.len();
            let weight = if is_in_title { TITLE_WEIGHT } else { 1.0 };
            let fading = 1.0 + start as f32 / HALF_WEIGHT_BYTES;
            each_term(word, |term, part| {
                terms.add(term, weight / fading, part, is_code, is_in_title)
            });
            let is_next = |(end, _): &(usize, &str)| matches!(&text[*end..start], " " | "-");
            if let Some((_, first)) = previous.replace((start + word.len(), word)).filter(is_next)
                && start < MAX_PAIRED_BYTES
            {
                pairs.add(Term::of_pair(first, word), weight / fading, "", false, is_in_title);
            }
            if word.len() > 2 {
                names.add(
                    Term::whole(word),
                    if is_code { weight } else { weight * PLAIN_NAME_WEIGHT },
                    word,
                    is_code,
                    is_in_title,
                );
            }
        }
        let terms = terms.finish();
        Self {
            is_vague: !has_content,
            positions: terms.iter().enumerate().map(|(at, entry)| (entry.term, at)).collect(),
            terms,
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
            pairs: pairs.finish(),
            text: whole,
        }
    }

    /// The share of the words in `name` that the task has.
    pub(super) fn share_found(&self, name: &str) -> Score {
        let (mut found, mut count) = (Score::default(), 0.0);
        for part in words(name).flat_map(parts) {
            each_term(part, |term, _| {
                count += 1.0;
                if let Some(at) = self.positions.get(&term) {
                    found.add(&self.terms[*at], 1.0);
                }
            });
        }
        found.times(share(1.0, count))
    }

    /// The weight that the task gives to `word` as a whole.
    pub(super) fn weight_of_whole(&self, word: &str) -> f32 {
        // The last term of an identifier is the whole of it.
        let mut whole = None;
        each_term(word, |term, _| whole = self.positions.get(&term));
        whole.map_or(0.0, |at| self.terms[*at].weight)
    }

    /// From 1 for a request, which means each thing that it mentions, towards 0 for a long report.
    pub(super) fn directness(&self) -> f32 {
        (REQUEST_TERMS / self.terms.len() as f32).min(1.0)
    }
}

#[derive(Default)]
struct TermWeights(HashMap<Term, WeightedTerm>);

impl TermWeights {
    fn add(&mut self, term: Term, weight: f32, word: &str, is_code: bool, is_in_title: bool) {
        let new =
            || WeightedTerm { term, weight: 0.0, word: word.to_owned(), is_code, is_in_title };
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

impl Role {
    pub(super) fn is_asked_for(self, task: &Task) -> bool {
        self == Self::Test && task.is_about_tests || self == Self::Doc && task.is_about_docs
    }

    /// What a match in a file of this role is worth, relative to one in source. Docs and tests use
    /// the same words as tasks, so they match well, but most tasks are about the code.
    pub(super) fn prior(self, task: &Task, is_named: bool) -> f32 {
        let usual = match self {
            Self::Source => 1.0,
            Self::Support => 0.6,
            Self::Test | Self::Example | Self::Doc | Self::Vendored => 0.3,
            Self::Data => 0.2,
            Self::Notes => 0.0,
        };
        let asked_for = match self {
            Self::Test if task.is_about_tests => 0.9,
            Self::Doc if task.is_about_docs => 1.1,
            _ if is_named => 0.75,
            _ => 0.0,
        };
        // A long report mentions tests and docs because they show the fault.
        usual + task.directness() * f32::max(asked_for - usual, 0.0)
    }
}
