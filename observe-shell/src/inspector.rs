//! Shows the details of the box that is hovered or focused.

use alloc::rc::Rc;

use porthole_observe_scene::Element;
use wasm_bindgen::prelude::*;
use web_sys::{Event, KeyboardEvent, MouseEvent, SvgElement};

use crate::dom;
use crate::value::Value;
use crate::view::{Drawing, View};

type Handler = fn(&Drawing, &Event) -> Option<usize>;

/// Follows the pointer and the keyboard over the drawing.
pub(crate) fn attach(view: &Rc<View>) {
    let handlers: [(&str, Handler, bool); 4] = [
        ("pointermove", under_pointer, false),
        ("mousedown", under_pointer, true),
        ("focusin", focused, false),
        ("keydown", after_key, true),
    ];
    for (name, choose, moves_focus) in handlers {
        let view = Rc::clone(view);
        // Not on the SVG: a focus listener would make that a stop for Tab.
        dom::listen(&dom::by_id("page"), name, move |event| {
            let rect = view.drawing.borrow_mut().as_mut().and_then(|drawing| {
                let index = choose(drawing, &event)?;
                select(drawing, index)
            });
            // Focusing calls this handler again, so the drawing must be free by now.
            if let Some(rect) = rect.filter(|_| moves_focus) {
                event.prevent_default();
                let _ = rect.unchecked_ref::<SvgElement>().focus();
            }
        });
    }
}

/// Fills the list of details, or empties it.
pub(crate) fn describe(element: Option<&Element<Value>>) {
    let details = [
        ("text", element.and_then(Element::text)),
        ("id", element.and_then(Element::id)),
        ("class", element.and_then(Element::class)),
        ("bounds", element.map(|it| ["[", &dom::join(&it.bounds.edges(), ", "), "]"].concat())),
    ];
    for (id, text) in &details {
        dom::set_text(id, text.as_deref().unwrap_or(""));
    }
}

fn select(drawing: &mut Drawing, index: usize) -> Option<web_sys::Element> {
    let (element, rect) = (drawing.scene.elements.get(index)?, drawing.rects.get(index)?);
    let previous = drawing.current.replace(index);
    if previous != Some(index) {
        // Tab returns to the current box, which is the first until another is chosen.
        let previous = drawing.rects.get(previous.unwrap_or(0))?;
        dom::set(previous, "tabindex", -1.0);
        dom::set(previous, "aria-current", "false");
        dom::set(rect, "tabindex", 0.0);
        dom::set(rect, "aria-current", "true");
        dom::set(rect, "aria-labelledby", "details");
        describe(Some(element));
    }
    Some(rect.clone())
}

/// Not the event's target: a large box drawn late would hide every small one beneath it.
fn under_pointer(drawing: &Drawing, event: &Event) -> Option<usize> {
    let event: &MouseEvent = event.unchecked_ref();
    let frame = dom::by_id("screen").get_bounding_client_rect();
    let x = (f64::from(event.client_x()) - frame.left()) / frame.width();
    let y = (f64::from(event.client_y()) - frame.top()) / frame.height();
    let screen = drawing.screen();
    let is_on_screen = (0.0..=1.0).contains(&x) && (0.0..=1.0).contains(&y);
    drawing.scene.element_at(x * screen.width, y * screen.height).filter(|_| is_on_screen)
}

fn focused(drawing: &Drawing, event: &Event) -> Option<usize> {
    let target: web_sys::Element = event.target()?.unchecked_into();
    drawing.rects.iter().position(|rect| *rect == target)
}

fn after_key(drawing: &Drawing, event: &Event) -> Option<usize> {
    let from = focused(drawing, event)?;
    let last = drawing.rects.len() - 1;
    match event.unchecked_ref::<KeyboardEvent>().key().as_str() {
        "ArrowDown" | "ArrowRight" => Some(last.min(from + 1)),
        "ArrowUp" | "ArrowLeft" => Some(from.saturating_sub(1)),
        "Home" => Some(0),
        "End" => Some(last),
        _ => None,
    }
}
