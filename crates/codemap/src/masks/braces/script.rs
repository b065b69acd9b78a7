//! Finds the function bodies and long arrays of JavaScript and TypeScript that an outline does not need.
//!
//! A body stays if it imports something, holds tests, or belongs to a function that is called at once
//! to make a module's scope. The bodies within it are then looked at in turn.

use std::ops::Range;

use super::{Code, MIN_HIDDEN_BYTES};
use crate::{language::TEST_CALLS, masks::lexing::Token};

/// A shorter array may be a type within a signature.
const MIN_ARRAY_BYTES: usize = 256;
/// How far before a brace its function's head is looked for.
const MAX_HEAD_TOKENS: usize = 40;
/// What starts a declaration, and so cannot be part of a return type.
const DECLARATIONS: [&str; 11] = [
    "class",
    "const",
    "enum",
    "export",
    "global",
    "import",
    "interface",
    "let",
    "module",
    "namespace",
    "var",
];

struct Script<'c> {
    code: &'c Code<'c>,
    /// For each bracket, the position of the one that matches it.
    partners: Vec<usize>,
}

/// The tokens between the brackets of each part to hide, or `None` if the brackets do not match.
pub(super) fn bodies(code: &Code) -> Option<Vec<Range<usize>>> {
    let script = Script { code, partners: code.partners()? };
    let (imports, tests) = (script.uses_of(&["require", "import"]), script.uses_of(&TEST_CALLS));
    let has = |places: &[usize], inside: &Range<usize>| {
        places
            .get(places.partition_point(|at| *at < inside.start))
            .is_some_and(|at| *at < inside.end)
    };
    let (mut bodies, mut open) = (Vec::new(), Vec::new());
    let mut at = 0;
    while let Some((token, _)) = code.tokens.get(at) {
        match token {
            Token::Mark(b'(' | b'[' | b'{') => {
                let inside = at + 1..script.partners[at];
                let call = open.last().copied().filter(|outer| code.spelling(*outer) == "(");
                let is_needless = script.is_long_array(at)
                    || script.is_long_body(at)
                        && !script.is_module_scope(at, call)
                        && !(call.is_some() && has(&tests, &inside));
                if is_needless && !has(&imports, &inside) {
                    at = inside.end;
                    bodies.push(inside);
                } else {
                    open.push(at);
                }
            }
            Token::Mark(b')' | b']' | b'}') => drop(open.pop()),
            _ => {}
        }
        at += 1;
    }
    Some(bodies)
}

impl Script<'_> {
    /// Where one of `names` is called, or has a member taken, as in `it.each`.
    fn uses_of(&self, names: &[&str]) -> Vec<usize> {
        let is_use = |at: &usize| {
            matches!(self.code.tokens[*at].0, Token::Mark(b'(' | b'.'))
                && names.contains(&self.code.before(*at))
        };
        (0..self.code.tokens.len()).filter(is_use).collect()
    }

    fn is_long_array(&self, at: usize) -> bool {
        // A pattern, which defines names, rarely starts with a literal or an object.
        let starts_with_data =
            || matches!(self.code.tokens[at + 1].0, Token::Literal | Token::Mark(b'{'));
        self.code.spelling(at) == "["
            && self.length(at) > MIN_ARRAY_BYTES
            && matches!(self.code.before(at), ":" | "=" | "(" | ",")
            && starts_with_data()
    }

    fn is_long_body(&self, at: usize) -> bool {
        if self.code.spelling(at) != "{" || self.length(at) <= MIN_HIDDEN_BYTES {
            return false;
        }
        // A brace on a line of its own may start a plain block, after a statement with no semicolon.
        if at == 0 || self.code.text[self.code.bytes_between(at - 1, at)].contains('\n') {
            return false;
        }
        let mut head = self.head(at).map(|token| self.code.spelling(token));
        match self.code.before(at) {
            ">" if self.code.before(at - 1) == "=" => !self.starts_with_field(at),
            ")" => head
                .take_while(|it| !matches!(*it, ";" | "{" | "=" | "," | ":"))
                .all(|it| it != "extends"),
            "|" | "&" | ":" | "," | "<" | "?" | "extends" | "is" | "keyof" | "readonly" => false,
            _ => {
                let ends_type =
                    |it: &&str| matches!(*it, ":" | ";" | "=") || DECLARATIONS.contains(it);
                head.find(ends_type) == Some(":") && head.next() == Some("(")
            }
        }
    }

    /// Whether the braces are those of a type, as in `() => { size: number }`.
    fn starts_with_field(&self, at: usize) -> bool {
        self.code.spelling(at + 1) == "readonly" || matches!(self.code.spelling(at + 2), ":" | "?")
    }

    /// Whether the body's function is called at once, or is an argument of one that is. `call` is the
    /// parenthesis around the function.
    fn is_module_scope(&self, at: usize, call: Option<usize>) -> bool {
        let is_called = |opener: usize| self.code.spelling(self.partners[opener] + 1) == "(";
        is_called(at)
            || call.is_some_and(|it| is_called(it) || matches!(self.code.before(it), ")" | "}"))
    }

    /// The tokens before `at`, backwards. A pair of brackets counts as its opening one.
    fn head(&self, at: usize) -> impl Iterator<Item = usize> {
        let step = |at: &usize| {
            let before = at.checked_sub(1)?;
            match self.code.tokens[before].0 {
                Token::Mark(b'(' | b'[' | b'{') => None,
                Token::Mark(b')' | b']' | b'}') => Some(self.partners[before]),
                _ => Some(before),
            }
        };
        std::iter::successors(step(&at), step).take(MAX_HEAD_TOKENS)
    }

    fn length(&self, opener: usize) -> usize {
        self.code.bytes_between(opener, self.partners[opener]).len()
    }
}
