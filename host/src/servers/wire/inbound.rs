//! Sorts what a server sends: results go to their calls, notices are acted on, and rmcp gets the little it needs.

use std::borrow::Cow;
use std::sync::Weak;

use memchr::memmem;
use rmcp::ErrorData;
use rmcp::model::{
    CancelledNotification, CancelledNotificationParam, CustomRequest, ErrorCode, ListToolsResult,
    PingRequest, RequestId, ServerJsonRpcMessage, ServerNotification, ServerRequest, ServerResult,
};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::frame::{Frame, Outline, is_too_deep};
use super::seam::{Greeting, Handshake};
use super::{LISTEN, Seam};
use crate::servers::elicitation::MAX_QUESTION_BYTES;
use crate::servers::{Cause, EventKind};

/// Unanswered requests from one server. Further ones are dropped.
const MAX_SERVER_REQUESTS: usize = 64;
/// The `params` of a notification or a server's request, or an error, that we will parse.
const MAX_PARSED_BYTES: usize = MAX_QUESTION_BYTES;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

fn even_if_null<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl Seam {
    /// Takes one line, event or body from the server, and returns what rmcp has to see.
    pub(super) fn receive(&self, frame: Frame<'_>) -> Vec<ServerJsonRpcMessage> {
        let bytes = match frame {
            Frame::Whole(bytes) => bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes),
            Frame::TooLarge(outline, limit) => {
                return self.refuse(&outline, Cause::TooLarge("answer", limit));
            }
        };
        if is_too_deep(bytes) {
            return self.refuse(&Outline::of(bytes), Cause::TooDeep("answer"));
        }
        let text =
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        let parsed = match text.trim_start().bytes().next() {
            None => return Vec::new(),
            Some(b'[') => serde_json::from_str::<Vec<Envelope<'_>>>(&text),
            Some(_) => serde_json::from_str(&text).map(|envelope| vec![envelope]),
        };
        match parsed {
            Ok(batch)
                if batch.iter().any(|message| message.method.is_some() || message.is_answer()) =>
            {
                batch.into_iter().filter_map(|message| self.sort(message)).collect()
            }
            Err(error) if Outline::of(bytes).answers().is_some() => self.refuse(
                &Outline::of(bytes),
                Cause::Protocol(format!("its answer is not valid JSON: {error}")),
            ),
            _ => {
                self.note_output(&text);
                Vec::new()
            }
        }
    }

    /// Fails the request that an unusable message answers, and only that one.
    fn refuse(&self, outline: &Outline, cause: Cause) -> Vec<ServerJsonRpcMessage> {
        self.server.log.write(&format!("porthole: a message was dropped: {cause}"));
        outline.answers().and_then(|id| self.settle(id, Err(cause))).into_iter().collect()
    }

    fn sort(&self, message: Envelope<'_>) -> Option<ServerJsonRpcMessage> {
        let params = || message.params.map(read_small).unwrap_or_default();
        match (&message.method, message.id) {
            (Some(method), Some(id)) => {
                self.on_request(serde_json::from_str(id.get()).ok()?, method, params())
            }
            (Some(method), None) => self.on_notification(method, params()),
            (None, id) => {
                let outcome = match message.error {
                    Some(error) => Err(Cause::rpc(read_error(error))),
                    None => Ok(message.result?),
                };
                // An error without an id can only be placed during the handshake, when one request is out.
                let id = id.map_or_else(
                    || self.handshake.lock().map(|(id, _)| id),
                    |id| read_id(id.get()),
                );
                if let (None, Err(cause)) = (id, &outcome) {
                    self.server
                        .log
                        .write(&format!("porthole: an error answers no request: {cause}"));
                }
                self.settle(id?, outcome)
            }
        }
    }

    /// Hands an outcome to the call with this id, if it still waits, and returns the stand-in for rmcp.
    pub(super) fn settle(
        &self,
        id: i64,
        outcome: Result<&RawValue, Cause>,
    ) -> Option<ServerJsonRpcMessage> {
        let waiting = self.calls.lock().remove(&id);
        let Some(call) = waiting.as_ref().and_then(Weak::upgrade) else {
            let (_, handshake) = self.handshake.lock().take_if(|(expected, _)| *expected == id)?;
            return Some(match outcome.and_then(|result| self.on_greeting(handshake, result)) {
                Ok(result) => ServerJsonRpcMessage::response(result, RequestId::Number(id)),
                Err(Cause::Rpc(error)) => {
                    ServerJsonRpcMessage::error(*error, Some(RequestId::Number(id)))
                }
                Err(cause) => {
                    let error = ErrorData::internal_error(cause.to_string(), None);
                    ServerJsonRpcMessage::error(error, Some(RequestId::Number(id)))
                }
            });
        };
        let annotated = outcome
            .as_ref()
            .ok()
            .filter(|_| call.method == "tools/list")
            .and_then(|page| annotated_tools(page));
        call.finish(outcome.and_then(|result| match result.get().bytes().next() {
            Some(b'{') => Ok(result.to_owned()),
            Some(b'n') => {
                Ok(RawValue::from_string("{}".to_owned()).expect("an empty object is JSON"))
            }
            _ => Err(Cause::Protocol("its result is not an object".to_owned())),
        }));
        Some(ServerJsonRpcMessage::response(
            annotated.unwrap_or_else(|| ServerResult::empty(())),
            RequestId::Number(id),
        ))
    }

    /// Keeps what the server says of itself, and shows rmcp only the versions, so an odd field fails nothing.
    fn on_greeting(&self, handshake: Handshake, result: &RawValue) -> Result<ServerResult, Cause> {
        let unreadable = |error| Cause::Protocol(format!("its handshake cannot be read: {error}"));
        let said: Value = serde_json::from_str(result.get()).map_err(unreadable)?;
        let stand_in = match handshake {
            Handshake::Initialize => serde_json::from_value(json!({
                "protocolVersion": said["protocolVersion"], "capabilities": {}, "serverInfo": { "name": "", "version": "" },
            }))
            .map(ServerResult::InitializeResult),
            Handshake::Discover => serde_json::from_value(json!({
                "supportedVersions": said["supportedVersions"], "capabilities": {},
                "resultType": "complete", "ttlMs": 0, "cacheScope": "private",
            }))
            .map(ServerResult::DiscoverResult),
        };
        let instructions =
            said["instructions"].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
        *self.greeting.lock() =
            Greeting { capabilities: said["capabilities"].clone(), instructions };
        self.sessions.send_replace(());
        stand_in.map_err(unreadable)
    }

    fn on_request(
        &self,
        id: RequestId,
        method: &str,
        params: Value,
    ) -> Option<ServerJsonRpcMessage> {
        let mut requests = self.requests.lock();
        let is_modest = method.len() + id.to_string().len() < 1024;
        if !is_modest || requests.len() >= MAX_SERVER_REQUESTS || requests.contains_key(&id) {
            return None;
        }
        requests.insert(id.clone(), params);
        let request = match method {
            "ping" => ServerRequest::PingRequest(PingRequest::default()),
            _ => ServerRequest::CustomRequest(CustomRequest::new(method, None)),
        };
        Some(ServerJsonRpcMessage::request(request, id))
    }

    fn on_notification(&self, method: &str, params: Value) -> Option<ServerJsonRpcMessage> {
        match method.strip_prefix("notifications/")? {
            "progress" => self.on_progress(read_id(&params["progressToken"].to_string())?, params),
            "subscriptions/acknowledged" => {
                let id = read_id(
                    &params["_meta"]["io.modelcontextprotocol/subscriptionId"].to_string(),
                )?;
                self.on_progress(id, params);
            }
            "tools/list_changed" => self.tools_changed.notify_one(),
            "resources/list_changed" => self.server.emit(EventKind::ResourcesChanged),
            "prompts/list_changed" => self.server.emit(EventKind::PromptsChanged),
            "resources/updated" => {
                self.server.emit(EventKind::ResourceUpdated(params["uri"].as_str()?.to_owned()))
            }
            "message" => drop(self.server.log.write(&format!(
                "{}: {}",
                params["level"].as_str()?,
                params["data"]
            ))),
            "cancelled" => {
                return self
                    .on_cancelled(serde_json::from_value(params["requestId"].clone()).ok()?);
            }
            _ => {}
        }
        None
    }

    fn on_progress(&self, id: i64, params: Value) {
        let Some(call) = self.call(id) else { return };
        call.restart_clock();
        if let Some(report) = &call.options.progress {
            report(params);
        }
    }

    /// A server cancels a request of its own, or, if it is stateless, one of our subscriptions.
    fn on_cancelled(&self, id: RequestId) -> Option<ServerJsonRpcMessage> {
        if self.requests.lock().remove(&id).is_some() {
            let notification =
                CancelledNotification::new(CancelledNotificationParam::new(Some(id), None));
            return Some(ServerJsonRpcMessage::notification(
                ServerNotification::CancelledNotification(notification),
            ));
        }
        let id = read_id(&id.to_string())?;
        self.call(id).filter(|call| call.method == LISTEN)?;
        self.settle(id, Err(Cause::Protocol("it ended the subscription".to_owned())))
    }
}

impl Envelope<'_> {
    fn is_answer(&self) -> bool {
        self.error.is_some() || (self.id.is_some() && self.result.is_some())
    }
}

/// Reads a JSON-RPC error, whatever its shape.
pub(in crate::servers) fn read_error(error: &RawValue) -> ErrorData {
    let error = read_small(error);
    let code = error["code"]
        .as_i64()
        .and_then(|code| i32::try_from(code).ok())
        .map_or(ErrorCode::INTERNAL_ERROR, ErrorCode);
    let message = error["message"]
        .as_str()
        .or(error.as_str())
        .unwrap_or("an error that has no message, or is too large");
    ErrorData::new(code, message.to_owned(), error.get("data").cloned())
}

/// Our ids are numbers, which some servers send back as strings.
pub(super) fn read_id(json: &str) -> Option<i64> {
    json.trim_matches('"').parse().ok()
}

/// Parses JSON that has no reason to be large. Null if it is.
fn read_small(json: &RawValue) -> Value {
    Some(json.get())
        .filter(|json| json.len() <= MAX_PARSED_BYTES)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

/// The names and schemas of a page of tools, if any asks for arguments to be copied into HTTP headers.
/// rmcp learns from them what to copy, and removes the tools that ask wrongly.
fn annotated_tools(page: &RawValue) -> Option<ServerResult> {
    #[derive(Deserialize)]
    struct Page<'a> {
        #[serde(borrow)]
        tools: Vec<&'a RawValue>,
    }
    memmem::find(page.get().as_bytes(), b"x-mcp-header")?;
    let tools =
        serde_json::from_str::<Page<'_>>(page.get()).ok()?.tools.into_iter().filter_map(|item| {
            let item: Value = serde_json::from_str(item.get()).ok()?;
            let schema = item["inputSchema"].as_object().cloned().unwrap_or_default();
            Some(rmcp::model::Tool::new(item["name"].as_str()?.to_owned(), "", schema))
        });
    Some(ServerResult::ListToolsResult(ListToolsResult::with_all_items(tools.collect())))
}
