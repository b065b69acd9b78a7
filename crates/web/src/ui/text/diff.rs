//! Unified diffs as rows. A line that is not understood is shown as it is.

use cairn_codemap::Language;
use serde::Serialize;

use super::highlighted_lines;

/// Later ones are shown plain.
const MAX_HIGHLIGHTED_FILES: usize = 100;

#[derive(Default, Serialize)]
pub(in crate::ui) struct FileDiff {
    path: String,
    added: usize,
    removed: usize,
    rows: Vec<Row>,
}

#[derive(Default, Serialize)]
struct Row {
    kind: &'static str,
    sign: &'static str,
    old: Option<u32>,
    new: Option<u32>,
    /// Text, until it is highlighted.
    html: String,
}

/// For one side of a hunk: the next line's number, and how many are left.
#[derive(Default)]
struct Side(u32, u32);

/// Of a piece of a file, so it has no line numbers.
pub(in crate::ui) fn diff_of(path: &str, edits: &[(&str, &str)]) -> FileDiff {
    let mut file = FileDiff { path: path.to_owned(), ..FileDiff::default() };
    for (index, (old, new)) in edits.iter().enumerate() {
        file.rows.extend((index > 0).then(|| Row::aside("…")));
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
    let (mut files, mut old, mut new) = (Vec::<FileDiff>::new(), Side::default(), Side::default());
    for line in text.lines() {
        let is_in_hunk = old.1 + new.1 > 0 && line.starts_with([' ', '+', '-']);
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
            path.strip_prefix("b/").inspect(|it| file.path = it.trim_end_matches('\t').to_owned());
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
        Some(Side(first.parse().ok()?, count.parse::<u32>().ok()?.min(u32::MAX / 2)))
    };
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    side(old).zip(side(new))
}

impl Side {
    fn next(&mut self) -> u32 {
        let number = self.0;
        (self.0, self.1) = (number.saturating_add(1), self.1.saturating_sub(1));
        number
    }
}

impl Row {
    fn aside(text: &str) -> Self {
        Self { kind: "aside", html: text.to_owned(), ..Self::default() }
    }
}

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

    /// Each side is parsed as the text that it is, though only its own rows take the result.
    fn highlighted(mut self, has_colour: bool) -> Self {
        let language = Language::from_name(self.path.rsplit('/').next().unwrap_or_default())
            .filter(|_| has_colour);
        let side = |kinds: &[&str], language| {
            let rows = self.rows.iter().filter(|it| kinds.contains(&it.kind));
            highlighted_lines(
                &rows.map(|it| format!("{}\n", it.html)).collect::<String>(),
                language,
            )
            .into_iter()
        };
        let (mut old, mut new, mut asides) = (
            side(&["same", "removed"], language),
            side(&["same", "added"], language),
            side(&["aside"], None),
        );
        for row in &mut self.rows {
            let html = match row.kind {
                "same" => old.next().and(new.next()),
                "removed" => old.next(),
                "added" => new.next(),
                _ => asides.next(),
            };
            row.html = html.unwrap_or_default();
        }
        Self { path: super::visible(&self.path), ..self }
    }
}
