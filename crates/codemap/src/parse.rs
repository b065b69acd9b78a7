use std::{
    borrow::Cow,
    cell::Cell,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use tree_sitter::{ParseOptions, Parser, Point, Range, Tree};

use crate::{
    Language,
    masks::{self, UsedName},
};

/// The time allowed for one file, however often parts of it are parsed again.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(3);
/// The extra time after the deadline for finishing the tree of what was read.
const GRACE: Duration = Duration::from_secs(3);
/// A syntax tree takes some thirty times the memory of its text.
pub(crate) const MAX_BYTES: usize = 4 << 20;
const CHUNK_BYTES: usize = 4096;
/// The lexer goes through all ranges whenever it steps back, so only the longest gaps are skipped.
const MAX_GAPS: usize = 128;

/// Parses one text, or parts of it, within the limits.
pub(crate) struct TimedParser<'s> {
    parser: Parser,
    text: Cow<'s, str>,
    /// The parts of the text that the parser reads, in order.
    ranges: Vec<Range>,
    /// The parts that it reads in a parse of the whole text.
    outer_ranges: Vec<Range>,
    deadline: Instant,
    /// Where the text ends as far as the parser is told.
    end: Cell<usize>,
}

impl<'s> TimedParser<'s> {
    pub(crate) fn new(text: &'s str, language: Language, time: Duration) -> Self {
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).expect("the grammars suit the runtime");
        let end = Cell::new(text.floor_char_boundary(MAX_BYTES));
        let text = masks::apply(text, language);
        let ranges = ranges_around(&text, Vec::new());
        let outer_ranges = ranges.clone();
        Self { parser, text, ranges, outer_ranges, deadline: Instant::now() + time, end }
    }

    /// Hides function bodies, which an outline does not need. Syntax errors within them may then go
    /// unseen. Returns the names that they use.
    pub(crate) fn hide_bodies(&mut self, language: Language) -> Vec<UsedName> {
        let hidden;
        (self.text, hidden) = masks::without_bodies(std::mem::take(&mut self.text), language);
        self.ranges = ranges_around(&self.text, hidden.gaps);
        let outside = ranges_around(&self.text, hidden.wrapped).into_iter();
        self.outer_ranges = outside.flat_map(|part| overlaps(&self.ranges, part)).collect();
        hidden.names
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        Instant::now() > self.deadline
    }

    /// The byte at which a limit ended the text, if one did.
    pub(crate) fn truncated_at(&self) -> Option<usize> {
        Some(self.end.get()).filter(|end| *end < self.text.len())
    }

    /// Parses the text, or a part of it. At the deadline the parser is told that the text ends, so
    /// that the tree holds all that came before. Only a parser that still does not finish is
    /// stopped without a tree.
    pub(crate) fn parse(&mut self, part: Option<Range>) -> Option<Tree> {
        self.parser.reset();
        let ranges =
            part.map_or_else(|| self.outer_ranges.clone(), |part| overlaps(&self.ranges, part));
        // To tree-sitter, no range at all means the whole text.
        ranges.first()?;
        self.parser.set_included_ranges(&ranges).ok()?;
        let text = &*self.text;
        let deadline = self.deadline;
        let end = &self.end;
        let mut read = |at: usize, _| {
            let stop = text.ceil_char_boundary(at + CHUNK_BYTES).min(end.get());
            text.as_bytes().get(at..stop).unwrap_or_default()
        };
        let mut watch = |state: &tree_sitter::ParseState| {
            let now = Instant::now();
            if now > deadline {
                end.set(end.get().min(text.floor_char_boundary(state.current_byte_offset())));
            }
            if now > deadline + GRACE { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut watch);
        let tree = self.parser.parse_with_options(&mut read, None, Some(options));
        if tree.is_none() && part.is_none() {
            self.end.set(0);
        }
        tree
    }
}

/// All of `text` but its longest `gaps`.
fn ranges_around(text: &str, mut gaps: Vec<std::ops::Range<usize>>) -> Vec<Range> {
    gaps.sort_by_key(|gap| std::cmp::Reverse(gap.len()));
    gaps.truncate(MAX_GAPS);
    gaps.sort_by_key(|gap| gap.start);
    gaps.push(text.len()..text.len());
    let (mut byte, mut point) = (0, Point::new(0, 0));
    let mut advance_to = |next: usize| {
        let passed = &text.as_bytes()[byte..next];
        point.row += memchr::memchr_iter(b'\n', passed).count();
        point.column = match memchr::memrchr(b'\n', passed) {
            Some(line_end) => passed.len() - line_end - 1,
            None => point.column + passed.len(),
        };
        byte = next;
        (byte, point)
    };
    let mut start = advance_to(0);
    let mut ranges = Vec::new();
    for gap in gaps {
        let ((start_byte, start_point), (end_byte, end_point)) = (start, advance_to(gap.start));
        ranges.push(Range { start_byte, start_point, end_byte, end_point });
        start = advance_to(gap.end);
    }
    ranges
}

fn overlaps(ranges: &[Range], part: Range) -> Vec<Range> {
    let overlap = |range: &Range| Range {
        start_byte: range.start_byte.max(part.start_byte),
        start_point: range.start_point.max(part.start_point),
        end_byte: range.end_byte.min(part.end_byte),
        end_point: range.end_point.min(part.end_point),
    };
    ranges.iter().map(overlap).filter(|range| range.start_byte < range.end_byte).collect()
}
