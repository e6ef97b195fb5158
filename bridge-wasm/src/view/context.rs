//! The host context: what a View is told of the page around it.

use js_sys::{Array, Intl, JSON, Object};
use porthole_browser::{get, notification, object, set, text};
use porthole_protocol::api::DisplayMode;
use porthole_protocol::height::MAX_HEIGHT;
use porthole_protocol::methods::PROXY_SCHEME;
use wasm_bindgen::{JsCast, JsValue};

use super::View;
use crate::app::{App, Place};
use crate::{dom, theme};

/// The radius of the card's corners. Views replace their own padding with the insets.
const INSET: u32 = 12;

thread_local! {
    /// The first use of `Intl` costs tens of milliseconds.
    static TIME_ZONE: JsValue = get(&Intl::DateTimeFormat::default().resolved_options(), "timeZone");
}

impl View {
    /// The whole context, for the handshake.
    pub(super) fn first_context(&self) -> JsValue {
        let Some(app) = self.app.upgrade() else { return object! {} };
        let live = self.live_context(&app);
        self.told.replace(live.clone());
        let is_desktop = !dom::window().origin().starts_with("http");
        let fixed = object! {
            "toolInfo": Some(get(&self.opened, "toolInfo")).filter(JsValue::is_object),
            "availableDisplayModes": DisplayMode::ALL.iter().map(|mode| JsValue::from(mode.name())).collect::<Array>(),
            "timeZone": TIME_ZONE.with(Clone::clone),
            "userAgent": concat!("porthole/", env!("CARGO_PKG_VERSION")),
            "platform": if is_desktop { "desktop" } else { "web" },
            "deviceCapabilities": object! { "touch": theme::matches("(any-pointer: coarse)"), "hover": theme::matches("(hover)") },
            "safeAreaInsets": object! { "top": INSET, "right": INSET, "bottom": INSET, "left": INSET },
        };
        Object::assign(fixed.unchecked_ref::<Object>(), live.unchecked_ref()).into()
    }

    /// Tells the frames and a ready View whatever has changed.
    pub(crate) fn sync_context(&self) {
        let (Some(app), Some(frames)) = (self.app.upgrade(), self.frames()) else { return };
        let scheme = self.page.theme.look().scheme;
        if frames.set_scheme(scheme) {
            self.post_to_proxy(&notification(PROXY_SCHEME, object! { "scheme": scheme }));
        }
        if !self.lifecycle.borrow().is_ready() {
            return;
        }
        let now = self.live_context(&app);
        let (before, changes) = (self.told.replace(now.clone()), object! {});
        for key in
            Object::keys(now.unchecked_ref::<Object>()).iter().filter_map(|key| key.as_string())
        {
            let (old, new) = (get(&before, &key), get(&now, &key));
            if JSON::stringify(&old).ok() != JSON::stringify(&new).ok() {
                set(&changes, &key, &new);
            }
        }
        if Object::keys(changes.unchecked_ref::<Object>()).length() > 0 {
            self.post(&notification("ui/notifications/host-context-changed", changes));
        }
    }

    /// The members that can change. A View merges only at the top, so each one is whole.
    fn live_context(&self, app: &App) -> JsValue {
        let look = self.page.theme.look();
        let (width, height) = app.size();
        let dimensions = match app.place() {
            Place::Chat => object! { "width": width, "maxHeight": MAX_HEIGHT },
            _ => object! { "width": width, "height": height },
        };
        let language = Some(text(&dom::root(), "lang")).filter(|language| !language.is_empty());
        object! {
            "theme": look.scheme,
            "styles": object! { "variables": look.variables },
            "locale": language.unwrap_or_else(|| text(&get(&dom::window(), "navigator"), "language")),
            "displayMode": app.place().mode().name(),
            "containerDimensions": dimensions,
        }
    }
}
