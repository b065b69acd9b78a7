//! Headings and checkboxes, and putting foreign text into a document.

use std::sync::LazyLock;

use regex::Regex;

use crate::front::Front;

pub(crate) struct Heading<'a> {
    pub(crate) level: usize,
    pub(crate) title: &'a str,
    /// In bytes, of its line.
    start: usize,
    end: usize,
}

/// The texts of the boxes that are not ticked.
pub fn open_boxes(text: &str) -> Vec<String> {
    boxes(text).map(|(_, words)| words.to_owned()).collect()
}

/// Boxes are known by their texts, since the file may have been edited meanwhile.
pub fn with_ticks(text: &str, done: &[String]) -> String {
    let mut ticked = text.to_owned();
    for (at, _) in boxes(text).filter(|(_, words)| done.iter().any(|it| it == words)) {
        ticked.replace_range(at..=at, "x");
    }
    ticked
}

/// Newest first.
pub fn with_log_entry(text: &str, date: &str, action: &str, details: &str) -> String {
    let entry = format!("### {date} - {}\n\n{}", one_line(action), embedded(details));
    with_paragraph(text, "Work Log", entry.trim_end())
}

/// At the start of the first section with that title, or in a new one at the end.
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

/// Its headings cannot pass for the document's own, and it leaves no fence open.
pub fn embedded(text: &str) -> String {
    let text = text.trim().replace("\r\n", "\n");
    let mut shown = text.clone();
    let starts: Vec<(usize, usize)> = scan(&text, 0)
        .filter_map(|(at, line)| Some((at, heading_of(line?, at)?.level)))
        .filter(|it| it.1 < 4)
        .collect();
    for (at, level) in starts.into_iter().rev() {
        shown.insert_str(at, &"#".repeat(4 - level));
    }
    let is_closed = scan(&format!("{text}\n."), 0).last().is_some_and(|it| it.1.is_some());
    if is_closed { shown } else { fenced(&text) }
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

/// An H1 that follows an H2 belongs to something that is embedded.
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

pub(crate) fn headings(text: &str) -> impl Iterator<Item = Heading<'_>> {
    prose_lines(text).filter_map(|(at, line)| heading_of(line, at))
}

impl Heading<'_> {
    fn is(&self, title: &str) -> bool {
        self.title.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(title)
    }
}

/// Outside front matter and fenced code, each with its offset.
pub(crate) fn prose_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    scan(text, Front::of(text).body_start()).filter_map(|(at, line)| Some((at, line?)))
}

/// `None` stands for a line of code.
fn scan(text: &str, skipped: usize) -> impl Iterator<Item = (usize, Option<&str>)> {
    let lines = text.split_inclusive('\n').scan(0, |at, line| {
        *at += line.len();
        Some((*at - line.len(), line))
    });
    lines.skip(skipped).scan(None, |open: &mut Option<&str>, (at, whole)| {
        let line = whole.trim();
        let run = |mark| &line[..line.len() - line.trim_start_matches(mark).len()];
        let fence = [run('`'), run('~')].into_iter().find(|it| it.len() >= 3);
        match (*open, fence) {
            (None, Some(fence)) if !line[fence.len()..].contains('`') => *open = Some(fence),
            (Some(start), Some(fence)) if fence.starts_with(start) && fence == line => *open = None,
            (None, _) => return Some((at, Some(whole))),
            _ => {}
        }
        Some((at, None))
    })
}

fn heading_of(line: &str, start: usize) -> Option<Heading<'_>> {
    let rest = line.trim_start_matches('#');
    let level = line.len() - rest.len();
    let heading = Heading { level, title: rest.trim(), start, end: start + line.len() };
    (level > 0 && rest.starts_with([' ', '\t', '\u{a0}'])).then_some(heading)
}

/// Each with the offset of the space in it.
fn boxes(text: &str) -> impl Iterator<Item = (usize, &str)> {
    static BOX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?:[-*+]|[0-9]+[.)])\s+\[( )\]\s+(.*\S)").expect("the pattern is valid")
    });
    prose_lines(text).filter_map(|(at, line)| {
        let found = BOX.captures(line)?;
        Some((at + found.get(1)?.start(), found.get(2)?.as_str()))
    })
}
