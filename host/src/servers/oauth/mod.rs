//! Signing in to a remote server. rmcp speaks OAuth; the callback and the keeping of tokens are here.

mod callback;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::transport::auth::{AuthorizationMetadata, WWWAuthenticateParams};
use rmcp::transport::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore,
};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::callback::Callback;
pub(super) use self::tokens::Tokens;
use self::tokens::{Grant, TokenFile};
use super::Cause;
use super::error::with_sources;
use super::server::Server;
use super::wire::install_tls_provider;
use crate::config::{OAuthClient, ServerConfig, Transport};

/// How long the user has to get through the provider's pages.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// What a server's sign-ins keep between them.
#[derive(Default)]
pub(super) struct SignIn {
    /// The `WWW-Authenticate` header of the last refusal, which says where to sign in and for what.
    challenge: Mutex<Option<String>>,
    /// Ends the sign-in that is under way.
    abandon: Mutex<CancellationToken>,
}

impl SignIn {
    pub(super) fn note_challenge(&self, challenge: String) {
        *self.challenge.lock() = Some(challenge).filter(|challenge| !challenge.is_empty());
    }
}

/// Returns the page for the user to open, and finishes in the background when the provider sends them back.
pub(super) async fn sign_in(server: &Arc<Server>) -> Result<Url, Cause> {
    let (config, _) = server.epoch();
    let abandon = server.stop.child_token();
    std::mem::replace(&mut *server.sign_in.abandon.lock(), abandon.clone()).cancel();

    let challenge = server.sign_in.challenge.lock().clone();
    let mut provider = Provider::discover(server, &config, challenge.as_deref()).await?;
    let file = TokenFile::new(server, &config);
    let callback = Callback::bind(&config.identity()).await?;
    let mut request = AuthorizationRequest::new(callback.uri());
    request.scopes = provider.scopes(challenge.as_deref(), file.read()?).await;
    request.client_metadata_url.clone_from(&provider.client.client_metadata_url);
    let registered_secret = provider.identify(server, &mut request).await?;

    let session = AuthorizationSession::new(provider.manager, request)
        .await
        .map_err(|(_, error)| failure(error))?;
    let page = Url::parse(session.get_authorization_url())
        .ok()
        .filter(|page| matches!(page.scheme(), "http" | "https"));
    let page = page
        .ok_or_else(|| Cause::Setup("its sign-in page is not an http or https URL".to_owned()))?;
    let state =
        page.query_pairs().find(|(name, _)| name == "state").unwrap_or_default().1.into_owned();

    let server = server.clone();
    let finish = async move {
        let Some(arrival) = callback.wait(state).await else { return };
        let outcome = async {
            session.handle_callback_url(&arrival.url()?).await.map_err(failure)?;
            let credentials =
                provider.store.load().await.map_err(failure)?.ok_or(Cause::NeedsSignIn)?;
            let lock = file.lock().await?;
            file.write(&lock, Grant::new(credentials, registered_secret, challenge)).await
        };
        let outcome = outcome.await.map_err(|cause| cause.redacted(&server.log.secrets));
        conclude(&server, &outcome);
        arrival.reply(&server.name, outcome);
    };
    tokio::spawn(abandon.run_until_cancelled_owned(tokio::time::timeout(SIGN_IN_TIMEOUT, finish)));
    Ok(page)
}

pub(super) async fn sign_out(server: &Server) -> Result<(), Cause> {
    server.sign_in.abandon.lock().cancel();
    let file = TokenFile::new(server, &server.entry().config);
    file.remove(&file.lock().await?)?;
    server.restart();
    Ok(())
}

pub(super) fn is_signed_in(server: &Server) -> bool {
    TokenFile::new(server, &server.entry().config).exists()
}

fn conclude(server: &Server, outcome: &Result<(), Cause>) {
    let Err(cause) = outcome else { return server.restart() };
    let problem = cause.to_string();
    server.log.write(&format!("porthole: {problem}"));
    server.update(&server.stop, |status| {
        let problems = &mut status.entry_mut().problems;
        problems.retain(|earlier| *earlier != problem);
        problems.push(problem);
    });
}

/// The authorization server that guards one MCP server.
struct Provider {
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    /// Where `manager` reads and leaves tokens. Writing them to disk is our part.
    store: InMemoryCredentialStore,
    client: OAuthClient,
    resource: Url,
}

impl Provider {
    async fn discover(
        server: &Server,
        config: &ServerConfig,
        challenge: Option<&str>,
    ) -> Result<Self, Cause> {
        let Transport::Http { url, oauth, .. } = &config.transport else {
            return Err(Cause::Setup(
                "only a server that is reached by URL has a sign-in".to_owned(),
            ));
        };
        let mut client = oauth.clone();
        if let Some(secret) = &mut client.client_secret {
            *secret = server
                .log
                .secrets
                .expand("oauth.clientSecret", secret, server.shared.credentials.as_deref())
                .await?;
            server.log.secrets.add(secret);
        }
        install_tls_provider();
        let mut manager = AuthorizationManager::new(url.clone()).await.map_err(failure)?;
        let store = InMemoryCredentialStore::new();
        manager.set_credential_store(store.clone());
        let metadata =
            manager.resolve_metadata_from_challenge(challenge).await.map_err(failure)?.metadata;
        manager.set_metadata(metadata.clone());
        Ok(Self { manager, metadata, store, client, resource: url.clone() })
    }

    /// The configured scopes or else the server's choice, with those already granted, so that a step up loses none.
    async fn scopes(&self, challenge: Option<&str>, earlier: Option<Grant>) -> Vec<String> {
        let challenge = WWWAuthenticateParams::parse(challenge.unwrap_or_default(), &self.resource);
        let mut scopes = self.client.scopes.clone();
        if scopes.is_empty() || challenge.is_insufficient_scope() {
            scopes.extend(self.manager.select_initial_scopes(&[]).await);
        }
        let earlier = earlier
            .map(|grant| grant.credentials)
            .filter(|earlier| earlier.issuer == self.metadata.issuer);
        scopes.extend(earlier.into_iter().flat_map(|earlier| earlier.granted_scopes));
        scopes.sort();
        scopes.dedup();
        scopes
    }

    /// Names our client in `request`, and registers one if need be. Returns the secret of a client registered just now.
    ///
    /// rmcp would register by itself, but then keeps the secret that a later refresh needs.
    async fn identify(
        &mut self,
        server: &Server,
        request: &mut AuthorizationRequest,
    ) -> Result<Option<String>, Cause> {
        if self.client.client_id.is_some() {
            request.client_id.clone_from(&self.client.client_id);
            request.client_secret.clone_from(&self.client.client_secret);
            return Ok(None);
        }
        let takes_documents =
            self.metadata.additional_fields.get("client_id_metadata_document_supported");
        if request.client_metadata_url.is_some()
            && takes_documents.is_some_and(|takes| takes == true)
        {
            return Ok(None);
        }
        if self.metadata.registration_endpoint.is_none() {
            let advice = format!(
                "register a client with the redirect URI {}, and set oauth.clientId",
                request.redirect_uri
            );
            return Err(Cause::Setup(format!(
                "its provider does not register clients by itself; {advice}"
            )));
        }
        let scopes: Vec<_> = request.scopes.iter().map(String::as_str).collect();
        let registered = self
            .manager
            .register_client("Porthole", &request.redirect_uri, &scopes)
            .await
            .map_err(failure)?;
        server.log.secrets.add(registered.client_secret.as_deref().unwrap_or_default());
        request.client_id = Some(registered.client_id);
        request.client_secret.clone_from(&registered.client_secret);
        Ok(registered.client_secret)
    }
}

fn failure(error: AuthError) -> Cause {
    Cause::Setup(format!("signing in failed: {}", with_sources(error)))
}
