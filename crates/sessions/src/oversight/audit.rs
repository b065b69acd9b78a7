//! The record of what was granted, and of each use of it. Entries are stored, so their serialised
//! form must stay readable.

use std::fmt;

use cairn_repo::{escape_controls, truncate};
use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::parse_all;
use crate::{Result, Sessions, session::now};

const MAX_DETAIL_BYTES: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub made_at: i64,
    /// A session's id, `the user` or `cairn`.
    pub actor: String,
    pub operation: String,
    pub target: Option<String>,
    /// For a link that another has made or ended, the overseer at its other end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overseer: Option<String>,
    /// The link or the scope that allowed the operation.
    pub basis: Option<String>,
    pub verdict: Verdict,
    pub detail: String,
    /// Why the operation was refused, or failed.
    pub reason: Option<String>,
    #[serde(skip)]
    id: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Granted,
    Refused,
    /// The operation was allowed, and could not be done.
    Failed,
}

impl Entry {
    /// `target` may be empty.
    pub fn of(actor: &str, operation: &str, target: &str, detail: impl Into<String>) -> Self {
        Self {
            made_at: now(),
            actor: actor.to_owned(),
            operation: operation.to_owned(),
            target: Some(truncate(target, 60).to_owned()).filter(|it| !it.is_empty()),
            detail: detail.into(),
            ..Self::default()
        }
    }

    /// Saving an entry again replaces what was stored before.
    pub(crate) fn save(&mut self, tx: &Transaction) -> Result<()> {
        for text in self.reason.iter_mut().chain([&mut self.detail]) {
            if text.len() > MAX_DETAIL_BYTES {
                *text = format!("{}…", truncate(text, MAX_DETAIL_BYTES - '…'.len_utf8()));
            }
        }
        let details = serde_json::to_string(self)?;
        self.id =
            Some(tx.save_audit_entry(self.id, &self.actor, self.target.as_deref(), &details)?);
        Ok(())
    }
}

impl Sessions {
    pub fn audit(&self, entry: &mut Entry) -> Result<()> {
        self.store.write(|tx| entry.save(tx))
    }

    /// Returns the last `count` entries, oldest first. `session` may be a prefix of an id, also of
    /// a deleted session.
    pub fn audit_log(&self, session: Option<&str>, count: u32) -> Result<Vec<Entry>> {
        let mut entries = parse_all(self.store.read(|tx| tx.audit_entries(session, count))?)?;
        entries.reverse();
        Ok(entries)
    }
}

/// An entry is one line, whatever a session has put in it.
impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::from_second(self.made_at).unwrap_or_default();
        let verdict = format!("{:?}", self.verdict).to_lowercase();
        let parts = [
            (" ", self.target.as_deref()),
            (", by ", self.basis.as_deref()),
            (": ", Some(self.detail.as_str()).filter(|it| !it.is_empty())),
            (" — ", self.reason.as_deref()),
        ];
        let rest: String =
            parts.iter().filter_map(|(lead, text)| Some(format!("{lead}{}", (*text)?))).collect();
        write!(
            out,
            "{}  {verdict:<7}  {:<8}  {}{}",
            time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T"),
            self.actor,
            self.operation,
            escape_controls(&rest, &[])
        )
    }
}
