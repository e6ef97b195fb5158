//! Gets a View's resource: from memory, from its server, or from the store while the server is away.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::{Apps, Error, ResourceMeta, ViewResource};
use crate::sandbox::ViewHtml;
use crate::store::StoredResource;

/// HTML kept in memory for Views that are not open.
const MAX_CACHED_BYTES: usize = 32 << 20;
/// How long a server has to give its View before the stored copy is shown instead.
const PATIENCE: Duration = Duration::from_secs(2);

/// A resource, and the identity of the server that gave it.
type Found = (Arc<ViewResource>, String);
type Read = Shared<BoxFuture<'static, Result<Found, Error>>>;

/// Reads that are running or done, by server and URI, least recently used first.
#[derive(Default)]
pub(super) struct ResourceCache(Mutex<VecDeque<(String, String, Read)>>);

impl ResourceCache {
    /// Drops the entries whose server and URI match.
    pub(super) fn forget(&self, matches: impl Fn(&str, &str) -> bool) {
        self.0.lock().retain(|(server, uri, _)| !matches(server, uri));
    }

    fn get_or(&self, server: &str, uri: &str, start: impl FnOnce() -> Read) -> Read {
        let mut entries = self.0.lock();
        entries.retain(|(.., read)| !matches!(read.peek(), Some(Err(_))));
        let known = entries.iter().position(|entry| entry.0 == server && entry.1 == uri);
        let entry = known
            .and_then(|at| entries.remove(at))
            .unwrap_or_else(|| (server.into(), uri.into(), start()));
        let size = |read: &Read| {
            read.peek()
                .and_then(|read| read.as_ref().ok())
                .map_or(0, |(view, _)| view.html.bytes().len())
        };
        let mut bytes: usize = entries.iter().map(|(.., read)| size(read)).sum();
        while let Some((.., oldest)) = entries.pop_front_if(|_| bytes > MAX_CACHED_BYTES) {
            bytes = bytes.saturating_sub(size(&oldest));
        }
        entries.push_back(entry.clone());
        entry.2
    }
}

impl Apps {
    /// Starts to read a View, so that it is ready when a page asks and is in the store if none does.
    pub(super) fn prefetch_resource(&self, server: &str, uri: &str) {
        drop(self.read_resource(server, uri));
    }

    pub(super) async fn resource(&self, server: &str, uri: &str) -> Result<Found, Error> {
        let read = self.read_resource(server, uri);
        let is_away = match tokio::time::timeout(PATIENCE, read.clone()).await {
            Ok(Err(Error::Server(error))) => error.rpc().is_none(),
            Ok(Err(Error::Refused(_))) | Err(_) => true,
            Ok(_) => false,
        };
        if is_away && let Some(stored) = self.0.store.resource(server.into(), uri.into()).await? {
            let meta = ResourceMeta(serde_json::from_str(&stored.meta)?);
            return Ok((
                Arc::new(ViewResource { html: Arc::new(ViewHtml::new(stored.html)), meta }),
                stored.identity,
            ));
        }
        read.await
    }

    fn read_resource(&self, server: &str, uri: &str) -> Read {
        self.0.resources.get_or(server, uri, || {
            let read =
                self.clone().read_and_store(server.to_owned(), uri.to_owned()).boxed().shared();
            tokio::spawn(read.clone());
            read
        })
    }

    async fn read_and_store(self, server: String, uri: String) -> Result<Found, Error> {
        let identity = self.0.settings.current().server(&server).map(|config| config.identity());
        let identity = identity.ok_or_else(|| {
            Error::Refused(format!("the server {server} is no longer configured"))
        })?;
        let resource = Arc::new(ViewResource::read(&self.0.servers, &server, &uri).await?);
        let stored = StoredResource {
            identity: identity.clone(),
            digest: resource.html.digest().into(),
            meta: resource.meta.0.to_string(),
            html: resource.html.bytes().clone(),
        };
        tokio::spawn(async move {
            if let Err(error) = self.0.store.save_resource(server, uri, stored).await {
                tracing::warn!("a View will not show while its server is away: {error}");
            }
        });
        Ok((resource, identity))
    }
}
