//! `porthole dsh`.

use std::io;
use std::process::ExitCode;

use crate::dsh::{Link, Plugin};

/// Serve the dsh plugin on stdin and stdout. dsh runs this itself
#[derive(clap::Args)]
#[command(hide = true)]
pub(super) struct Args {}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let link = Link::connect(io::stdin(), io::stdout()).await?;
        let plugin = match Plugin::start(&link).await {
            Ok(plugin) => plugin,
            Err(error) => {
                link.fail(&format!("{error:#}")).await;
                return Ok(ExitCode::FAILURE);
            }
        };
        link.ready();
        link.closed().await;
        plugin.shutdown().await;
        Ok(ExitCode::SUCCESS)
    }
}
