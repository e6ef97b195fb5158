//! The conversation with the host. Besides replies, the App sends three methods and no others.

use alloc::rc::Rc;
use core::cell::Cell;

use js_sys::Math;
use porthole_observe_scene::Json;
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, ResizeObserver, Window};

use crate::dom;
use crate::value::{Value, record};
use crate::view::View;

const PROTOCOL_VERSION: &str = "2026-01-26";
const INITIALIZE_ID: f64 = 1.0;
const METHOD_NOT_FOUND: f64 = -32601.0;

/// All that the App ever asks or tells.
enum Method {
    Initialize,
    Initialized,
    SizeChanged,
}

struct Link {
    view: Rc<View>,
    is_initialized: Cell<bool>,
    reported_size: Cell<[f64; 2]>,
}

/// Opens the handshake, and from then on hands the host's messages to `view`.
pub(crate) fn connect(view: Rc<View>) {
    let link = Link { view, is_initialized: Cell::new(false), reported_size: Cell::new([-1.0; 2]) };
    let link = Rc::new(link);
    let observed = Rc::clone(&link);
    let observer = ResizeObserver::new(&dom::callback(move |_| observed.report_size()));
    observer.ok().unwrap_throw().observe(&dom::by_id("page"));
    dom::listen(&dom::window(), "message", move |event| {
        let event: MessageEvent = event.unchecked_into();
        let is_from_parent =
            event.source().zip(parent()).is_some_and(|(source, parent)| source == **parent);
        let message = Value(event.data());
        if is_from_parent && message.has("jsonrpc", "2.0") {
            link.receive(&message);
            // Browsers pause observers in a frame that is off screen.
            link.report_size();
        }
    });
    let (name, version) = ("porthole-observe".into(), env!("CARGO_PKG_VERSION").into());
    let params = record(&[
        ("appInfo", &record(&[("name", &name), ("version", &version)])),
        ("appCapabilities", &record(&[])),
        ("protocolVersion", &PROTOCOL_VERSION.into()),
    ]);
    send(Method::Initialize, &params);
}

impl Link {
    fn receive(&self, message: &Value) {
        let Self { view, is_initialized, .. } = self;
        let params = message.field("params").unwrap_or(Value(JsValue::UNDEFINED));
        match (message.field("method"), message.field("id")) {
            (Some(method), Some(id)) => answer(&method, &id.0),
            (Some(method), None) if method.is("ui/notifications/tool-result") => view.show(&params),
            (Some(method), None) if method.is("ui/notifications/tool-cancelled") => {
                view.clear("The call was cancelled.");
            }
            (Some(method), None) if method.is("ui/notifications/host-context-changed") => {
                view.follow(&params);
            }
            (None, Some(id))
                if id.number() == Some(INITIALIZE_ID) && !is_initialized.replace(true) =>
            {
                let Some(result) = message.field("result") else {
                    is_initialized.set(false);
                    return view.clear("The host refused to start this App.");
                };
                if let Some(context) = result.field("hostContext") {
                    view.follow(&context);
                }
                send(Method::Initialized, &record(&[]));
            }
            _ => {}
        }
    }

    fn report_size(&self) {
        let page = dom::by_id("page").get_bounding_client_rect();
        let size = [Math::ceil(page.width()), Math::ceil(page.height())];
        if self.is_initialized.get() && self.reported_size.replace(size) != size {
            let (width, height) = (size[0].into(), size[1].into());
            send(Method::SizeChanged, &record(&[("width", &width), ("height", &height)]));
        }
    }
}

fn answer(method: &Value, id: &JsValue) {
    let (key, value) = if method.is("ping") || method.is("ui/resource-teardown") {
        ("result", record(&[]))
    } else {
        let (code, message) = (METHOD_NOT_FOUND.into(), "Method not found".into());
        ("error", record(&[("code", &code), ("message", &message)]))
    };
    post(&record(&[("jsonrpc", &"2.0".into()), ("id", id), (key, &value)]));
}

fn send(method: Method, params: &JsValue) {
    let name = match method {
        Method::Initialize => "ui/initialize",
        Method::Initialized => "ui/notifications/initialized",
        Method::SizeChanged => "ui/notifications/size-changed",
    };
    let (version, name, id) = ("2.0".into(), name.into(), INITIALIZE_ID.into());
    let fields = [("jsonrpc", &version), ("method", &name), ("params", params), ("id", &id)];
    post(&record(if matches!(method, Method::Initialize) { &fields } else { &fields[..3] }));
}

fn post(message: &JsValue) {
    // A sandboxed frame cannot know its parent's origin. Nothing that it sends is private.
    if let Some(parent) = parent() {
        let _ = parent.post_message(message, "*");
    }
}

/// The host's window. A page opened on its own is its own parent, and has no host.
fn parent() -> Option<Window> {
    let window = dom::window();
    window.parent().ok().flatten().filter(|parent| *parent != window)
}
