//! Analyses one file: how well each of its passages matches the task.

use std::collections::BTreeMap;

use cairn_codemap::Symbol;
use foldhash::{HashMap, HashSet};

use super::{
    files::{Matches, saturate},
    task::{Score, Task},
};
use crate::{
    passages::{CodeStats, Passage, Passages, WordedPassage},
    sources::Source,
    terms::{Term, each_term, parts, words},
};

/// The number of terms in a usual definition.
const USUAL_PASSAGE_TERMS: f32 = 150.0;
/// How many words in a row make a quotation.
const QUOTE_WORDS: usize = 4;
/// The weight of the enclosing definition's name, relative to a definition's own.
const PARENT_WEIGHT: f32 = 0.5;

pub(crate) struct Analysis {
    pub(crate) passages: Vec<ScoredPassage>,
    /// The task's words that the file has, the most telling first.
    pub(crate) words: Vec<String>,
    /// The score of the best passage, on a scale that is comparable across files.
    pub(crate) best: f32,
    pub(super) stats: CodeStats,
    /// The worth of the task's phrases that the file has word for word.
    pub(super) quoted: f32,
}

pub(crate) struct ScoredPassage {
    pub(crate) passage: Passage,
    pub(crate) stats: CodeStats,
    /// From 0 to 1, where the file's best passage has 1.
    pub(crate) relevance: f32,
    /// Whether the task names this passage's definition, written as code.
    pub(crate) is_named: bool,
    /// Whether the task gives the number of one of this passage's lines.
    pub(crate) is_cited: bool,
    /// The chance that the task needs this passage, if it needs the file.
    pub(crate) chance: f32,
    /// The BM25 of the text, on a scale that is comparable across files.
    pub(super) text: Score,
    /// The worth of the task's terms that the text has, however often.
    pub(super) present: Score,
    /// The worth of the task's terms in the definition's name, and in that of its parent.
    pub(super) heading: f32,
    pub(super) parent_heading: f32,
    /// The worth of the definition's whole name, if the task has it.
    pub(super) name: f32,
    pub(super) quoted: f32,
    /// The greatest weight of pairs of the task's words that are in one identifier.
    pub(super) pairs: f32,
    /// Each word of the text as a whole, sorted.
    pub(super) words: Vec<Term>,
    /// The scores of the commits like the task that changed this passage: their sum, and the best.
    pub(super) edits: f32,
    pub(super) best_edit: f32,
}

/// The task, prepared for looking words up in.
pub(super) struct Analyser<'a> {
    task: &'a Task,
    matches: &'a Matches,
    names: HashMap<Term, usize>,
    /// The weight of each of the task's pairs of words.
    pairs: HashMap<Term, f32>,
    /// Each run of words in the task, and what it is worth.
    quotes: HashMap<u64, f32>,
    /// The words of those runs.
    quoted_words: HashSet<Term>,
}

/// What one distinct word of a file contributes.
struct Word {
    whole: Term,
    term_count: u32,
    is_in_quote: bool,
    task_terms: Vec<usize>,
    /// The weight of the task's pairs of words that are in this identifier.
    pairs: f32,
}

/// What one passage has of the task. The maps are ordered, so that sums are the same on every run.
#[derive(Default)]
struct PassageMatch {
    /// The score for each of the task's terms.
    terms: BTreeMap<usize, f32>,
    quotes: BTreeMap<u64, f32>,
    heading: f32,
    parent_heading: f32,
    words: Vec<Term>,
    pairs: f32,
    /// Which of the task's names is the definition's.
    name: Option<usize>,
}

impl<'a> Analyser<'a> {
    pub(super) fn new(task: &'a Task, matches: &'a Matches) -> Self {
        let names = task.names.iter().enumerate().map(|(at, name)| (name.term, at)).collect();
        let pairs = task.pairs.iter().map(|pair| (pair.term, pair.weight)).collect();
        let mut analyser = Self {
            task,
            matches,
            names,
            pairs,
            quotes: HashMap::default(),
            quoted_words: HashSet::default(),
        };
        let rarity = |word: &Word| {
            word.task_terms
                .iter()
                .map(|at| matches.term_worth[*at] / task.terms[*at].weight)
                .fold(0.0, f32::max)
        };
        for line in task.text.lines() {
            let line: Vec<Word> = words(line).map(|word| analyser.analyse_word(word)).collect();
            for run in line.windows(QUOTE_WORDS) {
                let worth = run.iter().map(rarity).sum::<f32>() / QUOTE_WORDS as f32;
                analyser.quotes.insert(quote_key(run.iter().map(|word| word.whole)), worth);
                analyser.quoted_words.extend(run.iter().map(|word| word.whole));
            }
        }
        analyser
    }

    pub(super) fn analyse_file(
        &self,
        source: &Source,
        passages: &Passages,
        cited_lines: &[u32],
    ) -> Analysis {
        let known = passages.words.iter().map(|word| {
            self.match_word(
                || &source.file.text[word.bytes.clone()],
                word.whole,
                passages.terms_of(word),
            )
        });
        let known: Vec<Word> = known.collect();
        let (passages, stats) = (&passages.all, passages.stats);
        let found: Vec<PassageMatch> =
            passages.iter().map(|passage| self.match_passage(passage, source, &known)).collect();

        let mut passage_counts = vec![0.0; self.task.terms.len()];
        for at in found.iter().flat_map(|found| found.terms.keys()) {
            passage_counts[*at] += 1.0;
        }
        // A term that is all over a file tells it from other files, but not its parts from each other.
        let count = passages.len() as f32;
        let rarity_here =
            |at: usize| 2.0 * (1.0 + count / passage_counts[at]).ln() / (1.0 + count).ln();
        let quotes: BTreeMap<u64, f32> = found.iter().flat_map(|it| it.quotes.clone()).collect();
        let scored = |(worded, found): (&WordedPassage, PassageMatch)| {
            let passage = worded.passage.clone();
            let (mut text, mut present) = (Score::default(), Score::default());
            for (at, score) in &found.terms {
                text.add(&self.task.terms[*at], *score);
                present.add(&self.task.terms[*at], self.matches.term_worth[*at]);
            }
            let here: f32 = found.terms.iter().map(|(at, score)| score * rarity_here(*at)).sum();
            let name = found.name.map_or(0.0, |at| self.matches.name_worth[at]);
            let quoted = found.quotes.values().sum::<f32>();
            let PassageMatch { heading, parent_heading, words, pairs, .. } = found;
            ScoredPassage {
                stats: worded.stats,
                relevance: here + heading + PARENT_WEIGHT * parent_heading + name + quoted,
                is_named: found.name.is_some_and(|at| self.task.names[at].is_code),
                is_cited: cited_lines.iter().any(|line| passage.range.contains(*line)),
                chance: 0.0,
                passage,
                text,
                present,
                heading,
                parent_heading,
                name,
                quoted,
                words,
                pairs,
                edits: 0.0,
                best_edit: 0.0,
            }
        };
        let mut passages: Vec<ScoredPassage> = passages.iter().zip(found).map(scored).collect();
        let most = passages.iter().map(|scored| scored.relevance).fold(f32::EPSILON, f32::max);
        for scored in &mut passages {
            scored.relevance /= most;
        }
        Analysis {
            best: passages.iter().map(ScoredPassage::score).fold(0.0, f32::max),
            stats,
            passages,
            words: self.best_words(source, passage_counts),
            quoted: quotes.into_values().sum(),
        }
    }

    /// `known` has each of the file's distinct words.
    fn match_passage(
        &self,
        worded: &WordedPassage,
        source: &Source,
        known: &[Word],
    ) -> PassageMatch {
        let WordedPassage { passage, text, distinct, .. } = worded;
        let word_at = |position: &u32| &known[*position as usize];
        let mut found = PassageMatch::default();
        let mut length = 0;
        let mut quoted_in_a_row = 0;
        for (end, word) in (1..).zip(text.iter().map(word_at)) {
            length += word.term_count;
            for at in &word.task_terms {
                *found.terms.entry(*at).or_default() += 1.0;
                found.pairs = found.pairs.max(word.pairs);
            }
            quoted_in_a_row = if word.is_in_quote { quoted_in_a_row + 1 } else { 0 };
            if quoted_in_a_row >= QUOTE_WORDS {
                let run = text[end - QUOTE_WORDS..end].iter().map(|at| word_at(at).whole);
                found.quotes.extend(self.quotes.get_key_value(&quote_key(run)));
            }
        }
        found.words = distinct.iter().map(|at| word_at(at).whole).collect();
        found.words.dedup();
        for (at, count) in &mut found.terms {
            *count = self.matches.term_worth[*at]
                * saturate(*count, length as f32 / USUAL_PASSAGE_TERMS, 0.5);
        }
        if let Some(symbol) = passage.symbol.map(|at| &source.outline.symbols[at]) {
            // What lies between a class's methods is in the class, but is not the class.
            let is_between_members = symbol.kind.is_type() && !passage.range.contains(symbol.line);
            if is_between_members {
                found.parent_heading = self.worth_of_name(&symbol.name);
            } else {
                let parent = symbol.parent.as_deref().unwrap_or_default();
                found.heading = self.worth_of_name(&symbol.name);
                found.parent_heading = self.worth_of_name(parent);
                found.name = self.names.get(&Term::whole(&symbol.name)).copied();
            }
        }
        found
    }

    /// Returns the task's words that best explain the match. `passage_counts` has, for each of the
    /// task's terms, the number of passages with it.
    fn best_words(&self, source: &Source, mut passage_counts: Vec<f32>) -> Vec<String> {
        for word in words(source.file.path.as_str()) {
            for at in self.analyse_word(word).task_terms {
                passage_counts[at] += 1.0;
            }
        }
        let mut found: Vec<usize> =
            (0..passage_counts.len()).filter(|at| passage_counts[*at] > 0.0).collect();
        let importance =
            |at: &usize| self.matches.term_worth[*at] * saturate(passage_counts[*at], 1.0, 0.0);
        found.sort_by(|a, b| importance(b).total_cmp(&importance(a)));
        let mut words: Vec<String> = Vec::new();
        for word in found.into_iter().take(12).map(|at| &self.task.terms[at].word) {
            // `Set` adds nothing to `QuerySet`.
            if !words.iter().any(|earlier| earlier.to_lowercase().contains(&word.to_lowercase())) {
                words.retain(|earlier| !word.to_lowercase().contains(&earlier.to_lowercase()));
                words.push(word.clone());
            }
        }
        words
    }

    fn analyse_word(&self, word: &str) -> Word {
        let mut terms = Vec::new();
        each_term(word, |term, _| terms.push(term));
        self.match_word(|| word, Term::whole(word), &terms)
    }

    fn match_word<'t>(&self, text: impl Fn() -> &'t str, whole: Term, terms: &[Term]) -> Word {
        let task_terms: Vec<usize> =
            terms.iter().filter_map(|term| self.task.positions.get(term).copied()).collect();
        let mut pairs = 0.0;
        if task_terms.len() > 1 {
            let own = parts(text()).zip(parts(text()).skip(1));
            pairs = own.filter_map(|(a, b)| self.pairs.get(&Term::of_pair(a, b))).sum();
        }
        let is_in_quote = self.quoted_words.contains(&whole);
        Word { whole, term_count: terms.len() as u32, is_in_quote, task_terms, pairs }
    }

    fn worth_of_name(&self, name: &str) -> f32 {
        words(name)
            .flat_map(|word| self.analyse_word(word).task_terms)
            .map(|at| self.matches.term_worth[at])
            .sum()
    }
}

impl ScoredPassage {
    /// The score of the text and the names, on a scale that is comparable across files.
    pub(super) fn score(&self) -> f32 {
        self.text.all + self.heading + PARENT_WEIGHT * self.parent_heading
    }

    pub(crate) fn symbol<'s>(&self, source: &'s Source) -> Option<&'s Symbol> {
        self.passage.symbol.map(|at| &source.outline.symbols[at])
    }
}

fn quote_key(words: impl Iterator<Item = Term>) -> u64 {
    words.fold(0, |key, word| key.rotate_left(13) ^ word.0)
}
