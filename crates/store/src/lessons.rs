//! How often lessons were used. The counts are kept here, so that reading writes nothing to a project.

use std::path::Path;

use rusqlite::params;

use crate::{Result, Transaction, columns::blob};

impl Transaction<'_> {
    pub fn add_lesson_use(&self, base: &Path, lesson: &str, day: &str, task: &[u8]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO lesson_uses VALUES (?, ?, ?, ?)";
        self.execute(sql, params![blob(base), lesson, day, task]).map(drop)
    }

    /// For each lesson: its id, its uses, and the day of the last.
    pub fn lesson_uses(&self, base: &Path) -> Result<Vec<(String, u32, String)>> {
        let sql =
            "SELECT lesson, count(*), max(day) FROM lesson_uses WHERE base = ? GROUP BY lesson";
        self.all(sql, [blob(base)], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }
}
