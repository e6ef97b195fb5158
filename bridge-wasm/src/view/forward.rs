//! Takes a View's other messages to the host, asks the user where the host says so, and brings answers back.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use js_sys::Array;
use porthole_browser::{failure, get, list, notification, object, set, success, text};
use porthole_protocol::limits::MAX_VIEW_REQUESTS;
use porthole_protocol::methods::{CANCELLED, PROXY_LANE, REFUSED};
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use super::View;
use super::messages::line;
use crate::app::App;
use crate::consent::{self, DENY};
use crate::dialog::Dialog;
use crate::dom::tr;
use crate::effects;
use crate::host::Connection;

/// Prompts that one View may have waiting, and denials in a row after which it may ask no more.
/// Dialogs are modal, so without this a View could keep the user from the page.
const MAX_PROMPTS: usize = 3;

#[derive(Default)]
pub(super) struct Forwarding {
    binding: RefCell<Binding>,
    in_flight: Cell<usize>,
    /// By their requests' ids.
    prompts: RefCell<Vec<(JsValue, Dialog)>>,
    denials: Cell<usize>,
    /// Unanswered messages that the View sent while it was not ready, as when it is being torn down.
    last_words: Cell<usize>,
    has_answered_teardown: Cell<bool>,
}

pub(super) enum Binding {
    Bound(String),
    /// The connection is down. These messages have not been sent, and go once it is back.
    Waiting(Vec<JsValue>),
    /// No handle is to be had, for this reason.
    Lost(String),
}

impl Default for Binding {
    fn default() -> Self {
        Self::Waiting(Vec::new())
    }
}

impl Forwarding {
    pub(super) fn is_bound(&self) -> bool {
        matches!(*self.binding.borrow(), Binding::Bound(_))
    }

    pub(super) fn close(&self, host: &Connection) {
        self.dismiss_prompts(|_| true);
        if let Binding::Bound(handle) =
            self.binding.replace(Binding::Lost("this View is closed".into()))
        {
            host.close_view(handle.into());
        }
    }

    pub(super) fn dismiss_prompts(&self, matches: impl Fn(&JsValue) -> bool) {
        let mut prompts = self.prompts.take();
        prompts.retain(|(id, _)| !matches(id));
        self.prompts.replace(prompts);
    }
}

impl View {
    pub(crate) fn has_handle(&self, handle: &str) -> bool {
        matches!(&*self.forwarding.binding.borrow(), Binding::Bound(own) if own == handle)
    }

    /// The connection is lost, and the handle with it.
    pub(crate) fn unbind(&self) {
        if !matches!(*self.forwarding.binding.borrow(), Binding::Waiting(_)) {
            self.forwarding.binding.take();
        }
    }

    /// The View stays as it is, and its requests fail with `cause` until the next reconnection.
    pub(crate) fn give_up_on_host(self: &Rc<Self>, cause: String) {
        self.with_app(|app| app.card().warn(&cause));
        self.rebind(Binding::Lost(cause));
    }

    pub(crate) fn clear_context(self: &Rc<Self>) {
        let (view, cleared) = (self.clone(), self.ask("view/clear-context", object! {}));
        spawn_local(async move {
            match cleared.await {
                Ok(_) => view.show_context(""),
                Err(cause) => view.with_app(|app| app.card().warn(&cause)),
            }
        });
    }

    pub(super) fn rebind(self: &Rc<Self>, binding: Binding) {
        let before = self.forwarding.binding.replace(binding);
        if let Binding::Waiting(messages) = before {
            messages.into_iter().for_each(|message| self.forward(message));
        }
        if self.lifecycle.borrow().is_ready() {
            self.announce();
        }
    }

    /// An operation on this View's handle.
    pub(super) fn ask(
        &self,
        method: &str,
        params: JsValue,
    ) -> impl Future<Output = Result<JsValue, String>> + use<> {
        let sent = match &*self.forwarding.binding.borrow() {
            Binding::Bound(handle) => {
                set(&params, "handle", &handle.into());
                Ok(self.page.host.request(method, params))
            }
            Binding::Waiting(_) => Err("Porthole is not connected".to_owned()),
            Binding::Lost(cause) => Err(cause.clone()),
        };
        async { sent?.await }
    }

    /// Tells the host that the View is ready, and the proxy whether it gets a lane.
    pub(super) fn announce(self: &Rc<Self>) {
        let has_tools = get(&self.capabilities.borrow(), "tools").is_object();
        let params =
            object! { "tools": has_tools, "subscriptions": Array::from(&self.subscriptions) };
        let (view, granted) = (self.clone(), self.ask("view/ready", params));
        spawn_local(async move {
            // A lane would hide requests from the trace.
            let grant = granted.await.ok().filter(|_| view.page.hook("trace").is_none());
            view.post_to_proxy(&notification(PROXY_LANE, grant.unwrap_or_else(|| object! {})));
        });
    }

    pub(super) fn forward(self: &Rc<Self>, message: JsValue) {
        let (method, params) = (text(&message, "method"), get(&message, "params"));
        if method == CANCELLED {
            let cancelled = get(&params, "requestId");
            self.forwarding.dismiss_prompts(|id| *id == cancelled);
        }
        // Only a request is answered.
        let id = if method.is_empty() { JsValue::UNDEFINED } else { get(&message, "id") };
        let is_full =
            |count: usize| count >= MAX_VIEW_REQUESTS * if id.is_undefined() { 2 } else { 1 };
        let is_refused = match &mut *self.forwarding.binding.borrow_mut() {
            Binding::Waiting(messages) if !is_full(messages.len()) => {
                return messages.push(message);
            }
            Binding::Waiting(_) => true,
            Binding::Bound(_) | Binding::Lost(_) => is_full(self.forwarding.in_flight.get()),
        };
        if is_refused {
            return self
                .refuse(id, &format!("a View may have {MAX_VIEW_REQUESTS} requests in flight"));
        }

        let sent = self.ask("view/send", object! { "message": &message });
        let (view, document) = (self.clone(), self.document.get());
        let last_words = usize::from(!self.lifecycle.borrow().is_ready());
        self.forwarding.in_flight.update(|count| count + 1);
        self.forwarding.last_words.update(|count| count + last_words);
        spawn_local(async move {
            let reply = view.complete(&message, sent.await).await;
            view.forwarding.in_flight.update(|count| count - 1);
            view.forwarding.last_words.update(|count| count - last_words);
            match reply {
                _ if view.document.get() != document && document > 0 => {}
                Ok(Some(reply)) => {
                    view.note_reply(&message, &reply);
                    view.post(&reply);
                }
                Ok(None) => {}
                Err(cause) => view.refuse(id, &cause),
            }
            if view.forwarding.has_answered_teardown.get() {
                view.handle_teardown_answer();
            }
        });
    }

    /// A View may answer without waiting for its last save, which closing its handle would cancel.
    pub(super) fn handle_teardown_answer(&self) {
        let is_owed = self.forwarding.last_words.get() > 0;
        self.forwarding.has_answered_teardown.set(is_owed && !self.lifecycle.borrow().is_ready());
        if !is_owed {
            self.with_app(App::handle_torn_down);
        }
    }

    /// Gives the reply for the View, once the user has been asked and the effects are carried out.
    async fn complete(
        &self,
        message: &JsValue,
        answer: Result<JsValue, String>,
    ) -> Result<Option<JsValue>, String> {
        let mut answer = answer?;
        while !get(&answer, "done").is_object() {
            let Some(consent) = self.ask_user(get(message, "id"), &get(&answer, "ask")).await?
            else {
                return Ok(None);
            };
            answer =
                self.ask("view/send", object! { "message": message, "answer": consent }).await?;
        }
        let done = get(&answer, "done");
        for effect in list(&done, "effects") {
            get(&effect, "openLink").as_string().inspect(|url| effects::open_link(url));
            get(&effect, "showContext").as_string().inspect(|text| self.show_context(text));
            let file = get(&effect, "download");
            if file.is_object()
                && effects::download(&text(&file, "name"), &text(&file, "base64")).await.is_err()
            {
                return Ok(Some(success(get(message, "id"), object! { "isError": true })));
            }
        }
        Ok(Some(get(&done, "reply")).filter(JsValue::is_object))
    }

    /// Gives nothing if the request was taken back meanwhile.
    async fn ask_user(
        &self,
        id: JsValue,
        prompt: &JsValue,
    ) -> Result<Option<&'static str>, String> {
        let Forwarding { prompts, denials, .. } = &self.forwarding;
        if prompts.borrow().len() >= MAX_PROMPTS
            || denials.get() >= MAX_PROMPTS
            || self.frames().is_none()
        {
            self.log(tr("A request was denied unasked: this App asks too often. Reload it to be asked again.", "此应用请求过于频繁，已自动拒绝。重新加载后会再次询问。"));
            return Ok(Some(DENY));
        }
        let dialog = consent::dialog(&self.page, prompt)?;
        let button = dialog.answer();
        prompts.borrow_mut().push((id.clone(), dialog));
        let answer = consent::answer_of(&button.await);
        if !prompts.borrow().iter().any(|(other, _)| *other == id) {
            return Ok(None);
        }
        self.forwarding.dismiss_prompts(|other| *other == id);
        denials.set(if answer == DENY { denials.get() + 1 } else { 0 });
        Ok(Some(answer))
    }

    /// Logs a failure, and remembers subscriptions for the next handle.
    fn note_reply(&self, request: &JsValue, reply: &JsValue) {
        let (params, error) = (&get(request, "params"), get(reply, "error"));
        match text(request, "method").as_str() {
            _ if error.is_object() => {
                self.log(&[&line(request, "method"), ": ", &line(&error, "message")].concat())
            }
            "resources/subscribe" => drop(self.subscriptions.add(&get(params, "uri"))),
            "resources/unsubscribe" => drop(self.subscriptions.delete(&get(params, "uri"))),
            _ => {}
        }
    }

    fn refuse(&self, id: JsValue, cause: &str) {
        if !id.is_undefined() {
            self.post(&failure(id, REFUSED, cause));
        }
    }

    fn show_context(&self, text: &str) {
        self.with_app(|app| {
            app.card().show_context(text);
            app.draw();
        });
    }
}
