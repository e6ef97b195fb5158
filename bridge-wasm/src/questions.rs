//! Shows servers' questions (MCP elicitation) to the user, for as long as they are open.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use js_sys::Array;
use porthole_browser::{get, list, object, text};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::spawn_local;
use web_sys::{Element, FormData};

use crate::dialog::Dialog;
use crate::dom::{self, add, attribute, tr};
use crate::effects;
use crate::host::Connection;
use crate::page::Page;

const ACCEPT: &str = "accept";

/// The dialogs by their questions' ids.
#[derive(Default)]
pub(crate) struct Questions(RefCell<Vec<(JsValue, Rc<Dialog>)>>);

impl Questions {
    /// A question that another tab answered, or whose call ended, leaves the catalogue and so the screen.
    pub(crate) fn update(&self, page: &Page) {
        let open = page.host.catalog("questions");
        let mut shown = self.0.take();
        shown.retain(|(id, _)| open.iter().any(|question| get(question, "id") == *id));
        for question in open {
            let id = get(&question, "id");
            if !shown.iter().any(|(other, _)| *other == id) {
                let (dialog, problem) = draw(page, &question);
                shown.push((id, dialog.clone()));
                spawn_local(ask(page.host.clone(), question, Rc::downgrade(&dialog), problem));
            }
        }
        self.0.replace(shown);
    }
}

/// The dialog, and its line for what was wrong with an answer.
fn draw(page: &Page, question: &JsValue) -> (Rc<Dialog>, Element) {
    let heading =
        [tr("Server ", "服务器 "), &text(question, "server"), tr(" asks", " 询问")].concat();
    let dialog = Dialog::new(page, "dialog", &heading);
    add(&dialog.form, "div", "", &text(question, "message"));
    let url = get(question, "url").as_string();
    if let Some(url) = &url {
        add(&dialog.form, "pre", "", url);
    }
    for (at, field) in list(question, "fields").iter().enumerate() {
        attribute(&add_field(&dialog.form, field), "name", &at.to_string());
    }
    let problem = add(&dialog.form, "div", "porthole-note", "");
    attribute(&problem, "role", "alert");
    let accept = if url.is_some() { tr("Open link", "打开链接") } else { tr("Send", "发送") };
    dialog.add_buttons(&[(ACCEPT, accept), ("decline", tr("Decline", "拒绝"))]);
    (Rc::new(dialog), problem)
}

fn add_field(form: &Element, field: &JsValue) -> Element {
    let label = add(form, "label", "", &text(field, "title"));
    let options = list(field, "options");
    let control = add(&label, if options.is_empty() { "input" } else { "select" }, "", "");
    for pair in list(field, "attributes") {
        attribute(&control, &text(&pair, "0"), &text(&pair, "1"));
    }
    for triple in options {
        let option = add(&control, "option", "", &text(&triple, "1"));
        attribute(&option, "value", &text(&triple, "0"));
        dom::flag(&option, "selected", get(&triple, "2").is_truthy());
    }
    let description = text(field, "description");
    if !description.is_empty() {
        add(&label, "small", "porthole-note", &description);
    }
    control
}

async fn ask(host: Connection, question: JsValue, dialog: Weak<Dialog>, problem: Element) {
    while let Some(answer) = dialog.upgrade().map(|dialog| dialog.answer()) {
        let button = answer.await;
        let Some(form) = dialog
            .upgrade()
            .and_then(|dialog| FormData::new_with_form(dialog.form.unchecked_ref()).ok())
        else {
            return;
        };
        if let Some(url) = get(&question, "url").as_string().filter(|_| button == ACCEPT) {
            effects::open_link(&url);
        }
        let values: Array =
            (0..list(&question, "fields").len()).map(|at| form.get_all(&at.to_string())).collect();
        let action = if button.is_empty() { "cancel" } else { &button };
        match host
            .request(
                "question/answer",
                object! { "id": get(&question, "id"), "action": action, "values": values },
            )
            .await
        {
            Ok(_) => return,
            Err(cause) => problem.set_text_content(Some(&cause)),
        }
    }
}
