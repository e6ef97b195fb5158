//! Line-delimited JSON-RPC with the plugin's Node half. Either side may send `$/item` before its
//! answer, and `$/cancel` for a request of its own.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::LinkError;

/// One end of the conversation.
#[derive(Clone)]
pub(super) struct Peer(Arc<Shared>);

struct Shared {
    lines: std::sync::mpsc::Sender<Vec<u8>>,
    next_id: AtomicU64,
    sent: Mutex<HashMap<u64, mpsc::UnboundedSender<Reply>>>,
    serving: Mutex<HashMap<u64, CancellationToken>>,
    methods: Mutex<HashMap<String, Method>>,
    closed: CancellationToken,
}

/// Runs on the reading thread, so calls start in the order in which dsh made them.
type Method = Arc<dyn Fn(&RawValue, Items) -> Answer + Send + Sync>;
type Answer = Result<Option<BoxFuture<'static, Result<Box<RawValue>, String>>>, String>;

/// What comes back for a request: any number of items, then the end.
pub(super) enum Reply {
    Item(Box<RawValue>),
    End(Result<Box<RawValue>, LinkError>),
}

/// A request in flight. Dropping it cancels the request.
pub(super) struct Exchange {
    peer: Peer,
    id: u64,
    replies: mpsc::UnboundedReceiver<Reply>,
}

/// Sends items ahead of the answer to one of dsh's requests.
pub(super) struct Items {
    peer: Peer,
    id: Option<u64>,
}

impl Peer {
    /// Writes to `output` from a thread of its own. Nothing is read before [`Peer::read_from`].
    pub(super) fn new(mut output: impl Write + Send + 'static) -> Self {
        let (lines, queue) = std::sync::mpsc::channel::<Vec<u8>>();
        let closed = CancellationToken::new();
        let close_on_exit = closed.clone().drop_guard();
        std::thread::spawn(move || {
            let _close_on_exit = close_on_exit;
            queue.iter().try_for_each(|line| output.write_all(&line).and_then(|()| output.flush()))
        });
        Self(Arc::new(Shared {
            lines,
            next_id: AtomicU64::new(0),
            sent: Mutex::default(),
            serving: Mutex::default(),
            methods: Mutex::default(),
            closed,
        }))
    }

    /// Reads `input` until it ends. A plain thread has one hop less than tokio's stdin, and does not
    /// hold up the runtime's shutdown.
    pub(super) fn read_from(&self, input: impl Read + Send + 'static) {
        let (peer, runtime) = (self.clone(), tokio::runtime::Handle::current());
        std::thread::spawn(move || {
            let _runtime = runtime.enter();
            let _close_on_exit = peer.0.closed.clone().drop_guard();
            for line in BufReader::with_capacity(64 * 1024, input).lines().map_while(Result::ok) {
                if let Err(error) = peer.receive(&line) {
                    tracing::warn!("unreadable message from dsh: {error}");
                }
            }
        });
    }

    /// Resolves once dsh has gone.
    pub(super) async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    /// A number that this peer gives out only once.
    pub(super) fn next_id(&self) -> u64 {
        self.0.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Sends a request at once.
    pub(super) fn open(&self, method: &str, params: &impl Serialize) -> Exchange {
        let id = self.next_id();
        let (sender, replies) = mpsc::unbounded_channel();
        self.0.sent.lock().insert(id, sender);
        self.send(Outgoing {
            id: Some(id),
            method: Some(method),
            params: Some(params),
            ..Outgoing::empty()
        });
        Exchange { peer: self.clone(), id, replies }
    }

    pub(super) fn notify(&self, method: &str, params: &impl Serialize) {
        self.send(Outgoing { method: Some(method), params: Some(params), ..Outgoing::empty() });
    }

    /// Answers dsh's requests for `method`. The future is dropped if dsh cancels.
    pub(super) fn serve<P, R, F>(
        &self,
        method: &str,
        handler: impl Fn(P, Items) -> F + Send + Sync + 'static,
    ) where
        P: DeserializeOwned,
        R: Serialize,
        F: Future<Output = Result<R, String>> + Send + 'static,
    {
        let method_fn = move |params: &RawValue, items| -> Answer {
            let answer = handler(parse(params).map_err(|error| error.to_string())?, items);
            Ok(Some(Box::pin(async move {
                to_raw_value(&answer.await?).map_err(|error| error.to_string())
            })))
        };
        self.0.methods.lock().insert(method.to_owned(), Arc::new(method_fn));
    }

    /// Takes dsh's notifications for `method`, in order. The handler must not block.
    pub(super) fn on<P: DeserializeOwned>(
        &self,
        method: &str,
        handler: impl Fn(P) + Send + Sync + 'static,
    ) {
        let method_fn = move |params: &RawValue, _| -> Answer {
            handler(parse(params).map_err(|error| error.to_string())?);
            Ok(None)
        };
        self.0.methods.lock().insert(method.to_owned(), Arc::new(method_fn));
    }

    pub(super) fn forget(&self, method: &str) {
        // The handler may own a listener, whose drop takes the same lock.
        let handler = self.0.methods.lock().remove(method);
        drop(handler);
    }

    fn receive(&self, line: &str) -> serde_json::Result<()> {
        let Incoming { id, method, params, result, error } = serde_json::from_str(line)?;
        let params = params.unwrap_or(RawValue::NULL);
        match (method.as_deref(), id) {
            (Some("$/cancel"), _) => {
                let About { id, .. } = serde_json::from_str(params.get())?;
                if let Some(cancelled) = self.0.serving.lock().get(&id) {
                    cancelled.cancel();
                }
            }
            (Some("$/item"), _) => {
                let About { id, value } = serde_json::from_str(params.get())?;
                if let Some(replies) = self.0.sent.lock().get(&id) {
                    let _ = replies.send(Reply::Item(value.unwrap_or(RawValue::NULL).to_owned()));
                }
            }
            (Some(method), _) => self.dispatch(id, method, params),
            (None, Some(id)) => {
                let end = match error {
                    Some(error) => Err(error.into()),
                    None => Ok(result.unwrap_or(RawValue::NULL).to_owned()),
                };
                if let Some(replies) = self.0.sent.lock().remove(&id) {
                    let _ = replies.send(Reply::End(end));
                }
            }
            (None, None) => {}
        }
        Ok(())
    }

    fn dispatch(&self, id: Option<u64>, method: &str, params: &RawValue) {
        let handler = self.0.methods.lock().get(method).cloned();
        let answer = match handler {
            Some(handler) => handler(params, Items { peer: self.clone(), id }),
            // An event may cross the removal of its listener.
            None if id.is_none() => return,
            None => Err(format!("Porthole no longer serves {method}")),
        };
        match (id, answer) {
            (Some(id), Ok(Some(answer))) => {
                let cancelled = self.0.closed.child_token();
                self.0.serving.lock().insert(id, cancelled.clone());
                let peer = self.clone();
                tokio::spawn(async move {
                    let answer = std::panic::AssertUnwindSafe(answer);
                    let answer = futures_util::FutureExt::catch_unwind(answer);
                    if let Some(answer) = cancelled.run_until_cancelled(answer).await {
                        let panicked = |_| Err("Porthole failed; its log has the cause".to_owned());
                        peer.answer(id, answer.unwrap_or_else(panicked));
                    }
                    peer.0.serving.lock().remove(&id);
                });
            }
            (Some(id), Ok(None)) => self.answer(id, Ok(RawValue::NULL.to_owned())),
            (Some(id), Err(message)) => self.answer(id, Err(message)),
            (None, Err(message)) => tracing::warn!("unreadable {method} from dsh: {message}"),
            (None, Ok(_)) => {}
        }
    }

    fn answer(&self, id: u64, answer: Result<Box<RawValue>, String>) {
        let error = answer.as_ref().err().map(|text| json!({ "code": -32000, "message": text }));
        let result = answer.as_deref().ok();
        self.send(Outgoing::<()> { id: Some(id), result, error, ..Outgoing::empty() });
    }

    fn send<P: Serialize>(&self, message: Outgoing<'_, P>) {
        let mut line = serde_json::to_vec(&message).expect("our messages have only string keys");
        // Raw JSON from a server may be pretty-printed. Inside strings, newlines are escaped.
        line.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        line.push(b'\n');
        // The writer ends only when dsh has gone, which `closed` tells.
        let _ = self.0.lines.send(line);
    }
}

impl Exchange {
    pub(super) async fn next(&mut self) -> Reply {
        tokio::select! {
            biased;
            Some(reply) = self.replies.recv() => reply,
            () = self.peer.closed() => Reply::End(Err(LinkError::Closed)),
        }
    }

    /// The answer, past any items.
    pub(super) async fn end(mut self) -> Result<Box<RawValue>, LinkError> {
        loop {
            if let Reply::End(end) = self.next().await {
                return end;
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.peer.0.sent.lock().remove(&self.id).is_some() {
            self.peer.notify("$/cancel", &json!({ "id": self.id }));
        }
    }
}

impl Items {
    pub(super) fn send(&self, value: &str) {
        self.peer.notify("$/item", &json!({ "id": self.id, "value": value }));
    }
}

/// Reads one of dsh's values.
pub(super) fn parse<T: DeserializeOwned>(json: &RawValue) -> Result<T, LinkError> {
    serde_json::from_str(json.get()).map_err(|error| LinkError::Unreadable(error.to_string()))
}

#[derive(Serialize)]
struct Outgoing<'a, P> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<P>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

impl<P> Outgoing<'_, P> {
    fn empty() -> Self {
        Self { jsonrpc: "2.0", id: None, method: None, params: None, result: None, error: None }
    }
}

#[derive(Deserialize)]
struct Incoming<'a> {
    id: Option<u64>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct About<'a> {
    id: u64,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
    #[serde(default)]
    data: Value,
}

impl From<Failure> for LinkError {
    fn from(Failure { message, data }: Failure) -> Self {
        match data["code"].as_str() {
            Some("porthole/missing") => Self::Missing(message),
            code => Self::Dsh { code: code.map(str::to_owned), message },
        }
    }
}
