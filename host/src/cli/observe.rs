//! `porthole observe`.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::observe::{self, Adb, HttpServer, Saved, Source};

const TOKEN_VARIABLE: &str = "PORTHOLE_OBSERVE_TOKEN";

/// Run an MCP server that shows a device's screen with its view hierarchy
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  porthole observe
  porthole observe --from window_dump.xml --screenshot screen.png
  porthole observe --http 8091")]
pub(super) struct Args {
    /// The adb program that captures from Android
    #[arg(long, value_name = "PATH", default_value = "adb", conflicts_with = "from")]
    adb: PathBuf,

    /// Serve a saved capture: a uiautomator XML dump, or an observe result in JSON
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// The saved capture's screenshot: a PNG, JPEG or WebP
    #[arg(long, value_name = "FILE", requires = "from")]
    screenshot: Option<PathBuf>,

    /// Serve Streamable HTTP on this loopback port (8091 if left out; 0 for any), not stdio.
    /// The bearer token is $PORTHOLE_OBSERVE_TOKEN, or a random one that is printed
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "8091")]
    http: Option<u16>,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let source = match self.from {
            Some(hierarchy) => Source::Saved(Saved::open(hierarchy, self.screenshot)?),
            None => Source::Adb(Adb::new(self.adb)),
        };
        match self.http {
            Some(port) => serve_http(port, source).await?,
            None => observe::serve_stdio(source).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn serve_http(port: u16, source: Source) -> anyhow::Result<()> {
    let given = env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned());
    let server = HttpServer::bind(port, given.clone()).await?;
    let shown = given.map_or(server.token.clone(), |_| format!("${TOKEN_VARIABLE}"));
    println!("{}\nAuthorization: Bearer {shown}", server.url);
    server.serve(source).await
}
