use std::cell::LazyCell;

use cairn_repo::{LineRange, Lines};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::alignment::Alignment;

/// How many texts a slice remembers: the one that it was chosen with, and its latest few.
const MAX_FORMS: usize = 4;
const MAX_OCCURRENCES: usize = 32;

/// Some lines of one file, which follow their code as the file changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slices {
    /// The text that the line numbers are for.
    #[serde(default)]
    base: String,
    tracked: Vec<TrackedSlice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub lines: LineRange,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TrackedSlice {
    slice: Slice,
    is_gone: bool,
    /// The texts that the slice has had, by which it is found again after an undo or a change of
    /// branch.
    forms: Vec<String>,
}

impl From<LineRange> for Slice {
    fn from(lines: LineRange) -> Self {
        Self { lines, description: String::new() }
    }
}

impl Slices {
    /// The text that the line numbers are for, which is stored apart from the rest.
    pub fn base_mut(&mut self) -> &mut String {
        &mut self.base
    }

    pub fn live(&self) -> impl Iterator<Item = &Slice> {
        self.tracked.iter().filter(|tracked| !tracked.is_gone).map(|tracked| &tracked.slice)
    }

    /// The slices whose code is gone, with the lines that they last had.
    pub fn gone(&self) -> impl Iterator<Item = &Slice> {
        self.tracked.iter().filter(|tracked| tracked.is_gone).map(|tracked| &tracked.slice)
    }

    pub fn is_empty(&self) -> bool {
        self.tracked.is_empty()
    }

    /// The lines of the live slices, sorted and merged.
    pub fn ranges(&self) -> Vec<LineRange> {
        LineRange::merged(self.live().map(|slice| slice.lines).collect())
    }

    /// Adds `slices`, whose lines are within `text`, the file as it is now.
    pub fn add(&mut self, text: &str, slices: impl IntoIterator<Item = Slice>) {
        self.follow(text);
        self.tracked.extend(slices.into_iter().map(TrackedSlice::new));
        self.merge_overlapping();
    }

    /// Removes these lines from the slices. A gone slice is removed whole by any of the lines that
    /// it last had.
    pub fn remove(&mut self, ranges: &[LineRange]) {
        for cut in ranges {
            let sides = |tracked: TrackedSlice| {
                if !overlap(tracked.slice.lines, *cut) {
                    return vec![tracked];
                }
                let LineRange { first, last } = tracked.slice.lines;
                let before = LineRange { first, last: cut.first - 1 };
                let after = LineRange { first: cut.last.saturating_add(1), last };
                let sides = [before, after]
                    .into_iter()
                    .filter(|side| side.first <= side.last && !tracked.is_gone);
                sides
                    .map(|lines| TrackedSlice::new(Slice { lines, ..tracked.slice.clone() }))
                    .collect()
            };
            self.tracked = self.tracked.drain(..).flat_map(sides).collect();
        }
    }

    /// Moves each slice to where its code is in `text`. One whose code is not there is gone.
    pub fn follow(&mut self, text: &str) {
        if self.base == text {
            return;
        }
        let base = std::mem::replace(&mut self.base, text.to_owned());
        let old = Lines::new(&base);
        let alignment = LazyCell::new(|| Alignment::new(&base, text));
        for mut tracked in std::mem::take(&mut self.tracked) {
            tracked.remember(&base, &old);
            let known = tracked.forms.iter().filter_map(|form| places(text, form).try_into().ok());
            let places = match known.max_by_key(|[lines]: &[LineRange; 1]| lines.last - lines.first)
            {
                Some(place) => place.into(),
                None if tracked.is_gone => Vec::new(),
                None => match alignment.follow(tracked.slice.lines) {
                    gone if gone.is_empty() => gone,
                    aligned => same_occurrence(
                        &base,
                        text,
                        tracked.slice.lines,
                        old.slice(tracked.slice.lines),
                    )
                    .map_or(aligned, |place| vec![place]),
                },
            };
            if places.is_empty() {
                self.tracked.push(TrackedSlice { is_gone: true, ..tracked });
                continue;
            }
            self.tracked.extend(places.into_iter().map(|lines| TrackedSlice {
                slice: Slice { lines, ..tracked.slice.clone() },
                is_gone: false,
                forms: tracked.forms.clone(),
            }));
        }
        self.merge_overlapping();
    }

    /// Joins the slices that overlap and have the same description. Those that only touch stay
    /// apart, so that each is followed, or flagged, on its own.
    fn merge_overlapping(&mut self) {
        self.tracked.sort_by(|a, b| (a.kind(), a.slice.lines).cmp(&(b.kind(), b.slice.lines)));
        self.tracked.dedup_by(|next, kept| {
            let joins = !kept.is_gone
                && next.kind() == kept.kind()
                && overlap(next.slice.lines, kept.slice.lines);
            if joins && next.slice.lines != kept.slice.lines {
                kept.slice.lines.last = kept.slice.lines.last.max(next.slice.lines.last);
                // Each remembered text is now that of only a part of the slice.
                kept.forms.clear();
            }
            joins
        });
        self.tracked.sort_by_key(|tracked| tracked.slice.lines);
    }
}

impl TrackedSlice {
    fn new(slice: Slice) -> Self {
        Self { slice, is_gone: false, forms: Vec::new() }
    }

    fn kind(&self) -> (bool, &str) {
        (self.is_gone, &self.slice.description)
    }

    /// Records the slice's text in `base`, which is about to be replaced.
    fn remember(&mut self, base: &str, lines: &Lines) {
        let own = (!self.is_gone).then_some(self.slice.lines);
        if let Some(own) = own {
            let code = lines.slice(own).to_owned();
            if code.contains(char::is_alphanumeric) && !self.forms.contains(&code) {
                self.forms.push(code);
            }
        }
        // Code that has a duplicate cannot be told from it later.
        self.forms.retain(|form| match places(base, form)[..] {
            [] => true,
            [only] => own == Some(only),
            _ => false,
        });
        if self.forms.len() > MAX_FORMS {
            self.forms.remove(1);
        }
    }
}

/// For code that occurs several times, finds the occurrence with the same index in `text`, provided
/// that their number is unchanged.
fn same_occurrence(base: &str, text: &str, lines: LineRange, code: &str) -> Option<LineRange> {
    let (old, new) = (places(base, code), places(text, code));
    let index = old.iter().position(|place| *place == lines)?;
    (old.len() == new.len() && old.len() < MAX_OCCURRENCES).then(|| new[index])
}

/// The first places where `code` is in `text` as whole lines.
fn places(text: &str, code: &str) -> Vec<LineRange> {
    let is_whole_lines = |at: &usize| {
        let ends_line = code.ends_with('\n')
            || text[at + code.len()..].lines().next().is_none_or(str::is_empty);
        (*at == 0 || text[..*at].ends_with('\n')) && ends_line
    };
    let place = |start: usize| {
        let first = memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count() as u32 + 1;
        LineRange { first, last: first + code.lines().count() as u32 - 1 }
    };
    memmem::find_iter(text.as_bytes(), code)
        .filter(is_whole_lines)
        .take(MAX_OCCURRENCES)
        .map(place)
        .collect()
}

fn overlap(tracked: LineRange, other: LineRange) -> bool {
    tracked.first <= other.last && other.first <= tracked.last
}
