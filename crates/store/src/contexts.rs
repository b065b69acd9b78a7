//! Contexts, the files selected in them, and the connections that are bound to them.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use cairn_repo::{Content, Version};
use rusqlite::{Row, params};

use crate::{
    Result, Transaction,
    columns::{blob, path_at, paths_at, paths_blob},
};

#[derive(Clone, Debug)]
pub struct StoredContext {
    pub id: String,
    /// Who made the context, in words for a person.
    pub owner: String,
    /// The connection that made the context.
    pub made_on: String,
    pub roots: Vec<PathBuf>,
    /// JSON: all of the context but its files.
    pub settings: String,
    /// Whether the context stays however long it goes unused.
    pub is_kept: bool,
    pub used_at: i64,
}

/// How a selected file is shown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredView {
    pub json: String,
    /// The file's text, where the view needs that. Otherwise it is empty.
    pub base: String,
}

impl Transaction<'_> {
    pub fn context(&self, id: &str) -> Result<Option<StoredContext>> {
        self.one("SELECT * FROM contexts WHERE id = ?", [id], read_context)
    }

    pub fn context_of(&self, connection: &str) -> Result<Option<StoredContext>> {
        let sql =
            "SELECT * FROM contexts WHERE id = (SELECT context FROM connections WHERE id = ?)";
        self.one(sql, [connection], read_context)
    }

    pub fn context_made_on(
        &self,
        connection: &str,
        roots: &[PathBuf],
    ) -> Result<Option<StoredContext>> {
        let sql = "SELECT * FROM contexts WHERE made_on = ? AND roots = ?";
        self.one(sql, params![connection, paths_blob(roots)], read_context)
    }

    /// All contexts, the last used first.
    pub fn contexts(&self) -> Result<Vec<StoredContext>> {
        self.all("SELECT * FROM contexts ORDER BY used_at DESC, rowid DESC", [], read_context)
    }

    pub fn save_context(&self, context: &StoredContext) -> Result<()> {
        let StoredContext { id, owner, made_on, roots, settings, is_kept, used_at } = context;
        let sql = "INSERT INTO contexts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
            ON CONFLICT DO UPDATE SET roots = ?4, settings = ?5, is_kept = ?6, used_at = ?7";
        self.execute(
            sql,
            params![id, owner, made_on, paths_blob(roots), settings, is_kept, used_at],
        )
        .map(drop)
    }

    /// Deletes a context, and its chat if it has one.
    pub fn delete_context(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM contexts WHERE id = ?", [id]).map(drop)
    }

    /// Deletes the contexts that were made on connections of that name, whatever their roots.
    pub fn delete_contexts_of(&self, name: &str) -> Result<()> {
        let sql =
            "DELETE FROM contexts WHERE made_on >= ?1 || char(10) AND made_on < ?1 || char(11)";
        self.execute(sql, [name]).map(drop)
    }

    pub fn delete_contexts_unused_since(&self, time: i64) -> Result<()> {
        self.execute("DELETE FROM contexts WHERE used_at < ? AND NOT is_kept", [time]).map(drop)
    }

    pub fn bind(&self, connection: &str, context: &str) -> Result<()> {
        let sql = "INSERT INTO connections VALUES (?1, ?2) ON CONFLICT DO UPDATE SET context = ?2";
        self.execute(sql, [connection, context]).map(drop)
    }

    /// Each selected file with its view, in the order in which they were chosen.
    pub fn views(&self, context: &str) -> Result<Vec<(PathBuf, StoredView)>> {
        let sql = "SELECT path, view, base FROM selected WHERE context = ? ORDER BY position";
        let rows = self.all(sql, [context], |row| Ok((path_at(row, "path")?, read_view(row)?)))?;
        rows.into_iter().map(|(path, view)| Ok((path, self.with_base(view)?))).collect()
    }

    pub fn view_count(&self, context: &str, other_than: &str) -> Result<usize> {
        let sql = "SELECT count(*) FROM selected WHERE context = ? AND view != ?";
        Ok(self.one(sql, [context, other_than], |row| row.get::<_, u32>(0))?.unwrap_or_default()
            as usize)
    }

    pub fn view(&self, context: &str, path: &Path) -> Result<Option<StoredView>> {
        let sql = "SELECT view, base FROM selected WHERE context = ? AND path = ?";
        self.one(sql, params![context, blob(path)], read_view)?
            .map(|it| self.with_base(it))
            .transpose()
    }

    /// At most `count` contexts with slices of `path`: that of `connection`, then the last used.
    pub fn contexts_slicing(
        &self,
        path: &Path,
        connection: &str,
        count: u32,
    ) -> Result<Vec<String>> {
        let sql = "SELECT id FROM selected JOIN contexts ON id = context WHERE path = ? AND base IS NOT NULL
            ORDER BY id IS (SELECT context FROM connections WHERE id = ?) DESC, used_at DESC, position DESC
            LIMIT ?";
        self.all(sql, params![blob(path), connection, count], |row| row.get(0))
    }

    pub fn save_view(&self, context: &str, path: &Path, view: &StoredView) -> Result<()> {
        let sql = "INSERT INTO selected (context, path, view, base) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET view = ?3, base = ?4";
        self.execute(sql, params![context, blob(path), view.json, self.add_text(&view.base)?])
            .map(drop)
    }

    fn with_base(&self, (json, base): (String, Option<i64>)) -> Result<StoredView> {
        let base = match self.content(base)? {
            Content::File { bytes, .. } => String::from_utf8(bytes).unwrap_or_default(),
            _ => String::new(),
        };
        Ok(StoredView { json, base })
    }

    pub fn delete_view(&self, context: &str, path: &Path) -> Result<()> {
        let sql = "DELETE FROM selected WHERE context = ? AND path = ?";
        self.execute(sql, params![context, blob(path)]).map(drop)
    }

    /// Renames a file or a folder in every context, and in what every connection has seen.
    pub fn move_paths(&self, from: &Path, to: &Path) -> Result<()> {
        let below = |separator: u8| [blob(from), &[separator]].concat();
        let (first, past) = (below(MAIN_SEPARATOR as u8), below(MAIN_SEPARATOR as u8 + 1));
        for table in ["selected", "seen"] {
            let sql = format!(
                "SELECT DISTINCT path FROM {table} WHERE path = ? OR (path >= ? AND path < ?)"
            );
            let update = format!("UPDATE OR REPLACE {table} SET path = ? WHERE path = ?");
            for old in
                self.all(&sql, [blob(from), &first, &past], |row| row.get::<_, Vec<u8>>(0))?
            {
                self.execute(&update, [&[blob(to), &old[blob(from).len()..]].concat(), &old])?;
            }
        }
        Ok(())
    }

    /// The version of a file that a connection was last shown.
    pub fn seen(&self, connection: &str, path: &Path) -> Result<Option<Version>> {
        let sql = "SELECT version FROM seen WHERE connection = ? AND path = ?";
        let version = self.one(sql, params![connection, blob(path)], |row| row.get::<_, i64>(0))?;
        Ok(version.map(|version| Version(version as u64)))
    }

    /// The lines that a connection has seen of a later version of a file, as JSON.
    pub fn seen_lines(&self, connection: &str, path: &Path) -> Result<Option<String>> {
        let sql = "SELECT glimpse FROM seen WHERE connection = ? AND path = ?";
        Ok(self.one(sql, params![connection, blob(path)], |row| row.get(0))?.flatten())
    }

    /// This does nothing unless the connection has seen the file.
    pub fn save_seen_lines(&self, connection: &str, path: &Path, seen_lines: &str) -> Result<()> {
        let sql = "UPDATE seen SET glimpse = ? WHERE connection = ? AND path = ?";
        self.execute(sql, params![seen_lines, connection, blob(path)]).map(drop)
    }

    pub fn seen_paths(&self, connection: &str) -> Result<Vec<PathBuf>> {
        let sql = "SELECT path FROM seen WHERE connection = ?";
        self.all(sql, [connection], |row| path_at(row, "path"))
    }

    /// The connection must be bound.
    pub fn save_seen(&self, connection: &str, path: &Path, version: Version) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO seen VALUES (?, ?, ?, NULL)";
        self.execute(sql, params![connection, blob(path), version.0 as i64]).map(drop)
    }
}

fn read_context(row: &Row) -> rusqlite::Result<StoredContext> {
    Ok(StoredContext {
        id: row.get("id")?,
        owner: row.get("owner")?,
        made_on: row.get("made_on")?,
        roots: paths_at(row, "roots")?,
        settings: row.get("settings")?,
        is_kept: row.get("is_kept")?,
        used_at: row.get("used_at")?,
    })
}

fn read_view(row: &Row) -> rusqlite::Result<(String, Option<i64>)> {
    Ok((row.get("view")?, row.get("base")?))
}
