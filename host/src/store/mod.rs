//! What must outlive the process and stay out of dsh's log: one SQLite file in the state folder.

mod calls;
mod grants;
mod inspect;
mod usage;
mod views;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::Mutex;

pub(crate) use self::calls::StoredCall;
pub use self::grants::Consent;
pub use self::inspect::inspect;
pub use self::usage::{Deletion, SessionUsage, Usage};
pub(crate) use self::views::{StoredContext, StoredResource};
use crate::config::StateDir;

/// The store's name in the state folder.
pub const FILE_NAME: &str = "store.sqlite";

/// Entry `n` takes a store from version `n` to `n + 1`. A released entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];

/// How long a write waits for another process that shares the home.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// A handle to the store. Operations run in order, and a write is durable when it returns.
///
/// A store that cannot be opened fails every operation with the cause, so tools still give text results.
#[derive(Clone)]
pub struct Store(Result<Arc<Mutex<Connection>>, StoreError>);

/// Why the store could not do something.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// A later Porthole wrote it.
    #[error("the store has version {0}, and this Porthole reads up to {max}; upgrade Porthole", max = MIGRATIONS.len())]
    Newer(u32),
    /// SQLite or the disk failed.
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Store {
    /// Opens the store, creating or migrating it as needed.
    pub fn open(state: &StateDir) -> Self {
        // SQLite does not wait for another process while it switches a new file to WAL.
        let opened = state
            .lock("store")
            .map_err(|error| StoreError::Failed(error.to_string()))
            .and_then(|_lock| connect(&state.path().join(FILE_NAME)));
        Self(opened.map(|connection| Arc::new(Mutex::new(connection))))
    }

    /// Why the store could not be opened, if it could not.
    pub fn problem(&self) -> Option<&StoreError> {
        self.0.as_ref().err()
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut connection = self.0.clone()?.lock_owned().await;
        let done = tokio::task::spawn_blocking(move || job(&mut connection)).await;
        Ok(done.map_err(|error| StoreError::Failed(error.to_string()))??)
    }

    async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(|connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = job(&transaction)?;
            transaction.commit().map(|()| value)
        })
        .await
    }
}

fn connect(path: &Path) -> Result<Connection, StoreError> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize > MIGRATIONS.len() {
        return Err(StoreError::Newer(version));
    }
    connection.execute_batch(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA cache_size = -512; PRAGMA journal_size_limit = 8388608;",
    )?;
    for (next, migration) in (1u32..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(connection)
}

#[cfg(test)]
mod tests;
