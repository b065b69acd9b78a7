//! Finds the definitions that a syntax error swallowed.
//!
//! After an unclosed bracket or a macro that the grammar cannot know, tree-sitter may give up on
//! the rest of a file. Top-level definitions start in the first column, so each such stretch that
//! yielded nothing is parsed again on its own.

use std::collections::HashSet;

use tree_sitter::{Node, Point, Range};

use crate::{outliner::Outliner, syntax::is_comment};

pub(crate) fn recover(out: &mut Outliner, root: Node) {
    let mapped: HashSet<u32> = out.outline.symbols.iter().map(|symbol| symbol.line).collect();
    let source = &out.source[..out.parser.truncated_at().unwrap_or(out.source.len())];
    let mut earlier = std::mem::take(&mut out.outline.symbols);
    let mut recovered = Vec::new();
    let mut replaced = Vec::new();
    for stretch in stretches(source) {
        let (first, end) = (stretch.start_point.row as u32 + 1, stretch.end_point.row as u32 + 1);
        let is_mapped =
            (first..end.min(first + 2).max(first + 1)).any(|line| mapped.contains(&line));
        if is_mapped
            || out.parser.is_out_of_time()
            || is_comment_or_string(root, stretch.start_byte)
        {
            continue;
        }
        out.reparse(stretch);
        let found = std::mem::take(&mut out.outline.symbols);
        // After a label in the first column come a function's locals, which define nothing.
        if found.first().is_some_and(|symbol| symbol.line <= first + 1 && !symbol.kind.is_value()) {
            replaced.push(first..end.max(first + 1));
            recovered.extend(found);
        }
    }
    earlier.retain_mut(|symbol| {
        let next = replaced.get(replaced.partition_point(|lines| lines.end <= symbol.line));
        if let Some(lines) = next
            && symbol.kind != crate::Kind::Module
        {
            symbol.end_line = symbol.end_line.min(lines.start.saturating_sub(1)).max(symbol.line);
        }
        next.is_none_or(|lines| !lines.contains(&symbol.line))
    });
    earlier.append(&mut recovered);
    earlier.sort_by_key(|symbol| symbol.line);
    out.outline.symbols = earlier;
}

/// Splits the text into stretches, each from a line that starts with a letter to the next such
/// line.
fn stretches(source: &str) -> Vec<Range> {
    let mut starts = Vec::new();
    let (mut byte, mut row) = (0, 0);
    let mut follows_return_type = false;
    for line in source.split_inclusive('\n') {
        let starts_with_word = line.starts_with(|c: char| c.is_alphabetic() || c == '_');
        if starts_with_word && !follows_return_type {
            starts.push((byte, Point::new(row, 0)));
        }
        follows_return_type = starts_with_word && !line.contains(['=', '(', '[', '{', ';', ':']);
        byte += line.len();
        row += 1;
    }
    starts.push((byte, Point::new(row, 0)));
    let stretch = |pair: &[(usize, Point)]| Range {
        start_byte: pair[0].0,
        start_point: pair[0].1,
        end_byte: pair[1].0,
        end_point: pair[1].1,
    };
    starts.windows(2).map(stretch).collect()
}

fn is_comment_or_string(root: Node, byte: usize) -> bool {
    root.descendant_for_byte_range(byte, byte + 1).is_some_and(|node| {
        is_comment(node)
            || ["string", "content", "heredoc", "text"]
                .iter()
                .any(|kind| node.kind().contains(kind))
    })
}
