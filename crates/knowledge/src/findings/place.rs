//! Quoted code, found by its text and not by its line.

use std::{ops::Not, rc::Rc};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::text::{fingerprint, without_whitespace};

/// A shorter quote would be found in any file.
const MIN_QUOTE_BYTES: usize = 4;

/// The code that a finding is about. The ledger stores it, so older forms must stay readable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeQuote {
    pub path: String,
    /// The line on which the quote was last found.
    pub line: usize,
    /// The quoted code. After verification it consists of whole lines.
    pub quote: String,
    /// A hash of the surrounding lines, which tells the quote from the same code elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub neighbours: Option<String>,
    /// Whether the file had the same code more than once.
    #[serde(skip_serializing_if = "Not::not")]
    pub has_copies: bool,
    /// Whether the finding is about the deletion of the file.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_deleted: bool,
}

/// Files at one revision, each read once.
pub struct Files<'a> {
    read: Reader<'a>,
    cache: HashMap<String, Option<Rc<Code>>>,
}

type Reader<'a> = Box<dyn Fn(&str) -> Option<String> + 'a>;

struct Code {
    lines: Vec<String>,
    /// The whole file without white space.
    compact: String,
    /// The offset in `compact` at which each line ends.
    ends: Vec<usize>,
}

impl CodeQuote {
    pub fn end_line(&self) -> usize {
        self.line + self.quote.lines().count().saturating_sub(1)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path && self.line <= other.end_line() && other.line <= self.end_line()
    }

    pub(super) fn has_lines_of(&self, other: &Self) -> bool {
        (self.line, self.end_line()) == (other.line, other.end_line())
    }
}

impl<'a> Files<'a> {
    pub fn new(read: impl Fn(&str) -> Option<String> + 'a) -> Self {
        Self { read: Box::new(read), cache: HashMap::default() }
    }

    pub fn has(&mut self, path: &str) -> bool {
        self.code(path).is_some()
    }

    /// Finds a reviewer's quote in its file. The quote may include line numbers or a diff's marks.
    pub fn verify(&mut self, reported: &CodeQuote) -> Option<CodeQuote> {
        let typed = reported.path.trim().replace('\\', "/");
        let paths = [Some(typed.trim_start_matches("./")), typed.strip_prefix("b/")];
        let (path, code) = paths.into_iter().flatten().find_map(|it| Some((it, self.code(it)?)))?;
        let cleaned =
            |clean: fn(&str) -> &str| -> String { reported.quote.lines().map(clean).collect() };
        let forms = [
            reported.quote.clone(),
            cleaned(|it| it.trim_start().trim_start_matches(|c: char| c.is_ascii_digit())),
            cleaned(|it| if it.starts_with('-') { "" } else { it.trim_start_matches('+') }),
        ];
        let nearest = |quote: &String| {
            code.find(quote, false).into_iter().min_by_key(|it| (it.0 + 1).abs_diff(reported.line))
        };
        forms
            .iter()
            .filter(|it| without_whitespace(it).len() >= MIN_QUOTE_BYTES)
            .find_map(nearest)
            .map(|it| code.place(path, it))
    }

    /// Finds the code of `earlier` in `path`. Returns `None` if that code has changed.
    pub fn follow(&mut self, earlier: &CodeQuote, path: &str) -> Option<CodeQuote> {
        if earlier.is_deleted {
            return (path == earlier.path && !self.has(path)).then(|| earlier.clone());
        }
        let code = self.code(path)?;
        let mut all = code.find(&earlier.quote, true);
        if earlier.has_copies || all.len() > 1 || path != earlier.path {
            all.retain(|it| {
                earlier.neighbours.as_ref().is_none_or(|own| *own == code.neighbours(*it))
            });
        }
        let nearest = all.into_iter().min_by_key(|it| (it.0 + 1).abs_diff(earlier.line))?;
        Some(code.place(path, nearest))
    }

    /// Numbers the quoted lines and `around` more on each side, and marks the quoted ones.
    pub fn excerpt(&mut self, place: &CodeQuote, around: usize) -> String {
        let Some(code) = self.code(&place.path) else { return String::new() };
        let shown = place.line.saturating_sub(around)..=place.end_line() + around;
        let line = |(number, text): (usize, &String)| {
            let mark = if (place.line..=place.end_line()).contains(&number) { '>' } else { ' ' };
            format!("{mark}{number:>5}  {}\n", cairn_repo::truncate(text, 400))
        };
        (1..).zip(&code.lines).filter(|it| shown.contains(&it.0)).map(line).collect()
    }

    fn code(&mut self, path: &str) -> Option<Rc<Code>> {
        let read = || (self.read)(path).map(|text| Rc::new(Code::of(&text)));
        self.cache.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

impl Code {
    fn of(text: &str) -> Self {
        let mut code = Self { lines: Vec::new(), compact: String::new(), ends: Vec::new() };
        for line in text.lines() {
            code.compact.extend(line.split_whitespace());
            code.ends.push(code.compact.len());
            code.lines.push(line.to_owned());
        }
        code
    }

    /// The first and the last line of each occurrence of `quote`, counted from 0.
    fn find(&self, quote: &str, as_whole_lines: bool) -> Vec<(usize, usize)> {
        let quote = without_whitespace(quote);
        if quote.is_empty() {
            return Vec::new();
        }
        let is_edge = |at: usize| at == 0 || self.ends.binary_search(&at).is_ok();
        let line_at = |at: usize| self.ends.partition_point(|end| *end <= at);
        let starts = self.compact.match_indices(&quote).map(|it| it.0);
        starts
            .filter(|at| !as_whole_lines || is_edge(*at) && is_edge(at + quote.len()))
            .map(|at| (line_at(at), line_at(at + quote.len() - 1)))
            .collect()
    }

    fn place(&self, path: &str, (first, last): (usize, usize)) -> CodeQuote {
        let quote = self.lines[first..=last].join("\n");
        CodeQuote {
            path: path.to_owned(),
            line: first + 1,
            neighbours: Some(self.neighbours((first, last))),
            has_copies: self.find(&quote, true).len() > 1,
            is_deleted: false,
            quote,
        }
    }

    fn neighbours(&self, (first, last): (usize, usize)) -> String {
        let has_text = |it: &&String| !it.trim().is_empty();
        let around = [
            self.lines[..first].iter().rfind(has_text),
            self.lines[last + 1..].iter().find(has_text),
        ];
        fingerprint(&around.into_iter().flatten().cloned().collect::<String>())
    }
}
