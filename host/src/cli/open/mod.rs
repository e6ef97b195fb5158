//! `porthole open`.

mod watch;

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::watch::Watch;
use super::target::{Target, standalone_state};
use crate::config::{Config, StateDir};
use crate::host::{Host, HostOptions};
use crate::settings_api::{self, Transcript};
use crate::store::Deletion;

/// The page's files. They are public; only the token in the URL's fragment admits it to the API.
const PAGE: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("../../../../panel/page/index.html")),
    ("/start.js", "text/javascript", include_str!("../../../../panel/page/start.js")),
    ("/connect.js", "text/javascript", include_str!("../../../../bridge-wasm/js/connect.js")),
];

/// Try a server's tools and Apps in the browser, without dsh
///
/// Prints the page's address, opens it, and runs until interrupted.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  porthole open -- npx -y @modelcontextprotocol/server-budget-allocator --stdio
  porthole open --watch dist -- node dist/server.js
  porthole open http://localhost:3001/mcp
  porthole open --config .cursor/mcp.json")]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,

    /// Restart the servers and reload the View when this file or folder changes
    #[arg(long, value_name = "PATH")]
    watch: Vec<PathBuf>,

    /// The page's port, in place of one that Porthole picks and keeps
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,

    /// Only print the address
    #[arg(long)]
    no_browser: bool,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let row = self.row()?;
        let mut watch = Watch::new(&self.watch)?;
        let transcript = Arc::new(Transcript::default());
        let state = standalone_state()?;
        let (profile, _claim) = claim_profile(&state).context("cannot lock the state folder")?;
        let host = Host::start(HostOptions {
            ramp: Default::default(),
            state: state.clone(),
            profile: profile.clone(),
            row,
            credentials: None,
            conversation: Some(transcript.clone()),
        })
        .await?;
        // Only the page that ran a tool shows its result, and a recent one may still be open.
        if let Err(error) = host.apps.delete_stored(Deletion::OlderThanDays(1)).await {
            tracing::warn!("{error}");
        }
        settings_api::offer_standalone(&host, transcript);
        for &(path, content_type, text) in PAGE {
            host.api.add_page(path, content_type, text);
        }

        let url = host.api.url();
        let address = format!("{url}/#token={}", host.api.standing_token(&url)?);
        let interrupted = super::interrupted()?;
        println!("{address}");
        if !self.no_browser
            && let Err(error) = start_browser(&state, &profile, &address)
        {
            tracing::warn!("cannot start a browser ({error}); open the address yourself");
        }
        let follow = async {
            loop {
                watch.changed().await;
                self.restart(&host);
            }
        };
        tokio::select! {
            () = interrupted => {}
            _ = follow => {}
        }
        host.shutdown().await;
        Ok(ExitCode::SUCCESS)
    }

    fn row(&self) -> Result<Value> {
        let import = self.target.read()?;
        if let Some(path) = &self.target.config {
            import.log_problems(path);
        }
        let mut row = import.row;
        ensure!(!Config::from_row(&row).servers.is_empty(), "there is no valid server to open");
        // The port of dsh's row is dsh's own.
        row["port"] = self.port.into();
        Ok(row)
    }

    fn restart(&self, host: &Host) {
        tracing::info!("files have changed; restarting");
        let before = host.settings.current();
        match self.row() {
            Ok(row) => host.settings.set_row(row),
            Err(error) => tracing::warn!("{error:#}; keeping the servers as they were"),
        }
        // A server whose settings have changed restarts by itself.
        for server in
            host.settings.current().servers.iter().filter(|it| before.servers.contains(it))
        {
            host.servers.restart(server.name.as_str());
        }
    }
}

/// Through a file that only the owner can read, since every local user can see a browser's arguments.
fn start_browser(state: &StateDir, profile: &str, address: &str) -> Result<()> {
    let name = format!("{profile}.html");
    let page = format!(r#"<!doctype html><meta http-equiv="refresh" content="0; url={address}">"#);
    state.write_atomic(&name, page)?;
    Ok(opener::open_browser(state.path().join(name))?)
}

/// The first profile that no other run holds, so that each of several keeps its own port.
fn claim_profile(state: &StateDir) -> Result<(String, File)> {
    let mut number = 1;
    loop {
        let profile = format!("open-{number}");
        let claim = File::create(state.path().join(format!("{profile}.lock")))?;
        match claim.try_lock() {
            Ok(()) => return Ok((profile, claim)),
            Err(TryLockError::WouldBlock) => number += 1,
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}
