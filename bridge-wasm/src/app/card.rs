//! The slim frame around a View: its bar, its drawers and its notice.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use gloo_events::EventListener;
use js_sys::Array;
use porthole_browser::{get, list, text};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, Event};

use super::{App, Place};
use crate::dom::{self, add, attribute, flag, tr};

const MAX_LOG_LINES: u32 = 200;

/// Each button's action and icon.
const BUTTONS: [(&str, &str); 8] = [
    ("context", "M2.5 3.5h11v7.5h-6l-3 2.5v-2.5h-2z"),
    ("result", "M3 4h10M3 8h10M3 12h6"),
    ("log", "M3 4.5l3.5 3.5-3.5 3.5M8.5 12h4.5"),
    ("reload", "M13 8a5 5 0 11-1.7-3.75M12 2v3h-3"),
    ("dock", "M2.5 3h11v10h-11zM9.5 3v10"),
    ("pip", "M2.5 3h11v10h-11zM8 8h3.5v3h-3.5z"),
    ("fullscreen", "M3 6.5v-3.5h3.5M13 6.5v-3.5h-3.5M3 9.5v3.5h3.5M13 9.5v3.5h-3.5"),
    ("inline", "M4 4l8 8M12 4l-8 8"),
];

pub(crate) struct Card {
    pub(super) element: Element,
    /// Holds the frames.
    pub(crate) body: Element,
    title: Element,
    server: Element,
    buttons: [Element; 8],
    notice: Element,
    reason: Element,
    /// Kept between drawings, since a click is lost if its button is replaced while it is down.
    retry: Element,
    drawer: Element,
    /// The drawer's three texts, in the order of the first three buttons.
    panes: [Element; 3],
    clear_context: Element,
    /// Which of them is open.
    open: Cell<Option<usize>>,
    _clicks: EventListener,
    _dragging: [EventListener; 2],
}

const CONTEXT: usize = 0;
const RESULT: usize = 1;
const LOG: usize = 2;

impl Card {
    pub(super) fn new(app: Weak<App>) -> Self {
        let element = dom::create("div", "porthole porthole-card");
        attribute(&element, "role", "group");
        let bar = add(&element, "div", "porthole-bar", "");
        let (title, server) =
            (add(&bar, "span", "porthole-title", ""), add(&bar, "span", "porthole-note", ""));
        let buttons = BUTTONS.map(|(action, icon)| {
            let button = dom::add_button(&bar, "porthole-tool", action, "");
            dom::add_icon(&button, icon);
            button
        });
        let drawer = add(&element, "div", "porthole-drawer", "");
        let panes = [(); 3].map(|()| add(&drawer, "pre", "", ""));
        let clear_context = dom::add_button(&drawer, "", "clear", "");
        let notice = add(&element, "div", "porthole-drawer", "");
        attribute(&notice, "role", "status");
        let reason = add(&notice, "div", "", "");
        let retry = dom::add_button(&notice, "", "reload", "");
        let body = add(&element, "div", "porthole-body", "");
        let clicks = EventListener::new(&element, "click", move |click| {
            if let (Some(app), Some(action)) = (app.upgrade(), dom::action_of(click)) {
                app.card().act(&app, &action);
            }
        });
        Self {
            _dragging: drag_by(&bar, &element),
            element,
            body,
            title,
            server,
            buttons,
            notice,
            reason,
            retry,
            drawer,
            panes,
            clear_context,
            open: Cell::new(None),
            _clicks: clicks,
        }
    }

    pub(super) fn draw(&self, app: &App) {
        let (title, server) = app.names();
        attribute(&self.element, "aria-label", &[tr("App ", "应用 "), &title].concat());
        self.title.set_text_content(Some(&title));
        self.server.set_text_content(Some(&server));

        let notice = app.notice();
        let open = self
            .open
            .get()
            .or(notice.as_ref().map(|_| RESULT))
            .filter(|&pane| pane == LOG || self.panes[pane].has_child_nodes());
        for (at, (button, (action, _))) in self.buttons.iter().zip(BUTTONS).enumerate() {
            attribute(button, "aria-label", label(app, action));
            attribute(button, "title", label(app, action));
            let is_offered = match Place::from_action(action) {
                Some(Place::Chat) => app.place() != Place::Chat,
                Some(place) => place != app.place() && app.can_move_to(place) && !app.is_stopped(),
                None => at >= LOG || self.panes[at].has_child_nodes(),
            };
            flag(button, "hidden", !is_offered);
            if let Some(pane) = self.panes.get(at) {
                attribute(button, "aria-expanded", if open == Some(at) { "true" } else { "false" });
                flag(pane, "hidden", open != Some(at));
            }
        }
        flag(&self.drawer, "hidden", open.is_none());
        flag(&self.clear_context, "hidden", open != Some(CONTEXT));
        self.clear_context.set_text_content(Some(tr("Clear", "清除")));

        flag(&self.body, "hidden", app.is_stopped());
        flag(&self.notice, "hidden", notice.is_none());
        let (words, button) = notice.unwrap_or_default();
        dom::set_text(&self.reason, &words);
        dom::set_text(&self.retry, button);
    }

    /// Starts the log afresh with what this View may reach, and what it declared in vain.
    pub(super) fn describe(&self, opened: &JsValue) {
        flag(&self.element, "data-bare", get(opened, "border").is_falsy());
        self.show_context(&text(opened, "context"));
        dom::clear(&self.panes[LOG]);
        let domains = String::from(get(opened, "domains").unchecked_ref::<Array>().join(" "));
        if domains.is_empty() {
            self.log(tr("This App has no network access.", "此应用无法访问网络。"));
        } else {
            self.warn(&[tr("This App may reach: ", "此应用可以访问："), &domains].concat());
        }
        self.log(&["CSP: ", &text(opened, "csp")].concat());
        for dropped in list(opened, "dropped") {
            let heading = tr("Dropped from the CSP: ", "已从 CSP 中移除：");
            let why = explain_refusal(&text(&dropped, "refusal"));
            self.warn(&[heading, &text(&dropped, "entry"), " (", why, ")"].concat());
        }
    }

    pub(super) fn show_result(&self, text: &str) {
        dom::set_text(&self.panes[RESULT], text);
    }

    pub(crate) fn show_context(&self, text: &str) {
        self.panes[CONTEXT].set_text_content(Some(text));
    }

    pub(crate) fn log(&self, line: &str) {
        let log = &self.panes[LOG];
        add(log, "div", "", line);
        if log.child_element_count() > MAX_LOG_LINES {
            log.first_element_child().inspect(|oldest| oldest.remove());
        }
    }

    /// Logs, and marks the log's button until the user has looked.
    pub(crate) fn warn(&self, line: &str) {
        self.log(line);
        flag(&self.buttons[LOG], "data-alert", true);
    }

    /// Gives the keyboard to the last button, which leaves the mode that the card is in.
    pub(super) fn focus(&self) {
        self.buttons
            .iter()
            .rfind(|button| !button.has_attribute("hidden"))
            .inspect(|button| dom::focus(button));
    }

    fn act(&self, app: &Rc<App>, action: &str) {
        match (action, Place::from_action(action)) {
            (_, Some(Place::Chat)) if app.place() == Place::Fullscreen => app.leave_fullscreen(),
            (_, Some(place)) => app.move_for_user(place),
            ("reload", _) => app.reload(),
            ("clear", _) => drop(app.view().inspect(|view| view.clear_context())),
            _ => {
                let pane = BUTTONS.iter().position(|(other, _)| *other == action);
                self.open.set(pane.filter(|_| pane != self.open.get()));
                if pane == Some(LOG) {
                    flag(&self.buttons[LOG], "data-alert", false);
                }
                self.draw(app);
            }
        }
    }
}

/// Lets the user drag a floating card off whatever it covers. `style.css` keeps it in the window.
fn drag_by(bar: &Element, card: &Element) -> [EventListener; 2] {
    let number = |event: &Event, name| get(event, name).as_f64().unwrap_or_default() as i32;
    let grip = Rc::new(Cell::new((0, 0)));
    let pressed = (bar.clone(), card.clone(), grip.clone());
    let moved = (bar.clone(), card.clone());
    [
        EventListener::new(bar, "pointerdown", move |event| {
            let (bar, card, grip) = &pressed;
            let is_floating = card.get_attribute("data-place").is_some_and(|place| place == "pip");
            if is_floating && dom::action_of(event).is_none() {
                let corner = card.get_bounding_client_rect();
                let (left, top) = (corner.left() as i32, corner.top() as i32);
                grip.set((number(event, "clientX") - left, number(event, "clientY") - top));
                let _ = bar.set_pointer_capture(number(event, "pointerId"));
            }
        }),
        EventListener::new(bar, "pointermove", move |event| {
            let ((bar, card), (x, y)) = (&moved, grip.get());
            if bar.has_pointer_capture(number(event, "pointerId")) {
                dom::pixels(card, "--porthole-x", (number(event, "clientX") - x).max(0) as u32);
                dom::pixels(card, "--porthole-y", (number(event, "clientY") - y).max(0) as u32);
            }
        }),
    ]
}

fn explain_refusal(refusal: &str) -> &'static str {
    match refusal {
        "tooWide" => tr("it would allow every host", "会放行所有主机"),
        "reserved" => tr(
            "it would reach dsh, Porthole or another server",
            "会访问到 dsh、Porthole 或其他服务器",
        ),
        "private" => tr("private addresses were not allowed", "未获准访问内网地址"),
        _ => tr("it is not an http, https, ws or wss origin", "不是 http、https、ws 或 wss 源"),
    }
}

fn label(app: &App, action: &str) -> &'static str {
    match action {
        "context" => tr("What this App told the model", "此应用提供给模型的内容"),
        "result" => tr("Text result", "文本结果"),
        "log" => tr("Log", "日志"),
        "reload" => tr("Reload", "重新加载"),
        "dock" => tr("Move to the side panel", "移到侧边栏"),
        "pip" => tr("Picture-in-picture", "画中画"),
        "fullscreen" => tr("Fullscreen", "全屏"),
        _ if app.place() == Place::Fullscreen => tr("Leave fullscreen", "退出全屏"),
        _ if app.is_users() => tr("Close", "关闭"),
        _ => tr("Back to the chat", "回到对话"),
    }
}
