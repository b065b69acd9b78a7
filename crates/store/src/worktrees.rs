//! The worktrees that Cairn manages.

use crate::{Result, Transaction};

impl Transaction<'_> {
    pub fn save_worktree(&self, name: &str, details: &str) -> Result<()> {
        let sql = "INSERT INTO worktrees VALUES (?1, ?2) ON CONFLICT DO UPDATE SET details = ?2";
        self.execute(sql, [name, details]).map(drop)
    }

    /// The details of all worktrees, oldest first.
    pub fn worktrees(&self) -> Result<Vec<String>> {
        self.texts("SELECT details FROM worktrees ORDER BY rowid", [])
    }

    pub fn delete_worktree(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM worktrees WHERE name = ?", [name]).map(drop)
    }
}
