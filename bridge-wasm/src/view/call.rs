//! Follows a View's tool call at the host, and tells the View of it.

use std::rc::Rc;

use js_sys::JSON;
use porthole_browser::{get, notification, object, text};
use porthole_protocol::lifecycle::{Due, Ending};
use porthole_protocol::partial_json;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use super::View;
use super::forward::Binding;
use crate::dom::tr;

impl View {
    /// Gives the View the handle in `opened`, and follows its call by it. `was_logged` is what the host was told.
    pub(crate) fn bind(self: &Rc<Self>, opened: &JsValue, was_logged: bool) {
        self.is_log_known.set(was_logged);
        self.rebind(Binding::Bound(text(opened, "handle")));
        if self.lifecycle.borrow().has_ended() {
            return;
        }
        let ended = get(opened, "ended");
        if ended.is_object() {
            self.take_input(get(&ended, "input"));
            return self.end(get(&ended, "outcome"));
        }
        let (input, outcome) =
            (self.ask("view/input", object! {}), self.ask("view/outcome", object! {}));
        let view = Rc::downgrade(self);
        spawn_local(async move {
            // A call that never ran has no input, and after a lost connection the next handle asks again.
            if let (Ok(input), Some(view)) = (input.await, view.upgrade()) {
                view.take_input(input);
            }
            if let (Ok(outcome), Some(view)) = (outcome.await, view.upgrade()) {
                view.end(outcome);
            }
        });
        self.handle_call_changed();
    }

    /// The page has more of the call's arguments, or its end.
    pub(crate) fn handle_call_changed(self: &Rc<Self>) {
        let Some(app) = self.app.upgrade().filter(|_| !self.lifecycle.borrow().has_ended()) else {
            return;
        };
        if app.is_logged() && !self.is_log_known.replace(true) {
            let (view, logged) =
                (self.clone(), self.ask("view/logged", object! { "call": app.call() }));
            spawn_local(async move {
                if let Err(cause) = logged.await
                    && view.forwarding.is_bound()
                {
                    view.end(object! { "cancelled": cause });
                }
            });
        } else if get(&self.opened, "partialInput").is_truthy() && !app.is_logged() {
            self.lifecycle.borrow_mut().handle_partial_input();
            self.send_due();
        }
    }

    /// A call that was cancelled while the model wrote it leaves no trace in the chat, so neither does its App.
    pub(crate) fn leave_if_never_run(&self) {
        let never_ran = self.lifecycle.borrow().has_ended() && self.input.borrow().is_undefined();
        self.with_app(|app| {
            if never_ran && !app.is_in_chat() && !app.is_logged() {
                app.remove();
            }
        });
    }

    pub(super) fn send_due(&self) {
        let next = || self.lifecycle.borrow_mut().poll_send();
        while let Some(due) = next() {
            self.notification(due).inspect(|message| self.post(message));
        }
    }

    /// There is none while the partial input is not yet the start of an object.
    pub(super) fn notification(&self, due: Due) -> Option<JsValue> {
        let outcome = self.outcome.borrow();
        let (method, params) = match due {
            Due::PartialInput => {
                ("tool-input-partial", object! { "arguments": self.partial_input()? })
            }
            Due::Input => ("tool-input", object! { "arguments": self.input.borrow().clone() }),
            Due::End(Ending::Result) => ("tool-result", get(&outcome, "result")),
            Due::End(Ending::Cancelled) => {
                ("tool-cancelled", object! { "reason": get(&outcome, "cancelled") })
            }
        };
        Some(notification(&["ui/notifications/", method].concat(), params))
    }

    fn take_input(&self, input: JsValue) {
        if input.is_object() {
            self.input.replace(input);
            self.lifecycle.borrow_mut().handle_input();
            self.send_due();
        }
    }

    /// Only the first outcome counts.
    fn end(&self, outcome: JsValue) {
        if self.lifecycle.borrow().has_ended() {
            return;
        }
        let reason = get(&outcome, "cancelled").as_string();
        if let Some(reason) = &reason {
            let warning = [tr("The call has no result: ", "此调用没有结果："), reason].concat();
            self.with_app(|app| app.card().warn(&warning));
        }
        self.outcome.replace(outcome);
        self.lifecycle
            .borrow_mut()
            .handle_end(reason.map_or(Ending::Result, |_| Ending::Cancelled));
        self.send_due();
        self.with_app(|app| app.draw());
        self.leave_if_never_run();
    }

    fn partial_input(&self) -> Option<JsValue> {
        let json = partial_json::close(&text(&self.app.upgrade()?.call(), "arguments"))?;
        JSON::parse(&json).ok().filter(|_| json.trim_ascii_start().starts_with('{'))
    }
}
