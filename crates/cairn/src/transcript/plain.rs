//! A whole transcript as plain text.

use std::collections::BTreeMap;

use cairn_sessions::{Event, Logged};

use super::calls::{is_command, last_lines};

const MAX_OUTPUT_LINES: usize = 6;

/// Each result stands under its call, and that of a command has its last lines.
pub(crate) fn plain_log(events: &[Logged]) -> String {
    let mut entries: Vec<String> = Vec::new();
    let mut calls = BTreeMap::new();
    for Logged { event, .. } in events {
        match event {
            Event::Call { number, call } => {
                calls.insert(number, (entries.len(), is_command(call)));
            }
            Event::Result { number, text, .. }
                if let Some((at, is_command)) = calls.remove(number) =>
            {
                let mut lines = vec![event.to_string()];
                if let Some((_, rest)) = text.trim().split_once('\n').filter(|_| is_command) {
                    lines.extend(
                        last_lines(rest, MAX_OUTPUT_LINES).1.iter().map(|it| format!("  {it}")),
                    );
                }
                entries[at]
                    .extend(lines.iter().filter(|it| !it.is_empty()).map(|it| format!("\n{it}")));
                continue;
            }
            _ => {}
        }
        entries.push(event.to_string());
    }
    entries.into_iter().filter(|it| !it.is_empty()).map(|it| it + "\n").collect()
}
