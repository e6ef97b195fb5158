//! Where an App's card is: in the chat, the side panel, the whole window or a corner.

use std::rc::Rc;

use js_sys::{Date, Function};
use porthole_browser::get;
use porthole_protocol::api::DisplayMode;
use wasm_bindgen::JsValue;
use web_sys::Element;

use super::App;
use crate::dom::{self, tr};
use crate::page::Page;

/// The card's bar and borders in `style.css`.
const CARD_EDGES: u32 = 34;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Chat,
    Dock,
    Fullscreen,
    Pip,
}

impl Place {
    pub(super) const ALL: [Self; 4] = [Self::Chat, Self::Dock, Self::Pip, Self::Fullscreen];

    pub(crate) fn from_action(action: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|place| place.action() == action)
    }

    /// Where an App goes that is opened from outside the chat.
    pub(crate) fn beside_chat(page: &Page) -> Self {
        if page.hook("dock").is_some() { Self::Dock } else { Self::Pip }
    }

    pub(super) fn action(self) -> &'static str {
        if self == Self::Dock { "dock" } else { self.mode().name() }
    }

    /// The specification has no mode for a side panel, so a docked View is an inline one of fixed size.
    pub(crate) fn mode(self) -> DisplayMode {
        match self {
            Self::Chat | Self::Dock => DisplayMode::Inline,
            Self::Fullscreen => DisplayMode::Fullscreen,
            Self::Pip => DisplayMode::Pip,
        }
    }
}

impl App {
    pub(crate) fn place(&self) -> Place {
        self.place.get()
    }

    pub(crate) fn is_in_chat(&self) -> bool {
        self.seat.is_connected()
    }

    pub(crate) fn set_near(&self, is_near: bool) {
        self.far_since.set(if is_near {
            None
        } else {
            self.far_since.get().or(Some(Date::now() as u64))
        });
    }

    /// Since when the App is off screen, if it is.
    pub(crate) fn unseen_since(&self) -> Option<u64> {
        self.far_since.get().filter(|_| self.place() == Place::Chat)
    }

    pub(crate) fn locate(&self) {
        self.seat.scroll_into_view();
        self.card.get().inspect(|card| card.focus());
    }

    pub(crate) fn dock(self: &Rc<Self>, slot: Element, close: Function) {
        dom::attribute(&slot, Self::SLOT_KEY, &self.key);
        let earlier = self.panel.replace(Some((slot.clone(), close)));
        self.place.set(Place::Dock);
        self.uncover_page();
        self.arrange();
        // A panel's address changes once the call has a result, so docking again can open a second.
        if let Some((_, close)) = earlier.filter(|(other, _)| *other != slot) {
            let _ = close.call0(&JsValue::NULL);
        }
        self.start_if_wanted();
    }

    /// `slot` is about to leave the document.
    pub(crate) fn release(self: &Rc<Self>, slot: &Element) {
        let was_panel = self.panel.borrow_mut().take_if(|(panel, _)| panel == slot).is_some();
        self.evacuate(slot);
        if was_panel && self.place() == Place::Dock {
            return self.move_to(Place::Chat);
        }
        if self.seat.parent_element().as_ref() == Some(slot) {
            self.page.visibility.unobserve(&self.seat);
            self.seat.remove();
            self.set_near(false);
        }
        self.arrange();
        self.view().inspect(|view| view.leave_if_never_run());
    }

    /// Whether the user or the View may choose this place.
    pub(crate) fn can_move_to(&self, place: Place) -> bool {
        match place {
            Place::Chat => true,
            Place::Dock => self.page.hook("dock").is_some(),
            _ => self.view().is_none_or(|view| view.supports(place.mode())),
        }
    }

    pub(crate) fn move_for_user(self: &Rc<Self>, place: Place) {
        if self.can_move_to(place) {
            self.was_overruled
                .set(self.was_overruled.get() || self.place().mode() != DisplayMode::Inline);
            self.move_to(place);
            self.card().focus();
        }
    }

    /// A View that the user took out of a mode gets it back only while the user is at work in it.
    pub(crate) fn move_for_view(self: &Rc<Self>, mode: DisplayMode, has_focus: bool) {
        let Some(place) = Place::from_action(mode.name()).filter(|_| mode != self.place().mode())
        else {
            return;
        };
        let is_in_use = has_focus
            && get(&get(&get(&dom::window(), "navigator"), "userActivation"), "isActive")
                .is_truthy();
        let is_shown = self.is_in_chat() || self.place() != Place::Chat;
        let is_welcome = (is_in_use || !self.was_overruled.get()) && !page_has_dialog();
        if place == Place::Chat {
            self.move_to(self.home());
        } else if self.can_move_to(place) && is_shown && is_welcome {
            self.move_to(place);
        }
    }

    pub(crate) fn leave_fullscreen(self: &Rc<Self>) {
        if self.place() == Place::Fullscreen {
            self.move_for_user(self.home());
        }
    }

    /// Where the App returns to from fullscreen.
    fn home(&self) -> Place {
        if self.panel.borrow().is_some() || self.is_users() {
            Place::beside_chat(&self.page)
        } else {
            Place::Chat
        }
    }

    pub(super) fn is_users(&self) -> bool {
        self.key.starts_with(Self::USER_KEY_PREFIX)
    }

    pub(super) fn move_to(self: &Rc<Self>, place: Place) {
        if place.mode() != DisplayMode::Inline {
            let occupant = self
                .page
                .apps()
                .into_iter()
                .find(|other| other.place() == place && other.key != self.key);
            occupant.inspect(|other| other.move_to(Place::Chat));
        }
        self.place.set(place);
        self.uncover_page();
        self.card();
        self.arrange();
        match place {
            Place::Dock => {
                let (call, (title, _)) = (self.call(), self.names());
                self.page.hook("dock").map(|dock| dock.call2(&JsValue::NULL, &call, &title.into()));
            }
            Place::Fullscreen => self.cover_page(),
            Place::Chat | Place::Pip => {}
        }
        if place == Place::Chat && self.is_users() {
            return self.remove();
        }
        self.start_if_wanted();
    }

    /// Puts the card where the App's place says, or out of sight while that place has no slot.
    pub(super) fn arrange(self: &Rc<Self>) {
        let Some(card) = self.card.get() else { return self.draw() };
        let parent = card.element.parent_element();
        let target = match self.place() {
            Place::Chat => Some(self.seat.clone()).filter(|seat| seat.is_connected()),
            Place::Dock => self.panel.borrow().as_ref().map(|(slot, _)| slot.clone()),
            // Being fixed is enough, but only the layer outlasts a switch of session.
            _ if !dom::can_move() && card.element.is_connected() => parent.clone(),
            Place::Fullscreen | Place::Pip => Some(self.page.layer.clone()),
        };
        dom::attribute(
            &card.element,
            "data-place",
            if target.is_some() { self.place().action() } else { "parked" },
        );
        self.size.set(None);
        let target = target.unwrap_or_else(|| self.page.layer.clone());
        if parent.as_ref() != Some(&target) && !dom::move_alive(&target, &card.element) {
            if self.has_frames() {
                // The View has its last word first, and the App is arranged again after it.
                return self.view().map_or((), |_| self.suspend());
            }
            dom::append(&target, &card.element);
        }
        if matches!(self.place(), Place::Chat | Place::Pip) {
            self.close_panel();
        }
        self.draw();
    }

    pub(super) fn seat_in(self: &Rc<Self>, slot: &Element) {
        self.evacuate(&self.seat);
        dom::attribute(slot, Self::SLOT_KEY, &self.key);
        dom::append(slot, &self.seat);
        self.page.visibility.unobserve(&self.seat);
        self.page.visibility.observe(&self.seat);
        self.arrange();
    }

    pub(super) fn draw_seat(&self) {
        let words = match self.place() {
            Place::Dock => tr("is in the side panel", "已在侧边栏中打开"),
            Place::Pip => tr("is floating", "已在浮窗中打开"),
            Place::Chat | Place::Fullscreen => "",
        };
        let holds_place =
            words.is_empty() && (self.card.get().is_none() || self.place() == Place::Fullscreen);
        dom::pixels(
            &self.seat,
            "min-height",
            if holds_place { self.height.borrow().current() + CARD_EDGES } else { 0 },
        );
        dom::flag(&self.away, "hidden", words.is_empty());
        if words.is_empty() {
            return dom::clear(&self.away);
        }
        // A click is lost if its button is replaced while it is down.
        let (note, button) = ([&self.names().0, " ", words].concat(), tr("Show here", "在此显示"));
        if self.away.text_content() != Some([&note, button].concat()) {
            dom::clear(&self.away);
            dom::add(&self.away, "span", "porthole-note", &note);
            dom::add_button(&self.away, "", "inline", button);
        }
    }

    /// Takes the card out of an element that is about to be moved or removed.
    fn evacuate(&self, doomed: &Element) {
        let Some(card) = self.card.get().filter(|card| doomed.contains(Some(&card.element))) else {
            return;
        };
        if !dom::move_alive(&self.page.layer, &card.element) {
            self.abandon_view();
            dom::append(&self.page.layer, &card.element);
        }
    }

    /// A panel that still holds the card stays, since it would take the frames with it.
    fn close_panel(&self) {
        let is_vacated = |(slot, _): &mut (Element, Function)| {
            self.card.get().is_none_or(|card| !slot.contains(Some(&card.element)))
        };
        let vacated = self.panel.borrow_mut().take_if(is_vacated);
        vacated.map(|(_, close)| close.call0(&JsValue::NULL));
    }

    /// Keeps the keyboard out of what a fullscreen card hides.
    fn cover_page(&self) {
        let mut next = dom::document().body().and_then(|body| body.first_element_child());
        while let Some(element) = next {
            next = element.next_element_sibling();
            let is_ours =
                element == self.page.layer || element.contains(Some(&self.card().element));
            if !is_ours && !element.has_attribute("inert") {
                dom::flag(&element, "inert", true);
                self.covered.borrow_mut().push(element);
            }
        }
    }

    pub(super) fn uncover_page(&self) {
        self.covered.take().iter().for_each(|element| dom::flag(element, "inert", false));
    }
}

/// Fullscreen would hide such a dialog, or make it inert.
fn page_has_dialog() -> bool {
    dom::document().query_selector("[aria-modal=true]").is_ok_and(|dialog| dialog.is_some())
}
