//! `porthole connect`.

use std::process::ExitCode;

use crate::config::{Import, Settings, StateDir};
use crate::control::{ClientKind, Tokens, configured_endpoint, running_endpoint};

/// Print an MCP client's configuration for driving dsh, with a new token
#[derive(clap::Args)]
#[command(after_help = "Example:
  porthole connect cursor")]
pub(super) struct Args {
    /// The client to configure
    client: ClientKind,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let state = StateDir::from_env()?;
        let endpoint = match running_endpoint(state.path()) {
            Some(endpoint) => endpoint,
            None => assumed_endpoint(&state)?,
        };
        let token = Tokens::new(state.path()).create(self.client.title())?;
        eprintln!("Add this to {}. It holds a secret, so do not commit it.", self.client.file());
        println!("{}", self.client.snippet(&endpoint, &token));
        Ok(ExitCode::SUCCESS)
    }
}

fn assumed_endpoint(state: &StateDir) -> anyhow::Result<String> {
    let patch = StateDir::dsh_home()?.join("profiles/web/cordis.patch.yml");
    let row = Import::from_profile(&patch).map(|import| import.row).unwrap_or_default();
    let endpoint = configured_endpoint(&Settings::open(state.clone(), row).current().control);
    eprintln!("dsh is not serving now; assuming that it will at {endpoint}.");
    Ok(endpoint)
}
