//! The controls that the pages share. All are native elements, so the keyboard works as usual.

use std::collections::HashMap;
use std::rc::Rc;

use gloo_timers::callback::Timeout;
use sycamore::prelude::*;
use sycamore::web::tags::{self, HtmlButton, HtmlInput, HtmlSelect, HtmlTextarea};
use sycamore::web::{KeyedProps, bind, events};
use wasm_bindgen::prelude::*;

use crate::host;
use crate::language::t;

pub(crate) fn block(class: &'static str, children: impl Into<View>) -> View {
    tags::div().class(class).children(children).into()
}

pub(crate) fn hint(text: impl Into<View>) -> View {
    tags::p().class("hint").children(text).into()
}

pub(crate) fn code(text: impl Into<View>) -> View {
    tags::code().children(text).into()
}

pub(crate) fn tag(text: impl Into<View>) -> View {
    tags::span().class("tag").children(text).into()
}

/// Text that may be long. It takes the focus, so that the keyboard can scroll it.
pub(crate) fn listing(text: impl Into<View>) -> View {
    tags::pre().attr("tabindex", "0").children(text).into()
}

/// Marks what dsh's row sets.
pub(crate) fn locked_tag() -> View {
    let why = t(
        "Set by the mcp-apps row of dsh's configuration file",
        "由 dsh 配置文件中的 mcp-apps 条目设定",
    );
    tags::span().class("tag").title(why).children(t("Locked", "已锁定")).into()
}

pub(crate) fn section(title: &'static str, children: impl Into<View>) -> View {
    let heading = tags::h3().children(title);
    tags::section().attr("aria-label", title).children((heading, children.into())).into()
}

/// Text on the left and its controls on the right, as in dsh's own settings.
pub(crate) fn row(title: impl Into<View>, about: impl Into<View>, end: impl Into<View>) -> View {
    block("row", (block("text", (block("title", title), hint(about))), block("actions", end)))
}

/// A control under its label.
pub(crate) fn field(label: impl Into<View>, control: impl Into<View>) -> View {
    let label = tags::span().children(label);
    tags::label().class("field").children((label, control.into())).into()
}

/// Shows, and announces, a message while there is one.
pub(crate) fn alert(message: Signal<String>) -> View {
    tags::p().class("error").attr("role", "alert").children(move || message.get_clone()).into()
}

pub(crate) fn warnings(lines: impl Fn() -> Vec<String> + 'static) -> View {
    let line = |line| tags::p().class("warning").children(line).into();
    View::from_dynamic(move || lines().into_iter().map(line).collect::<Vec<View>>())
}

pub(crate) fn button(label: impl Into<View>, act: impl Fn() + 'static) -> HtmlButton {
    tags::button().r#type("button").on(events::click, move |_| act()).children(label)
}

pub(crate) fn text_input(text: Signal<String>) -> HtmlInput {
    tags::input().attr("spellcheck", "false").attr("autocomplete", "off").bind(bind::value, text)
}

pub(crate) fn text_area(text: Signal<String>) -> HtmlTextarea {
    tags::textarea().attr("spellcheck", "false").attr("rows", "2").bind(bind::value, text)
}

/// Shows `on` and nothing else: a click only asks for the change.
pub(crate) fn switch(
    label: impl Into<String>,
    on: impl Fn() -> bool + Copy + 'static,
    set: impl Fn(bool) + 'static,
) -> HtmlButton {
    button((), move || set(!on()))
        .attr("role", "switch")
        .attr("aria-label", label.into())
        .attr("aria-checked", move || on().to_string())
}

/// Each option is a value and its label.
pub(crate) fn choice(options: Vec<(String, String)>, chosen: Signal<String>) -> HtmlSelect {
    let option = |(value, label)| tags::option().attr("value", value).children(label).into();
    let options: Vec<View> = options.into_iter().map(option).collect();
    // The options come first, or the value would match none.
    tags::select().children(options).bind(bind::value, chosen)
}

pub(crate) fn options(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(value, label)| (value.to_owned(), label.to_owned())).collect()
}

/// Enter in any of its inputs submits it.
pub(crate) fn form(submit: impl Fn() + 'static, children: impl Into<View>) -> tags::HtmlForm {
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        submit();
    };
    tags::form().on(events::submit, submit).children(children)
}

pub(crate) fn submit_button(label: impl Into<View>) -> HtmlButton {
    tags::button().r#type("submit").class("primary").children(label)
}

/// Acts on the second press, having said what will happen. Leaving it takes the first one back.
pub(crate) fn careful_button(
    label: &'static str,
    warning: &'static str,
    act: impl Fn() + 'static,
) -> HtmlButton {
    let armed = create_signal(false);
    let text = move || if armed.get() { warning } else { label }.to_owned();
    let press = move || {
        if armed.replace(!armed.get()) {
            act();
        }
    };
    button(text, press)
        .class(move || armed.get().then_some("danger"))
        .attr("aria-live", "polite")
        .on(events::blur, move |_| armed.set(false))
}

pub(crate) fn copy_button(text: impl Fn() -> String + 'static) -> HtmlButton {
    const SHOWN_MS: u32 = 1500;
    let label = create_signal(t("Copy", "复制"));
    let reset = create_signal(None);
    let copy = move || {
        let copied = window().navigator().clipboard().write_text(&text());
        let report = move |outcome: Result<_, _>| {
            label.set(outcome.map_or(t("Not copied", "复制失败"), |_| t("Copied", "已复制")));
            reset.set(Some(Timeout::new(SHOWN_MS, move || label.set(t("Copy", "复制")))));
        };
        host::settle(copied, Box::new(report));
    };
    button(move || label.get().to_owned(), copy)
}

/// Takes the focus once it is on the page.
pub(crate) fn focused<E: GlobalProps>(element: E) -> E {
    let node = create_node_ref();
    on_mount(move || focus(node));
    element.r#ref(node)
}

pub(crate) fn focus(node: NodeRef) {
    if let Some(node) = node.try_get() {
        node.unchecked_into::<web_sys::HtmlElement>().focus().ok();
    }
}

/// Builds `view` while `shown` holds, and only anew when that changes.
pub(crate) fn when<V: Into<View>>(
    shown: impl Fn() -> bool + 'static,
    view: impl Fn() -> V + 'static,
) -> View {
    let shown = create_selector(shown);
    View::from_dynamic(move || shown.get().then(|| untrack(|| view().into())))
}

/// Builds `view` once there is a value, and keeps it as the value changes.
pub(crate) fn loaded<T: Clone + Default + PartialEq + 'static>(
    value: ReadSignal<Option<T>>,
    view: impl Fn(ReadSignal<T>) -> View + 'static,
) -> View {
    let current = create_selector(move || value.get_clone().unwrap_or_default());
    when(move || value.with(Option::is_some), move || view(current))
}

/// One view for each key. A view lasts, with its focus and state, while its item changes.
pub(crate) fn list<T: Clone + PartialEq + 'static>(
    items: impl Fn() -> Vec<T> + 'static,
    key: fn(&T) -> String,
    view: impl Fn(ReadSignal<T>) -> View + 'static,
) -> View {
    let index = create_memo(move || {
        let (mut keys, mut by_key) = (Vec::new(), HashMap::new());
        for item in items() {
            by_key.entry(key(&item)).or_insert_with_key(|key| {
                keys.push(key.clone());
                item
            });
        }
        (keys, by_key)
    });
    let view = move |key: String| {
        let mut last = index.with_untracked(|(_, by_key)| by_key[&key].clone());
        // An item that has gone keeps its last value until its view is removed.
        let item = create_selector(move || {
            index.with(|(_, by_key)| last = by_key.get(&key).unwrap_or(&last).clone());
            last.clone()
        });
        untrack(|| view(item))
    };
    keyed(create_selector(move || index.with(|(keys, _)| keys.clone())), Rc::new(view))
}

/// Not generic, so that the diffing is compiled once.
fn keyed(keys: ReadSignal<Vec<String>>, view: Rc<dyn Fn(String) -> View>) -> View {
    Keyed(KeyedProps::builder().list(keys).view(move |key| view(key)).key(String::clone).build())
}
