//! Chats with the Oracle: each question, and every model's answer to it.

use std::path::PathBuf;

use rusqlite::{Row, params};

use crate::{
    Result, Transaction,
    columns::{paths_at, paths_blob},
};

const SELECT_CHATS: &str =
    "SELECT chats.*, roots, used_at, (SELECT count(*) FROM questions WHERE chat = chats.id) AS turns
    FROM chats JOIN contexts USING (id)";

/// The chats on the roots `?1`, and those on one folder whose path starts with `?2`.
const ON_ROOTS: &str =
    "(roots = ?1 OR substr(roots, 1, length(?2)) = ?2 AND instr(roots, x'00') = 0)";

#[derive(Clone, Debug)]
pub struct Chat {
    pub id: String,
    pub roots: Vec<PathBuf>,
    pub title: String,
    /// The models that answer, as JSON.
    pub roster: String,
    pub turns: u32,
    pub used_at: i64,
}

#[derive(Debug)]
pub struct Exchange {
    pub question: String,
    /// What went with the question, as JSON.
    pub sent: Option<String>,
    /// The answers as JSON, in the roster's order. A model that a crash interrupted has none.
    pub answers: Vec<String>,
}

impl Transaction<'_> {
    /// The chat's context must exist. The chat becomes the latest chat of `asked_from`.
    pub fn save_chat(
        &self,
        id: &str,
        title: &str,
        roster: &str,
        asked_from: Option<&str>,
    ) -> Result<()> {
        self.execute("UPDATE chats SET asked_from = NULL WHERE asked_from = ?", [asked_from])?;
        let sql = "INSERT INTO chats VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET roster = ?3, asked_from = coalesce(?4, asked_from)";
        self.execute(sql, params![id, title, roster, asked_from]).map(drop)
    }

    pub fn latest_chat(&self, asked_from: &str) -> Result<Option<Chat>> {
        self.one(&format!("{SELECT_CHATS} WHERE asked_from = ?"), [asked_from], read_chat)
    }

    /// The chats on these roots whose ids start with `start`, the last used first. With `below`, also
    /// those on the subfolders of a single root.
    pub fn chats(
        &self,
        roots: &[PathBuf],
        below: bool,
        start: &str,
        count: u32,
    ) -> Result<Vec<Chat>> {
        let sql = format!(
            "{SELECT_CHATS} WHERE {ON_ROOTS} AND id >= ?3 AND id < ?3 || '~'
            ORDER BY used_at DESC, chats.rowid DESC LIMIT ?4"
        );
        let prefix = match roots {
            [root] if below => Some(paths_blob(&[root.join("")])),
            _ => None,
        };
        self.all(&sql, params![paths_blob(roots), prefix, start, count], read_chat)
    }

    /// Returns the question's id.
    pub fn add_question(&self, chat: &str, text: &str, sent: &str, time: i64) -> Result<i64> {
        self.execute(
            "INSERT INTO questions VALUES (NULL, ?, ?, ?, ?)",
            params![chat, text, time, sent],
        )?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn save_answer(&self, question: i64, position: u32, answer: &str) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO answers VALUES (?, ?, ?)",
            params![question, position, answer],
        )
        .map(drop)
    }

    /// A chat's questions with their answers, oldest first.
    pub fn exchanges(&self, chat: &str) -> Result<Vec<Exchange>> {
        let sql = "SELECT id, text, sent FROM questions WHERE chat = ? ORDER BY id";
        let questions: Vec<(i64, String, Option<String>)> =
            self.all(sql, [chat], |row| row.try_into())?;
        let exchange = |(id, question, sent)| {
            let sql = "SELECT answer FROM answers WHERE question = ? ORDER BY position";
            Ok(Exchange { question, sent, answers: self.texts(sql, [id])? })
        };
        questions.into_iter().map(exchange).collect()
    }
}

fn read_chat(row: &Row) -> rusqlite::Result<Chat> {
    Ok(Chat {
        id: row.get("id")?,
        roots: paths_at(row, "roots")?,
        title: row.get("title")?,
        roster: row.get("roster")?,
        turns: row.get("turns")?,
        used_at: row.get("used_at")?,
    })
}
