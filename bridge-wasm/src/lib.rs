//! The MCP Apps bridge in the page. The host decides; this displays.
//!
//! A page calls [`start`] once, and then lends the bridge empty elements, its *slots*. A *call* is a
//! plain object that describes one tool call:
//!
//! | Member | Meaning |
//! | --- | --- |
//! | `key` | Names the App on this page. |
//! | `session`, `id`, `tool`, `since` | Find a call that is still running. |
//! | `arguments` | Their JSON text so far. |
//! | `logged`, `meta`, `text` | The call has ended, with this reference and this text result. |
//! | `isNew` | The call was made just now, so its App may open in the mode that it prefers. |
//! | `literal` | Use the specification's literal CSP. |

mod app;
mod consent;
mod dialog;
mod dom;
mod effects;
mod frames;
mod heights;
mod host;
mod menu;
mod page;
mod questions;
mod theme;
mod view;

use js_sys::Function;
use wasm_bindgen::prelude::*;
use web_sys::Element;

use crate::app::Place;
use crate::host::Connection;
use crate::page::Page;

/// Takes the page's connection. `hooks` may have these functions:
///
/// - `dock(call, title)` opens a side panel, which then calls [`dock`].
/// - `trace(key, "in" | "out", message)` sees every message from and to a View.
/// - `opened(key, details)` gets the answer to `view/open`, with the CSP in force.
#[wasm_bindgen]
pub fn start(connection: Connection, hooks: JsValue) {
    Page::start(connection, hooks);
}

/// Removes everything that the bridge has put on the page.
#[wasm_bindgen]
pub fn stop() {
    Page::stop();
}

/// Shows a call's App in `slot`. Call it again whenever the call changes.
#[wasm_bindgen]
pub fn show(slot: &Element, call: JsValue) {
    if let Some(page) = Page::current() {
        page.app(&call).show(slot, call);
    }
}

/// Shows a call's App in a side panel's `slot`. The bridge calls `close` when the App moves elsewhere.
#[wasm_bindgen]
pub fn dock(slot: Element, call: JsValue, close: Function) {
    if let Some(page) = Page::current() {
        page.app(&call).dock(slot, close);
    }
}

/// Draws the menu of a session's Apps in `slot`.
#[wasm_bindgen]
pub fn menu(slot: Element, session: String) {
    if let Some(page) = Page::current() {
        page.add_menu(slot, session);
    }
}

/// Gives a slot back. Call it while the slot is still in the document, and its View lives on.
#[wasm_bindgen]
pub fn release(slot: &Element) {
    if let Some(page) = Page::current() {
        page.release(slot);
    }
}

/// Does what a button of the App's frame does: `inline`, `fullscreen`, `pip`, `reload`, or else `remove`.
#[wasm_bindgen]
pub fn command(key: &str, action: &str) {
    let Some(app) = Page::current().and_then(|page| page.find(key)) else { return };
    match Place::from_action(action) {
        Some(place) => app.move_for_user(place),
        None if action == "reload" => app.reload(),
        None => app.remove(),
    }
}
