//! What belongs to Views: their HTML, saved state, model context and emulated `localStorage`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use porthole_protocol::limits::MAX_LOCAL_STORAGE_BYTES;
use rusqlite::{OptionalExtension, Row, params};
use serde_json::value::RawValue;

use super::calls::json;
use super::{Store, StoreError};

/// A View's resource as its server last gave it.
#[derive(Clone, Debug)]
pub(crate) struct StoredResource {
    pub(crate) identity: String,
    /// Of the HTML.
    pub(crate) digest: String,
    /// The resource's `_meta.ui`, as JSON.
    pub(crate) meta: String,
    pub(crate) html: Bytes,
}

/// One View's newest model context.
#[derive(Debug)]
pub(crate) struct StoredContext {
    pub(crate) id: i64,
    /// Names the App to the model.
    pub(crate) label: String,
    /// A JSON list of blocks, empty once withdrawn.
    pub(crate) content: String,
}

impl Store {
    pub(crate) async fn save_resource(
        &self,
        server: String,
        uri: String,
        new: StoredResource,
    ) -> Result<(), StoreError> {
        self.run(move |db| {
            db.execute(
                "INSERT OR REPLACE INTO resources SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE NOT EXISTS (
                     SELECT 1 FROM resources WHERE (server, uri, identity, digest, meta) = (?1, ?2, ?3, ?4, ?5))",
                params![server, uri, new.identity, new.digest, new.meta, &new.html[..]],
            )
            .map(drop)
        })
        .await
    }

    pub(crate) async fn resource(
        &self,
        server: String,
        uri: String,
    ) -> Result<Option<StoredResource>, StoreError> {
        self.run(move |db| {
            let query =
                "SELECT identity, digest, meta, html FROM resources WHERE server = ? AND uri = ?";
            db.query_row(query, [server, uri], |row| {
                let html = row.get::<_, Vec<u8>>(3)?.into();
                Ok(StoredResource {
                    identity: row.get(0)?,
                    digest: row.get(1)?,
                    meta: row.get(2)?,
                    html,
                })
            })
            .optional()
        })
        .await
    }

    pub(crate) async fn save_view_state(
        &self,
        session: String,
        call: String,
        state: Option<String>,
    ) -> Result<(), StoreError> {
        let query = "INSERT OR REPLACE INTO session_calls VALUES (?, ?, ?)";
        self.run(move |db| {
            db.prepare_cached(query)?.execute(params![session, call, state]).map(drop)
        })
        .await
    }

    pub(crate) async fn view_state(
        &self,
        session: String,
        call: String,
    ) -> Result<Option<Arc<RawValue>>, StoreError> {
        self.run(move |db| {
            db.prepare_cached("SELECT view_state FROM session_calls WHERE session = ? AND call = ? AND view_state NOT NULL")?
                .query_row([session, call], |row| json(row.get(0)?, 0))
                .optional()
        })
        .await
    }

    /// Replaces a View's model context. The value that it already has, or none for none, changes nothing.
    pub(crate) async fn save_context(
        &self,
        session: String,
        call: String,
        label: String,
        content: String,
    ) -> Result<(), StoreError> {
        self.run(move |db| {
            db.prepare_cached(
                "INSERT OR REPLACE INTO contexts (session, call, label, content) SELECT ?1, ?2, ?3, ?4
                 WHERE ?4 <> coalesce((SELECT content FROM contexts WHERE session = ?1 AND call = ?2), '[]')",
            )?
            .execute([session, call, label, content])
            .map(drop)
        })
        .await
    }

    pub(crate) async fn context(
        &self,
        session: String,
        call: String,
    ) -> Result<Option<StoredContext>, StoreError> {
        let query = "SELECT id, label, content FROM contexts WHERE session = ? AND call = ?";
        self.run(move |db| db.prepare_cached(query)?.query_row([session, call], context).optional())
            .await
    }

    pub(crate) async fn undelivered_contexts(
        &self,
        session: String,
    ) -> Result<Vec<StoredContext>, StoreError> {
        let query = "SELECT id, label, content FROM contexts WHERE session = ? AND NOT delivered ORDER BY id";
        self.run(move |db| db.prepare_cached(query)?.query_map([session], context)?.collect()).await
    }

    pub(crate) async fn sessions_with_undelivered_context(
        &self,
    ) -> Result<BTreeSet<String>, StoreError> {
        let query = "SELECT DISTINCT session FROM contexts WHERE NOT delivered";
        self.run(|db| db.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect()).await
    }

    pub(crate) async fn mark_delivered(&self, ids: Vec<i64>) -> Result<(), StoreError> {
        self.write(move |db| {
            ids.iter().try_for_each(|id| {
                db.execute("UPDATE contexts SET delivered = TRUE WHERE id = ?", [id]).map(drop)
            })
        })
        .await
    }

    pub(crate) async fn local_storage(
        &self,
        site: String,
    ) -> Result<BTreeMap<String, String>, StoreError> {
        let query = "SELECT key, value FROM local_storage WHERE site = ?";
        self.run(move |db| {
            db.prepare(query)?.query_map([site], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
        })
        .await
    }

    /// Sets the keys, or removes those without a value. Past the limit it changes nothing and gives false.
    pub(crate) async fn change_local_storage(
        &self,
        site: String,
        changes: Vec<(String, Option<String>)>,
    ) -> Result<bool, StoreError> {
        self.run(move |db| {
            let db = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            for (key, value) in changes {
                match value {
                    Some(value) => db.execute("REPLACE INTO local_storage VALUES (?, ?, ?)", [&site, &key, &value]),
                    None => db.execute("DELETE FROM local_storage WHERE site = ? AND key = ?", [&site, &key]),
                }?;
            }
            let query = "SELECT total(octet_length(key) + octet_length(value)) FROM local_storage WHERE site = ?";
            let bytes: f64 = db.query_row(query, [&site], |row| row.get(0))?;
            if bytes > MAX_LOCAL_STORAGE_BYTES as f64 { Ok(false) } else { db.commit().map(|()| true) }
        })
        .await
    }
}

fn context(row: &Row<'_>) -> rusqlite::Result<StoredContext> {
    Ok(StoredContext { id: row.get(0)?, label: row.get(1)?, content: row.get(2)? })
}
