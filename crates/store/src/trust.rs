//! The content of a project's own files that the user has accepted.

use std::path::Path;

use rusqlite::params;

use crate::{Result, Transaction, columns::blob};

impl Transaction<'_> {
    pub fn trusted_hash(&self, path: &Path) -> Result<Option<String>> {
        self.text("SELECT hash FROM trusted WHERE path = ?", [blob(path)])
    }

    pub fn set_trusted_hash(&self, path: &Path, hash: Option<&str>) -> Result<()> {
        match hash {
            Some(hash) => self
                .execute("INSERT OR REPLACE INTO trusted VALUES (?, ?)", params![blob(path), hash]),
            None => self.execute("DELETE FROM trusted WHERE path = ?", [blob(path)]),
        }
        .map(drop)
    }
}
