use std::{fmt, num::IntErrorKind};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, RepoPath, Result};

/// Lines counted from 1, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineRange {
    pub first: u32,
    pub last: u32,
}

/// A text, addressed by line.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl LineRange {
    /// Reads `10-20`, `10`, `10-` (to the end), or several of these with commas between.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let bad = |problem| Error::BadRange { range: list.to_owned(), problem };
        let number = |digits: &str| match digits.trim().parse::<u32>() {
            Ok(0) => Err(bad("lines count from 1")),
            Ok(line) => Ok(line),
            Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u32::MAX),
            Err(_) => Err(bad("write it as 10-20, 10, 10- or 10-20,40-45")),
        };
        let range = |text: &str| {
            let (first, last) = match text.split_once('-') {
                Some((first, "")) => (number(first)?, u32::MAX),
                Some((first, last)) => (number(first)?, number(last)?),
                None => (number(text)?, number(text)?),
            };
            if first > last {
                return Err(bad("it ends before it starts"));
            }
            Ok(Self { first, last })
        };
        list.split(',').map(range).collect()
    }

    /// Sorts the ranges, and joins those that touch or overlap.
    pub fn merged(mut ranges: Vec<Self>) -> Vec<Self> {
        ranges.sort();
        ranges.dedup_by(|next, kept| {
            let touches = next.first <= kept.last.saturating_add(1);
            if touches {
                kept.last = kept.last.max(next.last);
            }
            touches
        });
        ranges
    }

    pub fn contains(self, line: u32) -> bool {
        (self.first..=self.last).contains(&line)
    }
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let after_line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        let starts = [0].into_iter().chain(after_line_ends).filter(|at| *at < text.len()).collect();
        Self { text, starts }
    }

    pub fn count(&self) -> u32 {
        self.starts.len() as u32
    }

    /// The lines of `range` that exist, with their line ends.
    pub fn slice(&self, range: LineRange) -> &'a str {
        let start_after = |line: u32| *self.starts.get(line as usize).unwrap_or(&self.text.len());
        &self.text[start_after(range.first.saturating_sub(1))..start_after(range.last)]
    }

    pub fn line(&self, number: u32) -> &'a str {
        self.slice(LineRange { first: number, last: number })
    }

    /// Merges `ranges` and cuts them at the last line. A range that starts after the last line is
    /// an error.
    pub fn clamp(&self, path: &RepoPath, ranges: &[LineRange]) -> Result<Vec<LineRange>> {
        let lines = self.count();
        let clamp = |range: &LineRange| match range.first {
            first if first > lines => Err(Error::RangePastEnd { path: path.clone(), first, lines }),
            first => Ok(LineRange { first, last: range.last.min(lines) }),
        };
        ranges.iter().map(clamp).collect::<Result<_>>().map(LineRange::merged)
    }
}

impl fmt::Display for LineRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.first, self.last)
    }
}

impl Serialize for LineRange {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        [self.first, self.last].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LineRange {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        <[u32; 2]>::deserialize(deserializer).map(|[first, last]| Self { first, last })
    }
}
