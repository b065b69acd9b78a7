//! Quoted code, found by its text and not by its line.

use std::{ops::Not, rc::Rc};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::wording::{bare, fingerprint};

/// Less would be found in any file.
const MIN_QUOTE_BYTES: usize = 4;

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub path: String,
    /// Where it was when it was last looked for.
    pub line: usize,
    /// Whole lines, once it has been verified.
    pub quote: String,
    /// A hash of the lines around it, by which it is told from the same code elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub neighbours: Option<String>,
    /// Its file had the same code more than once.
    #[serde(skip_serializing_if = "Not::not")]
    pub has_copies: bool,
    /// It is about the deletion of its file.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_deleted: bool,
}

/// Files at one revision, each read once.
pub struct Files<'a> {
    read: Reader<'a>,
    known: HashMap<String, Option<Rc<Code>>>,
}

type Reader<'a> = Box<dyn Fn(&str) -> Option<String> + 'a>;

struct Code {
    lines: Vec<String>,
    /// Without white space.
    bare: String,
    /// Where each line ends in that.
    ends: Vec<usize>,
}

impl Place {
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
        Self { read: Box::new(read), known: HashMap::default() }
    }

    pub fn has(&mut self, path: &str) -> bool {
        self.code(path).is_some()
    }

    /// Where a reviewer's quote really is. It may have a package's line numbers or a diff's marks.
    pub fn verify(&mut self, said: &Place) -> Option<Place> {
        let typed = said.path.trim().replace('\\', "/");
        let paths = [Some(typed.trim_start_matches("./")), typed.strip_prefix("b/")];
        let (path, code) = paths.into_iter().flatten().find_map(|it| Some((it, self.code(it)?)))?;
        let cleaned =
            |clean: fn(&str) -> &str| -> String { said.quote.lines().map(clean).collect() };
        let forms = [
            said.quote.clone(),
            cleaned(|it| it.trim_start().trim_start_matches(|c: char| c.is_ascii_digit())),
            cleaned(|it| if it.starts_with('-') { "" } else { it.trim_start_matches('+') }),
        ];
        let nearest = |quote: &String| {
            code.find(quote, false).into_iter().min_by_key(|it| (it.0 + 1).abs_diff(said.line))
        };
        forms
            .iter()
            .filter(|it| bare(it).len() >= MIN_QUOTE_BYTES)
            .find_map(nearest)
            .map(|it| code.place(path, it))
    }

    /// Where that code is in `path` now. `None` if it has changed.
    pub fn follow(&mut self, earlier: &Place, path: &str) -> Option<Place> {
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

    /// Its lines and some around them, with their numbers, and its own marked.
    pub fn excerpt(&mut self, place: &Place, around: usize) -> String {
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
        self.known.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

impl Code {
    fn of(text: &str) -> Self {
        let mut code = Self { lines: Vec::new(), bare: String::new(), ends: Vec::new() };
        for line in text.lines() {
            code.bare.extend(line.split_whitespace());
            code.ends.push(code.bare.len());
            code.lines.push(line.to_owned());
        }
        code
    }

    /// The first and the last line of each occurrence, from 0.
    fn find(&self, quote: &str, as_whole_lines: bool) -> Vec<(usize, usize)> {
        let quote = bare(quote);
        let is_edge = |at: usize| at == 0 || self.ends.binary_search(&at).is_ok();
        let line_at = |at: usize| self.ends.partition_point(|end| *end <= at);
        let starts = self.bare.match_indices(&quote).map(|it| it.0).filter(|_| !quote.is_empty());
        starts
            .filter(|at| !as_whole_lines || is_edge(*at) && is_edge(at + quote.len()))
            .map(|at| (line_at(at), line_at(at + quote.len() - 1)))
            .collect()
    }

    fn place(&self, path: &str, (first, last): (usize, usize)) -> Place {
        let quote = self.lines[first..=last].join("\n");
        Place {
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
