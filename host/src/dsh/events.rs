//! dsh's events and hooks.
//!
//! Handlers run on the thread that reads from dsh, in the order in which things happened there,
//! across all listeners. They must not block; they may spawn tasks.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::peer::{Items, Peer};
use super::{Link, LinkError};

/// One event, or one request at a hook.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Event {
    /// The session that it is about.
    pub session: Option<String>,
    /// For `session/event`, the log event `{type, seq, time, data}`; for other events of a session,
    /// its header; otherwise dsh's payload without `agent` and `signal`.
    pub data: Value,
}

/// Which events leave dsh's process at all. The default lets all through.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Filter<'a> {
    /// Only this session's.
    pub session: Option<&'a str>,
    /// For `session/event`: only log events of these types.
    pub types: Option<&'a [&'a str]>,
    /// For `session/event`: only these fields of the log event's `data`.
    pub fields: Option<&'a [&'a str]>,
}

/// What to do with a request at a hook.
pub(super) enum Verdict {
    /// Leave it to the next listener, and in the end to dsh.
    Pass,
    /// Answer alone, however long that takes; `None` passes after all. The future is dropped if dsh
    /// withdraws the request.
    Take(BoxFuture<'static, Option<Value>>),
    /// As `Take`, while dsh asks the user too. The first to settle wins: either the future is
    /// dropped, or dsh's card is removed. A profile with no UI settles at once.
    Race(BoxFuture<'static, Option<Value>>),
}

/// Listens until it is dropped.
#[must_use]
pub struct Listener {
    peer: Peer,
    method: String,
}

impl Link {
    /// Listens to one of dsh's events. Nothing is missed from the moment this returns.
    pub(super) async fn listen(
        &self,
        event: &str,
        filter: Filter<'_>,
        handler: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Listener, LinkError> {
        let listener = self.listener(event);
        self.peer.on(&listener.method, handler);
        let params = json!({ "method": listener.method, "event": event, "filter": filter });
        self.request("listen", &params).await?;
        Ok(listener)
    }

    /// Joins one of dsh's waterfalls, ahead of dsh's own listeners and of our earlier ones.
    pub(super) async fn hook(
        &self,
        event: &str,
        handler: impl Fn(Event) -> Verdict + Send + Sync + 'static,
    ) -> Result<Listener, LinkError> {
        let listener = self.listener(event);
        self.peer.serve(&listener.method, move |event, items| decide(handler(event), items));
        self.request("hook", &json!({ "method": listener.method, "event": event })).await?;
        Ok(listener)
    }

    fn listener(&self, event: &str) -> Listener {
        Listener { peer: self.peer.clone(), method: format!("{event}#{}", self.peer.next_id()) }
    }
}

async fn decide(verdict: Verdict, items: Items) -> Result<Option<Value>, String> {
    let answer = match verdict {
        Verdict::Pass => None,
        Verdict::Take(answer) => {
            items.send("take");
            answer.await
        }
        Verdict::Race(answer) => {
            items.send("race");
            answer.await
        }
    };
    Ok(answer.map(|answer| json!({ "answer": answer })))
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.peer.notify("unlisten", &json!({ "method": self.method }));
        self.peer.forget(&self.method);
    }
}
