//! The HTTP requests of a Streamable HTTP connection. rmcp decides which to make.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE,
};
use reqwest::{Method, RequestBuilder, Response, StatusCode, redirect};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use serde_json::value::RawValue;
use sse_stream::Sse;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::frame::{Frame, join_lines};
use super::{Seam, read_error, sse};
use crate::config::ServerConfig;
use crate::servers::error::with_sources;
use crate::servers::oauth::Tokens;
use crate::servers::supervisor::backoff;
use crate::servers::{Cause, ServerState};

const SESSION_HEADER: &str = "mcp-session-id";
/// rmcp opens the stream for notices only in a session, so it gets this id from a server that gives none.
const NO_SESSION: &str = "";
const EVENT_STREAM: &str = "text/event-stream";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// POSTs at once. rmcp's 16 would let a few slow calls hold up the rest.
const MAX_CONCURRENT_POSTS: usize = 512;
const MAX_REDIRECTS: usize = 5;
/// What is read of an error page, and how much of that is shown.
const MAX_ERROR_BYTES: usize = 256 * 1024;
const SHOWN_ERROR_BYTES: usize = 200;

type Error = StreamableHttpError<Cause>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(in crate::servers) struct HttpClient {
    seam: Arc<Seam>,
    client: reqwest::Client,
    url: Arc<Url>,
    /// Absent when the configuration brings its own `Authorization` header.
    tokens: Option<Arc<Tokens>>,
    streams: Arc<Mutex<Streams>>,
}

/// Spaces the streams for notices: rmcp would ask a server that ends each at once every second, for ever.
struct Streams {
    /// When the next may be opened. `None` until a GET has been answered with a stream.
    next_at: Option<Instant>,
    pauses: backon::ExponentialBackoff,
}

impl HttpClient {
    pub(in crate::servers) async fn new(
        seam: &Arc<Seam>,
        config: &ServerConfig,
        url: &Url,
        headers: &BTreeMap<String, String>,
    ) -> Result<Self, Cause> {
        let server = &seam.server;
        server.log.secrets.add_url(url);
        let mut configured = HeaderMap::new();
        for (name, value) in server
            .log
            .secrets
            .expand_all("headers", headers, server.shared.credentials.as_deref())
            .await?
        {
            let invalid = || Cause::Setup(format!("headers.{name} is not a valid HTTP header"));
            let mut value = HeaderValue::from_str(value.trim()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            configured
                .insert(HeaderName::from_bytes(name.as_bytes()).map_err(|_| invalid())?, value);
        }
        let tokens = if configured.contains_key(AUTHORIZATION) {
            None
        } else {
            Some(Tokens::load(server, config)?)
        };

        install_tls_provider();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("porthole/", env!("CARGO_PKG_VERSION")))
            .default_headers(configured)
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(same_origin_redirects());
        if config.is_local() {
            builder = builder.no_proxy();
            if url.scheme() == "http" {
                // Spares reading the system's certificates, which such a server never needs.
                builder = builder.tls_certs_only([]);
            }
        }
        let built =
            tokio::task::spawn_blocking(|| builder.build()).await.map_err(|_| Cause::Stopped)?;
        let client = built.map_err(|error| {
            Cause::Setup(format!("HTTP cannot be set up: {}", with_sources(error)))
        })?;
        Ok(Self {
            seam: seam.clone(),
            client,
            url: Arc::new(url.clone()),
            tokens,
            streams: Arc::new(Mutex::new(Streams { next_at: None, pauses: backoff() })),
        })
    }

    pub(in crate::servers) fn transport(&self) -> StreamableHttpClientTransport<Self> {
        let mut retries = ExponentialBackoff::default();
        retries.max_delay = Some(Duration::from_secs(30));
        // rmcp only hands the URI back to us, so it need not see one that may hold a key.
        let mut config = StreamableHttpClientTransportConfig::with_uri("")
            .max_concurrent_requests(MAX_CONCURRENT_POSTS);
        config.retry_config = Arc::new(retries);
        StreamableHttpClientTransport::with_client(self.clone(), config)
    }

    fn request(&self, method: Method, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = self
            .client
            .request(method, Url::clone(&self.url))
            .headers(headers.into_iter().collect());
        match session {
            Some(session) => request.header(SESSION_HEADER, session),
            None => request,
        }
    }

    /// Sends a request with the user's token. A 401 means that nothing was run, so it is repeated with a fresh one.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Cause> {
        let Some(tokens) = &self.tokens else { return send_with(request, None).await };
        let copy = || {
            request
                .try_clone()
                .ok_or_else(|| Cause::Protocol("an HTTP request cannot be built".to_owned()))
        };
        let mut token = tokens.current().await;
        let mut response = send_with(copy()?, token.as_deref()).await?;
        // Twice, since the first replacement may be one that another process stored long ago.
        for _ in 0..2 {
            if response.status() != StatusCode::UNAUTHORIZED {
                break;
            }
            let Some(fresh) = tokens.replace(token).await? else { break };
            response = send_with(copy()?, Some(&fresh)).await?;
            token = Some(fresh);
            if response.status().is_success()
                && self.seam.server.entry().state == ServerState::NeedsSignIn
            {
                // The user has signed in elsewhere, or the provider is back.
                self.seam.sessions.send_replace(());
            }
        }
        let challenges: Vec<_> = response
            .headers()
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .collect();
        let challenge = challenges.join(", ");
        let lacks_scope =
            response.status() == StatusCode::FORBIDDEN && challenge.contains("insufficient_scope");
        if response.status() == StatusCode::UNAUTHORIZED || lacks_scope {
            self.seam.server.sign_in.note_challenge(challenge);
            return Err(Cause::NeedsSignIn);
        }
        Ok(response)
    }

    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let body = self.seam.encode(&message).map_err(Error::Client)?;
        let request = self.request(Method::POST, session, headers).body(body);
        let request = request
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream");
        let response = self.send(request).await.map_err(Error::Client)?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND && session.is_some() {
            return Err(Error::SessionExpired);
        }
        let id = match &message {
            JsonRpcMessage::Request(request) => match request.id {
                RequestId::Number(id) => id,
                RequestId::String(_) => unreachable!("rmcp numbers its requests"),
            },
            _ if status.is_success() => return Ok(StreamableHttpPostResponse::Accepted),
            _ => return Err(Error::Client(self.read_failure(response, true).await)),
        };
        let new_session = response
            .headers()
            .get(SESSION_HEADER)
            .and_then(|id| id.to_str().ok())
            .unwrap_or(NO_SESSION)
            .to_owned();
        if status == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if status.is_success() && is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(
                sse::events(self.seam.clone(), response),
                Some(new_session),
            ));
        }
        let answer = if status.is_success() {
            let body = read_body(response, self.seam.server.shared.max_body_bytes())
                .await
                .map_err(Error::Client)?;
            self.seam.receive(Frame::Whole(&body)).pop()
        } else {
            match self.read_failure(response, session.is_some()).await {
                error @ Cause::Rpc(_) => self.seam.settle(id, Err(error)),
                cause => return Err(Error::Client(cause)),
            }
        };
        let not_mcp = || {
            Error::Client(Cause::Http(
                "its answer is not an MCP message; is the URL right?".to_owned(),
            ))
        };
        Ok(StreamableHttpPostResponse::Json(answer.ok_or_else(not_mcp)?, Some(new_session)))
    }

    /// Within a session, an error that names no request is about the session itself, and counts as an HTTP failure.
    async fn read_failure(&self, response: Response, in_session: bool) -> Cause {
        #[derive(serde::Deserialize)]
        struct Failure<'a> {
            id: Option<i64>,
            #[serde(borrow)]
            error: &'a RawValue,
        }
        let status = response.status();
        let body = read_body(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let failure = serde_json::from_slice::<Failure<'_>>(&body)
            .ok()
            .filter(|failure| failure.error.get().contains("\"code\""));
        let is_refusal = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let detail = match failure.map(|failure| (failure.id, read_error(failure.error))) {
            Some((id, error)) if !is_refusal && (id.is_some() || !in_session) => {
                return Cause::rpc(error);
            }
            Some((_, error)) => error.message.into_owned(),
            None if body.trim_ascii_start().starts_with(b"<") => String::new(),
            None => String::from_utf8_lossy(&body).into_owned(),
        };
        let detail = self.seam.server.log.secrets.redact(detail.trim());
        let detail = &detail[..detail.floor_char_boundary(SHOWN_ERROR_BYTES)];
        Cause::Http(format!(
            "it answered HTTP {status}{}{detail}",
            if detail.is_empty() { "" } else { ": " }
        ))
    }

    async fn open_stream(
        &self,
        request: RequestBuilder,
        in_session: bool,
    ) -> Result<Response, Error> {
        let response =
            self.send(request.header(ACCEPT, EVENT_STREAM)).await.map_err(Error::Client)?;
        match response.status() {
            status if status.is_success() && is_event_stream(&response) => Ok(response),
            StatusCode::NOT_FOUND if in_session => Err(Error::SessionExpired),
            status
                if status.is_server_error()
                    || status == StatusCode::BAD_REQUEST
                    || status == StatusCode::CONFLICT =>
            {
                Err(Error::Client(self.read_failure(response, true).await))
            }
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = Cause;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        self.post(message, real(session.as_deref()), headers).await
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        if *session != *NO_SESSION {
            // A server that is gone, or refuses, leaves nothing for us to do.
            let _ = self.send(self.request(Method::DELETE, Some(&session), headers)).await;
        }
        Ok(())
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, sse_stream::Error>>, Error> {
        let session = real(session.as_deref());
        let mut request = self.request(Method::GET, session, headers);
        let (resumes, next_at) = (last_event_id.is_some(), self.streams.lock().next_at);
        match (last_event_id, next_at) {
            (Some(id), _) => request = request.header("last-event-id", id),
            (None, Some(next_at)) => sleep_until(next_at).await,
            (None, None) => {}
        }
        // Many servers have no route for a GET, so a 404 means an expired session only for a stream that once ran.
        let had_stream = resumes || next_at.is_some();
        match self.open_stream(request, session.is_some() && had_stream).await {
            Ok(response) => {
                let mut streams = self.streams.lock();
                streams.next_at = Some(Instant::now() + streams.pauses.next().unwrap_or_default());
                if had_stream && !resumes {
                    // The tools may have changed while nobody listened.
                    self.seam.tools_changed.notify_one();
                }
                Ok(sse::events(self.seam.clone(), response))
            }
            Err(error) => {
                if matches!(error, Error::Client(_)) {
                    self.seam.doubted.notify_one();
                }
                Err(error)
            }
        }
    }
}

/// Names the cryptography for TLS. It must precede the building of any HTTP client, and may be repeated.
pub(in crate::servers) fn install_tls_provider() {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but needs no CMake to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn real(session: Option<&str>) -> Option<&str> {
    session.filter(|id| *id != NO_SESSION)
}

/// Another origin must not get the configured headers, and only 307 and 308 keep a POST's body.
fn same_origin_redirects() -> redirect::Policy {
    redirect::Policy::custom(|attempt| {
        let keeps_body = matches!(
            attempt.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        let stays =
            attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

async fn send_with(request: RequestBuilder, token: Option<&str>) -> Result<Response, Cause> {
    let request = match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    };
    request.send().await.map_err(broken)
}

async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, Cause> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if body.len() + chunk.len() > limit {
            return Err(Cause::TooLarge("answer", limit));
        }
        body.extend_from_slice(&chunk);
    }
    join_lines(&mut body);
    Ok(body)
}

fn is_event_stream(response: &Response) -> bool {
    let declared = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    declared
        .get(..EVENT_STREAM.len())
        .is_some_and(|kind| kind.eq_ignore_ascii_case(EVENT_STREAM.as_bytes()))
}

fn broken(error: reqwest::Error) -> Cause {
    let what = if error.is_connect() { "it cannot be reached" } else { "the connection broke" };
    Cause::Http(format!("{what}: {}", anyhow::Error::new(error.without_url()).root_cause()))
}
