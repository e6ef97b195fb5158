//! `porthole doctor`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::diagnose;

/// Check the installation in a dsh profile, and say how to mend it
///
/// Changes nothing and starts no server. Exits with 1 if it finds an error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  porthole doctor
  porthole doctor --profile work --json")]
pub(super) struct Args {
    /// The dsh profile
    #[arg(long, value_name = "NAME", default_value = "web")]
    profile: String,

    /// The dsh command
    #[arg(long, value_name = "PATH", default_value = "dsh", value_parser = super::program)]
    dsh: PathBuf,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        Ok(diagnose::check_installation(&self.profile, &self.dsh).await?.print(self.json)?)
    }
}
