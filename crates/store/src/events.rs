//! A session's events, and the search through their words.

use std::ops::ControlFlow;

use rusqlite::{Row, params, params_from_iter};

use crate::{Error, Result, SessionFilter, Transaction, sessions::SESSION_FILTER};

/// More trigrams would only slow a search: what the index finds is checked anyway.
const MAX_TRIGRAMS: usize = 40;

#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub id: i64,
    pub made_at: i64,
    pub body: String,
}

impl Transaction<'_> {
    /// Stores an event, indexes it under `words`, and returns its id.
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

    /// Calls `visit` with each logged or waiting event that has `text`, of one session or of all.
    pub fn visit_events_with(
        &self,
        text: &str,
        session: Option<&str>,
        visit: &mut dyn FnMut(&str),
    ) -> Result<()> {
        let condition = if session.is_some() { "session = ?2" } else { "?2 IS NULL" };
        for table in ["events", "inbox"] {
            let sql = format!("SELECT body FROM {table} WHERE {condition} AND instr(body, ?1)");
            self.all(&sql, params![text, session], |row| {
                visit(&row.get::<_, String>(0)?);
                Ok(())
            })?;
        }
        Ok(())
    }

    pub fn events(&self, session: &str, after: i64, count: u32) -> Result<Vec<StoredEvent>> {
        let sql = "SELECT * FROM events WHERE session = ? AND id > ? ORDER BY id LIMIT ?";
        self.all(sql, params![session, after, count], read_event)
    }

    /// The last `count` events before `before`, in order. `kinds`, a JSON list, filters them.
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

    /// The id of a session's last event or last checkpoint, or 0 if there is none.
    pub fn last_event(&self, session: &str, only_checkpoints: bool) -> Result<i64> {
        let sql = "SELECT id FROM events WHERE session = ? AND is_checkpoint >= ? ORDER BY id DESC";
        Ok(self.one(sql, params![session, only_checkpoints], |row| row.get(0))?.unwrap_or_default())
    }

    /// Calls `visit` with each event that may have all of `words`, and its session, newest first.
    pub fn search_events(
        &self,
        among: &SessionFilter,
        words: &[String],
        mut visit: impl FnMut(String, StoredEvent) -> ControlFlow<()>,
    ) -> Result<()> {
        let Some(query) = self.query_for(words)? else { return Ok(()) };
        let (source, condition) = if query.is_empty() {
            ("events", "?6 = '' ORDER BY events.id DESC")
        } else {
            (
                "event_words CROSS JOIN events ON events.id = event_words.rowid",
                "event_words MATCH ?6 ORDER BY event_words.rowid DESC",
            )
        };
        let sql = format!(
            "SELECT events.* FROM {source} CROSS JOIN sessions ON sessions.id = events.session WHERE {SESSION_FILTER} AND {condition}"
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

    /// The full-text query. It is empty if the index cannot help, and `None` if nothing can match.
    fn query_for(&self, words: &[String]) -> Result<Option<String>> {
        let quoted = |trigram: &String| format!("\"{}\"", trigram.replace('"', "\"\""));
        let trigrams = words.iter().flat_map(|word| {
            let letters: Vec<char> = word.chars().collect();
            letters.windows(3).map(String::from_iter).collect::<Vec<_>>()
        });
        let all: Vec<String> = trigrams.take(MAX_TRIGRAMS).map(|it| quoted(&it)).collect();
        let short = match words.first() {
            Some(word) if all.is_empty() => word,
            _ => return Ok(Some(all.join(" "))),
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
}

fn read_event(row: &Row) -> rusqlite::Result<StoredEvent> {
    Ok(StoredEvent { id: row.get("id")?, made_at: row.get("made_at")?, body: row.get("body")? })
}
