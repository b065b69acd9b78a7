//! A review for a terminal or a pull request.

use std::{collections::BTreeSet, fmt::Write};

use cairn_knowledge::{DropReason, Dropped, markdown::one_line};
use cairn_operation::notes::{counted, some_of};

use super::{Novelty, ReviewSummary, Row};
use crate::review::Panel;

/// The JSON has the rest.
const MAX_LISTED: usize = 50;

impl ReviewSummary<'_> {
    /// `plain` makes a model's words or a path safe to show.
    pub(super) fn markdown(&self, plain: &dyn Fn(&str) -> String, has_details: bool) -> String {
        let (Panel { files, parts, left_out, unreviewed, .. }, label) =
            (self.panel, one_line(&self.target.label).replace('`', "'"));
        let mut text = match self.outcome() {
            "empty" => format!("There is nothing to review in `{label}`.\n"),
            _ => {
                let files = counted(
                    files.len(),
                    if self.target.compare.is_some() { "changed file" } else { "file" },
                );
                let parts = if parts.len() > 1 {
                    format!(" in {} parts", parts.len())
                } else {
                    String::new()
                };
                let reviewers = Some(Vec::from_iter(self.reviewers()).join(", "))
                    .filter(|it| !it.is_empty())
                    .unwrap_or("nobody".to_owned());
                format!(
                    "Review of `{label}`, {files}{parts}, by {reviewers}.\n\n{}",
                    self.table(plain)
                )
            }
        };
        for Row { title, problem, suggestion, .. } in self.standing().filter(|_| has_details) {
            if let (Some(problem), Some(suggestion)) = (problem, suggestion) {
                let _ = writeln!(
                    text,
                    "\n**{}** {} Suggested: {}",
                    plain(title),
                    plain(problem),
                    plain(suggestion)
                );
            }
        }
        let dropped = self.dropped.iter().filter(|it| it.flaw != DropReason::Duplicate).map(
            |Dropped { title, path, flaw, reason, .. }| {
                format!(
                    "{title} ({path}): {}{}",
                    words_for(*flaw),
                    reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default()
                )
            },
        );
        for (heading, lines) in [
            (self.drop_counts(), dropped.collect()),
            (
                (!self.failed.is_empty())
                    .then(|| "Failed, so this review is incomplete:".to_owned()),
                self.failed.clone(),
            ),
            ((!unreviewed.is_empty()).then(|| "Not reviewed:".to_owned()), unreviewed.clone()),
            (
                (!left_out.is_empty()).then(|| format!("Left out: {}", plain(&some_of(left_out)))),
                Vec::new(),
            ),
        ] {
            text.extend(heading.map(|it| format!("\n{it}\n")));
            text.extend(lines.iter().take(MAX_LISTED).map(|it| format!("- {}\n", plain(it))));
            text.extend(
                (lines.len() > MAX_LISTED).then(|| {
                    format!("- and {} more, which --json lists\n", lines.len() - MAX_LISTED)
                }),
            );
        }
        text.extend(
            self.panel
                .warnings
                .iter()
                .chain(&self.warnings)
                .map(|it| format!("\nWarning: {}\n", plain(it))),
        );
        text
    }

    fn table(&self, plain: &dyn Fn(&str) -> String) -> String {
        if self.rows.is_empty() {
            return if self.outcome() == "clean" {
                "No findings.\n"
            } else {
                "No findings in what could be reviewed.\n"
            }
            .to_owned();
        }
        let names = ["new", "still open", "fixed"];
        let cells = |row: &Row| {
            let place = format!("{}:{}", plain(&row.path), row.line);
            // Without a todo, it is dismissed by its own id.
            let todo = plain(row.todo.as_ref().unwrap_or(&row.id));
            [
                names[row.status as usize].to_owned(),
                todo,
                row.priority.to_string(),
                place,
                plain(&row.title),
                plain(&row.reviewers.join(", ")),
            ]
        };
        let mut lines = vec![
            ["Status", "Todo", "Priority", "Place", "Finding", "Reviewers"].map(str::to_owned),
        ];
        lines.extend(self.rows.iter().map(cells));
        let widths: [usize; 6] = std::array::from_fn(|at| {
            lines.iter().map(|it| it[at].chars().count()).max().unwrap_or(0).min(60)
        });
        lines.insert(1, widths.map(|it| "-".repeat(it)));
        let line = |cells: &[String; 6]| {
            cells
                .iter()
                .zip(widths)
                .map(|(it, width)| format!("| {it:width$} "))
                .collect::<String>()
                + "|\n"
        };
        let count = |status: Novelty| {
            format!(
                "{} {}",
                self.rows.iter().filter(|it| it.status == status).count(),
                names[status as usize]
            )
        };
        format!(
            "{}\n{}.\n",
            lines.iter().map(line).collect::<String>(),
            [Novelty::New, Novelty::Open, Novelty::Fixed].map(count).join(", ")
        )
    }

    fn drop_counts(&self) -> Option<String> {
        let flaws: BTreeSet<DropReason> = self.dropped.iter().map(|it| it.flaw).collect();
        let count = |flaw: &DropReason| {
            format!(
                "{} {}",
                self.dropped.iter().filter(|it| it.flaw == *flaw).count(),
                words_for(*flaw)
            )
        };
        (!flaws.is_empty()).then(|| {
            format!(
                "Dropped {}: {}.",
                self.dropped.len(),
                flaws.iter().map(count).collect::<Vec<_>>().join(", ")
            )
        })
    }
}

fn words_for(flaw: DropReason) -> &'static str {
    match flaw {
        DropReason::Unquoted => "with a quote that is not in the file",
        DropReason::Duplicate => "merged as duplicate",
        DropReason::Dismissed => "dismissed before",
        DropReason::Refuted => "refuted in validation",
    }
}

/// In a comment, it can be no markup, link, picture or mention.
pub(super) fn inert(text: &str) -> String {
    let mut safe = String::new();
    for c in one_line(text).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.").chars() {
        match c {
            '@' | '#' => safe.extend([c, '\u{200b}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => {
                safe.extend(['\\', c])
            }
            _ => safe.push(c),
        }
    }
    safe
}
