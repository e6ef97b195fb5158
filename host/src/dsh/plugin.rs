//! The host as dsh's plugin.

use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinSet;

use super::{Link, calls, chats, log, offers, problems};
use crate::config::StateDir;
use crate::host::{Host, HostOptions};
use crate::servers::Ramp;

/// The running host, joined to dsh.
pub struct Plugin {
    /// The state folder in dsh's home.
    pub state: StateDir,
    /// The host.
    pub host: Host,
    tasks: JoinSet<()>,
}

#[derive(Deserialize)]
struct BootRequest {
    origin: String,
}

impl Plugin {
    /// Starts the host. Servers connect in the background.
    pub async fn start(link: &Link) -> anyhow::Result<Self> {
        let state = StateDir::from_env().context("cannot open the state folder")?;
        log::install(link, state.path());
        let dsh = link.clone();
        let host = Host::start(HostOptions {
            ramp: Ramp::until(async move { dsh.booted().await }),
            state: state.clone(),
            profile: link.start.profile.clone(),
            row: link.start.row.clone(),
            credentials: Some(Arc::new(link.clone())),
            conversation: Some(Arc::new(link.clone())),
        })
        .await?;
        let Host { settings, servers, apps, api, .. } = &host;

        let api = api.clone();
        link.peer.serve("boot", move |BootRequest { origin }, _| {
            std::future::ready(Ok(match api.boot(&origin) {
                Ok(boot) => json!({ "status": 200, "body": boot }),
                Err(error) => json!({ "status": 403, "body": { "error": error.to_string() } }),
            }))
        });
        calls::serve_resources(link, servers);
        let tools = calls::serve_server_tools(link, apps);

        let mut tasks = JoinSet::new();
        tasks.spawn(calls::serve_view_tools(link, apps));
        tasks.spawn(chats::follow(link, apps).await?);
        tasks.spawn(problems::report(settings.subscribe(), servers.catalog()));
        let config = settings.subscribe();
        tasks.spawn(offers::keep_offering(link.clone(), tools, servers.clone(), config));
        Ok(Self { state, host, tasks })
    }

    /// Stops the servers.
    pub async fn shutdown(mut self) {
        self.tasks.shutdown().await;
        self.host.shutdown().await;
    }
}

#[cfg(test)]
mod tests {
    use porthole_protocol::limits::{FIRST_TURN_WAIT, HOOK_TIMEOUT};

    #[test]
    fn the_node_half_has_our_limits() {
        let limits = include_str!("../../../dsh-plugin/node/limits.js");
        for (name, limit) in [("HOOK_TIMEOUT", HOOK_TIMEOUT), ("FIRST_TURN_WAIT", FIRST_TURN_WAIT)]
        {
            let line = format!("export const {name}_MS = {}", limit.as_millis());
            assert!(limits.lines().any(|found| found == line), "{line}");
        }
    }
}
