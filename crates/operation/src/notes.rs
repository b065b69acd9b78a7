//! A reply's warnings and skipped files, in few words.

use std::{collections::BTreeMap, fmt};

use cairn_repo::{SkipReason, Skipped, Warning};
use serde::Serialize;

/// Up to this many warnings or files are spelled out; more are counted.
const MAX_NAMED: usize = 10;
const EXAMPLES: usize = 3;

#[derive(Debug, Default, Serialize)]
pub struct Notes {
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
}

impl fmt::Display for Notes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for warning in self.warnings.iter().take(MAX_NAMED) {
            writeln!(out, "Warning: {warning}")?;
        }
        if self.warnings.len() > MAX_NAMED {
            writeln!(out, "And {}.", counted(self.warnings.len() - MAX_NAMED, "more warning"))?;
        }
        if self.skipped.len() <= MAX_NAMED {
            for skipped in &self.skipped {
                writeln!(out, "Left out {skipped}")?;
            }
            return Ok(());
        }
        let mut by_reason: BTreeMap<SkipReason, Vec<&Skipped>> = BTreeMap::new();
        for skipped in &self.skipped {
            by_reason.entry(skipped.reason).or_default().push(skipped);
        }
        // Nobody misses a picture or a lock file, and their names would cost tokens in every search.
        let is_noise =
            |reason: &SkipReason| *reason == SkipReason::Binary || reason.is_included_when_named();
        let noise = by_reason.extract_if(.., |reason, _| is_noise(reason));
        let noise: Vec<String> =
            noise.map(|(reason, all)| format!("{} {reason}", all.len())).collect();
        if !noise.is_empty() {
            writeln!(out, "Left out {}", noise.join(", "))?;
        }
        for (reason, all) in by_reason {
            let names: Vec<String> =
                all.iter().take(EXAMPLES).map(|it| it.path.to_string()).collect();
            let more = if all.len() > EXAMPLES { ", …" } else { "" };
            let files = counted(all.len(), "file");
            writeln!(out, "Left out {files} ({reason}): {}{more}", names.join(", "))?;
        }
        Ok(())
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {}", plural(count, noun))
}

/// The form of `noun` that goes with `count`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists the first few items, and says how many more there are.
pub fn some_of(all: &[impl fmt::Display]) -> String {
    let names: Vec<String> = all.iter().take(MAX_NAMED).map(ToString::to_string).collect();
    match all.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
