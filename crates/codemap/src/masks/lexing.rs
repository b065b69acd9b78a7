//! Cuts the languages with braces into tokens, just well enough to match their brackets.

use std::ops::Range;

use crate::Language;

/// The search for a regular expression's end stops here, so that the time stays linear.
const MAX_REGEX_BYTES: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    Word,
    /// A string, a character or a number.
    Literal,
    /// A whole line of the C preprocessor.
    Directive,
    Mark(u8),
}

/// Returns the tokens without comments, or `None` if a string or a comment is left open.
pub(super) fn tokens(text: &str, language: Language) -> Option<Vec<(Token, Range<usize>)>> {
    let bytes = text.as_bytes();
    let is_c = matches!(language, Language::C | Language::Cpp);
    let mut tokens = Vec::with_capacity(bytes.len() / 6);
    let is_script = is_script(language);
    // For each `${` that is open, how many braces are open within it.
    let mut templates: Vec<usize> = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let rest = &bytes[at..];
        let (token, length) = match (byte, rest.get(1)) {
            (b' ' | b'\t' | b'\n' | b'\r', _) => (None, 1),
            (b'/', Some(b'/')) => (None, line_length(rest, is_c)),
            (b'/', Some(b'*')) => (None, comment_length(rest, language == Language::Rust)?),
            (b'#', _) if is_c => (Some(Token::Directive), directive_length(rest)?),
            (b'/', _) if is_script && can_start_regex(text, tokens.last()) => regex_length(rest)
                .map_or((Some(Token::Mark(byte)), 1), |it| (Some(Token::Literal), it)),
            (b'`' | b'}', _) if is_script && (byte == b'`' || templates.last() == Some(&0)) => {
                if byte == b'}' {
                    templates.pop();
                }
                let length = template_text_length(rest)?;
                if rest[length - 1] == b'{' {
                    templates.push(0);
                }
                (Some(Token::Literal), length)
            }
            (b'{' | b'}', _) if !templates.is_empty() => {
                let open = templates.last_mut()?;
                *open = if byte == b'{' { *open + 1 } else { *open - 1 };
                (Some(Token::Mark(byte)), 1)
            }
            (b'`', _) if language == Language::Go => {
                (Some(Token::Literal), length_up_to(rest, 1, b"`")?)
            }
            (b'\'', _) if language == Language::Rust && is_lifetime(&text[at..]) => {
                (Some(Token::Mark(byte)), 1)
            }
            (b'"' | b'\'', _) => (Some(Token::Literal), string_length(rest, language)?),
            // C++ may have quotes between digits.
            (b'0'..=b'9', _) => {
                (Some(Token::Literal), run_length(rest, |it| is_word(it) || it == b'\''))
            }
            _ if is_word(byte) => {
                let length = run_length(rest, is_word);
                match raw_string_end(rest, length, language) {
                    Some(end) => {
                        (Some(Token::Literal), length_up_to(rest, length + end.len(), &end)?)
                    }
                    None => (Some(Token::Word), length),
                }
            }
            _ => (Some(Token::Mark(byte)), 1),
        };
        tokens.extend(token.map(|token| (token, at..at + length)));
        at += length;
    }
    templates.is_empty().then_some(tokens)
}

pub(super) fn is_script(language: Language) -> bool {
    matches!(language, Language::JavaScript | Language::Tsx | Language::TypeScript)
}

/// After a value, a slash divides, and after `<` it closes an element.
fn can_start_regex(text: &str, before: Option<&(Token, Range<usize>)>) -> bool {
    match before {
        Some((Token::Word, bytes)) => matches!(&text[bytes.clone()], "return" | "case" | "typeof"),
        Some((Token::Mark(mark), _)) => !matches!(mark, b')' | b']' | b'}' | b'<'),
        Some((_, bytes)) => text[bytes.clone()].ends_with("${"),
        None => true,
    }
}

fn regex_length(code: &[u8]) -> Option<usize> {
    let (mut at, mut is_in_class) = (1, false);
    while at < MAX_REGEX_BYTES {
        match *code.get(at)? {
            b'\\' => at += 1,
            b'\n' => return None,
            b'[' => is_in_class = true,
            b']' => is_in_class = false,
            b'/' if !is_in_class => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
    None
}

/// The length of a template's text, from its backtick or `}` to the next backtick or `${`.
fn template_text_length(code: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr3(b'`', b'$', b'\\', code.get(at..)?)?;
        match &code[at..] {
            [b'`', ..] => return Some(at + 1),
            [b'$', b'{', ..] => return Some(at + 2),
            [b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

fn is_lifetime(code: &str) -> bool {
    let mut after_quote = code.chars().skip(1);
    after_quote.next() != Some('\\') && after_quote.next() != Some('\'')
}

fn run_length(code: &[u8], is_part: impl Fn(u8) -> bool) -> usize {
    code.iter().position(|byte| !is_part(*byte)).unwrap_or(code.len())
}

/// The length of `code` up to and with the first `end` from the byte `from` on.
fn length_up_to(code: &[u8], from: usize, end: &[u8]) -> Option<usize> {
    Some(from + memchr::memmem::find(code.get(from..)?, end)? + end.len())
}

fn line_length(code: &[u8], can_continue: bool) -> usize {
    let is_end = |end: &usize| !(can_continue && code[..*end].ends_with(b"\\"));
    memchr::memchr_iter(b'\n', code).find(is_end).unwrap_or(code.len())
}

/// A comment that starts in a directive may go on for some lines.
fn directive_length(code: &[u8]) -> Option<usize> {
    let line = &code[..line_length(code, true)];
    match memchr::memmem::rfind(line, b"/*") {
        Some(start) if !line[..start].contains(&b'"') => {
            Some(line.len().max(start + comment_length(&code[start..], false)?))
        }
        _ => Some(line.len()),
    }
}

fn comment_length(code: &[u8], can_nest: bool) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        at += memchr::memchr2(b'*', b'/', &code[at..])?;
        match &code[at..] {
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            [b'/', b'*', ..] if can_nest => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    Some(at)
}

fn string_length(code: &[u8], language: Language) -> Option<usize> {
    let is_block = language == Language::Java && code.starts_with(b"\"\"\"");
    let quotes = &code[..if is_block { 3 } else { 1 }];
    let mut at = quotes.len();
    loop {
        match *code.get(at)? {
            b'\\' => at += 1,
            b'\n' if !is_block && language != Language::Rust => return None,
            byte if byte == quotes[0] && code[at..].starts_with(quotes) => {
                return Some(at + quotes.len());
            }
            _ => {}
        }
        at += 1;
    }
}

/// What ends the raw string that `code` starts with, if its first `word` bytes are the prefix of one.
fn raw_string_end(code: &[u8], word: usize, language: Language) -> Option<Vec<u8>> {
    let (prefix, rest) = code.split_at(word);
    match (language, prefix) {
        (Language::Rust, b"r" | b"br" | b"cr") => {
            let hashes = &rest[..run_length(rest, |byte| byte == b'#')];
            (rest.get(hashes.len()) == Some(&b'"')).then(|| [b"\"", hashes].concat())
        }
        (Language::C | Language::Cpp, b"R" | b"LR" | b"uR" | b"UR" | b"u8R") => {
            let inside = rest.strip_prefix(b"\"")?;
            let name = &inside[..inside.iter().take(20).position(|byte| *byte == b'(')?];
            Some([b")", name, b"\""].concat())
        }
        _ => None,
    }
}
