//! `porthole token`.

use std::process::ExitCode;

use chrono::DateTime;

use crate::config::StateDir;
use crate::control::Tokens;

/// Print a new token for the control server, or list or revoke tokens
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "A token is shown once, and works at once.

Examples:
  porthole token --name ci
  porthole token revoke ci")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// What to call the new token
    #[arg(long, default_value = "unnamed")]
    name: String,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List each token's id, date and name
    List,
    /// Revoke a token
    Revoke {
        /// Its id or name
        token: String,
    },
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let tokens = Tokens::new(StateDir::from_env()?.path());
        match self.action {
            None => println!("{}", tokens.create(&self.name)?),
            Some(Action::Revoke { token }) => tokens.revoke(&token)?,
            Some(Action::List) => {
                for token in tokens.list()? {
                    let created = DateTime::from_timestamp_millis(token.created_at as i64);
                    println!(
                        "{}  {}  {}",
                        token.id,
                        created.unwrap_or_default().date_naive(),
                        token.name
                    );
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
