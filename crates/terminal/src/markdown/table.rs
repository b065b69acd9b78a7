//! Tables that fit the screen.

use console::{Alignment, measure_text_width, pad_str};

use crate::{Screen, Tone, screen::wrapping};

const GAP: &str = "  ";
/// A table that needs narrower columns is shown a row at a time.
const MIN_COLUMN_WIDTH: usize = 12;

/// `rows` are painted, and the first is the head.
pub(super) fn render(screen: Screen, rows: &[Vec<String>]) -> Vec<String> {
    let Some((head, body)) = rows.split_first() else { return Vec::new() };
    let Some(widths) = column_widths(rows, screen.width) else {
        return as_records(screen, head, body);
    };
    let rule: Vec<String> = widths.iter().map(|it| "─".repeat(*it)).collect();
    let mut lines = row_lines(head, &widths);
    lines.push(screen.paint(Tone::Faint, &rule.join(GAP)));
    lines.extend(body.iter().flat_map(|row| row_lines(row, &widths)));
    lines
}

/// Only the widest columns give way.
fn column_widths(rows: &[Vec<String>], width: usize) -> Option<Vec<usize>> {
    let widest = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|it| measure_text_width(it)).max()
    };
    let wanted: Vec<usize> =
        (0..rows.first()?.len()).map(|it| widest(it).unwrap_or(0).max(1)).collect();
    let room = (width + GAP.len()).checked_sub(GAP.len() * wanted.len())?;
    let fits = |cap: &usize| wanted.iter().map(|it| it.min(cap)).sum::<usize>() <= room;
    let cap = (MIN_COLUMN_WIDTH..=width.max(MIN_COLUMN_WIDTH)).rfind(fits)?;
    Some(wanted.iter().map(|it| cap.min(*it)).collect())
}

fn row_lines(row: &[String], widths: &[usize]) -> Vec<String> {
    let cells: Vec<_> = row
        .iter()
        .zip(widths)
        .map(|(cell, width)| textwrap::wrap(cell, wrapping(*width)))
        .collect();
    let line = |at: usize| {
        let pieces = cells.iter().zip(widths).map(|(cell, width)| {
            pad_str(cell.get(at).map_or("", |it| it), *width, Alignment::Left, None).into_owned()
        });
        pieces.collect::<Vec<_>>().join(GAP)
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

fn as_records(screen: Screen, head: &[String], body: &[Vec<String>]) -> Vec<String> {
    let mut lines = Vec::new();
    for row in body {
        if !lines.is_empty() {
            lines.push(String::new());
        }
        for (name, cell) in head.iter().zip(row).filter(|it| !it.1.is_empty()) {
            lines.extend(screen.wrap(&format!("{name}: {cell}"), "", "  "));
        }
    }
    if body.is_empty() { screen.wrap(&head.join(GAP), "", "") } else { lines }
}
