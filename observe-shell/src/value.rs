//! JSON values that stay on the JavaScript side, so a screenshot is never copied.

use alloc::string::String;

use js_sys::{Array, JsString, Object, Reflect, RegExp};
use porthole_observe_scene::Json;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// js-sys's `test` takes a `&str`, which would copy the string twice.
    #[wasm_bindgen(extends = RegExp)]
    type Pattern;
    #[wasm_bindgen(method, js_name = test)]
    fn matches(this: &Pattern, text: &JsString) -> bool;
}

/// An untrusted value from the host.
#[derive(Clone)]
pub(crate) struct Value(pub(crate) JsValue);

impl Value {
    fn string(&self) -> Option<&JsString> {
        self.0.is_string().then(|| self.0.unchecked_ref())
    }

    fn get(&self, key: &JsValue) -> Option<Self> {
        let value = self.0.is_object().then(|| Reflect::get(&self.0, key).ok())??;
        (!value.is_null_or_undefined()).then_some(Self(value))
    }
}

impl Json for Value {
    fn field(&self, key: &'static str) -> Option<Self> {
        self.get(&JsValue::from_str(key))
    }

    fn entry(&self, index: usize) -> Option<Self> {
        self.get(&JsValue::from_f64(index as f64))
    }

    fn array_len(&self) -> Option<usize> {
        self.0.dyn_ref::<Array>().map(|array| array.length() as usize)
    }

    fn is_record(&self) -> bool {
        self.0.is_object() && self.array_len().is_none()
    }

    fn number(&self) -> Option<f64> {
        self.0.as_f64()
    }

    fn boolean(&self) -> Option<bool> {
        self.0.as_bool()
    }

    fn prefix(&self, max_chars: usize) -> Option<String> {
        self.string()?.slice(0, max_chars as u32).as_string()
    }

    fn ascii_len(&self) -> Option<usize> {
        self.string().map(|text| text.length() as usize)
    }

    fn is_base64(&self) -> bool {
        // A search for the first fault, since a pattern for the whole could overflow the stack.
        let fault: Pattern = RegExp::new("[^A-Za-z0-9+/=]|=[^=]", "").unchecked_into();
        self.string().is_some_and(|text| !fault.matches(text))
    }
}

/// Builds an object.
pub(crate) fn record(fields: &[(&str, &JsValue)]) -> JsValue {
    let object = Object::new();
    for (key, value) in fields {
        // Setting a field of a fresh object cannot fail.
        let _ = Reflect::set(&object, &JsValue::from_str(key), value);
    }
    object.into()
}
