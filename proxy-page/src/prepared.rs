//! Plays the first handshake as the bridge has prepared it, so that a View need not wait for a busy page.
//!
//! The bridge still gets the View's messages, and knows from their order what has been played.

use std::cell::RefCell;

use porthole_browser::{get, is_id, list, success};
use porthole_protocol::methods::{is_initialize, is_initialized};
use wasm_bindgen::JsValue;

use crate::to_view;

/// Each has the parameters of `sandbox-resource-ready`.
#[derive(Default)]
enum Step {
    Greeting(JsValue),
    Script(JsValue),
    #[default]
    Done,
}

thread_local! {
    static NEXT: RefCell<Step> = const { RefCell::new(Step::Done) };
}

/// A View is about to load.
pub(crate) fn expect_view(params: &JsValue) {
    let is_prepared = get(params, "greeting").is_object();
    NEXT.set(if is_prepared { Step::Greeting(params.clone()) } else { Step::Done });
}

/// Sees each message of the View.
pub(crate) fn play(method: &str, message: &JsValue) {
    let id = || get(message, "id");
    let asks_to_initialize = is_initialize(method) && is_id(&id());
    NEXT.set(match NEXT.take() {
        Step::Greeting(params) if asks_to_initialize => {
            to_view(&success(id(), get(&params, "greeting")));
            Step::Script(params)
        }
        // A second handshake is the bridge's.
        Step::Script(_) if asks_to_initialize => Step::Done,
        Step::Script(params) if is_initialized(method) && id().is_undefined() => {
            list(&params, "script").iter().for_each(to_view);
            Step::Done
        }
        unchanged => unchanged,
    });
}
