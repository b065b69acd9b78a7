//! A file's passages and their words. No task changes these, so they are kept in the cache.

mod code_stats;
mod split;

use std::ops::Range;

use cairn_codemap::Symbol;
use cairn_repo::Lines;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::terms::{Term, each_term, words};
pub(crate) use code_stats::CodeStats;
use code_stats::StatsCounter;
pub(crate) use split::Passage;

#[derive(Serialize, Deserialize)]
pub(crate) struct Passages {
    pub(crate) all: Vec<WordedPassage>,
    /// The file's distinct words, sorted by [`Word::whole`].
    pub(crate) words: Vec<Word>,
    /// The terms of all words, one word after another.
    terms: Vec<Term>,
    pub(crate) stats: CodeStats,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WordedPassage {
    pub(crate) passage: Passage,
    pub(crate) stats: CodeStats,
    /// The text, as positions in [`Passages::words`].
    pub(crate) text: Vec<u32>,
    /// The same positions, sorted and without repeats.
    pub(crate) distinct: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Word {
    pub(crate) whole: Term,
    /// One place where the word stands in the file.
    pub(crate) bytes: Range<usize>,
    terms: Range<usize>,
}

impl Passages {
    /// `symbols` is `None` for a file that is not code.
    pub(crate) fn of(text: &str, symbols: Option<&[Symbol]>) -> Self {
        let lines = Lines::new(text);
        let mut counter = StatsCounter::default();
        let mut known: HashMap<&str, u32> = HashMap::default();
        let mut all = Vec::new();
        for passage in split::split(symbols.unwrap_or_default(), &lines) {
            let own = lines.slice(passage.range);
            let position = |word| {
                let next = known.len() as u32;
                *known.entry(word).or_insert(next)
            };
            let text = words(own).map(position).collect();
            let stats = counter.measure(symbols.map_or("", |_| own));
            all.push(WordedPassage { passage, stats, text, distinct: Vec::new() });
        }

        let mut sorted: Vec<_> =
            known.into_iter().map(|(word, at)| (Term::whole(word), at, word)).collect();
        sorted.sort_unstable();
        let mut new_positions = vec![0; sorted.len()];
        let (mut words, mut terms) = (Vec::new(), Vec::new());
        for (whole, old_position, word) in sorted {
            new_positions[old_position as usize] = words.len() as u32;
            let (first_term, start) = (terms.len(), word.as_ptr().addr() - text.as_ptr().addr());
            each_term(word, |term, _| terms.push(term));
            words.push(Word {
                whole,
                bytes: start..start + word.len(),
                terms: first_term..terms.len(),
            });
        }
        for WordedPassage { text, distinct, .. } in &mut all {
            for position in text.iter_mut() {
                *position = new_positions[*position as usize];
            }
            distinct.clone_from(text);
            distinct.sort_unstable();
            distinct.dedup();
        }
        Self { all, words, terms, stats: counter.whole }
    }

    pub(crate) fn terms_of(&self, word: &Word) -> &[Term] {
        &self.terms[word.terms.clone()]
    }
}
