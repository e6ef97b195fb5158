//! Small steps on the DOM. Text goes in as text, never as markup.

use js_sys::Reflect;
use porthole_browser::text;
use wasm_bindgen::prelude::*;
use web_sys::{Document, Element, Event, Window};

#[wasm_bindgen]
extern "C" {
    /// web-sys has no `moveBefore` yet.
    type Parent;

    #[wasm_bindgen(method, catch, js_name = moveBefore)]
    fn move_before(this: &Parent, child: &Element, before: &JsValue) -> Result<(), JsValue>;
}

pub(crate) fn window() -> Window {
    js_sys::global().unchecked_into()
}

pub(crate) fn document() -> Document {
    window().document().unwrap_throw()
}

pub(crate) fn root() -> Element {
    document().document_element().unwrap_throw()
}

/// The words for the page's language.
pub(crate) fn tr(english: &'static str, chinese: &'static str) -> &'static str {
    if text(&root(), "lang").starts_with("zh") { chinese } else { english }
}

pub(crate) fn create(tag: &str, class: &str) -> Element {
    let element = document().create_element(tag).unwrap_throw();
    element.set_class_name(class);
    element
}

/// Appends a new element with this text.
pub(crate) fn add(parent: &Element, tag: &str, class: &str, text: &str) -> Element {
    let element = create(tag, class);
    element.set_text_content(Some(text));
    append(parent, &element);
    element
}

/// Appends a button, whose clicks [`action_of`] reports as `action`.
pub(crate) fn add_button(parent: &Element, class: &str, action: &str, text: &str) -> Element {
    let button = add(parent, "button", class, text);
    attribute(&button, "value", action);
    button
}

/// Appends a line drawing on a grid of 16.
pub(crate) fn add_icon(parent: &Element, path: &str) {
    let [svg, line] = ["svg", "path"].map(|tag| {
        document().create_element_ns(Some("http://www.w3.org/2000/svg"), tag).unwrap_throw()
    });
    attribute(&svg, "viewBox", "0 0 16 16");
    attribute(&svg, "aria-hidden", "true");
    attribute(&line, "d", path);
    append(&svg, &line);
    append(parent, &svg);
}

/// The action of the button that was clicked.
pub(crate) fn action_of(click: &Event) -> Option<String> {
    click.target()?.unchecked_into::<Element>().closest("button").ok()??.get_attribute("value")
}

pub(crate) fn append(parent: &Element, child: &Element) {
    let _ = parent.append_child(child);
}

pub(crate) fn clear(element: &Element) {
    element.set_text_content(None);
}

/// Leaves equal text alone, or each drawing would have a screen reader say it again.
pub(crate) fn set_text(element: &Element, text: &str) {
    if element.text_content().as_deref() != Some(text) {
        element.set_text_content(Some(text));
    }
}

pub(crate) fn attribute(element: &Element, name: &str, value: &str) {
    let _ = element.set_attribute(name, value);
}

pub(crate) fn flag(element: &Element, name: &str, is_on: bool) {
    let _ = element.toggle_attribute_with_force(name, is_on);
}

pub(crate) fn style(element: &Element, property: &str, value: &str) {
    let _ = element.unchecked_ref::<web_sys::HtmlElement>().style().set_property(property, value);
}

pub(crate) fn pixels(element: &Element, property: &str, length: u32) {
    style(element, property, &format!("{length}px"));
}

pub(crate) fn focus(element: &Element) {
    let _ = element.unchecked_ref::<web_sys::HtmlElement>().focus();
}

/// Whether this browser can move a frame without reloading it.
pub(crate) fn can_move() -> bool {
    Reflect::has(&root(), &"moveBefore".into()).unwrap_or(false)
}

/// Moves `child` to the end of `parent` with its frames alive. Where it cannot, it does nothing and says so.
pub(crate) fn move_alive(parent: &Element, child: &Element) -> bool {
    parent.unchecked_ref::<Parent>().move_before(child, &JsValue::NULL).is_ok()
}
