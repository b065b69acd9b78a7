//! Finds syntax errors.

use tree_sitter::Node;

use crate::{
    Language,
    parse::{MAX_BYTES, TIME_LIMIT, TimedParser},
    syntax::{Syntax, line_of},
};

/// Returns the line of each error, in order, or `None` if the text is too large or too slow to
/// parse. Grammars lag behind their languages, so valid code may have errors.
pub fn syntax_errors(text: &str, language: Language) -> Option<Vec<u32>> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut parser = TimedParser::new(text, language, TIME_LIMIT);
    let tree = parser.parse(None)?;
    if parser.truncated_at().is_some() {
        return None;
    }
    let mut lines = in_tree(tree.root_node());
    if language.of_code() == Language::Python {
        lines.extend(bad_indentation(tree.root_node()));
        lines.sort_unstable();
    }
    Some(lines)
}

pub(crate) fn in_tree(root: Node) -> Vec<u32> {
    let mut lines = Vec::new();
    root.descend(|node| {
        let is_innermost = node.is_error() && node.parts().iter().all(|part| !part.has_error());
        if is_innermost || node.is_missing() {
            lines.push(line_of(node));
        }
        node.has_error()
    });
    // A token that is missing need not be a node that can be visited.
    if lines.is_empty() && root.has_error() {
        lines.push(1);
    }
    lines
}

/// Finds the errors that Python's grammar accepts: an empty block, and statements that are wrongly
/// indented.
fn bad_indentation(root: Node) -> Vec<u32> {
    let mut lines = Vec::new();
    root.descend(|node| {
        if matches!(node.kind(), "block" | "module") && !node.has_error() {
            let mut statements = node.parts();
            statements.retain(|part| !part.is_extra());
            let column = |statement: &Node| statement.start_position().column;
            let expected =
                if node.kind() == "block" { statements.first().map_or(0, column) } else { 0 };
            let mut last_row = None;
            for statement in &statements {
                let starts_line = last_row != Some(statement.start_position().row);
                if starts_line && column(statement) != expected {
                    lines.push(line_of(*statement));
                }
                last_row = Some(statement.end_position().row);
            }
            if statements.is_empty() && node.kind() == "block" {
                lines.push(line_of(node));
            }
        }
        if !node.has_error()
            && let Some(clause) = misplaced_clause(node)
        {
            lines.push(line_of(clause));
        }
        true
    });
    lines
}

/// A decorator's definition or an `else` that is out of line, or a `try` that nothing follows.
fn misplaced_clause(node: Node) -> Option<Node> {
    let is_clause = |part: &Node| {
        matches!(part.kind(), "elif_clause" | "else_clause" | "except_clause" | "finally_clause")
    };
    let mut parts = node.parts();
    parts.retain(|part| {
        is_clause(part) || node.kind() == "decorated_definition" && !part.is_extra()
    });
    match node.kind() {
        "try_statement" if parts.is_empty() => Some(node),
        _ => parts
            .into_iter()
            .find(|part| part.start_position().column != node.start_position().column),
    }
}
