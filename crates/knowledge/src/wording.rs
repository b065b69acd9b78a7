//! Names from words, and how alike two texts are.

use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

const MAX_SLUG_BYTES: usize = 50;

/// The distinct terms of a text, in order of their hashes.
pub(crate) fn terms(text: &str) -> Vec<u32> {
    cairn_context::keywords(text)
}

pub(crate) fn shared(one: &[u32], other: &[u32]) -> usize {
    let (few, many) = if one.len() < other.len() { (one, other) } else { (other, one) };
    few.iter().filter(|it| many.binary_search(it).is_ok()).count()
}

/// From 0 to 1: the share of all their terms that both have.
pub(crate) fn likeness(one: &[u32], other: &[u32]) -> f32 {
    let both = shared(one, other);
    both as f32 / (one.len() + other.len() - both).max(1) as f32
}

/// Lower-case ASCII words with hyphens.
pub(crate) fn slug(text: &str, otherwise: &str) -> String {
    let plain: String =
        text.nfkd().filter(|c| !unicode_normalization::char::is_combining_mark(*c)).collect();
    let mut slug = String::new();
    for word in plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()) {
        match slug.len() {
            0 => slug += cairn_repo::truncate(word, MAX_SLUG_BYTES),
            length if length + word.len() < MAX_SLUG_BYTES => slug.extend(["-", word]),
            _ => break,
        }
    }
    if slug.is_empty() { otherwise.to_owned() } else { slug.to_ascii_lowercase() }
}

/// Spacing makes no difference.
pub(crate) fn fingerprint(text: &str) -> String {
    format!("{:016x}", xxh3_64(bare(text).as_bytes()))
}

pub(crate) fn bare(text: &str) -> String {
    text.split_whitespace().collect()
}
