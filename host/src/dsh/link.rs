//! Calls into dsh.

use std::io::{Read, Write};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::peer::{Peer, Reply, parse};

/// The connection to the dsh that started this process. Dropping a call's future cancels the call.
#[derive(Clone)]
pub struct Link {
    pub(super) peer: Peer,
    pub(super) start: Arc<Start>,
}

/// The Node half's first message.
#[derive(Deserialize)]
pub(super) struct Start {
    /// The config of our row in dsh's profile, or null.
    pub(super) row: Value,
    pub(super) profile: String,
    /// Groups of offers that an earlier run of the binary left in dsh.
    pub(super) held: Vec<HeldGroup>,
}

#[derive(Deserialize)]
pub(super) struct HeldGroup {
    pub(super) set: String,
    pub(super) group: String,
}

/// Why a call into dsh failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LinkError {
    /// dsh threw.
    #[error("{message}")]
    Dsh {
        /// dsh's own code, such as `session/not-found`.
        code: Option<String>,
        /// dsh's own message.
        message: String,
    },
    /// This profile or version of dsh lacks the service or method that the message names.
    #[error("{0}")]
    Missing(String),
    /// dsh's answer does not have the expected shape.
    #[error("cannot read dsh's answer: {0}")]
    Unreadable(String),
    /// dsh has gone.
    #[error("dsh has closed its connection to Porthole")]
    Closed,
}

impl LinkError {
    /// dsh's own code for the error, if it gave one.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Dsh { code, .. } => code.as_deref(),
            _ => None,
        }
    }
}

/// `None` if this dsh lacks the service or method that was called.
pub(super) fn if_present<T>(outcome: Result<T, LinkError>) -> Result<Option<T>, LinkError> {
    match outcome {
        Err(LinkError::Missing(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// An argument for a method of dsh's: data, or a reference to something that lives in dsh.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Arg {
    /// Plain data.
    Json(Value),
    /// The agent of the session with this id. A cold session is woken.
    Agent(String),
    /// The session object with this id. A cold session is woken.
    Session(String),
    /// An `AbortSignal` that fires when the call is cancelled.
    Signal,
    /// Bytes.
    Base64(String),
    /// An array that holds references.
    List(Vec<Arg>),
    /// An object that holds references.
    Fields(Vec<(&'static str, Arg)>),
}

impl Arg {
    /// Plain data.
    pub(super) fn json(value: impl Into<Value>) -> Self {
        Self::Json(value.into())
    }
}

/// The events of these types in a session's log, from a seq on.
#[derive(Serialize)]
pub(super) struct LogEvents<'a> {
    pub(super) session: &'a str,
    pub(super) from: u64,
    pub(super) types: &'a [&'a str],
}

/// The items of one of dsh's streams. It ends after an error; dropping it stops dsh's side.
pub(super) type Items = BoxStream<'static, Result<Value, LinkError>>;

impl Link {
    /// Waits for the Node half's first message.
    pub async fn connect(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> Result<Self, LinkError> {
        let peer = Peer::new(output);
        let (sender, mut starts) = mpsc::unbounded_channel();
        peer.on("start", move |start: Box<RawValue>| drop(sender.send(start)));
        peer.read_from(input);
        let start = tokio::select! {
            biased;
            Some(start) = starts.recv() => start,
            () = peer.closed() => return Err(LinkError::Closed),
        };
        Ok(Self { peer, start: Arc::new(parse(&start)?) })
    }

    /// Lets dsh's tool calls in. Call it once every [`ToolSet`](super::ToolSet) exists.
    pub fn ready(&self) {
        self.peer.notify("ready", &());
    }

    /// Tells dsh why this process is about to end.
    pub async fn fail(&self, cause: &str) {
        let _ = self.request("failed", &json!({ "cause": cause })).await;
    }

    /// Resolves once dsh has gone.
    pub async fn closed(&self) {
        self.peer.closed().await;
    }

    /// Resolves once dsh has started all its plugins.
    pub(super) async fn booted(&self) -> Result<(), LinkError> {
        self.request("booted", &()).await.map(drop)
    }

    /// Calls a method of dsh's gateway as the owner: `invoke("session", "create", {"request": …})`.
    pub(super) async fn invoke(
        &self,
        namespace: &str,
        method: &str,
        args: Value,
    ) -> Result<Value, LinkError> {
        let params = json!({ "namespace": namespace, "method": method, "args": args });
        parse(&self.request("invoke", &params).await?)
    }

    /// Opens a stream of dsh's gateway, such as `workspace/follow`.
    pub(super) fn stream(&self, namespace: &str, method: &str, args: Value) -> Items {
        self.items("stream", &json!({ "namespace": namespace, "method": method, "args": args }))
    }

    /// Calls a service's method by its path, such as `sessionController.inspect`. A path that ends
    /// at no function is read. `undefined` comes back as null.
    pub(super) async fn call(&self, path: &str, args: &[Arg]) -> Result<Value, LinkError> {
        parse(&self.request("call", &Call { session: None, path, args }).await?)
    }

    /// As [`Link::call`], with the path starting at a session's agent. A cold session is woken.
    pub(super) async fn call_agent(
        &self,
        session: &str,
        path: &str,
        args: &[Arg],
    ) -> Result<Value, LinkError> {
        parse(&self.request("call", &Call { session: Some(session), path, args }).await?)
    }

    /// As [`Link::call`], unless one of `events` has been logged. dsh does nothing between the
    /// check and the call. Returns whether the call was made.
    pub(super) async fn call_unless(
        &self,
        events: LogEvents<'_>,
        path: &str,
        args: &[Arg],
    ) -> Result<bool, LinkError> {
        match self.request("call", &json!({ "path": path, "args": args, "unless": events })).await {
            Err(error) if error.code() == Some("porthole/outdated") => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// As [`Link::call`], for a method that returns an async iterable.
    pub(super) fn call_stream(&self, path: &str, args: &[Arg]) -> Items {
        self.items("call", &Call { session: None, path, args })
    }

    /// Calls a method of the Node half itself.
    pub(super) async fn request(
        &self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<Box<RawValue>, LinkError> {
        self.peer.open(method, params).end().await
    }

    fn items(&self, method: &str, params: &impl Serialize) -> Items {
        let exchange = Some(self.peer.open(method, params));
        let items = futures_util::stream::unfold(exchange, |exchange| async {
            let mut exchange = exchange?;
            match exchange.next().await {
                Reply::Item(item) => Some((parse(&item), Some(exchange))),
                Reply::End(end) => end.err().map(|error| (Err(error), None)),
            }
        });
        items.boxed()
    }
}

#[derive(Serialize)]
struct Call<'a> {
    session: Option<&'a str>,
    path: &'a str,
    args: &'a [Arg],
}
