//! `porthole check`.

use std::process::ExitCode;
use std::sync::Arc;

use tokio::sync::watch;

use super::target::{Target, standalone_state};
use crate::config::Config;
use crate::diagnose::{self, Report};
use crate::servers::Servers;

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
                let servers = Servers::start(configs, standalone_state()?, None);
                diagnose::check_servers(&mut report, &servers, &config).await;
                servers.shutdown().await;
            }
        }
        Ok(report.print(self.json)?)
    }
}
