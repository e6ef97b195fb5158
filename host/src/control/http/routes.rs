//! POST, GET and DELETE on `/mcp`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{ALLOW, USER_AGENT, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{Stream, StreamExt, stream};
use rmcp::transport::common::http_header::{HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio_util::sync::CancellationToken;

use super::clients::{Client, Visit};
use super::gate;
use crate::control::cut::head;
use crate::control::limits::MAX_REQUEST_BYTES;
use crate::control::mcp::{Handler, Watcher, early_tasks};
use crate::control::{Core, Tokens};

const MAX_USER_AGENT_CHARS: usize = 200;
/// An oversized body is read this far, so that its sender gets the refusal and not a reset.
const MAX_DRAINED_BYTES: usize = 4 * MAX_REQUEST_BYTES;

struct Endpoint {
    core: Arc<Core>,
    tokens: Tokens,
    mcp: StreamableHttpService<Handler, NeverSessionManager>,
    stop: CancellationToken,
}

/// What the session layer needs of a message. rmcp parses it properly.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Glimpse {
    id: Value,
    method: String,
    params: GlimpsedParams,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GlimpsedParams {
    request_id: Value,
    task: Value,
}

/// Every other path gets a plain 404, before any check: a client that probes for OAuth must find none.
pub(super) fn router(core: Arc<Core>, stop: CancellationToken) -> Router {
    // The gate checks Host and Origin, against settings that can change.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
        .with_cancellation_token(stop.clone());
    let served = core.clone();
    let mcp =
        StreamableHttpService::new(move || Ok(Handler(served.clone())), Arc::default(), config);
    let endpoint = Endpoint { tokens: Tokens::new(core.state.path()), core, mcp, stop };
    Router::new()
        .route("/mcp", axum::routing::any(handle))
        .fallback(async || (StatusCode::NOT_FOUND, Json(json!({"error": "the endpoint is /mcp"}))))
        .with_state(Arc::new(endpoint))
}

async fn handle(
    State(endpoint): State<Arc<Endpoint>>,
    ConnectInfo(remote): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let (core, (parts, body)) = (&endpoint.core, request.into_parts());
    let token = match gate::admit(&core.settings(), &endpoint.tokens, &parts.headers) {
        Ok(token) => token,
        Err((status, cause)) => return refuse(status, cause),
    };
    let header = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let user_agent = head(header(USER_AGENT.as_str()).unwrap_or_default(), MAX_USER_AGENT_CHARS);
    let visit = Visit { remote, user_agent: user_agent.into(), token };
    let named = match header(HEADER_SESSION_ID) {
        Some(id) => Some(core.clients.find(core, id).await),
        None => None,
    };
    match (parts.method.clone(), named) {
        (Method::POST, named) => endpoint.post(parts, body, named, visit).await,
        (Method::GET | Method::DELETE, Some(None)) => session_ended(),
        (Method::GET, Some(Some(client))) => {
            client.note(core, visit);
            endpoint.stream(client).await
        }
        (Method::DELETE, Some(Some(client))) => {
            core.clients.end(core, &client);
            StatusCode::OK.into_response()
        }
        _ => {
            let refusal = refuse(StatusCode::METHOD_NOT_ALLOWED, "without a session, use POST");
            ([(ALLOW, "POST")], refusal).into_response()
        }
    }
}

impl Endpoint {
    async fn post(
        &self,
        mut parts: Parts,
        body: Body,
        named: Option<Option<Arc<Client>>>,
        visit: Visit,
    ) -> Response {
        let core = &self.core;
        let Some(body) = read_body(body).await else {
            let error = format!("the request is over the limit of {MAX_REQUEST_BYTES} bytes");
            return (StatusCode::PAYLOAD_TOO_LARGE, Json(json!({"error": error}))).into_response();
        };
        let glimpse: Glimpse = serde_json::from_slice(&body).unwrap_or_default();
        let client = match named {
            _ if glimpse.method == "initialize" => None,
            Some(None) => return session_ended(),
            named => named.flatten(),
        };
        if let Some(client) = &client {
            parts.extensions.insert(client.clone());
        }
        let mut response = self.answer(parts, body, &glimpse).await;
        match client {
            Some(client) => {
                client.note(core, visit);
                if glimpse.method == "notifications/cancelled" {
                    client.cancel_call(&glimpse.params.request_id);
                }
                // Dropping the body of a call is what ends its wait.
                let cancelled = client.until_cancelled(glimpse.id);
                return response
                    .map(|body| Body::from_stream(body.into_data_stream().take_until(cancelled)));
            }
            None if !response.status().is_success() => {}
            None if glimpse.method == "initialize" => {
                let id = HeaderValue::try_from(core.clients.open(core, visit));
                response.headers_mut().insert("mcp-session-id", id.expect("a UUID is ASCII"));
            }
            None => core.clients.note_stateless(core, visit),
        }
        response
    }

    async fn answer(&self, parts: Parts, body: Vec<u8>, glimpse: &Glimpse) -> Response {
        let version = parts.headers.get(HEADER_MCP_PROTOCOL_VERSION);
        let early_tasks = version.is_some_and(|version| version == early_tasks::VERSION);
        let method = glimpse.method.as_str();
        let about_task = method.starts_with("tasks/")
            || (method == "tools/call" && glimpse.params.task.is_object());
        if early_tasks && about_task && !glimpse.id.is_null() {
            let request = serde_json::from_slice(&body).unwrap_or_default();
            return self.events(stream::once(early_tasks::answer(self.core.clone(), request)));
        }
        let response = self.mcp.handle(Request::from_parts(parts, Body::from(body))).await;
        let advertises = method == "initialize" || (early_tasks && method == "tools/list");
        if !advertises || !response.status().is_success() {
            return response.map(Body::new);
        }
        let messages = SseStream::new(response.into_body()).filter_map(async |event| {
            let mut message: Value = serde_json::from_str(&event.ok()?.data?).ok()?;
            if let Some(result) = message.get_mut("result") {
                early_tasks::advertise(result);
            }
            Some(message)
        });
        self.events(messages)
    }

    /// The stream of a session's notifications. It replaces the one before.
    async fn stream(&self, client: Arc<Client>) -> Response {
        let (core, outbox) = (&self.core, client.outbox.clone());
        let tools = Watcher::of_tool_list(core, &outbox);
        let held = (tools, Watcher::of_resource_list(core, &outbox).await.ok());
        let notices = stream::unfold((outbox, held), |(outbox, held)| async {
            let mut notice = outbox.next().await;
            notice["jsonrpc"] = "2.0".into();
            Some((notice, (outbox, held)))
        });
        self.events(notices.take_until(client.until_replaced()))
    }

    /// An event stream that is never silent for more than 15 s.
    fn events(&self, messages: impl Stream<Item = Value> + Send + 'static) -> Response {
        let events =
            messages.map(|message| Event::default().event("message").data(message.to_string()));
        let events = events.take_until(self.stop.clone().cancelled_owned());
        Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
    }
}

/// `None` if it is too big. The bytes are counted, since a chunked body declares no length.
async fn read_body(body: Body) -> Option<Vec<u8>> {
    let (mut chunks, mut bytes, mut received) = (body.into_data_stream(), Vec::new(), 0);
    while received <= MAX_DRAINED_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        received += chunk.len();
        if received <= MAX_REQUEST_BYTES {
            bytes.extend_from_slice(&chunk);
        }
    }
    (received <= MAX_REQUEST_BYTES).then_some(bytes)
}

fn session_ended() -> Response {
    refuse(StatusCode::NOT_FOUND, "this MCP session has ended; initialize again")
}

fn refuse(status: StatusCode, cause: &str) -> Response {
    let code = if status == StatusCode::BAD_REQUEST { -32600 } else { -32001 };
    let body = json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": cause}});
    let mut response = (status, Json(body)).into_response();
    if status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Bearer realm="porthole""#);
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}
