//! Unified diffs as rows. A line that is not understood is shown as it is.

use askama::{Template, filters::HtmlSafe};
use cairn_codemap::Language;

use crate::ui::text::{self, highlighted_lines};

/// Later files of a diff are not highlighted.
const MAX_HIGHLIGHTED_FILES: usize = 100;

#[derive(Default, Template)]
#[template(path = "parts/diff.html")]
pub(in crate::ui) struct FileDiff {
    path: String,
    added: usize,
    removed: usize,
    rows: Vec<Row>,
}

#[derive(Default)]
struct Row {
    kind: &'static str,
    sign: &'static str,
    old: Option<u32>,
    new: Option<u32>,
    /// This is plain text until `highlighted` has run.
    html: String,
}

/// The old or the new side of a hunk.
#[derive(Default)]
struct Side {
    next_line: u32,
    lines_left: u32,
}

/// Shows edits to pieces of a file, so the rows have no line numbers.
pub(in crate::ui) fn diff_of(path: &str, edits: &[(&str, &str)]) -> FileDiff {
    let mut file = FileDiff { path: path.to_owned(), ..FileDiff::default() };
    for (index, (old, new)) in edits.iter().enumerate() {
        if index > 0 {
            file.rows.push(Row::aside("…"));
        }
        let [old, new] = [old, new].map(|it| it.lines().collect::<Vec<_>>());
        let diff = similar::TextDiff::configure()
            .timeout(std::time::Duration::from_millis(50))
            .diff_slices(&old, &new);
        for change in diff.iter_all_changes() {
            file.add(&change.tag().to_string(), change.value(), None, None);
        }
    }
    file.highlighted(true)
}

pub(in crate::ui) fn diff_files(text: &str) -> Vec<FileDiff> {
    let mut files = Vec::<FileDiff>::new();
    let (mut old, mut new) = (Side::default(), Side::default());
    for line in text.lines() {
        let is_in_hunk = old.lines_left + new.lines_left > 0 && line.starts_with([' ', '+', '-']);
        if files.is_empty() || line.starts_with("diff --git ") {
            files.push(FileDiff::default());
        }
        let Some(file) = files.last_mut() else { continue };
        if is_in_hunk {
            let (sign, text) = line.split_at(1);
            file.add(
                sign,
                text,
                (sign != "+").then(|| old.next()),
                (sign != "-").then(|| new.next()),
            );
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            file.path = names.rsplit_once(" b/").map_or(names, |it| it.1).to_owned();
            (old, new) = Default::default();
        } else if let Some(path) = line.strip_prefix("+++ ") {
            if let Some(path) = path.strip_prefix("b/") {
                file.path = path.trim_end_matches('\t').to_owned();
            }
        } else if !line.starts_with("--- ") && !line.starts_with("index ") {
            if let Some(sides) = sides_of(line) {
                (old, new) = sides;
            }
            file.rows.push(Row::aside(line));
        }
    }
    let numbered = files.into_iter().enumerate();
    numbered.map(|(index, file)| file.highlighted(index < MAX_HIGHLIGHTED_FILES)).collect()
}

fn sides_of(line: &str) -> Option<(Side, Side)> {
    let side = |text: &str| {
        let (first, count) = text.split_once(',').unwrap_or((text, "1"));
        let lines_left = count.parse::<u32>().ok()?.min(u32::MAX / 2);
        Some(Side { next_line: first.parse().ok()?, lines_left })
    };
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    side(old).zip(side(new))
}

impl Side {
    fn next(&mut self) -> u32 {
        let number = self.next_line;
        self.next_line = number.saturating_add(1);
        self.lines_left = self.lines_left.saturating_sub(1);
        number
    }
}

impl Row {
    fn aside(text: &str) -> Self {
        Self { kind: "aside", html: text.to_owned(), ..Self::default() }
    }
}

impl HtmlSafe for FileDiff {}

impl FileDiff {
    fn add(&mut self, sign: &str, text: &str, old: Option<u32>, new: Option<u32>) {
        let (kind, sign) = match sign {
            "+" => ("added", "+"),
            "-" => ("removed", "−"),
            _ => ("same", ""),
        };
        self.added += usize::from(kind == "added");
        self.removed += usize::from(kind == "removed");
        self.rows.push(Row { kind, sign, old, new, html: text.to_owned() });
    }

    /// Highlights the old and the new text apart, since a mix of the two would not parse.
    fn highlighted(mut self, has_colour: bool) -> Self {
        let language =
            if has_colour { Language::from_name(&text::last_name(&self.path)) } else { None };
        let side = |kinds: &[&str], language| {
            let rows = self.rows.iter().filter(|it| kinds.contains(&it.kind));
            highlighted_lines(
                &rows.map(|it| format!("{}\n", it.html)).collect::<String>(),
                language,
            )
            .into_iter()
        };
        let mut old = side(&["same", "removed"], language);
        let mut new = side(&["same", "added"], language);
        let mut asides = side(&["aside"], None);
        for row in &mut self.rows {
            let html = match row.kind {
                "same" => old.next().and(new.next()),
                "removed" => old.next(),
                "added" => new.next(),
                _ => asides.next(),
            };
            row.html = html.unwrap_or_default();
        }
        Self { path: text::visible(&self.path), ..self }
    }
}
