//! Line search over decoded text, with ripgrep's engine.

use std::io;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::{Override, OverrideBuilder};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Access, Error, LineRange, Progress, RepoPath, Result, Roots, Skipped, Target, Warning, truncate,
};

/// A longer line is shown as a window around its first match.
const MAX_LINE_BYTES: usize = 400;
const WINDOW_LEAD_BYTES: usize = 120;
/// How many files are searched at once: enough to keep every core busy, few enough to bound the
/// memory.
const BATCH_FILES: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct SearchOptions {
    pub literal: bool,
    pub ignore_case: bool,
    /// Ignore case unless the pattern has a capital.
    pub smart_case: bool,
    pub whole_word: bool,
    pub lines_before: usize,
    pub lines_after: usize,
    pub max_per_file: Option<u64>,
    /// Globs that a file must match. A leading `!` excludes the files that match.
    pub globs: Vec<String>,
}

pub struct Search {
    matcher: RegexMatcher,
    searcher: SearcherBuilder,
    globs: Override,
}

#[derive(Debug, Serialize)]
pub struct FileMatches {
    pub path: RepoPath,
    /// How many lines match.
    pub count: usize,
    pub lines: Vec<MatchedLine>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
pub struct MatchedLine {
    pub line: u32,
    pub text: String,
    /// False for a line of context.
    pub is_match: bool,
}

impl Search {
    pub fn new(pattern: &str, options: &SearchOptions) -> Result<Self> {
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(options.literal)
            .case_insensitive(options.ignore_case)
            .case_smart(options.smart_case && !options.ignore_case)
            .word(options.whole_word)
            .multi_line(true)
            .line_terminator(Some(b'\n'))
            .build(pattern)
            .map_err(|error| Error::BadRegex(explain(pattern, options, &error)))?;
        let mut searcher = SearcherBuilder::new();
        searcher
            .bom_sniffing(false)
            .before_context(options.lines_before)
            .after_context(options.lines_after)
            .max_matches(options.max_per_file);
        Ok(Self { matcher, searcher, globs: compile_globs(&options.globs)? })
    }

    /// Yields the files that match or could not be searched, lazily and in the order given. The
    /// iterator ends early if the work is cancelled.
    pub fn run<'a>(
        &'a self,
        roots: &'a Roots,
        targets: &'a [Target],
        progress: &'a dyn Progress,
    ) -> impl Iterator<Item = std::result::Result<FileMatches, Skipped>> + 'a {
        progress.begin("Searching", targets.len());
        let batches = targets.chunks(BATCH_FILES);
        batches.take_while(|_| roots.check_cancellation().is_ok()).flat_map(move |batch| {
            let wanted = batch
                .par_iter()
                .inspect(|_| progress.step())
                .filter(|target| self.admits(&target.path));
            let results = wanted.map_init(
                || (self.searcher.build(), self.matcher.clone()),
                |(searcher, matcher), target| search_file(searcher, matcher, roots, target),
            );
            results.filter_map(std::result::Result::transpose).collect::<Vec<_>>()
        })
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.matcher.is_match(text.as_bytes()).unwrap_or(false)
    }

    /// Whether the globs let this file through.
    pub fn admits(&self, path: &RepoPath) -> bool {
        if self.globs.is_empty() {
            return true;
        }
        let native = path.to_native();
        let mut folders =
            native.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        !self.globs.matched(&native, false).is_ignore()
            && !folders.any(|folder| self.globs.matched(folder, true).is_ignore())
    }
}

fn search_file(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    roots: &Roots,
    target: &Target,
) -> std::result::Result<Option<FileMatches>, Skipped> {
    let file = roots.read_unredacted(&target.path, Access::Named)?;
    if !matcher.is_match(file.text.as_bytes()).unwrap_or(true) {
        return Ok(None);
    }
    // The text is searched again without its secrets, so that no pattern can probe for one.
    let file = file.redacted();
    let mut collector = Collector { matcher, ranges: &target.ranges, lines: Vec::new() };
    searcher
        .search_slice(matcher, file.text.as_bytes(), &mut collector)
        .map_err(|cause| Skipped::because(&file.path, crate::SkipReason::Unreadable, cause))?;
    let lines = collector.lines;
    let count = lines.iter().filter(|line| line.is_match).count();
    Ok((count > 0).then_some(FileMatches {
        path: file.path,
        count,
        lines,
        warnings: file.warnings,
    }))
}

struct Collector<'a> {
    matcher: &'a RegexMatcher,
    ranges: &'a [LineRange],
    lines: Vec<MatchedLine>,
}

impl Collector<'_> {
    fn push(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> io::Result<bool> {
        let line = number.unwrap_or_default() as u32;
        if self.ranges.is_empty() || self.ranges.iter().any(|range| range.contains(line)) {
            let text = String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes));
            self.lines.push(MatchedLine { line, text: self.window(&text), is_match });
        }
        Ok(true)
    }

    fn window(&self, line: &str) -> String {
        if line.len() <= MAX_LINE_BYTES {
            return line.to_owned();
        }
        let found =
            self.matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
        let start = line.floor_char_boundary(found.saturating_sub(WINDOW_LEAD_BYTES));
        let shown = truncate(&line[start..], MAX_LINE_BYTES - WINDOW_LEAD_BYTES);
        let gap = |bytes: usize| {
            if bytes == 0 { String::new() } else { format!("[…{bytes} bytes…]") }
        };
        format!("{}{shown}{}", gap(start), gap(line.len() - start - shown.len()))
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.push(found.line_number(), found.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.push(context.line_number(), context.bytes(), false)
    }
}

/// Describes a bad pattern as it was typed. The engine's own message wraps it in a group.
fn explain(pattern: &str, options: &SearchOptions, error: &grep_regex::Error) -> String {
    match regex::bytes::Regex::new(pattern) {
        Err(plain) if !options.literal => plain.to_string(),
        _ => error.to_string(),
    }
}

fn compile_globs(globs: &[String]) -> Result<Override> {
    let bad = |glob: &str, error: ignore::Error| Error::BadGlob {
        glob: glob.to_owned(),
        problem: error.to_string(),
    };
    let mut builder = OverrideBuilder::new(".");
    for glob in globs {
        builder.add(glob).map_err(|error| bad(glob, error))?;
    }
    builder.build().map_err(|error| bad(&globs.join(" "), error))
}
