//! A check such as `ruff check --fix` passes by fixing the code. In a worktree that is taken back,
//! so the pass would be for code that is never merged.

use std::collections::BTreeSet;

use cairn_host::sessions::watch::checks::CheckEdit;
use cairn_operation::{Result, notes::some_of};
use cairn_repo::hex;
use sha2::{Digest, Sha256};

use super::{StepExecutor, failures::normalized};

const MAX_QUOTED_LINES: usize = 20;

impl StepExecutor<'_> {
    /// Notes what a check edits before any change, which is not the run's to fix.
    pub(super) fn note_baseline_edits(&self, check: &str, edits: &[CheckEdit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut baseline = self.baseline_edits(check)?;
        baseline.extend(edits.iter().flat_map(|edit| edit.lines.iter().map(|it| key_of(edit, it))));
        self.journal.put(&journal_key(check), &baseline)
    }

    /// Describes what the check had to fix in the run's own work, in words that follow "the check".
    pub(super) fn fixes_among(&self, check: &str, edits: &[CheckEdit]) -> Result<Option<String>> {
        let baseline = self.baseline_edits(check)?;
        let mut paths = Vec::new();
        let mut lines = Vec::new();
        for edit in edits.iter().filter(|it| it.is_taken_from_work) {
            let new = edit.lines.iter().filter(|it| !baseline.contains(&key_of(edit, it)));
            let count = lines.len();
            lines.extend(new.map(|it| format!("{}: {it}", edit.path)));
            if lines.len() > count {
                paths.push(&edit.path);
            }
        }
        lines.truncate(MAX_QUOTED_LINES);
        Ok((!paths.is_empty()).then(|| format!(
            "passed only after it had edited {}. What a check writes is taken back, so make such changes yourself:\n{}",
            some_of(&paths),
            cairn_repo::redact(&lines.join("\n")).0
        )))
    }

    fn baseline_edits(&self, check: &str) -> Result<BTreeSet<String>> {
        Ok(self.journal.get(&journal_key(check))?.unwrap_or_default())
    }
}

pub(super) fn journal_key(check: &str) -> String {
    format!(":edits:{check}")
}

/// Lines that differ only in a time stamp have the same key.
fn key_of(edit: &CheckEdit, line: &str) -> String {
    let (sign, text) = line.split_at(1);
    hex(&Sha256::digest(format!("{}\0{sign}{}", edit.path, normalized(text)))[..8])
}
