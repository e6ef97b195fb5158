//! `porthole mcp`: carries MCP messages between stdio and the running dsh's endpoint, unchanged.
//!
//! The endpoint is looked up for each message, so dsh may restart or move while a client stays.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::StreamExt;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use rmcp::transport::common::http_header::{
    BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, EVENT_STREAM_MIME_TYPE, HEADER_MCP_METHOD,
    HEADER_MCP_NAME, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
};
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::task::AbortOnDropHandle;

use super::{TemporaryToken, Tokens, running_endpoint};
use crate::config::StateDir;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

struct Bridge {
    state: StateDir,
    token: TemporaryToken,
    http: reqwest::Client,
    /// The session's id and protocol version, once a client has initialized.
    session: Mutex<Option<(String, String)>>,
}

/// Serves the dsh of this state folder on stdin and stdout, until stdin closes.
pub async fn serve_stdio(state: StateDir) -> anyhow::Result<()> {
    // reqwest wants a TLS provider even for plain HTTP. It fails only if there is one already.
    #[expect(deprecated, reason = "the provider that the other clients use")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let bridge = Arc::new(Bridge {
        token: Tokens::new(state.path()).create_temporary("porthole mcp")?,
        http: http.user_agent(concat!("porthole-mcp/", env!("CARGO_PKG_VERSION"))).build()?,
        session: Mutex::default(),
        state,
    });
    let (mut calls, mut streams) = (HashMap::new(), HashMap::new());
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        let message = match serde_json::from_slice::<Value>(&line) {
            Ok(message) => message,
            Err(_) if line.trim_ascii().is_empty() => continue,
            Err(error) => {
                refuse(&Value::Null, -32700, &format!("not JSON: {error}"));
                continue;
            }
        };
        let (id, method) =
            (message["id"].to_string(), message["method"].as_str().unwrap_or_default());
        let spawn = |message| AbortOnDropHandle::new(tokio::spawn(bridge.clone().forward(message)));
        match method {
            "initialize" => {
                bridge.clone().forward(message).await;
                streams.insert(
                    String::new(),
                    AbortOnDropHandle::new(tokio::spawn(bridge.clone().listen())),
                );
            }
            // Hanging up is how a call is cancelled over HTTP.
            "notifications/cancelled" => {
                let id = message["params"]["requestId"].to_string();
                drop((calls.remove(&id), streams.remove(&id)));
            }
            "subscriptions/listen" => drop(streams.insert(id, spawn(message))),
            _ if message["id"].is_null() => bridge.clone().forward(message).await,
            _ => {
                calls.retain(|_, call: &mut AbortOnDropHandle<()>| !call.is_finished());
                calls.insert(id, spawn(message));
            }
        }
    }
    futures_util::future::join_all(calls.into_values()).await;
    for stream in streams.into_values() {
        stream.abort();
        let _ = stream.await;
    }
    if let Ok(request) = bridge.request(Method::DELETE) {
        let _ = request.timeout(RECONNECT_PAUSE).send().await;
    }
    Ok(())
}

impl Bridge {
    /// Every request gets an answer, even when dsh gives none.
    async fn forward(self: Arc<Self>, message: Value) {
        if let Err(error) = self.exchange(&message).await
            && !message["id"].is_null()
        {
            refuse(&message["id"], -32000, &format!("{error:#}"));
        }
    }

    async fn exchange(&self, message: &Value) -> anyhow::Result<()> {
        let mut response = self.post(message).await?;
        // The session expired while dsh was down. Calls work without one.
        if response.status() == StatusCode::NOT_FOUND && self.session.lock().take().is_some() {
            response = self.post(message).await?;
        }
        if message["id"].is_null() {
            return Ok(());
        }
        let session = header(&response, HEADER_SESSION_ID);
        if header(&response, CONTENT_TYPE.as_str()).as_deref() != Some(EVENT_STREAM_MIME_TYPE) {
            let (status, text) = (response.status(), response.text().await?);
            match serde_json::from_str::<Value>(&text) {
                Ok(mut answer) if answer["jsonrpc"].is_string() => {
                    answer["id"] = message["id"].clone();
                    write(&answer);
                    return Ok(());
                }
                _ => bail!("dsh answered {status}: {text}"),
            }
        }
        let answer = self.relay(response).await.context(
            "dsh went away before it answered; a task that was sent is not lost, see session_result",
        )?;
        if let Some(session) =
            session.zip(answer["result"]["protocolVersion"].as_str().map(Into::into))
        {
            *self.session.lock() = Some(session);
        }
        Ok(())
    }

    async fn post(&self, message: &Value) -> anyhow::Result<Response> {
        let (mut request, params) = (self.request(Method::POST)?, &message["params"]);
        if let Some(version) = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str() {
            request = request
                .header(HEADER_MCP_PROTOCOL_VERSION, version)
                .header(HEADER_MCP_METHOD, message["method"].as_str().unwrap_or_default());
            if let Some(name) =
                ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str())
            {
                let name = [BASE64_HEADER_PREFIX, &STANDARD.encode(name), BASE64_HEADER_SUFFIX];
                request = request.header(HEADER_MCP_NAME, name.concat());
            }
        }
        request.json(message).send().await.context("cannot reach dsh")
    }

    /// Relays the session's notifications, across restarts of dsh.
    async fn listen(self: Arc<Self>) {
        while self.session.lock().is_some() {
            if let Ok(request) = self.request(Method::GET)
                && let Ok(response) = request.send().await
            {
                self.relay(response).await;
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Writes out each message of an event stream, up to the one that answers a request.
    async fn relay(&self, response: Response) -> Option<Value> {
        let mut events = SseStream::from_bytes_stream(response.bytes_stream());
        while let Some(Ok(event)) = events.next().await {
            let data = event.data.unwrap_or_default();
            let Ok(message) = serde_json::from_str::<Value>(&data) else { continue };
            write(&message);
            if message["method"].is_null() {
                return Some(message);
            }
        }
        None
    }

    fn request(&self, method: Method) -> anyhow::Result<RequestBuilder> {
        let endpoint = running_endpoint(self.state.path()).with_context(|| {
            format!(
                "no dsh is serving {}: start dsh with Porthole installed and control.http on, \
                 or set DSH_HOME",
                self.state.path().display()
            )
        })?;
        let request = self.http.request(method, endpoint).bearer_auth(&self.token.secret);
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        Ok(match self.session.lock().clone() {
            Some((id, version)) => {
                request.header(HEADER_SESSION_ID, id).header(HEADER_MCP_PROTOCOL_VERSION, version)
            }
            None => request,
        })
    }
}

fn refuse(id: &Value, code: i32, cause: &str) {
    write(&json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": cause}}));
}

/// Blocks, so that cancelling a call cannot cut a line. A client that has gone closes stdin too.
fn write(message: &Value) {
    let _ = std::io::stdout().write_all(format!("{message}\n").as_bytes());
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.into())
}
