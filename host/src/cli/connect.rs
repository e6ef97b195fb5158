//! `porthole connect`.

use std::process::ExitCode;

use crate::config::{Settings, StateDir};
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
        let endpoint = running_endpoint(state.path()).unwrap_or_else(|| {
            let config = Settings::open(state.clone(), serde_json::Value::Null).current();
            let endpoint = configured_endpoint(state.path(), &config.control);
            eprintln!("dsh is not serving now; assuming that it will at {endpoint}.");
            endpoint
        });
        let token = Tokens::new(state.path()).create(self.client.title())?;
        eprintln!("Add this to {}. It holds a secret, so do not commit it.", self.client.file());
        println!("{}", self.client.snippet(&endpoint, &token));
        Ok(ExitCode::SUCCESS)
    }
}
