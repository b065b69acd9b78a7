//! The short summary on standard error.

use std::{collections::BTreeMap, fmt::Display};

use cairn_context::{Mode, Package};
use cairn_operation::notes::plural;
use cairn_repo::{SkipReason, Skipped, Warning};
use cairn_sessions::Activity;
use indicatif::HumanCount;

use crate::terminal::tell;

/// Up to this many skipped files or warnings are named; more are counted.
const MAX_NAMED: usize = 5;

pub(crate) struct Report {
    pub(crate) is_quiet: bool,
    pub(crate) is_verbose: bool,
}

impl Report {
    pub(crate) fn say(&self, line: &str) {
        if !self.is_quiet {
            tell(line);
        }
    }

    pub(crate) fn warn(&self, warnings: impl IntoIterator<Item: Display>) {
        for warning in warnings {
            self.say(&format!("warning: {warning}"));
        }
    }

    pub(crate) fn package(&self, package: &Package) {
        let Package { tokens, tokenizer, files, .. } = package;
        let modes = [(Mode::Full, "whole"), (Mode::Slices, "sliced"), (Mode::Codemap, "mapped")];
        let counts = modes
            .map(|(mode, label)| (files.iter().filter(|file| file.mode == mode).count(), label));
        let counts: Vec<String> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, label)| format!("{} {label}", number(*count)))
            .collect();
        let counts =
            if counts.is_empty() { String::new() } else { format!(" ({})", counts.join(", ")) };
        let budget =
            package.budget.map(|budget| format!(" of {}", number(budget))).unwrap_or_default();
        self.omissions(&package.skipped, &package.warnings);
        self.say(&format!(
            "{}{counts}, {}{budget} tokens by {tokenizer}; other models count differently",
            counted(files.len(), "file"),
            number(*tokens),
        ));
    }

    pub(crate) fn omissions(&self, skipped: &[Skipped], warnings: &[Warning]) {
        let most = if self.is_verbose { usize::MAX } else { MAX_NAMED };
        let mut by_urgency: Vec<&Warning> = warnings.iter().collect();
        by_urgency.sort_by_key(|warning| warning.path.is_some());
        self.warn(by_urgency.iter().take(most));
        if warnings.len() > most {
            self.say(&format!(
                "warning: and {} more; --verbose shows them",
                number(warnings.len() - most)
            ));
        }
        if skipped.len() <= most {
            for file in skipped {
                self.say(&format!("Skipped {file}"));
            }
            return;
        }
        let mut by_reason: BTreeMap<SkipReason, usize> = BTreeMap::new();
        for file in skipped {
            *by_reason.entry(file.reason).or_default() += 1;
        }
        let counts: Vec<String> = by_reason
            .iter()
            .map(|(reason, count)| format!("{} {reason}", number(*count)))
            .collect();
        self.say(&format!("Skipped {}; --verbose names them", counts.join(", ")));
    }
}

/// With thousands separators, unlike the counts in replies for models.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {}", number(count), plural(count, noun))
}

fn number(count: usize) -> HumanCount {
    HumanCount(count as u64)
}

/// A session's share of the window, its tokens and their cost.
pub(crate) fn spending(activity: &Activity) -> String {
    let parts = [
        activity.window_percent.map(|it| format!("{it}% of the window")),
        Some(counted(activity.tokens, "token")),
        activity.cost.map(|it| format!("${it:.2}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
