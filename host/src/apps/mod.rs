//! Views and their tool calls. The host decides here; pages only display.

mod actions;
mod ahead;
mod budget;
mod calls;
mod consent;
mod content;
mod context;
mod download;
mod error;
mod locate;
mod messages;
mod open;
mod page;
mod page_catalog;
mod questions;
mod resource;
mod resources;
mod run;
mod saved;
mod server_requests;
mod view;
mod view_tools;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use porthole_protocol::api::PageCatalog;
use tokio::sync::{broadcast, watch};

use self::actions::Allowances;
use self::ahead::{MAX_OPENED_AHEAD, Unseen};
use self::calls::LiveCalls;
pub use self::content::Block;
pub use self::context::ModelContext;
pub use self::error::Error;
pub(crate) use self::page::{Frame, Outbox, Page, Route};
pub use self::resource::{ResourceMeta, ViewResource};
use self::resources::ResourceCache;
pub use self::run::{ModelCall, ModelOutcome};
pub(crate) use self::view::View;
use self::view::Views;
pub use self::view_tools::ViewTool;
use crate::config::Settings;
use crate::sandbox::Sandbox;
use crate::servers::Servers;
use crate::store::{Deletion, Store, StoreError, Usage};

/// The `kind` of the reference that stands for a stored result in dsh's log.
pub const META_KIND: &str = "porthole/app";

/// A handle to all Views and their calls.
#[derive(Clone)]
pub struct Apps(Arc<Shared>);

struct Shared {
    settings: Settings,
    servers: Servers,
    store: Store,
    sandbox: Arc<Sandbox>,
    conversation: Option<Arc<dyn Conversation>>,
    calls: Mutex<LiveCalls>,
    unseen: broadcast::Sender<Unseen>,
    views: Views,
    resources: ResourceCache,
    allowances: Allowances,
    /// Tools that dsh has asked about or denied. Their Views see no arguments early.
    guarded: Mutex<HashSet<String>>,
    page_catalog: watch::Sender<Arc<PageCatalog>>,
    view_tools: watch::Sender<Arc<Vec<ViewTool>>>,
    sessions_with_context: watch::Sender<Arc<BTreeSet<String>>>,
}

/// The chat that Apps are shown in, and its model.
#[async_trait]
pub trait Conversation: Send + Sync {
    /// Starts or queues a turn, marked as coming from an App of `server`.
    async fn send_message(
        &self,
        session: &str,
        server: &str,
        content: Vec<Block>,
    ) -> anyhow::Result<()>;
    /// Asks the session's model, outside any turn.
    async fn sample(&self, session: &str, request: Sampling) -> anyhow::Result<Sampled>;
}

/// A View's question to the model.
#[derive(Debug)]
pub struct Sampling {
    /// The system prompt.
    pub system: Option<String>,
    /// The conversation to continue.
    pub messages: Vec<(Role, Vec<Block>)>,
    /// The most tokens to produce.
    pub max_tokens: u32,
}

/// Who said a message of a [`Sampling`].
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The side that asks.
    User,
    /// The model.
    Assistant,
}

/// The model's answer to a [`Sampling`].
#[derive(Debug)]
pub struct Sampled {
    /// The model's name.
    pub model: String,
    /// What it said.
    pub text: String,
    /// Whether it was cut off.
    pub hit_max_tokens: bool,
}

impl Apps {
    pub(crate) async fn start(
        settings: Settings,
        servers: Servers,
        store: Store,
        sandbox: Arc<Sandbox>,
        conversation: Option<Arc<dyn Conversation>>,
    ) -> Self {
        // A store that failed to open has been reported, and holds nothing.
        let guarded = store.guarded_tools().await.unwrap_or_default();
        let with_context = store.sessions_with_undelivered_context().await.unwrap_or_default();
        let apps = Self(Arc::new(Shared {
            settings,
            servers,
            store,
            sandbox,
            conversation,
            calls: Mutex::default(),
            unseen: broadcast::Sender::new(MAX_OPENED_AHEAD),
            views: Views::default(),
            resources: ResourceCache::default(),
            allowances: Allowances::default(),
            guarded: Mutex::new(guarded),
            page_catalog: watch::Sender::default(),
            view_tools: watch::Sender::default(),
            sessions_with_context: watch::Sender::new(Arc::new(with_context)),
        }));
        tokio::spawn(apps.clone().follow_catalog());
        tokio::spawn(apps.clone().relay_server_events());
        apps
    }

    /// Gives a fork its parent's results, with copies of their View state.
    pub async fn session_forked(&self, parent: &str, child: &str) {
        if let Err(error) = self.0.store.fork(parent.into(), child.into()).await {
            tracing::error!("the Apps of session {child} start without their state: {error}");
        }
        self.refresh_sessions_with_context().await;
    }

    /// What the store holds.
    pub async fn store_usage(&self) -> Result<Usage, StoreError> {
        self.0.store.usage().await
    }

    /// Deletes stored results, and gives how many went.
    pub async fn delete_stored(&self, deletion: Deletion) -> Result<usize, StoreError> {
        let deleted = self.0.store.delete(deletion).await;
        // HTML goes into the store when it is read, so what was deleted there must be read again.
        self.0.resources.forget(|_, _| true);
        deleted
    }

    fn conversation(&self, method: &str) -> Result<&dyn Conversation, Error> {
        self.0.conversation.as_deref().ok_or_else(|| Error::NoSuchMethod(method.into()))
    }
}

/// Wakes the channel's readers only for a value that differs.
fn publish<T: PartialEq>(channel: &watch::Sender<Arc<T>>, value: T) {
    channel.send_if_modified(|current| {
        let differs = **current != value;
        *current = Arc::new(value);
        differs
    });
}
