//! Streamable HTTP on loopback, behind a bearer token.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use super::Source;
use super::server::Session;

const MIN_TOKEN_CHARS: usize = 16;

/// A bound port that is not served yet.
pub struct HttpServer {
    /// The MCP endpoint.
    pub url: String,
    /// What a client must send as its bearer token.
    pub token: String,
    listener: TcpListener,
}

impl HttpServer {
    /// Binds `port`, or a free one for 0. Without a `token`, a random one is made.
    pub async fn bind(port: u16, token: Option<String>) -> Result<Self> {
        let token = token.unwrap_or_else(crate::random_id);
        ensure!(
            token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token must be {MIN_TOKEN_CHARS} or more ASCII characters, with no spaces"
        );
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot listen on port {port}; give --http another"))?;
        Ok(Self { url: format!("http://{}/mcp", listener.local_addr()?), token, listener })
    }

    /// Serves until the process ends.
    pub async fn serve(self, source: Source) -> Result<()> {
        let source = Arc::new(source);
        // rmcp makes a handler for each session, and for each request that has none.
        let service = StreamableHttpService::new(
            move || Ok(Session::new(Arc::clone(&source))),
            Arc::new(LocalSessionManager::default()),
            // With no origin allowed, this refuses every web page. Hosts are loopback by default.
            StreamableHttpServerConfig::default().enforce_origin_validation(),
        );
        let router = Router::new()
            .route_service("/mcp", service)
            .layer(from_fn_with_state(Arc::<str>::from(self.token), require_token));
        Ok(axum::serve(self.listener, router).await?)
    }
}

async fn require_token(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let is_allowed = (request.headers().get(header::AUTHORIZATION))
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer") && given.as_bytes().ct_eq(token.as_bytes()).into()
        });
    if is_allowed {
        return next.run(request).await;
    }
    let message = "send the token of `porthole observe` as `Authorization: Bearer <token>`\n";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], message).into_response()
}
