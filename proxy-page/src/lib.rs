//! The sandbox proxy: it loads one View and relays its messages.
//!
//! A View shares this origin and can script this page, so nothing here is trusted. The checks
//! below keep other frames out of a View's conversation; the bridge and the host make their own.

mod lane;
mod prepared;

use std::cell::RefCell;

use gloo_events::EventListener;
use js_sys::{Array, Map};
use porthole_browser::{get, is_rpc, object, set, text};
use porthole_protocol::limits::MAX_LOCAL_STORAGE_BYTES;
use porthole_protocol::methods::{
    PROXY_LANE, PROXY_SCHEME, RESOURCE_READY, SANDBOX_PREFIX, TEARDOWN,
};
use wasm_bindgen::prelude::*;
use web_sys::{HtmlIFrameElement, MessageEvent, Window};

/// A window, and the origin that it is known to have.
struct Peer {
    window: Window,
    origin: String,
}

thread_local! {
    static VIEW: RefCell<Option<Peer>> = const { RefCell::new(None) };
}

/// The origin of a sealed View.
const OPAQUE: &str = "null";

#[wasm_bindgen(start)]
fn start() {
    // It must listen for as long as the page lives.
    EventListener::new(&window(), "message", |event| handle_message(event.unchecked_ref()))
        .forget();
}

fn handle_message(event: &MessageEvent) {
    let source = JsValue::from(event.source());
    let is_view = VIEW.with_borrow(|view| {
        view.as_ref().is_some_and(|view| source == ***view.window && event.origin() == view.origin)
    });
    // The bridge listens on the guard, but runs in the page above it. `frame-ancestors` vouches for both.
    let is_bridge = !is_view
        && guard().and_then(|guard| guard.parent().ok()?).is_some_and(|page| source == ***page);
    let message = event.data();
    if !is_rpc(&message) {
        return;
    }
    let method = text(&message, "method");
    match (is_view, is_bridge, method.starts_with(SANDBOX_PREFIX)) {
        (true, _, false) => {
            prepared::play(&method, &message);
            lane::route(&method, message);
        }
        (_, true, false) => {
            if method == TEARDOWN {
                lane::handle_teardown();
            }
            to_view(&message);
        }
        (_, true, true) => obey(&method, &get(&message, "params")),
        _ => {}
    }
}

fn obey(method: &str, params: &JsValue) {
    match method {
        RESOURCE_READY => drop(load_view(params)),
        PROXY_SCHEME => drop(set_scheme(params)),
        PROXY_LANE => lane::handle_grant(params),
        _ => {}
    }
}

fn load_view(params: &JsValue) -> Option<()> {
    let document = window().document()?;
    if let Some(stored) = get(params, "storage").dyn_ref::<Array>() {
        let entries = Map::new();
        for pair in stored.iter() {
            entries.set(&get(&pair, "0"), &get(&pair, "1"));
        }
        set(
            &window(),
            "portholeStorage",
            &object! { "entries": entries, "limit": MAX_LOCAL_STORAGE_BYTES },
        );
    }
    set_scheme(params);
    prepared::expect_view(params);
    let frame: HtmlIFrameElement = document.create_element("iframe").ok()?.unchecked_into();
    for name in ["sandbox", "allow", "title"] {
        frame.set_attribute(name, &text(params, name)).ok()?;
    }
    frame.set_src(&text(params, "url"));
    document.body()?.replace_children_with_node_1(&frame);
    let origin = if text(params, "sandbox").split(' ').any(|flag| flag == "allow-same-origin") {
        window().origin()
    } else {
        OPAQUE.into()
    };
    VIEW.set(Some(Peer { window: frame.content_window()?, origin }));
    Some(())
}

/// The View's frame inherits it. Where frames differ in scheme, the browser paints a backdrop.
fn set_scheme(params: &JsValue) -> Option<()> {
    let root = window().document()?.document_element()?;
    set(&get(&root, "style"), "colorScheme", &get(params, "scheme"));
    Some(())
}

fn to_view(message: &JsValue) {
    VIEW.with_borrow(|view| {
        if let Some(Peer { window, origin }) = view {
            // An opaque origin cannot be named. A sealed View has nowhere else to navigate to.
            let _ = window.post_message(message, if origin == OPAQUE { "*" } else { origin });
        }
    });
}

fn to_bridge(message: &JsValue) {
    if let Some(guard) = guard() {
        let _ = guard.post_message(message, "*");
    }
}

fn guard() -> Option<Window> {
    window().parent().ok()?
}

fn window() -> Window {
    js_sys::global().unchecked_into()
}
