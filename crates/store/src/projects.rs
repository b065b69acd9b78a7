//! Where each repository is, and following one that has been renamed.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use rusqlite::params;

use crate::{
    Result, Transaction,
    columns::{blob, path_at},
};

/// The columns that hold a path, or start with one.
const PATH_COLUMNS: [(&str, &str); 10] = [
    ("sessions", "home"),
    ("changes", "roots"),
    ("steps", "path"),
    ("steps", "destination"),
    ("writes", "folder"),
    ("merges", "target"),
    ("run_claims", "path"),
    ("trusted", "path"),
    ("rules", "project"),
    ("projects", "top"),
];

impl Transaction<'_> {
    pub fn project_top(&self, identity: &str) -> Result<Option<PathBuf>> {
        self.one("SELECT top FROM projects WHERE identity = ?", [identity], |row| {
            path_at(row, "top")
        })
    }

    pub fn save_project(&self, identity: &str, top: &Path) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO projects VALUES (?, ?)", params![identity, blob(top)])
            .map(drop)
    }

    /// Rewrites the stored paths below `from`. The caller must update the details of worktrees.
    pub fn move_project(&self, from: &Path, to: &Path) -> Result<()> {
        let values = params![blob(from), blob(to), MAIN_SEPARATOR_STR];
        let is_inside = |path: &str| {
            format!(
                "(substr(CAST({path} || ?3 AS BLOB), 1, length(?1) + 1) = CAST(?1 || ?3 AS BLOB))"
            )
        };
        let moved = |path: &str| format!("?2 || substr(CAST({path} AS BLOB), length(?1) + 1)");
        for (table, column) in PATH_COLUMNS {
            let moved = moved(column);
            let is_inside = is_inside(column);
            self.execute(&format!("UPDATE OR IGNORE {table} SET {column} = CAST({moved} AS BLOB) WHERE {is_inside}"), values)?;
        }
        for key in ["home", "folder"] {
            let path = format!("(details ->> '{key}')");
            let moved = moved(&path);
            let is_inside = is_inside(&path);
            self.execute(&format!("UPDATE sessions SET details = json_set(details, '$.{key}', {moved}) WHERE {is_inside}"), values)?;
        }
        Ok(())
    }
}
