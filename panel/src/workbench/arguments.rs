//! The form for a tool's arguments, which can also be edited as JSON.

use std::rc::Rc;

use serde_json::{Map, Value};
use sycamore::prelude::*;
use sycamore::web::{events, tags};

use super::schema::{self, Field, Kind};
use crate::language::t;
use crate::widgets::{
    alert, block, button, choice, code, field, form, hint, submit_button, text_area, text_input,
    when,
};

struct Arguments {
    fields: Vec<(Field, Signal<String>)>,
    /// The whole object as text. It counts while `as_json` holds.
    json: Signal<String>,
    as_json: Signal<bool>,
    error: Signal<String>,
}

pub(super) fn arguments_form(schema: &Value, run: impl Fn(Map<String, Value>) + 'static) -> View {
    let fields = schema::fields(schema).into_iter();
    let this = Rc::new(Arguments {
        fields: fields.map(|field| (field.clone(), create_signal(field.default))).collect(),
        json: create_signal(String::new()),
        as_json: create_signal(false),
        error: create_signal(String::new()),
    });
    let (json, as_json, error) = (this.json, this.as_json, this.error);
    let controls: Vec<_> = this.fields.iter().map(|(field, text)| control(field, *text)).collect();
    let submit = Rc::new({
        let this = this.clone();
        move || this.read().into_iter().for_each(&run)
    });
    // Enter makes a new line in a text area.
    let shortcut = {
        let submit = submit.clone();
        move |event: web_sys::KeyboardEvent| {
            if event.key() == "Enter" && (event.ctrl_key() || event.meta_key()) {
                event.prevent_default();
                submit();
            }
        }
    };
    let other = move || {
        if as_json.get() {
            t("Edit as a form", "以表单编辑")
        } else {
            t("Edit as JSON", "以 JSON 编辑")
        }
    };
    let actions = (
        submit_button(t("Run", "运行")).title("Ctrl+Enter"),
        button(move || other().to_owned(), move || this.switch()),
    );
    let children = (
        tags::div().class("fields").hidden(as_json).children(controls),
        when(
            move || as_json.get(),
            move || field(t("Arguments", "参数"), text_area(json).attr("rows", "8")),
        ),
        alert(error),
        block("actions", actions),
    );
    form(move || submit(), children).on(events::keydown, shortcut).into()
}

impl Arguments {
    /// `None`, with the cause on screen, if something cannot be read.
    fn read(&self) -> Option<Map<String, Value>> {
        let read = if self.as_json.get() {
            self.json.with(|text| serde_json::from_str(text).map_err(|error| error.to_string()))
        } else {
            let filled = self.fields.iter().map(|(field, text)| (field, text.get_clone()));
            schema::arguments(filled).map_err(|field| {
                let (name, wanted) = (&field.name, wanted(&field.kind));
                t(format!("{name} needs {wanted}"), format!("{name} 需要{wanted}"))
            })
        };
        self.error.set(read.as_ref().err().cloned().unwrap_or_default());
        read.ok()
    }

    fn switch(&self) {
        if self.as_json.get() {
            let Some(mut arguments) = self.read() else { return };
            let mut take = |field: &Field| {
                field.kind.write(&arguments.shift_remove(&field.name).unwrap_or_default())
            };
            let texts: Vec<_> = self.fields.iter().map(|(field, _)| take(field)).collect();
            if let Some(name) = arguments.keys().next() {
                return self.error.set(t(
                    format!("The form has no field {name}"),
                    format!("表单中没有字段 {name}"),
                ));
            }
            self.fields.iter().zip(texts).for_each(|((_, signal), text)| signal.set(text));
        } else {
            // What cannot be read yet goes along as text, to be mended there.
            let filled = self.fields.iter().filter(|(_, text)| text.with(|text| !text.is_empty()));
            let value = |field: &Field, text: String| field.kind.read(&text).unwrap_or(text.into());
            let object: Value =
                filled.map(|(it, text)| (&it.name, value(it, text.get_clone()))).collect();
            self.json.set(format!("{object:#}"));
            self.error.set(String::new());
        }
        self.as_json.set(!self.as_json.get());
    }
}

fn control(of: &Field, text: Signal<String>) -> View {
    let required = of.required.to_string();
    let is_long = of.kind == Kind::Json || of.kind == Kind::Text && of.default.contains('\n');
    let control: View = match &of.kind {
        Kind::Choice(values) => {
            let label =
                |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let values = values.iter().map(|value| (value.to_string(), label(value)));
            let options = [(String::new(), String::new())].into_iter().chain(values);
            choice(options.collect(), text).attr("aria-required", required).into()
        }
        // A text area keeps pasted line breaks, and grows with them.
        Kind::Text | Kind::Json => text_area(text)
            .attr("rows", "1")
            .placeholder(wanted(&of.kind))
            .attr("aria-required", required)
            .into(),
        kind => text_input(text).placeholder(wanted(kind)).attr("aria-required", required).into(),
    };
    let label = (code(of.name.clone()), of.required.then(|| View::from(" *")));
    block(
        if is_long { "wide" } else { "narrow" },
        (field(label, control), hint(of.description.clone())),
    )
}

fn wanted(kind: &Kind) -> &'static str {
    match kind {
        Kind::Text => t("text", "文本"),
        Kind::Number => t("a number", "数字"),
        Kind::Integer => t("a whole number", "整数"),
        Kind::Choice(_) => t("one of its values", "选择一个值"),
        Kind::Json => "JSON",
    }
}
