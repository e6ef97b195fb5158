//! The picker of the models that clients may use.

use porthole_panel_api::Request;
use serde_json::json;
use sycamore::prelude::*;
use sycamore::web::tags;

use super::settings::Control;
use crate::host;
use crate::language::t;
use crate::widgets::{block, button, list, tag, text_input, when};

pub(super) fn picker(control: Control) -> View {
    let catalog = create_signal(None::<Vec<String>>);
    host::send(Request::Models {}, control.error, move |models| catalog.set(models));
    let saved = create_selector(move || control.setting.with(|setting| setting.value.clone()));
    let refused = create_selector(move || control.error.get_clone());
    // Runs ahead of the saved list, so that quick ticks add up.
    let ticked = create_signal(Vec::<String>::new());
    create_effect(move || {
        refused.track();
        ticked.set(serde_json::from_value(saved.get_clone()).unwrap_or_default());
    });

    let filter = create_signal(String::new());
    let shown = move || {
        let wanted = filter.get_clone().trim().to_lowercase();
        let mut models = [catalog.get_clone().unwrap_or_default(), ticked.get_clone()].concat();
        models.retain(|model| model.to_lowercase().contains(&wanted));
        models
    };
    let option = move |model: ReadSignal<String>| {
        let is_ticked = move || ticked.get_clone().contains(&model.get_clone());
        let toggle = move || {
            let (model, mut all) = (model.get_clone(), ticked.get_clone());
            all.retain(|other| *other != model);
            all.extend((!is_ticked()).then_some(model));
            control.save(json!(all));
            ticked.set(all);
        };
        let is_gone =
            move || catalog.get_clone().is_some_and(|all| !all.contains(&model.get_clone()));
        let gone = when(is_gone, || tag(t("Not in dsh", "dsh 中不存在")));
        button((model.get_clone(), gone), toggle)
            .attr("role", "checkbox")
            .attr("aria-checked", move || is_ticked().to_string())
            .disabled(move || control.is_locked())
            .into()
    };
    let label = t("Filter models", "筛选模型");
    let group =
        tags::div().attr("role", "group").attr("aria-label", t("Allowed models", "允许的模型"));
    block(
        "picker",
        (
            text_input(filter).r#type("search").attr("aria-label", label).placeholder(label),
            group.children(list(shown, String::clone, option)),
        ),
    )
}
