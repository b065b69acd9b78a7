//! Works out which line of a new text each line of an old text has become.
//!
//! A diff alone will not do: it calls moved code deleted, and pairs a deleted function's `}` and
//! `return None` with those of whatever stands there now. So lines that occur once on both sides
//! are linked first, wherever they are. Links then spread to equal neighbours, and only the gaps
//! that remain are compared by a diff. Indentation is ignored throughout.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use cairn_repo::{LineRange, truncate};
use foldhash::HashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this time, the remaining gaps are left without links.
const DIFF_TIME: Duration = Duration::from_secs(1);
/// A changed line is looked for among this many of the lines that replaced it.
const MAX_CANDIDATES: usize = 50;
const MIN_SIMILARITY: f64 = 0.6;
/// This many lines in one place are no coincidence.
const MIN_SIGNIFICANT_LINES: usize = 3;

pub(super) struct Alignment<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// For each old line: whether it has words, and the old text has it only once.
    is_distinct: Vec<bool>,
    /// For each new line: whether the old text has none like it.
    is_fresh: Vec<bool>,
    to_new: Vec<Option<usize>>,
    to_old: Vec<Option<usize>>,
}

impl<'a> Alignment<'a> {
    pub(super) fn new(old: &'a str, new: &'a str) -> Self {
        let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
        let (in_old, in_new) = (unique_positions(&old), unique_positions(&new));
        let is_distinct =
            old.iter().map(|line| has_words(line) && in_old[line].is_some()).collect();
        let to_new = vec![None; old.len()];
        let to_old = vec![None; new.len()];
        let is_fresh = new.iter().map(|line| !in_old.contains_key(line)).collect();
        let mut this = Self { old, new, is_distinct, is_fresh, to_new, to_old };
        for from in 0..this.old.len() {
            if this.is_distinct[from]
                && let Some(Some(to)) = in_new.get(this.old[from])
            {
                this.link(from, *to);
            }
        }
        let deadline = Instant::now() + DIFF_TIME;
        this.spread(deadline);
        this.fill_gaps(deadline);
        this
    }

    /// Finds where the code of these old lines is now: in one place, in several if it was split, or
    /// in none.
    pub(super) fn follow(&self, lines: LineRange) -> Vec<LineRange> {
        let slice = lines.first as usize - 1..(lines.last as usize).min(self.old.len());
        let mut places: Vec<usize> = slice.clone().filter_map(|from| self.to_new[from]).collect();
        places.sort_unstable();
        let is_foreign = |to: usize| {
            has_words(self.new[to]) && self.to_old[to].is_some_and(|from| !slice.contains(&from))
        };
        let groups: Vec<&[usize]> = places.chunk_by(|a, b| !(a + 1..*b).any(is_foreign)).collect();
        let own = |group: &[usize]| self.weight(group.iter().filter_map(|to| self.to_old[*to]));
        let whole = self.weight(slice.clone());
        let opening = slice.clone().find(|from| self.is_distinct[*from]);
        let opening = opening.filter(|from| *from < slice.start + MIN_SIGNIFICANT_LINES);
        let is_same_code = |group: &&[usize]| {
            let Weight { with_words, distinct } = own(group);
            let has_opening =
                opening.and_then(|from| self.to_new[from]).is_some_and(|to| group.contains(&to));
            let is_enough = with_words >= MIN_SIGNIFICANT_LINES
                || 2 * with_words > whole.with_words
                || whole.with_words == 0;
            has_opening || is_enough && (distinct > 0 || whole.distinct == 0)
        };
        groups
            .into_iter()
            .filter(is_same_code)
            .map(|group| self.with_new_ends(group, &slice))
            .collect()
    }

    /// Extends a group over new lines at its ends, since a slice's first or last lines may have
    /// been replaced by very different ones.
    fn with_new_ends(&self, group: &[usize], slice: &Range<usize>) -> LineRange {
        let (first, last) = (group[0], group[group.len() - 1]);
        let origin = |to: usize| self.to_old[to].unwrap_or_default();
        let lost = |mut lines: Range<usize>| {
            let count = lines.len();
            if lines.all(|from| self.to_new[from].is_none()) { count } else { 0 }
        };
        let (head, tail) = (lost(slice.start..origin(first)), lost(origin(last) + 1..slice.end));
        let is_new = |to: &usize| self.to_old[*to].is_none() && !self.new[*to].is_empty();
        let before = (0..first).rev().take(MIN_SIGNIFICANT_LINES * head).take_while(is_new).count();
        let after = (last + 1..self.new.len())
            .take(MIN_SIGNIFICANT_LINES * tail)
            .take_while(is_new)
            .count();
        LineRange { first: (first - before + 1) as u32, last: (last + after + 1) as u32 }
    }

    fn weight(&self, lines: impl Iterator<Item = usize>) -> Weight {
        lines.fold(Weight::default(), |sum, from| Weight {
            with_words: sum.with_words + usize::from(has_words(self.old[from])),
            distinct: sum.distinct + usize::from(self.is_distinct[from]),
        })
    }

    /// Spreads links to equal neighbouring lines: downward first, since a closing line belongs to
    /// the code above it. The two ends of the text count as links, but those of the code take
    /// precedence.
    fn spread(&mut self, deadline: Instant) {
        let (old_count, new_count) = (self.old.len(), self.new.len());
        for from in 1..old_count {
            if let (Some(above), None) = (self.to_new[from - 1], self.to_new[from])
                && !self.link_if_equal(from, above + 1)
                && !self.old[from - 1].is_empty()
            {
                self.finish_paragraph(from, above + 1, deadline);
            }
        }
        for from in (1..old_count).rev() {
            if let Some(to) = self.to_new[from]
                && to > 0
            {
                self.link_if_equal(from - 1, to - 1);
            }
        }
        for at in 0..old_count {
            if !self.link_if_equal(at, at) {
                break;
            }
        }
        for (from, to) in (0..old_count).rev().zip((0..new_count).rev()) {
            if !self.link_if_equal(from, to) {
                break;
            }
        }
    }

    /// Each run of old lines without a link is compared with the new ones that are in its place.
    fn fill_gaps(&mut self, deadline: Instant) {
        let mut start = 0;
        while start < self.old.len() && Instant::now() < deadline {
            let end = (start..self.old.len()).find(|from| self.to_new[*from].is_some());
            let gap = start..end.unwrap_or(self.old.len());
            start = gap.end + 1;
            if gap.is_empty() {
                continue;
            }
            self.compare(gap.clone(), self.replacement_of(&gap), deadline);
        }
    }

    /// The lines between a change and the next blank line belong to the code above them. Left for
    /// later, they would be taken for the end of a function that was added below.
    fn finish_paragraph(&mut self, from: usize, to: usize, deadline: Instant) {
        let rest = |lines: &[&str], links: &[Option<usize>], start: usize| {
            let end = (start..lines.len()).find(|at| lines[*at].is_empty() || links[*at].is_some());
            start..end.unwrap_or(lines.len())
        };
        let old = rest(&self.old, &self.to_new, from);
        if !old.is_empty()
            && self.old.get(old.end).is_none_or(|line| line.is_empty())
            && Instant::now() < deadline
        {
            self.compare(old, rest(&self.new, &self.to_old, to), deadline);
        }
    }

    /// Links old and new lines by a diff. No line in either range has a link yet.
    fn compare(&mut self, gap: Range<usize>, place: Range<usize>, deadline: Instant) {
        let (old, new) = (&self.old[gap.clone()], &self.new[place.clone()]);
        for change in capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline)) {
            let (tag, from, to) = change.as_tag_tuple();
            let from = from.start + gap.start..from.end + gap.start;
            let to = to.start + place.start..to.end + place.start;
            match tag {
                DiffTag::Equal => {
                    for (from, to) in from.zip(to) {
                        self.link(from, to);
                    }
                }
                _ => self.link_similar(from, to, deadline),
            }
        }
    }

    /// The new lines without a link after the line above `gap`, or else before the line below it.
    fn replacement_of(&self, gap: &Range<usize>) -> Range<usize> {
        let is_free = |to: &usize| self.to_old[*to].is_none();
        let start =
            gap.start.checked_sub(1).and_then(|from| self.to_new[from]).map_or(0, |to| to + 1);
        let end = self.to_new.get(gap.end).copied().flatten().unwrap_or(self.new.len());
        match (start..self.new.len()).take_while(is_free).count() {
            0 => end - (0..end).rev().take_while(is_free).count()..end,
            count => start..start + count,
        }
    }

    fn link_similar(&mut self, old: Range<usize>, mut new: Range<usize>, deadline: Instant) {
        for from in old {
            if Instant::now() >= deadline {
                break;
            }
            let similarity = |to: usize| {
                let [old, new] = [self.old[from], self.new[to]].map(|line| truncate(line, 200));
                (strsim::normalized_levenshtein(old, new), to)
            };
            let candidates = new
                .clone()
                .take(MAX_CANDIDATES)
                .rev()
                .filter(|to| self.is_fresh[*to])
                .map(similarity);
            if let Some((MIN_SIMILARITY.., to)) = candidates.max_by(|a, b| a.0.total_cmp(&b.0)) {
                self.link(from, to);
                new.start = to + 1;
            }
        }
    }

    fn link_if_equal(&mut self, from: usize, to: usize) -> bool {
        let is_free = self.to_new[from].is_none() && self.to_old.get(to) == Some(&None);
        let can_link = is_free && self.old[from] == self.new[to];
        if can_link {
            self.link(from, to);
        }
        can_link
    }

    fn link(&mut self, from: usize, to: usize) {
        (self.to_new[from], self.to_old[to]) = (Some(to), Some(from));
    }
}

/// How much some lines say about which code they are.
#[derive(Default)]
struct Weight {
    with_words: usize,
    distinct: usize,
}

/// Maps each line to its position, or to `None` if it occurs several times.
fn unique_positions<'a>(lines: &[&'a str]) -> HashMap<&'a str, Option<usize>> {
    let mut places = HashMap::default();
    for (at, line) in lines.iter().enumerate() {
        places.entry(*line).and_modify(|place| *place = None).or_insert(Some(at));
    }
    places
}

fn has_words(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}
