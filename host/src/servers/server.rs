//! One configured server, across all its connections.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::log::Log;
use super::oauth::SignIn;
use super::subscription::Subscriptions;
use super::{Cause, EventKind, ServerEntry, ServerError, ServerEvent, ServerState, Shared};
use crate::config::ServerConfig;

pub(super) struct Server {
    pub(super) name: String,
    pub(super) shared: Arc<Shared>,
    pub(super) log: Log,
    pub(super) subscriptions: Subscriptions,
    pub(super) sign_in: SignIn,
    /// Cancelled when the server leaves the configuration, or Porthole stops.
    pub(super) stop: CancellationToken,
    /// Tells the supervisor that a request is waiting, which cuts its backoff short.
    pub(super) wanted: Notify,
    status: watch::Sender<Status>,
}

pub(super) struct Status {
    pub(super) entry: Arc<ServerEntry>,
    pub(super) connection: Option<Arc<Connection>>,
    /// Why the latest attempt failed, and how many have.
    failure: Option<(Cause, u64)>,
    /// Cancelled by a restart. What was begun under it may then no longer change the status.
    epoch: CancellationToken,
}

impl Server {
    pub(super) fn new(shared: Arc<Shared>, config: Arc<ServerConfig>) -> Arc<Self> {
        let name = config.name.as_str().to_owned();
        let stop = shared.stop.child_token();
        let entry = Arc::new(ServerEntry::new(config));
        Arc::new(Self {
            log: Log::new(&shared.state, &name),
            subscriptions: Subscriptions::default(),
            sign_in: SignIn::default(),
            wanted: Notify::new(),
            status: watch::Sender::new(Status {
                entry,
                connection: None,
                failure: None,
                epoch: stop.child_token(),
            }),
            name,
            shared,
            stop,
        })
    }

    pub(super) fn entry(&self) -> Arc<ServerEntry> {
        self.status.borrow().entry.clone()
    }

    /// The configuration to connect with, and the token that is cancelled when it no longer holds.
    pub(super) fn epoch(&self) -> (Arc<ServerConfig>, CancellationToken) {
        let status = self.status.borrow();
        (status.entry.config.clone(), status.epoch.clone())
    }

    /// How long a request may go without an answer or progress.
    pub(super) fn timeout(&self) -> Duration {
        let own = self.status.borrow().entry.config.timeout;
        own.unwrap_or_else(|| self.shared.config.read().tool_call_timeout)
    }

    pub(super) fn error(&self, cause: Cause) -> ServerError {
        ServerError::new(&self.name, cause.redacted(&self.log.secrets))
    }

    pub(super) fn emit(&self, kind: EventKind) {
        // Sending fails only when nobody listens.
        let _ = self.shared.events.send(ServerEvent { server: self.name.clone(), kind });
    }

    /// Changes the status and publishes it, unless `epoch` is over.
    pub(super) fn update(&self, epoch: &CancellationToken, change: impl FnOnce(&mut Status)) {
        self.status.send_modify(|status| {
            if !epoch.is_cancelled() {
                change(status);
            }
        });
        self.shared.publish();
    }

    /// Takes a new configuration, and restarts only if it changes how to connect. The caller publishes.
    pub(super) fn reconfigure(&self, config: &Arc<ServerConfig>) {
        let old = self.entry().config.clone();
        if old == *config {
            return;
        }
        self.status.send_modify(|status| {
            let entry = status.entry_mut();
            if config.enabled && old.identity() == config.identity() {
                entry.config = config.clone();
                entry.set_tools(entry.tools.clone());
            } else {
                let generation = entry.generation;
                *entry = ServerEntry::new(config.clone());
                entry.generation = generation;
            }
            if old.transport != config.transport || old.enabled != config.enabled {
                status.begin_epoch(&self.stop);
            }
        });
    }

    pub(super) fn restart(&self) {
        self.status.send_modify(|status| status.begin_epoch(&self.stop));
        self.shared.publish();
    }

    pub(super) async fn settled(&self) {
        let is_settled = |status: &Status| {
            status.entry.state != ServerState::Connecting || status.entry.generation > 0
        };
        self.wait_for(|status| is_settled(status).then_some(())).await;
    }

    /// The live connection. Without one, this asks for an attempt now and reports how it went.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, Cause> {
        let failures = {
            let status = self.status.borrow();
            if let Some(connection) = status.live_connection() {
                return Ok(connection);
            }
            status.failures()
        };
        self.wanted.notify_one();
        let outcome = self.wait_for(|status| match &status.failure {
            _ if !status.entry.config.enabled => Some(Err(Cause::Disabled)),
            Some((cause, count)) if *count > failures => Some(Err(cause.clone())),
            _ => status.live_connection().map(Ok),
        });
        let limit = self.timeout();
        let outcome =
            tokio::time::timeout(limit, outcome).await.map_err(|_| Cause::ConnectTimeout(limit))?;
        outcome.unwrap_or(Err(Cause::Stopped))
    }

    /// Waits for a live connection without hurrying it. `None` once the server is stopped.
    pub(super) async fn next_connection(&self) -> Option<Arc<Connection>> {
        self.wait_for(Status::live_connection).await
    }

    async fn wait_for<T>(&self, pick: impl Fn(&Status) -> Option<T>) -> Option<T> {
        let mut status = self.status.subscribe();
        loop {
            let picked = pick(&status.borrow_and_update());
            if picked.is_some() {
                return picked;
            }
            self.stop.run_until_cancelled(status.changed()).await?.ok()?;
        }
    }

    /// Lets go of the last connection, which refers back to this server.
    pub(super) fn release(&self) {
        self.status.send_modify(|status| status.connection = None);
        if self.shared.stop.is_cancelled() {
            self.shared.servers.write().remove(&self.name);
        }
    }
}

impl Status {
    pub(super) fn entry_mut(&mut self) -> &mut ServerEntry {
        Arc::make_mut(&mut self.entry)
    }

    /// Records a failed attempt, which fails the requests that waited for it.
    pub(super) fn fail(&mut self, cause: Cause) {
        self.failure = Some((cause, self.failures() + 1));
    }

    fn failures(&self) -> u64 {
        self.failure.as_ref().map_or(0, |(_, count)| *count)
    }

    fn live_connection(&self) -> Option<Arc<Connection>> {
        self.connection.clone().filter(|connection| !connection.seam.is_closed())
    }

    fn begin_epoch(&mut self, stop: &CancellationToken) {
        std::mem::replace(&mut self.epoch, stop.child_token()).cancel();
        self.connection = None;
        let entry = self.entry_mut();
        entry.state =
            if entry.config.enabled { ServerState::Connecting } else { ServerState::Disabled };
    }
}
