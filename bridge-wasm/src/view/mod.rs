//! One running View: its frames, its handle at the host, and its place in the protocol.

mod call;
mod context;
mod forward;
mod messages;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo_timers::callback::Timeout;
use js_sys::{Array, Set};
use porthole_browser::{get, notification, object, set, text};
use porthole_protocol::api::DisplayMode;
use porthole_protocol::lifecycle::Lifecycle;
use porthole_protocol::limits::TEARDOWN_TIMEOUT;
use porthole_protocol::methods::{RESOURCE_READY, TEARDOWN};
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use self::forward::Forwarding;
use crate::app::App;
use crate::dom::tr;
use crate::frames::Frames;
use crate::page::Page;

/// How long the proxy may take to load, on a busy machine too.
const PROXY_TIMEOUT_MS: u32 = 30_000;
/// How long the proxy's greeting may lag behind its frame's load event.
const GREETING_TIMEOUT_MS: u32 = 3000;
/// After this long without a handshake the text result is shown too. The View may still connect.
const HANDSHAKE_TIMEOUT_MS: u32 = 10_000;
const TEARDOWN_ID: &str = "teardown";

pub(crate) struct View {
    /// What the host answered to `view/open`.
    pub(crate) opened: JsValue,
    app: Weak<App>,
    page: Rc<Page>,
    frames: RefCell<Option<Rc<Frames>>>,
    lifecycle: RefCell<Lifecycle>,
    input: RefCell<JsValue>,
    outcome: RefCell<JsValue>,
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
        opened: JsValue,
        preferred: Option<DisplayMode>,
    ) -> Option<Rc<Self>> {
        let (origin, allow) = (text(&opened, "origin"), text(&opened, "allow"));
        let frames = Frames::obtain(&app.page, &app.card().body, &origin, &allow)?;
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
        match frames.serve(self, &text(&self.opened, "title")) {
            Some(has_storage) => self.load(has_storage),
            None => self.after(PROXY_TIMEOUT_MS, Self::check_proxy),
        }
        self.handle_call_changed();
    }

    /// The proxy is ready for the View.
    pub(crate) fn load(self: &Rc<Self>, has_storage: bool) {
        let view = self.clone();
        spawn_local(async move {
            let of_opened = |name| get(&view.opened, name);
            let mut storage = JsValue::UNDEFINED;
            if !has_storage
                && text(&view.opened, "sandbox").split(' ').any(|flag| flag == "allow-same-origin")
            {
                view.log(tr(
                    "The browser blocks storage here. Porthole keeps localStorage for this App; IndexedDB and cookies do not work.",
                    "浏览器禁止了此处的存储。Porthole 代为保存 localStorage；IndexedDB 和 Cookie 不可用。",
                ));
                match view.ask("view/storage", object! {}).await {
                    Ok(entries) => storage = entries,
                    Err(cause) => return view.with_app(|app| app.fail(cause)),
                }
            }
            let params = object! {
                "url": of_opened("path"),
                "sandbox": of_opened("sandbox"),
                "allow": of_opened("allow"),
                "title": of_opened("title"),
                "scheme": view.page.theme.look().scheme,
                "storage": storage,
            };
            view.prepare_handshake(&params);
            view.post_to_proxy(&notification(RESOURCE_READY, params));
            view.after(HANDSHAKE_TIMEOUT_MS, |view| view.set_silent(true));
        });
    }

    /// The proxy's frame loaded something that has not said it is the proxy.
    pub(crate) fn doubt_proxy(self: &Rc<Self>) {
        self.greeting_timer.replace(Some(self.timeout(GREETING_TIMEOUT_MS, Self::check_proxy)));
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

    /// Adds what the proxy needs to get the View going by itself. That would hide it from a trace.
    fn prepare_handshake(&self, params: &JsValue) {
        if self.page.hook("trace").is_some() {
            return;
        }
        let Some(dues) = self.lifecycle.borrow_mut().prepare() else { return };
        let script: Array = dues.into_iter().filter_map(|due| self.notification(due)).collect();
        set(params, "script", &script);
        set(params, "greeting", &self.greeting(get(&self.opened, "state")));
    }

    fn check_proxy(self: &Rc<Self>) {
        if self.frames().is_some_and(|frames| !frames.is_proxy_loaded()) {
            let reason = tr(
                "its sandbox did not load, or was navigated away. The browser must resolve *.localhost and reach ",
                "沙箱未能加载或已被跳转。浏览器必须能解析 *.localhost 并访问 ",
            );
            self.with_app(|app| app.fail([reason, &text(&self.opened, "origin")].concat()));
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
