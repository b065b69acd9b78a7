//! Slugs, fingerprints, and the similarity of two texts.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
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

/// The Jaccard index of two sets of terms, from 0 to 1.
pub(crate) fn similarity(one: &[u32], other: &[u32]) -> f32 {
    let both = shared(one, other);
    both as f32 / (one.len() + other.len() - both).max(1) as f32
}

/// Lower-case words in any script with hyphens, for a category or a tag.
pub(crate) fn label(text: &str) -> String {
    let text = text.nfc().collect::<String>().to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
    let label = words.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("-");
    cairn_repo::truncate(&label, MAX_SLUG_BYTES).to_owned()
}

/// Lower-case ASCII words with hyphens, for a file's name.
pub(crate) fn slug(text: &str, fallback: &str) -> String {
    // In upper case, `ß` is spelt out.
    let plain: String = text.to_uppercase().nfkd().filter(|c| !is_combining_mark(*c)).collect();
    let mut slug = String::new();
    for word in plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()) {
        match slug.len() {
            0 => slug += cairn_repo::truncate(word, MAX_SLUG_BYTES),
            length if length + word.len() < MAX_SLUG_BYTES => slug.extend(["-", word]),
            _ => break,
        }
    }
    if slug.is_empty() { fallback.to_owned() } else { slug.to_ascii_lowercase() }
}

/// A hash of `text` that ignores white space.
pub(crate) fn fingerprint(text: &str) -> String {
    format!("{:016x}", xxh3_64(without_whitespace(text).as_bytes()))
}

pub(crate) fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

pub(crate) fn without_extension<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    name.rsplit_once('.').filter(|it| it.1.eq_ignore_ascii_case(extension)).map(|it| it.0)
}
