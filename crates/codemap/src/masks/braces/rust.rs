//! Finds what an outline does not need of Rust: bodies, long values, the rules of macros, and the
//! comments and attributes between definitions.

use std::ops::Range;

use super::{Code, MIN_HIDDEN_BYTES, Parts};
use crate::{language::RUST_ITEM_WORDS, masks::lexing::Token};

/// What a pair of brackets holds.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Items,
    /// The fields of a struct, or the variants of an enum.
    Fields,
    /// The branches of `cfg_if!`.
    Branches,
}

/// What the tokens since the start of a definition have shown it to be.
#[derive(Clone, Copy, PartialEq)]
enum Head {
    Unknown,
    Function,
    Container(Block),
    /// A constant or a static, after its `=`.
    Value,
    /// One whose brackets are all part of its signature.
    Whole,
}

struct Scanner<'c> {
    code: &'c Code<'c>,
    partners: Vec<usize>,
    parts: Parts,
    open: Vec<Block>,
    head: Head,
    /// How many `<` are open in a field, where a comma then does not end it.
    angles: usize,
}

/// Returns `None` if the brackets do not match.
pub(super) fn needless_parts(code: &Code) -> Option<Parts> {
    let mut scanner = Scanner {
        code,
        partners: code.partners()?,
        parts: Parts::default(),
        open: Vec::new(),
        head: Head::Unknown,
        angles: 0,
    };
    let mut at = scanner.start_definition(0);
    while at < code.tokens.len() {
        at = scanner.read(at);
    }
    Some(scanner.parts)
}

impl Scanner<'_> {
    /// Reads the token at `at`, with all that belongs to it, and returns the position of the next.
    fn read(&mut self, at: usize) -> usize {
        let is_in_fields = self.open.last() == Some(&Block::Fields);
        match self.code.tokens[at].0 {
            Token::Mark(b'(' | b'[' | b'{') => return self.read_brackets(at),
            Token::Mark(b')' | b']' | b'}') => {
                self.open.pop();
                return self.start_definition(at + 1);
            }
            Token::Mark(b';') => return self.start_definition(at + 1),
            Token::Mark(b',') if is_in_fields && self.angles == 0 => {
                return self.start_definition(at + 1);
            }
            Token::Mark(b':') if at >= 2 && self.code.spelling(at - 2) == "struct" => {
                return self.hide_flags(at);
            }
            Token::Mark(b'<') => self.angles += 1,
            Token::Mark(b'>') if self.code.before(at) != "-" => {
                self.angles = self.angles.saturating_sub(1);
            }
            Token::Mark(b'=') if self.head == Head::Unknown => self.head = Head::Value,
            // A keyword after a value starts the next definition, where a semicolon is missing.
            Token::Word if matches!(self.head, Head::Unknown | Head::Value) => {
                self.head = match self.code.spelling(at) {
                    "fn" if self.code.spelling(at + 1) != "(" => Head::Function,
                    "struct" | "enum" => Head::Container(Block::Fields),
                    "impl" | "trait" | "mod" => Head::Container(Block::Items),
                    "type" | "use" => Head::Whole,
                    _ => self.head,
                };
            }
            _ => {}
        }
        at + 1
    }

    /// Hides the comments and attributes from `start` on, and returns the position after them.
    fn start_definition(&mut self, start: usize) -> usize {
        let is_field = self.open.last() == Some(&Block::Fields);
        self.head = if is_field { Head::Whole } else { Head::Unknown };
        self.angles = 0;
        let mut at = start;
        while self.code.spelling(at) == "#" {
            let opener = at + 1 + usize::from(self.code.spelling(at + 1) == "!");
            if self.code.spelling(opener) != "[" {
                break;
            }
            let closer = self.partners[opener];
            let is_after_path = |it: &usize| matches!(self.code.spelling(*it), "(" | "=");
            let path_end = (opener..closer).find(is_after_path).unwrap_or(closer);
            self.parts.named.push(opener + 1..path_end);
            at = closer + 1;
        }
        self.parts.hidden.push(start..at);
        at
    }

    fn read_brackets(&mut self, opener: usize) -> usize {
        let code = self.code;
        let inside = opener + 1..self.partners[opener];
        let after = inside.end + 1;
        let is_brace = code.spelling(opener) == "{";
        let is_macro = code.before(opener) == "!";
        let is_branch = is_brace && self.open.last() == Some(&Block::Branches);
        match self.head {
            Head::Function if is_brace => self.hide_body(inside),
            Head::Container(block) if is_brace => return self.enter(block, opener),
            Head::Value => {
                let is_index =
                    code.spelling(opener) == "[" && !matches!(code.before(opener), "=" | "&" | "!");
                let is_long = code.bytes_between(opener, inside.end).len() > MIN_HIDDEN_BYTES;
                let imports = |at| matches!(code.spelling(at), "use" | "mod" | "extern");
                if is_long && !is_index && !inside.clone().any(imports) {
                    self.parts.hide(inside);
                }
                return after;
            }
            Head::Unknown if is_macro && code.spelling(inside.start) == "if" => {
                return self.enter(Block::Branches, opener);
            }
            Head::Unknown if is_brace && (is_macro || is_branch) && self.has_items(&inside) => {
                if self.parts.wrapped.last().is_none_or(|outer| outer.end <= opener) {
                    self.parts.wrapped.push(inside);
                }
                return self.enter(Block::Items, opener);
            }
            Head::Unknown if is_macro || self.is_macro_definition(opener) => {
                self.parts.hide(inside);
            }
            // The block of an `extern`.
            Head::Unknown if is_brace && self.has_items(&inside) => {
                return self.enter(Block::Items, opener);
            }
            Head::Unknown if is_brace => {}
            _ => return after,
        }
        self.start_definition(after)
    }

    fn enter(&mut self, block: Block, opener: usize) -> usize {
        self.open.push(block);
        self.start_definition(opener + 1)
    }

    /// Leaves a plain struct of `struct Mode: u8 { const READ = 1; }`, which `bitflags!` takes. The
    /// grammar would give it and its flags the wrong names.
    fn hide_flags(&mut self, colon: usize) -> usize {
        let is_in_type =
            |at: &usize| matches!(self.code.tokens[*at].0, Token::Word | Token::Mark(b':'));
        let end = (colon..self.code.tokens.len()).take_while(is_in_type).count() + colon;
        self.parts.hide(colon..end);
        // A function's body is hidden in the same way.
        self.head = Head::Function;
        end
    }

    fn is_macro_definition(&self, opener: usize) -> bool {
        opener >= 3 && self.code.spelling(opener - 3) == "macro_rules"
    }

    fn has_items(&self, inside: &Range<usize>) -> bool {
        let next = |at: &usize| Some(self.partners[*at].max(*at) + 1);
        let outside_brackets = std::iter::successors(Some(inside.start), next);
        outside_brackets
            .take_while(|at| *at < inside.end)
            .any(|at| RUST_ITEM_WORDS.contains(&self.code.spelling(at)))
    }

    /// Hides all of a body but its `use` declarations, which only the grammar can read.
    fn hide_body(&mut self, body: Range<usize>) {
        let Some(imports) = self.imports_in(body.clone()) else { return };
        let mut start = body.start;
        for import in imports {
            self.parts.hide(start..import.start);
            start = import.end;
        }
        self.parts.hide(start..body.end);
    }

    /// Returns `None` if the body may import something in another way.
    fn imports_in(&self, mut body: Range<usize>) -> Option<Vec<Range<usize>>> {
        let code = self.code;
        let is_in_path = |at: &usize| {
            matches!(
                code.tokens[*at].0,
                Token::Word | Token::Mark(b':' | b'{' | b'}' | b',' | b'*')
            )
        };
        let mut imports = Vec::new();
        while let Some(at) = body.next() {
            match code.spelling(at) {
                // `r#use` is a name.
                "use" if code.before(at) != "#" => {
                    let end = body.find(|it| !is_in_path(it))?;
                    if code.spelling(end) != ";" {
                        return None;
                    }
                    imports.push(at..end + 1);
                }
                "mod" => return None,
                "extern" if code.spelling(at + 1) == "crate" => return None,
                _ => {}
            }
        }
        Some(imports)
    }
}
