//! Finds the call that a page means: still running, in the store, or in an old session's log.

use std::sync::Arc;

use porthole_protocol::api::Outcome;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::calls::{Call, CallKey};
use super::{Apps, Error, META_KIND, View};
use crate::store::StoredCall;

/// The `kind` under which the plugin that Porthole replaces logged whole results.
const LEGACY_META_KIND: &str = "dsh/mcp-app";

/// The parameters of `view/logged`.
#[derive(Deserialize)]
pub(crate) struct SettleView {
    call: PageCall,
}

/// A tool call as a page knows it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PageCall {
    pub(super) session: String,
    id: String,
    /// The tool's public name.
    pub(super) tool: String,
    /// Where in the session's log the call began.
    since: f64,
    /// The arguments' JSON text.
    arguments: String,
    /// Whether the log has the call's end.
    logged: bool,
    /// The logged result's meta, unless dsh did not keep the result.
    meta: Option<Meta>,
    /// Use the specification's literal CSP.
    pub(super) literal: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    kind: String,
    r#ref: String,
    server_name: String,
    public_tool_name: String,
    resource_uri: String,
    result: Option<Arc<RawValue>>,
}

/// A call, and the tool and View that it belongs to.
#[derive(Clone)]
pub(super) struct Located {
    pub(super) call: Call,
    pub(super) server: String,
    pub(super) tool: String,
    pub(super) view_uri: String,
}

impl Located {
    pub(super) fn new(call: Call, stored: &StoredCall) -> Self {
        let StoredCall { server, tool, view_uri, .. } = stored.clone();
        Self { call, server, tool, view_uri }
    }
}

impl Apps {
    pub(super) async fn locate(&self, known: &PageCall) -> Result<Located, Error> {
        match &known.meta {
            Some(meta) if meta.kind == META_KIND => {
                return self.replay(known, meta.r#ref.clone()).await;
            }
            Some(meta) if meta.kind == LEGACY_META_KIND => {
                return self.replay(known, self.import_legacy(known, meta).await?).await;
            }
            _ => {}
        }
        let (server, tool) = self.find_tool(&known.tool).await?;
        let view_uri = tool
            .view_uri
            .clone()
            .ok_or_else(|| Error::Refused(format!("the tool {} has no View", known.tool)))?;
        let key = CallKey { session: known.session.clone(), id: known.id.clone() };
        let logged =
            if known.logged { Some(None) } else { self.0.calls.lock().logged(&key, known.since) };
        let call = match logged {
            Some(Some(reference)) => return self.replay(known, reference).await,
            Some(None) => {
                let cancelled = Call::default();
                cancelled.release(None);
                cancelled
            }
            None => self.0.calls.lock().join(key, &known.tool),
        };
        Ok(Located {
            call,
            server: server.config.name.to_string(),
            tool: tool.name.clone(),
            view_uri,
        })
    }

    /// The page saw dsh log the call. That is news only if this process did not, as after a restart.
    pub(crate) async fn settle_view(
        &self,
        view: &View,
        settle: SettleView,
    ) -> Result<Value, Error> {
        let reference =
            settle.call.meta.filter(|meta| meta.kind == META_KIND).map(|meta| meta.r#ref);
        if !view.call.release(reference.as_deref()) {
            let stored = self.stored_call(&view.session, reference.unwrap_or_default()).await?;
            if stored.server != view.server {
                return Err(Error::Refused("that result is another server's".into()));
            }
            view.call.replay(stored);
        }
        Ok(json!({}))
    }

    async fn replay(&self, known: &PageCall, reference: String) -> Result<Located, Error> {
        let stored = self.stored_call(&known.session, reference).await?;
        let located = Located::new(Call::default(), &stored);
        located.call.replay(stored);
        Ok(located)
    }

    async fn stored_call(&self, session: &str, reference: String) -> Result<StoredCall, Error> {
        let stored = self.0.store.call(session.into(), reference).await?;
        stored.ok_or_else(|| {
            Error::Refused(
                "this result is not in the store: it was deleted, or made on another machine"
                    .into(),
            )
        })
    }

    /// Copies a result from dsh's log into the store, where it can have state, and gives its reference.
    async fn import_legacy(&self, known: &PageCall, meta: &Meta) -> Result<String, Error> {
        let result = meta
            .result
            .clone()
            .ok_or_else(|| Error::Invalid("the logged meta has no result".into()))?;
        let id = hex::encode(Sha256::digest(format!("{} {} {result}", known.id, known.since)));
        let tool = self.find_tool(&meta.public_tool_name).await;
        let call = StoredCall {
            id: id.clone(),
            server: meta.server_name.clone(),
            tool: tool
                .map_or_else(|_| meta.public_tool_name.clone(), |(_, tool)| tool.name.clone()),
            view_uri: meta.resource_uri.clone(),
            input: serde_json::from_str(if known.arguments.is_empty() {
                "{}"
            } else {
                &known.arguments
            })?,
            outcome: Outcome::Result(result),
        };
        self.0.store.save_call(known.session.clone(), call).await?;
        Ok(id)
    }
}
