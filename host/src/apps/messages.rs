//! The one way in for a View's messages, whether they come through its page or by its lane.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use futures_util::future::{AbortHandle, Abortable};
use porthole_protocol::api::{Effect, Handled, Prompt};
use porthole_protocol::limits::MAX_JSON_DEPTH;
use porthole_protocol::methods::{self, CANCELLED, STORAGE_CHANGED};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Apps, Error, Frame, Route, View};

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// The request that a cancellation or a progress notice is about.
#[derive(Deserialize)]
struct About<'a> {
    #[serde(borrow, rename = "requestId", alias = "progressToken")]
    id: &'a RawValue,
}

/// One request or notification of a View.
pub(super) struct Request<'a> {
    pub(super) view: &'a Arc<View>,
    pub(super) method: &'a str,
    /// JSON.
    pub(super) params: &'a str,
    pub(super) route: &'a Route,
}

/// What a request comes to.
pub(super) enum Response {
    Ask(Prompt),
    /// The result's JSON, and what the page must do.
    Done(String, Vec<Effect>),
}

/// What became of one message.
pub(crate) enum Handling {
    Ask(Prompt),
    Done(Option<Frame>, Vec<Effect>),
}

impl<'a> Request<'a> {
    pub(super) fn params<T: Deserialize<'a>>(&self) -> Result<T, Error> {
        Ok(serde_json::from_str(self.params)?)
    }
}

impl Response {
    pub(super) fn empty(effects: Vec<Effect>) -> Self {
        Self::Done("{}".into(), effects)
    }
}

impl Handling {
    const NOTHING: Self = Self::Done(None, Vec::new());

    /// The JSON-RPC response alone, for a lane.
    pub(crate) fn into_reply(self) -> Option<Frame> {
        match self {
            Self::Done(reply, _) => reply,
            Self::Ask(_) => None,
        }
    }

    /// The JSON of a [`Handled`], for a page.
    pub(crate) fn into_answer(self) -> Frame {
        match self {
            Self::Ask(prompt) => json!(Handled::<()>::Ask(prompt)).to_string().into(),
            Self::Done(None, effects) => {
                json!(Handled::<()>::Done { reply: None, effects }).to_string().into()
            }
            // By hand, since a reply may be large and is JSON already.
            Self::Done(Some(reply), effects) => Frame {
                text: format!(
                    r#"{{"done":{{"reply":{},"effects":{}}}}}"#,
                    reply.text,
                    json!(effects)
                ),
                ..reply
            },
        }
    }

    fn failure(id: &str, error: &Error) -> Self {
        Self::Done(
            Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, error.to_rpc()).into()),
            Vec::new(),
        )
    }
}

/// Keeps a request cancellable by its id while it runs.
struct Running<'a> {
    view: &'a View,
    id: &'a str,
    abort: AbortHandle,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // Whoever aborted it has removed it, and the id may be in use again.
        if !self.abort.is_aborted() {
            self.view.activity.requests.lock().remove(self.id);
        }
    }
}

impl Apps {
    pub(crate) async fn handle_message(
        &self,
        view: &Arc<View>,
        text: &str,
        route: &Route,
    ) -> Handling {
        let Envelope { id, method, params } = match serde_json::from_str(text) {
            Ok(envelope) => envelope,
            Err(error) => return Handling::failure("null", &error.into()),
        };
        let id = id.map(RawValue::get);
        let checked = self.check_limits(text).and_then(|()| match (route, &method) {
            (Route::Page { .. }, _) => Ok(()),
            (Route::Lane(_), Some(method))
                if methods::is_server_request(method) || method == CANCELLED =>
            {
                Ok(())
            }
            (Route::Lane(_), _) => {
                Err(Error::Refused("a lane carries only requests to the View's server".into()))
            }
        });
        let Some(method) = &method else {
            if let (Some(id), Route::Page { .. }) = (id, route) {
                view.activity.tools.handle_response(id, checked.map(|()| text));
            }
            return Handling::NOTHING;
        };
        let request = Request { view, method, params: params.map_or("{}", RawValue::get), route };
        let handled = match (checked, id) {
            (Err(error), _) => Err(error),
            (Ok(()), Some(id)) => self.handle_request(id, &request, text.len()).await,
            (Ok(()), None) => self.handle_notification(&request).await.map(|()| Handling::NOTHING),
        };
        handled.unwrap_or_else(|error| {
            tracing::debug!("{method:?} from a View of server {} failed: {error}", view.server);
            id.map_or(Handling::NOTHING, |id| Handling::failure(id, &error))
        })
    }

    /// Refuses JSON that is too large or too deep.
    pub(crate) fn check_limits(&self, json: &str) -> Result<(), Error> {
        let limit = self.0.settings.current().max_body_bytes;
        if json.len() > limit {
            return Err(Error::message_too_large(limit));
        }
        if crate::servers::is_too_deep(json.as_bytes()) {
            return Err(Error::Limit(format!(
                "the message nests deeper than {MAX_JSON_DEPTH} levels"
            )));
        }
        Ok(())
    }

    /// `bytes` is the whole message's size, since all of it is held until the answer.
    async fn handle_request(
        &self,
        id: &str,
        request: &Request<'_>,
        bytes: usize,
    ) -> Result<Handling, Error> {
        let view = request.view;
        let mut charge = view.activity.budget.charge(bytes)?;
        let (abort, registration) = AbortHandle::new_pair();
        match view.activity.requests.lock().entry(id.into()) {
            Entry::Occupied(_) => return Err(Error::Invalid("the request's id is in use".into())),
            Entry::Vacant(entry) => entry.insert(abort.clone()),
        };
        let _running = Running { view, id, abort };
        tracing::debug!("a View of server {} asks for {:?}", view.server, request.method);
        let Ok(response) = Abortable::new(self.respond(request), registration).await else {
            return Ok(Handling::NOTHING);
        };
        Ok(match response? {
            Response::Ask(prompt) => Handling::Ask(prompt),
            Response::Done(result, effects) => {
                view.activity.budget.recharge(&mut charge, id.len() + result.len())?;
                let text = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
                Handling::Done(Some(Frame { text, _charge: Some(charge) }), effects)
            }
        })
    }

    async fn respond(&self, request: &Request<'_>) -> Result<Response, Error> {
        if methods::is_server_request(request.method) {
            request.view.call.allowed().await?;
            return Ok(Response::Done(self.ask_server(request).await?, Vec::new()));
        }
        // Boxed, so that the future of the common case above stays small.
        Box::pin(self.respond_to_ui_request(request)).await
    }

    async fn respond_to_ui_request(&self, request: &Request<'_>) -> Result<Response, Error> {
        match request.method {
            "ping" => return Ok(Response::empty(Vec::new())),
            // These two take their place in line before they wait for dsh.
            "ui/set-view-state" => return self.set_view_state(request).await,
            "ui/update-model-context" => return self.update_context(request).await,
            _ => request.view.call.allowed().await?,
        };
        match request.method {
            "resources/subscribe" | "resources/unsubscribe" => {
                self.change_subscription(request).await
            }
            "ui/message" => self.send_message(request).await,
            "ui/open-link" => self.open_link(request).await,
            "ui/download-file" => self.download(request).await,
            "sampling/createMessage" => self.sample(request).await,
            unknown => Err(Error::NoSuchMethod(unknown.into())),
        }
    }

    async fn handle_notification(&self, request: &Request<'_>) -> Result<(), Error> {
        let view = request.view;
        match request.method {
            CANCELLED => {
                let id = request.params::<About<'_>>()?.id.get();
                view.activity.requests.lock().remove(id).iter().for_each(AbortHandle::abort);
            }
            "notifications/progress" => {
                view.activity.tools.handle_progress(request.params::<About<'_>>()?.id.get())
            }
            "notifications/tools/list_changed" => self.list_view_tools(view),
            STORAGE_CHANGED => self.change_local_storage(request).await?,
            _ => {}
        }
        Ok(())
    }
}
