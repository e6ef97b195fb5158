//! What the bridge keeps for the whole page: its Apps, and the observers that they share.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions};
use gloo_timers::callback::Timeout;
use js_sys::{Array, Function};
use porthole_browser::{get, object, text};
use porthole_protocol::limits::MAX_LIVE_VIEWS;
use wasm_bindgen::prelude::*;
use web_sys::{Element, Event, IntersectionObserver, IntersectionObserverEntry, ResizeObserver};

use crate::app::{App, Place};
use crate::dom::{self, document};
use crate::frames::Frames;
use crate::heights::Heights;
use crate::host::Connection;
use crate::menu::Menu;
use crate::questions::Questions;
use crate::theme::Theme;

/// How far outside the window a View starts, so that it is ready when scrolled to.
const NEAR: &str = "200px";
/// How long one View may have the processor to itself before those above it start too.
const HEAD_START_MS: u32 = 250;

pub(crate) struct Page {
    pub(crate) host: Connection,
    /// A child of the body, for dialogs and for Apps that are in no slot.
    pub(crate) layer: Element,
    pub(crate) theme: Theme,
    pub(crate) heights: Heights,
    pub(crate) visibility: IntersectionObserver,
    pub(crate) sizes: ResizeObserver,
    /// A loaded proxy of the server that was last used, for its next View.
    pub(crate) spare: RefCell<Option<Rc<Frames>>>,
    /// Runs while some Apps wait for the last one on screen.
    head_start: RefCell<Option<Timeout>>,
    hooks: JsValue,
    apps: RefCell<Vec<Rc<App>>>,
    menus: RefCell<Vec<Menu>>,
    questions: Questions,
    stop_listening: Function,
    _listeners: Listeners,
}

struct Listeners {
    _pushes: Closure<dyn Fn(String, JsValue)>,
    _visibility: Closure<dyn Fn(Array)>,
    _sizes: Closure<dyn Fn()>,
    _keys: EventListener,
}

thread_local! {
    static PAGE: RefCell<Option<Rc<Page>>> = const { RefCell::new(None) };
}

impl Page {
    pub(crate) fn current() -> Option<Rc<Self>> {
        PAGE.with_borrow(Clone::clone)
    }

    /// Runs `act` unless the bridge has been stopped.
    pub(crate) fn with(act: impl FnOnce(&Rc<Self>)) {
        if let Some(page) = Self::current() {
            act(&page);
        }
    }

    pub(crate) fn start(host: Connection, hooks: JsValue) {
        Self::stop();
        let layer =
            dom::add(&document().body().unwrap_throw(), "div", "porthole porthole-layer", "");
        dom::add(
            &layer,
            "style",
            "",
            concat!(include_str!("theme.css"), include_str!("style.css")),
        );

        let pushes = Closure::new(|method: String, params| {
            Self::with(|page| page.handle_push(&method, &params))
        });
        let visibility =
            Closure::new(|entries| Self::with(|page| page.handle_visibility(&entries)));
        let sizes = Closure::new(|| {
            Self::with(|page| page.apps().iter().for_each(|app| app.handle_resize()))
        });
        let first_and_cancellable =
            EventListenerOptions { passive: false, ..EventListenerOptions::run_in_capture_phase() };
        let keys = EventListener::new_with_options(
            &dom::window(),
            "keydown",
            first_and_cancellable,
            |event| {
                Self::with(|page| page.handle_key(event));
            },
        );
        // The chat scrolls inside an element, which only `scrollMargin` reaches past.
        let margins = object! { "rootMargin": NEAR, "scrollMargin": NEAR };
        let page = Rc::new(Self {
            theme: Theme::observe(&layer, || Self::with(|page| page.redraw())),
            heights: Heights::load(),
            visibility: IntersectionObserver::new_with_options(
                visibility.as_ref().unchecked_ref(),
                margins.unchecked_ref(),
            )
            .unwrap_throw(),
            sizes: ResizeObserver::new(sizes.as_ref().unchecked_ref()).unwrap_throw(),
            spare: RefCell::default(),
            head_start: RefCell::default(),
            apps: RefCell::default(),
            menus: RefCell::default(),
            questions: Questions::default(),
            stop_listening: host.listen(&pushes),
            _listeners: Listeners {
                _pushes: pushes,
                _visibility: visibility,
                _sizes: sizes,
                _keys: keys,
            },
            host,
            layer,
            hooks,
        });
        PAGE.set(Some(page.clone()));
        page.questions.update(&page);
    }

    pub(crate) fn stop() {
        let Some(page) = PAGE.take() else { return };
        let _ = page.stop_listening.call0(&JsValue::NULL);
        page.visibility.disconnect();
        page.sizes.disconnect();
        page.apps.take().iter().for_each(|app| app.discard());
        page.menus.take();
        page.spare.take();
        page.head_start.take();
        page.layer.remove();
    }

    pub(crate) fn apps(&self) -> Vec<Rc<App>> {
        self.apps.borrow().clone()
    }

    pub(crate) fn find(&self, key: &str) -> Option<Rc<App>> {
        self.apps.borrow().iter().find(|app| app.key == key).cloned()
    }

    /// The call's App, new if the page has not seen it.
    pub(crate) fn app(self: &Rc<Self>, call: &JsValue) -> Rc<App> {
        self.find(&text(call, "key")).unwrap_or_else(|| {
            let app = App::new(self.clone(), call.clone());
            self.apps.borrow_mut().push(app.clone());
            self.menus
                .borrow()
                .iter()
                .filter(|menu| menu.session == app.session)
                .for_each(Menu::reveal);
            app
        })
    }

    pub(crate) fn forget(&self, app: &App) {
        self.apps.borrow_mut().retain(|other| other.key != app.key);
        self.draw_menus();
    }

    pub(crate) fn add_menu(&self, slot: Element, session: String) {
        self.menus.borrow_mut().push(Menu::new(slot, session));
        self.draw_menus();
    }

    pub(crate) fn release(&self, slot: &Element) {
        self.menus.borrow_mut().retain(|menu| menu.slot != *slot);
        if let Some(app) = slot.get_attribute(App::SLOT_KEY).and_then(|key| self.find(&key)) {
            app.release(slot);
        }
    }

    pub(crate) fn hook(&self, name: &str) -> Option<Function> {
        get(&self.hooks, name).dyn_into().ok()
    }

    /// Starts the Apps that have waited for the last one on screen.
    pub(crate) fn end_head_start(&self) {
        if self.head_start.take().is_some() {
            self.apps().iter().rev().for_each(App::start_if_wanted);
        }
    }

    /// Tears down the least recently seen Views that are off screen, until the limit holds.
    pub(crate) fn enforce_limit(&self) {
        let mut live = self.apps();
        live.retain(|app| app.is_running());
        for _ in MAX_LIVE_VIEWS..live.len() {
            let unseen = live
                .iter()
                .filter(|app| app.is_running())
                .filter_map(|app| Some((app, app.unseen_since()?)));
            if let Some((app, _)) = unseen.min_by_key(|&(_, since)| since) {
                app.suspend();
            }
        }
    }

    fn handle_push(&self, method: &str, params: &JsValue) {
        if method == "catalog" {
            self.questions.update(self);
            return self.draw_menus();
        }
        let handle = text(params, "handle");
        for app in self.apps() {
            match (method, app.view()) {
                ("view/message", Some(view)) if view.has_handle(&handle) => {
                    view.relay(&get(params, "message"))
                }
                ("disconnected", Some(view)) => view.unbind(),
                ("connected", _) => app.handle_reconnection(),
                ("view/ahead", None) => app.start_if_wanted(),
                _ => {}
            }
        }
    }

    fn handle_visibility(&self, entries: &Array) {
        let mut arrived = Vec::new();
        for entry in entries.iter().map(JsCast::unchecked_into::<IntersectionObserverEntry>) {
            if let Some(app) =
                entry.target().get_attribute(App::SEAT_KEY).and_then(|key| self.find(&key))
            {
                app.set_near(entry.is_intersecting());
                arrived.extend(Some(app).filter(|app| entry.is_intersecting() && app.is_idle()));
            }
        }
        // A chat opens at its end, so its last App matters first.
        arrived.pop().inspect(App::start_if_wanted);
        if !arrived.is_empty() {
            self.head_start.borrow_mut().get_or_insert_with(|| {
                Timeout::new(HEAD_START_MS, || Self::with(|page| page.end_head_start()))
            });
        }
        self.enforce_limit();
    }

    fn handle_key(&self, event: &Event) {
        if text(event, "key") != "Escape" {
            return;
        }
        // The browser closes these itself.
        let closing = ".porthole-dialog[open], .porthole-menu:popover-open";
        if !document().query_selector(closing).is_ok_and(|open| open.is_some()) {
            let apps = self.apps();
            let Some(app) = apps.iter().find(|app| app.place() == Place::Fullscreen) else {
                return;
            };
            app.leave_fullscreen();
        }
        // dsh would take the key to stop the turn.
        event.stop_propagation();
    }

    fn redraw(&self) {
        self.apps().iter().for_each(|app| app.draw());
        self.draw_menus();
    }

    fn draw_menus(&self) {
        self.menus.borrow().iter().for_each(|menu| menu.draw(self));
    }
}
