//! The ways by which the host reaches a page or a proxy.

use porthole_protocol::api::Answer;
use serde_json::{Value, json};
use tokio::sync::mpsc;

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

/// The sending end of one socket.
#[derive(Clone)]
pub(crate) struct Outbox(mpsc::Sender<Frame>);

impl Outbox {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Frame>) {
        let (sender, receiver) = mpsc::channel(MAX_UNWRITTEN_FRAMES);
        (Self(sender), receiver)
    }

    /// Waits for room. A frame for a closed socket is dropped.
    pub(crate) async fn send(&self, frame: Frame) {
        let _ = self.0.send(frame).await;
    }

    /// Sends if there is room, and says whether there was.
    pub(super) fn offer(&self, frame: Frame) -> bool {
        self.0.try_send(frame).is_ok()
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
