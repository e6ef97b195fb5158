//! `porthole check`.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::target::{Target, standalone_state};
use crate::config::Config;
use crate::diagnose::{self, Report};
use crate::servers::{ServerState, Servers};

/// After this long, the user is told what the report is waiting for.
const QUIET_WAIT: Duration = Duration::from_secs(3);

/// Report what would break a server's Apps, here or on a stricter host
///
/// Connects, lists the tools and reads each View; it calls no tool. Exits with 1 if it finds an error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  porthole check -- node server.js --stdio
  porthole check https://example.com/mcp --header 'Authorization: Bearer …'
  porthole check --config .vscode/mcp.json --json")]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let mut report = Report::default();
        match self.target.read() {
            Err(error) => report.add_failure(&error),
            Ok(import) => {
                if let Some(path) = &self.target.config {
                    report.add_file(path, &import.problems);
                }
                let config = Arc::new(Config::from_row(&import.row));
                let (_unchanging, configs) = watch::channel(config.clone());
                let servers =
                    Servers::start(configs, standalone_state()?, None, Default::default());
                if tokio::time::timeout(QUIET_WAIT, servers.settled()).await.is_err() {
                    explain_wait(&servers, &config);
                }
                diagnose::check_servers(&mut report, &servers, &config).await;
                servers.shutdown().await;
            }
        }
        Ok(report.print(self.json)?)
    }
}

/// A misspelt field is a likely reason for a silent server, so it is named ahead of the report.
fn explain_wait(servers: &Servers, config: &Config) {
    config.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
    for server in &servers.catalog().borrow().servers {
        if matches!(server.state, ServerState::Connecting) {
            tracing::info!("still waiting for server {} to answer", server.config.name);
        }
    }
}
