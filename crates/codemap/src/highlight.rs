//! Classifies tokens for syntax highlighting. Grammars name their nodes alike, so one rule serves
//! all.

use std::{ops::Range, time::Duration};

use tree_sitter::Node;

use crate::{Language, parse::TimedParser};

/// Text that is not parsed in this time stays plain.
const TIME_LIMIT: Duration = Duration::from_millis(300);
/// A longer text stays plain too.
const MAX_BYTES: usize = 400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Comment,
    Text,
    Constant,
    Keyword,
    Type,
    Function,
}

/// Splits `text` into lines, and those into pieces that are a token or plain.
pub fn highlight_lines(text: &str, language: Option<Language>) -> Vec<Vec<(&str, Option<Token>)>> {
    let tokens = match language {
        Some(language) if text.len() <= MAX_BYTES => highlight(text, language),
        _ => Vec::new(),
    };
    let mut lines = vec![Vec::new()];
    let mut append = |range: Range<usize>, token| {
        for (index, piece) in text[range].split('\n').enumerate() {
            if index > 0 {
                lines.push(Vec::new());
            }
            if let Some(line) = lines.last_mut()
                && !piece.is_empty()
            {
                line.push((piece, token));
            }
        }
    };
    let mut at = 0;
    for (range, token) in tokens {
        append(at..range.start, None);
        at = range.end;
        append(range, Some(token));
    }
    append(at..text.len(), None);
    lines.pop_if(|it| it.is_empty());
    lines
}

/// `info` follows a Markdown fence, and starts with a language's name or extension.
pub fn language_of_fence(info: &str) -> Option<Language> {
    let word = info.split([' ', ',', ':']).next()?.to_lowercase();
    let extension = match word.as_str() {
        "csharp" | "c#" => "cs",
        "elixir" => "ex",
        "golang" => "go",
        "javascript" => "js",
        "kotlin" => "kt",
        "python" => "py",
        "ruby" => "rb",
        "rust" => "rs",
        "shell" | "zsh" => "sh",
        "typescript" => "ts",
        other => other,
    };
    Language::from_name(&format!("a.{extension}"))
}

/// Returns the tokens' byte ranges, in order and without overlaps.
fn highlight(text: &str, language: Language) -> Vec<(Range<usize>, Token)> {
    let Some(tree) = TimedParser::new(text, language, TIME_LIMIT).parse(None) else {
        return Vec::new();
    };
    let mut cursor = tree.walk();
    let mut tokens = Vec::new();
    // The ancestors' kinds are kept here, since `Node::parent` searches from the root.
    let mut ancestors: Vec<&str> = Vec::new();
    loop {
        let node = cursor.node();
        let token = classify(node, cursor.field_name(), ancestors.last().unwrap_or(&""));
        match token {
            Some(token) if text.get(node.byte_range()).is_some() => {
                tokens.push((node.byte_range(), token))
            }
            _ if cursor.goto_first_child() => {
                ancestors.push(node.kind());
                continue;
            }
            _ => {}
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return tokens;
            }
            ancestors.pop();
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
