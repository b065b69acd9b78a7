//! Code maps of what the chosen code uses, narrowed to the definitions that it names.

use std::collections::{BTreeMap, BTreeSet};

use cairn_codemap::{Kind, Symbol};
use cairn_repo::Lines;
use foldhash::HashSet;
use rayon::prelude::*;

use super::{Fitter, choice::Choice};
use crate::{
    index::FileId,
    package::{Entry, code_map},
    sources::Source,
    terms::words,
};

/// Of the chosen files, how many are important enough for their dependencies to be shown.
const USERS: usize = 4;
const MAX_MAPS: usize = 12;
/// A type with more members is shown with only those that the chosen code names.
const MAX_UNNAMED_MEMBERS: usize = 12;

#[derive(Default)]
struct Neighbour {
    weight: f32,
    names: BTreeSet<String>,
    /// The best-ranked file that uses it.
    user: Option<FileId>,
}

pub(super) fn choose(fitter: &Fitter, code: &[Choice], mut room: usize) -> Vec<Entry> {
    let users = &code[..code.len().min(USERS)];
    let edges: Vec<_> =
        users.par_iter().map(|choice| fitter.graph.uses(choice.file.candidate.id)).collect();
    let mut neighbours: BTreeMap<FileId, Neighbour> = BTreeMap::new();
    let mut spoken: HashSet<&str> = HashSet::default();
    for (choice, uses) in users.iter().zip(edges) {
        let counts = word_counts(choice);
        for (file, names) in uses
            .into_iter()
            .filter(|(file, _)| !code.iter().any(|choice| choice.file.candidate.id == *file))
        {
            for (count, name) in
                names.into_iter().filter_map(|name| Some((*counts.get(name.as_str())?, name)))
            {
                let neighbour = neighbours.entry(file).or_default();
                neighbour.weight += choice.file.chance * count.sqrt();
                neighbour.names.insert(name);
                neighbour.user.get_or_insert(choice.file.candidate.id);
            }
        }
        spoken.extend(counts.keys());
    }
    let mut neighbours: Vec<(FileId, Neighbour)> = neighbours.into_iter().collect();
    neighbours.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));
    let mut entries = Vec::new();
    for (file, neighbour) in neighbours.into_iter().take(MAX_MAPS) {
        let (Some(source), Some(user)) = (fitter.sources.get(file), neighbour.user) else {
            continue;
        };
        let Some(map) = narrowed_map(source, &neighbour.names, &spoken) else { continue };
        let why = format!("used by {}", fitter.sources.index.path(user));
        let entry = Entry::code_map(fitter.request.format, &source.file, &map, &why);
        if let Some(left) = room.checked_sub(entry.file.tokens) {
            room = left;
            entries.push(entry);
        }
    }
    entries
}

/// How often each word stands in the lines that are shown.
fn word_counts<'a>(choice: &Choice<'a>) -> foldhash::HashMap<&'a str, f32> {
    let lines = Lines::new(&choice.file.source.file.text);
    let mut counts = foldhash::HashMap::default();
    for word in choice.ranges().into_iter().flat_map(|range| words(lines.slice(range))) {
        *counts.entry(word).or_default() += 1.0;
    }
    // An import under another name is a use of the original.
    for binding in choice.file.source.outline.imports.iter().flat_map(|import| &import.names) {
        if let Some(count) = counts.get(binding.local.as_str()).copied() {
            counts.insert(&binding.name, count);
        }
    }
    counts
}

/// The definitions called `names` with their members, or `None` if the file has none of them.
fn narrowed_map(
    source: &Source,
    names: &BTreeSet<String>,
    spoken: &HashSet<&str>,
) -> Option<String> {
    let symbols = &source.outline.symbols;
    let is_named = |symbol: &Symbol| {
        names.contains(&symbol.name)
            && (symbol.depth == 0 || !matches!(symbol.kind, Kind::Method | Kind::Field))
    };
    let mut members: foldhash::HashMap<&str, usize> = foldhash::HashMap::default();
    for parent in symbols
        .iter()
        .filter_map(|symbol| symbol.parent.as_deref())
        .filter(|parent| names.contains(*parent))
    {
        *members.entry(parent).or_default() += 1;
    }
    let is_wanted_member = |symbol: &Symbol| {
        let siblings = symbol.parent.as_deref().and_then(|parent| members.get(parent));
        let is_constructor = matches!(
            symbol.name.as_str(),
            "__init__" | "new" | "constructor" | "init" | "initialize"
        );
        siblings.is_some_and(|count| {
            *count <= MAX_UNNAMED_MEMBERS || is_constructor || spoken.contains(symbol.name.as_str())
        })
    };
    let keep = |symbol: &Symbol| is_named(symbol) || is_wanted_member(symbol);
    symbols.iter().any(is_named).then(|| code_map(&source.outline, keep))
}
