//! Replies that can be fetched again.

use std::path::PathBuf;

use rusqlite::params;

use crate::{Result, Transaction, columns::paths_blob};

#[derive(Debug)]
pub struct StoredResult {
    pub id: i64,
    pub tool: String,
    pub made_at: i64,
}

impl Transaction<'_> {
    pub fn add_result(&self, roots: &[PathBuf], tool: &str, time: i64, text: &str) -> Result<i64> {
        let sql = "INSERT INTO results VALUES (NULL, ?, ?, ?, ?)";
        self.execute(sql, params![paths_blob(roots), tool, time, text])?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn result_text(&self, roots: &[PathBuf], id: i64) -> Result<Option<String>> {
        let sql = "SELECT text FROM results WHERE id = ? AND roots = ?";
        self.text(sql, params![id, paths_blob(roots)])
    }

    /// The last `count` results for these roots, newest first.
    pub fn results(&self, roots: &[PathBuf], count: u32) -> Result<Vec<StoredResult>> {
        let sql = "SELECT id, tool, made_at FROM results WHERE roots = ? ORDER BY id DESC LIMIT ?";
        self.all(sql, params![paths_blob(roots), count], |row| {
            Ok(StoredResult { id: row.get(0)?, tool: row.get(1)?, made_at: row.get(2)? })
        })
    }

    /// Deletes the results from before `time`, and all but the newest `count`.
    pub fn delete_old_results(&self, time: i64, count: u32) -> Result<()> {
        self.execute("DELETE FROM results WHERE made_at < ?", [time])?;
        self.execute("DELETE FROM results WHERE id <= (SELECT max(id) FROM results) - ?", [count])
            .map(drop)
    }
}
