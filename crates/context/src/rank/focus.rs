//! The passages of a file that match best. A task names the function that misbehaves, but the fault
//! is often in one that it calls, and the fix in those that call it.

use std::collections::BTreeMap;

use super::{ScoredPassage, model::largest};
use crate::{sources::Source, terms::Term};

const PASSAGES: usize = 3;

/// Names, each with the relevance of the best passage that has it.
pub(super) type Names = BTreeMap<Term, f32>;

#[derive(Default)]
pub(super) struct Focus {
    /// The names of the best passages.
    pub(super) names: Names,
    /// The words in them.
    pub(super) used: Names,
    /// The names of the types that they belong to.
    pub(super) parents: Names,
}

impl Focus {
    pub(super) fn of(passages: &[ScoredPassage], source: &Source) -> Self {
        let mut best: Vec<&ScoredPassage> =
            passages.iter().filter(|it| it.relevance > 0.0).collect();
        best.sort_by(|a, b| b.relevance.total_cmp(&a.relevance));
        let mut focus = Self::default();
        // The best passage comes last, so that its relevance stays.
        for passage in best.into_iter().take(PASSAGES).rev() {
            let weight = passage.relevance.powi(2);
            let symbol = passage.symbol(source);
            let name = symbol.map(|symbol| Term::whole(&symbol.name));
            let others = passage.words.iter().filter(|word| Some(**word) != name);
            focus.used.extend(others.map(|word| (*word, weight)));
            focus.names.extend(name.map(|name| (name, weight)));
            let parent = symbol.and_then(|symbol| symbol.parent.as_deref());
            focus.parents.extend(parent.map(|parent| (Term::whole(parent), weight)));
        }
        focus
    }

    /// Adds another file's focus, which counts by `weight`.
    pub(super) fn add(&mut self, other: &Self, weight: f32) {
        for (own, other) in [(&mut self.names, &other.names), (&mut self.used, &other.used)] {
            for (name, relevance) in other {
                *own.entry(*name).or_default() += relevance * weight;
            }
        }
    }

    /// How strongly one of these passages has one of `names`. Each name is divided by its `spread`.
    pub(super) fn overlap(&self, names: &Names, spread: impl Fn(&Term) -> f32) -> f32 {
        let shared = self
            .names
            .iter()
            .filter_map(|(name, own)| Some(own * names.get(name)? / spread(name).max(1.0)));
        largest(shared)
    }
}
