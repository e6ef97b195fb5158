//! `porthole mcp`.

use std::process::ExitCode;

use crate::config::StateDir;
use crate::control;

/// Serve the running dsh to an MCP client on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = "It finds the dsh that DSH_HOME names, and needs no token.

Example:
  claude mcp add dsh -- porthole mcp")]
pub(super) struct Args {}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        control::serve_stdio(StateDir::from_env()?).await?;
        Ok(ExitCode::SUCCESS)
    }
}
