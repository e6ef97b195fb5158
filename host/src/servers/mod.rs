//! Connections to MCP servers, and the catalogue of their tools.
//!
//! Each configured server has one task, in `supervisor`, that keeps it connected. rmcp runs the
//! handshake, sessions and OAuth; `wire` carries parameters and results past it untouched.

mod catalog;
mod connection;
mod elicitation;
mod error;
mod listing;
mod log;
mod names;
mod oauth;
mod ramp;
mod request;
mod secrets;
mod server;
mod subscription;
mod supervisor;
mod tool;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::RwLock;
pub use porthole_protocol::visibility::Visibility;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

pub use self::catalog::{Catalog, ServerEntry, ServerState};
use self::elicitation::Elicitations;
pub use self::elicitation::{AnswerError, Elicitation};
use self::error::Cause;
pub use self::error::ServerError;
pub use self::names::public_name;
pub use self::ramp::Ramp;
pub use self::request::RequestOptions;
use self::server::Server;
pub use self::subscription::Subscription;
pub use self::tool::Tool;
use self::wire::Watchdog;
pub(crate) use self::wire::{Pace, is_too_deep};
use crate::config::{Config, StateDir};

/// Events that a slow receiver may fall behind by, before it loses the oldest.
const EVENT_BACKLOG: usize = 256;

/// Every configured MCP server. Clones share the connections, which close when the last clone is dropped.
#[derive(Clone)]
pub struct Servers {
    shared: Arc<Shared>,
    _stop_on_drop: Arc<tokio_util::sync::DropGuard>,
}

/// A source of named secrets, which a server's `env` and `headers` can refer to.
#[async_trait]
pub trait Credentials: Send + Sync {
    /// The secret of this name, if there is one.
    async fn resolve(&self, name: &str) -> Option<String>;
}

/// Something that happened at a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerEvent {
    /// The server's name.
    pub server: String,
    /// What happened.
    pub kind: EventKind,
}

/// What happened at a server. The catalogue already shows it when the event is sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A new connection is ready. Whatever was read over an earlier one may be stale.
    Connected,
    /// The list of tools changed.
    ToolsChanged,
    /// The list of resources changed.
    ResourcesChanged,
    /// The list of prompts changed.
    PromptsChanged,
    /// The resource with this URI changed.
    ResourceUpdated(String),
}

impl Servers {
    /// Starts connecting in the background, and follows `config` from then on.
    pub fn start(
        mut config: watch::Receiver<Arc<Config>>,
        state: StateDir,
        credentials: Option<Arc<dyn Credentials>>,
        ramp: Ramp,
    ) -> Self {
        let first = config.borrow_and_update().clone();
        let shared = Arc::new(Shared {
            config: RwLock::new(first.clone()),
            state,
            credentials,
            ramp,
            servers: RwLock::default(),
            catalog: watch::Sender::default(),
            events: broadcast::Sender::new(EVENT_BACKLOG),
            elicitations: Elicitations::default(),
            watchdog: Watchdog::default(),
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        shared.apply(first);
        let follower = shared.clone();
        tokio::spawn(shared.stop.clone().run_until_cancelled_owned(async move {
            while config.changed().await.is_ok() {
                let next = config.borrow_and_update().clone();
                follower.apply(next);
            }
        }));
        Self { _stop_on_drop: Arc::new(shared.stop.clone().drop_guard()), shared }
    }

    /// The servers and their tools, now and as they change.
    pub fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.shared.catalog.subscribe()
    }

    /// Waits until no server is on its first attempt to connect.
    pub async fn settled(&self) {
        let servers: Vec<_> = self.shared.servers.read().values().cloned().collect();
        for server in servers {
            server.settled().await;
        }
        self.shared.publish();
    }

    /// Ends the server's connection, if it has one, and makes a new one.
    pub fn restart(&self, name: &str) {
        if let Ok(server) = self.server(name) {
            server.restart();
        }
    }

    /// Ends every connection, and waits until the servers' processes are gone.
    pub async fn shutdown(&self) {
        self.shared.stop.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }

    /// Sends one request and returns its result as the server wrote it. Dropping the future cancels the request.
    ///
    /// Waits for a server that is connecting, asks the user where the server wants input, and follows
    /// a task to its end. An interrupted request is never sent again.
    pub async fn request(
        &self,
        server: &str,
        method: &str,
        params: Option<&RawValue>,
        options: RequestOptions,
    ) -> Result<Box<RawValue>, ServerError> {
        let server = self.server(server)?;
        request::run(&server, method, params, options).await.map_err(|cause| server.error(cause))
    }

    /// Events from now on.
    pub fn events(&self) -> broadcast::Receiver<ServerEvent> {
        self.shared.events.subscribe()
    }

    /// Has the server report changes of a resource, as [`EventKind::ResourceUpdated`].
    pub async fn subscribe_resource(
        &self,
        server: &str,
        uri: &str,
    ) -> Result<Subscription, ServerError> {
        let server = self.server(server)?;
        subscription::subscribe(&server, uri).await.map_err(|cause| server.error(cause))
    }

    /// The questions from servers that wait for the user, oldest first.
    pub fn elicitations(&self) -> watch::Receiver<Vec<Arc<Elicitation>>> {
        self.shared.elicitations.subscribe()
    }

    /// Answers a question with `{action, content?}`. A field left out of an accepted form gets its default.
    pub fn answer_elicitation(&self, id: &str, result: Value) -> Result<(), AnswerError> {
        self.shared.elicitations.answer(id, result)
    }

    /// Begins an OAuth sign-in and returns the page to open. The server connects once the user is through.
    pub async fn sign_in(&self, name: &str) -> Result<Url, ServerError> {
        let server = self.server(name)?;
        oauth::sign_in(&server).await.map_err(|cause| server.error(cause))
    }

    /// Forgets the server's OAuth tokens and connects without them.
    pub async fn sign_out(&self, name: &str) -> Result<(), ServerError> {
        let server = self.server(name)?;
        oauth::sign_out(&server).await.map_err(|cause| server.error(cause))
    }

    /// Whether OAuth tokens are stored for the server.
    pub fn is_signed_in(&self, name: &str) -> bool {
        self.server(name).is_ok_and(|server| oauth::is_signed_in(&server))
    }

    /// The last lines of the server's log, with secrets removed.
    pub fn stderr_tail(&self, name: &str) -> String {
        self.server(name).map(|server| server.log.tail()).unwrap_or_default()
    }

    fn server(&self, name: &str) -> Result<Arc<Server>, ServerError> {
        let server = self.shared.servers.read().get(name).cloned();
        server.ok_or_else(|| ServerError::new(name, Cause::NotConfigured))
    }
}

/// What all servers have in common.
struct Shared {
    config: RwLock<Arc<Config>>,
    state: StateDir,
    credentials: Option<Arc<dyn Credentials>>,
    ramp: Ramp,
    servers: RwLock<HashMap<String, Arc<Server>>>,
    catalog: watch::Sender<Arc<Catalog>>,
    events: broadcast::Sender<ServerEvent>,
    elicitations: Elicitations,
    watchdog: Watchdog,
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Shared {
    fn apply(self: &Arc<Self>, config: Arc<Config>) {
        *self.config.write() = config.clone();
        let mut servers = self.servers.write();
        let mut removed = std::mem::take(&mut *servers);
        for wanted in &config.servers {
            let name = wanted.name.as_str();
            let server = removed
                .remove(name)
                .inspect(|server| server.reconfigure(wanted))
                .unwrap_or_else(|| {
                    let server = Server::new(self.clone(), wanted.clone());
                    self.tasks.spawn(supervisor::run(server.clone()));
                    server
                });
            servers.insert(name.to_owned(), server);
        }
        drop(servers);
        removed.values().for_each(|server| server.stop.cancel());
        self.publish();
    }

    fn publish(&self) {
        // Reading under the channel's lock keeps an older catalogue from replacing a newer one.
        self.catalog.send_if_modified(|catalog| {
            let config = self.config.read().clone();
            let servers = self.servers.read();
            let in_order =
                config.servers.iter().filter_map(|server| servers.get(server.name.as_str()));
            let next = Catalog::new(in_order.map(|server| server.entry()).collect());
            let changed =
                !catalog.servers.iter().map(Arc::as_ptr).eq(next.servers.iter().map(Arc::as_ptr));
            *catalog = Arc::new(next);
            changed
        });
    }

    fn max_body_bytes(&self) -> usize {
        self.config.read().max_body_bytes
    }
}
