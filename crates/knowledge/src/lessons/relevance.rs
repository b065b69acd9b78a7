//! Which lessons bear on a task: by the code that they are tied to, and by their words.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::{
    DISMISSED, IndexedLesson, Lesson, Lessons,
    anchors::covers,
    documents::{self, Document},
};
use crate::{Finding, text};

/// One word in common is chance.
const MIN_SHARED_TERMS: usize = 2;
/// A lesson must have this much of a text's weight, or be this close to it as a whole.
const MIN_COVERAGE: f32 = 0.4;
const MIN_COSINE: f32 = 0.18;
/// The scores for a matching symbol, file and folder. Closeness in words adds at most 1.
const SYMBOL: f32 = 0.6;
const FILE: f32 = 0.4;
const FOLDER: f32 = 0.2;
/// A finding repeats a lesson's mistake if the lesson has this share of the title's terms.
const MIN_RECURRENCE: f32 = 0.7;

/// Projects have stored lessons with this text, each of which only notes that a todo was approved.
const APPROVAL: &str = "Watch for this fault.";

#[derive(Default)]
pub struct Subject<'a> {
    /// Each text is scored alone, so that a long one does not drown a short one.
    pub texts: &'a [&'a str],
    /// The task's files, relative to the base's folder.
    pub paths: &'a [String],
    pub code: &'a [&'a str],
    pub is_review: bool,
    /// The ids of the documents that a model has chosen from [`Lessons::shortlist`]. The words of
    /// documents then count for nothing.
    pub chosen: Option<&'a [String]>,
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
    /// The lessons that bear on `subject`, best first. Stale ones are left out.
    pub fn relevant(&self, subject: &Subject) -> Vec<&Lesson> {
        let weights = Weights::of(&self.indexed);
        let queries: Vec<Query> = subject.texts.iter().map(|it| weights.query(it)).collect();
        let files: HashSet<&str> = subject.paths.iter().map(String::as_str).collect();
        let names = LazyCell::new(|| -> HashSet<&str> {
            let texts = subject.code.iter().chain(subject.texts);
            texts.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_')).collect()
        });
        let of_documents = self.scores_of_documents(subject);
        let mut covering = HashMap::default();
        self.ranked(|item| {
            let Lesson { paths, symbols, stale, category, action, .. } = &item.lesson;
            if *stale || action == APPROVAL || category == DISMISSED && !subject.is_review {
                return 0.0;
            }
            let mut by_path = |path: &'_ String| {
                if files.contains(path.as_str()) {
                    return FILE;
                }
                *covering
                    .entry(path.clone())
                    .or_insert_with(|| if covers(path, subject.paths) { FOLDER } else { 0.0 })
            };
            let by_path = paths.iter().map(&mut by_path).fold(0.0, f32::max);
            let is_shown = |symbol: &String| names.contains(super::anchors::last_name(symbol));
            // If a lesson names symbols, its paths only say where those are.
            let by_code = if symbols.is_empty() {
                by_path
            } else if symbols.iter().any(is_shown) {
                SYMBOL + by_path
            } else {
                0.0
            };
            let by_words = of_documents
                .get(item.lesson.id.as_str())
                .copied()
                .filter(|_| item.document.is_some());
            let by_words = by_words.unwrap_or_else(|| {
                queries.iter().map(|it| weights.closeness(it, item, true)).fold(0.0, f32::max)
            });
            by_code + by_words
        })
    }

    /// The documents that are closest to a task, however little that is, for a model to choose from.
    pub fn shortlist(&self, task: &str, count: usize) -> Vec<&Lesson> {
        let (lessons, all) = self.documents();
        let mut scored: Vec<_> =
            documents::scores(&all, task, 1).into_iter().zip(lessons).collect();
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));
        scored.into_iter().take(count).map(|it| it.1).collect()
    }

    /// The lessons that have any of the words, or that category, path or symbol, best first.
    pub fn search(&self, words: &str) -> Vec<&Lesson> {
        let weights = Weights::of(&self.indexed);
        let path = [words.trim().to_owned()];
        let (query, lower) = (weights.query(words), path[0].to_lowercase());
        self.ranked(|item| {
            let Lesson { paths, symbols, category, .. } = &item.lesson;
            let is_named = category.to_lowercase() == lower
                || paths.iter().any(|it| covers(it, &path))
                || paths.iter().chain(symbols).any(|it| it.to_lowercase().contains(&lower));
            weights.closeness(&query, item, false) + if is_named { FILE } else { 0.0 }
        })
    }

    /// The ids of the lessons whose mistake `finding` repeats, by the reviewer's word or by its title.
    pub fn repeated_by(&self, finding: &Finding) -> Vec<String> {
        let title = text::terms(&finding.title);
        let needed = ((title.len() as f32 * MIN_RECURRENCE).ceil() as usize).max(MIN_SHARED_TERMS);
        let is_repeated = |IndexedLesson { lesson, terms, .. }: &&IndexedLesson| {
            lesson.category != DISMISSED
                && (finding.lesson.as_ref() == Some(&lesson.id)
                    || text::shared(&title, terms) >= needed)
        };
        self.indexed.iter().filter(is_repeated).map(|it| it.lesson.id.clone()).collect()
    }

    /// By id, the score of each lesson that is a document, for the text that suits it best.
    fn scores_of_documents(&self, subject: &Subject) -> HashMap<&str, f32> {
        let (lessons, all) = self.documents();
        let ids = lessons.into_iter().map(|it| it.id.as_str());
        if let Some(chosen) = subject.chosen {
            return ids.map(|id| (id, f32::from(chosen.iter().any(|it| it == id)))).collect();
        }
        let mut best = vec![0.0; all.len()];
        for text in subject.texts.iter().filter(|_| !all.is_empty()) {
            let scores = documents::only_close(documents::scores(&all, text, MIN_SHARED_TERMS));
            for (best, score) in best.iter_mut().zip(scores) {
                *best = score.max(*best);
            }
        }
        ids.zip(best).collect()
    }

    fn documents(&self) -> (Vec<&Lesson>, Vec<&Document>) {
        let current = self.indexed.iter().filter(|it| !it.lesson.stale);
        current.filter_map(|it| Some((&it.lesson, it.document.as_ref()?))).unzip()
    }

    fn ranked(&self, mut score: impl FnMut(&IndexedLesson) -> f32) -> Vec<&Lesson> {
        let strengthened =
            |item: &IndexedLesson| score(item) * (1.0 + (item.lesson.strength() as f32).ln() / 4.0);
        let mut scored: Vec<_> =
            self.indexed.iter().map(strengthened).zip(self.all()).filter(|it| it.0 > 0.0).collect();
        scored.sort_by(|one, other| {
            other.0.total_cmp(&one.0).then_with(|| other.1.timestamp.cmp(&one.1.timestamp))
        });
        scored.into_iter().map(|it| it.1).collect()
    }
}

impl Weights {
    fn of(indexed: &[IndexedLesson]) -> Self {
        let mut counts = HashMap::default();
        for term in indexed.iter().flat_map(|it| &it.terms) {
            *counts.entry(*term).or_insert(0) += 1;
        }
        let weight = |count: usize| (1.0 + indexed.len() as f32 / count.max(1) as f32).ln();
        Self { counts, by_count: (0..=indexed.len()).map(weight).collect() }
    }

    fn sum<'a>(&self, terms: impl IntoIterator<Item = &'a u32>) -> f32 {
        terms
            .into_iter()
            .map(|it| self.by_count[self.counts.get(it).map_or(0, |count| *count as usize)])
            .sum()
    }

    fn query(&self, text: &str) -> Query {
        let terms = text::terms(text);
        Query { weight: self.sum(&terms), terms: terms.into_iter().collect() }
    }

    /// A tag counts as two words.
    fn closeness(&self, query: &Query, item: &IndexedLesson, is_strict: bool) -> f32 {
        let is_shared = |it: &&u32| query.terms.contains(it);
        let shared =
            item.terms.iter().filter(is_shared).chain(item.labels.iter().filter(is_shared));
        let least = if is_strict { MIN_SHARED_TERMS.min(query.terms.len()) } else { 1 };
        if shared.clone().count() < least.max(1) {
            return 0.0;
        }
        let weight = self.sum(shared);
        let cosine = weight / (query.weight * self.sum(&item.terms)).sqrt();
        let is_close = cosine >= MIN_COSINE || weight >= query.weight * MIN_COVERAGE;
        if is_close || !is_strict { cosine.min(1.0) } else { 0.0 }
    }
}
