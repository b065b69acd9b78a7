//! Changes to files, with all that is needed to take them back.

use std::{ops::Range, path::PathBuf};

use cairn_repo::{Content, Step, Version, path_from_bytes};
use rusqlite::{Params, Row, params};
use sha2::{Digest, Sha256};

use crate::{
    Error, Result, Transaction,
    columns::{blob, path_at, paths_at, paths_blob},
};

#[derive(Clone, Debug)]
pub struct Change {
    pub id: i64,
    pub state: ChangeState,
    pub details: NewChange,
}

#[derive(Clone, Debug, Default)]
pub struct NewChange {
    pub roots: Vec<PathBuf>,
    pub connection: String,
    pub caller: String,
    pub operation_id: Option<String>,
    pub request_hash: Vec<u8>,
    pub summary: String,
    /// The tool's reply, as JSON.
    pub reply: String,
    pub undoes: Option<i64>,
    pub made_at: i64,
    /// Whether an interrupted change is rolled back when the engine next starts.
    pub is_atomic: bool,
    /// The merge that the change follows from, and is undone with.
    pub part_of: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeState {
    /// Recorded, but not known to have been carried out.
    Pending,
    Done,
    Undone,
}

impl ChangeState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Done => "done",
            Self::Undone => "undone",
        }
    }
}

impl Transaction<'_> {
    /// Records a pending change, and returns its id.
    pub fn add_change(&self, change: &NewChange, steps: &[Step]) -> Result<i64> {
        let NewChange { connection, caller, operation_id, request_hash, .. } = change;
        let NewChange { roots, summary, reply, undoes, made_at, is_atomic, part_of, .. } = change;
        self.execute(
            "INSERT INTO changes VALUES (NULL, 'pending', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                paths_blob(roots),
                connection,
                caller,
                operation_id,
                request_hash,
                summary,
                reply,
                undoes,
                made_at,
                is_atomic,
                part_of
            ],
        )?;
        let id = self.0.last_insert_rowid();
        for (position, step) in (0u32..).zip(steps) {
            let (path, destination, version, before, after) = match step {
                Step::Replace { path, before, after } => {
                    (path, None, None, self.add_content(before)?, self.add_content(after)?)
                }
                Step::Move { from, to, version } => {
                    (from, Some(blob(to)), version.map(|version| version.0 as i64), None, None)
                }
            };
            self.execute(
                "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![id, position, blob(path), destination, version, before, after],
            )?;
        }
        Ok(id)
    }

    pub fn change(&self, id: i64) -> Result<Option<Change>> {
        self.one("SELECT * FROM changes WHERE id = ?", [id], read_change)
    }

    /// The newest `count` changes that are wanted, newest first.
    pub fn changes(
        &self,
        count: usize,
        is_wanted: impl Fn(&Change) -> bool,
    ) -> Result<Vec<Change>> {
        let statement = self.0.prepare_cached("SELECT * FROM changes ORDER BY id DESC");
        let newest = statement.and_then(|mut statement| {
            let changes = statement.query_map([], read_change)?;
            changes.filter(|change| change.as_ref().map_or(true, &is_wanted)).take(count).collect()
        });
        newest.map_err(Error::Query)
    }

    /// The changes with that operation id, newest first.
    pub fn changes_named(&self, roots: &[PathBuf], operation_id: &str) -> Result<Vec<Change>> {
        let sql = "SELECT * FROM changes WHERE operation_id = ? AND roots = ? ORDER BY id DESC";
        self.all(sql, params![operation_id, paths_blob(roots)], read_change)
    }

    /// The changes that are being made or were interrupted, newest first.
    pub fn pending_changes(&self) -> Result<Vec<Change>> {
        self.all("SELECT * FROM changes WHERE state = 'pending' ORDER BY id DESC", [], read_change)
    }

    /// The changes that follow from a merge, oldest first.
    pub fn parts_of(&self, change: i64) -> Result<Vec<Change>> {
        self.all("SELECT * FROM changes WHERE part_of = ? ORDER BY id", [change], read_change)
    }

    /// The paths that a change wrote, removed or moved files to.
    pub fn paths_changed(&self, change: i64) -> Result<Vec<PathBuf>> {
        let sql = "SELECT ifnull(destination, path) AS path FROM steps WHERE change = ?";
        self.all(sql, [change], |row| path_at(row, "path"))
    }

    pub fn steps(&self, change: i64) -> Result<Vec<Step>> {
        let sql = "SELECT path, destination, version,
                old.kind AS old_kind, old.mode AS old_mode, old.bytes AS old_bytes,
                new.kind AS new_kind, new.mode AS new_mode, new.bytes AS new_bytes
            FROM steps
            LEFT JOIN contents AS old ON old.id = before LEFT JOIN contents AS new ON new.id = after
            WHERE change = ? ORDER BY position";
        self.all(sql, [change], read_step)
    }

    pub fn set_change_state(&self, id: i64, state: ChangeState) -> Result<()> {
        self.execute("UPDATE changes SET state = ? WHERE id = ?", params![state.name(), id])
            .map(drop)
    }

    /// Leaves a change that could not be rolled back for the user to deal with.
    pub fn leave_pending(&self, id: i64) -> Result<()> {
        self.execute("UPDATE changes SET is_atomic = FALSE WHERE id = ?", [id]).map(drop)
    }

    pub fn delete_change(&self, id: i64) -> Result<()> {
        self.delete_changes("id = ?", [id])
    }

    /// Deletes the changes made in that period, except those that undoing a stored session needs.
    pub fn delete_changes_made(&self, times: Range<i64>) -> Result<()> {
        let condition = "made_at >= ? AND made_at < ? AND NOT EXISTS (SELECT 1 FROM writes WHERE change = changes.id)
            AND NOT EXISTS (SELECT 1 FROM merges JOIN writes ON folder = source WHERE merges.change = changes.id)";
        self.delete_changes(condition, [times.start, times.end])
    }

    pub fn time_of_last_change(&self) -> Result<Option<i64>> {
        self.one("SELECT made_at FROM changes ORDER BY id DESC", [], |row| row.get(0))
    }

    fn delete_changes(&self, condition: &str, values: impl Params) -> Result<()> {
        if self.execute(&format!("DELETE FROM changes WHERE {condition}"), values)? > 0 {
            let sql = "DELETE FROM contents
                WHERE NOT EXISTS (SELECT 1 FROM steps WHERE before = contents.id)
                AND NOT EXISTS (SELECT 1 FROM steps WHERE after = contents.id)";
            self.execute(sql, [])?;
        }
        Ok(())
    }

    fn add_content(&self, content: &Content) -> Result<Option<i64>> {
        let (kind, mode, bytes) = match content {
            Content::Absent => return Ok(None),
            Content::File { bytes, mode } => ("file", *mode, bytes.as_slice()),
            Content::Link(leads_to) => ("link", None, blob(leads_to)),
            Content::Folder => ("folder", None, &[][..]),
        };
        let heading = format!("{kind} {}\n", mode.map_or(-1, i64::from));
        let hash = Sha256::new().chain_update(heading).chain_update(bytes).finalize().to_vec();
        let sql = "INSERT OR IGNORE INTO contents VALUES (NULL, ?, ?, ?, ?)";
        self.execute(sql, params![hash, kind, mode, bytes])?;
        self.one("SELECT id FROM contents WHERE hash = ?", [hash], |row| row.get(0))
    }
}

fn read_change(row: &Row) -> rusqlite::Result<Change> {
    let state = match row.get_ref("state")?.as_str()? {
        "done" => ChangeState::Done,
        "undone" => ChangeState::Undone,
        _ => ChangeState::Pending,
    };
    let details = NewChange {
        roots: paths_at(row, "roots")?,
        connection: row.get("connection")?,
        caller: row.get("caller")?,
        operation_id: row.get("operation_id")?,
        request_hash: row.get("request_hash")?,
        summary: row.get("summary")?,
        reply: row.get("reply")?,
        undoes: row.get("undoes")?,
        made_at: row.get("made_at")?,
        is_atomic: row.get("is_atomic")?,
        part_of: row.get("part_of")?,
    };
    Ok(Change { id: row.get("id")?, state, details })
}

fn read_step(row: &Row) -> rusqlite::Result<Step> {
    let path = path_at(row, "path")?;
    Ok(match row.get::<_, Option<Vec<u8>>>("destination")? {
        Some(to) => {
            let version = row.get::<_, Option<i64>>("version")?.map(|it| Version(it as u64));
            Step::Move { from: path, to: path_from_bytes(&to), version }
        }
        None => Step::Replace {
            path,
            before: read_content(row, "old")?,
            after: read_content(row, "new")?,
        },
    })
}

fn read_content(row: &Row, side: &str) -> rusqlite::Result<Content> {
    let [kind, mode, bytes] = ["kind", "mode", "bytes"].map(|column| format!("{side}_{column}"));
    Ok(match row.get::<_, Option<String>>(&*kind)?.as_deref() {
        None => Content::Absent,
        Some("folder") => Content::Folder,
        Some("link") => Content::Link(path_at(row, &bytes)?),
        Some(_) => Content::File { bytes: row.get(&*bytes)?, mode: row.get(&*mode)? },
    })
}
