//! Opens a View before its page asks.
//!
//! When model and tool answer at once, dsh's page is a whole turn behind, and the answer to its
//! `view/open` would wait behind all that turn's events. A push gets there before dsh's own word of
//! the result. The page finds it by the reference, which it learns only if dsh logs the result.

use porthole_protocol::api::{Ended, Opened};
use porthole_protocol::limits::MAX_LIVE_VIEWS;
use serde::Serialize;
use tokio::sync::broadcast::error::RecvError;

use super::calls::Call;
use super::locate::Located;
use super::open::{Admission, OpenView};
use super::{Apps, Outbox, Page};
use crate::store::StoredCall;

/// Handles that one page may have been given unasked and not have closed. A frozen tab closes none.
pub(super) const MAX_OPENED_AHEAD: usize = MAX_LIVE_VIEWS + 4;

/// A call that its server answered before any page had opened its View.
#[derive(Clone)]
pub(super) struct Unseen {
    session: String,
    reference: String,
    located: Located,
    ended: Option<Ended>,
}

#[derive(Serialize)]
#[serde(tag = "method", content = "params")]
enum Push<'a> {
    #[serde(rename = "view/ahead")]
    Ahead { key: String, opened: &'a Opened },
}

impl Apps {
    pub(super) fn announce_unseen(&self, session: &str, call: Call, stored: &StoredCall) {
        let ended = Ended { input: Some(stored.input.clone()), outcome: stored.outcome.clone() };
        // No page may be open.
        let _ = self.0.unseen.send(Unseen {
            session: session.into(),
            reference: stored.id.clone(),
            located: Located::new(call, stored),
            ended: Some(ended).filter(Ended::is_small),
        });
    }

    /// Gives a page a handle for each such call. The page closes those that it has no use for.
    pub(crate) async fn open_ahead(&self, page: &Page, outbox: &Outbox) {
        let mut unseen = self.0.unseen.subscribe();
        let mut handles = Vec::<String>::new();
        loop {
            let Unseen { session, reference, located, ended } = match unseen.recv().await {
                Ok(call) => call,
                Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return,
            };
            handles.retain(|handle| self.view(handle).is_ok());
            if handles.len() == MAX_OPENED_AHEAD {
                continue;
            }
            let key = format!("{session} {reference}");
            // A prompt or a failure reaches the page when it asks for itself.
            let admission = self.admit(page, located, OpenView::in_session(session)).await;
            let Ok(Admission::Granted(view, mut opened)) = admission else { continue };
            opened.ended = ended;
            handles.push(view.handle.clone());
            self.add_view(*view);
            let push = serde_json::to_string(&Push::Ahead { key, opened: &opened });
            outbox.send(push.expect("all its keys are strings").into()).await;
        }
    }
}
