//! `porthole completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(porthole completions bash)
  porthole completions fish > ~/.config/fish/completions/porthole.fish")]
pub(super) struct Args {
    /// The shell to complete for
    shell: Shell,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "porthole", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
