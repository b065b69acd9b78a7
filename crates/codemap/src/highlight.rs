//! What each token is, for colouring. Grammars name their nodes alike, so one rule serves all.

use std::{ops::Range, time::Duration};

use tree_sitter::Node;

use crate::{Language, parse::TimedParser};

/// What is not parsed by then stays plain.
const TIME_LIMIT: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Comment,
    Text,
    Constant,
    Keyword,
    Type,
    Function,
}

/// Ranges of bytes, in order, of which none overlaps another.
pub fn highlight(text: &str, language: Language) -> Vec<(Range<usize>, Token)> {
    let Some(tree) = TimedParser::new(text, language, TIME_LIMIT).parse(None) else {
        return Vec::new();
    };
    let (mut cursor, mut tokens) = (tree.walk(), Vec::new());
    // A node finds its parent only by a search from the top.
    let mut above: Vec<&str> = Vec::new();
    loop {
        let node = cursor.node();
        let token = classify(node, cursor.field_name(), above.last().unwrap_or(&""));
        match token {
            Some(token) if text.get(node.byte_range()).is_some() => {
                tokens.push((node.byte_range(), token))
            }
            _ if cursor.goto_first_child() => {
                above.push(node.kind());
                continue;
            }
            _ => {}
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return tokens;
            }
            above.pop();
        }
    }
}

fn classify(node: Node, field: Option<&str>, parent: &str) -> Option<Token> {
    let kind = node.kind();
    let has = |text: &str, words: &[&str]| words.iter().any(|it| text.contains(it));
    Some(match (node.is_named(), node.child_count()) {
        (false, _) if kind.len() > 1 && kind.bytes().all(|it| it.is_ascii_alphabetic()) => {
            Token::Keyword
        }
        (false, _) => return None,
        _ if kind.contains("comment") => Token::Comment,
        _ if has(kind, &["string", "char_lit", "heredoc_body"]) => Token::Text,
        (_, 0 | 1)
            if has(
                kind,
                &["integer", "float", "number", "int_lit", "true", "false", "null", "nil", "none"],
            ) =>
        {
            if kind.ends_with("type") {
                Token::Type
            } else {
                Token::Constant
            }
        }
        (_, 0) if has(kind, &["type_identifier", "primitive_type"]) => Token::Type,
        (_, 0) if field == Some("name") && has(parent, &["class", "struct"]) => Token::Type,
        (_, 0)
            if field == Some("function")
                || matches!(field, Some("name" | "declarator"))
                    && has(parent, &["function", "method"]) =>
        {
            Token::Function
        }
        _ => return None,
    })
}
