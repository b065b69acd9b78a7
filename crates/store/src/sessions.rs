//! Sessions, their families, and the files that they changed.

use std::{
    ops::ControlFlow,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use rusqlite::{ToSql, params, params_from_iter};

use crate::{Error, Result, Transaction, columns::blob};

/// An SQL condition on sessions. It takes the first five parameters from [`Among::values`].
pub(crate) const SESSION_FILTER: &str = "(?1 IS NULL OR starter = ?1)
    AND (?2 IS NULL OR lineage > ?2 AND lineage < ?2 || '~')
    AND (?3 IS NULL OR home = ?3 OR substr(home, 1, length(?4)) = ?4)
    AND (?5 IS NULL OR EXISTS (SELECT 1 FROM touched WHERE touched.session = sessions.id
        AND (path = ?5 OR substr(path, -length(?5) - 1) = '/' || ?5)))";

pub struct SessionKeys<'a> {
    pub id: &'a str,
    pub lineage: &'a str,
    pub starter: &'a str,
    pub home: &'a Path,
    pub tokens: usize,
    pub pin: Option<i64>,
    pub is_archived: bool,
}

/// A filter on sessions. A field that is `None` matches every session.
#[derive(Clone, Debug, Default)]
pub struct SessionFilter {
    pub starter: Option<String>,
    /// The lineage of a session that the sessions descend from.
    pub below: Option<String>,
    /// The sessions' home is this folder, or is inside it.
    pub folder: Option<PathBuf>,
    /// The end of the path of a file that the sessions changed.
    pub touched: Option<String>,
}

impl SessionFilter {
    pub(crate) fn values(&self, last: impl ToSql + 'static) -> [Box<dyn ToSql>; 6] {
        let folder = self.folder.as_deref().map(|it| blob(it).to_vec());
        let inside = folder.clone().map(|mut it| {
            if it.last() != Some(&(MAIN_SEPARATOR as u8)) {
                it.push(MAIN_SEPARATOR as u8);
            }
            it
        });
        let Self { starter, below, touched, .. } = self.clone();
        [
            Box::new(starter),
            Box::new(below),
            Box::new(folder),
            Box::new(inside),
            Box::new(touched),
            Box::new(last),
        ]
    }
}

impl Transaction<'_> {
    pub fn save_session(&self, keys: SessionKeys, details: &str) -> Result<()> {
        let SessionKeys { id, lineage, starter, home, tokens, pin, is_archived } = keys;
        let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, (SELECT ifnull(max(recency), 0) + 1 FROM sessions), ?6, ?7, ?8)
            ON CONFLICT (id) DO UPDATE SET tokens = ?5, recency = excluded.recency, details = ?6, pin = ?7, is_archived = ?8";
        self.execute(
            sql,
            params![id, lineage, starter, blob(home), tokens as i64, details, pin, is_archived],
        )
        .map(drop)
    }

    /// The details of up to two sessions whose ids begin with `start`.
    pub fn sessions_by_id_prefix(&self, start: &str) -> Result<Vec<String>> {
        let sql = "SELECT details FROM sessions WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2";
        self.texts(sql, [start])
    }

    /// Calls `visit` with each session's details: pinned ones in order, then the last changed first.
    pub fn visit_sessions(
        &self,
        among: &SessionFilter,
        with_archived: bool,
        mut visit: impl FnMut(String) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut all = || {
            for part in ["pin IS NOT NULL ORDER BY pin", "pin IS NULL ORDER BY recency DESC"] {
                let sql = format!(
                    "SELECT details FROM sessions WHERE {SESSION_FILTER} AND is_archived <= ?6 AND {part}"
                );
                let mut statement = self.0.prepare_cached(&sql)?;
                let mut rows = statement.query(params_from_iter(among.values(with_archived)))?;
                while let Some(row) = rows.next()? {
                    if visit(row.get(0)?).is_break() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        };
        all().map_err(Error::Query)
    }

    /// The details of the sessions that are paused or have asked something, longest waiting first.
    pub fn waiting_sessions(&self) -> Result<Vec<String>> {
        let sql = "SELECT details FROM sessions WHERE id IN (
            SELECT id FROM sessions WHERE details ->> 'status' = 'waiting_for_input'
            UNION SELECT session FROM interactions WHERE answer IS NULL) ORDER BY recency";
        self.texts(sql, [])
    }

    /// The details of the top-level sessions that have failed or may have been cut off since `time`,
    /// and are not archived. The last changed comes first.
    pub fn unfinished_sessions(&self, time: i64) -> Result<Vec<String>> {
        let sql = "SELECT details FROM sessions
            WHERE details ->> 'status' IN ('failed', 'interrupted', 'running') AND NOT is_archived
            AND lineage = id || '/' AND details ->> 'updated_at' >= ? ORDER BY recency DESC";
        self.texts(sql, [time])
    }

    /// Each session's id, and its name, group and worktree in one text. The last changed comes first.
    pub fn session_labels(&self, among: &SessionFilter) -> Result<Vec<(String, String)>> {
        let sql = format!(
            "SELECT id, concat_ws(?6, details ->> 'name', details ->> '$.shelving.group', details ->> 'worktree')
            FROM sessions WHERE {SESSION_FILTER} ORDER BY recency DESC"
        );
        self.all(&sql, params_from_iter(among.values("\n")), |row| row.try_into())
    }

    /// The details of the sessions in a worktree, the last changed first.
    pub fn sessions_in_worktree(&self, name: &str) -> Result<Vec<String>> {
        let sql =
            "SELECT details FROM sessions WHERE details ->> 'worktree' = ? ORDER BY recency DESC";
        self.texts(sql, [name])
    }

    pub fn next_pin(&self) -> Result<i64> {
        let sql = "SELECT pin + 1 FROM sessions WHERE pin IS NOT NULL ORDER BY pin DESC";
        Ok(self.one(sql, [], |row| row.get(0))?.unwrap_or(1))
    }

    /// The details of a session and of all below it, parents first.
    pub fn family(&self, lineage: &str) -> Result<Vec<String>> {
        let sql = "SELECT details FROM sessions WHERE lineage >= ?1 AND lineage < ?1 || '~' ORDER BY lineage";
        self.texts(sql, [lineage])
    }

    pub fn family_spending(&self, lineage: &str) -> Result<(usize, Option<f64>)> {
        let sql = "SELECT ifnull(sum(tokens), 0), sum(details ->> 'cost') FROM sessions WHERE lineage >= ?1 AND lineage < ?1 || '~'";
        Ok(self
            .one(sql, [lineage], |row| Ok((row.get::<_, i64>(0)? as usize, row.get(1)?)))?
            .unwrap_or_default())
    }

    /// Deletes a session with all that belongs to it.
    pub fn delete_session(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE id = ?", [id]).map(drop)
    }

    pub fn add_touched(&self, session: &str, path: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO touched VALUES (?, ?)", [session, path]).map(drop)
    }

    pub fn touched(&self, session: &str) -> Result<Vec<String>> {
        self.texts("SELECT path FROM touched WHERE session = ?", [session])
    }
}
