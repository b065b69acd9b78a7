//! The questions and requests for approval that a session waits on.

use rusqlite::params;

use crate::{Result, Transaction};

#[derive(Clone, Debug)]
pub struct StoredInteraction {
    pub id: String,
    pub session: String,
    pub tool: String,
    pub request: String,
    pub answer: Option<String>,
}

impl Transaction<'_> {
    pub fn save_interaction(&self, interaction: &StoredInteraction) -> Result<()> {
        let StoredInteraction { id, session, tool, request, answer } = interaction;
        let sql = "INSERT INTO interactions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET answer = ?5";
        self.execute(sql, params![id, session, tool, request, answer]).map(drop)
    }

    /// The interactions of a session and its descendants, oldest first.
    pub fn interactions(&self, lineage: &str) -> Result<Vec<StoredInteraction>> {
        let sql = "SELECT interactions.* FROM sessions JOIN interactions ON session = sessions.id
            WHERE lineage >= ?1 AND lineage < ?1 || '~' ORDER BY interactions.rowid";
        self.all(sql, [lineage], |row| {
            Ok(StoredInteraction {
                id: row.get(0)?,
                session: row.get(1)?,
                tool: row.get(2)?,
                request: row.get(3)?,
                answer: row.get(4)?,
            })
        })
    }

    pub fn delete_interaction(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM interactions WHERE id = ?", [id]).map(drop)
    }

    pub fn delete_interactions(&self, session: &str, keeps_answered: bool) -> Result<()> {
        let sql = "DELETE FROM interactions WHERE session = ? AND NOT (? AND answer IS NOT NULL)";
        self.execute(sql, params![session, keeps_answered]).map(drop)
    }
}
