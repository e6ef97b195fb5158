//! Puts the parts together: settings, servers, store, sandbox, Apps and the API.

use std::sync::Arc;

use serde_json::Value;

use crate::api::{Api, Listeners};
use crate::apps::{Apps, Conversation};
use crate::config::{Settings, StateDir};
use crate::sandbox::Sandbox;
use crate::servers::{Credentials, Ramp, Servers};
use crate::store::Store;

/// What a host needs from whoever runs it.
pub struct HostOptions {
    /// Where its files are.
    pub state: StateDir,
    /// The name under which its sandbox key and port are kept.
    pub profile: String,
    /// The `mcp-apps` row, or a file in its format.
    pub row: Value,
    /// Resolves credentials that the configuration names.
    pub credentials: Option<Arc<dyn Credentials>>,
    /// The chat and its model. Without one, Views are not offered messages, context or sampling.
    pub conversation: Option<Arc<dyn Conversation>>,
    /// How fast the servers' processes may start.
    pub ramp: Ramp,
}

/// A running host.
#[derive(Clone)]
pub struct Host {
    /// The live configuration.
    pub settings: Settings,
    /// The MCP connections.
    pub servers: Servers,
    /// Views and their calls.
    pub apps: Apps,
    /// What pages talk to.
    pub api: Api,
}

impl Host {
    /// Starts listening. Servers connect in the background.
    pub async fn start(options: HostOptions) -> anyhow::Result<Self> {
        let HostOptions { state, profile, row, credentials, conversation, ramp } = options;
        let settings = Settings::open(state.clone(), row);
        let servers = Servers::start(settings.subscribe(), state.clone(), credentials, ramp);
        let store = tokio::task::spawn_blocking(move || Store::open(&state)).await?;

        let mut new_key = vec![0; 32];
        getrandom::fill(&mut new_key)?;
        let (key, kept_port) =
            store.profile(profile.clone(), new_key.clone()).await.unwrap_or_else(|error| {
                tracing::error!("{error}; tools will give text results only");
                (new_key, None)
            });
        let listeners = Listeners::bind(settings.current().port.or(kept_port)).await?;
        if kept_port.is_none() && store.problem().is_none() {
            store
                .keep_port(profile, listeners.port())
                .await
                .unwrap_or_else(|error| tracing::error!("{error}"));
        }

        let sandbox = Arc::new(Sandbox::new(key));
        let apps =
            Apps::start(settings.clone(), servers.clone(), store, sandbox.clone(), conversation)
                .await;
        let api = Api::start(listeners, settings.clone(), apps.clone(), sandbox);
        Ok(Self { settings, servers, apps, api })
    }

    /// Stops the servers.
    pub async fn shutdown(&self) {
        self.servers.shutdown().await;
    }
}
