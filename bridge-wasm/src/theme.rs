//! The page's colour scheme, language and style variables, as Views are told them.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::EventListener;
use js_sys::Array;
use porthole_browser::{object, set};
use wasm_bindgen::prelude::*;
use web_sys::{CssStyleDeclaration, Element, MutationObserver};

use crate::dom::{self, document, window};

const DARK: &str = "(prefers-color-scheme: dark)";

pub(crate) struct Theme {
    /// An element that has the variables of `theme.css`.
    sample: Element,
    /// Reading styles can make the browser compute them, so it is done once for each change.
    known: Rc<RefCell<Option<Look>>>,
    observer: MutationObserver,
    _on_change: (Closure<dyn Fn()>, EventListener),
}

#[derive(Clone)]
pub(crate) struct Look {
    /// `light` or `dark`.
    pub(crate) scheme: &'static str,
    pub(crate) variables: JsValue,
}

impl Theme {
    pub(crate) fn observe(sample: &Element, on_change: fn()) -> Self {
        let known = Rc::new(RefCell::new(None));
        let stale = known.clone();
        let changed = move || {
            stale.take();
            on_change();
        };
        let mutated: Closure<dyn Fn()> = Closure::new(changed.clone());
        let observer = MutationObserver::new(mutated.as_ref().unchecked_ref()).unwrap_throw();
        // Others, such as dsh's note of the last input device, change all the time.
        let names = ["style", "class", "lang", "data-ds-dark-theme"].map(JsValue::from);
        let options = object! { "attributeFilter": Array::from_iter(names) };
        for element in [dom::root(), document().body().unwrap_throw().into()] {
            let _ = observer.observe_with_options(&element, options.unchecked_ref());
        }
        let system = window().match_media(DARK).ok().flatten().unwrap_throw();
        let system = EventListener::new(&system, "change", move |_| changed());
        Self { sample: sample.clone(), known, observer, _on_change: (mutated, system) }
    }

    pub(crate) fn look(&self) -> Look {
        self.known.borrow_mut().get_or_insert_with(|| self.read()).clone()
    }

    fn read(&self) -> Look {
        let computed: CssStyleDeclaration =
            window().get_computed_style(&self.sample).ok().flatten().unwrap_throw();
        let value = |name| computed.get_property_value(name).unwrap_or_default();
        let variables = object! {};
        for (name, _) in include_str!("theme.css")
            .split('\n')
            .filter(|line| line.starts_with("--"))
            .filter_map(|line| line.split_once(':'))
        {
            set(&variables, name, &value(name).into());
        }
        let schemes = value("color-scheme");
        let is_dark = schemes.contains("dark") && (!schemes.contains("light") || matches(DARK));
        Look { scheme: if is_dark { "dark" } else { "light" }, variables }
    }
}

impl Drop for Theme {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}

/// Whether a media query holds.
pub(crate) fn matches(query: &str) -> bool {
    window().match_media(query).ok().flatten().is_some_and(|list| list.matches())
}
