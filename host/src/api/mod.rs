//! The API that pages use, on the port that it shares with the sandbox. `docs/api.md` lists its operations.

mod listeners;
mod operations;
mod routes;
mod socket;
mod throttle;
mod tokens;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use porthole_protocol::limits::MAX_TOTAL_BYTES;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, broadcast};

pub(crate) use self::listeners::Listeners;
pub use self::tokens::BootError;
use self::tokens::{Lifetime, PageOrigin, Tokens};
use crate::apps::Apps;
use crate::config::Settings;
use crate::sandbox::Sandbox;

/// A handle to the running API.
#[derive(Clone)]
pub struct Api(Arc<Shared>);

struct Shared {
    port: u16,
    settings: Settings,
    apps: Apps,
    sandbox: Arc<Sandbox>,
    tokens: Tokens,
    /// Bytes that the bodies of POST requests may still take.
    arriving: Semaphore,
    pushes: broadcast::Sender<Arc<str>>,
    extensions: Mutex<Vec<Arc<dyn Extension>>>,
    pages: Mutex<HashMap<String, (&'static str, Bytes)>>,
}

/// What a page needs to connect.
#[derive(Debug, Serialize)]
pub struct Boot {
    /// The API's address.
    pub url: String,
    /// Admits pages of the origin that asked, until it has gone unused for a while.
    pub token: String,
}

/// More operations, which another module brings.
#[async_trait]
pub trait Extension: Send + Sync {
    /// What its methods start with.
    fn prefix(&self) -> &'static str;
    /// Runs one operation. `method` is the whole name, prefix included.
    async fn call(&self, method: &str, params: Value) -> Result<Value, String>;
}

/// Pushes that a page may be behind by. One further behind is disconnected, and starts afresh.
const MAX_UNREAD_PUSHES: usize = 256;

impl Api {
    pub(crate) fn start(
        listeners: Listeners,
        settings: Settings,
        apps: Apps,
        sandbox: Arc<Sandbox>,
    ) -> Self {
        let api = Self(Arc::new(Shared {
            port: listeners.port(),
            settings,
            apps,
            sandbox,
            tokens: Tokens::default(),
            arriving: Semaphore::new(MAX_TOTAL_BYTES),
            pushes: broadcast::channel(MAX_UNREAD_PUSHES).0,
            extensions: Mutex::default(),
            pages: Mutex::default(),
        }));
        listeners.serve(routes::router(api.clone()));
        api
    }

    /// The API's address.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.0.port)
    }

    /// Admits a page whose user has logged in.
    pub fn boot(&self, page_origin: &str) -> Result<Boot, BootError> {
        Ok(Boot { url: self.url(), token: self.admit(page_origin, Lifetime::Short)? })
    }

    /// A token for pages of this origin that lasts as long as the process.
    pub fn standing_token(&self, page_origin: &str) -> Result<String, BootError> {
        self.admit(page_origin, Lifetime::Process)
    }

    /// Adds operations.
    pub fn extend(&self, extension: Arc<dyn Extension>) {
        self.0.extensions.lock().push(extension);
    }

    /// Serves a file at `path`, to anyone who can reach the port.
    pub fn add_page(&self, path: &str, content_type: &'static str, bytes: impl Into<Bytes>) {
        self.0.pages.lock().insert(path.to_owned(), (content_type, bytes.into()));
    }

    /// Sends a notification to every connected page.
    pub fn push(&self, method: &str, params: Value) {
        // No page may be open.
        let _ =
            self.0.pushes.send(json!({ "method": method, "params": params }).to_string().into());
    }

    fn admit(&self, page_origin: &str, lifetime: Lifetime) -> Result<String, BootError> {
        let origin = PageOrigin::parse(page_origin)?;
        self.0.sandbox.admit_page(origin.as_str());
        Ok(self.0.tokens.issue(origin, lifetime))
    }

    fn max_body_bytes(&self) -> usize {
        self.0.settings.current().max_body_bytes
    }
}
