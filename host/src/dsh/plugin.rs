//! The host as dsh's plugin.

use anyhow::Context;

use super::{Link, log};
use crate::config::{Settings, StateDir};

/// The running host, joined to dsh.
pub struct Plugin {
    /// The state folder in dsh's home.
    pub state: StateDir,
    /// The settings in force.
    pub settings: Settings,
}

impl Plugin {
    /// Starts the host. Servers connect in the background.
    pub async fn start(link: &Link) -> anyhow::Result<Self> {
        let state = StateDir::from_env().context("cannot open the state folder")?;
        log::install(link, state.path());
        let settings = Settings::open(state.clone(), link.row().clone());
        link.peer.notify("settled", &());
        Ok(Self { state, settings })
    }

    /// Stops the servers.
    pub async fn shutdown(self) {}
}
