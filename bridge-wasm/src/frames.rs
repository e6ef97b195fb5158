//! The two frames around a View: the guard, and in it the proxy on its sandbox origin.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo_events::EventListener;
use js_sys::WebAssembly::Module;
use porthole_browser::{get, is_rpc, set, text};
use porthole_protocol::methods::PROXY_READY;
use wasm_bindgen::prelude::*;
use web_sys::{Element, HtmlDocument, HtmlIFrameElement, MessageEvent, Window};

use crate::dom::{self, attribute};
use crate::page::Page;
use crate::view::View;

/// Dropping it removes the frames.
pub(crate) struct Frames {
    guard: Element,
    guard_root: Element,
    proxy: Window,
    origin: String,
    allow: String,
    scheme: Cell<&'static str>,
    /// Whether the proxy has storage, once it has said that it is ready.
    has_storage: Cell<Option<bool>>,
    /// Documents that the proxy's frame has loaded, less those that said they were the proxy.
    strangers: Cell<i32>,
    view: RefCell<Weak<View>>,
    _listeners: [EventListener; 2],
}

impl Frames {
    /// Frames for this origin in `parent`: the page's spare ones if they fit, or else new ones.
    pub(crate) fn obtain(
        page: &Page,
        parent: &Element,
        origin: &str,
        allow: &str,
    ) -> Option<Rc<Self>> {
        let fits = |spare: &mut Rc<Self>| {
            spare.origin == origin && spare.allow == allow && spare.is_proxy_loaded()
        };
        match page.spare.borrow_mut().take_if(fits) {
            Some(spare) if dom::move_alive(parent, &spare.guard) => {
                spare.guard.set_class_name("");
                Some(spare)
            }
            _ => Self::new(parent, "", origin, allow),
        }
    }

    /// Loads a spare like these. One is enough, since a chat's next App is most often its last one's kind.
    pub(crate) fn prepare_spare(&self, page: &Page) {
        let is_there =
            page.spare.borrow().as_ref().is_some_and(|spare| spare.origin == self.origin);
        if dom::can_move() && !is_there {
            page.spare.replace(Self::new(&page.layer, "porthole-spare", &self.origin, &self.allow));
        }
    }

    /// Sends the proxy's messages to `view` from now on. Gives what the proxy said, if it is ready already.
    pub(crate) fn serve(&self, view: &Rc<View>, title: &str) -> Option<bool> {
        attribute(&self.guard, "title", title);
        self.view.replace(Rc::downgrade(view));
        self.has_storage.get()
    }

    /// False while it loads, and for good if its address did not resolve or it was navigated away.
    pub(crate) fn is_proxy_loaded(&self) -> bool {
        self.has_storage.get().is_some() && self.strangers.get() <= 0
    }

    pub(crate) fn has_focus(&self) -> bool {
        dom::document().active_element().as_ref() == Some(&self.guard)
    }

    /// Says whether the proxy must be told too.
    pub(crate) fn set_scheme(&self, scheme: &'static str) -> bool {
        if self.scheme.replace(scheme) == scheme {
            return false;
        }
        dom::style(&self.guard, "color-scheme", scheme);
        dom::style(&self.guard_root, "color-scheme", scheme);
        self.is_proxy_loaded()
    }

    pub(crate) fn post(&self, message: &JsValue) {
        let _ = self.proxy.post_message(message, &self.origin);
    }

    fn new(parent: &Element, class: &str, origin: &str, allow: &str) -> Option<Rc<Self>> {
        let guard: HtmlIFrameElement = dom::add(parent, "iframe", class, "").unchecked_into();
        let (window, document) =
            (guard.content_window()?, guard.content_document()?.unchecked_into::<HtmlDocument>());
        // Older Firefox would replace the first empty document a moment later, unless it has been opened.
        document.open().ok()?.unchecked_into::<HtmlDocument>().close().ok()?;

        // A View can script its proxy, and so navigate it. The policy of the proxy's parent limits where to.
        let policy = dom::create("meta", "");
        attribute(&policy, "http-equiv", "Content-Security-Policy");
        attribute(&policy, "content", &["default-src 'none'; frame-src ", origin].concat());
        dom::append(&document.head()?.into(), &policy);

        let proxy = dom::create("iframe", "");
        attribute(&proxy, "sandbox", "allow-scripts allow-same-origin allow-forms");
        attribute(&proxy, "allow", allow);
        attribute(&proxy, "referrerpolicy", "no-referrer");
        attribute(&proxy, "src", origin);
        // Not `fixed`, which would keep a focused control from scrolling the chat to itself.
        let fill = "position: absolute; inset: 0; width: 100%; height: 100%; border: 0";
        set(&get(&proxy, "style"), "cssText", &fill.into());
        dom::append(&document.body()?.into(), &proxy);
        let (guard_root, proxy_window) = (
            document.document_element()?,
            proxy.unchecked_ref::<HtmlIFrameElement>().content_window()?,
        );

        Some(Rc::new_cyclic(|frames: &Weak<Self>| {
            let (messaged, loaded) = (frames.clone(), frames.clone());
            let listeners = [
                EventListener::new(&window, "message", move |event| {
                    messaged
                        .upgrade()
                        .inspect(|frames| frames.handle_message(event.unchecked_ref()));
                }),
                EventListener::new(&proxy, "load", move |_| {
                    drop(loaded.upgrade().inspect(|frames| frames.handle_load()))
                }),
            ];
            Self {
                guard: guard.into(),
                guard_root,
                proxy: proxy_window,
                origin: origin.into(),
                allow: allow.into(),
                scheme: Cell::new(""),
                has_storage: Cell::new(None),
                strangers: Cell::new(0),
                view: RefCell::default(),
                _listeners: listeners,
            }
        }))
    }

    fn handle_message(&self, event: &MessageEvent) {
        if JsValue::from(event.source()) != ***self.proxy || event.origin() != self.origin {
            return;
        }
        let message = event.data();
        if !is_rpc(&message) {
            return;
        }
        let view = self.view.borrow().upgrade();
        if text(&message, "method") == PROXY_READY {
            let has_storage = get(&get(&message, "params"), "storage").is_truthy();
            self.has_storage.set(Some(has_storage));
            self.strangers.set(self.strangers.get() - 1);
            // The host's build script has put it there.
            self.post(
                &Module::custom_sections(wasm_bindgen::module().unchecked_ref(), "proxy").get(0),
            );
            view.inspect(|view| view.load(has_storage));
        } else if let Some(view) = view {
            view.handle_message(message);
        }
    }

    fn handle_load(&self) {
        self.strangers.set(self.strangers.get() + 1);
        let view = self.view.borrow().upgrade();
        view.filter(|_| !self.is_proxy_loaded()).inspect(View::doubt_proxy);
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        self.guard.remove();
    }
}
