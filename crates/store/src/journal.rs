//! Changes to files, with all that is needed to take them back.

use std::{ops::Range, path::PathBuf};

use cairn_repo::{Step, Version, path_from_bytes};
use rusqlite::{Row, params};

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
        let read = |row: &Row| {
            let to = row.get::<_, Option<Vec<u8>>>("destination")?.map(|it| path_from_bytes(&it));
            let version = row.get::<_, Option<i64>>("version")?.map(|it| Version(it as u64));
            Ok((path_at(row, "path")?, to, version, row.get("before")?, row.get("after")?))
        };
        let rows =
            self.all("SELECT * FROM steps WHERE change = ? ORDER BY position", [change], read)?;
        let step = |(path, to, version, before, after)| {
            Ok(match to {
                Some(to) => Step::Move { from: path, to, version },
                None => Step::Replace {
                    path,
                    before: self.content(before)?,
                    after: self.content(after)?,
                },
            })
        };
        rows.into_iter().map(step).collect()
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
        self.execute("DELETE FROM changes WHERE id = ?", [id]).map(drop)
    }

    /// Deletes the changes made in that period, except those that undoing a stored session needs.
    pub fn delete_changes_made(&self, times: Range<i64>) -> Result<()> {
        let sql = "DELETE FROM changes WHERE made_at >= ? AND made_at < ? AND NOT EXISTS (SELECT 1 FROM writes WHERE change = changes.id)
            AND NOT EXISTS (SELECT 1 FROM merges JOIN writes ON folder = source WHERE merges.change = changes.id)";
        self.execute(sql, [times.start, times.end]).map(drop)
    }

    pub fn time_of_last_change(&self) -> Result<Option<i64>> {
        self.one("SELECT made_at FROM changes ORDER BY id DESC", [], |row| row.get(0))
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
