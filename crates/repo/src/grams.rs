//! Remembers which grams each file has, so that a search need not read most files. A gram is a few
//! ASCII letters, digits or underscores in a row, in any case.

use std::sync::{
    RwLock,
    atomic::{AtomicUsize, Ordering},
};

use foldhash::HashMap;
use regex_syntax::{
    ParserBuilder,
    hir::{Hir, HirKind},
};

use crate::{RepoPath, Skipped, Stamp};

/// The most memory for the summaries of all roots. Files beyond that are read for each search.
const MAX_BYTES: usize = 128 << 20;
/// Most large files have all the short grams of a name such as `fast_commit`.
const GRAM_LENGTHS: [usize; 3] = [3, 5, 7];
const MAX_WORDS: usize = 1 << 13;
/// A set is halved in size while under this many in 100 of its bits are set.
const MIN_PERCENT_SET: u32 = 20;
/// The Kelvin sign and the long s, which match ASCII letters where case is ignored.
const LIKE_ASCII: [char; 2] = ['\u{212a}', '\u{17f}'];

static BYTES_TAKEN: AtomicUsize = AtomicUsize::new(0);

/// The summary of each file of a root.
#[derive(Default)]
pub(crate) struct Summaries(pub(crate) RwLock<HashMap<RepoPath, StampedSummary>>);

/// The stamp that a file had, and what reading it gave.
pub(crate) type StampedSummary = (Stamp, Result<Grams, Box<Skipped>>);

/// A set of grams, as one bit for each hash. It may seem to have some that the text lacks.
pub(crate) struct Grams(Box<[u64]>);

/// The grams that a text must have to match a pattern.
pub(crate) enum Needed {
    One(u64),
    All(Vec<Needed>),
    Any(Vec<Needed>),
}

impl Summaries {
    pub(crate) fn have_room() -> bool {
        BYTES_TAKEN.load(Ordering::Relaxed) < MAX_BYTES
    }
}

impl Grams {
    pub(crate) fn of(text: &str) -> Self {
        let mut words = vec![0u64; (text.len() / 8).next_power_of_two().min(MAX_WORDS)];
        each_gram(text.as_bytes(), |gram| {
            let (word, bit) = place(gram, words.len());
            words[word] |= bit;
        });
        if !text.is_ascii() && LIKE_ASCII.iter().any(|it| text.contains(*it)) {
            words = vec![u64::MAX];
        }
        let count = |words: &[u64]| words.iter().map(|word| word.count_ones()).sum::<u32>();
        while words.len() > 1 && count(&words) * 100 < words.len() as u32 * 64 * MIN_PERCENT_SET {
            let upper = words.split_off(words.len() / 2);
            for (word, upper) in words.iter_mut().zip(upper) {
                *word |= upper;
            }
        }
        BYTES_TAKEN.fetch_add(size_of_val(&*words), Ordering::Relaxed);
        // A copy, since shrinking in place would keep the larger allocation.
        Self(Box::from(&*words))
    }

    pub(crate) fn may_have(&self, needed: &Needed) -> bool {
        match needed {
            Needed::One(gram) => {
                let (word, bit) = place(*gram, self.0.len());
                self.0[word] & bit != 0
            }
            Needed::All(parts) => parts.iter().all(|part| self.may_have(part)),
            Needed::Any(parts) => parts.iter().any(|part| self.may_have(part)),
        }
    }
}

impl Drop for Grams {
    fn drop(&mut self) {
        BYTES_TAKEN.fetch_sub(size_of_val(&*self.0), Ordering::Relaxed);
    }
}

impl Needed {
    /// This holds whether or not the search ignores case.
    pub(crate) fn for_regex(pattern: &str) -> Self {
        let parsed = ParserBuilder::new().utf8(false).build().parse(pattern);
        parsed.map_or(Self::All(Vec::new()), |parsed| Self::of(&parsed))
    }

    fn of(pattern: &Hir) -> Self {
        match pattern.kind() {
            HirKind::Literal(literal) => {
                let mut grams = Vec::new();
                each_gram(&literal.0, |gram| grams.push(Self::One(gram)));
                Self::All(grams)
            }
            HirKind::Concat(parts) => Self::All(parts.iter().map(Self::of).collect()),
            HirKind::Alternation(parts) => Self::Any(parts.iter().map(Self::of).collect()),
            HirKind::Capture(group) => Self::of(&group.sub),
            HirKind::Repetition(repeated) if repeated.min > 0 => Self::of(&repeated.sub),
            _ => Self::All(Vec::new()),
        }
    }
}

#[inline]
fn each_gram(text: &[u8], mut take: impl FnMut(u64)) {
    const CASE_BIT: u8 = 0x20;
    let (mut recent, mut run) = (0, 0);
    for byte in text {
        recent = recent << 8 | u64::from(byte & !CASE_BIT);
        run = if byte.is_ascii_alphanumeric() || *byte == b'_' { run + 1 } else { 0 };
        for length in GRAM_LENGTHS.into_iter().take_while(|length| *length <= run) {
            take(recent & u64::MAX >> (64 - 8 * length));
        }
    }
}

/// The word and the bit that stand for `gram`. `words` is a power of two.
#[inline]
fn place(gram: u64, words: usize) -> (usize, u64) {
    let hash = gram.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> 45) as usize & (words - 1), 1 << (hash >> 58))
}
