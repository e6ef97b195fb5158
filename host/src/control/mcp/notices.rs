//! Telling clients that a resource or a list has changed. dsh's own events drive all of it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::resources::segments;
use crate::control::Core;
use crate::control::error::Result;
use crate::control::log::wait_until;

/// The least time between two notices of one kind.
const LIST_PAUSE: Duration = Duration::from_millis(100);
const LOG_PAUSE: Duration = Duration::from_millis(20);
const ACTIVITY_PAUSE: Duration = Duration::from_secs(1);
const LONG_WAIT: Duration = Duration::from_secs(3600);

/// The notifications that one client has yet to get. Repeats merge, so it stays small.
#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<VecDeque<Value>>,
    filled: Notify,
}

/// Posts to an [`Outbox`] until it is dropped. Nothing is missed from the moment it exists.
#[must_use]
pub(crate) struct Watcher {
    _task: AbortOnDropHandle<()>,
}

impl Outbox {
    /// The next notification, as `{method, params}`.
    pub(crate) async fn next(&self) -> Value {
        loop {
            let filled = self.filled.notified();
            if let Some(notice) = self.queue.lock().pop_front() {
                return notice;
            }
            filled.await;
        }
    }

    fn post(&self, notice: &Value) {
        let mut queue = self.queue.lock();
        if !queue.contains(notice) {
            queue.push_back(notice.clone());
            self.filled.notify_waiters();
        }
    }
}

impl Watcher {
    pub(crate) fn of_tool_list(core: &Core, outbox: &Arc<Outbox>) -> Self {
        let (mut settings, outbox) = (core.settings.subscribe(), outbox.clone());
        let mut listed = settings.borrow().resource_first;
        Self::spawn(async move {
            while settings.wait_for(|now| now.resource_first != listed).await.is_ok() {
                listed = !listed;
                outbox.post(&json!({"method": "notifications/tools/list_changed"}));
            }
        })
    }

    pub(crate) async fn of_resource_list(core: &Core, outbox: &Arc<Outbox>) -> Result<Self> {
        let notice = json!({"method": "notifications/resources/list_changed"});
        Self::of_listing(core, outbox.clone(), notice).await
    }

    pub(crate) async fn of_resource(core: &Core, outbox: &Arc<Outbox>, uri: &str) -> Result<Self> {
        let notice = json!({"method": "notifications/resources/updated", "params": {"uri": uri}});
        let (segments, outbox) = (segments(uri), outbox.clone());
        match segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["sessions", id, "history" | "events", ..] => {
                Self::of_session(core, id, outbox, notice, LOG_PAUSE).await
            }
            ["sessions", id, ..] => {
                Self::of_session(core, id, outbox, notice, ACTIVITY_PAUSE).await
            }
            ["sessions" | "workspaces", ..] => Self::of_listing(core, outbox, notice).await,
            ["status" | "config" | "stats" | "connections" | "models", ..] => {
                let mut settings = core.settings.subscribe();
                Ok(Self::spawn(async move {
                    while settings.changed().await.is_ok() {
                        outbox.post(&notice);
                    }
                }))
            }
            _ => Ok(Self::spawn(async {})),
        }
    }

    async fn of_session(
        core: &Core,
        id: &str,
        outbox: Arc<Outbox>,
        notice: Value,
        pause: Duration,
    ) -> Result<Self> {
        let session = [core.tracker.get(id).await?];
        let feed = session[0].follow().await?;
        let mut seen = session[0].state().ledger.next;
        Ok(Self::spawn(async move {
            let _feed = feed;
            let length = || session[0].state().ledger.next;
            while let Ok(moved) = wait_until(&session, LONG_WAIT, || Ok(length() != seen)).await {
                if moved {
                    seen = length();
                    outbox.post(&notice);
                    tokio::time::sleep(pause).await;
                }
            }
        }))
    }

    async fn of_listing(core: &Core, outbox: Arc<Outbox>, notice: Value) -> Result<Self> {
        let changed = Arc::new(Notify::new());
        let (dsh, signal) = (core.dsh.clone(), changed.clone());
        let listeners = dsh.follow_listing(move || signal.notify_one()).await?;
        Ok(Self::spawn(async move {
            let _listeners = listeners;
            let post = async {
                loop {
                    changed.notified().await;
                    tokio::time::sleep(LIST_PAUSE).await;
                    outbox.post(&notice);
                }
            };
            // A headless profile has no workspaces to follow.
            let (_, ()) = tokio::join!(dsh.follow_workspaces(|| changed.notify_one()), post);
        }))
    }

    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { _task: AbortOnDropHandle::new(tokio::spawn(work)) }
    }
}
