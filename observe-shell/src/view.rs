//! Draws the latest result: one SVG, so that image and boxes share an origin and a scale.

use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

use js_sys::JsString;
use porthole_observe_scene::limits::MAX_ID_CHARS;
use porthole_observe_scene::{Action, Blank, ImageKind, Json, Scene, Screenshot, Size};
use wasm_bindgen::prelude::*;
use web_sys::{Element, HtmlImageElement};

use crate::value::Value;
use crate::{dom, inspector};

/// The drawing's height in CSS pixels, where the host leaves room for it.
const FULL_HEIGHT: f64 = 560.0;
const LEAST_HEIGHT: f64 = 160.0;
/// The page's padding and a line of status.
const MARGINS: f64 = 56.0;

/// The page.
pub(crate) struct View {
    /// What is on it, if anything is.
    pub(crate) drawing: RefCell<Option<Drawing>>,
    max_height: Cell<f64>,
    /// Loads each screenshot first, to learn its size. A new source abandons the last.
    loader: HtmlImageElement,
}

/// One result on the page.
pub(crate) struct Drawing {
    pub(crate) scene: Scene<Value>,
    /// The `rect` of each of the scene's elements.
    pub(crate) rects: Vec<Element>,
    /// The element whose details are shown.
    pub(crate) current: Option<usize>,
    picture: Picture,
}

enum Picture {
    Loading(JsString),
    Shown(Size),
    /// The sentence says why.
    Missing(String),
}

impl View {
    /// Takes over the elements of `index.html`.
    pub(crate) fn attach() -> Rc<Self> {
        let view = Rc::new(Self {
            drawing: RefCell::new(None),
            max_height: Cell::new(FULL_HEIGHT),
            loader: HtmlImageElement::new().ok().unwrap_throw(),
        });
        for event in ["load", "error"] {
            let this = Rc::clone(&view);
            dom::listen(&view.loader, event, move |_| this.finish_loading());
        }
        inspector::attach(&view);
        view
    }

    /// Replaces the drawing with that of a tool result.
    pub(crate) fn show(&self, result: &Value) {
        let scene = match Scene::of_result(result) {
            Ok(scene) => scene,
            Err(Blank(reason)) => return self.clear(&reason),
        };
        self.clear("");
        let picture = match Screenshot::of_result(result) {
            Screenshot::Found { kind, data } => Picture::Loading(self.load(kind, &data)),
            Screenshot::Missing(reason) => Picture::Missing(reason),
        };
        label_source(result.field("structuredContent"));
        let rects = draw_boxes(&scene);
        self.drawing.replace(Some(Drawing { scene, rects, current: None, picture }));
        self.lay_out();
    }

    /// Empties the drawing, and says why.
    pub(crate) fn clear(&self, reason: &str) {
        self.drawing.take();
        dom::set_text("picture", "");
        dom::set_text("boxes", "");
        label_source(None);
        inspector::describe(None);
        dom::set_text("status", reason);
        dom::set(&dom::by_id("page"), "data-state", "blank");
    }

    /// Applies the fields that a host context has.
    pub(crate) fn follow(&self, context: &Value) {
        if let Some(theme) = ["light", "dark"].into_iter().find(|name| context.has("theme", name)) {
            dom::set(&dom::by_id("root"), "data-theme", theme);
        }
        if let Some(room) = context.field("containerDimensions") {
            let limit = room.field("height").or_else(|| room.field("maxHeight"));
            let limit = limit.and_then(|limit| limit.number()).filter(|limit| limit.is_finite());
            let height = limit.map_or(FULL_HEIGHT, |limit| limit - MARGINS);
            self.max_height.set(height.clamp(LEAST_HEIGHT, FULL_HEIGHT));
            self.lay_out();
        }
    }

    fn load(&self, kind: ImageKind, data: &Value) -> JsString {
        let scheme = ["data:", kind.mime_type(), ";base64,"].concat();
        let url = JsString::from(scheme.as_str()).concat(&data.0);
        dom::set(&self.loader, "src", &url);
        url
    }

    fn finish_loading(&self) {
        if let Some(Drawing { picture, .. }) = &mut *self.drawing.borrow_mut()
            && let Picture::Loading(url) = picture
            && self.loader.complete()
        {
            let (width, height) = (self.loader.natural_width(), self.loader.natural_height());
            *picture = if width == 0 {
                Picture::Missing("The image was refused: it could not be decoded.".into())
            } else {
                draw_image(url);
                Picture::Shown(Size { width: width.into(), height: height.into() })
            };
        }
        self.lay_out();
    }

    /// Sets all that depends on the image's size or the host's room.
    fn lay_out(&self) {
        let Some(Drawing { scene, picture, .. }) = &*self.drawing.borrow() else { return };
        let (image, state, absence) = match picture {
            Picture::Loading(_) => (None, "loading", None),
            Picture::Shown(size) => (Some(*size), "drawn", None),
            Picture::Missing(reason) => (None, "drawn", Some(reason.as_str())),
        };
        let placement = scene.placement(image);
        let Size { width, height } = placement.screen;
        let screen = dom::by_id("screen");
        dom::set(&screen, "viewBox", dom::join(&[0.0, 0.0, width, height], " "));
        dom::set(&screen, "width", placement.width_within(self.max_height.get()));
        let matrix = ["matrix(", &dom::join(&placement.image_matrix, " "), ")"].concat();
        dom::set(&dom::by_id("picture"), "transform", matrix);
        dom::set(&dom::by_id("page"), "data-state", state);
        dom::set(&dom::by_id("page"), "data-shape", if width < height { "tall" } else { "wide" });

        let count = scene.elements.len();
        let mut status = dom::decimal(count as f64);
        status += if count == 1 { " element." } else { " elements." };
        let [cut, unreadable] = scene.notes();
        for note in [absence, cut, unreadable, placement.warning] {
            status += if note.is_some() { " " } else { "" };
            status += note.unwrap_or("");
        }
        dom::set_text("status", &status);
    }
}

impl Drawing {
    /// The space of the boxes.
    pub(crate) fn screen(&self) -> Size {
        let image = if let Picture::Shown(size) = self.picture { Some(size) } else { None };
        self.scene.placement(image).screen
    }
}

fn draw_boxes(scene: &Scene<Value>) -> Vec<Element> {
    let (boxes, template) = (dom::by_id("boxes"), dom::create("rect"));
    dom::set(&template, "tabindex", -1.0);
    let mut rects = Vec::new();
    for element in &scene.elements {
        let rect: Element = template.clone_node().ok().unwrap_throw().unchecked_into();
        for (name, value) in element.bounds.rect() {
            dom::set(&rect, name, value);
        }
        if element.offers(Action::Tap) {
            dom::set(&rect, "class", "tappable");
        }
        // The drawing is one stop for Tab. Arrow keys move within it.
        if rects.is_empty() {
            dom::set(&rect, "tabindex", 0.0);
        }
        dom::append(&boxes, &rect);
        rects.push(rect);
    }
    rects
}

fn draw_image(url: &JsString) {
    let image = dom::create("image");
    dom::set(&image, "width", 1.0);
    dom::set(&image, "height", 1.0);
    dom::set(&image, "preserveAspectRatio", "none");
    dom::set(&image, "href", url);
    dom::append(&dom::by_id("picture"), &image);
}

/// Names the device and the observation that are on the page.
fn label_source(payload: Option<Value>) {
    let read = |key| payload.as_ref().and_then(|it| it.text(key, MAX_ID_CHARS)).unwrap_or_default();
    let (page, device) = (dom::by_id("page"), read("deviceId"));
    dom::set_text("device", &device);
    dom::set(&page, "data-device-id", device);
    dom::set(&page, "data-observation-id", read("observationId"));
}
