//! `porthole dsh`.

use std::io;
use std::process::ExitCode;

#[cfg(unix)]
use tokio::signal::unix;

use crate::control::Control;
use crate::dsh::{Link, Plugin};
use crate::settings_api;

/// The same on Linux and macOS.
#[cfg(unix)]
const SIGXFSZ: i32 = 25;

/// Serve the dsh plugin on stdin and stdout. dsh runs this itself
#[derive(clap::Args)]
#[command(hide = true)]
pub(super) struct Args {}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        // Past a file size limit, a write should fail as it does on a full disk, and not end us.
        #[cfg(unix)]
        let _file_too_large = unix::signal(unix::SignalKind::from_raw(SIGXFSZ))?;
        let link = Link::connect(io::stdin(), io::stdout()).await?;
        let plugin = match Plugin::start(&link).await {
            Ok(plugin) => plugin,
            Err(error) => {
                link.fail(&format!("{error:#}")).await;
                return Ok(ExitCode::FAILURE);
            }
        };
        let control = Control::start(&link, plugin.host.settings.subscribe(), plugin.state.clone());
        settings_api::offer_in_dsh(&plugin.host, &plugin.state, link.clone(), control.clone());
        link.ready();
        link.closed().await;
        control.shutdown();
        plugin.shutdown().await;
        Ok(ExitCode::SUCCESS)
    }
}
