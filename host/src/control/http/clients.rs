//! The MCP clients: who is connected, and the sessions of those on the older protocol versions.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, oneshot};

use crate::control::error::{Code, Result};
use crate::control::limits::{MAX_CLIENTS, MAX_SUBSCRIPTIONS};
use crate::control::mcp::{Outbox, Watcher};
use crate::control::store::SavedClient;
use crate::control::{ClientInfo, Core, now_ms};

/// The least time between two updates of the status.
const STATUS_PAUSE: Duration = Duration::from_millis(250);
/// How often expired sessions are dropped and the others' activity is saved.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Clients {
    /// By session id. Stateless clients are told apart by their token and user agent.
    known: Mutex<HashMap<String, Arc<Client>>>,
    changed: Notify,
}

#[derive(Default)]
pub(crate) struct Client {
    pub(super) outbox: Arc<Outbox>,
    info: Mutex<ClientInfo>,
    /// The `last_activity` that the store has.
    saved_activity: Mutex<u64>,
    subscriptions: Mutex<HashMap<String, Watcher>>,
    /// Dropping one of these ends its response: the GET stream, or a call by its JSON-RPC id.
    stream: Mutex<Option<oneshot::Sender<()>>>,
    calls: Mutex<Vec<(Value, oneshot::Sender<()>)>>,
}

/// Who made one HTTP request.
pub(super) struct Visit {
    pub(super) remote: SocketAddr,
    pub(super) user_agent: String,
    pub(super) token: Option<String>,
}

/// Keeps the status current, and drops expired sessions. With no clients it sleeps.
pub(crate) async fn tend_clients(core: Arc<Core>) {
    let clients = &core.clients;
    loop {
        let changed = clients.changed.notified();
        if clients.known.lock().is_empty() {
            changed.await;
        } else {
            let interval = core.settings().session_ttl().unwrap_or(SWEEP_INTERVAL) / 2;
            let _ = tokio::time::timeout(interval.min(SWEEP_INTERVAL), changed).await;
        }
        let all: Vec<_> = clients.known.lock().values().cloned().collect();
        for client in all {
            if client.has_expired(&core) {
                clients.end(&core, &client);
            } else if client.last_activity() > *client.saved_activity.lock() + save_interval(&core)
            {
                client.save(&core);
            }
        }
        let listed = clients.list();
        core.status
            .send_if_modified(|now| std::mem::replace(&mut now.clients, listed) != now.clients);
        tokio::time::sleep(STATUS_PAUSE).await;
    }
}

impl Clients {
    /// Newest first.
    pub(crate) fn list(&self) -> Vec<ClientInfo> {
        let mut all: Vec<_> =
            self.known.lock().values().map(|client| client.info.lock().clone()).collect();
        all.sort_by(|a, b| (b.connected_at, &b.session_id).cmp(&(a.connected_at, &a.session_id)));
        all
    }

    /// Starts a session, and returns its id.
    pub(super) fn open(&self, core: &Core, visit: Visit) -> String {
        let id = uuid::Uuid::new_v4().to_string();
        let client = self.admit(&id, Some(&id), now_ms(), now_ms());
        client.note(core, visit);
        client.save(core);
        if let Some(ttl) = core.settings().session_ttl() {
            let cutoff = now_ms().saturating_sub(2 * ttl.as_millis() as u64);
            warn(core.store.remove_clients_quiet_since(cutoff));
        }
        id
    }

    /// The session with this id, from this run or an earlier one, unless it has ended.
    pub(super) async fn find(&self, core: &Core, id: &str) -> Option<Arc<Client>> {
        let known = self.known.lock().get(id).cloned();
        let client = match known {
            Some(client) => client,
            None => {
                let saved = warn(core.store.client(id))??;
                let client = self.admit(id, Some(id), saved.connected_at, saved.last_activity);
                for uri in saved.subscriptions {
                    warn(client.subscribe(core, uri).await);
                }
                client
            }
        };
        if client.has_expired(core) {
            self.end(core, &client);
            return None;
        }
        Some(client)
    }

    pub(super) fn note_stateless(&self, core: &Core, visit: Visit) {
        // No header holds a line break, so this is no session's id.
        let key = format!("{:?}\n{}", visit.token, visit.user_agent);
        self.admit(&key, None, now_ms(), now_ms()).note(core, visit);
    }

    pub(super) fn end(&self, core: &Core, client: &Arc<Client>) {
        self.known.lock().retain(|_, known| !Arc::ptr_eq(known, client));
        client.stream.lock().take();
        if let Some(id) = client.info.lock().session_id.take() {
            warn(core.store.remove_client(&id));
        }
        self.changed.notify_one();
    }

    fn admit(
        &self,
        key: &str,
        id: Option<&str>,
        connected_at: u64,
        last_activity: u64,
    ) -> Arc<Client> {
        let mut known = self.known.lock();
        if known.len() >= MAX_CLIENTS && !known.contains_key(key) {
            let quiet = known.iter().filter(|(_, client)| !client.is_listening());
            let quietest = quiet.min_by_key(|(_, client)| client.last_activity());
            if let Some(key) = quietest.map(|(key, _)| key.clone()) {
                known.remove(&key);
            }
        }
        let create = || {
            let session_id = id.map(Into::into);
            let info = ClientInfo { session_id, connected_at, last_activity, ..Default::default() };
            Arc::new(Client { info: Mutex::new(info), ..Default::default() })
        };
        known.entry(key.into()).or_insert_with(create).clone()
    }
}

impl Client {
    pub(crate) async fn subscribe(&self, core: &Core, uri: String) -> Result<()> {
        let watcher = Watcher::of_resource(core, &self.outbox, &uri).await?;
        let mut subscriptions = self.subscriptions.lock();
        if subscriptions.len() >= MAX_SUBSCRIPTIONS && !subscriptions.contains_key(&uri) {
            let cause = format!("a client can have {MAX_SUBSCRIPTIONS} subscriptions at most");
            return Err(Code::LimitReached.because(cause));
        }
        subscriptions.insert(uri, watcher);
        drop(subscriptions);
        self.save(core);
        Ok(())
    }

    pub(crate) fn unsubscribe(&self, core: &Core, uri: &str) {
        self.subscriptions.lock().remove(uri);
        self.save(core);
    }

    pub(super) fn note(&self, core: &Core, Visit { remote, user_agent, token }: Visit) {
        let mut info = self.info.lock();
        (info.last_activity, info.requests) = (now_ms(), info.requests + 1);
        (info.remote_address, info.remote_port) = (remote.ip().to_string(), remote.port());
        (info.user_agent, info.token) = (user_agent, token);
        core.clients.changed.notify_one();
    }

    /// Resolves when another GET stream is opened, or the session ends.
    pub(super) fn until_replaced(&self) -> oneshot::Receiver<()> {
        let (sender, replaced) = oneshot::channel();
        *self.stream.lock() = Some(sender);
        replaced
    }

    /// Resolves when the client cancels the call with this id.
    pub(super) fn until_cancelled(&self, id: Value) -> oneshot::Receiver<()> {
        let (sender, cancelled) = oneshot::channel();
        let mut calls = self.calls.lock();
        calls.retain(|(_, sender)| !sender.is_closed());
        calls.push((id, sender));
        cancelled
    }

    pub(super) fn cancel_call(&self, id: &Value) {
        self.calls.lock().retain(|(call, _)| call != id);
    }

    /// Whether it holds a response open.
    fn is_listening(&self) -> bool {
        self.stream.lock().as_ref().is_some_and(|sender| !sender.is_closed())
            || self.calls.lock().iter().any(|(_, sender)| !sender.is_closed())
    }

    fn last_activity(&self) -> u64 {
        self.info.lock().last_activity
    }

    /// An open response counts as activity.
    fn has_expired(&self, core: &Core) -> bool {
        if self.is_listening() {
            self.info.lock().last_activity = now_ms();
        }
        let quiet = Duration::from_millis(now_ms().saturating_sub(self.last_activity()));
        core.settings().session_ttl().is_some_and(|ttl| quiet > ttl)
    }

    fn save(&self, core: &Core) {
        let subscriptions: Vec<_> = self.subscriptions.lock().keys().cloned().collect();
        let mut info = self.info.lock();
        info.subscriptions = subscriptions.len();
        *self.saved_activity.lock() = info.last_activity;
        let ClientInfo { connected_at, last_activity, .. } = *info;
        if let Some(id) = &info.session_id {
            warn(
                core.store
                    .save_client(id, &SavedClient { connected_at, last_activity, subscriptions }),
            );
        }
    }
}

/// How far the saved activity may trail, in milliseconds.
fn save_interval(core: &Core) -> u64 {
    let ttl = core.settings().session_ttl().unwrap_or(Duration::MAX);
    SWEEP_INTERVAL.min(ttl / 4).as_millis() as u64
}

/// A session that cannot be saved still works until the next restart.
fn warn<T>(outcome: Result<T>) -> Option<T> {
    outcome
        .inspect_err(|error| tracing::warn!("cannot keep an MCP session: {}", error.message))
        .ok()
}
