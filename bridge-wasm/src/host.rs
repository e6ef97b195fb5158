//! Requests to the host, over the page's connection. `protocol/src/api.rs` has the answers' members.

use js_sys::{Function, Map, Promise};
use porthole_browser::{get, list, object, text};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    /// What `connect.js` gives a page.
    #[derive(Clone)]
    pub type Connection;

    #[wasm_bindgen(method, js_name = request)]
    fn send(this: &Connection, method: &str, params: JsValue) -> Promise;

    #[wasm_bindgen(method)]
    pub(crate) fn listen(
        this: &Connection,
        listener: &Closure<dyn Fn(String, JsValue)>,
    ) -> Function;
}

impl Connection {
    /// Sends at once, so requests leave in the order of these calls. The error is the cause, for the user.
    pub(crate) fn request(
        &self,
        method: &str,
        params: JsValue,
    ) -> impl Future<Output = Result<JsValue, String>> + use<> {
        let answer = JsFuture::from(self.send(method, params));
        async { answer.await.map_err(|error| text(&error, "message")) }
    }

    /// Gives a handle back. Its answer and failure change nothing.
    pub(crate) fn close_view(&self, handle: JsValue) {
        drop(self.request("view/close", object! { "handle": handle }));
    }

    /// One of the catalogue's lists.
    pub(crate) fn catalog(&self, name: &str) -> Vec<JsValue> {
        list(&get(self, "catalog"), name)
    }

    /// Takes the View that the host has opened for this call unasked, if there is one.
    pub(crate) fn take_ahead(&self, call: &JsValue) -> Option<JsValue> {
        let ahead: Map = get(self, "ahead").unchecked_into();
        let key = [&text(call, "session"), " ", &text(&get(call, "meta"), "ref")].concat().into();
        let opened = ahead.get(&key);
        // A tab that was frozen reads old pushes, whose View state may have changed since.
        (get(call, "isNew").is_truthy() && ahead.delete(&key)).then_some(opened)
    }
}
