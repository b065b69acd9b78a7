//! Cuts a file into passages, the units that are ranked within it and shown as slices.

use cairn_codemap::{Kind, Symbol};
use cairn_repo::{LineRange, Lines};
use serde::{Deserialize, Serialize};

/// A longer definition is cut at blank lines, or no budget could show any of it.
const MAX_DEFINITION: Size = Size { lines: 250, bytes: 12_000 };
/// The size of the parts of a long definition, and of passages in text that has no definitions.
const WINDOW: Size = Size { lines: 50, bytes: 2500 };

#[derive(Clone, Copy)]
struct Size {
    lines: u32,
    bytes: usize,
}

/// A definition with the comments above it, or what lies between two definitions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Passage {
    pub(crate) range: LineRange,
    /// The innermost definition that this passage belongs to, as an index into the outline.
    pub(crate) symbol: Option<usize>,
}

/// Splits a file into passages, in order. Every line is in exactly one.
pub(super) fn split(symbols: &[Symbol], lines: &Lines) -> Vec<Passage> {
    let is_blank = |line: u32| lines.line(line).trim().is_empty();
    let mut owners: Vec<Option<usize>> = vec![None; lines.count() as usize + 1];
    // Where an earlier definition starts or ends: the comments above a later one stop there.
    let mut edges = vec![false; owners.len()];
    for (at, symbol) in
        symbols.iter().enumerate().filter(|(_, symbol)| symbol.end_line <= lines.count())
    {
        if stands_alone(symbol) {
            let mut first = symbol.line;
            while first > 1 && !edges[first as usize - 1] && !is_blank(first - 1) {
                first -= 1;
            }
            owners[first as usize..=symbol.end_line as usize].fill(Some(at));
        }
        edges[symbol.line as usize] = true;
        edges[symbol.end_line as usize] = true;
    }
    let mut passages: Vec<Passage> = Vec::new();
    for line in 1..=lines.count() {
        let symbol = owners[line as usize];
        // Blank lines and a container's closing bracket go with what comes before.
        let closes = || {
            matches!(
                lines.line(line).trim_matches(|c: char| c.is_whitespace() || ")]};,".contains(c)),
                "" | "end"
            )
        };
        let is_filler = || closes() && symbol.is_none_or(|at| symbols[at].line < line);
        match passages.last_mut() {
            Some(last) if last.symbol == symbol || is_filler() => last.range.last = line,
            _ => passages.push(Passage { range: LineRange { first: line, last: line }, symbol }),
        }
    }
    passages.into_iter().flat_map(|passage| cut_to_size(passage, lines)).collect()
}

/// Whether a definition gets its own passage. A short constant or a field is read with its
/// neighbours.
fn stands_alone(symbol: &Symbol) -> bool {
    let is_short = symbol.end_line - symbol.line < 5;
    let is_one_line_stub =
        symbol.line == symbol.end_line && matches!(symbol.kind, Kind::Module | Kind::Type);
    !(symbol.kind.is_value() && is_short || is_one_line_stub)
}

fn cut_to_size(passage: Passage, lines: &Lines) -> Vec<Passage> {
    let exceeds = |range: LineRange, size: Size, times: u32| {
        range.last - range.first >= size.lines * times
            || lines.slice(range).len() > size.bytes * times as usize
    };
    if !exceeds(passage.range, if passage.symbol.is_some() { MAX_DEFINITION } else { WINDOW }, 1) {
        return vec![passage];
    }
    let mut parts = Vec::new();
    let mut first = passage.range.first;
    for last in passage.range.first..=passage.range.last {
        let range = LineRange { first, last };
        let ends_paragraph = lines.line(last).trim().is_empty();
        if last == passage.range.last || exceeds(range, WINDOW, if ends_paragraph { 1 } else { 2 })
        {
            parts.push(Passage { range, symbol: passage.symbol });
            first = last + 1;
        }
    }
    parts
}
