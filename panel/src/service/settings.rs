//! A control for each setting. A change is saved at once; a refused one stays in its field.

use std::cell::Cell;
use std::rc::Rc;

use porthole_panel_api::{Input, Request, Service, Setting};
use serde_json::Value;
use sycamore::prelude::*;
use sycamore::web::events;

use super::{labels, models};
use crate::host;
use crate::language::t;
use crate::widgets::{
    alert, block, button, choice, list, locked_tag, row, section, switch, text_input, when,
};

#[derive(Clone, Copy)]
pub(super) struct Control {
    pub(super) setting: ReadSignal<Setting>,
    pub(super) error: Signal<String>,
}

pub(super) fn sections(service: ReadSignal<Service>) -> View {
    let groups = labels::groups();
    let place = move |name: &str| {
        let mut places = groups.iter().enumerate();
        let found =
            places.find_map(|(at, group)| Some((at, group.1.iter().position(|n| *n == name)?)));
        found.unwrap_or((groups.len() - 1, usize::MAX))
    };
    let group = move |at: usize| {
        let settings = move || {
            let mut settings = service.with(|service| service.settings.clone());
            settings.retain(|setting| setting.name != "http" && place(&setting.name).0 == at);
            settings.sort_by_key(|setting| place(&setting.name));
            settings
        };
        section(groups[at].0, list(settings, |setting| setting.name.clone(), Control::row))
    };
    (0..groups.len()).map(group).collect::<Vec<_>>().into()
}

impl Control {
    fn row(setting: ReadSignal<Setting>) -> View {
        let this = Self { setting, error: create_signal(String::new()) };
        let Setting { name, input, .. } = setting.get_clone();
        let (title, about) = labels::setting(&name);
        let label = title.clone();
        let (beside, below) = match input {
            Input::Switch => (this.switch(label), None),
            Input::Choice(words) => (this.choice(label, words), None),
            Input::Number => (this.text(label, number), None),
            Input::Text => (this.text(label, |text| text.into()), None),
            Input::List => (this.text(label, words), None),
            Input::Secret => (this.secret(label), None),
            Input::Models => (View::new(), Some(models::picker(this))),
        };
        let title = (title, when(move || this.is_locked(), locked_tag));
        block("setting", (row(title, about, beside), below, alert(this.error)))
    }

    pub(super) fn save(self, value: Value) {
        host::act(self.request(value), self.error);
    }

    pub(super) fn is_locked(self) -> bool {
        self.setting.with(|setting| setting.locked)
    }

    fn request(self, value: Value) -> Request {
        Request::SetService { name: self.setting.with(|setting| setting.name.clone()), value }
    }

    fn is_on(self) -> bool {
        self.setting.with(|setting| setting.value == true)
    }

    fn switch(self, label: String) -> View {
        let switch = switch(label, move || self.is_on(), move |on| self.save(on.into()));
        switch.disabled(move || self.is_locked()).into()
    }

    fn choice(self, label: String, words: Vec<String>) -> View {
        let chosen = self.draft();
        choice(words.iter().map(|word| (word.clone(), labels::choice(word))).collect(), chosen)
            .attr("aria-label", label)
            .disabled(move || self.is_locked())
            .on(events::change, move |_| self.save(chosen.get_clone().into()))
            .into()
    }

    /// Saved on Enter, on leaving the field, and on closing the dialog. Emptied, it is the default.
    fn text(self, label: String, read: fn(&str) -> Value) -> View {
        let text = self.draft();
        // Not a signal, since it must outlast them all.
        let unsaved = Rc::new(Cell::new(None));
        let typed = Rc::clone(&unsaved);
        let value = move || {
            text.with(|text| {
                Some(text.trim()).filter(|text| !text.is_empty()).map_or(Value::Null, read)
            })
        };
        // A field that is removed while it has the focus reports no change.
        let send = host::sender();
        let last_request = Rc::clone(&unsaved);
        on_cleanup(move || last_request.take().into_iter().for_each(send));
        let saved_text = move || text.set(self.setting.with(|setting| written(&setting.value)));
        text_input(text)
            .attr("aria-label", label)
            .attr("aria-invalid", move || self.error.with(|error| !error.is_empty()).to_string())
            .disabled(move || self.is_locked())
            .on(events::input, move |_| typed.set(Some(self.request(value()))))
            .on(events::change, move |_| {
                unsaved.set(None);
                self.save(value());
                if text.with(|text| text.trim().is_empty()) {
                    saved_text();
                }
            })
            .into()
    }

    fn secret(self, label: String) -> View {
        let text = create_signal(String::new());
        let save = move |_| {
            let request = self.request(text.get_clone().trim().into());
            host::send(request, self.error, move |()| text.set(String::new()));
        };
        let input = text_input(text)
            .r#type("password")
            .attr("autocomplete", "new-password")
            .attr("aria-label", label)
            .placeholder(
                move || if self.is_on() { t("Set", "已设置") } else { t("None", "未设置") },
            )
            .disabled(move || self.is_locked())
            .on(events::change, save);
        let clear = move || button(t("Clear", "清除"), move || self.save(Value::Null));
        View::from((when(move || self.is_on() && !self.is_locked(), clear), input))
    }

    /// The value as text, replaced only when the saved value changes.
    fn draft(self) -> Signal<String> {
        let text = create_signal(String::new());
        let saved = create_selector(move || self.setting.with(|setting| written(&setting.value)));
        create_effect(move || text.set(saved.get_clone()));
        text
    }
}

fn written(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(written).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// The host refuses what is no number, and says which it takes.
fn number(text: &str) -> Value {
    text.parse::<u64>().map_or_else(|_| text.into(), Value::from)
}

fn words(text: &str) -> Value {
    text.split([',', '，', ' ']).filter(|word| !word.is_empty()).collect()
}
