//! What the user has allowed for good in a project.

use std::path::Path;

use rusqlite::params;

use crate::{Result, Transaction, columns::blob};

impl Transaction<'_> {
    pub fn rules(&self, project: &Path, kind: &str) -> Result<Vec<String>> {
        let query = "SELECT text FROM rules WHERE project = ? AND kind = ? ORDER BY text";
        self.all(query, params![blob(project), kind], |row| row.get(0))
    }

    pub fn add_rule(&self, project: &Path, kind: &str, text: &str) -> Result<()> {
        let values = params![blob(project), kind, text];
        self.execute("INSERT OR IGNORE INTO rules VALUES (?, ?, ?)", values).map(drop)
    }

    /// Deletes the rules with that text, of whichever kind.
    pub fn delete_rule(&self, project: &Path, text: &str) -> Result<()> {
        let values = params![blob(project), text];
        self.execute("DELETE FROM rules WHERE project = ? AND text = ?", values).map(drop)
    }
}
