//! Modal dialogs, shown one at a time.

use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Element, HtmlDialogElement};

use crate::dom::{self, add, attribute};
use crate::page::Page;

/// An App picks the moment of its prompt, so a click or key that was meant for the App must not answer it.
const ARMING_MS: u32 = 400;

/// A dialog that waits for its turn. Dropping it closes it unanswered.
pub(crate) struct Dialog {
    element: HtmlDialogElement,
    pub(crate) form: Element,
}

impl Dialog {
    pub(crate) fn new(page: &Page, role: &str, heading: &str) -> Self {
        let element = add(&page.layer, "dialog", "porthole-dialog", "");
        attribute(&element, "role", role);
        attribute(&element, "aria-label", heading);
        let form = add(&element, "form", "", "");
        attribute(&form, "method", "dialog");
        add(&form, "h2", "", heading);
        Self { element: element.unchecked_into(), form }
    }

    /// Adds buttons by their values and labels. The first is the main one, and the last says no.
    pub(crate) fn add_buttons(&self, buttons: &[(&str, &str)]) {
        let footer = add(&self.form, "footer", "", "");
        for (at, (value, label)) in buttons.iter().enumerate() {
            let button =
                dom::add_button(&footer, if at == 0 { "porthole-main" } else { "" }, value, label);
            dom::flag(&button, "formnovalidate", at > 0);
            dom::flag(&button, "autofocus", at + 1 == buttons.len() && !self.has_fields());
        }
    }

    /// Shows the dialog when it is first in line. Gives the pressed button's value, or nothing for Escape.
    pub(crate) fn answer(&self) -> impl Future<Output = String> + use<> {
        let element = self.element.clone();
        element.set_return_value("");
        let mut listeners = Vec::new();
        let closed = Promise::new(&mut |resolve, _| {
            listeners.push(EventListener::new(&element, "close", move |_| {
                drop(resolve.call0(&JsValue::NULL))
            }));
        });
        dom::flag(&element, "data-waiting", true);
        show_next();
        async move {
            let _ = JsFuture::from(closed).await;
            drop(listeners);
            dom::flag(&element, "data-waiting", false);
            element.return_value()
        }
    }

    fn has_fields(&self) -> bool {
        self.form.query_selector("label").is_ok_and(|label| label.is_some())
    }
}

impl Drop for Dialog {
    fn drop(&mut self) {
        // Also one that never opened must wake whoever waits for its answer.
        if let Ok(event) = web_sys::Event::new("close") {
            let _ = self.element.dispatch_event(&event);
        }
        self.element.close();
        self.element.remove();
        show_next();
    }
}

fn show_next() {
    let Some(next) =
        Page::current().and_then(|page| page.layer.query_selector("dialog[data-waiting]").ok()?)
    else {
        return;
    };
    let dialog: &HtmlDialogElement = next.unchecked_ref();
    if dialog.open() || dialog.show_modal().is_err() {
        return;
    }
    let arm = move |is_armed: bool| {
        let mut button = next.query_selector("footer > button").ok().flatten();
        while let Some(yes) = button.filter(|button| button.next_element_sibling().is_some()) {
            dom::flag(&yes, "disabled", !is_armed);
            button = yes.next_element_sibling();
        }
    };
    arm(false);
    // It only enables buttons, which is harmless once the dialog has gone.
    Timeout::new(ARMING_MS, move || arm(true)).forget();
}
