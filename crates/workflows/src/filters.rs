//! What templates have beside minijinja's own filters and tests.

use std::sync::LazyLock;

use minijinja::{Environment, Error, ErrorKind, value::Serde};
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::order::Order;

const MAX_SLUG_BYTES: usize = 50;
/// A shorter quote would be found in any text.
const MIN_QUOTE_BYTES: usize = 15;
const SIGNIFICANT_DIGITS: usize = 6;

pub(crate) fn add_to(environment: &mut Environment) {
    environment.add_filter("slug", |text: &str| slug(text));
    environment.add_filter("squeezed", |text: Option<String>| squeezed(&text.unwrap_or_default()));
    environment.add_filter("cell", |text: Option<String>| {
        squeezed(&text.unwrap_or_default()).replace('|', "\\|")
    });
    environment.add_filter("last_number", |text: Option<String>| last_number(&text?));
    environment.add_filter("blocked_by", |text: Option<String>| blocked_by(&text?));
    environment.add_filter("median", median);
    environment.add_filter("figure", |number: Option<f64>| number.map(figure));
    environment
        .add_filter("order_problem", |Serde(items): Serde<Vec<Value>>| Order::of(&items).err());
    environment.add_filter("among_themselves", |Serde(items): Serde<Vec<Value>>| {
        minijinja::Value::from(Serde(among_themselves(items)))
    });
    environment.add_test("quoted_in", is_quoted_in);
    environment.add_test("matching", |text: Option<String>, pattern: &str| {
        Ok::<_, Error>(compiled(pattern)?.is_match(&text.unwrap_or_default()))
    });
    environment.add_filter("captured", |text: &str, pattern: &str| {
        Ok::<_, Error>(
            compiled(pattern)?.captures(text).and_then(|it| Some(it.get(1)?.as_str().to_owned())),
        )
    });
}

/// Drops each dependency that is not an item of the list, as one that is done already.
fn among_themselves(mut items: Vec<Value>) -> Vec<Value> {
    let ids: Vec<Value> = items.iter().map(|it| it["id"].clone()).collect();
    for needs in items.iter_mut().filter_map(|it| it.get_mut("depends_on")?.as_array_mut()) {
        needs.retain(|it| ids.contains(it));
    }
    items
}

fn compiled(pattern: &str) -> Result<Regex, Error> {
    RegexBuilder::new(pattern)
        .case_insensitive(true)
        .build()
        .map_err(|it| Error::new(ErrorKind::InvalidOperation, it.to_string()))
}

/// A heading is no quote: it would be there even if all under it had gone.
fn is_quoted_in(quote: &str, text: &str) -> bool {
    let prose: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
    squeezed(quote).len() >= MIN_QUOTE_BYTES
        && squeezed(&prose.join("\n")).contains(&squeezed(quote))
}

/// Makes lower-case words with hyphens from the first line that has any words.
pub fn slug(text: &str) -> String {
    let line = text.lines().find(|line| line.contains(char::is_alphanumeric));
    let words = line.unwrap_or("task").split(|c: char| !c.is_alphanumeric());
    let whole = words.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("-").to_lowercase();
    let start = &whole[..whole.floor_char_boundary(MAX_SLUG_BYTES)];
    let is_cut_in_a_word = start.len() < whole.len() && !whole[start.len()..].starts_with('-');
    start.rsplit_once('-').filter(|_| is_cut_in_a_word).map_or(start, |it| it.0).to_owned()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What an agent says after `Blocked:` at the start of a line, to the end of its reply.
fn blocked_by(reply: &str) -> Option<String> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)^[ *_-]*Blocked[*_]*:[*_]*").expect("the pattern is valid")
    });
    let why = squeezed(&reply[MARK.find(reply)?.end()..]);
    Some(if why.is_empty() { squeezed(reply) } else { why })
}

/// Finds the last number on the last line. Digits inside a word, as in `p95`, are not a number.
fn last_number(text: &str) -> Option<f64> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?:^|[^\w.,])(-?(?:(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let found = NUMBER.captures_iter(text.trim_end().lines().next_back()?).last()?;
    found[1].replace(',', "").parse().ok().filter(|it: &f64| it.is_finite())
}

/// `None` if any number is missing.
fn median(numbers: Vec<Option<f64>>) -> Option<f64> {
    let mut numbers: Vec<f64> = numbers.into_iter().collect::<Option<_>>()?;
    numbers.sort_by(f64::total_cmp);
    Some(numbers.get(numbers.len() / 2)?.midpoint(numbers[(numbers.len() - 1) / 2]))
}

fn figure(number: f64) -> String {
    let rounded = format!("{number:.0$e}", SIGNIFICANT_DIGITS - 1).parse().unwrap_or(number);
    if number.fract() == 0.0 { number } else { rounded }.to_string()
}
