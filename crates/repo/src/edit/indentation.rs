//! Carries new text from the indentation of a search text over to that of the lines it matched.

use std::collections::BTreeMap;

/// The spaces per level of indentation, where the text does not show it.
const USUAL_STEP: usize = 4;

pub(super) struct Reindentation<'a> {
    /// Each indentation of the search text, keyed by its width, with the file's indentation for it.
    levels: BTreeMap<usize, (&'a str, &'a str)>,
}

impl<'a> Reindentation<'a> {
    /// Returns `None` unless both texts nest their lines alike, since in some languages nesting is
    /// meaning.
    pub(super) fn between(search: &'a str, found: &'a str) -> Option<Self> {
        let mut levels = BTreeMap::new();
        for pair @ (given, _) in indents(search).zip(indents(found)) {
            if *levels.entry(given.len()).or_insert(pair) != pair {
                return None;
            }
        }
        let rises =
            levels.values().is_sorted_by(|(_, outer), (_, inner)| outer.len() < inner.len());
        (rises && !levels.is_empty()).then_some(Self { levels })
    }

    pub(super) fn apply(&self, text: &str) -> String {
        let (filler, scale) = self.unit(text);
        let reindent = |line: &str| {
            let (given, rest) = split_indent(line);
            let outer = self.levels.range(..=given.len()).next_back();
            match outer.or(self.levels.first_key_value()) {
                Some((width, (_, found))) if !rest.trim().is_empty() => {
                    let shift = ((given.len() as f64 - *width as f64) * scale).round() as isize;
                    let kept = &found[..found.len().saturating_add_signed(shift.min(0))];
                    [kept, &filler.repeat(shift.max(0) as usize), rest].concat()
                }
                _ => line.to_owned(),
            }
        };
        text.split_inclusive('\n').map(reindent).collect()
    }

    /// Returns the character that the file indents with, and how many of those stand for one
    /// character of the given indentation.
    fn unit(&self, text: &str) -> (&'static str, f64) {
        let given = || indents(text).chain(self.levels.values().map(|(given, _)| *given));
        let is_given_in_tabs = given().any(|indent| indent.contains('\t'));
        let deepest = self.levels.values().next_back().map_or("", |(_, found)| found);
        let has_tabs = if deepest.is_empty() { is_given_in_tabs } else { deepest.contains('\t') };
        let mut levels = self.levels.values().map(|(given, found)| (given.len(), found.len()));
        let scale = match (levels.next(), levels.next()) {
            (Some(outer), Some(inner)) => (inner.1 - outer.1) as f64 / (inner.0 - outer.0) as f64,
            _ if has_tabs == is_given_in_tabs => 1.0,
            _ if has_tabs => 1.0 / smallest_step(given()) as f64,
            _ => smallest_step([deepest, ""].into_iter()).min(USUAL_STEP) as f64,
        };
        (if has_tabs { "\t" } else { " " }, scale)
    }
}

/// The indentation of each line that is not blank.
fn indents(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split('\n').map(split_indent);
    lines.filter(|(_, rest)| !rest.is_empty()).map(|(indent, _)| indent)
}

fn split_indent(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start_matches([' ', '\t']).len())
}

fn smallest_step<'a>(indents: impl Iterator<Item = &'a str>) -> usize {
    let mut widths: Vec<usize> = indents.map(str::len).collect();
    widths.sort_unstable();
    widths.dedup();
    widths.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(USUAL_STEP)
}
