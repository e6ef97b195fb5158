//! One running View: its frames, its handle at the host, and its place in the protocol.

mod context;
mod forward;
mod messages;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo_timers::callback::Timeout;
use js_sys::{JSON, Set};
use porthole_browser::{get, notification, object, text};
use porthole_protocol::api::{DisplayMode, Opened, Outcome};
use porthole_protocol::lifecycle::{Due, Ending, Lifecycle};
use porthole_protocol::limits::TEARDOWN_TIMEOUT;
use porthole_protocol::methods::{RESOURCE_READY, TEARDOWN};
use porthole_protocol::partial_json;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use self::forward::{Binding, Forwarding};
use crate::app::App;
use crate::dom::tr;
use crate::frames::Frames;
use crate::host::{self, Json};
use crate::page::Page;

/// How long the proxy may take to load, on a busy machine too.
const PROXY_TIMEOUT_MS: u32 = 30_000;
/// How long the proxy's greeting may lag behind its frame's load event.
const GREETING_TIMEOUT_MS: u32 = 3000;
/// After this long without a handshake the text result is shown too. The View may still connect.
const HANDSHAKE_TIMEOUT_MS: u32 = 10_000;
const TEARDOWN_ID: &str = "teardown";

pub(crate) struct View {
    pub(crate) opened: Opened<Json>,
    app: Weak<App>,
    page: Rc<Page>,
    frames: RefCell<Option<Rc<Frames>>>,
    lifecycle: RefCell<Lifecycle>,
    input: RefCell<JsValue>,
    outcome: RefCell<Option<Outcome<Json>>>,
    /// What the View declared in its handshake.
    capabilities: RefCell<JsValue>,
    /// Counts handshakes, so that an answer for a document that has since reloaded is dropped.
    document: Cell<u32>,
    /// The mode to take once the View is ready.
    preferred: Cell<Option<DisplayMode>>,
    /// The host context as the View knows it.
    told: RefCell<JsValue>,
    subscriptions: Set,
    forwarding: Forwarding,
    /// Whether the host has been told that dsh logged the call.
    is_log_known: Cell<bool>,
    /// Whether the handshake is overdue.
    is_silent: Cell<bool>,
    /// Guards the step that the View is at.
    timer: RefCell<Option<Timeout>>,
    greeting_timer: RefCell<Option<Timeout>>,
}

impl View {
    pub(crate) fn new(
        app: &Rc<App>,
        opened: Opened<Json>,
        preferred: Option<DisplayMode>,
    ) -> Option<Rc<Self>> {
        let frames = Frames::obtain(&app.page, &app.card().body, &opened.origin, &opened.allow)?;
        Some(Rc::new(Self {
            opened,
            app: Rc::downgrade(app),
            page: app.page.clone(),
            frames: RefCell::new(Some(frames)),
            lifecycle: RefCell::default(),
            input: RefCell::default(),
            outcome: RefCell::default(),
            capabilities: RefCell::default(),
            document: Cell::new(0),
            preferred: Cell::new(preferred),
            told: RefCell::new(object! {}),
            subscriptions: Set::default(),
            forwarding: Forwarding::default(),
            is_silent: Cell::new(false),
            timer: RefCell::default(),
            greeting_timer: RefCell::default(),
            is_log_known: Cell::new(false),
        }))
    }

    /// Loads the View as soon as the proxy is ready.
    pub(crate) fn begin(self: &Rc<Self>) {
        let Some(frames) = self.frames() else { return };
        match frames.serve(self, &self.opened.title) {
            Some(has_storage) => self.load(has_storage),
            None => self.after(PROXY_TIMEOUT_MS, Self::check_proxy),
        }
        self.handle_call_changed();
    }

    /// Gives the View a handle, and follows its call by it. `was_logged` is what the host was told.
    pub(crate) fn bind(self: &Rc<Self>, handle: String, was_logged: bool) {
        let params = || object! { "handle": &handle };
        if !self.lifecycle.borrow().has_ended() {
            let input = self.page.host.request("view/input", params());
            let outcome = self.page.host.request("view/outcome", params());
            spawn_local(Self::follow_call(Rc::downgrade(self), input, outcome));
        }
        self.is_log_known.set(was_logged);
        self.rebind(Binding::Bound(handle));
        self.handle_call_changed();
    }

    /// The proxy is ready for the View.
    pub(crate) fn load(self: &Rc<Self>, has_storage: bool) {
        let view = self.clone();
        spawn_local(async move {
            let Opened { path, sandbox, allow, title, .. } = &view.opened;
            let mut storage = JsValue::UNDEFINED;
            if !has_storage && sandbox.contains("allow-same-origin") {
                view.log(tr(
                    "The browser blocks storage here. Porthole keeps localStorage for this App; IndexedDB and cookies do not work.",
                    "浏览器禁止了此处的存储。Porthole 代为保存 localStorage；IndexedDB 和 Cookie 不可用。",
                ));
                match view.ask("view/storage", object! {}).await {
                    Ok(entries) => storage = entries,
                    Err(cause) => return view.with_app(|app| app.fail(cause)),
                }
            }
            let scheme = view.page.theme.look().scheme;
            let params = object! { "url": path, "sandbox": sandbox, "allow": allow, "title": title, "scheme": scheme, "storage": storage };
            view.post_to_proxy(&notification(RESOURCE_READY, params));
            view.after(HANDSHAKE_TIMEOUT_MS, |view| view.set_silent(true));
        });
    }

    /// The proxy's frame loaded something that has not said it is the proxy.
    pub(crate) fn doubt_proxy(self: &Rc<Self>) {
        self.greeting_timer.replace(Some(self.timeout(GREETING_TIMEOUT_MS, Self::check_proxy)));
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
                    view.end(Outcome::Cancelled(cause));
                }
            });
        } else if self.opened.partial_input && !app.is_logged() {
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

    /// Asks the View to finish. The App hears when it has, or when its time is up.
    pub(crate) fn tear_down(self: &Rc<Self>) {
        let must_ask = self.lifecycle.borrow_mut().handle_close();
        if !must_ask || !self.frames().is_some_and(|frames| frames.is_proxy_loaded()) {
            return self.with_app(App::handle_torn_down);
        }
        self.post(&object! { "jsonrpc": "2.0", "id": TEARDOWN_ID, "method": TEARDOWN, "params": object! {} });
        self.after(TEARDOWN_TIMEOUT.as_millis() as u32, |view| {
            view.with_app(App::handle_torn_down)
        });
    }

    /// Removes the frames and closes the handle, though unanswered requests may still hold this.
    pub(crate) fn finish(&self) {
        self.lifecycle.borrow_mut().handle_close();
        self.frames.take();
        self.timer.take();
        self.forwarding.close(&self.page.host);
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.is_silent.get()
    }

    /// Hands on a request or notification of the host, which only a ready View may get.
    pub(crate) fn relay(&self, message: &JsValue) {
        if self.lifecycle.borrow().is_ready() {
            self.post(message);
        }
    }

    async fn follow_call(
        view: Weak<Self>,
        input: impl Future<Output = Result<JsValue, String>>,
        outcome: impl Future<Output = Result<JsValue, String>>,
    ) {
        // A call that never ran has no input, and after a lost connection the next handle asks again.
        if let (Ok(input), Some(view)) = (input.await, view.upgrade()) {
            view.input.replace(input);
            view.lifecycle.borrow_mut().handle_input();
            view.send_due();
        }
        if let (Ok(outcome), Some(view)) = (outcome.await.and_then(host::read), view.upgrade()) {
            view.end(outcome);
        }
    }

    fn end(&self, outcome: Outcome<Json>) {
        let ending = match &outcome {
            Outcome::Result(_) => Ending::Result,
            Outcome::Cancelled(reason) => {
                self.with_app(|app| {
                    app.card().warn(
                        &[tr("The call has no result: ", "此调用没有结果："), reason].concat(),
                    )
                });
                Ending::Cancelled
            }
        };
        self.outcome.borrow_mut().get_or_insert(outcome);
        self.lifecycle.borrow_mut().handle_end(ending);
        self.send_due();
        self.with_app(|app| app.draw());
        self.leave_if_never_run();
    }

    fn send_due(&self) {
        let next = || self.lifecycle.borrow_mut().poll_send();
        while let Some(due) = next() {
            let (method, params) = match (due, self.outcome.borrow().clone()) {
                (Due::PartialInput, _) => match self.partial_input() {
                    Some(arguments) => ("tool-input-partial", object! { "arguments": arguments }),
                    None => continue,
                },
                (Due::Input, _) => {
                    ("tool-input", object! { "arguments": self.input.borrow().clone() })
                }
                (Due::End(_), Some(Outcome::Result(result))) => ("tool-result", result.0),
                (Due::End(_), Some(Outcome::Cancelled(reason))) => {
                    ("tool-cancelled", object! { "reason": reason })
                }
                (Due::End(_), None) => continue,
            };
            self.post(&notification(&["ui/notifications/", method].concat(), params));
        }
    }

    fn partial_input(&self) -> Option<JsValue> {
        let json = partial_json::close(&text(&self.app.upgrade()?.call(), "arguments"))?;
        JSON::parse(&json).ok().filter(|_| json.trim_ascii_start().starts_with('{'))
    }

    fn check_proxy(self: &Rc<Self>) {
        if self.frames().is_some_and(|frames| !frames.is_proxy_loaded()) {
            let reason = tr(
                "its sandbox did not load, or was navigated away. The browser must resolve *.localhost and reach ",
                "沙箱未能加载或已被跳转。浏览器必须能解析 *.localhost 并访问 ",
            );
            self.with_app(|app| app.fail([reason, &self.opened.origin].concat()));
        }
    }

    fn set_silent(&self, is_silent: bool) {
        if self.is_silent.replace(is_silent) != is_silent {
            self.with_app(|app| app.draw());
        }
    }

    fn post(&self, message: &JsValue) {
        self.trace("out", message);
        self.post_to_proxy(message);
    }

    fn post_to_proxy(&self, message: &JsValue) {
        self.frames().inspect(|frames| frames.post(message));
    }

    fn trace(&self, direction: &str, message: &JsValue) {
        if let (Some(trace), Some(app)) = (self.page.hook("trace"), self.app.upgrade()) {
            let _ =
                trace.call3(&JsValue::NULL, &get(&app.call(), "key"), &direction.into(), message);
        }
    }

    fn log(&self, line: &str) {
        self.with_app(|app| app.card().log(line));
    }

    fn frames(&self) -> Option<Rc<Frames>> {
        self.frames.borrow().clone()
    }

    /// Runs `act` unless this View has been finished, after which its App may have another.
    fn with_app(&self, act: impl FnOnce(&Rc<App>)) {
        if let Some(app) = self.app.upgrade().filter(|_| self.frames().is_some()) {
            act(&app);
        }
    }

    /// Replaces the timer of the step before.
    fn after(self: &Rc<Self>, milliseconds: u32, act: fn(&Rc<Self>)) {
        self.timer.replace(Some(self.timeout(milliseconds, act)));
    }

    fn timeout(self: &Rc<Self>, milliseconds: u32, act: fn(&Rc<Self>)) -> Timeout {
        let view = Rc::downgrade(self);
        Timeout::new(milliseconds, move || drop(view.upgrade().inspect(act)))
    }
}
