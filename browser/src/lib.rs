//! JSON-RPC messages as JavaScript values, for the bridge and the proxy.
//!
//! Payloads stay in JavaScript's memory: wasm reads only the members that it decides by.

use js_sys::{Array, Object, Reflect};
use wasm_bindgen::{JsCast, JsValue};

/// A third of the size of the default allocator.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// Builds a JavaScript object, such as `object! { "id": 7 }`.
#[macro_export]
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::object_of(&[$(($key, ::wasm_bindgen::JsValue::from($value))),*])
    };
}

/// An object of these members, but for undefined ones, which the Apps SDK would reject.
pub fn object_of(members: &[(&str, JsValue)]) -> JsValue {
    let object = Object::new().into();
    for (key, value) in members.iter().filter(|(_, value)| !value.is_undefined()) {
        set(&object, key, value);
    }
    object
}

/// A member. It is undefined also where `object` is no object.
pub fn get(object: &JsValue, key: &str) -> JsValue {
    if !object.is_object() {
        return JsValue::UNDEFINED;
    }
    Reflect::get(object, &key.into()).unwrap_or_default()
}

/// A member's text. It is empty unless the member is a string.
pub fn text(object: &JsValue, key: &str) -> String {
    get(object, key).as_string().unwrap_or_default()
}

/// A member's items. There are none unless the member is an array.
pub fn list(object: &JsValue, key: &str) -> Vec<JsValue> {
    get(object, key).dyn_ref::<Array>().map(Array::to_vec).unwrap_or_default()
}

/// Sets a member of an object of our own.
pub fn set(object: &JsValue, key: &str, value: &JsValue) {
    let _ = Reflect::set(object, &key.into(), value);
}

/// Whether a message claims to be JSON-RPC. Others, such as those of extensions, are not ours.
pub fn is_rpc(message: &JsValue) -> bool {
    text(message, "jsonrpc") == "2.0"
}

/// Whether a value can be a request's id.
pub fn is_id(id: &JsValue) -> bool {
    id.is_string() || id.as_f64().is_some()
}

/// A notification.
pub fn notification(method: &str, params: JsValue) -> JsValue {
    object! { "jsonrpc": "2.0", "method": method, "params": params }
}

/// The response to a request that succeeded.
pub fn success(id: JsValue, result: JsValue) -> JsValue {
    object! { "jsonrpc": "2.0", "id": id, "result": result }
}

/// The response to a request that failed.
pub fn failure(id: JsValue, code: i32, message: &str) -> JsValue {
    object! { "jsonrpc": "2.0", "id": id, "error": object! { "code": code, "message": message } }
}
