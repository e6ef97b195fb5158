//! Lasting decisions: the user's consents, the tools that dsh guards, and each profile's key and port.

use std::collections::HashSet;

use rusqlite::params;
use serde::Serialize;

use super::{Store, StoreError};

/// One "Always allow".
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Consent {
    /// The server's name.
    pub server: String,
    /// The server's name together with its command or URL, as a digest.
    pub identity: String,
    /// What is allowed.
    pub kind: String,
    /// When, in seconds since 1970.
    pub granted_at: i64,
}

impl Store {
    pub(crate) async fn grant(
        &self,
        identity: String,
        kind: &'static str,
        server: String,
    ) -> Result<(), StoreError> {
        let query = "INSERT OR IGNORE INTO consents (identity, kind, server) VALUES (?, ?, ?)";
        self.run(move |db| db.execute(query, params![identity, kind, server]).map(drop)).await
    }

    pub(crate) async fn is_granted(
        &self,
        identity: String,
        kind: &'static str,
    ) -> Result<bool, StoreError> {
        let query = "SELECT 1 FROM consents WHERE identity = ? AND kind = ?";
        self.run(move |db| db.prepare_cached(query)?.exists(params![identity, kind])).await
    }

    pub(crate) async fn revoke(&self, identity: String, kind: String) -> Result<(), StoreError> {
        let query = "DELETE FROM consents WHERE identity = ? AND kind = ?";
        self.run(move |db| db.execute(query, [identity, kind]).map(drop)).await
    }

    pub(crate) async fn consents(&self) -> Result<Vec<Consent>, StoreError> {
        self.run(|db| {
            db.prepare(
                "SELECT server, identity, kind, granted_at FROM consents ORDER BY server, kind",
            )?
            .query_map([], |row| {
                Ok(Consent {
                    server: row.get(0)?,
                    identity: row.get(1)?,
                    kind: row.get(2)?,
                    granted_at: row.get(3)?,
                })
            })?
            .collect()
        })
        .await
    }

    pub(crate) async fn guard_tool(&self, name: String) -> Result<(), StoreError> {
        self.run(move |db| {
            db.execute("INSERT OR IGNORE INTO guarded_tools VALUES (?)", [name]).map(drop)
        })
        .await
    }

    pub(crate) async fn guarded_tools(&self) -> Result<HashSet<String>, StoreError> {
        self.run(|db| {
            db.prepare("SELECT name FROM guarded_tools")?.query_map([], |row| row.get(0))?.collect()
        })
        .await
    }

    /// A profile's sandbox key and port. A new profile gets `new_key` and no port.
    pub(crate) async fn profile(
        &self,
        name: String,
        new_key: Vec<u8>,
    ) -> Result<(Vec<u8>, Option<u16>), StoreError> {
        self.run(move |db| {
            db.execute(
                "INSERT OR IGNORE INTO profiles (name, key) VALUES (?, ?)",
                params![name, new_key],
            )?;
            db.query_row("SELECT key, port FROM profiles WHERE name = ?", [name], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })
        })
        .await
    }

    /// Keeps `port` for a profile that has none yet.
    pub(crate) async fn keep_port(&self, name: String, port: u16) -> Result<(), StoreError> {
        let query = "UPDATE profiles SET port = ? WHERE name = ? AND port IS NULL";
        self.run(move |db| db.execute(query, params![port, name]).map(drop)).await
    }
}
