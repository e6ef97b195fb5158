//! The messages of a View that the page answers itself.

use std::rc::Rc;

use js_sys::{Array, JSON, JsString};
use porthole_browser::{failure, get, is_id, object, set, success, text};
use porthole_protocol::APPS_VERSION;
use porthole_protocol::api::DisplayMode;
use porthole_protocol::methods::{self, INVALID_PARAMS, SANDBOX_PREFIX};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::spawn_local;

use super::{TEARDOWN_ID, View};
use crate::app::App;
use crate::dom::tr;

/// A spare proxy loads only once the View has had the processor to itself.
const SPARE_DELAY_MS: u32 = 300;
const MAX_LOG_LINE: u32 = 2000;
const INVALID_REQUEST: i32 = -32600;

impl View {
    /// Takes a JSON-RPC message that has passed the checks of source and origin.
    pub(crate) fn handle_message(self: &Rc<Self>, message: JsValue) {
        self.trace("in", &message);
        let (id, method, params) =
            (get(&message, "id"), get(&message, "method"), get(&message, "params"));
        let has_id = is_id(&id);
        match method.as_string() {
            Some(method) if method.starts_with(SANDBOX_PREFIX) => {}
            Some(method) if has_id => self.handle_request(id, &method, &params, message),
            Some(method) if id.is_undefined() => {
                self.handle_notification(&method, &params, message)
            }
            None if method.is_undefined() && id == TEARDOWN_ID => self.handle_teardown_answer(),
            None if method.is_undefined() && has_id => self.forward(message),
            None if has_id => self.post(&failure(id, INVALID_REQUEST, "a method is a string")),
            _ => self.log(tr("A malformed message was ignored.", "已忽略一条格式错误的消息。")),
        }
    }

    /// Whether the View has not ruled this mode out. The resource's list overrides the handshake's.
    pub(crate) fn supports(&self, mode: DisplayMode) -> bool {
        let of_resource = get(&self.opened, "modes");
        let of_handshake = get(&self.capabilities.borrow(), "availableDisplayModes");
        let declared = [of_resource, of_handshake].into_iter().find(Array::is_array);
        declared.is_none_or(|modes| modes.unchecked_ref::<Array>().includes(&mode.name().into(), 0))
    }

    fn handle_request(
        self: &Rc<Self>,
        id: JsValue,
        method: &str,
        params: &JsValue,
        message: JsValue,
    ) {
        match method {
            _ if methods::is_initialize(method) => self.initialize(id, params),
            "ping" => self.post(&success(id, object! {})),
            "ui/request-display-mode" => self.with_app(|app| {
                let Some(mode) = DisplayMode::from_name(&text(params, "mode")) else {
                    return self.post(&failure(
                        id,
                        INVALID_PARAMS,
                        "the mode is inline, fullscreen or pip",
                    ));
                };
                app.move_for_view(mode, self.frames().is_some_and(|frames| frames.has_focus()));
                self.post(&success(id, object! { "mode": app.place().mode().name() }));
            }),
            _ => self.forward(message),
        }
    }

    fn handle_notification(self: &Rc<Self>, method: &str, params: &JsValue, message: JsValue) {
        match method {
            _ if methods::is_initialized(method) => self.handle_initialized(),
            "ui/notifications/size-changed" => {
                get(params, "height")
                    .as_f64()
                    .inspect(|&height| self.with_app(|app| app.handle_height(height)));
            }
            "ui/notifications/request-teardown" => self.with_app(App::close),
            "notifications/message" => {
                self.log(&[&line(params, "level"), ": ", &line(params, "data")].concat())
            }
            // Until the View is ready it cannot be asked for them, and then it is asked anyway.
            "notifications/tools/list_changed" if !self.lifecycle.borrow().is_ready() => {}
            "porthole/escape" => self.with_app(App::leave_fullscreen),
            "porthole/blocked" => self.with_app(|app| app.card().warn(&explain_block(params))),
            _ => self.forward(message),
        }
    }

    fn initialize(self: &Rc<Self>, id: JsValue, params: &JsValue) {
        let capabilities = get(params, "appCapabilities");
        self.capabilities.replace(if capabilities.is_undefined() {
            get(params, "capabilities")
        } else {
            capabilities
        });
        let is_answered = self.lifecycle.borrow_mut().handle_initialize();
        let document = self.document.get() + 1;
        self.document.set(document);
        if is_answered {
            return;
        }
        if document == 1 {
            return self.post(&success(id, self.greeting(get(&self.opened, "state"))));
        }
        self.subscriptions.clear();
        self.forwarding.dismiss_prompts(|_| true);
        let (view, state) = (self.clone(), self.ask("view/restart", object! {}));
        spawn_local(async move {
            match state.await {
                _ if view.document.get() != document => {}
                Ok(state) => view.post(&success(id, view.greeting(state))),
                Err(cause) => view.with_app(|app| app.fail(cause)),
            }
        });
    }

    /// The answer to `ui/initialize`.
    pub(super) fn greeting(&self, state: JsValue) -> JsValue {
        let context = self.first_context();
        set(&context, "viewState", &state);
        object! {
            "protocolVersion": APPS_VERSION,
            "hostInfo": object! { "name": "porthole", "version": env!("CARGO_PKG_VERSION") },
            "hostCapabilities": get(&self.opened, "capabilities"),
            "hostContext": context,
        }
    }

    fn handle_initialized(self: &Rc<Self>) {
        let is_news = self.lifecycle.borrow_mut().handle_initialized();
        if is_news {
            self.send_due();
            self.after(SPARE_DELAY_MS, |view| {
                drop(view.frames().inspect(|frames| frames.prepare_spare(&view.page)))
            });
            self.announce();
            self.is_silent.set(false);
            self.page.end_head_start();
            self.with_app(|app| {
                self.preferred.take().inspect(|&mode| app.move_for_view(mode, false));
                app.draw();
            });
        }
    }
}

/// A member as bounded text.
pub(super) fn line(params: &JsValue, key: &str) -> String {
    let value = get(params, key);
    let text = if value.is_string() {
        Ok(value.unchecked_into::<JsString>())
    } else {
        JSON::stringify(&value)
    };
    text.ok()
        .filter(|text| text.is_string())
        .map(|text| text.slice(0, MAX_LOG_LINE).into())
        .unwrap_or_default()
}

fn explain_block(params: &JsValue) -> String {
    let (url, directive) = (line(params, "url"), line(params, "directive"));
    let declare = |list| {
        [
            tr(
                "Its server would have to declare that origin in ",
                "其服务器需要在此列表中声明该源：",
            ),
            list,
        ]
        .concat()
    };
    let remedy = match directive.as_str() {
        "form-action" | "object-src" => tr("No App may do this.", "任何应用都不允许这样做。").into(),
        // Such as `eval`, `wasm-eval`, `blob` and `data`.
        _ if !url.contains("//") => tr(
            "The literal CSP forbids it; the server's setting csp: default allows it, unless the App is sealed.",
            "字面 CSP 禁止此操作；除非应用已密封，否则可将服务器设置为 csp: default。",
        )
        .into(),
        "connect-src" => declare("connectDomains"),
        "frame-src" => declare("frameDomains"),
        "base-uri" => declare("baseUriDomains"),
        _ => declare("resourceDomains"),
    };
    [tr("Blocked ", "已拦截 "), &url, " (", &directive, "). ", &remedy].concat()
}
