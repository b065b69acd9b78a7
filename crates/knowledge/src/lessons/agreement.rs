//! Tells a rule from its correction, which has nearly the same words.

use crate::text::{shared, terms};

const NEGATIONS: [&str; 7] = ["never", "not", "no", "cannot", "avoid", "without", "instead"];
const RELATIONS: [&str; 14] = [
    "before", "after", "first", "last", "above", "below", "over", "under", "more", "less", "on",
    "off", "inside", "outside",
];

/// Whether two rules say the same. One may add words, but may not replace any. In doubt they
/// differ, since a second lesson costs less than a lost correction.
pub(super) fn agree(one: &str, other: &str) -> bool {
    let (own, others) = (terms(one), terms(other));
    shared(&own, &others) == own.len().min(others.len()) && qualifiers(one) == qualifiers(other)
}

/// The negations, numbers and relations in `text`, each with the terms of the next keyword.
fn qualifiers(text: &str) -> Vec<(String, Vec<u32>)> {
    let lower = text.to_lowercase().replace('’', "'");
    let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric() && c != '\'').collect();
    let qualifier = |(at, word): (usize, &&str)| {
        let word = match *word {
            it if it.ends_with("n't") || NEGATIONS.contains(&it) => "not",
            it if it.contains(|c: char| c.is_ascii_digit()) || RELATIONS.contains(&it) => it,
            _ => return None,
        };
        let next = words[at + 1..].iter().map(|it| terms(it)).find(|it| !it.is_empty());
        Some((word.to_owned(), next.unwrap_or_default()))
    };
    words.iter().enumerate().filter_map(qualifier).collect()
}
