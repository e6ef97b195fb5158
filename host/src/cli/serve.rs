//! `porthole serve`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use crate::config::{self, Config, StateDir};
use crate::host::{Host, HostOptions};

/// Run the host and its API without dsh
///
/// Prints one line of JSON with the API's `url` and a `token`, then runs until interrupted.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  porthole serve --config servers.yml
  porthole serve --config mcp.json --origin http://localhost:5173")]
pub(super) struct Args {
    /// The servers, in the format of dsh's row or of another MCP client
    #[arg(long, value_name = "FILE")]
    config: PathBuf,

    /// The loopback origin of a page that may use the API and show Apps
    #[arg(long, value_name = "URL")]
    origin: Option<String>,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let row = config::read_file(&self.config)?;
        let state = StateDir::from_env()?;
        let options = HostOptions {
            state,
            profile: "serve".into(),
            row,
            credentials: None,
            conversation: None,
            ramp: Default::default(),
        };
        let host = Host::start(options).await?;
        // The file's own problems have been logged, with their lines.
        let of_file = Config::from_row(&host.settings.row()).problems;
        for problem in host.settings.current().problems.iter().filter(|it| !of_file.contains(it)) {
            tracing::warn!("{problem}");
        }
        let interrupted = super::interrupted()?;
        let token = host.api.standing_token(self.origin.as_deref().unwrap_or(&host.api.url()))?;
        println!("{}", json!({ "url": host.api.url(), "token": token }));
        interrupted.await;
        host.shutdown().await;
        Ok(ExitCode::SUCCESS)
    }
}
