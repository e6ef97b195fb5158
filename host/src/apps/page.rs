//! The ways by which the host reaches a page or a proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use porthole_protocol::api::Answer;
use porthole_protocol::limits::MAX_VIEW_BYTES;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use super::budget::Charge;

/// Frames that wait for one socket. Past it, answers wait for room and notifications are dropped.
const MAX_UNWRITTEN_FRAMES: usize = 1024;

/// The page that an operation comes from.
pub(crate) struct Page {
    /// The API's port as the page knows it, which a forward may make another than `own_port`.
    pub(crate) port: u16,
    pub(crate) own_port: u16,
    /// None for a plain POST.
    pub(crate) outbox: Option<Outbox>,
}

/// How a View's message arrived.
pub(crate) enum Route {
    /// Through the bridge, which can ask the user and has perhaps done so.
    Page { outbox: Option<Outbox>, answer: Option<Answer> },
    /// Straight from the proxy, which is as untrusted as the View.
    Lane(Outbox),
}

/// JSON on its way out.
pub(crate) struct Frame {
    pub(crate) text: String,
    /// Counts against a View until the frame is dropped.
    pub(crate) _charge: Option<Charge>,
}

impl From<String> for Frame {
    fn from(text: String) -> Self {
        Self { text, _charge: None }
    }
}

/// So that a response's body can hold the charge until it has been written.
impl AsRef<[u8]> for Frame {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

/// The sending end of one socket.
#[derive(Clone)]
pub(crate) struct Outbox(mpsc::Sender<Frame>, Arc<Backlog>);

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    shrunk: Notify,
}

impl Outbox {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Frame>) {
        let (sender, receiver) = mpsc::channel(MAX_UNWRITTEN_FRAMES);
        (Self(sender, Arc::default()), receiver)
    }

    /// Waits for room. A frame for a closed socket is dropped.
    pub(crate) async fn send(&self, frame: Frame) {
        self.1.bytes.fetch_add(frame.text.len(), Ordering::Relaxed);
        let _ = self.0.send(frame).await;
    }

    /// Sends if there is room, and says whether there was.
    pub(super) fn offer(&self, frame: Frame) -> bool {
        let Ok(place) = self.0.try_reserve() else { return false };
        self.1.bytes.fetch_add(frame.text.len(), Ordering::Relaxed);
        place.send(frame);
        true
    }

    /// The socket has taken this much.
    pub(crate) fn note_written(&self, bytes: usize) {
        self.1.bytes.fetch_sub(bytes, Ordering::Relaxed);
        self.1.shrunk.notify_one();
    }

    /// Waits while the other end is far behind. No budget covers refusals, which may quote the request.
    pub(crate) async fn caught_up(&self) {
        while self.1.bytes.load(Ordering::Relaxed) > MAX_VIEW_BYTES {
            self.1.shrunk.notified().await;
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}

/// The push that makes a page hand `message` to one of its Views.
pub(super) fn view_push(handle: &str, message: &Value) -> String {
    json!({ "method": "view/message", "params": { "handle": handle, "message": message } })
        .to_string()
}

pub(super) fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}
