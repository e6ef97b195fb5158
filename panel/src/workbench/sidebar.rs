//! The servers and their tools.

use porthole_panel_api::{Server, ServerList, Tool};
use sycamore::prelude::*;
use sycamore::web::tags;

use crate::apps::server::Card;
use crate::language::t;
use crate::widgets::{block, button, list, tag, text_input, warnings};

/// `chosen` is a tool's public name. `shown` is that of the tool on screen, chosen or not.
pub(super) fn sidebar(
    all: ReadSignal<ServerList>,
    shown: ReadSignal<Option<String>>,
    chosen: Signal<String>,
) -> View {
    let filter = create_signal(String::new());
    let tool = move |tool: ReadSignal<Tool>| {
        let Tool { name, public_name, .. } = tool.get_clone();
        let id = public_name.clone();
        let is_shown = move || shown.with(|shown| shown.as_ref() == Some(&id));
        let label = (tags::span().class("grow").children(name), move || tool.with(mark));
        button(label, move || chosen.set(public_name.clone()))
            .class("entry")
            .attr("aria-current", move || is_shown().to_string())
            .into()
    };
    let server = move |server: ReadSignal<Server>| {
        let card = Card::new(server);
        let tools = move || {
            let wanted = filter.get_clone().trim().to_lowercase();
            let mut tools = server.with(|server| server.tools.clone());
            tools.retain(|tool| tool.name.to_lowercase().contains(&wanted));
            tools
        };
        let title =
            block("title", (tags::span().class("name").children(card.name()), card.state()));
        let children = (
            block("spread", (title, card.restart_button())),
            card.trouble(),
            list(tools, |tool| tool.public_name.clone(), tool),
        );
        tags::div().attr("role", "group").attr("aria-label", card.name()).children(children).into()
    };
    let label = t("Filter tools", "筛选工具");
    let children = (
        tags::h1().children("Porthole"),
        text_input(filter).r#type("search").attr("aria-label", label).placeholder(label),
        warnings(move || all.with(|all| all.problems.clone())),
        list(move || all.with(|all| all.servers.clone()), |server| server.name.clone(), server),
    );
    tags::nav().attr("aria-label", t("Tools", "工具")).children(children).into()
}

fn mark(tool: &Tool) -> Option<View> {
    if tool.view.is_some() {
        Some(tags::span().class("tag accent").children(t("App", "应用")).into())
    } else {
        (!tool.model).then(|| {
            tag(if tool.app { t("App only", "仅应用") } else { t("Hidden", "已隐藏") })
        })
    }
}
