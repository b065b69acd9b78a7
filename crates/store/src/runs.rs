//! The journals of workflows' runs, and the files that they have claimed.

use std::path::Path;

use rusqlite::params;

use crate::{Result, Transaction, columns::blob};

impl Transaction<'_> {
    pub fn run_entry(&self, session: &str, run: &str, key: &str) -> Result<Option<String>> {
        let sql = "SELECT value FROM run_entries WHERE session = ? AND run = ? AND key = ?";
        self.text(sql, [session, run, key])
    }

    /// The entry under `key` that any run has stored last.
    pub fn latest_run_entry(&self, key: &str) -> Result<Option<String>> {
        self.text("SELECT value FROM run_entries WHERE key = ? ORDER BY rowid DESC LIMIT 1", [key])
    }

    pub fn save_run_entry(&self, session: &str, run: &str, key: &str, value: &str) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO run_entries VALUES (?, ?, ?, ?)",
            [session, run, key, value],
        )
        .map(drop)
    }

    /// The session whose run has claimed `path`.
    pub fn claimant(&self, path: &Path) -> Result<Option<String>> {
        self.text("SELECT session FROM run_claims WHERE path = ?", [blob(path)])
    }

    pub fn claim(&self, path: &Path, session: &str) -> Result<()> {
        self.execute("INSERT INTO run_claims VALUES (?, ?)", params![blob(path), session]).map(drop)
    }

    pub fn release_claims(&self, session: &str) -> Result<()> {
        self.execute("DELETE FROM run_claims WHERE session = ?", [session]).map(drop)
    }
}
