//! The header's menu: a session's Apps, and those that the user can open without the model.

use std::rc::Rc;

use gloo_events::EventListener;
use porthole_browser::{get, object, set, text};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::spawn_local;
use web_sys::{Element, HtmlElement};

use crate::app::{App, Place};
use crate::dom::{self, add, add_button, tr};
use crate::page::Page;

const ICON: &str = "M8 2a6 6 0 100 12A6 6 0 008 2zm0 2.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7z";
/// The list's width in `style.css`.
const WIDTH: f64 = 380.0;

pub(crate) struct Menu {
    pub(crate) slot: Element,
    pub(crate) session: String,
    root: Element,
    label: Element,
    _listeners: [EventListener; 2],
}

impl Menu {
    pub(crate) fn new(slot: Element, session: String) -> Self {
        let root = add(&slot, "div", "porthole", "");
        let button = add(&root, "button", "porthole-tool", "");
        dom::add_icon(&button, ICON);
        let label = add(&button, "span", "", "");
        let list = add(&root, "div", "porthole-menu", "");
        dom::attribute(&list, "popover", "");
        set(&button, "popoverTargetElement", &list);

        let (listed, clicked) = ((list.clone(), session.clone()), (list.clone(), session.clone()));
        let listeners = [
            EventListener::new(&button.clone(), "click", move |_| {
                Page::with(|page| fill(page, &listed.0, &button, &listed.1))
            }),
            EventListener::new(&list, "click", move |click| {
                if let Some(action) = dom::action_of(click) {
                    Page::with(|page| act(page, &clicked.0, &clicked.1, &action));
                }
            }),
        ];
        Self { slot, session, root, label, _listeners: listeners }
    }

    pub(crate) fn draw(&self, page: &Page) {
        self.label.set_text_content(Some(tr("Apps", "应用")));
        let has_apps = page.apps().iter().any(|app| app.session == self.session);
        dom::flag(&self.root, "hidden", !has_apps && page.host.catalog("entrypoints").is_empty());
    }

    pub(crate) fn reveal(&self) {
        dom::flag(&self.root, "hidden", false);
    }
}

impl Drop for Menu {
    fn drop(&mut self) {
        self.root.remove();
    }
}

fn fill(page: &Page, list: &Element, button: &Element, session: &str) {
    dom::clear(list);
    let anchor = button.get_bounding_client_rect();
    dom::pixels(list, "top", anchor.bottom() as u32 + 4);
    dom::pixels(
        list,
        "left",
        anchor.left().min(f64::from(dom::root().client_width()) - WIDTH - 8.0) as u32,
    );
    let row = |title: &str, server: &str| {
        let row = add(list, "div", "porthole-row", "");
        add(&row, "span", "porthole-title", title);
        add(&row, "span", "porthole-note", server);
        row
    };
    for app in page.apps().iter().filter(|app| app.session == session) {
        let (title, server) = app.names();
        let row = row(&title, &server);
        if app.is_in_chat() {
            add_button(
                &row,
                "porthole-tool",
                &["locate ", &app.key].concat(),
                tr("Locate in chat", "在对话中定位"),
            );
        }
        add_button(
            &row,
            "porthole-tool",
            &["dock ", &app.key].concat(),
            tr("Side panel", "侧边栏"),
        );
    }
    for entrypoint in page.host.catalog("entrypoints") {
        let row = row(&text(&entrypoint, "title"), &text(&entrypoint, "server"));
        let action = ["run ", &text(&entrypoint, "tool")].concat();
        add_button(&row, "porthole-tool", &action, tr("Open", "打开"));
    }
}

fn act(page: &Rc<Page>, list: &Element, session: &str, action: &str) {
    let Some((verb, name)) = action.split_once(' ') else { return };
    match page.find(name) {
        Some(app) if verb == "locate" => app.locate(),
        Some(app) => app.move_for_user(Place::beside_chat(page)),
        None => return spawn_local(run(page.clone(), list.clone(), session.into(), name.into())),
    }
    let _ = list.unchecked_ref::<HtmlElement>().hide_popover();
}

/// The list stays open while the tool runs, and shows why if no App comes of it.
async fn run(page: Rc<Page>, list: Element, session: String, tool: String) {
    let status = add(&list, "div", "porthole-row porthole-note", tr("Opening…", "正在打开…"));
    dom::attribute(&status, "role", "status");
    match page.host.request("tools/run", object! { "session": &session, "tool": &tool }).await {
        Ok(ran) if get(&ran, "meta").is_object() => {
            let _ = list.unchecked_ref::<HtmlElement>().hide_popover();
            let meta = get(&ran, "meta");
            let key = [App::USER_KEY_PREFIX, &text(&meta, "ref")].concat();
            let call = object! { "key": key, "session": session, "tool": tool, "logged": true, "meta": meta, "text": get(&ran, "text") };
            page.app(&call).move_for_user(Place::beside_chat(&page));
        }
        Ok(ran) => status.set_text_content(Some(&text(&ran, "text"))),
        Err(cause) => status.set_text_content(Some(&cause)),
    }
}
