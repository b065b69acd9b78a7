//! Finds headings and checkboxes, and embeds other people's text in a document.
//!
//! `pulldown-cmark` decides what is fenced code. Outside that, any line that looks like a heading or
//! a checkbox is one, also where CommonMark disagrees: after an HTML tag, or with a no-break space.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::front_matter::FrontMatter;

pub(crate) struct Heading<'a> {
    pub(crate) level: usize,
    pub(crate) title: &'a str,
    /// The byte offsets of the heading's line.
    start: usize,
    end: usize,
}

/// The texts of the boxes that are not ticked.
pub fn open_boxes(text: &str) -> Vec<String> {
    boxes(text).map(|(_, words)| words.to_owned()).collect()
}

/// Ticks the boxes in `done`. They are matched by text, since the file may have been edited meanwhile.
pub fn with_ticks(text: &str, done: &[String]) -> String {
    let mut ticked = text.to_owned();
    for (at, _) in boxes(text).filter(|(_, words)| done.iter().any(|it| it == words)) {
        ticked.replace_range(at..=at, "x");
    }
    ticked
}

/// Adds an entry at the top of the work log.
pub fn with_log_entry(text: &str, date: &str, action: &str, details: &str) -> String {
    let entry = format!("### {date} - {}\n\n{}", one_line(action), embedded(details));
    with_paragraph(text, "Work Log", entry.trim_end())
}

/// Adds a paragraph at the start of the first section with that title, or in a new last section.
pub(crate) fn with_paragraph(text: &str, title: &str, paragraph: &str) -> String {
    let line_end = |text: &str| if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    match headings(text).find(|it| it.level == 2 && it.is(title)) {
        Some(Heading { end, .. }) => {
            let (before, after) = text.split_at(end);
            let gap = if after.is_empty() || after.starts_with('\n') { "" } else { "\n" };
            format!("{before}{}\n{paragraph}\n{gap}{after}", line_end(before))
        }
        None => format!("{text}{}\n## {title}\n\n{paragraph}\n", line_end(text)),
    }
}

/// Makes `text` safe to put in a document: its headings are demoted, and it leaves no fence open.
pub fn embedded(text: &str) -> String {
    let text = text.trim().replace("\r\n", "\n");
    if leaves_block_open(&text) {
        return fenced(&text);
    }
    let mut demoted = String::new();
    let mut copied = 0;
    for (at, line) in lines_outside_code(&text, 0) {
        if let Some(Heading { level: level @ ..4, .. }) = heading_of(line, at) {
            demoted += &text[copied..at];
            demoted += &"#".repeat(4 - level);
            copied = at;
        }
    }
    demoted + &text[copied..]
}

pub fn fenced(code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", code.trim_end())
}

pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The document's H1. One that follows an H2 belongs to embedded text, and does not count.
pub fn title(text: &str) -> Option<&str> {
    headings(text).find(|it| it.level <= 2).filter(|it| it.level == 1).map(|it| it.title)
}

/// The text under the first heading that is one of `titles`.
pub fn section<'a>(text: &'a str, titles: &[&str]) -> Option<&'a str> {
    let mut all = headings(text).skip_while(|it| it.level == 1 || !titles.iter().any(|t| it.is(t)));
    let own = all.next()?;
    let end = all.find(|it| it.level <= own.level).map_or(text.len(), |it| it.start);
    Some(text[own.end..end].trim()).filter(|it| !it.is_empty())
}

/// Each heading at `level`, with the text under it.
pub(crate) fn sections_at(text: &str, level: usize) -> Vec<(&str, &str)> {
    let all: Vec<Heading> = headings(text).filter(|it| it.level <= level).collect();
    let ends = all.iter().skip(1).map(|it| it.start).chain([text.len()]);
    let own = all.iter().zip(ends).filter(|it| it.0.level == level);
    own.map(|(heading, end)| (heading.title, &text[heading.end..end])).collect()
}

pub(crate) fn headings(text: &str) -> impl Iterator<Item = Heading<'_>> {
    prose_lines(text).filter_map(|(at, line)| heading_of(line, at))
}

impl Heading<'_> {
    fn is(&self, title: &str) -> bool {
        self.title.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(title)
    }
}

/// The lines outside front matter and fenced code, each with its byte offset.
pub(crate) fn prose_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let front_matter = text.split_inclusive('\n').take(FrontMatter::of(text).body_start());
    lines_outside_code(text, front_matter.map(str::len).sum())
}

fn lines_outside_code(text: &str, start: usize) -> impl Iterator<Item = (usize, &str)> {
    let body = &text[start..];
    let mut blocks = fenced_blocks(body).peekable();
    let mut end = 0;
    body.split_inclusive('\n').filter_map(move |line| {
        let at = end;
        end += line.len();
        let first_mark = end - line.trim_start().len();
        while blocks.next_if(|block| block.end <= first_mark).is_some() {}
        let is_code = blocks.peek().is_some_and(|block| block.contains(&first_mark));
        (!is_code).then_some((start + at, line))
    })
}

fn fenced_blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    Parser::new(text).into_offset_iter().filter_map(|(event, range)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))).then_some(range)
    })
}

/// Whether an open fence or HTML comment in `text` would swallow a code block that follows it.
fn leaves_block_open(text: &str) -> bool {
    let before = format!("{text}\n\n");
    !fenced_blocks(&format!("{before}```\n```")).any(|block| block.start == before.len())
}

fn heading_of(line: &str, start: usize) -> Option<Heading<'_>> {
    let rest = line.trim_start_matches('#');
    let level = line.len() - rest.len();
    let heading = Heading { level, title: rest.trim(), start, end: start + line.len() };
    (level > 0 && rest.starts_with([' ', '\t', '\u{a0}'])).then_some(heading)
}

/// The unticked boxes: the offset of the space between the brackets, and the text.
fn boxes(text: &str) -> impl Iterator<Item = (usize, &str)> {
    static BOX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?:[-*+]|[0-9]+[.)])\s+\[( )\]\s+(.*\S)").expect("the pattern is valid")
    });
    prose_lines(text).filter_map(|(at, line)| {
        let found = BOX.captures(line)?;
        Some((at + found.get(1)?.start(), found.get(2)?.as_str()))
    })
}

/// What a reader needs of a note: its text without front matter, title and empty sections.
pub fn readable(text: &str) -> String {
    let body = crate::front_matter::FrontMatter::of(text).body();
    let mut lines: Vec<&str> = body.lines().skip_while(|it| it.trim().is_empty()).collect();
    if lines.first().is_some_and(|it| it.starts_with("# ")) {
        lines.remove(0);
    }
    let is_empty_section = |at: usize| {
        let next = lines[at + 1..].iter().find(|it| !it.trim().is_empty());
        lines[at].starts_with("## ") && next.is_none_or(|it| it.starts_with("## "))
    };
    let kept: Vec<&str> =
        (0..lines.len()).filter(|at| !is_empty_section(*at)).map(|at| lines[at]).collect();
    kept.join("\n").trim().to_owned()
}
