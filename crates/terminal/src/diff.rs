//! Diffs with line numbers and colour.

use cairn_repo::{DiffFile, DiffLineKind, parse_diff};

use crate::{Screen, Tone};

impl Screen {
    /// Shows each file under its name. Of a file with more than `most` lines, the rest is counted.
    pub fn diff(self, text: &str, most: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for file in parse_diff(text) {
            lines.push(self.changed_file(&file));
            let mut rows = self.rows(&file);
            if rows.len() > most.saturating_add(1) {
                let left_out = rows.drain(most..).count();
                rows.push(self.paint(Tone::Faint, &format!("… {left_out} more lines")));
            }
            lines.extend(rows);
        }
        lines
    }

    /// A line for each file, with how many lines it gains and loses.
    pub fn diff_summary(self, text: &str) -> Vec<String> {
        parse_diff(text).iter().map(|it| self.changed_file(it)).collect()
    }

    fn changed_file(self, file: &DiffFile) -> String {
        let mut line = self.paint(Tone::Strong, &file.path);
        for (kind, sign, tone) in
            [(DiffLineKind::Added, '+', Tone::Good), (DiffLineKind::Removed, '-', Tone::Bad)]
        {
            if let count @ 1.. = file.count(kind) {
                line = format!("{line} {}", self.paint(tone, &format!("{sign}{count}")));
            }
        }
        for (start, word) in [("new file mode", "(new)"), ("deleted file mode", "(deleted)")] {
            if file.lines.first().is_some_and(|it| it.text.starts_with(start)) {
                line = format!("{line} {}", self.paint(Tone::Faint, word));
            }
        }
        line
    }

    fn rows(self, file: &DiffFile) -> Vec<String> {
        let highest = file.lines.iter().filter_map(|it| it.new.or(it.old)).max();
        let digits = highest.unwrap_or(0).to_string().len();
        let mut rows = Vec::new();
        for line in &file.lines {
            let (sign, tone) = match line.kind {
                DiffLineKind::Same => (' ', Tone::Plain),
                DiffLineKind::Added => ('+', Tone::Good),
                DiffLineKind::Removed => ('-', Tone::Bad),
                DiffLineKind::Hunk if rows.is_empty() => continue,
                DiffLineKind::Note if line.text.contains(" file mode ") => continue,
                DiffLineKind::Hunk => {
                    rows.push(self.paint(Tone::Faint, &format!("{:>digits$}", "⋮")));
                    continue;
                }
                DiffLineKind::Note => {
                    rows.push(self.paint(Tone::Faint, line.text));
                    continue;
                }
            };
            let number = format!("{:>digits$}", line.new.or(line.old).unwrap_or(0));
            let text = format!(" {sign} {}", line.text);
            let text = if tone == Tone::Plain { text.trim_end() } else { &text };
            rows.push(self.paint(Tone::Faint, &number) + &self.paint(tone, text));
        }
        rows
    }
}
