//! Running statements, and the form that paths take in columns.

use std::path::{Path, PathBuf};

use cairn_repo::path_from_bytes;
use rusqlite::{OptionalExtension, Params, Row};

use crate::{Error, Result, Transaction};

impl Transaction<'_> {
    /// Returns the number of rows changed.
    pub(crate) fn execute(&self, sql: &str, values: impl Params) -> Result<usize> {
        self.0.prepare_cached(sql).and_then(|mut it| it.execute(values)).map_err(Error::Query)
    }

    pub(crate) fn one<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let row = self.0.prepare_cached(sql).and_then(|mut it| it.query_row(values, read));
        row.optional().map_err(Error::Query)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let statement = self.0.prepare_cached(sql);
        statement.and_then(|mut it| it.query_map(values, read)?.collect()).map_err(Error::Query)
    }

    /// The first column of the first row.
    pub(crate) fn text(&self, sql: &str, values: impl Params) -> Result<Option<String>> {
        self.one(sql, values, |row| row.get(0))
    }

    /// The first column of every row.
    pub(crate) fn texts(&self, sql: &str, values: impl Params) -> Result<Vec<String>> {
        self.all(sql, values, |row| row.get(0))
    }
}

pub(crate) fn blob(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(crate) fn paths_blob(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().map(|path| blob(path)).collect::<Vec<_>>().join(&0)
}

pub(crate) fn path_at(row: &Row, column: &str) -> rusqlite::Result<PathBuf> {
    Ok(path_from_bytes(&row.get::<_, Vec<u8>>(column)?))
}

pub(crate) fn paths_at(row: &Row, column: &str) -> rusqlite::Result<Vec<PathBuf>> {
    Ok(row.get::<_, Vec<u8>>(column)?.split(|byte| *byte == 0).map(path_from_bytes).collect())
}
