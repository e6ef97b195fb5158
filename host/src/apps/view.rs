//! One open View, and the table of them all.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::AbortHandle;
use parking_lot::Mutex;
use porthole_protocol::api::Outcome;
use porthole_protocol::limits::MAX_HANDLES;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::budget::Budget;
use super::calls::Call;
use super::page::view_push;
use super::saved::Saves;
use super::view_tools::OfferedTools;
use super::{Apps, Error, Outbox, ViewResource};
use crate::servers::Subscription;

/// What a handle is bound to. Nothing that a View or its page sends later can change it.
pub(crate) struct View {
    pub(super) handle: String,
    pub(super) session: String,
    pub(super) server: String,
    /// The server's identity when it gave the HTML. Consents belong to it.
    pub(super) identity: String,
    pub(super) title: String,
    /// The host name of its sandbox origin.
    pub(super) site: String,
    pub(super) call: Call,
    /// Keeps the sandbox serving the HTML.
    pub(super) _resource: Arc<ViewResource>,
    pub(super) outbox: Option<Outbox>,
    pub(super) opened_at: Instant,
    pub(super) activity: Activity,
}

/// What a View has going on.
#[derive(Default)]
pub(super) struct Activity {
    pub(super) budget: Budget,
    /// Its unanswered requests, by the JSON of their ids.
    pub(super) requests: Mutex<HashMap<String, AbortHandle>>,
    pub(super) subscriptions: Mutex<HashMap<String, Subscription>>,
    pub(super) saves: Saves,
    pub(super) tools: OfferedTools,
    lane_ticket: Mutex<Option<String>>,
    /// Ends its lane when replaced.
    lane: Mutex<Option<DropGuard>>,
    closed: CancellationToken,
}

#[derive(Default)]
pub(super) struct Views(Mutex<HashMap<String, Arc<View>>>);

/// The parameters of `view/ready`.
#[derive(Deserialize)]
pub(crate) struct Ready {
    /// Whether the View has tools of its own.
    #[serde(default)]
    tools: bool,
    /// What it had subscribed to under an earlier handle.
    #[serde(default)]
    subscriptions: Vec<String>,
}

impl View {
    /// The call's arguments, once dsh has allowed it.
    pub(crate) async fn input(&self) -> Result<Arc<RawValue>, Error> {
        Ok(self.while_open(self.call.allowed()).await.ok_or(Error::Closed)??.input)
    }

    /// How the call ended, once dsh has logged it.
    pub(crate) async fn outcome(&self) -> Result<Outcome, Error> {
        self.while_open(self.call.outcome()).await.ok_or(Error::Closed)
    }

    /// Runs `future`, unless the View closes first.
    pub(crate) async fn while_open<F: Future>(&self, future: F) -> Option<F::Output> {
        self.activity.closed.run_until_cancelled(future).await
    }

    /// Runs `lane` until the View closes or opens another. Each may hold a message, so one is the limit.
    pub(crate) async fn run_lane(&self, lane: impl Future) {
        let end = self.activity.closed.child_token();
        *self.activity.lane.lock() = Some(end.clone().drop_guard());
        end.run_until_cancelled(lane).await;
    }

    /// Hands a message to the View through its page. Says whether that was possible.
    pub(super) fn tell(&self, message: &Value) -> bool {
        self.outbox
            .as_ref()
            .is_some_and(|outbox| outbox.offer(view_push(&self.handle, message).into()))
    }

    fn stop_activity(&self) {
        self.activity.requests.lock().drain().for_each(|(_, request)| request.abort());
        self.activity.subscriptions.lock().clear();
        self.activity.tools.withdraw();
    }
}

impl Views {
    /// All Views, oldest first.
    pub(super) fn all(&self) -> Vec<Arc<View>> {
        let mut views: Vec<_> = self.0.lock().values().cloned().collect();
        views.sort_by_key(|view| view.opened_at);
        views
    }
}

impl Apps {
    pub(crate) fn view(&self, handle: &str) -> Result<Arc<View>, Error> {
        self.0.views.0.lock().get(handle).cloned().ok_or(Error::Closed)
    }

    pub(super) fn add_view(&self, view: View) {
        self.0.views.0.lock().insert(view.handle.clone(), Arc::new(view));
        // Handles that were opened by POST have no socket whose end would close them.
        if self.0.views.0.lock().len() > MAX_HANDLES {
            let views = self.0.views.all();
            self.close_view(
                &views.iter().find(|view| view.outbox.is_none()).unwrap_or(&views[0]).handle,
            );
        }
    }

    /// Ends the View's requests, lane, subscriptions and tools.
    pub(crate) fn close_view(&self, handle: &str) {
        let Some(view) = self.0.views.0.lock().remove(handle) else { return };
        view.activity.closed.cancel();
        view.stop_activity();
        self.publish_view_tools();
    }

    pub(crate) fn close_views_of(&self, outbox: &Outbox) {
        for view in self.0.views.all() {
            if view.outbox.as_ref().is_some_and(|own| own.is(outbox)) {
                self.close_view(&view.handle);
            }
        }
    }

    /// The View finished its handshake. Grants it one lane.
    pub(crate) async fn view_ready(&self, view: &Arc<View>, ready: Ready) -> Value {
        if ready.tools {
            self.list_view_tools(view);
        }
        for uri in ready.subscriptions {
            if let Err(error) = self.subscribe(view, uri).await {
                tracing::warn!("a View of server {} lost a subscription: {error}", view.server);
            }
        }
        let ticket = crate::random_id();
        *view.activity.lane_ticket.lock() = Some(ticket.clone());
        json!({ "ticket": ticket, "maxBodyBytes": self.0.settings.current().max_body_bytes })
    }

    /// The View reloaded itself. Ends what the old document had begun, and gives the newest saved state.
    pub(crate) async fn restart_view(&self, view: &View) -> Result<Option<Arc<RawValue>>, Error> {
        let state = self.saved_state(view).await;
        view.stop_activity();
        self.publish_view_tools();
        state
    }

    /// Spends a lane's ticket, which holds only on its View's own origin.
    pub(crate) fn take_lane(&self, site: &str, ticket: &str) -> Option<Arc<View>> {
        let holds = |view: &Arc<View>| {
            view.activity.lane_ticket.lock().take_if(|own| own == ticket).is_some()
        };
        self.0.views.all().into_iter().find(|view| view.site == site && holds(view))
    }
}
