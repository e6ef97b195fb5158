//! The observe server: one read-only tool that shows a device's screen with its view hierarchy.

mod adb;
mod dump;
mod http;
mod observation;
mod saved;
mod server;
mod snapshot;
mod summary;

use std::sync::Arc;

pub use adb::Adb;
pub use http::HttpServer;
use observation::Observation;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
pub use saved::Saved;

/// The most that is read of one file or one adb command. Past it, that capture fails.
const MAX_CAPTURE_BYTES: usize = 16 * 1024 * 1024;

/// Where observations come from.
pub enum Source {
    /// An Android device.
    Adb(Adb),
    /// Files.
    Saved(Saved),
}

impl Source {
    async fn observe(&self, device: Option<&str>) -> anyhow::Result<Observation> {
        match self {
            Self::Adb(adb) => adb.observe(device).await,
            Self::Saved(saved) => saved.observe(device),
        }
    }
}

/// Serves one client on standard input and output, until it closes them.
pub async fn serve_stdio(source: Source) -> anyhow::Result<()> {
    match server::Session::new(Arc::new(source)).serve(rmcp::transport::stdio()).await {
        Ok(running) => drop(running.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
