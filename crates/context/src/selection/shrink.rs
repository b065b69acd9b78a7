//! Brings a selection within its budget, losing as little as it can.

use cairn_repo::{RepoPath, SkipReason, Skipped};
use foldhash::HashMap;

use super::{Rendering, Sections, Selection, View};
use crate::{Error, Mode, Result, Workspace, package::Entry};

const MAX_NAMED_IN_NOTE: usize = 5;

impl Workspace<'_> {
    /// Reduces files until the selection fits. Older files are reduced first, and those that the
    /// prompt names last. Among equals, contents become code maps before any map is dropped.
    pub(super) fn shrink(&self, selection: &Selection, rendering: &mut Rendering) -> Result<()> {
        let priority = |path: &RepoPath| {
            if selection.prompt.contains(path.name()) {
                2
            } else if selection.older.contains(path) {
                0
            } else {
                1
            }
        };
        for (max_priority, takes_maps) in
            (0..3).flat_map(|max_priority| [(max_priority, false), (max_priority, true)])
        {
            if rendering.excess() == 0 {
                break;
            }
            let is_candidate = |entry: &Entry| {
                (entry.file.mode == Mode::Codemap) == takes_maps
                    && priority(&entry.file.path) <= max_priority
            };
            // The tree and the note change with each step, so the excess is counted again.
            while rendering.entries.iter().any(is_candidate)
                && let excess @ 1.. = rendering.excess()
            {
                self.reduce(rendering, excess, is_candidate)?;
            }
        }
        match (rendering.excess(), rendering.budget) {
            (excess @ 1.., Some(budget)) => Err(Error::BudgetTooSmall {
                budget,
                needed: budget + excess,
                what: "the task and its diff",
            }),
            _ => Ok(()),
        }
    }

    /// Reduces candidates until `excess` tokens are saved: each time the smallest that would be
    /// enough, or else the largest.
    fn reduce(
        &self,
        rendering: &mut Rendering,
        mut excess: usize,
        is_candidate: impl Fn(&Entry) -> bool,
    ) -> Result<()> {
        let entries = &rendering.entries;
        let mut by_size: Vec<usize> =
            (0..entries.len()).rev().filter(|at| is_candidate(&entries[*at])).collect();
        by_size.sort_by_key(|at| entries[*at].file.tokens);
        let mut replacements = HashMap::default();
        while excess > 0 && !by_size.is_empty() {
            self.roots.check_cancellation()?;
            let enough = by_size.partition_point(|at| entries[*at].file.tokens < excess);
            let file = &entries[by_size.remove(enough.min(by_size.len() - 1))].file;
            let map = if file.mode == Mode::Codemap {
                None
            } else {
                self.entry(&file.path, &mut View::Codemap, rendering.format, false).ok().flatten()
            };
            let map = map.filter(|map| map.file.tokens < file.tokens);
            excess =
                excess.saturating_sub(file.tokens - map.as_ref().map_or(0, |map| map.file.tokens));
            replacements.insert(file.path.clone(), map);
        }
        rendering.reduced.retain(|earlier| !replacements.contains_key(&earlier.path));
        for entry in std::mem::take(&mut rendering.entries) {
            let Some(map) = replacements.remove(&entry.file.path) else {
                rendering.entries.push(entry);
                continue;
            };
            let detail = if map.is_some() { "only its code map is shown" } else { "left out" };
            rendering.reduced.push(Skipped::because(
                &entry.file.path,
                SkipReason::OverBudget,
                detail,
            ));
            rendering.entries.extend(map);
        }
        Ok(())
    }
}

impl Rendering {
    pub(super) fn excess(&self) -> usize {
        self.budget
            .map_or(0, |budget| self.assemble(Sections::ALL, None).tokens.saturating_sub(budget))
    }

    /// What the model is told about the cut.
    pub(super) fn note(&self) -> String {
        let names: Vec<&str> =
            self.reduced.iter().take(MAX_NAMED_IN_NOTE).map(|it| it.path.as_str()).collect();
        match self.reduced.len() - names.len() {
            _ if names.is_empty() => String::new(),
            0 => format!("for lack of room, not shown in full: {}.", names.join(", ")),
            more => format!(
                "for lack of room, not shown in full: {} and {more} more.",
                names.join(", ")
            ),
        }
    }
}
