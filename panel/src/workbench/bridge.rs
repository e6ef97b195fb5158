//! `bridge-wasm`, used as `docs/embedding.md` describes.

use js_sys::{Object, Reflect};
use serde::Deserialize;
use sycamore::prelude::*;
use wasm_bindgen::prelude::*;

use super::trace::Trace;
use crate::host::{self, Connection};

#[wasm_bindgen]
extern "C" {
    /// The exports of `bridge.js`.
    #[derive(Clone)]
    pub type Bridge;

    #[wasm_bindgen(method, js_name = start)]
    fn start_with(this: &Bridge, connection: &Connection, hooks: &Object);

    #[wasm_bindgen(method)]
    fn stop(this: &Bridge);

    #[wasm_bindgen(method)]
    pub(super) fn show(this: &Bridge, slot: &web_sys::Node, call: JsValue);

    #[wasm_bindgen(method)]
    pub(super) fn command(this: &Bridge, key: &str, action: &str);
}

/// The running bridge, and what it has reported of the App on screen.
#[derive(Clone, Copy)]
pub(super) struct Watched {
    pub(super) bridge: Signal<Bridge>,
    /// Reports about any other App come from one that is closing.
    pub(super) key: Signal<String>,
    pub(super) trace: Trace,
    pub(super) policy: Signal<Option<Policy>>,
}

/// What the host has decided for a View.
#[derive(Clone, Deserialize, PartialEq)]
pub(super) struct Policy {
    pub(super) csp: String,
    pub(super) sandbox: String,
    pub(super) allow: String,
    pub(super) dropped: Vec<Dropped>,
}

/// A declared entry that is not in the policy.
#[derive(Clone, Deserialize, PartialEq)]
pub(super) struct Dropped {
    pub(super) entry: String,
    pub(super) refusal: String,
}

impl Bridge {
    /// Runs the bridge while the current scope lives.
    pub(super) fn start(&self) -> Watched {
        let (key, trace, policy) =
            (create_signal(String::new()), Trace::new(), create_signal(None));
        let is_current = move |other: String| key.with_untracked(|key| *key == other);
        let on_message =
            Closure::<dyn Fn(String, String, JsValue)>::new(move |key, way: String, message| {
                if is_current(key) {
                    trace.record(way == "in", &message);
                }
            });
        let on_opened = Closure::<dyn Fn(String, JsValue)>::new(move |key, details| {
            if is_current(key) {
                policy.set(host::from_js(&details).ok());
            }
        });
        let hooks = Object::new();
        for (name, hook) in [("trace", on_message.as_ref()), ("opened", on_opened.as_ref())] {
            Reflect::set(&hooks, &name.into(), hook).expect("a new object takes any member");
        }
        self.start_with(&use_context::<Connection>(), &hooks);
        let bridge = self.clone();
        on_cleanup(move || {
            bridge.stop();
            drop((on_message, on_opened));
        });
        Watched { bridge: create_signal(self.clone()), key, trace, policy }
    }
}
