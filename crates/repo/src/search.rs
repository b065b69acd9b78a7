//! Line search over decoded text, with ripgrep's engine.

use std::{io, ops::Range, sync::PoisonError, time::SystemTime};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::{Override, OverrideBuilder};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Access, Error, LineRange, Progress, RepoPath, Result, Roots, SkipReason, Skipped, SourceFile,
    Target, Warning,
    grams::{Grams, Needed, StampedSummary, Summaries},
    secrets, truncate,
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
    needed: Needed,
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

/// What a search has to do for one file.
enum Work<'a> {
    Search(&'a Target),
    SearchAndSummarise(&'a Target),
    /// The file is known not to be searchable.
    Report(Box<Skipped>),
}

type Outcome = std::result::Result<Option<FileMatches>, Skipped>;

impl Search {
    pub fn new(pattern: &str, options: &SearchOptions) -> Result<Self> {
        secrets::compile_in_background();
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
        let regex = if options.literal { &regex::escape(pattern) } else { pattern };
        let needed = Needed::for_regex(regex);
        Ok(Self { matcher, searcher, globs: compile_globs(&options.globs)?, needed })
    }

    /// Yields the files that match or could not be searched, lazily and in the order given. The
    /// iterator ends early if the work is cancelled.
    pub fn run<'a>(
        &'a self,
        roots: &'a Roots,
        targets: &'a [Target],
        progress: &'a dyn Progress,
    ) -> impl Iterator<Item = std::result::Result<FileMatches, Skipped>> + 'a {
        let is_watched = targets.iter().any(|target| target.stamp.is_some());
        let tracked = is_watched.then(|| roots.tracked(&roots.all[0])).flatten().map(|it| it.root);
        let summaries = tracked.as_ref().map(|it| &it.summaries);
        let work: Vec<Work> = {
            let known = summaries.map(|it| it.0.read().unwrap_or_else(PoisonError::into_inner));
            let plan = |target: &'a Target| {
                let known = known.as_ref().and_then(|known| known.get(&target.path));
                match known.filter(|(stamp, _)| Some(*stamp) == target.stamp) {
                    Some((_, Ok(grams))) => {
                        grams.may_have(&self.needed).then_some(Work::Search(target))
                    }
                    Some((_, Err(skipped))) => Some(Work::Report(skipped.clone())),
                    None if target.stamp.is_some() => Some(Work::SearchAndSummarise(target)),
                    None => Some(Work::Search(target)),
                }
            };
            let admitted = targets.par_iter().filter(|target| self.admits(&target.path));
            admitted.filter_map(plan).collect()
        };
        progress.begin("Searching", work.len());
        let starts = (0..work.len()).step_by(BATCH_FILES);
        starts.take_while(|_| roots.check_cancellation().is_ok()).flat_map(move |start| {
            let batch = work[start..work.len().min(start + BATCH_FILES)].par_iter();
            let (outcomes, new): (Vec<_>, Vec<_>) = batch
                .inspect(|_| progress.step())
                .map_init(
                    || self.searcher.build(),
                    |searcher, work| self.carry_out(searcher, roots, work),
                )
                .unzip();
            if let Some(tracked) = &tracked {
                let mut known = tracked.summaries.0.write().unwrap_or_else(PoisonError::into_inner);
                known.extend(new.into_iter().flatten());
            }
            outcomes.into_iter().filter_map(std::result::Result::transpose)
        })
    }

    /// Returns the file's matches, and any new summary of it.
    fn carry_out(
        &self,
        searcher: &mut Searcher,
        roots: &Roots,
        work: &Work,
    ) -> (Outcome, Option<(RepoPath, StampedSummary)>) {
        let (target, stamp) = match work {
            Work::Report(skipped) => return (Err((**skipped).clone()), None),
            Work::Search(target) => (target, None),
            Work::SearchAndSummarise(target) => (target, target.stamp),
        };
        let stamp = stamp.filter(|it| it.precedes(SystemTime::now()) && Summaries::have_room());
        let file = roots.read_unredacted(&target.path, Access::Named);
        let new = stamp.and_then(|stamp| match &file {
            Ok(file) => Some((stamp, Ok(Grams::of(&file.text)))),
            Err(skipped) if skipped.reason == SkipReason::Unreadable => None,
            Err(skipped) => Some((stamp, Err(skipped.clone().into()))),
        });
        let outcome = file.and_then(|file| search_file(searcher, &self.matcher, file, target));
        (outcome, new.map(|summary| (target.path.clone(), summary)))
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
    mut file: SourceFile,
    target: &Target,
) -> Outcome {
    let mut search = |file: &SourceFile| {
        let mut collector =
            Collector { matcher, ranges: &target.ranges, lines: Vec::new(), bytes: Vec::new() };
        let outcome = searcher.search_slice(matcher, file.text.as_bytes(), &mut collector);
        outcome
            .map(|()| collector)
            .map_err(|cause| Skipped::because(&file.path, SkipReason::Unreadable, cause))
    };
    let mut collector = search(&file)?;
    // The text is searched again without its secrets, so that no pattern can probe for one.
    if secrets::may_be_in_lines(&file.path, &file.text, &collector.bytes) {
        file = file.redacted();
        collector = search(&file)?;
    }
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
    /// Where each of `lines` is in the text.
    bytes: Vec<Range<usize>>,
}

impl Collector<'_> {
    fn push(
        &mut self,
        number: Option<u64>,
        start: u64,
        bytes: &[u8],
        is_match: bool,
    ) -> io::Result<bool> {
        let line = number.unwrap_or_default() as u32;
        if self.ranges.is_empty() || self.ranges.iter().any(|range| range.contains(line)) {
            let text = String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes));
            self.lines.push(MatchedLine { line, text: self.window(&text), is_match });
            self.bytes.push(start as usize..start as usize + bytes.len());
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
        self.push(found.line_number(), found.absolute_byte_offset(), found.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.push(context.line_number(), context.absolute_byte_offset(), context.bytes(), false)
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
