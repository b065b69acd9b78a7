//! Overseers, links, scopes and the audit log. Queries return each row's JSON details.

use rusqlite::params;

use crate::{Result, Transaction};

impl Transaction<'_> {
    pub fn save_overseer(&self, session: &str, is_on: bool, details: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO overseers VALUES (?, ?, ?)";
        self.execute(sql, params![session, is_on, details]).map(drop)
    }

    pub fn overseer(&self, session: &str) -> Result<Option<String>> {
        self.text("SELECT details FROM overseers WHERE session = ?", [session])
    }

    pub fn overseers_that_are_on(&self) -> Result<Vec<String>> {
        self.texts("SELECT details FROM overseers WHERE is_on", [])
    }

    pub fn save_link(&self, ends: [&str; 2], scope: Option<&str>, details: &str) -> Result<()> {
        let sql = "INSERT INTO links VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET scope = ?3, details = ?4";
        self.execute(sql, params![ends[0], ends[1], scope, details]).map(drop)
    }

    pub fn link(&self, ends: [&str; 2]) -> Result<Option<String>> {
        self.text("SELECT details FROM links WHERE overseer = ? AND target = ?", ends)
    }

    /// An overseer's links, oldest first.
    pub fn links_from(&self, overseer: &str) -> Result<Vec<String>> {
        self.texts("SELECT details FROM links WHERE overseer = ? ORDER BY rowid", [overseer])
    }

    pub fn links_to(&self, target: &str) -> Result<Vec<String>> {
        self.texts("SELECT details FROM links WHERE target = ? ORDER BY rowid", [target])
    }

    pub fn links_under(&self, scope: &str) -> Result<Vec<String>> {
        self.texts("SELECT details FROM links WHERE scope = ?", [scope])
    }

    pub fn delete_link(&self, ends: [&str; 2]) -> Result<()> {
        self.execute("DELETE FROM links WHERE overseer = ? AND target = ?", ends).map(drop)
    }

    pub fn save_scope(&self, id: &str, holder: &str, is_live: bool, details: &str) -> Result<()> {
        let sql = "INSERT INTO scopes VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET is_live = ?3, details = ?4";
        self.execute(sql, params![id, holder, is_live, details]).map(drop)
    }

    pub fn scope(&self, id: &str) -> Result<Option<String>> {
        self.text("SELECT details FROM scopes WHERE id = ?", [id])
    }

    /// The live scopes of one holder or of all, oldest first.
    pub fn live_scopes(&self, holder: Option<&str>) -> Result<Vec<String>> {
        let sql = "SELECT details FROM scopes INDEXED BY live_scopes
            WHERE is_live AND (?1 IS NULL OR holder = ?1) ORDER BY rowid";
        self.texts(sql, [holder])
    }

    pub fn receipt(&self, sender: &str, key: &str) -> Result<Option<String>> {
        let sql = "SELECT value FROM receipts WHERE sender = ? AND key = ?";
        self.text(sql, [sender, key])
    }

    pub fn add_receipt(&self, sender: &str, key: &str, value: &str) -> Result<()> {
        self.execute("INSERT INTO receipts VALUES (?, ?, ?)", [sender, key, value]).map(drop)
    }

    /// Adds an entry, or replaces the entry `id`. Returns the entry's id.
    pub fn save_audit_entry(
        &self,
        id: Option<i64>,
        actor: &str,
        target: Option<&str>,
        details: &str,
    ) -> Result<i64> {
        let sql = "INSERT OR REPLACE INTO audit VALUES (?, ?, ?, ?)";
        self.execute(sql, params![id, actor, target, details])?;
        Ok(self.0.last_insert_rowid())
    }

    /// The newest entries first. `session`, an id or its start, keeps those by or about that session.
    pub fn audit_entries(&self, session: Option<&str>, count: u32) -> Result<Vec<String>> {
        let Some(session) = session else {
            return self.texts("SELECT details FROM audit ORDER BY id DESC LIMIT ?", [count]);
        };
        let sql = "SELECT details FROM audit WHERE id IN (
                SELECT id FROM audit WHERE actor >= ?1 AND actor < ?1 || '~'
                UNION SELECT id FROM audit WHERE target >= ?1 AND target < ?1 || '~'
                UNION SELECT id FROM audit WHERE actor IN ('the user', 'cairn')
                    AND substr(details ->> 'overseer', 1, length(?1)) = ?1)
            ORDER BY id DESC LIMIT ?2";
        self.texts(sql, params![session, count])
    }
}
