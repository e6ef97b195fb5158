//! A server's OAuth tokens: on disk, in use, and refreshed under a lock that other processes respect.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

use parking_lot::Mutex;
use rmcp::transport::auth::OAuthClientConfig;
use rmcp::transport::{AuthError, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Provider, failure};
use crate::config::{ServerConfig, StateDir, StateLock};
use crate::servers::Cause;
use crate::servers::server::Server;

const FORMAT_VERSION: u64 = 1;
/// A token is refreshed this long before it expires, or at half its life if that is later.
const EXPIRY_MARGIN_SECONDS: u64 = 30;

/// What a sign-in leaves behind.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Grant {
    version: u64,
    pub(super) credentials: StoredCredentials,
    /// The secret of a client that Porthole registered. A configured one is not copied here.
    client_secret: Option<String>,
    /// The challenge that led to the provider, to find it again for a refresh.
    challenge: Option<String>,
}

impl Grant {
    pub(super) fn new(
        credentials: StoredCredentials,
        client_secret: Option<String>,
        challenge: Option<String>,
    ) -> Self {
        Self { version: FORMAT_VERSION, credentials, client_secret, challenge }
    }

    fn token_response(&self) -> Value {
        serde_json::to_value(&self.credentials.token_response).unwrap_or_default()
    }

    fn access(&self) -> Option<Access> {
        let response = self.token_response();
        let life =
            response["expires_in"].as_u64().filter(|_| response["refresh_token"].is_string());
        let usable_for = life.map(|life| life - EXPIRY_MARGIN_SECONDS.min(life / 2));
        let refresh_at = self
            .credentials
            .token_received_at
            .zip(usable_for)
            .map(|(from, span)| from.saturating_add(span));
        Some(Access { token: response["access_token"].as_str()?.into(), refresh_at })
    }
}

/// The owner-only file that holds the grant for one name and URL.
#[derive(Clone)]
pub(super) struct TokenFile {
    state: StateDir,
    name: String,
}

impl TokenFile {
    pub(super) fn new(server: &Server, config: &ServerConfig) -> Self {
        Self {
            state: server.shared.state.clone(),
            name: format!("oauth-{}.json", config.identity()),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.state.path().join(&self.name).exists()
    }

    /// A damaged file counts as none, since signing in again replaces it. A newer one is refused.
    pub(super) fn read(&self) -> Result<Option<Grant>, Cause> {
        let stored: Value = match fs::read(self.state.path().join(&self.name)) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(unusable(error)),
        };
        if stored["version"].as_u64() > Some(FORMAT_VERSION) {
            return Err(Cause::Setup(
                "its sign-in was stored by a newer Porthole; update, or sign out".to_owned(),
            ));
        }
        Ok(serde_json::from_value(stored).ok())
    }

    pub(super) async fn lock(&self) -> Result<StateLock, Cause> {
        self.off_thread(|file| file.state.lock(&file.name)).await
    }

    pub(super) async fn write(&self, _: &StateLock, grant: Grant) -> Result<(), Cause> {
        self.off_thread(move |file| {
            file.state.write_atomic(&file.name, serde_json::to_vec(&grant)?)
        })
        .await
    }

    pub(super) fn remove(&self, _: &StateLock) -> Result<(), Cause> {
        match fs::remove_file(self.state.path().join(&self.name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unusable(error)),
            _ => Ok(()),
        }
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Cause> {
        let file = self.clone();
        tokio::task::spawn_blocking(|| work(file))
            .await
            .map_err(|_| Cause::Stopped)?
            .map_err(unusable)
    }
}

/// The access token of one connection. The provider is contacted only to refresh it.
pub(in crate::servers) struct Tokens {
    server: Arc<Server>,
    config: ServerConfig,
    file: TokenFile,
    access: Mutex<Option<Access>>,
    /// Lets one of many refused requests refresh, while the others wait without a thread each.
    refreshing: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Access {
    token: Arc<str>,
    /// Seconds since 1970.
    refresh_at: Option<u64>,
}

impl Tokens {
    pub(in crate::servers) fn load(
        server: &Arc<Server>,
        config: &ServerConfig,
    ) -> Result<Arc<Self>, Cause> {
        let tokens = Self {
            file: TokenFile::new(server, config),
            server: server.clone(),
            config: config.clone(),
            access: Mutex::default(),
            refreshing: tokio::sync::Mutex::default(),
        };
        tokens.adopt(tokens.file.read()?.as_ref());
        Ok(Arc::new(tokens))
    }

    /// The token to send. If refreshing it early fails, it is sent anyway and the server decides.
    pub(in crate::servers) async fn current(self: &Arc<Self>) -> Option<Arc<str>> {
        let access = self.access.lock().clone()?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        if access.refresh_at.is_none_or(|due| now < due) {
            return Some(access.token);
        }
        let fresh = self.replace(Some(access.token.clone())).await.ok().flatten();
        if let (None, Some(kept)) = (&fresh, self.access.lock().as_mut()) {
            kept.refresh_at = None;
        }
        fresh.or(Some(access.token))
    }

    /// A token other than `stale`, or `None` if that takes a sign-in.
    pub(in crate::servers) async fn replace(
        self: &Arc<Self>,
        stale: Option<Arc<str>>,
    ) -> Result<Option<Arc<str>>, Cause> {
        let tokens = self.clone();
        // On a task of its own: a refresh token works once, so its successor must be stored even if the caller gives up.
        let task = self.server.shared.tasks.spawn(async move { tokens.refresh(stale).await });
        task.await.map_err(|_| Cause::Stopped)?
    }

    async fn refresh(&self, stale: Option<Arc<str>>) -> Result<Option<Arc<str>>, Cause> {
        let _turn = self.refreshing.lock().await;
        if !self.file.exists() {
            return Ok(self.adopt(None));
        }
        let lock = self.file.lock().await?;
        let Some(grant) = self.file.read()? else { return Ok(self.adopt(None)) };
        let stored = self.adopt(Some(&grant));
        if stored != stale {
            // Another request or process was here first.
            return Ok(stored);
        }
        if !grant.token_response()["refresh_token"].is_string() {
            return Ok(None);
        }
        let mut provider =
            Provider::discover(&self.server, &self.config, grant.challenge.as_deref()).await?;
        let mut client =
            OAuthClientConfig::new(&grant.credentials.client_id, provider.resource.as_str());
        client.client_secret = grant.client_secret.clone().or(provider.client.client_secret);
        provider.manager.configure_client(client).map_err(failure)?;
        provider.store.save(grant.credentials.clone()).await.map_err(failure)?;
        match provider.manager.refresh_token().await {
            Ok(_) => {}
            Err(AuthError::TokenRefreshRejected(_) | AuthError::AuthorizationRequired) => {
                self.file.remove(&lock)?;
                return Ok(self.adopt(None));
            }
            Err(error) => {
                // The grant is kept, so the next request tries again; signing in is offered meanwhile.
                self.server.log.write(&format!("porthole: {error}"));
                return Ok(None);
            }
        }
        let credentials =
            provider.store.load().await.map_err(failure)?.ok_or(Cause::NeedsSignIn)?;
        let grant = Grant { credentials, ..grant };
        let fresh = self.adopt(Some(&grant));
        self.file.write(&lock, grant).await?;
        Ok(fresh)
    }

    /// Uses the grant from now on, and returns its access token.
    fn adopt(&self, grant: Option<&Grant>) -> Option<Arc<str>> {
        if let Some(grant) = grant {
            let response = grant.token_response();
            let secrets = [
                response["access_token"].as_str(),
                response["refresh_token"].as_str(),
                grant.client_secret.as_deref(),
            ];
            secrets.into_iter().flatten().for_each(|secret| self.server.log.secrets.add(secret));
        }
        let access = grant.and_then(Grant::access);
        self.access.lock().clone_from(&access);
        access.map(|access| access.token)
    }
}

fn unusable(error: io::Error) -> Cause {
    Cause::Setup(format!("its stored sign-in cannot be used: {error}"))
}
