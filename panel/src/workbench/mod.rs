//! The page of `porthole open`: run a tool, see its App, and look at what passes between them.

mod arguments;
mod bridge;
mod inspector;
mod schema;
mod sidebar;
mod stage;
mod trace;

use porthole_panel_api::{Request, Server, ServerList, Tool};
use sycamore::prelude::*;
use sycamore::web::tags;

pub(crate) use self::bridge::Bridge;
use self::stage::{Options, Stage};
use crate::apps::server::visibility;
use crate::host;
use crate::language::t;
use crate::widgets::{block, hint, list, loaded, when};

pub(crate) fn page(bridge: &Bridge) -> View {
    let error = create_signal(String::new());
    let servers = host::live::<ServerList>(error, || Request::Servers {});
    let offline = create_signal(false);
    host::on_push("disconnected", move || offline.set(true));
    host::on_push("connected", move || offline.set(false));
    let notice = || {
        let text = t(
            "This page cannot reach Porthole. Run porthole open, and use the whole address that it prints.",
            "此页面无法连接 Porthole。请运行 porthole open，并使用它输出的完整地址。",
        );
        tags::p().class("notice").attr("role", "alert").children(text)
    };
    let options = Options::new(bridge.start());
    View::from((
        tags::style().children(include_str!("../../styles/workbench.css")),
        when(move || offline.get() || error.with(|error| !error.is_empty()), notice),
        loaded(servers, move |servers| columns(servers, options)),
    ))
}

fn columns(all: ReadSignal<ServerList>, options: Options) -> View {
    let chosen = create_signal(String::new());
    let shown = create_selector(move || all.with(|all| pick(all, &chosen.get_clone())));
    let name = create_selector(move || shown.with(|it| Some(it.as_ref()?.1.public_name.clone())));
    let waiting =
        || block("empty", hint(t("No server has listed a tool yet.", "还没有服务器列出工具。")));
    let key = |(_, tool): &(Server, Tool)| tool.public_name.clone();
    let children = (
        sidebar::sidebar(all, name, chosen),
        when(move || name.with(Option::is_none), waiting),
        list(move || shown.get_clone().into_iter().collect(), key, move |it| bench(it, options)),
    );
    block("workbench", children)
}

/// The chosen tool, or else the first with an App, or else the first.
fn pick(all: &ServerList, chosen: &str) -> Option<(Server, Tool)> {
    let tools =
        all.servers.iter().flat_map(|server| server.tools.iter().map(move |it| (server, it)));
    let best = tools.min_by_key(|(_, tool)| (tool.public_name != chosen, tool.view.is_none()));
    best.map(|(server, tool)| (server.clone(), tool.clone()))
}

fn bench(shown: ReadSignal<(Server, Tool)>, options: Options) -> View {
    let server = create_selector(move || shown.with(|(server, _)| server.clone()));
    let tool = create_selector(move || shown.with(|(_, tool)| tool.clone()));
    let stage = Stage::new(server, tool, options);
    let schema = create_selector(move || tool.with(|tool| tool.input_schema.clone()));
    let form = move || {
        let schema = schema.get_clone();
        untrack(|| arguments::arguments_form(&schema, move |arguments| stage.run(arguments)))
    };
    let name = tags::h2().children(tool.with(|tool| tool.name.clone()));
    let children = (
        block("title", (name, move || tool.with(visibility))),
        block("about", move || tool.with(|tool| tool.description.clone())),
        form,
        stage.view(),
    );
    View::from((tags::main().children(children), inspector::inspector(stage)))
}
