//! Tool calls that have a View, and the sessions that refer to them.

use std::sync::Arc;

use porthole_protocol::api::Outcome;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::value::RawValue;

use super::{Store, StoreError};

/// One finished call.
#[derive(Clone, Debug)]
pub(crate) struct StoredCall {
    pub(crate) id: String,
    pub(crate) server: String,
    pub(crate) tool: String,
    pub(crate) view_uri: String,
    pub(crate) input: Arc<RawValue>,
    pub(crate) outcome: Outcome,
}

impl Store {
    /// Saves a call for `session`. A call that is already there stays as it is.
    pub(crate) async fn save_call(
        &self,
        session: String,
        call: StoredCall,
    ) -> Result<(), StoreError> {
        self.write(move |db| {
            let (result, failure) = match &call.outcome {
                Outcome::Result(result) => (Some(result.get()), None),
                Outcome::Cancelled(reason) => (None, Some(reason)),
            };
            db.prepare_cached(
                "INSERT INTO calls (id, server, tool, view_uri, input, result, failure)
                 VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            )?
            .execute(params![
                call.id,
                call.server,
                call.tool,
                call.view_uri,
                call.input.get(),
                result,
                failure
            ])?;
            refer(db, &session, &call.id)
        })
        .await
    }

    /// Reads a call, and notes that `session` refers to it.
    pub(crate) async fn call(
        &self,
        session: String,
        id: String,
    ) -> Result<Option<StoredCall>, StoreError> {
        self.run(move |db| {
            let call = db
                .prepare_cached(
                    "SELECT server, tool, view_uri, input, result, failure FROM calls WHERE id = ?",
                )?
                .query_row([&id], |row| {
                    let outcome = match row.get(4)? {
                        Some(result) => Outcome::Result(json(result, 4)?),
                        None => Outcome::Cancelled(row.get(5)?),
                    };
                    let (server, tool, view_uri) = (row.get(0)?, row.get(1)?, row.get(2)?);
                    Ok(StoredCall {
                        id: id.clone(),
                        server,
                        tool,
                        view_uri,
                        input: json(row.get(3)?, 3)?,
                        outcome,
                    })
                })
                .optional()?;
            // A full disk must not keep a stored App from showing.
            if call.is_some()
                && let Err(error) = refer(db, &session, &id)
            {
                tracing::warn!("could not note that session {session} shows result {id}: {error}");
            }
            Ok(call)
        })
        .await
    }

    /// Gives `child` the calls of `parent`, with copies of their View state and model context.
    pub(crate) async fn fork(&self, parent: String, child: String) -> Result<(), StoreError> {
        self.write(move |db| {
            db.execute(
                "INSERT OR IGNORE INTO session_calls SELECT ?2, call, view_state FROM session_calls WHERE session = ?1",
                [&parent, &child],
            )?;
            db.execute(
                "INSERT OR IGNORE INTO contexts (session, call, label, delivered, content)
                 SELECT ?2, call, label, delivered, content FROM contexts WHERE session = ?1",
                [&parent, &child],
            )
            .map(drop)
        })
        .await
    }
}

fn refer(db: &Connection, session: &str, call: &str) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO session_calls (session, call) VALUES (?, ?)")?
        .execute([session, call])
        .map(drop)
}

pub(super) fn json(text: String, column: usize) -> rusqlite::Result<Arc<RawValue>> {
    RawValue::from_string(text).map(Arc::from).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}
