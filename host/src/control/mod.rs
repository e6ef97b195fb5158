//! The control server: MCP clients create and steer real dsh sessions.
//!
//! dsh's log is the truth about every session. Nothing of it is read or followed until a client
//! asks, and a session is followed only while somebody waits on it.

mod asks;
mod bridge;
mod changes;
mod cut;
mod endpoint;
mod error;
mod guard;
mod guide;
mod http;
mod limits;
mod log;
mod mcp;
mod native;
mod report;
mod requests;
mod settings;
mod snippets;
mod status;
mod store;
mod tokens;
mod tools;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub use bridge::serve_stdio;
pub use endpoint::{configured_endpoint, running_endpoint};
use serde_json::Value;
use settings::Settings;
pub use settings::{SETTINGS, Setting, SettingKind, listen_address, setting_problems};
pub use snippets::ClientKind;
pub use status::{ClientInfo, ListenState, Status};
pub use tokens::{TemporaryToken, TokenError, TokenInfo, Tokens};
use tokio::sync::{OnceCell, watch};
use tokio_util::sync::CancellationToken;

use crate::config::{Config, StateDir};
use crate::dsh::sessions::Sessions;
use crate::dsh::{Link, Listener};

/// The running control server.
#[derive(Clone)]
pub struct Control(Arc<Core>);

/// What the tools, the resources and the transports share.
struct Core {
    dsh: Sessions,
    state: StateDir,
    settings: watch::Sender<Arc<Settings>>,
    status: watch::Sender<Status>,
    store: store::Store,
    tracker: log::Tracker,
    clients: http::Clients,
    kept: cut::Kept,
    waits: guard::Waits,
    /// Listens for changed files from the first request on.
    change_listener: OnceCell<Listener>,
    stop: CancellationToken,
}

impl Control {
    /// Starts serving in the background. Call it before [`Link::ready`].
    pub fn start(link: &Link, config: watch::Receiver<Arc<Config>>, state: StateDir) -> Self {
        let settings = Settings::parse(&config.borrow().control);
        let dsh = Sessions::new(link.clone());
        let core = Arc::new(Core {
            status: watch::Sender::new(Status {
                endpoint: settings.endpoint(),
                started_at: now_ms(),
                ..Status::default()
            }),
            settings: watch::Sender::new(Arc::new(settings)),
            store: store::Store::new(state.path()),
            tracker: log::Tracker::new(dsh.clone()),
            clients: http::Clients::default(),
            kept: cut::Kept::default(),
            waits: guard::Waits::default(),
            change_listener: OnceCell::new(),
            stop: CancellationToken::new(),
            dsh,
            state,
        });
        core.spawn(apply_settings(core.clone(), config));
        core.spawn(native::offer_tools(core.clone(), link));
        core.spawn(asks::intercept(core.clone()));
        core.spawn(http::listen(core.clone()));
        core.spawn(http::tend_clients(core.clone()));
        Self(core)
    }

    /// The server's state and clients, updated a few times a second at most.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.0.status.subscribe()
    }

    /// Every model that dsh offers, as `provider/model`.
    pub async fn models(&self) -> Result<Vec<String>, String> {
        Ok(self.0.dsh.models().await.map_err(|error| error.to_string())?.routes())
    }

    /// Stops serving. No turn is stopped.
    pub fn shutdown(&self) {
        self.0.stop.cancel();
    }
}

impl Core {
    fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(work));
    }
}

async fn apply_settings(core: Arc<Core>, mut config: watch::Receiver<Arc<Config>>) {
    loop {
        let settings = Settings::parse(&config.borrow_and_update().control);
        for problem in &settings.problems {
            tracing::error!("{problem}");
        }
        core.status.send_modify(|status| {
            status.endpoint = settings.endpoint();
            status.problems.clone_from(&settings.problems);
        });
        if *core.settings() != settings {
            core.settings.send_replace(Arc::new(settings));
        }
        if config.changed().await.is_err() {
            return;
        }
    }
}

fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// Drops an object's null fields: results leave out what is unknown.
fn known(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Adds the fields of `more` that are not null to `object`.
fn extend(object: &mut Value, more: Value) {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), known(more)) {
        fields.extend(more);
    }
}
