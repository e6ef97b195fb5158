//! The store's size, and deletion at the user's request. Nothing else deletes results.

use serde::{Deserialize, Serialize};

use super::{Store, StoreError};

/// What the store holds.
#[derive(Debug, Serialize)]
pub struct Usage {
    /// The size of the database.
    pub bytes: i64,
    /// How many results.
    pub results: i64,
    /// The sessions that hold most, largest first.
    pub sessions: Vec<SessionUsage>,
}

/// One session's share. A result that a fork shares counts for both.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionUsage {
    /// The session's id.
    pub session: String,
    /// How many results.
    pub results: i64,
    /// Their input and result bytes.
    pub bytes: i64,
    /// The time of the newest, in seconds since 1970.
    pub last_at: i64,
}

/// What to delete.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Deletion {
    /// One session's results, but for those that another session refers to.
    Session(String),
    /// Every result older than this many days.
    OlderThanDays(u32),
}

const LISTED_SESSIONS: i64 = 200;

impl Store {
    pub(crate) async fn usage(&self) -> Result<Usage, StoreError> {
        self.run(|db| {
            let sessions = db
                .prepare(
                    "SELECT session, count(*), sum(octet_length(input) + coalesce(octet_length(result), 0)), max(created_at)
                     FROM session_calls JOIN calls ON id = call GROUP BY session ORDER BY 3 DESC LIMIT ?",
                )?
                .query_map([LISTED_SESSIONS], |row| {
                    Ok(SessionUsage { session: row.get(0)?, results: row.get(1)?, bytes: row.get(2)?, last_at: row.get(3)? })
                })?
                .collect::<Result<_, _>>()?;
            let query = "SELECT page_count * page_size, (SELECT count(*) FROM calls) FROM pragma_page_count, pragma_page_size";
            db.query_row(query, [], |row| Ok(Usage { bytes: row.get(0)?, results: row.get(1)?, sessions }))
        })
        .await
    }

    /// Gives how many results went.
    pub(crate) async fn delete(&self, deletion: Deletion) -> Result<usize, StoreError> {
        let deleted = self.write(move |db| {
            match deletion {
                Deletion::Session(session) => db.execute("DELETE FROM session_calls WHERE session = ?", [session]),
                Deletion::OlderThanDays(days) => db.execute(
                    "DELETE FROM session_calls WHERE call IN (SELECT id FROM calls WHERE created_at <= unixepoch() - ? * 86400)",
                    [days],
                ),
            }?;
            let deleted = db.execute("DELETE FROM calls WHERE id NOT IN (SELECT call FROM session_calls)", [])?;
            db.execute_batch(
                "DELETE FROM contexts WHERE (session, call) NOT IN (SELECT session, call FROM session_calls);
                 DELETE FROM resources WHERE (server, uri) NOT IN (SELECT server, view_uri FROM calls);",
            )?;
            Ok(deleted)
        });
        let deleted = deleted.await?;
        self.run(|db| {
            // Each row of this pragma frees one page.
            db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        })
        .await?;
        Ok(deleted)
    }
}
