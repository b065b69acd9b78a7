use std::{
    borrow::Cow,
    cell::Cell,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use tree_sitter::{ParseOptions, Parser, Range, Tree};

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

/// Parses one text, or parts of it, within the limits.
pub(crate) struct TimedParser<'s> {
    parser: Parser,
    text: Cow<'s, str>,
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
        Self { parser, text, deadline: Instant::now() + time, end }
    }

    /// Hides function bodies, which an outline does not need. Syntax errors within them may then go
    /// unseen. Returns the names that they use.
    pub(crate) fn hide_bodies(&mut self, language: Language) -> Vec<UsedName> {
        let names;
        (self.text, names) = masks::without_bodies(std::mem::take(&mut self.text), language);
        names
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
        self.parser.set_included_ranges(part.as_slice()).ok()?;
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
