//! A definition's head as one tidy line.

use std::ops::Range;

use tree_sitter::Node;

use crate::syntax::{Syntax, is_comment};

const MAX_SIGNATURE_BYTES: usize = 4000;
const MAX_VALUE_BYTES: usize = 60;

/// The kinds of node that are attached to a definition, but are no part of its signature.
const DECORATIONS: [&str; 5] =
    ["decorator", "annotation", "marker_annotation", "attribute", "attribute_list"];
const CODE_LITERALS: [&str; 6] = ["lambda", "closure", "function", "func_literal", "block", "body"];

#[derive(Clone, Default)]
pub(crate) struct Signature {
    text: String,
    /// The row of the signature's first word.
    pub(crate) row: Option<usize>,
    /// Whether white space came last, and if so whether it held a line end.
    gap: Option<bool>,
}

impl Signature {
    /// Appends `node` up to the byte `end`.
    pub(crate) fn append(&mut self, source: &str, node: Node, end: usize) {
        let end = end.min(node.start_byte() + 4 * MAX_SIGNATURE_BYTES);
        let mut copied = node.start_byte();
        let mut is_at_start = true;
        node.descend(|inner| {
            if inner.start_byte() >= end || inner.start_byte() < copied {
                return false;
            }
            let kind = inner.kind();
            let is_decoration = is_at_start && inner != node && DECORATIONS.contains(&kind);
            let is_dropped = is_decoration || is_comment(inner) || kind == "line_continuation";
            let is_literal = inner.is_named() && kind.contains("string");
            if !is_dropped && (is_literal || inner.child_count() == 0) {
                self.row.get_or_insert(inner.start_position().row);
                is_at_start = false;
            }
            if !is_dropped && !is_literal {
                return true;
            }
            self.push_code(text_at(source, copied..inner.start_byte()));
            copied = inner.end_byte().min(end);
            let own = text_at(source, inner.start_byte()..copied);
            if is_dropped {
                self.gap = Some(true);
            } else if own.contains('\n') {
                self.push_code(own);
            } else {
                self.push_word(own);
            }
            false
        });
        self.push_code(text_at(source, copied..end));
    }

    pub(crate) fn append_value(&mut self, source: &str, value: Node) {
        let text = text_at(source, value.byte_range());
        let is_short = text.len() <= MAX_VALUE_BYTES && !text.contains('\n');
        self.push_word(if is_short && !holds_code(value) { text } else { "…" });
    }

    pub(crate) fn push_code(&mut self, code: &str) {
        for piece in code.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            self.push_word(word);
            if word.len() < piece.len() {
                self.gap = Some(piece.ends_with('\n') || self.gap == Some(true));
            }
        }
    }

    fn push_word(&mut self, word: &str) {
        if word.is_empty() {
            return;
        }
        match self.gap.take() {
            _ if self.text.is_empty() => {}
            Some(true) if word.starts_with([')', ']', '>']) => {
                self.text.truncate(self.text.trim_end_matches(',').len());
            }
            Some(true) if word.starts_with('}') && self.text.ends_with(',') => {
                self.text.pop();
                self.text.push(' ');
            }
            Some(true) if self.text.ends_with(['(', '[', '<']) => {}
            Some(_) => self.text.push(' '),
            None => {}
        }
        self.text.push_str(word);
    }

    pub(crate) fn finish(mut self) -> String {
        if self.text.len() > MAX_SIGNATURE_BYTES {
            self.text.truncate(self.text.floor_char_boundary(MAX_SIGNATURE_BYTES));
            self.text.push('…');
        }
        let leads_to_body = [' ', ':', ';', ',', '{', '\\'];
        let text = self.text.trim_end_matches(leads_to_body);
        text.strip_suffix(" =").unwrap_or(text).to_owned()
    }
}

fn holds_code(value: Node) -> bool {
    let mut found = false;
    value.descend(|node| {
        let kind = node.kind();
        let is_call = kind.contains("call") || kind.contains("builtin");
        found |=
            node.is_named() && !is_call && CODE_LITERALS.iter().any(|code| kind.contains(code));
        !found
    });
    found
}

/// Slices `source`. The result is empty where a damaged tree gives a range that is reversed or
/// splits a character.
pub(crate) fn text_at(source: &str, range: Range<usize>) -> &str {
    source.get(range).unwrap_or_default()
}
