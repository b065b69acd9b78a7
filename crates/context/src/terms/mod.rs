//! Turns text into search terms, in the same way for files and for tasks.
//!
//! An identifier gives its parts and also itself as a whole, all stemmed: `query_sets` gives
//! `queri`, `set` and `queryset`, as `QuerySet` does. Scripts that are written without spaces give
//! overlapping pairs of characters.

use std::{cell::RefCell, sync::LazyLock};

use foldhash::{HashMap, HashSet};
use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use xxhash_rust::xxh3::xxh3_64;

/// A longer word is data: a hash, or base64.
const MAX_WORD_BYTES: usize = 100;
/// Nobody writes a longer identifier as one word, or puts it in the plural.
const MAX_STEMMED_BYTES: usize = 30;
const START_CHARS: usize = 5;
const MAX_CACHED_STEMS: usize = 1 << 17;

/// A term, known by its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Term(#[serde(with = "postcard::fixint::le")] pub(crate) u64);

/// Where in a file a term occurs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Body,
    /// The term is part of a name that the file defines.
    Defined,
    /// The term is the whole of a name that the file defines.
    Name,
    Path,
}

impl Term {
    /// The identifier as one term, whatever its case and underscores.
    pub(crate) fn whole(word: &str) -> Self {
        if !word.is_ascii() || word.len() > MAX_WORD_BYTES {
            return Self(xxh3_64(fold(word).replace('_', "").as_bytes()));
        }
        let mut folded = [0; MAX_WORD_BYTES];
        let mut length = 0;
        for byte in word.bytes().filter(|byte| *byte != b'_') {
            folded[length] = byte.to_ascii_lowercase();
            length += 1;
        }
        Self(xxh3_64(&folded[..length]))
    }

    /// The term that an identifier made of these two words has as a whole.
    pub(crate) fn of_pair(first: &str, second: &str) -> Self {
        stem(&format!("{first}_{second}"))
    }

    pub(crate) fn key(self, field: Field) -> u64 {
        self.0 ^ (field as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// Returns the hashes of the terms of `text` other than stop words, sorted and without repeats.
pub fn keywords(text: &str) -> Vec<u32> {
    let mut hashes = Vec::new();
    for word in words(text).filter(|it| !is_stopword(it)) {
        each_term(word, |term, _| hashes.push(term.0 as u32));
    }
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

/// Like [`keywords`], but in the text's order, and of each term only its first letters. So "expiry"
/// and "expiration" are one term, which they are not to a stemmer.
pub fn word_starts(text: &str) -> Vec<u32> {
    let mut hashes = Vec::new();
    for word in words(text).filter(|it| !is_stopword(it)) {
        each_term(word, |term, part| {
            let start =
                if part.len() > START_CHARS { Term::whole(&stemmed_start(part)) } else { term };
            hashes.push(start.0 as u32);
        });
    }
    hashes
}

fn stemmed_start(word: &str) -> String {
    let folded = fold(word).replace('_', "");
    Stemmer::create(Algorithm::English).stem(&folded).chars().take(START_CHARS).collect()
}

/// The identifiers and words of `text`, in order.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = |at: usize| text.as_bytes()[at..].iter().copied();
        at += rest(at).take_while(|byte| byte.is_ascii() && !is_ascii_word(*byte)).count();
        let (class, start) = loop {
            let (class, width) = class_at(text, at)?;
            at += width;
            if class != CharClass::Other {
                break (class, at - width);
            }
        };
        if class == CharClass::Word {
            at += rest(at).take_while(|byte| is_ascii_word(*byte)).count();
        }
        while let Some((_, width)) = class_at(text, at).filter(|(next, _)| *next == class) {
            at += width;
        }
        Some(&text[start..at])
    })
}

/// Calls `emit` with each term of one word, and the text that it stands for.
pub(crate) fn each_term(word: &str, mut emit: impl FnMut(Term, &str)) {
    if class_at(word, 0).is_some_and(|(class, _)| class == CharClass::Unspaced) {
        return each_pair(&fold(word), emit);
    }
    let is_long_number = word.len() > 5 && word.starts_with(|c: char| c.is_ascii_digit());
    if word.len() > MAX_WORD_BYTES || is_long_number {
        return;
    }
    let mut count = 0;
    for part in parts(word) {
        count += 1;
        if part.len() > 1 {
            emit(stem(part), part);
        }
    }
    if count > 1 {
        emit(stem(word), word);
    }
}

/// `HTTPServer_v2` has the parts `HTTP`, `Server` and `v2`.
pub(crate) fn parts(word: &str) -> impl Iterator<Item = &str> {
    word.split('_').flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let part;
            (part, rest) = rest.split_at(second_part(rest).unwrap_or(rest.len()));
            Some(part).filter(|part| !part.is_empty())
        })
    })
}

/// The offset at which a change of case starts the word's second part.
fn second_part(word: &str) -> Option<usize> {
    // Most words are in one case, and need not be decoded.
    let lacks = |case: fn(&u8) -> bool| word.bytes().all(|it| it.is_ascii() && !case(&it));
    if lacks(u8::is_ascii_uppercase) || lacks(u8::is_ascii_lowercase) {
        return None;
    }
    let mut chars = word.char_indices().peekable();
    let (_, mut previous) = chars.next()?;
    // The `s` of `URLs` starts no word.
    let starts_word = |(at, letter): &(usize, char)| letter.is_lowercase() && &word[*at..] != "s";
    while let Some((at, c)) = chars.next() {
        if c.is_uppercase() && (previous.is_lowercase() || chars.peek().is_some_and(starts_word)) {
            return Some(at);
        }
        previous = c;
    }
    None
}

#[derive(Clone, Copy, PartialEq)]
enum CharClass {
    Word,
    Unspaced,
    Other,
}

#[inline]
fn class_at(text: &str, at: usize) -> Option<(CharClass, usize)> {
    let byte = *text.as_bytes().get(at)?;
    if byte.is_ascii() {
        return Some((if is_ascii_word(byte) { CharClass::Word } else { CharClass::Other }, 1));
    }
    text[at..].chars().next().map(|c| (class_beyond_ascii(c), c.len_utf8()))
}

#[inline]
fn is_ascii_word(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// This is a separate function, so that the hot test for ASCII can be inlined.
#[cold]
fn class_beyond_ascii(c: char) -> CharClass {
    match u32::from(c) {
        _ if !c.is_alphanumeric() && !is_combining_mark(c) => CharClass::Other,
        // Thai and Lao, Myanmar and Hangul, Khmer, then kana and the Han blocks.
        0x0e00..=0x0eff
        | 0x1000..=0x11ff
        | 0x1780..=0x17ff
        | 0x3005..=0x31ff
        | 0x3400..=0x9fff
        | 0xac00..=0xd7ff
        | 0xf900..=0xfaff
        | 0xff66..=0xff9f
        | 0x2_0000..=0x3_ffff => CharClass::Unspaced,
        _ => CharClass::Word,
    }
}

fn each_pair(run: &str, mut emit: impl FnMut(Term, &str)) {
    let bounds: Vec<usize> = run.char_indices().map(|(at, _)| at).chain([run.len()]).collect();
    for window in bounds.windows(bounds.len().min(3)) {
        let pair = &run[window[0]..window[window.len() - 1]];
        emit(Term(xxh3_64(pair.as_bytes())), pair);
    }
}

/// Lower case, without accents, and with full-width and other variant forms made plain.
fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let unaccented = word.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c));
    unaccented.flat_map(char::to_lowercase).nfc().collect()
}

fn stem(part: &str) -> Term {
    thread_local! {
        static STEMS: RefCell<HashMap<Term, Term>> = RefCell::default();
    }
    let plain = Term::whole(part);
    if part.len() <= 3
        || part.len() > MAX_STEMMED_BYTES
        || part.bytes().any(|byte| byte.is_ascii_digit())
    {
        return plain;
    }
    STEMS.with_borrow_mut(|stems| {
        if stems.len() > MAX_CACHED_STEMS {
            stems.clear();
        }
        *stems.entry(plain).or_insert_with(|| {
            // The script tells the language only where one language dominates it.
            let (algorithm, word) = match part.chars().next() {
                Some('\u{400}'..='\u{4ff}') => {
                    (Algorithm::Russian, part.to_lowercase().nfc().collect())
                }
                Some('\u{370}'..='\u{3ff}') => (Algorithm::Greek, fold(part)),
                Some('\u{600}'..='\u{6ff}') => (Algorithm::Arabic, fold(part)),
                _ => (Algorithm::English, fold(part).replace('_', "")),
            };
            Term::whole(&Stemmer::create(algorithm).stem(&word))
        })
    })
}

/// Whether `word` is a stop word. Rarity cannot discount those: most are rare in code, yet say
/// nothing about it.
pub(crate) fn is_stopword(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| include_str!("stopwords.txt").split_whitespace().collect());
    WORDS.contains(word.to_ascii_lowercase().as_str())
}
