//! What each session wrote, and the merges that took it elsewhere. The migration describes the columns.

use std::path::{Path, PathBuf};

use cairn_repo::RepoPath;
use rusqlite::{Row, params};

use crate::{
    Result, Transaction,
    columns::{blob, path_at},
};

#[derive(Clone, Debug, Default)]
pub struct Write {
    /// The store assigns the id.
    pub id: i64,
    pub session: String,
    pub folder: PathBuf,
    pub kind: WriteKind,
    pub change: Option<i64>,
    pub before: Option<String>,
    pub after: Option<String>,
    pub paths: Option<Vec<RepoPath>>,
    pub unseen: Vec<String>,
    pub inside: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum WriteKind {
    #[default]
    Start,
    Mark,
    Edit,
    Own,
    Uncertain,
    Check,
}

pub struct StoredMerge {
    pub change: i64,
    pub source: PathBuf,
    pub target: PathBuf,
    pub last_write: i64,
}

impl WriteKind {
    const NAMES: [(Self, &str); 6] = [
        (Self::Start, "start"),
        (Self::Mark, "mark"),
        (Self::Edit, "edit"),
        (Self::Own, "own"),
        (Self::Uncertain, "uncertain"),
        (Self::Check, "check"),
    ];
}

impl Transaction<'_> {
    /// Returns the write's id. Nothing is stored for a session that has been deleted.
    pub fn add_write(&self, write: &Write) -> Result<i64> {
        let Write { session, folder, kind, change, before, after, paths, unseen, .. } = write;
        let paths: Option<Vec<u8>> = paths
            .as_ref()
            .map(|all| all.iter().flat_map(|it| [it.as_bytes(), b"\0"].concat()).collect());
        let kind = WriteKind::NAMES[*kind as usize].1;
        let unseen = serde_json::Value::from(&unseen[..]);
        let sql = "INSERT INTO writes SELECT NULL, id, ?, ?, ?, ?, ?, ?, ?, NULL, NULL FROM sessions WHERE id = ?";
        self.execute(
            sql,
            params![blob(folder), kind, change, before, after, paths, unseen.to_string(), session],
        )?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn delete_write(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM writes WHERE id = ?", [id]).map(drop)
    }

    /// The writes of commands that are running or were interrupted.
    pub fn unfinished_writes(&self) -> Result<Vec<Write>> {
        self.all("SELECT * FROM writes WHERE kind = 'uncertain' AND after IS NULL", [], read_write)
    }

    pub fn finish_write(&self, id: i64, after: &str) -> Result<()> {
        self.execute("UPDATE writes SET after = ? WHERE id = ?", params![after, id]).map(drop)
    }

    /// The writes of a session and its descendants that are not undone, oldest first. A write counts
    /// again if the change that undid it has itself been undone.
    pub fn standing_writes(&self, lineage: &str) -> Result<Vec<Write>> {
        let sql = "SELECT writes.* FROM writes JOIN sessions ON sessions.id = session
            WHERE lineage >= ?1 AND lineage < ?1 || '~'
            AND (undone_by IS NULL OR (SELECT state FROM changes WHERE id = undone_by) = 'undone')
            AND (SELECT state FROM changes WHERE id = change) IS NOT 'undone'
            ORDER BY writes.id";
        self.all(sql, [lineage], read_write)
    }

    /// The id of the session's newest write that is finished and has changed something, or 0.
    pub fn last_write(&self, session: &str) -> Result<i64> {
        let sql = "SELECT id FROM writes WHERE session = ? AND kind NOT IN ('start', 'mark')
            AND (change IS NOT NULL OR after IS NOT NULL) ORDER BY id DESC LIMIT 1";
        Ok(self.one(sql, [session], |row| row.get(0))?.unwrap_or(0))
    }

    /// The edits that outside agents have reported in the working tree at `top`.
    pub fn reported_edits(&self, top: &Path) -> Result<Vec<Write>> {
        let sql = "SELECT * FROM writes WHERE folder = ? AND kind = 'edit' AND change IS NULL";
        self.all(sql, [blob(top)], read_write)
    }

    /// Whether a session, a merge, or any caller but `user` is known to have changed a file in the
    /// working tree at `top`.
    pub fn is_written_by_others(&self, top: &Path, user: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM writes WHERE folder = ?1 AND kind NOT IN ('start', 'mark'))
            OR EXISTS (SELECT 1 FROM merges WHERE target = ?1)
            OR EXISTS (SELECT 1 FROM changes JOIN steps ON change = id
                WHERE caller != ?3 AND substr(ifnull(destination, path), 1, length(?2)) = ?2)";
        let inside = top.join("");
        Ok(self.one(sql, params![blob(top), blob(&inside), user], |row| row.get(0))? == Some(true))
    }

    pub fn mark_write_undone(&self, id: i64, change: i64) -> Result<()> {
        self.execute("UPDATE writes SET undone_by = ? WHERE id = ?", [change, id]).map(drop)
    }

    pub fn add_merge(&self, change: i64, source: &Path, target: &Path) -> Result<()> {
        let sql = "INSERT INTO merges SELECT ?, ?, ?, ifnull(max(id), 0) FROM writes";
        self.execute(sql, params![change, blob(source), blob(target)]).map(drop)
    }

    /// The merges that are not undone, oldest first.
    pub fn standing_merges(&self) -> Result<Vec<StoredMerge>> {
        let sql = "SELECT merges.* FROM merges JOIN changes ON id = change WHERE state = 'done' ORDER BY id";
        self.all(sql, [], |row| {
            Ok(StoredMerge {
                change: row.get("change")?,
                source: path_at(row, "source")?,
                target: path_at(row, "target")?,
                last_write: row.get("last_write")?,
            })
        })
    }
}

fn read_write(row: &Row) -> rusqlite::Result<Write> {
    let kind = row.get_ref("kind")?.as_str()?;
    let paths: Option<Vec<u8>> = row.get("paths")?;
    let split = |all: Vec<u8>| {
        all.split(|byte| *byte == 0).filter(|it| !it.is_empty()).map(RepoPath::from_bytes).collect()
    };
    Ok(Write {
        id: row.get("id")?,
        session: row.get("session")?,
        folder: path_at(row, "folder")?,
        kind: WriteKind::NAMES
            .iter()
            .find(|it| it.1 == kind)
            .map_or(WriteKind::Uncertain, |it| it.0),
        change: row.get("change")?,
        before: row.get("before")?,
        after: row.get("after")?,
        paths: paths.map(split),
        unseen: serde_json::from_str(row.get_ref("unseen")?.as_str()?).unwrap_or_default(),
        inside: row.get("inside")?,
    })
}
