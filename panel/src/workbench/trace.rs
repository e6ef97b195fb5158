//! The messages between the View and the host, with their timings.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::rc::Rc;

use gloo_timers::callback::Timeout;
use js_sys::{JSON, Reflect};
use sycamore::prelude::*;
use sycamore::web::tags;
use wasm_bindgen::prelude::*;

use crate::language::t;
use crate::widgets::{block, button, hint, list, listing, text_input, when};

/// Past this many messages, open requests or blocked addresses, the trace keeps no more.
const MAX_ENTRIES: usize = 500;
/// How much of one message is kept.
const MAX_MESSAGE_CHARS: u32 = 20_000;
/// A chatty View costs one redraw in this time, not one a message.
const REDRAW_MS: u32 = 50;

#[derive(Clone, Copy)]
pub(super) struct Trace(Signal<Log>);

#[derive(Default)]
struct Log {
    started_at: f64,
    count: u64,
    entries: VecDeque<Rc<Entry>>,
    /// The method and time of each open request, by its sender and id.
    waiting: HashMap<(bool, String), (String, f64)>,
    blocked: BTreeSet<(String, String)>,
    /// How often the View has been answered about a message or its model context.
    model_updates: u64,
    /// The one that the View was last told of.
    display_mode: Option<String>,
    redraw: Option<Timeout>,
    is_stale: bool,
}

struct Entry {
    number: u64,
    at_ms: f64,
    from_view: bool,
    label: String,
    /// For an answer, the time since its request.
    took_ms: Option<f64>,
    failed: bool,
    text: String,
}

/// An entry never changes.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Trace {
    pub(super) fn new() -> Self {
        Self(create_signal(Log::default()))
    }

    /// Forgets everything, and counts time from now.
    pub(super) fn restart(self) {
        self.0.update(|log| *log = Log { started_at: now(), count: log.count, ..Log::default() });
    }

    pub(super) fn record(self, from_view: bool, message: &JsValue) {
        self.0.update_silent(|log| {
            log.add(from_view, message);
            if !std::mem::replace(&mut log.is_stale, true) {
                let redraw = move || self.0.update(|log| log.is_stale = false);
                log.redraw = Some(Timeout::new(REDRAW_MS, redraw));
            }
        });
    }

    /// Each directive and address that the browser has reported as blocked.
    pub(super) fn blocked(self) -> Vec<(String, String)> {
        self.0.with(|log| log.blocked.iter().cloned().collect())
    }

    pub(super) fn forget_blocked(self) {
        self.0.update(|log| log.blocked.clear());
    }

    pub(super) fn model_updates(self) -> u64 {
        self.0.with(|log| log.model_updates)
    }

    pub(super) fn is_in_mode(self, mode: &str) -> bool {
        self.0.with(|log| log.display_mode.as_deref() == Some(mode))
    }

    pub(super) fn view(self) -> View {
        let filter = create_signal(String::new());
        let shown = move || {
            let wanted = filter.get_clone();
            let matches = |it: &&Rc<Entry>| it.label.contains(&wanted) || it.text.contains(&wanted);
            self.0.with(|log| log.entries.iter().filter(matches).cloned().collect::<Vec<_>>())
        };
        let label = t("Filter messages", "筛选消息");
        let input =
            text_input(filter).r#type("search").attr("aria-label", label).placeholder(label);
        let clear = button(t("Clear", "清空"), move || self.0.update(|log| log.entries.clear()));
        let none = t(
            "Messages from (→) and to (←) the App appear here.",
            "应用发出（→）和收到（←）的消息会显示在这里。",
        );
        let entries = list(shown, |entry| entry.number.to_string(), |entry| row(entry.get_clone()));
        let is_empty = move || self.0.with(|log| log.entries.is_empty());
        let heading = || {
            let since = t("Since the run began", "自运行开始");
            let time = tags::span().class("at").title(since).children(t("Time", "时间"));
            block("columns", (time, t("Message", "消息")))
        };
        View::from((
            block("spread", (input, clear)),
            when(is_empty, move || hint(none)),
            when(move || !is_empty(), heading),
            block("trace", tags::div().children(entries)),
        ))
    }
}

impl Log {
    fn add(&mut self, from_view: bool, message: &JsValue) {
        let at = now();
        let (params, id) = (get(message, "params"), get(message, "id"));
        let id = (!id.is_undefined()).then(|| text_of(&id));
        let (label, took_ms) = match (get(message, "method").as_string(), id) {
            (Some(method), id) => {
                let text = |name| get(&params, name).as_string().unwrap_or_default();
                if method == "porthole/blocked" && self.blocked.len() < MAX_ENTRIES {
                    self.blocked.insert((text("directive"), text("url")));
                }
                let label = [method, text("name"), text("uri")].join(" ").trim().to_owned();
                if let Some(id) = id.filter(|_| self.waiting.len() < MAX_ENTRIES) {
                    self.waiting.insert((from_view, id), (label.clone(), at));
                }
                (label, None)
            }
            (None, id) => match id.and_then(|id| self.waiting.remove(&(!from_view, id))) {
                Some((label, asked_at)) => (label, Some(at - asked_at)),
                None => ("?".to_owned(), None),
            },
        };
        if took_ms.is_some() && matches!(label.as_str(), "ui/message" | "ui/update-model-context") {
            self.model_updates += 1;
        }
        let context = match label.as_str() {
            "ui/notifications/host-context-changed" => params,
            _ => get(&get(message, "result"), "hostContext"),
        };
        if let Some(mode) = get(&context, "displayMode").as_string().filter(|_| !from_view) {
            self.display_mode = Some(mode);
        }
        let failed = get(message, "error").is_object()
            || get(&get(message, "result"), "isError").is_truthy();
        self.count += 1;
        let (number, at_ms, text) = (self.count, at - self.started_at, text_of(message));
        self.entries.push_back(Rc::new(Entry {
            number,
            at_ms,
            from_view,
            label,
            took_ms,
            failed,
            text,
        }));
        if self.entries.len() > MAX_ENTRIES {
            self.entries.pop_front();
        }
    }
}

fn row(entry: Rc<Entry>) -> View {
    let cell = |class: &'static str, text: String| tags::span().class(class).children(text);
    let (arrow, way) = match entry.from_view {
        true => ("→", t("From the App", "应用发出")),
        false => ("←", t("To the App", "发往应用")),
    };
    let outcome = if entry.failed { t("failed", "失败") } else { t("answer", "响应") };
    let took = entry.took_ms.map(|ms| cell("took", format!("{outcome} {ms:.1} ms")).into());
    let summary = tags::summary().class(entry.failed.then_some("error")).children((
        cell("at", format!("{:.0} ms", entry.at_ms)),
        cell("way", arrow.to_owned()).title(way),
        cell("grow", entry.label.clone()),
        took as Option<View>,
    ));
    tags::details().children((summary, listing(entry.text.clone()))).into()
}

fn text_of(value: &JsValue) -> String {
    // A View can post what is no JSON, such as a cycle.
    let text = JSON::stringify_with_replacer_and_space(value, &JsValue::NULL, &2.into());
    let Some(text) = text.ok().filter(|text| text.is_string()) else { return "?".to_owned() };
    let more = if text.length() > MAX_MESSAGE_CHARS { "…" } else { "" };
    String::from(text.slice(0, MAX_MESSAGE_CHARS)) + more
}

fn get(object: &JsValue, name: &str) -> JsValue {
    if object.is_object() {
        Reflect::get(object, &name.into()).unwrap_or_default()
    } else {
        JsValue::UNDEFINED
    }
}

fn now() -> f64 {
    window().performance().expect("every window has a clock").now()
}
