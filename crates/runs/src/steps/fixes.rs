//! A check such as `ruff check --fix` passes by mending the code. In a worktree that is taken back,
//! so the pass would be for code that is never merged.

use std::collections::BTreeSet;

use cairn_host::sessions::watch::checks::CheckEdit;
use cairn_operation::{Result, ids::hex, notes::some_of};
use sha2::{Digest, Sha256};

use super::{StepExecutor, failures::steady};

const MAX_QUOTED_LINES: usize = 20;

impl StepExecutor<'_> {
    /// What a check edits before any change is not the run's to mend.
    pub(super) fn note_usual_edits(&self, check: &str, edits: &[CheckEdit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut usual = self.usual_edits(check)?;
        usual.extend(edits.iter().flat_map(|edit| edit.lines.iter().map(|it| key_of(edit, it))));
        self.journal.put(&journal_key(check), &usual)
    }

    /// What the check had to mend in the run's own work, as words that go on from "the check".
    pub(super) fn fixes_among(&self, check: &str, edits: &[CheckEdit]) -> Result<Option<String>> {
        let usual = self.usual_edits(check)?;
        let (mut paths, mut lines) = (Vec::new(), Vec::new());
        for edit in edits.iter().filter(|it| it.is_taken_from_work) {
            let new = edit.lines.iter().filter(|it| !usual.contains(&key_of(edit, it)));
            let count = lines.len();
            lines.extend(new.map(|it| format!("{}: {it}", edit.path)));
            paths.extend((lines.len() > count).then_some(&edit.path));
        }
        lines.truncate(MAX_QUOTED_LINES);
        Ok((!paths.is_empty()).then(|| format!(
            "passed only after it had edited {}. What a check writes is taken back, so make such changes yourself:\n{}",
            some_of(&paths),
            cairn_repo::redact(&lines.join("\n")).0
        )))
    }

    fn usual_edits(&self, check: &str) -> Result<BTreeSet<String>> {
        Ok(self.journal.get(&journal_key(check))?.unwrap_or_default())
    }
}

fn journal_key(check: &str) -> String {
    format!(":edits:{check}")
}

/// The same for a line whose time stamp differs.
fn key_of(edit: &CheckEdit, line: &str) -> String {
    let (sign, text) = line.split_at(1);
    hex(&Sha256::digest(format!("{}\0{sign}{}", edit.path, steady(text)))[..8])
}
