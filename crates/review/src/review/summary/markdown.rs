//! Renders a review for a terminal or a pull request.

use std::{collections::BTreeSet, fmt::Write};

use cairn_knowledge::{DropReason, Dropped, markdown::one_line};
use cairn_operation::notes::{counted, some_of};

use super::{Novelty, Outcome, ReviewSummary, Row};
use crate::review::Panel;

/// A longer list is cut here. The JSON has all of it.
const MAX_LISTED: usize = 50;

impl ReviewSummary<'_> {
    /// `escape` makes a model's words or a path safe to show.
    pub(super) fn markdown(&self, escape: &dyn Fn(&str) -> String, has_details: bool) -> String {
        let Panel { files, parts, left_out, unreviewed, .. } = self.panel;
        let label = one_line(&self.target.label).replace('`', "'");
        let since = self.target.since.as_deref().map(|it| cairn_repo::truncate(it, 7));
        let mut text = if self.outcome() == Outcome::Empty {
            format!("There is nothing to review in `{label}`.\n")
        } else if files.is_empty()
            && let Some(since) = since
        {
            format!(
                "Review of `{label}`: there is nothing new since {since}.\n\n{}",
                self.table(escape)
            )
        } else {
            let since = since.map(|it| format!(" since {it}")).unwrap_or_default();
            let noun = if self.target.compare.is_some() { "changed file" } else { "file" };
            let files = counted(files.len(), noun);
            let parts =
                if parts.len() > 1 { format!(" in {} parts", parts.len()) } else { String::new() };
            let reviewers = Vec::from_iter(self.reviewers()).join(", ");
            let reviewers = if reviewers.is_empty() { "nobody" } else { &reviewers };
            format!(
                "Review of `{label}`, {files}{since}{parts}, by {reviewers}.\n\n{}",
                self.table(escape)
            )
        };
        for Row { title, problem, suggestion, .. } in self.standing() {
            if has_details
                && let (Some(problem), Some(suggestion)) = (problem, suggestion)
                && !problem.is_empty()
            {
                let [title, problem, suggestion] =
                    [title, problem, suggestion].map(|it| escape(it));
                let _ = writeln!(text, "\n**{title}** {problem} Suggested: {suggestion}");
            }
        }
        let mut dropped = Vec::new();
        for Dropped { title, path, flaw, reason, .. } in &self.dropped {
            if *flaw != DropReason::Duplicate {
                let reason = reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
                dropped.push(format!("{title} ({path}): {}{reason}", words_for(*flaw)));
            }
        }
        let mut add_list = |heading: &str, lines: &[String]| {
            let _ = writeln!(text, "\n{heading}");
            for line in lines.iter().take(MAX_LISTED) {
                let _ = writeln!(text, "- {}", escape(line));
            }
            if lines.len() > MAX_LISTED {
                let _ =
                    writeln!(text, "- and {} more, which --json lists", lines.len() - MAX_LISTED);
            }
        };
        if !self.dropped.is_empty() {
            add_list(&self.drop_counts(), &dropped);
        }
        if !self.failed.is_empty() {
            add_list("Failed, so this review is incomplete:", &self.failed);
        }
        if !unreviewed.is_empty() {
            add_list("Not reviewed:", unreviewed);
        }
        if !left_out.is_empty() {
            add_list(&format!("Left out: {}", escape(&some_of(left_out))), &[]);
        }
        for warning in self.panel.warnings.iter().chain(&self.warnings) {
            let _ = writeln!(text, "\nWarning: {}", escape(warning));
        }
        text
    }

    fn table(&self, escape: &dyn Fn(&str) -> String) -> String {
        if self.rows.is_empty() {
            return if self.outcome() == Outcome::Clean {
                "No findings.\n"
            } else {
                "No findings in what could be reviewed.\n"
            }
            .to_owned();
        }
        let names = ["new", "still open", "fixed"];
        let cells = |row: &Row| {
            let place = format!("{}:{}", escape(&row.path), row.line);
            // A finding without a todo is dismissed by its own id.
            let todo = escape(row.todo.as_ref().unwrap_or(&row.id));
            [
                names[row.status as usize].to_owned(),
                todo,
                row.priority.to_string(),
                place,
                escape(&row.title),
                escape(&row.reviewers.join(", ")),
            ]
        };
        let mut lines = vec![
            ["Status", "Todo", "Priority", "Place", "Finding", "Reviewers"].map(str::to_owned),
        ];
        lines.extend(self.rows.iter().map(cells));
        let widths: [usize; 6] = std::array::from_fn(|at| {
            lines.iter().map(|it| console::measure_text_width(&it[at])).max().unwrap_or(0)
        });
        lines.insert(1, widths.map(|it| "-".repeat(it)));
        let mut table = String::new();
        for line in &lines {
            let padded = |(cell, width): (&String, usize)| {
                console::pad_str(cell, width, console::Alignment::Left, None).into_owned()
            };
            table += &format!(
                "| {} |\n",
                line.iter().zip(widths).map(padded).collect::<Vec<_>>().join(" | ")
            );
        }
        let counts = [Novelty::New, Novelty::Open, Novelty::Fixed].map(|status| {
            let count = self.rows.iter().filter(|it| it.status == status).count();
            format!("{count} {}", names[status as usize])
        });
        format!("{table}\n{}.\n", counts.join(", "))
    }

    fn drop_counts(&self) -> String {
        let flaws: BTreeSet<DropReason> = self.dropped.iter().map(|it| it.flaw).collect();
        let count = |flaw: &DropReason| {
            let count = self.dropped.iter().filter(|it| it.flaw == *flaw).count();
            format!("{count} {}", words_for(*flaw))
        };
        let counts: Vec<String> = flaws.iter().map(count).collect();
        format!("Dropped {}: {}.", self.dropped.len(), counts.join(", "))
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

/// Escapes text so that in a comment it cannot be markup, a link, a picture or a mention.
pub(crate) fn escape_for_comment(text: &str) -> String {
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
