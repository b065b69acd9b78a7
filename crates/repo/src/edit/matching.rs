//! Finds a search text: exactly, or else as whole lines at another indentation, or else as text
//! that looks the same.

use std::ops::Range;

use memchr::memmem::Finder;

use super::{
    EditError,
    document::Splice,
    indentation::Reindentation,
    lookalike::{self, PlainText},
    nearest,
};
use crate::{
    RepoPath, plain_form,
    secrets::{self, MARKER},
};

const MAX_LINES_NAMED: usize = 20;

pub(super) struct Matches<'a> {
    /// The matches, sorted and not overlapping.
    pub(super) ranges: Vec<Range<usize>>,
    pub(super) is_reindented: bool,
    is_lookalike: bool,
    text: &'a str,
    search: &'a str,
}

pub(super) fn find<'a>(
    path: &RepoPath,
    text: &'a str,
    search: &'a str,
    all: bool,
) -> Result<Matches<'a>, EditError> {
    if search.is_empty() {
        return Err(EditError::EmptySearch);
    }
    let secrets = secrets::spans(path, text);
    // Nobody was shown a secret, so a match on a part of one is chance or a probe.
    let is_inside_secret = |at: usize| {
        let next = secrets.get(secrets.partition_point(|secret| secret.end <= at));
        next.is_some_and(|secret| secret.start < at)
    };
    let splits_no_secret =
        |range: &Range<usize>| !is_inside_secret(range.start) && !is_inside_secret(range.end);
    let mut ranges: Vec<_> = occurrences(text, search, all).filter(splits_no_secret).collect();
    // A search text with too little indentation does occur, but lines added to it would be misplaced.
    let starts_inside_indentation = |range: &Range<usize>| {
        let before = &text[..range.start];
        let line_start = before.trim_end_matches([' ', '\t']);
        line_start.len() < before.len() && (line_start.is_empty() || line_start.ends_with('\n'))
    };
    let mut is_reindented = false;
    if ranges.is_empty()
        || search.starts_with([' ', '\t']) && ranges.iter().all(starts_inside_indentation)
    {
        let mut whole_lines = reindented_occurrences(text, search, all);
        whole_lines.retain(splits_no_secret);
        let are_the_same = whole_lines.iter().map(|it| it.end).eq(ranges.iter().map(|it| it.end));
        if ranges.is_empty() || are_the_same {
            ranges = whole_lines;
            is_reindented = true;
        }
    }
    let is_lookalike = ranges.is_empty() && !(text.is_ascii() && search.is_ascii());
    if is_lookalike {
        ranges = lookalike_occurrences(text, search, all);
        ranges.retain(splits_no_secret);
        is_reindented = false;
    }
    match ranges.len() {
        0 if search.contains(MARKER) && !secrets.is_empty() => {
            Err(EditError::Redacted(path.clone()))
        }
        0 => {
            let nearest = nearest::describe(&secrets::redact_file(path, text).0, search);
            Err(EditError::NoMatch { path: path.clone(), nearest })
        }
        count @ 2.. if !all => Err(EditError::Ambiguous {
            path: path.clone(),
            count,
            lines: line_numbers(text, &ranges),
        }),
        _ => Ok(Matches { ranges, is_reindented, is_lookalike, text, search }),
    }
}

impl Matches<'_> {
    pub(super) fn splices<'r>(&self, replacement: &'r str) -> Vec<Splice<'r>> {
        if self.is_lookalike {
            let splices = |range: &Range<usize>| {
                lookalike::splices(&self.text[range.clone()], range.start, self.search, replacement)
            };
            return self.ranges.iter().flat_map(splices).collect();
        }
        let splice = |range: &Range<usize>| {
            let reindentation = if self.is_reindented {
                Reindentation::between(self.search, &self.text[range.clone()])
            } else {
                None
            };
            let new = match reindentation {
                Some(reindentation) => reindentation.apply(replacement).into(),
                None => replacement.into(),
            };
            (range.clone(), new)
        };
        self.ranges.iter().map(splice).collect()
    }
}

/// `aa` is in `aaa` twice when one must be singled out, and once when all are replaced.
fn occurrences<'a>(
    text: &'a str,
    search: &'a str,
    all: bool,
) -> impl Iterator<Item = Range<usize>> {
    let finder = Finder::new(search);
    let mut from = 0;
    let mut is_first = true;
    std::iter::from_fn(move || {
        let start = from + finder.find(text.as_bytes().get(from..)?)?;
        // One overlap is enough to refuse; looking for all would take quadratic time.
        from = start + if std::mem::take(&mut is_first) && !all { 1 } else { search.len() };
        Some(start..start + search.len())
    })
}

fn lookalike_occurrences(text: &str, search: &str, all: bool) -> Vec<Range<usize>> {
    let (text, search) = (PlainText::new(text), plain_form(search));
    if search.is_empty() {
        return Vec::new();
    }
    let in_text = |found: Range<usize>| Some(text.offset(found.start)?..text.offset(found.end)?);
    occurrences(&text.plain, &search, all).filter_map(in_text).collect()
}

fn reindented_occurrences(text: &str, search: &str, all: bool) -> Vec<Range<usize>> {
    let flatten = |line| ["\0", str::trim_start_matches(line, [' ', '\t']), "\n"];
    let mut flat = String::new();
    let mut starts = Vec::new();
    let mut start = 0;
    for line in text.split_terminator('\n') {
        starts.push((flat.len(), start));
        flat.extend(flatten(line));
        start += line.len() + 1;
    }
    starts.push((flat.len(), start));
    let in_text =
        |at: usize| Some(starts[starts.binary_search_by_key(&at, |start| start.0).ok()?].1);
    let flat_search: String = search.split_terminator('\n').flat_map(flatten).collect();
    let range = |found: Range<usize>| {
        let end = in_text(found.end)? - usize::from(!search.ends_with('\n'));
        let range = in_text(found.start)?..end.min(text.len());
        Reindentation::between(search, &text[range.clone()]).map(|_| range)
    };
    occurrences(&flat, &flat_search, all).filter_map(range).collect()
}

fn line_numbers(text: &str, ranges: &[Range<usize>]) -> String {
    let line = |range: &Range<usize>| {
        1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..range.start]).count()
    };
    let mut lines: Vec<String> =
        ranges.iter().take(MAX_LINES_NAMED).map(|range| line(range).to_string()).collect();
    lines.dedup();
    if ranges.len() > MAX_LINES_NAMED {
        lines.push("…".to_owned());
    }
    lines.join(", ")
}
