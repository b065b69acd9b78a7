//! The messages on their way to a session.

use rusqlite::params;

use crate::{Result, Transaction};

impl Transaction<'_> {
    pub fn add_to_inbox(&self, session: &str, steers: bool, body: &str) -> Result<()> {
        self.execute("INSERT INTO inbox VALUES (NULL, ?, ?, ?)", params![session, steers, body])
            .map(drop)
    }

    /// The messages that wait for a session, oldest first.
    pub fn inbox(&self, session: &str, only_steering: bool) -> Result<Vec<String>> {
        let sql = "SELECT body FROM inbox WHERE session = ? AND steers >= ? ORDER BY id";
        self.texts(sql, params![session, only_steering])
    }

    /// The waiting messages of all sessions, each as its row id, session and body.
    pub fn all_queued(&self) -> Result<Vec<(i64, String, String)>> {
        self.all("SELECT id, session, body FROM inbox ORDER BY id", [], |row| row.try_into())
    }

    pub fn unqueue(&self, row: i64) -> Result<()> {
        self.execute("DELETE FROM inbox WHERE id = ?", [row]).map(drop)
    }

    pub fn clear_inbox(&self, session: &str, only_steering: bool) -> Result<()> {
        self.execute(
            "DELETE FROM inbox WHERE session = ? AND steers >= ?",
            params![session, only_steering],
        )
        .map(drop)
    }
}
