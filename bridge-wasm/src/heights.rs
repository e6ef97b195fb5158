//! Remembers Apps' heights in the page's storage, so that they hold their place before they start.

use js_sys::{Array, JSON, Object, Reflect};
use porthole_browser::{get, object, set};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::Storage;

use crate::dom::window;

const ITEM: &str = "porthole.heights";
const MAX_ENTRIES: u32 = 1000;
const FIRST_GUESS: u32 = 200;

/// Heights by an App's key and by its tool, oldest first.
pub(crate) struct Heights(JsValue);

impl Heights {
    pub(crate) fn load() -> Self {
        let stored = storage().and_then(|storage| JSON::parse(&storage.get_item(ITEM).ok()??).ok());
        Self(stored.filter(JsValue::is_object).unwrap_or_else(|| object! {}))
    }

    /// The height under the first of these names that has one.
    pub(crate) fn recall(&self, names: [&str; 2]) -> u32 {
        names
            .iter()
            .find_map(|name| get(&self.0, name).as_f64())
            .map_or(FIRST_GUESS, |height| height as u32)
    }

    pub(crate) fn remember(&self, names: [&str; 2], height: u32) {
        let heights: &Object = self.0.unchecked_ref();
        for name in names {
            let _ = Reflect::delete_property(heights, &name.into());
            set(heights, name, &height.into());
        }
        let all: Array = Object::keys(heights);
        for at in 0..all.length().saturating_sub(MAX_ENTRIES) {
            let _ = Reflect::delete_property(heights, &all.get(at));
        }
        if let (Some(storage), Ok(json)) = (storage(), JSON::stringify(heights)) {
            let _ = storage.set_item(ITEM, &String::from(json));
        }
    }
}

fn storage() -> Option<Storage> {
    window().local_storage().ok()?
}
