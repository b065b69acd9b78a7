//! A session's events, the messages on their way to it, and what it waits for.

use std::ops::ControlFlow;

use rusqlite::{Row, params, params_from_iter};

use crate::{Among, Error, Result, Transaction, sessions::AMONG};

/// More would only slow a search: what the index finds is checked anyway.
const MAX_TRIGRAMS: usize = 40;

#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub id: i64,
    pub made_at: i64,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct StoredInteraction {
    pub id: String,
    pub session: String,
    pub tool: String,
    pub request: String,
    pub answer: Option<String>,
}

impl Transaction<'_> {
    /// It can be found by `words`.
    pub fn add_event(
        &self,
        session: &str,
        time: i64,
        is_checkpoint: bool,
        body: &str,
        words: &str,
    ) -> Result<i64> {
        let sql = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?)";
        self.execute(sql, params![session, time, is_checkpoint, body])?;
        let id = self.0.last_insert_rowid();
        if !words.is_empty() {
            self.execute(
                // With the padding, even its last letter starts a trigram.
                "INSERT INTO event_words (rowid, text) VALUES (?, ? || '  ')",
                params![id, words],
            )?;
        }
        Ok(id)
    }

    pub fn events(&self, session: &str, after: i64, count: u32) -> Result<Vec<StoredEvent>> {
        let sql = "SELECT * FROM events WHERE session = ? AND id > ? ORDER BY id LIMIT ?";
        self.all(sql, params![session, after, count], read_event)
    }

    /// The last so many before that one, in order. With `kinds`, a JSON list, only those of them.
    pub fn events_before(
        &self,
        session: &str,
        before: i64,
        count: u32,
        kinds: Option<&str>,
    ) -> Result<Vec<StoredEvent>> {
        let sql = "SELECT * FROM (SELECT * FROM events WHERE session = ?1 AND id < ?2
            AND (?4 IS NULL OR body ->> 'kind' IN (SELECT value FROM json_each(?4)))
            ORDER BY id DESC LIMIT ?3) ORDER BY id";
        self.all(sql, params![session, before, count, kinds], read_event)
    }

    /// The id of its last event, or of its last checkpoint. 0 if there is none.
    pub fn last_event(&self, session: &str, only_checkpoints: bool) -> Result<i64> {
        let sql = "SELECT id FROM events WHERE session = ? AND is_checkpoint >= ? ORDER BY id DESC";
        Ok(self.one(sql, params![session, only_checkpoints], |row| row.get(0))?.unwrap_or_default())
    }

    /// Shows `visit` the events that may have all of `words`, each with its session, newest first.
    pub fn search_events(
        &self,
        among: &Among,
        words: &[String],
        mut visit: impl FnMut(String, StoredEvent) -> ControlFlow<()>,
    ) -> Result<()> {
        let Some(query) = self.query_for(words)? else { return Ok(()) };
        let (source, condition) = match query.is_empty() {
            true => ("events", "?6 = '' ORDER BY events.id DESC"),
            false => (
                "event_words CROSS JOIN events ON events.id = event_words.rowid",
                "event_words MATCH ?6 ORDER BY event_words.rowid DESC",
            ),
        };
        let sql = format!(
            "SELECT events.* FROM {source} CROSS JOIN sessions ON sessions.id = events.session WHERE {AMONG} AND {condition}"
        );
        let mut search = || {
            let mut statement = self.0.prepare_cached(&sql)?;
            let mut rows = statement.query(params_from_iter(among.values(query.clone())))?;
            while let Some(row) = rows.next()? {
                if visit(row.get("session")?, read_event(row)?).is_break() {
                    break;
                }
            }
            Ok(())
        };
        search().map_err(Error::Query)
    }

    /// Empty if the index cannot help, and `None` if no event has the words.
    fn query_for(&self, words: &[String]) -> Result<Option<String>> {
        let quoted = |trigram: &String| format!("\"{}\"", trigram.replace('"', "\"\""));
        let trigrams = words.iter().flat_map(|word| {
            let letters: Vec<char> = word.chars().collect();
            letters.windows(3).map(String::from_iter).collect::<Vec<_>>()
        });
        let all: Vec<String> = trigrams.take(MAX_TRIGRAMS).map(|it| quoted(&it)).collect();
        let Some(short) = words.first().filter(|_| all.is_empty()) else {
            return Ok(Some(all.join(" ")));
        };
        // A shorter word is the start of some trigram. If it starts many, a scan soon finds it.
        let sql = "SELECT term FROM event_trigrams WHERE term >= ?1 AND term < ?1 || char(1114111) LIMIT ?2";
        let any: Vec<String> =
            self.all(sql, params![short, MAX_TRIGRAMS as u32], |row| Ok(quoted(&row.get(0)?)))?;
        Ok(match any.len() {
            0 => None,
            MAX_TRIGRAMS => Some(String::new()),
            _ => Some(any.join(" OR ")),
        })
    }

    pub fn add_to_inbox(&self, session: &str, steers: bool, body: &str) -> Result<()> {
        self.execute("INSERT INTO inbox VALUES (NULL, ?, ?, ?)", params![session, steers, body])
            .map(drop)
    }

    /// Oldest first.
    pub fn inbox(&self, session: &str, only_steering: bool) -> Result<Vec<String>> {
        let sql = "SELECT body FROM inbox WHERE session = ? AND steers >= ? ORDER BY id";
        self.all(sql, params![session, only_steering], |row| row.get(0))
    }

    /// Of every session: the row, the session and the body.
    pub fn all_queued(&self) -> Result<Vec<(i64, String, String)>> {
        self.all("SELECT id, session, body FROM inbox ORDER BY id", [], |row| row.try_into())
    }

    pub fn unqueue(&self, row: i64) -> Result<()> {
        self.execute("DELETE FROM inbox WHERE id = ?", [row]).map(drop)
    }

    pub fn clear_inbox(&self, session: &str, only_steering: bool) -> Result<()> {
        self.execute(
            "DELETE FROM inbox WHERE session = ? AND steers >= ?",
            params![session, only_steering],
        )
        .map(drop)
    }

    pub fn save_interaction(&self, interaction: &StoredInteraction) -> Result<()> {
        let StoredInteraction { id, session, tool, request, answer } = interaction;
        let sql = "INSERT INTO interactions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET answer = ?5";
        self.execute(sql, params![id, session, tool, request, answer]).map(drop)
    }

    /// Those of a session and of all below it, oldest first.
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

fn read_event(row: &Row) -> rusqlite::Result<StoredEvent> {
    Ok(StoredEvent { id: row.get("id")?, made_at: row.get("made_at")?, body: row.get("body")? })
}
