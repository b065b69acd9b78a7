//! Chooses the passages that are worth most for their tokens.
//!
//! A passage's worth is the chance that the task needs it: the chance for its file, shared out
//! among the file's passages.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::{
    RankedDefinition,
    choice::{Choice, FILE_TOKENS, SLICE_TOKENS},
    offered_file::{OfferedFile, full_name},
    rounded,
};
use crate::{
    Strength,
    graph::Graph,
    index::FileId,
    rank::{Candidate, Ranking},
    role::Role,
    sources::{Source, Sources},
    terms::words,
};

/// Less likely files are not shown.
const MIN_CHANCE: f32 = 0.003;
/// The least chance of a file that the task names, or that uses a definition which the task names.
const MIN_NAMED_CHANCE: f32 = 0.05;
const MAX_CALLERS: usize = 3;
/// Code with less value than this is padding, whatever the budget.
const MIN_VALUE: f32 = 5e-7;
/// A task is precise if the files that it names have this much of the chance. Its author knows where
/// to look, so its own files get at least `MIN_PRECISE_CHANCE`, and all code needs more value.
const PRECISE_CHANCE: f32 = 0.5;
const MIN_PRECISE_CHANCE: f32 = 0.4;
const MIN_PRECISE_VALUE: f32 = 2.2e-6;
const MIN_VALUE_BESIDE_NAMED: f32 = 1.3e-5;
/// A weak match shows no more files than this.
const WEAK_FILES: usize = 3;

pub(super) struct Offers<'a> {
    files: Vec<OfferedFile<'a>>,
    /// Every passage, as its file's position and its own, the best value first.
    order: Vec<(usize, usize)>,
}

impl<'a> Offers<'a> {
    pub(super) fn new(ranking: &'a Ranking, sources: &'a Sources, graph: &Graph) -> Self {
        let max_files = if ranking.strength == Strength::Strong { usize::MAX } else { WEAK_FILES };
        let callers = callers(ranking, sources, graph);
        let named = ranking.files.iter().filter(|file| file.is_named());
        let is_precise = named.map(|file| file.score).sum::<f32>() >= PRECISE_CHANCE;
        let offer = |candidate: &'a Candidate| {
            let is_named_or_caller = candidate.is_named() || callers.contains(&candidate.id);
            let min_chance = if is_precise && candidate.is_named() {
                MIN_PRECISE_CHANCE
            } else if is_named_or_caller {
                MIN_NAMED_CHANCE
            } else {
                0.0
            };
            let chance = candidate.score.max(min_chance);
            if chance < MIN_CHANCE || candidate.analysis.is_none() {
                return None;
            }
            Some(OfferedFile::new(candidate, sources.get(candidate.id)?, chance))
        };
        let files: Vec<OfferedFile> =
            ranking.files.iter().take(max_files).filter_map(offer).collect();
        let mut order: Vec<(usize, usize)> = Vec::new();
        for (at, file) in files.iter().enumerate() {
            order.extend((0..file.passage_count()).map(|passage| (at, passage)));
        }
        let value = |(file, passage): &(usize, usize)| files[*file].value(*passage);
        // Values are not negative, so their bits have their order.
        order.sort_by_cached_key(|offer| Reverse(value(offer).to_bits()));
        let min_value = |file: usize| match (is_precise, files[file].candidate.is_named()) {
            (false, _) => MIN_VALUE,
            (true, true) => MIN_PRECISE_VALUE,
            (true, false) => MIN_VALUE_BESIDE_NAMED,
        };
        // Even a huge file that is all alike has a best passage.
        let best = order.first().copied();
        order.retain(|offer| value(offer) >= min_value(offer.0) || Some(*offer) == best);
        Self { files, order }
    }

    /// The files that have anything worth showing.
    pub(super) fn files(&self) -> impl Iterator<Item = &Candidate> {
        let is_offered = |at: usize| self.order.iter().any(|(file, _)| *file == at);
        self.files
            .iter()
            .enumerate()
            .filter(move |(at, _)| is_offered(*at))
            .map(|(_, file)| file.candidate)
    }

    /// The least that showing any code costs.
    pub(super) fn cheapest(&self) -> Option<usize> {
        let tokens = self.order.iter().map(|(file, passage)| self.files[*file].tokens(*passage));
        Some(tokens.min()? + SLICE_TOKENS + FILE_TOKENS)
    }

    /// Spends `room` on the most valuable passages. The files come in the order of the ranking.
    pub(super) fn choose(&'a self, mut room: usize) -> Vec<Choice<'a>> {
        // The passages that are all but sure to be taken are counted on all cores.
        let mut estimate = 0.0;
        let fits = |(file, passage): &&(usize, usize)| {
            estimate += self.files[*file].estimated_tokens(*passage);
            estimate < room as f32
        };
        let likely = &self.order[..self.order.iter().take_while(fits).count()];
        likely.par_iter().for_each(|(file, passage)| _ = self.files[*file].tokens(*passage));

        let mut choices: Vec<Choice> = self.files.iter().map(Choice::empty).collect();
        for (file, passage) in &self.order {
            choices[*file].take(*passage, &mut room);
            choices[*file].complete(&mut room);
        }
        choices.retain(|choice| !choice.is_empty());
        choices
    }

    pub(super) fn best_definitions(&self, count: usize) -> Vec<RankedDefinition> {
        let mut definitions: Vec<RankedDefinition> = Vec::new();
        for file in &self.files {
            let mut order = file.by_relevance();
            order.sort_by(|a, b| file.worth(*b).total_cmp(&file.worth(*a)));
            for at in order.into_iter().take(count) {
                let passage = &file.candidate.passages()[at];
                let Some(symbol) = passage.symbol(file.source) else { continue };
                let path = &file.source.file.path;
                if !definitions.iter().any(|known| known.line == symbol.line && known.path == *path)
                {
                    let score = rounded(file.candidate.score * passage.chance);
                    let (name, line, end_line) = (full_name(symbol), symbol.line, symbol.end_line);
                    definitions.push(RankedDefinition {
                        path: path.clone(),
                        name,
                        line,
                        end_line,
                        score,
                    });
                }
            }
        }
        definitions.sort_by(|a, b| b.score.total_cmp(&a.score));
        definitions.truncate(count);
        definitions
    }
}

/// The best source files that use a function which the task names and the best file defines.
fn callers(ranking: &Ranking, sources: &Sources, graph: &Graph) -> Vec<FileId> {
    let Some(best) = ranking.files.first() else { return Vec::new() };
    let Some(source) = sources.get(best.id) else { return Vec::new() };
    let named = best
        .passages()
        .iter()
        .filter(|scored| scored.is_named)
        .filter_map(|scored| scored.passage.symbol);
    let named = named.map(|at| &source.outline.symbols[at]).filter(|symbol| !symbol.kind.is_type());
    let names: foldhash::HashSet<&str> = named.map(|symbol| symbol.name.as_str()).collect();
    if names.is_empty() {
        return Vec::new();
    }
    let is_caller = |file: &&Candidate| {
        let mentions_a_name =
            |source: &Source| words(&source.file.text).any(|word| names.contains(word));
        file.role == Role::Source
            && file.analysis.is_some()
            && sources.get(file.id).is_some_and(mentions_a_name)
            && graph.uses(file.id).contains_key(&best.id)
    };
    ranking.files[1..].iter().filter(is_caller).take(MAX_CALLERS).map(|file| file.id).collect()
}
