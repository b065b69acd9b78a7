//! Code maps of what the chosen code uses, narrowed to the definitions that it names.

use std::collections::{BTreeMap, BTreeSet};

use cairn_codemap::{Kind, Symbol};
use cairn_repo::{LineRange, Lines};
use foldhash::HashSet;
use rayon::prelude::*;

use crate::{
    Format,
    constructors::is_constructor,
    graph::Graph,
    index::FileId,
    package::{Entry, code_map},
    sources::{Source, Sources},
    terms::words,
};

/// A type with more members is shown with only those that the chosen code names.
const MAX_UNNAMED_MEMBERS: usize = 12;

/// The shown lines of a file, whose dependencies are to be mapped.
pub(crate) struct User {
    pub(crate) id: FileId,
    pub(crate) ranges: Vec<LineRange>,
    pub(crate) weight: f32,
}

#[derive(Default)]
struct Neighbour {
    weight: f32,
    names: BTreeSet<String>,
    /// The best-ranked file that uses this neighbour.
    user: Option<FileId>,
}

/// Maps the files that `users` depend on, the most used first. An item is `None` for a file that
/// has none of the named definitions.
pub(crate) fn maps<'a>(
    sources: &'a Sources,
    graph: &Graph,
    users: &[User],
    is_shown: impl Fn(FileId) -> bool,
    format: Format,
) -> impl Iterator<Item = Option<Entry>> + 'a {
    let edges: Vec<_> = users.par_iter().map(|user| graph.uses(user.id)).collect();
    let mut neighbours: BTreeMap<FileId, Neighbour> = BTreeMap::new();
    let mut used_words: HashSet<&str> = HashSet::default();
    for (user, uses) in users.iter().zip(edges) {
        let Some(source) = sources.get(user.id) else { continue };
        let counts = word_counts(source, &user.ranges);
        for (file, names) in uses.iter().filter(|(file, _)| !is_shown(**file)) {
            for name in names {
                let Some(count) = counts.get(name.as_str()) else { continue };
                let neighbour = neighbours.entry(*file).or_default();
                neighbour.weight += user.weight * count.sqrt();
                neighbour.names.insert(name.clone());
                neighbour.user.get_or_insert(user.id);
            }
        }
        used_words.extend(counts.keys());
    }
    let mut neighbours: Vec<(FileId, Neighbour)> = neighbours.into_iter().collect();
    neighbours.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));
    neighbours.into_iter().map(move |(file, neighbour)| {
        let source = sources.get(file)?;
        let map = narrowed_map(source, &neighbour.names, &used_words)?;
        let why = format!("used by {}", sources.index.path(neighbour.user?));
        Some(Entry::code_map(format, &source.file, &map, &why))
    })
}

/// Splits `maps` into those that fit in `room`, taken in order, and those that do not.
pub(crate) fn within(
    maps: impl Iterator<Item = Entry>,
    mut room: usize,
) -> (Vec<Entry>, Vec<Entry>) {
    let mut fitting = Vec::new();
    let mut left_out = Vec::new();
    for map in maps {
        if map.file.tokens <= room {
            room -= map.file.tokens;
            fitting.push(map);
        } else {
            left_out.push(map);
        }
    }
    (fitting, left_out)
}

/// How often each word stands in the lines that are shown.
fn word_counts<'a>(source: &'a Source, ranges: &[LineRange]) -> foldhash::HashMap<&'a str, f32> {
    let lines = Lines::new(&source.file.text);
    let mut counts = foldhash::HashMap::default();
    for word in ranges.iter().flat_map(|range| words(lines.slice(*range))) {
        *counts.entry(word).or_default() += 1.0;
    }
    // An import under another name is a use of the original.
    for binding in source.outline.imports.iter().flat_map(|import| &import.names) {
        if let Some(count) = counts.get(binding.local.as_str()).copied() {
            counts.insert(&binding.name, count);
        }
    }
    counts
}

/// Maps the definitions called `names` and their members. Returns `None` if the file has none of
/// them.
fn narrowed_map(
    source: &Source,
    names: &BTreeSet<String>,
    used_words: &HashSet<&str>,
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
        siblings.is_some_and(|count| {
            *count <= MAX_UNNAMED_MEMBERS
                || is_constructor(&symbol.name)
                || used_words.contains(symbol.name.as_str())
        })
    };
    let keep = |symbol: &Symbol| is_named(symbol) || is_wanted_member(symbol);
    symbols.iter().any(is_named).then(|| code_map(&source.outline, keep))
}
