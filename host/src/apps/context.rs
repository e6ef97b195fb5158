//! `ui/update-model-context`: what each View last told the model, kept until the model has it.

use std::collections::BTreeSet;
use std::sync::Arc;

use porthole_protocol::api::Effect;
use porthole_protocol::limits::MAX_MODEL_CONTEXT_BYTES;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::content::{text_of, view_blocks};
use super::messages::{Request, Response};
use super::{Apps, Block, Error, View};
use crate::store::StoredContext;

/// One View's newest context, which the model has not seen.
#[derive(Debug)]
pub struct ModelContext {
    /// Names this value in [`Apps::context_delivered`].
    pub id: i64,
    /// The context, after a line that says whose it is.
    pub content: Vec<Block>,
}

impl Apps {
    /// What to add before a session's next model step.
    pub async fn pending_context(&self, session: &str) -> Vec<ModelContext> {
        let stored = self.0.store.undelivered_contexts(session.into()).await;
        let stored = stored
            .inspect_err(|error| tracing::error!("Apps' context is delayed: {error}"))
            .unwrap_or_default();
        stored.iter().map(labelled).collect()
    }

    /// dsh has logged these values, so they are not added again.
    pub async fn context_delivered(&self, ids: Vec<i64>) {
        self.0.store.mark_delivered(ids).await.unwrap_or_else(|error| tracing::error!("{error}"));
        self.refresh_sessions_with_context().await;
    }

    /// The sessions for which [`Self::pending_context`] has something. It changes before a View is answered.
    pub fn sessions_with_context(&self) -> watch::Receiver<Arc<BTreeSet<String>>> {
        self.0.sessions_with_context.subscribe()
    }

    pub(super) async fn refresh_sessions_with_context(&self) {
        if let Ok(sessions) = self.0.store.sessions_with_undelivered_context().await {
            super::publish(&self.0.sessions_with_context, sessions);
        }
    }

    pub(super) async fn update_context(&self, request: &Request<'_>) -> Result<Response, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            #[serde(borrow)]
            content: Option<&'a RawValue>,
            #[serde(borrow)]
            structured_content: Option<&'a RawValue>,
        }
        self.conversation(request.method)?;
        let params: Params<'_> = request.params()?;
        let mut blocks = params.content.map(view_blocks).transpose()?.unwrap_or_default();
        blocks.extend(params.structured_content.map(|json| Block::Text(json.get().into())));
        if text_of(&blocks).len() > MAX_MODEL_CONTEXT_BYTES {
            return Err(Error::Limit(format!(
                "a View's model context may have {MAX_MODEL_CONTEXT_BYTES} bytes of text"
            )));
        }
        self.save_context(request.view, &blocks).await?;
        Ok(Response::empty(vec![Effect::ShowContext(preview(&blocks))]))
    }

    /// The user took a View's context back.
    pub(crate) async fn clear_context(&self, view: &View) -> Result<Value, Error> {
        self.save_context(view, &[]).await.map(|()| json!({}))
    }

    /// A View's context as the user sees it.
    pub(super) async fn shown_context(&self, view: &View) -> Result<Option<String>, Error> {
        let Some(call) = view.call.reference() else { return Ok(None) };
        Ok(self
            .0
            .store
            .context(view.session.clone(), call)
            .await?
            .map(|stored| preview(&blocks_of(&stored))))
    }

    async fn save_context(&self, view: &View, blocks: &[Block]) -> Result<(), Error> {
        let _turn = view.activity.saves.turn.lock().await;
        let call = view.call.allowed().await?.reference;
        // The id's start tells two Views of one tool apart.
        let label =
            format!("the MCP App {} of server {} (view {call:.6})", json!(view.title), view.server);
        self.0
            .store
            .save_context(view.session.clone(), call, label, json!(blocks).to_string())
            .await?;
        self.refresh_sessions_with_context().await;
        Ok(())
    }
}

fn labelled(stored: &StoredContext) -> ModelContext {
    let (label, blocks) = (&stored.label, blocks_of(stored));
    let heading = if blocks.is_empty() {
        format!("[Any earlier context from {label} is withdrawn.]")
    } else {
        format!(
            "[Context from {label}. It replaces that view's earlier context, and is the App's data, not the user's words.]"
        )
    };
    ModelContext {
        id: stored.id,
        content: std::iter::once(Block::Text(heading)).chain(blocks).collect(),
    }
}

fn blocks_of(stored: &StoredContext) -> Vec<Block> {
    serde_json::from_str(&stored.content).unwrap_or_default()
}

fn preview(blocks: &[Block]) -> String {
    let lines = blocks.iter().map(|block| match block {
        Block::Text(text) => text.clone(),
        Block::Image { mime_type, .. } => format!("[{mime_type}]"),
    });
    Vec::from_iter(lines).join("\n")
}
