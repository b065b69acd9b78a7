//! The turns in which a session could write, each between two snapshots.

use std::path::{Path, PathBuf};

use rusqlite::params;

use crate::{
    Result, Transaction,
    columns::{blob, path_at},
};

#[derive(Clone, Debug)]
pub struct StoredTurn {
    pub id: i64,
    pub session: String,
    pub folder: PathBuf,
    pub before: String,
    /// JSON.
    pub unseen: String,
    pub after: Option<String>,
    pub is_doubtful: bool,
    pub inside: Option<i64>,
}

impl Transaction<'_> {
    pub fn add_turn(
        &self,
        session: &str,
        folder: &Path,
        before: &str,
        unseen: &str,
    ) -> Result<i64> {
        let sql = "INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, NULL, FALSE, NULL, NULL)";
        self.execute(sql, params![session, blob(folder), before, unseen])?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn move_turns_start(&self, id: i64, before: &str) -> Result<()> {
        self.execute("UPDATE turns SET before = ? WHERE id = ?", params![before, id]).map(drop)
    }

    pub fn end_turn(
        &self,
        id: i64,
        after: &str,
        is_doubtful: bool,
        inside: Option<i64>,
    ) -> Result<()> {
        let sql = "UPDATE turns SET after = ?, is_doubtful = ?, inside = ? WHERE id = ?";
        self.execute(sql, params![after, is_doubtful, inside, id]).map(drop)
    }

    /// Those of a session and of all below it that stand, newest first. One stands again if the
    /// change that undid it has been undone.
    pub fn standing_turns(&self, lineage: &str) -> Result<Vec<StoredTurn>> {
        let sql = "SELECT turns.* FROM turns JOIN sessions ON sessions.id = session
            WHERE lineage >= ?1 AND lineage < ?1 || '~' AND before IS NOT after
            AND (undone_by IS NULL OR (SELECT state FROM changes WHERE changes.id = undone_by) = 'undone')
            ORDER BY turns.id DESC";
        self.all(sql, [lineage], |row| {
            Ok(StoredTurn {
                id: row.get("id")?,
                folder: path_at(row, "folder")?,
                before: row.get("before")?,
                unseen: row.get("unseen")?,
                after: row.get("after")?,
                is_doubtful: row.get("is_doubtful")?,
                inside: row.get("inside")?,
                session: row.get("session")?,
            })
        })
    }

    pub fn mark_turn_undone(&self, id: i64, change: i64) -> Result<()> {
        self.execute("UPDATE turns SET undone_by = ? WHERE id = ?", [change, id]).map(drop)
    }
}
