//! Cuts text into pieces, which no token crosses.
//!
//! The vocabulary defines them by a regular expression with these alternatives, in this order:
//!
//! 1. a word that ends in lower case, after at most one other character, and with any `'s` or the like;
//! 2. the same with a word in upper case;
//! 3. up to three digits;
//! 4. punctuation, after at most one space, and with any line ends and slashes that follow it;
//! 5. white space up to its last line end;
//! 6. other white space, less its last character if text follows.

use crate::{
    layout::{LETTER, LINE_END, LOWER, NUMBER, SPACE, UPPER},
    tables::classes_of,
};

/// The long s counts as an s where case is ignored.
const CONTRACTIONS: [&str; 8] = ["s", "t", "re", "ve", "m", "ll", "d", "ſ"];

/// Where the piece that begins at `start` ends. `start` is before the end of `text`.
#[inline]
pub(crate) fn end_of_piece(text: &str, start: usize) -> usize {
    let Some((first, second)) = step(text, start) else { return text.len() };
    if first & NUMBER != 0 {
        let digit = |at| step(text, at).filter(|(classes, _)| classes & NUMBER != 0);
        return (0..2).fold(second, |end, _| digit(end).map_or(end, |(_, next)| next));
    }
    if let Some(end) = end_of_word(text, start, first, second) {
        return end + contraction_length(&text.as_bytes()[end..]);
    }
    let is_punctuation = |classes| classes & (SPACE | LETTER | NUMBER) == 0;
    let after_space = if text.as_bytes()[start] == b' ' { second } else { start };
    let end = skip(text, after_space, is_punctuation);
    if end > after_space {
        let rest = text.as_bytes()[end..].iter();
        return end + rest.take_while(|byte| matches!(byte, b'\r' | b'\n' | b'/')).count();
    }
    end_of_space(text, start)
}

/// `first` has the classes of the character at `start`, and `second` is where the next one begins.
#[inline]
fn end_of_word(text: &str, start: usize, first: u8, second: usize) -> Option<usize> {
    if first & LINE_END != 0 {
        return None;
    }
    let letters = if first & LETTER != 0 { start } else { second };
    // A mark can be a word by itself.
    let mut lower_end = (first & LOWER != 0).then_some(second);
    let mut end = letters;
    while let Some((classes, next)) = step(text, end) {
        if classes & UPPER == 0 {
            if classes & LOWER != 0 {
                return Some(skip(text, next, |classes| classes & LOWER != 0));
            }
            break;
        }
        if classes & LOWER != 0 {
            lower_end = Some(next);
        }
        end = next;
    }
    lower_end.or((end > letters).then_some(end))
}

#[inline]
fn contraction_length(rest: &[u8]) -> usize {
    let Some(rest) = rest.strip_prefix(b"'") else { return 0 };
    let follows = |ending: &&&str| {
        rest.get(..ending.len()).is_some_and(|it| it.eq_ignore_ascii_case(ending.as_bytes()))
    };
    CONTRACTIONS.iter().find(follows).map_or(0, |ending| 1 + ending.len())
}

fn end_of_space(text: &str, start: usize) -> usize {
    let (mut last, mut end) = (start, start);
    let mut line_end = None;
    while let Some((classes, next)) = step(text, end).filter(|(classes, _)| classes & SPACE != 0) {
        if classes & LINE_END != 0 {
            line_end = Some(next);
        }
        (last, end) = (end, next);
    }
    line_end.unwrap_or(if end < text.len() && last > start { last } else { end })
}

#[inline]
fn skip(text: &str, mut at: usize, is_skipped: impl Fn(u8) -> bool) -> usize {
    while let Some((_, next)) = step(text, at).filter(|(classes, _)| is_skipped(*classes)) {
        at = next;
    }
    at
}

/// The classes of the character at `at`, and where the next one begins.
#[inline(always)]
fn step(text: &str, at: usize) -> Option<(u8, usize)> {
    let byte = *text.as_bytes().get(at)?;
    if byte.is_ascii() {
        return Some((classes_of(byte.into()), at + 1));
    }
    let character = text[at..].chars().next()?;
    Some((classes_of(character), at + character.len_utf8()))
}
