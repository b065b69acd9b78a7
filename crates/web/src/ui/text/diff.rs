//! Unified diffs as rows. A line that is not understood is shown as it is.

use askama::{Template, filters::HtmlSafe};
use cairn_codemap::Language;
use cairn_repo::{DiffFile, DiffLine, DiffLineKind, parse_diff};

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
    let mut files = Vec::new();
    for DiffFile { path, lines } in parse_diff(text) {
        let mut file = FileDiff { path, ..FileDiff::default() };
        for DiffLine { kind, old, new, text } in lines {
            match kind {
                DiffLineKind::Same => file.add(" ", text, old, new),
                DiffLineKind::Added => file.add("+", text, old, new),
                DiffLineKind::Removed => file.add("-", text, old, new),
                DiffLineKind::Hunk | DiffLineKind::Note => file.rows.push(Row::aside(text)),
            }
        }
        files.push(file.highlighted(files.len() < MAX_HIGHLIGHTED_FILES));
    }
    files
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
