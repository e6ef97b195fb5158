//! What one connection's transport and its callers share.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, GetExtensions, GetMeta, JsonRpcMessage, RequestId,
};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::{Call, LISTEN};
use crate::servers::Cause;
use crate::servers::server::Server;

/// How much of a server's last output goes into the message that says why it failed.
const LAST_OUTPUT_LINES: usize = 5;
const LAST_OUTPUT_LINE_BYTES: usize = 200;

pub(in crate::servers) struct Seam {
    pub(in crate::servers) server: Arc<Server>,
    /// The server says that its tools changed.
    pub(in crate::servers) tools_changed: Notify,
    /// An HTTP exchange failed.
    pub(in crate::servers) doubted: Notify,
    /// A request was refused for want of a sign-in.
    pub(in crate::servers) refused: Notify,
    /// Changes when the connection starts afresh: rmcp has replaced an expired session, or a refusal is over.
    pub(in crate::servers) sessions: watch::Sender<()>,
    /// Unanswered calls by id. Upgrade outside the lock: dropping a call takes it.
    pub(super) calls: Mutex<HashMap<i64, Weak<Call>>>,
    /// The unanswered handshake request.
    pub(super) handshake: Mutex<Option<(i64, Handshake)>>,
    /// The server's own unanswered requests, with their parameters.
    pub(super) requests: Mutex<HashMap<RequestId, Value>>,
    pub(super) greeting: Mutex<Greeting>,
    last_output: Mutex<VecDeque<String>>,
    clock_stops: AtomicUsize,
    cause: OnceLock<Cause>,
    closed: CancellationToken,
}

#[derive(Clone, Copy)]
pub(super) enum Handshake {
    Initialize,
    Discover,
}

/// What a server says of itself in the handshake.
#[derive(Clone, Default)]
pub(in crate::servers) struct Greeting {
    pub(in crate::servers) capabilities: Value,
    pub(in crate::servers) instructions: Option<String>,
}

/// While it lives, no call on the connection times out.
#[must_use]
pub(in crate::servers) struct StoppedClocks<'a>(&'a Seam);

impl Seam {
    pub(in crate::servers) fn new(server: Arc<Server>) -> Arc<Self> {
        Arc::new(Self {
            server,
            tools_changed: Notify::new(),
            doubted: Notify::new(),
            refused: Notify::new(),
            sessions: watch::Sender::default(),
            calls: Mutex::default(),
            handshake: Mutex::default(),
            requests: Mutex::default(),
            greeting: Mutex::default(),
            last_output: Mutex::default(),
            clock_stops: AtomicUsize::new(0),
            cause: OnceLock::new(),
            closed: CancellationToken::new(),
        })
    }

    /// Turns rmcp's message into bytes, and notes what answer to expect.
    pub(super) fn encode(&self, message: &ClientJsonRpcMessage) -> Result<Vec<u8>, Cause> {
        let unwritable = |error| Cause::Protocol(format!("a message cannot be written: {error}"));
        match message {
            JsonRpcMessage::Request(sent) => {
                if let RequestId::Number(id) = sent.id {
                    if let Some(call) = sent.request.extensions().get::<Arc<Call>>() {
                        call.id.get_or_init(|| id);
                        self.calls.lock().insert(id, Arc::downgrade(call));
                        return call.encode(id, sent.request.get_meta()).map_err(unwritable);
                    }
                    let is_discover = matches!(sent.request, ClientRequest::DiscoverRequest(_));
                    *self.handshake.lock() = Some((
                        id,
                        if is_discover { Handshake::Discover } else { Handshake::Initialize },
                    ));
                }
            }
            JsonRpcMessage::Response(response) => drop(self.requests.lock().remove(&response.id)),
            JsonRpcMessage::Error(error) => {
                drop(error.id.as_ref().and_then(|id| self.requests.lock().remove(id)))
            }
            JsonRpcMessage::Notification(_) => {}
        }
        serde_json::to_vec(message).map_err(unwritable)
    }

    pub(super) fn call(&self, id: i64) -> Option<Arc<Call>> {
        let call = self.calls.lock().get(&id).cloned();
        call?.upgrade()
    }

    fn unanswered_calls(&self) -> impl Iterator<Item = Arc<Call>> {
        let calls: Vec<_> = self.calls.lock().values().cloned().collect();
        calls.into_iter().filter_map(|call| call.upgrade()).filter(|call| call.method != LISTEN)
    }

    /// The session that a question from the server must be meant for, since no other has a call running.
    pub(in crate::servers) fn only_session(&self) -> Option<String> {
        let mut sessions = self.unanswered_calls().filter_map(|call| call.options.session.clone());
        sessions.next().filter(|first| sessions.all(|other| other == *first))
    }

    pub(in crate::servers) fn take_request_params(&self, id: &RequestId) -> Value {
        self.requests.lock().get_mut(id).map(Value::take).unwrap_or_default()
    }

    pub(in crate::servers) fn greeting(&self) -> Greeting {
        self.greeting.lock().clone()
    }

    /// Before 2026-07-28 a question does not say which call it holds up, so all of them wait for the user.
    pub(in crate::servers) fn stop_clocks(&self) -> StoppedClocks<'_> {
        self.clock_stops.fetch_add(1, Ordering::Relaxed);
        StoppedClocks(self)
    }

    pub(super) fn are_clocks_stopped(&self) -> bool {
        self.clock_stops.load(Ordering::Relaxed) > 0
    }

    /// Logs a line that the server's process printed.
    pub(super) fn note_output(&self, line: &str) {
        let line = self.server.log.write(line);
        let line = line.trim();
        // Stack frames and brackets would crowd out the error above them.
        if !line.starts_with("at ") && line.contains(char::is_alphanumeric) {
            let mut lines = self.last_output.lock();
            lines.push_back(line[..line.floor_char_boundary(LAST_OUTPUT_LINE_BYTES)].to_owned());
            if lines.len() > LAST_OUTPUT_LINES {
                lines.pop_front();
            }
        }
    }

    pub(in crate::servers) fn last_output(&self) -> Option<String> {
        Some(self.last_output.lock().make_contiguous().join(" | "))
            .filter(|output| !output.is_empty())
    }

    /// Marks the connection as over. The first cause given is the one reported.
    pub(in crate::servers) fn close(&self, cause: Cause) {
        self.cause.get_or_init(|| cause);
        self.closed.cancel();
    }

    pub(in crate::servers) fn is_closed(&self) -> bool {
        self.cause.get().is_some()
    }

    pub(in crate::servers) fn cause(&self) -> Option<Cause> {
        self.cause.get().cloned()
    }

    pub(in crate::servers) async fn closed(&self) -> Cause {
        self.closed.cancelled().await;
        self.cause().unwrap_or(Cause::Stopped)
    }
}

impl Drop for StoppedClocks<'_> {
    fn drop(&mut self) {
        self.0.unanswered_calls().for_each(|call| call.restart_clock());
        self.0.clock_stops.fetch_sub(1, Ordering::Relaxed);
    }
}
