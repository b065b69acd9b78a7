//! Empties the bodies of functions in languages with braces, which are most of a file.
//!
//! An outline needs only the names that a body uses, and those can be read without a grammar. A
//! block that might define or import something stays, and so does all of a file whose braces do not match.

mod rust;
mod script;

use std::ops::Range;

use super::{
    Hidden, Masked,
    lexing::{Token, is_script, tokens},
};
use crate::Language;

/// A shorter block may be a value that the outline shows.
const MIN_HIDDEN_BYTES: usize = 64;

/// A name in a hidden body, with the names that qualify it: `shelf.Size`, or `store::open`.
pub(crate) struct UsedName {
    pub(crate) bytes: Range<usize>,
    /// Whether it follows a separator, as `b` does in `a().b`.
    pub(crate) is_member: bool,
    /// The line on which its body starts.
    pub(crate) line: u32,
}

struct Code<'t> {
    text: &'t str,
    language: Language,
    tokens: Vec<(Token, Range<usize>)>,
}

/// Stretches of tokens, each list in order.
#[derive(Default)]
struct Parts {
    /// These are blanked, with the comments on both sides of them.
    hidden: Vec<Range<usize>>,
    /// The hidden tokens whose names the outline needs.
    named: Vec<Range<usize>>,
    /// The items within Rust's macros.
    wrapped: Vec<Range<usize>>,
}

impl Parts {
    fn hide(&mut self, tokens: Range<usize>) {
        self.hidden.push(tokens.clone());
        self.named.push(tokens);
    }
}

pub(super) fn hide_bodies(masked: &mut Masked, language: Language) -> Option<Hidden> {
    let code = Code { text: &masked.0, language, tokens: tokens(&masked.0, language)? };
    let (parts, mut gaps) = if language == Language::Rust {
        (rust::needless_parts(&code)?, Vec::new())
    } else {
        let hidden = if is_script(language) { script::bodies(&code)? } else { code.bodies()? };
        let has_names = matches!(language, Language::Go | Language::Java);
        let named = if has_names { hidden.clone() } else { Vec::new() };
        let comments = code.comments_between_definitions(&hidden);
        (Parts { hidden, named, wrapped: Vec::new() }, comments)
    };
    let mut blanked = code.text.as_bytes().to_vec();
    for bytes in parts.hidden.iter().map(|it| code.bytes_around(it)) {
        for byte in &mut blanked[bytes.clone()] {
            *byte = if *byte == b'\n' { b'\n' } else { b' ' };
        }
        if bytes.len() > MIN_HIDDEN_BYTES {
            gaps.push(bytes);
        }
    }
    gaps.sort_unstable_by_key(|gap| gap.start);
    let names = code.used_names(parts.named);
    let wrapped = parts.wrapped.iter().map(|it| code.bytes_around(it)).collect();
    masked.0 = String::from_utf8(blanked).ok()?.into();
    Some(Hidden { names, gaps, wrapped })
}

impl Code<'_> {
    /// The tokens between the braces of each body to hide.
    fn bodies(&self) -> Option<Vec<Range<usize>>> {
        let closers = self.closers()?;
        let mut bodies = Vec::new();
        let (mut head_start, mut at) = (0, 0);
        while let Some((token, bytes)) = self.tokens.get(at) {
            if *token == Token::Mark(b'{') {
                let inside = at + 1..closers[at];
                let is_long = self.tokens[inside.end].1.start - bytes.end > MIN_HIDDEN_BYTES;
                let is_body = is_long && self.heads_body(head_start..at);
                if is_body && self.can_hide(inside.clone()) {
                    bodies.push(inside.clone());
                }
                // The blocks in a body that stays are not looked at, so that the time stays linear.
                if is_body || self.language == Language::Go {
                    at = inside.end;
                }
            }
            at += 1;
            if matches!(token, Token::Mark(b'{' | b'}' | b';') | Token::Directive) {
                head_start = at;
            }
        }
        Some(bodies)
    }

    /// The long comments that cannot be within a signature, each without its last line end, which
    /// may end a statement.
    fn comments_between_definitions(&self, bodies: &[Range<usize>]) -> Vec<Range<usize>> {
        let mut comments = Vec::new();
        let mut bodies = bodies.iter().peekable();
        let (mut at, mut depth) = (0, 0_usize);
        let (mut start, mut is_between) = (0, true);
        while let Some((token, bytes)) = self.tokens.get(at) {
            let gap = &self.text[start..bytes.start];
            if is_between
                && gap.len() > MIN_HIDDEN_BYTES
                && let Some(lines) = gap.trim_end_matches([' ', '\t']).strip_suffix('\n')
            {
                comments.push(start..start + lines.len());
            }
            let body = bodies.next_if(|body| body.start == at + 1);
            match token {
                Token::Mark(b'{') if body.is_none() => depth += 1,
                Token::Mark(b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            at = body.map_or(at, |body| body.end);
            let (last, bytes) = &self.tokens[at];
            // In the other languages a signature may hold a type with members, and their comments.
            let is_outside_types = self.language == Language::Java || depth == 0 || body.is_some();
            is_between = matches!(last, Token::Mark(b';' | b'}')) && is_outside_types;
            (start, at) = (bytes.end, at + 1);
        }
        comments
    }

    fn bytes_between(&self, first: usize, last: usize) -> Range<usize> {
        self.tokens[first].1.end..self.tokens[last].1.start
    }

    /// From the end of the token before `tokens` to the start of the one after them.
    fn bytes_around(&self, tokens: &Range<usize>) -> Range<usize> {
        let start = tokens.start.checked_sub(1).map_or(0, |before| self.tokens[before].1.end);
        start..self.tokens.get(tokens.end).map_or(self.text.len(), |(_, after)| after.start)
    }

    /// For each bracket, the position of the one that matches it.
    fn partners(&self) -> Option<Vec<usize>> {
        let mut partners = vec![0; self.tokens.len()];
        let mut open = Vec::new();
        for (at, (token, _)) in self.tokens.iter().enumerate() {
            match *token {
                Token::Mark(b'(') => open.push((at, b')')),
                Token::Mark(b'[') => open.push((at, b']')),
                Token::Mark(b'{') => open.push((at, b'}')),
                Token::Mark(closer @ (b')' | b']' | b'}')) => {
                    let (opener, _) = open.pop().filter(|(_, expected)| *expected == closer)?;
                    (partners[opener], partners[at]) = (at, opener);
                }
                _ => {}
            }
        }
        open.is_empty().then_some(partners)
    }

    /// For each opening brace, the position of the closing one.
    fn closers(&self) -> Option<Vec<usize>> {
        let mut closers = vec![0; self.tokens.len()];
        let mut open = Vec::new();
        for (at, (token, _)) in self.tokens.iter().enumerate() {
            match token {
                Token::Mark(b'{') => open.push(at),
                Token::Mark(b'}') => closers[open.pop()?] = at,
                _ => {}
            }
        }
        open.is_empty().then_some(closers)
    }

    /// `head` is the tokens from the last brace or semicolon up to an opening brace.
    fn heads_body(&self, head: Range<usize>) -> bool {
        let last = head.clone().last().map_or("", |at| self.spelling(at));
        if self.language == Language::Go {
            return !matches!(last, "struct" | "interface");
        }
        let Some(outside) = self.outside_brackets(head) else { return false };
        let has = |words: &[&str]| outside.iter().any(|it| words.contains(it));
        match self.language {
            Language::Java => {
                (last == ")" || has(&["throws"])) && !has(&["class", "enum", "interface", "record"])
            }
            _ => {
                // In `struct ALIGNED(8) {`, what looks like a function is an attribute of a type.
                let name =
                    outside.windows(2).find(|pair| pair[1] == "(").map_or("", |pair| pair[0]);
                let is_attribute = name.starts_with('_')
                    || !name.contains(char::is_lowercase)
                    || matches!(name, "alignas" | "decltype");
                let is_type =
                    is_attribute && has(&["class", "enum", "namespace", "struct", "union"]);
                last == "=" || matches!(last, ")" | "const" | "noexcept" | "override") && !is_type
            }
        }
    }

    /// The tokens of `head` that are in no brackets, with each bracket that opens. Returns `None` if
    /// the head starts or ends within brackets.
    fn outside_brackets(&self, head: Range<usize>) -> Option<Vec<&str>> {
        let mut outside = Vec::new();
        let mut depth = 0_usize;
        for at in head {
            if depth == 0 {
                outside.push(self.spelling(at));
            }
            match self.tokens[at].0 {
                Token::Mark(b'(' | b'[') => depth += 1,
                Token::Mark(b')' | b']') => depth = depth.checked_sub(1)?,
                _ => {}
            }
        }
        (depth == 0).then_some(outside)
    }

    fn can_hide(&self, mut body: Range<usize>) -> bool {
        match self.language {
            // Only the grammar can tell the type `java.util.List` from the field `shelf.Size`.
            Language::Java => self.names(body).all(|(bytes, is_member)| {
                let mut parts = self.text[bytes].split('.');
                let is_type = |part: &str| {
                    part.starts_with(char::is_uppercase) && part.contains(char::is_lowercase)
                };
                is_member
                    || parts.next().is_some_and(|it| !it.starts_with(char::is_lowercase))
                    || !parts.any(is_type)
            }),
            _ => body.all(|at| self.tokens[at].0 != Token::Directive),
        }
    }

    fn used_names(&self, parts: Vec<Range<usize>>) -> Vec<UsedName> {
        let mut names = Vec::new();
        let (mut counted, mut line) = (0, 1);
        for part in parts {
            let start = self.bytes_around(&part).start;
            line +=
                memchr::memchr_iter(b'\n', &self.text.as_bytes()[counted..start]).count() as u32;
            counted = start;
            names.extend(self.names(part).map(|(bytes, is_member)| UsedName {
                bytes,
                is_member,
                line,
            }));
        }
        names
    }

    /// Each name with its qualifiers, and whether it follows a separator.
    fn names(&self, mut body: Range<usize>) -> impl Iterator<Item = (Range<usize>, bool)> {
        let separator = if self.language == Language::Rust { "::" } else { "." };
        std::iter::from_fn(move || {
            let first = body.find(|at| self.tokens[*at].0 == Token::Word)?;
            let mut bytes = self.tokens[first].1.clone();
            while let Some((Token::Word, next)) = self.tokens.get(body.start + separator.len())
                && self.text[bytes.end..next.start] == *separator
            {
                bytes.end = next.end;
                body.start += separator.len() + 1;
            }
            let before = &self.text[..self.tokens[first - 1].1.end];
            Some((bytes, before.ends_with(separator) && !before.ends_with("...")))
        })
    }

    fn before(&self, token: usize) -> &str {
        token.checked_sub(1).map_or("", |before| self.spelling(before))
    }

    /// Empty past the last token.
    fn spelling(&self, token: usize) -> &str {
        self.tokens.get(token).map_or("", |(_, bytes)| &self.text[bytes.clone()])
    }
}
