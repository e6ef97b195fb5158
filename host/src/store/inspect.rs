//! A look at the store that changes nothing, for `porthole doctor`.

use rusqlite::{Connection, OpenFlags};

use super::{FILE_NAME, MIGRATIONS, StoreError};
use crate::config::StateDir;

/// Whether this release could use the store. It is not migrated, since an older one may still run.
pub fn inspect(state: &StateDir) -> Result<(), StoreError> {
    let path = state.path().join(FILE_NAME);
    if !path.exists() {
        return Ok(());
    }
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize > MIGRATIONS.len() {
        return Err(StoreError::Newer(version));
    }
    let verdict: String = db.pragma_query_value(None, "quick_check", |row| row.get(0))?;
    if verdict == "ok" { Ok(()) } else { Err(StoreError::Failed(verdict)) }
}
