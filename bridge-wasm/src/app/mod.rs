//! One tool call's App on the page. It outlives its slots and its Views.

mod card;
mod place;
mod running;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use js_sys::{Array, Date, Function, JsString};
use porthole_browser::{get, text};
use porthole_protocol::height::{Height, PAUSE_MS, Resize};
use wasm_bindgen::JsValue;
use web_sys::Element;

pub(crate) use self::card::Card;
pub(crate) use self::place::Place;
use self::running::State;
use crate::dialog::Dialog;
use crate::dom;
use crate::page::Page;
use crate::view::View;

pub(crate) struct App {
    pub(crate) key: String,
    pub(crate) session: String,
    pub(crate) page: Rc<Page>,
    this: Weak<Self>,
    call: RefCell<JsValue>,
    state: RefCell<State>,
    /// The title and the server's name, once the host has given them.
    names: RefCell<Option<(String, String)>>,
    /// The user's answers for this App's Views, as pairs for `view/open`.
    answers: RefCell<Array>,
    prompt: RefCell<Option<Dialog>>,
    wants_fresh_html: Cell<bool>,

    /// Holds the App's place in the chat, wherever its card is.
    seat: Element,
    /// What the seat shows while the card is elsewhere.
    away: Element,
    /// Made when first needed, since a chat may have hundreds of Apps.
    card: OnceCell<Card>,
    place: Cell<Place>,
    /// The side panel's slot, and the function that closes the panel.
    panel: RefCell<Option<(Element, Function)>>,
    /// What a fullscreen card has made inert.
    covered: RefCell<Vec<Element>>,
    /// Set once the user has taken the App out of a mode, after which its View cannot just go back.
    was_overruled: Cell<bool>,
    /// `None` while the seat is near the window, and else since when it is not, in milliseconds.
    far_since: Cell<Option<u64>>,

    /// As last measured, unless the card has moved since.
    size: Cell<Option<(u32, u32)>>,
    height: RefCell<Height>,
    height_timer: RefCell<Option<Timeout>>,
    _clicks: EventListener,
}

impl App {
    /// The attributes that name an element's App.
    pub(crate) const SLOT_KEY: &str = "data-porthole-slot";
    pub(crate) const SEAT_KEY: &str = "data-porthole-app";
    /// Starts the key of an App that the user opened, which has no place in the chat.
    pub(crate) const USER_KEY_PREFIX: &str = "user:";

    pub(crate) fn new(page: Rc<Page>, call: JsValue) -> Rc<Self> {
        let key = text(&call, "key");
        let seat = dom::create("div", "porthole");
        dom::attribute(&seat, Self::SEAT_KEY, &key);
        let away = dom::add(&seat, "div", "porthole-away", "");
        Rc::new_cyclic(|this: &Weak<Self>| {
            let app = this.clone();
            Self {
                session: text(&call, "session"),
                this: this.clone(),
                state: RefCell::default(),
                names: RefCell::default(),
                answers: RefCell::default(),
                prompt: RefCell::default(),
                wants_fresh_html: Cell::new(false),
                card: OnceCell::new(),
                place: Cell::new(Place::Chat),
                panel: RefCell::default(),
                covered: RefCell::default(),
                was_overruled: Cell::new(false),
                far_since: Cell::new(Some(Date::now() as u64)),
                height: RefCell::new(Height::new(
                    page.heights.recall([&key, &text(&call, "tool")]),
                )),
                size: Cell::new(None),
                height_timer: RefCell::default(),
                _clicks: EventListener::new(&away, "click", move |click| {
                    app.upgrade()
                        .filter(|_| dom::action_of(click).is_some())
                        .inspect(|app| app.move_for_user(Place::Chat));
                }),
                call: RefCell::new(call),
                key,
                page,
                seat,
                away,
            }
        })
    }

    /// Takes the call's newest state, and seats the App in `slot`.
    pub(crate) fn show(self: &Rc<Self>, slot: &Element, call: JsValue) {
        self.call.replace(call);
        if self.seat.parent_element().as_ref() != Some(slot) {
            self.seat_in(slot);
        }
        match self.view() {
            Some(view) => view.handle_call_changed(),
            None => self.start_if_wanted(),
        }
        if let Some(card) = self.card.get().filter(|_| self.is_logged()) {
            card.show_result(&text(&self.call(), "text"));
            card.draw(self);
        }
    }

    pub(crate) fn call(&self) -> JsValue {
        self.call.borrow().clone()
    }

    pub(crate) fn is_logged(&self) -> bool {
        get(&self.call(), "logged").is_truthy()
    }

    pub(crate) fn view(&self) -> Option<Rc<View>> {
        match &*self.state.borrow() {
            State::Live(view) => Some(view.clone()),
            _ => None,
        }
    }

    /// Its title and its server's name, from the tool's name until the host has given better.
    pub(crate) fn names(&self) -> (String, String) {
        self.names.borrow().clone().unwrap_or_else(|| {
            let parts = JsString::from(text(&self.call(), "tool")).split("__");
            (
                parts.slice(2, u32::MAX).join("__").into(),
                parts.get(1).as_string().unwrap_or_default(),
            )
        })
    }

    pub(crate) fn card(&self) -> &Card {
        self.card.get_or_init(|| {
            let card = Card::new(self.this.clone());
            card.show_result(&text(&self.call(), "text"));
            self.page.sizes.observe(&card.body);
            card
        })
    }

    /// Brings the seat, the card and the View up to date with the App's state.
    pub(crate) fn draw(&self) {
        self.draw_seat();
        if let Some(card) = self.card.get() {
            card.draw(self);
            dom::pixels(&card.element, "--porthole-height", self.height.borrow().current());
        }
        self.view().inspect(|view| view.sync_context());
    }

    /// The size of the View's frame. Asking the browser would make it lay out the whole page.
    pub(crate) fn size(&self) -> (u32, u32) {
        self.size.get().unwrap_or_else(|| self.measure())
    }

    /// The browser has laid the page out, and some frame's size has changed.
    pub(crate) fn handle_resize(&self) {
        if self.is_running() && self.size.get() != Some(self.measure()) {
            self.size.set(Some(self.measure()));
            dom::pixels(
                &self.card().element,
                "--porthole-width",
                self.card().element.client_width() as u32 + 2,
            );
            self.view().inspect(|view| view.sync_context());
        }
    }

    fn measure(&self) -> (u32, u32) {
        (self.card().body.client_width() as u32, self.card().body.client_height() as u32)
    }

    /// The View reported its content's height, which only an inline frame follows.
    pub(crate) fn handle_height(self: &Rc<Self>, reported: f64) {
        if self.place() == Place::Chat {
            let resize = self.height.borrow_mut().handle_report(reported, Date::now());
            self.resize(resize);
        }
    }

    fn resize(self: &Rc<Self>, resize: Resize) {
        if resize == Resize::No {
            return;
        }
        dom::pixels(&self.card().element, "--porthole-height", self.height.borrow().current());
        let app = self.this.clone();
        self.height_timer.replace(Some(Timeout::new(PAUSE_MS, move || {
            let Some(app) = app.upgrade() else { return };
            if resize == Resize::Later {
                let resize = app.height.borrow_mut().handle_pause(Date::now());
                return app.resize(resize);
            }
            app.page
                .heights
                .remember([&app.key, &text(&app.call(), "tool")], app.height.borrow().current());
        })));
    }
}
