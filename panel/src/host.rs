//! Requests to the host, each tied to the part of the page that made it.

use js_sys::{Function, JSON, Promise, Reflect};
use porthole_panel_api::Request;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sycamore::prelude::*;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

#[wasm_bindgen]
extern "C" {
    /// What `bridge-wasm/js/connect.js` gives a page.
    #[derive(Clone)]
    pub type Connection;

    #[wasm_bindgen(method)]
    fn request(this: &Connection, method: &str, params: JsValue) -> Promise;

    #[wasm_bindgen(method)]
    fn listen(this: &Connection, listener: &Closure<dyn Fn(String)>) -> Function;
}

/// Runs `act` at each push of `method`, while the current scope lives.
pub(crate) fn on_push(method: &'static str, act: impl Fn() + 'static) {
    let scope = use_current_scope();
    let listener = Closure::new(move |pushed: String| {
        if pushed == method {
            scope.run_in(&act);
        }
    });
    let stop = use_context::<Connection>().listen(&listener);
    on_cleanup(move || {
        stop.call0(&JsValue::NULL).ok();
        drop(listener);
    });
}

/// The answer to `request`, asked again whenever the host reports a change. `None` until the first.
pub(crate) fn live<T: DeserializeOwned + 'static>(
    error: Signal<String>,
    request: impl Fn() -> Request + 'static,
) -> ReadSignal<Option<T>> {
    let answer = create_signal(None);
    let changed = create_signal(());
    on_push(untrack(&request).topic(), move || changed.set(()));
    on_push("connected", move || changed.set(()));
    // A rerun ends the effect's scope, so a late answer never replaces a newer one.
    create_effect(move || {
        changed.track();
        send(request(), error, move |value| answer.set(Some(value)));
    });
    *answer
}

/// Sends a request whose answer is `null`.
pub(crate) fn act(request: Request, error: Signal<String>) {
    send(request, error, |()| ());
}

/// Sends a request. A failure goes into `error`; success clears that and runs `then`.
pub(crate) fn send<T: DeserializeOwned + 'static>(
    request: Request,
    error: Signal<String>,
    then: impl FnOnce(T) + 'static,
) {
    ask(request, move |answer| match answer {
        Ok(value) => {
            error.set(String::new());
            then(value);
        }
        Err(cause) => error.set(cause),
    });
}

/// Sends a request, and leaves a failure to the caller.
pub(crate) fn ask<T: DeserializeOwned + 'static>(
    request: Request,
    then: impl FnOnce(Result<T, String>) + 'static,
) {
    let (method, params) = split(request);
    call(&method, &params, then);
}

/// Sends requests after the page has gone, when no answer can be shown.
pub(crate) fn sender() -> impl Fn(Request) {
    let connection = use_context::<Connection>();
    move |request| {
        let (method, params) = split(request);
        let answer = JsFuture::from(connection.request(&method, to_js(&params)));
        spawn_local(async { _ = answer.await });
    }
}

fn split(request: Request) -> (String, Value) {
    let mut request = json!(request);
    let method = format!("settings/{}", request["method"].as_str().unwrap_or_default());
    (method, request["params"].take())
}

/// Calls any operation of the host's API.
pub(crate) fn call<T: DeserializeOwned + 'static>(
    method: &str,
    params: &Value,
    then: impl FnOnce(Result<T, String>) + 'static,
) {
    let answer = use_context::<Connection>().request(method, to_js(params));
    settle(answer, Box::new(move |answer| then(answer.and_then(|value| from_js(&value)))));
}

/// Runs `then` in the current scope once the promise settles, unless the scope has ended.
pub(crate) fn settle(promise: Promise, then: Box<dyn FnOnce(Result<JsValue, String>)>) {
    let (scope, pending) = (use_current_scope(), create_signal(()));
    spawn_local(async move {
        let outcome = JsFuture::from(promise).await.map_err(|error| message_of(&error));
        if pending.is_alive() {
            pending.dispose();
            scope.run_in(|| then(outcome));
        }
    });
}

pub(crate) fn to_js(value: &Value) -> JsValue {
    JSON::parse(&value.to_string()).expect("serde_json writes JSON")
}

pub(crate) fn from_js<T: DeserializeOwned>(value: &JsValue) -> Result<T, String> {
    let text = JSON::stringify(value).map_err(|error| message_of(&error))?.as_string();
    serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|error| error.to_string())
}

fn message_of(error: &JsValue) -> String {
    let message = Reflect::get(error, &"message".into()).ok().and_then(|text| text.as_string());
    message.or_else(|| error.as_string()).unwrap_or_else(|| format!("{error:?}"))
}
