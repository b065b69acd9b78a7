//! Empties the bodies of functions in C, C++, Go, Java and Rust, which are most of a file.
//!
//! An outline needs only the names that a body uses, and those can be read without a grammar. A
//! block that might define or import something stays, and so does all of a file whose braces do not match.

use std::ops::Range;

use super::{
    Masked,
    lexing::{Token, tokens},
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

/// Returns the names that the hidden bodies use.
pub(super) fn hide_bodies(masked: &mut Masked, language: Language) -> Option<Vec<UsedName>> {
    let code = Code { text: &masked.0, language, tokens: tokens(&masked.0, language)? };
    let mut names = Vec::new();
    let mut blanked = Vec::with_capacity(code.text.len());
    let mut line = 1;
    for body in code.bodies()? {
        let bytes = code.tokens[body.start - 1].1.end..code.tokens[body.end].1.start;
        let before = &code.text.as_bytes()[blanked.len()..bytes.start];
        let inside = &code.text.as_bytes()[bytes];
        line += memchr::memchr_iter(b'\n', before).count() as u32;
        if !matches!(language, Language::C | Language::Cpp) {
            names.extend(code.names(body).map(|(bytes, is_member)| UsedName {
                bytes,
                is_member,
                line,
            }));
        }
        line += memchr::memchr_iter(b'\n', inside).count() as u32;
        blanked.extend(before);
        blanked.extend(inside.iter().map(|byte| if *byte == b'\n' { b'\n' } else { b' ' }));
    }
    blanked.extend(&code.text.as_bytes()[blanked.len()..]);
    masked.0 = String::from_utf8(blanked).ok()?.into();
    Some(names)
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
            Language::Rust => outside.windows(2).any(|pair| pair[0] == "fn" && pair[1] != "("),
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
            Language::Rust => body.all(|at| !matches!(self.spelling(at), "use" | "mod" | "extern")),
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

    fn spelling(&self, token: usize) -> &str {
        &self.text[self.tokens[token].1.clone()]
    }
}
