use std::{fmt::Display, path::PathBuf};

use cairn_repo::{Diff, Roots, SkipReason, Skipped, Warning};

use super::{Block, Format, Preset};
use crate::{Result, count_tokens, is_note};

/// The diff that goes with a package, if one does.
pub(crate) struct Changes {
    pub(crate) diff: Diff,
    /// The token count of each patch.
    tokens: Vec<usize>,
}

impl Changes {
    /// The diff asked for, or else the uncommitted work if the preset is about a change.
    pub(crate) fn load(
        roots: &Roots,
        spec: Option<&str>,
        paths: &[PathBuf],
        preset: Preset,
    ) -> Result<Self> {
        let mut diff = match spec {
            Some(spec) => roots.diff(spec, paths)?,
            None if preset.wants_diff() => roots.diff("uncommitted", paths).unwrap_or_else(no_diff),
            None => return Ok(Self { diff: Diff::default(), tokens: Vec::new() }),
        };
        if preset.wants_diff() {
            let notes = diff.patches.extract_if(.., |patch| is_note(&patch.path));
            let detail = "Cairn's own notes are no part of a review";
            diff.skipped.extend(
                notes.map(|patch| Skipped::because(&patch.path, SkipReason::Generated, detail)),
            );
        }
        if diff.patches.is_empty() && diff.warnings.is_empty() {
            diff.warnings.push(Warning::general("the diff is empty"));
        }
        Ok(Self::of(diff))
    }

    pub(crate) fn failed(error: impl Display) -> Self {
        Self::of(no_diff(error))
    }

    pub(crate) fn of(diff: Diff) -> Self {
        Self { tokens: diff.patches.iter().map(|patch| count_tokens(&patch.text)).collect(), diff }
    }

    /// Returns the block of whole patches that fit in `room`, and all that is left out. Small
    /// patches go first, so that one huge patch cannot crowd out the rest.
    pub(crate) fn fit(&self, format: Format, room: usize) -> (Block, Vec<Skipped>) {
        let patches = &self.diff.patches;
        let mut by_size: Vec<usize> = (0..patches.len()).collect();
        by_size.sort_by_key(|at| self.tokens[*at]);
        let mut sum = 0;
        let mut count = 0;
        for at in &by_size {
            sum += self.tokens[*at];
            if sum > room {
                break;
            }
            count += 1;
        }
        let block = loop {
            let mut shown = by_size[..count].to_vec();
            shown.sort_unstable();
            let note = match patches.len() - count {
                0 => String::new(),
                cut => format!(
                    "{cut} of {} changed files are left out of this diff, to fit the budget.",
                    patches.len()
                ),
            };
            let text: String = shown.iter().map(|at| patches[*at].text.as_str()).collect();
            let block = if patches.is_empty() {
                Block::default()
            } else {
                Block::new(format.diff(&note, &text))
            };
            if block.tokens <= room {
                break block;
            }
            if count == 0 {
                break Block::default();
            }
            count -= 1;
        };
        let cut = by_size[count..].iter().map(|at| {
            let detail = format!("its diff needs {} tokens; raise the budget", self.tokens[*at]);
            Skipped::because(&patches[*at].path, SkipReason::OverBudget, detail)
        });
        (block, self.diff.skipped.iter().cloned().chain(cut).collect())
    }
}

/// Stands in for a diff that could not be made, and says why.
fn no_diff(error: impl Display) -> Diff {
    Diff { warnings: vec![Warning::general(format!("no diff: {error}"))], ..Diff::default() }
}
