//! English and Chinese, chosen by `<html lang>`, which dsh keeps in step with its own setting.

use js_sys::{Array, Date};
use serde_json::json;
use sycamore::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{MutationObserver, MutationObserverInit};

/// The text in the page's language.
pub(crate) fn t<T>(english: T, chinese: T) -> T {
    if tag().starts_with("zh") { chinese } else { english }
}

/// Changes when the language does.
pub(crate) fn watch() -> ReadSignal<String> {
    let language = create_signal(tag());
    let changed = Closure::<dyn Fn()>::new(move || language.set(tag()));
    let observer = MutationObserver::new(changed.as_ref().unchecked_ref());
    let observer = observer.expect("the callback is a function");
    let options = MutationObserverInit::new();
    options.set_attribute_filter(&Array::of1(&"lang".into()));
    observer.observe_with_options(&html(), &options).expect("the options name an attribute");
    on_cleanup(move || {
        observer.disconnect();
        drop(changed);
    });
    create_selector(move || language.get_clone())
}

/// A date and time, from epoch milliseconds.
pub(crate) fn time(milliseconds: u64) -> String {
    let options = crate::host::to_js(&json!({ "dateStyle": "medium", "timeStyle": "short" }));
    Date::new(&(milliseconds as f64).into()).to_locale_string(t("en", "zh-CN"), &options).into()
}

/// A size in the unit that suits it.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{} kB", bytes / 1_000),
        _ => format!("{}.{} MB", bytes / 1_000_000, bytes / 100_000 % 10),
    }
}

/// A number with its noun: `count(2, "tool", "个工具")`.
pub(crate) fn count(number: u64, english: &str, chinese: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    t(format!("{number} {english}{plural}"), format!("{number} {chinese}"))
}

pub(crate) fn html() -> web_sys::Element {
    document().document_element().expect("a page has a root element")
}

fn tag() -> String {
    html().get_attribute("lang").unwrap_or_default()
}
