//! Requests to the host, over the page's connection.

use js_sys::{Function, Promise};
use porthole_browser::text;
use serde::Deserialize;
use serde::de::DeserializeOwned;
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

/// JSON that the bridge passes on unread.
#[derive(Clone, Deserialize)]
pub(crate) struct Json(#[serde(with = "serde_wasm_bindgen::preserve")] pub(crate) JsValue);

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

    /// Sends a request whose answer and failure change nothing.
    pub(crate) fn tell(&self, method: &str, params: JsValue) {
        drop(self.request(method, params));
    }
}

pub(crate) fn read<T: DeserializeOwned>(answer: JsValue) -> Result<T, String> {
    serde_wasm_bindgen::from_value(answer)
        .map_err(|_| "Porthole was updated; reload this page".into())
}
