//! The only ways in which the App writes to its page: attributes and text.

use alloc::string::String;

use wasm_bindgen::prelude::*;
use web_sys::{Element, Event, EventTarget, Window};

#[wasm_bindgen]
extern "C" {
    /// web-sys's `set_attribute` takes only Rust strings.
    #[wasm_bindgen(extends = Element)]
    type Writable;
    #[wasm_bindgen(method, js_name = setAttribute)]
    fn write(this: &Writable, name: &str, value: &JsValue);

    /// A number as JavaScript writes it.
    #[wasm_bindgen(js_name = String)]
    pub(crate) fn decimal(number: f64) -> String;

    #[wasm_bindgen(thread_local_v2, js_name = window)]
    static WINDOW: Window;
}

/// The App's window.
pub(crate) fn window() -> Window {
    WINDOW.with(Window::clone)
}

/// An element of `index.html`.
pub(crate) fn by_id(id: &str) -> Element {
    window().document().and_then(|page| page.get_element_by_id(id)).unwrap_throw()
}

/// A new SVG element.
pub(crate) fn create(tag: &str) -> Element {
    let page = window().document().unwrap_throw();
    page.create_element_ns(Some("http://www.w3.org/2000/svg"), tag).ok().unwrap_throw()
}

/// Adds `child` at the end of `parent`.
pub(crate) fn append(parent: &Element, child: &Element) {
    parent.append_child(child).ok().unwrap_throw();
}

/// Sets an attribute.
pub(crate) fn set(element: &Element, name: &str, value: impl Into<JsValue>) {
    element.unchecked_ref::<Writable>().write(name, &value.into());
}

/// Replaces all that the element `id` holds with `text`.
pub(crate) fn set_text(id: &str, text: &str) {
    by_id(id).set_text_content(Some(text));
}

/// Numbers with `separator` between them.
pub(crate) fn join(numbers: &[f64], separator: &str) -> String {
    let mut text = String::new();
    for number in numbers {
        text += if text.is_empty() { "" } else { separator };
        text += &decimal(*number);
    }
    text
}

/// A callback that lives until JavaScript lets go of it.
pub(crate) fn callback(handler: impl Fn(Event) + 'static) -> js_sys::Function {
    Closure::<dyn Fn(Event)>::new(handler).into_js_value().unchecked_into()
}

/// Calls `handler` for as long as `target` lives.
pub(crate) fn listen(target: &EventTarget, event: &str, handler: impl Fn(Event) + 'static) {
    target.add_event_listener_with_callback(event, &callback(handler)).ok().unwrap_throw();
}
