//! Porthole's pages in dsh's Settings, and the page of `porthole open`.
//!
//! The pages only display: the host checks and saves every change.

mod apps;
mod host;
mod language;
mod service;
mod widgets;
mod workbench;

use sycamore::prelude::*;
use sycamore::web::tags::{div, style};
use wasm_bindgen::prelude::*;

use crate::host::Connection;
use crate::workbench::Bridge;

/// A page on screen. `free()` removes it.
#[wasm_bindgen]
pub struct Mounted {
    root: RootHandle,
    element: web_sys::Element,
}

/// Draws the settings page `apps` or `service` into an empty element.
#[wasm_bindgen]
pub fn mount(
    element: web_sys::Element,
    connection: Connection,
    page: &str,
) -> Result<Mounted, JsError> {
    match page {
        "apps" => Ok(Mounted::new(element, connection, apps::page)),
        "service" => Ok(Mounted::new(element, connection, service::page)),
        _ => Err(JsError::new(&format!("the panel has no page {page:?}"))),
    }
}

/// Draws the page of `porthole open`, in the browser's language, for as long as the document lives.
#[wasm_bindgen]
pub fn workbench(element: web_sys::Element, connection: Connection, bridge: Bridge) {
    let language = window().navigator().language().unwrap_or_default();
    language::html().set_attribute("lang", &language).ok();
    // There is no one to free it, and JavaScript would do so once it had lost the handle.
    std::mem::forget(Mounted::new(element, connection, move || workbench::page(&bridge)));
}

impl Mounted {
    fn new(
        element: web_sys::Element,
        connection: Connection,
        page: impl Fn() -> View + 'static,
    ) -> Self {
        let view = || {
            provide_context(connection);
            let language = language::watch();
            let page = move || {
                language.track();
                untrack(&page)
            };
            let styles = style().children(include_str!("../styles/panel.css"));
            div().class("porthole-panel").children((styles, page)).into()
        };
        let root = create_root(|| sycamore::web::render_in_scope(view, &element));
        Self { root, element }
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        self.root.dispose();
        self.element.set_text_content(None);
    }
}
