//! Keeps the user's comments when a list in a config file changes, or a key is removed.

use toml_edit::{Array, Decor, Item, Key, RawString, Value};

/// Lays `wanted` out like `old`. An item that stays keeps its comments, and those of an item
/// that goes stay in the list.
pub(super) fn updated_list(old: &Array, wanted: &Array) -> Array {
    // What follows each item up to the next, without the comma, after what precedes the first.
    let mut gaps: Vec<String> = old.iter().map(|it| text(it.decor().prefix())).collect();
    gaps.push(text(Some(old.trailing())));
    for (at, item) in old.iter().enumerate() {
        gaps[at + 1].insert_str(0, &text(item.decor().suffix()));
    }
    if gaps.iter().all(|it| !it.contains('\n')) {
        return wanted.clone();
    }
    // A comment on an item's line is that item's, and the lines above an item are too.
    let (beside, above): (Vec<&str>, Vec<&str>) =
        gaps.iter().map(|it| it.split_once('\n').unwrap_or(("", ""))).unzip();
    let indent = above
        .iter()
        .take(old.len())
        .find_map(|it| it.rsplit('\n').next().filter(|it| !it.is_empty()));
    let indent = indent.unwrap_or("  ");
    let lines =
        |text: &str| -> String { comments_in(text).map(|it| format!("{indent}{it}\n")).collect() };
    let mut unused: Vec<Option<&Value>> = old.iter().map(Some).collect();
    let places: Vec<Option<usize>> = wanted
        .iter()
        .map(|item| {
            let is_same = |it: &&Value| it.as_str().is_some() && it.as_str() == item.as_str();
            unused.iter_mut().position(|it| it.take_if(|it| is_same(it)).is_some())
        })
        .collect();
    let mut list = Array::new();
    let mut gap = format!("{}\n", beside[0].trim_end());
    let mut passed = 0;
    let mut orphans_before = |end: usize| -> String {
        let gone = (passed..end).filter(|at| unused[*at].is_some());
        passed = passed.max(end);
        gone.map(|at| lines(above[at]) + &lines(beside[at + 1])).collect()
    };
    for (item, place) in wanted.iter().zip(places) {
        let own = place.map(|at| orphans_before(at) + &lines(above[at])).unwrap_or_default();
        let item = place.and_then(|at| old.get(at)).unwrap_or(item).clone();
        list.push_formatted(item.decorated(format!("{gap}{own}{indent}"), ""));
        gap = format!("{}\n", place.map_or("", |at| beside[at + 1].trim_end()));
    }
    list.set_trailing(gap + &orphans_before(old.len()) + &lines(above[old.len()]));
    list.set_trailing_comma(!list.is_empty());
    list
}

/// The comments above, beside and inside an entry, each on a line of its own.
pub(super) fn comments_of(key: &Key, item: &Item) -> String {
    let mut texts = Vec::new();
    gather(key.leaf_decor(), item, &mut texts);
    texts.iter().flat_map(|it| comments_in(it)).map(|it| format!("{it}\n")).collect()
}

fn gather(key: &Decor, item: &Item, texts: &mut Vec<String>) {
    texts.push(text(key.prefix()));
    if let Some(table) = item.as_table() {
        texts.extend([text(table.decor().prefix()), text(table.decor().suffix())]);
    }
    if let Some(table) = item.as_table_like() {
        for (key, inner) in table.iter().filter_map(|(name, _)| table.get_key_value(name)) {
            gather(key.leaf_decor(), inner, texts);
        }
    }
    if let Some(list) = item.as_array() {
        texts.extend(
            list.iter().flat_map(|it| [text(it.decor().prefix()), text(it.decor().suffix())]),
        );
        texts.push(text(Some(list.trailing())));
    }
    texts.extend(item.as_value().map(|it| text(it.decor().suffix())));
}

fn comments_in(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|it| it.starts_with('#'))
}

fn text(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
}
