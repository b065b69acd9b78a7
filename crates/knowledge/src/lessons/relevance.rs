//! Which lessons bear on a task: by the code that they are tied to, and by their words.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::{Card, DISMISSED, Lesson, Lessons, ties::covers};
use crate::{Finding, wording};

/// One word in common is chance.
const MIN_SHARED_TERMS: usize = 2;
/// A lesson must have this much of a text's weight, or be this close to it as a whole.
const MIN_COVERAGE: f32 = 0.4;
const MIN_COSINE: f32 = 0.18;
/// What a tie counts for, beside closeness in words, which is at most 1.
const SYMBOL: f32 = 0.6;
const FILE: f32 = 0.4;
const FOLDER: f32 = 0.2;
/// Of a finding's title, the share that a lesson must have for its mistake to have come back.
const MIN_RECURRENCE: f32 = 0.7;

#[derive(Default)]
pub struct Subject<'a> {
    /// Each is judged alone, so that a long one does not drown a short one.
    pub texts: &'a [&'a str],
    /// From the base's folder.
    pub paths: &'a [String],
    pub code: &'a [&'a str],
}

/// How rare each term is among the lessons.
struct Weights {
    counts: HashMap<u32, u32>,
    by_count: Vec<f32>,
}

struct Query {
    terms: HashSet<u32>,
    weight: f32,
}

impl Lessons {
    /// The best first. Those that their files call stale are left out.
    pub fn relevant(&self, subject: &Subject) -> Vec<&Lesson> {
        let weights = Weights::of(&self.cards);
        let queries: Vec<Query> = subject.texts.iter().map(|it| weights.query(it)).collect();
        let files: HashSet<&str> = subject.paths.iter().map(String::as_str).collect();
        let names = LazyCell::new(|| -> HashSet<&str> {
            let texts = subject.code.iter().chain(subject.texts);
            texts.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_')).collect()
        });
        let mut covering = HashMap::default();
        self.ranked(|card| {
            let Lesson { paths, symbols, stale, .. } = &card.lesson;
            let mut by_path = |path: &'_ String| match files.contains(path.as_str()) {
                true => FILE,
                false => *covering
                    .entry(path.clone())
                    .or_insert_with(|| if covers(path, subject.paths) { FOLDER } else { 0.0 }),
            };
            let by_path = paths.iter().map(&mut by_path).fold(0.0, f32::max);
            let is_shown = |symbol: &String| names.contains(super::ties::last_name(symbol));
            // With symbols, its files only say which ones are meant.
            let by_code = match symbols.is_empty() {
                true => by_path,
                false if symbols.iter().any(is_shown) => SYMBOL + by_path,
                false => 0.0,
            };
            let by_words =
                queries.iter().map(|it| weights.closeness(it, card, true)).fold(0.0, f32::max);
            if *stale { 0.0 } else { by_code + by_words }
        })
    }

    /// All that have any of the words, or such a path. The best first.
    pub fn search(&self, words: &str) -> Vec<&Lesson> {
        let (weights, path) = (Weights::of(&self.cards), [words.trim().to_owned()]);
        let query = weights.query(words);
        self.ranked(|card| {
            let Lesson { paths, category, .. } = &card.lesson;
            let is_named =
                category.eq_ignore_ascii_case(&path[0]) || paths.iter().any(|it| covers(it, &path));
            weights.closeness(&query, card, false) + if is_named { FILE } else { 0.0 }
        })
    }

    /// The ids of those whose mistake it repeats: by the reviewer's word, or by its title.
    pub fn repeated_by(&self, finding: &Finding) -> Vec<String> {
        let title = wording::terms(&finding.title);
        let needed = ((title.len() as f32 * MIN_RECURRENCE).ceil() as usize).max(MIN_SHARED_TERMS);
        let is_repeated = |Card { lesson, terms, .. }: &&Card| {
            lesson.category != DISMISSED
                && (finding.lesson.as_ref() == Some(&lesson.id)
                    || wording::shared(&title, terms) >= needed)
        };
        self.cards.iter().filter(is_repeated).map(|it| it.lesson.id.clone()).collect()
    }

    fn ranked(&self, mut score: impl FnMut(&Card) -> f32) -> Vec<&Lesson> {
        let strengthened =
            |card: &Card| score(card) * (1.0 + (card.lesson.strength() as f32).ln() / 4.0);
        let mut scored: Vec<_> =
            self.cards.iter().map(strengthened).zip(self.all()).filter(|it| it.0 > 0.0).collect();
        scored.sort_by(|one, other| {
            other.0.total_cmp(&one.0).then_with(|| other.1.timestamp.cmp(&one.1.timestamp))
        });
        scored.into_iter().map(|it| it.1).collect()
    }
}

impl Weights {
    fn of(cards: &[Card]) -> Self {
        let mut counts = HashMap::default();
        cards.iter().flat_map(|it| &it.terms).for_each(|it| *counts.entry(*it).or_insert(0) += 1);
        let weight = |count: usize| (1.0 + cards.len() as f32 / count.max(1) as f32).ln();
        Self { counts, by_count: (0..=cards.len()).map(weight).collect() }
    }

    fn sum<'a>(&self, terms: impl IntoIterator<Item = &'a u32>) -> f32 {
        terms
            .into_iter()
            .map(|it| self.by_count[self.counts.get(it).map_or(0, |count| *count as usize)])
            .sum()
    }

    fn query(&self, text: &str) -> Query {
        let terms = wording::terms(text);
        Query { weight: self.sum(&terms), terms: terms.into_iter().collect() }
    }

    /// A tag counts as two words.
    fn closeness(&self, query: &Query, card: &Card, is_strict: bool) -> f32 {
        let is_shared = |it: &&u32| query.terms.contains(it);
        let shared =
            card.terms.iter().filter(is_shared).chain(card.labels.iter().filter(is_shared));
        let least = if is_strict { MIN_SHARED_TERMS.min(query.terms.len()) } else { 1 };
        if shared.clone().count() < least.max(1) {
            return 0.0;
        }
        let weight = self.sum(shared);
        let cosine = weight / (query.weight * self.sum(&card.terms)).sqrt();
        let is_close = cosine >= MIN_COSINE || weight >= query.weight * MIN_COVERAGE;
        if is_close || !is_strict { cosine.min(1.0) } else { 0.0 }
    }
}
