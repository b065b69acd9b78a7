//! The SQLite database. Internal to Cairn: no public API.
//!
//! A [`Store`] is one handle on it, which many processes may have at once. All queries are methods
//! of a [`Transaction`], so that the caller decides what must happen together.

mod chats;
mod columns;
mod contents;
mod contexts;
mod events;
mod inbox;
mod interactions;
mod journal;
mod lessons;
mod oversight;
mod platform;
mod projects;
mod results;
mod rules;
mod runs;
mod sessions;
mod tokens;
mod trust;
mod worktrees;
mod writes;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use rusqlite::{Connection, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

pub use chats::{Chat, Exchange};
pub use contexts::{StoredContext, StoredView};
pub use events::StoredEvent;
pub use interactions::StoredInteraction;
pub use journal::{Change, ChangeState, NewChange};
pub use platform::private_file;
pub use results::StoredResult;
pub use sessions::{SessionFilter, SessionKeys};
pub use tokens::Token;
pub use writes::{StoredMerge, Write, WriteKind};

/// A released migration never changes: add another.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("../migrations/001-first.sql")),
    M::up(include_str!("../migrations/002-chats.sql")),
    M::up(include_str!("../migrations/003-sessions.sql")),
    M::up(include_str!("../migrations/004-runs.sql")),
    M::up(include_str!("../migrations/005-lessons.sql")),
    M::up(include_str!("../migrations/006-oversight.sql")),
    M::up(include_str!("../migrations/007-inbox.sql")),
    M::up(include_str!("../migrations/008-writes.sql")),
    M::up(include_str!("../migrations/009-rules.sql")),
    M::up(include_str!("../migrations/010-pages.sql")),
    M::up(include_str!("../migrations/011-chunks.sql")),
];
const FORMAT_LOCK: &str = "format";
/// How long another process may hold the database before a call gives up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the database {}: {cause}", path.display())]
    Open { path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("the database failed: {0}")]
    Query(rusqlite::Error),
}

pub struct Store {
    connection: Mutex<Connection>,
}

pub struct Transaction<'a>(rusqlite::Transaction<'a>);

impl Store {
    /// Creates the database, readable only by the user, or migrates it to the latest format.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = connect(path).map_err(|cause| Error::Open { path: path.into(), cause })?;
        Ok(Self { connection: Mutex::new(connection) })
    }

    /// While the file is open, no newer Cairn changes the format of the database at `path`.
    pub fn hold_format(path: &Path) -> io::Result<File> {
        let lock = platform::private_file(&path.with_extension(FORMAT_LOCK))?;
        lock.lock_shared()?;
        Ok(lock)
    }

    pub fn read<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Transaction) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.transact(TransactionBehavior::Deferred, "NORMAL", work)
    }

    /// No other process writes meanwhile. If `work` fails, none of it is stored.
    pub fn write<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Transaction) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.transact(TransactionBehavior::Immediate, "NORMAL", work)
    }

    /// Slower than [`Self::write`], but survives a power cut as well as a crash.
    pub fn write_durably<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Transaction) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.transact(TransactionBehavior::Immediate, "FULL", work)
    }

    /// Gives the room of deleted rows back to the file system.
    pub fn shrink(&self) -> Result<()> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let shrink = || {
            // A database from an earlier release has to be rewritten once.
            if !connection.pragma_query_value(None, "auto_vacuum", |row| row.get::<_, bool>(0))? {
                connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
            }
            connection.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        };
        shrink().map_err(Error::Query)
    }

    fn transact<T, E: From<Error>>(
        &self,
        behavior: TransactionBehavior,
        synchronous: &str,
        work: impl FnOnce(&Transaction) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        // A panic rolls its transaction back, so the connection is still sound.
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        connection.pragma_update(None, "synchronous", synchronous).map_err(Error::Query)?;
        let transaction = connection.transaction_with_behavior(behavior).map_err(Error::Query)?;
        let transaction = Transaction(transaction);
        let outcome = work(&transaction)?;
        transaction.0.commit().map_err(Error::Query)?;
        Ok(outcome)
    }
}

fn connect(
    path: &Path,
) -> std::result::Result<Connection, Box<dyn std::error::Error + Send + Sync>> {
    // SQLite does not wait for another process that is switching to WAL, so openers take turns.
    let open_lock = platform::private_file(&path.with_extension("lock"))?;
    open_lock.lock()?;
    // Closing any handle on an open database would drop this process's locks on it.
    if !path.exists() {
        platform::private_file(path)?;
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() as i64 {
        return Err(io::Error::other("a newer Cairn wrote it; upgrade this one").into());
    }
    connection.set_prepared_statement_cache_capacity(100);
    if version == 0 {
        connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    // Without recursive triggers, a row that another replaces would leave its content behind.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = ON;
        PRAGMA journal_size_limit = 16777216",
    )?;
    if version < MIGRATIONS.len() as i64 {
        let lock = platform::private_file(&path.with_extension(FORMAT_LOCK))?;
        lock.try_lock()
            .map_err(|_| "an older Cairn's engine is using it; run `cairn serve --stop`")?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    }
    Ok(connection)
}
