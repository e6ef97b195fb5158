//! Settings → MCP Service.

mod access;
mod labels;
mod models;
mod settings;

use porthole_panel_api::{Client, Request, Service};
use sycamore::prelude::*;
use sycamore::web::tags;

use crate::host;
use crate::language::{count, t, time};
use crate::widgets::{
    alert, block, button, careful_button, code, copy_button, hint, loaded, locked_tag, row,
    section, tag, warnings, when,
};

pub(crate) fn page() -> View {
    let error = create_signal(String::new());
    let sections = |service| {
        View::from((
            status(service),
            import_offer(service),
            access::tokens_and_snippets(service),
            clients(service),
            settings::sections(service),
        ))
    };
    View::from((
        tags::h2().children(t("MCP Service", "MCP 服务")),
        block(
            "lead",
            t(
                "Let Claude Code, Cursor and other MCP clients create and steer dsh sessions.",
                "让 Claude Code、Cursor 等 MCP 客户端创建并操控 dsh 会话。",
            ),
        ),
        alert(error),
        loaded(host::live(error, || Request::Service {}), sections),
    ))
}

/// The state and the endpoint. Its one button is the control of the setting `http`.
fn status(service: ReadSignal<Service>) -> View {
    let error = create_signal(String::new());
    let look = move || {
        service.with(|service| match service.failure {
            Some(_) => ("state bad", t("Failed", "失败")),
            None if service.listening => ("state good", t("Running", "运行中")),
            None => ("state", t("Stopped", "已停止")),
        })
    };
    let http = move || service.with(|all| all.settings.iter().find(|s| s.name == "http").cloned());
    let is_on = move || http().is_some_and(|http| http.value == true);
    let is_locked = move || http().is_some_and(|http| http.locked);
    let serve = move |on: bool| {
        host::act(Request::SetService { name: "http".to_owned(), value: on.into() }, error);
    };
    let warning = t("Cut off every client?", "断开所有客户端？");
    let stop = careful_button(t("Stop", "停止"), warning, move || serve(false));
    let start = button(t("Start", "启动"), move || serve(true)).class("primary");
    let controls = (
        when(is_locked, locked_tag),
        stop.hidden(move || !is_on()).disabled(is_locked),
        start.hidden(is_on).disabled(is_locked),
    );
    let state = tags::span().class(move || look().0).attr("role", "status");
    let version = move || {
        let (version, since) = service.with(|it| (it.version.clone(), time(it.started_at)));
        t(
            format!("Porthole {version}, up since {since}"),
            format!("Porthole {version}，启动于 {since}"),
        )
    };
    let endpoint = move || service.with(|service| service.endpoint.clone());
    let problems =
        move || service.with(|it| it.failure.iter().chain(&it.problems).cloned().collect());
    block(
        "card",
        (
            row(state.children(move || look().1.to_owned()), version, controls),
            block("spread", (code(endpoint), copy_button(endpoint))),
            warnings(problems),
            alert(error),
        ),
    )
}

fn import_offer(service: ReadSignal<Service>) -> View {
    let fields = move || service.with(|service| service.importable.join(", "));
    let offer = move || {
        let error = create_signal(String::new());
        let import = move || host::act(Request::ImportService {}, error);
        let title = t("Settings of dsh-rice-on-a-stick", "dsh-rice-on-a-stick 的设置");
        let about = move || {
            let fields = fields();
            t(
                format!("Copies {fields}. Afterwards disable that plugin, which holds the port."),
                format!("将复制 {fields}。之后请停用该插件，以释放端口。"),
            )
        };
        block("card", (row(title, about, button(t("Import", "导入"), import)), alert(error)))
    };
    when(move || !fields().is_empty(), offer)
}

fn clients(service: ReadSignal<Service>) -> View {
    let client = |client: Client| {
        let (first, last) = (time(client.connected_at), time(client.last_activity));
        let requests = count(client.requests, "request", "次请求");
        let subscriptions = count(client.subscriptions as u64, "subscription", "个订阅");
        let about = (
            format!("{} · {requests} · {subscriptions}", client.source),
            tags::br(),
            t(
                format!("Connected {first}, last active {last}"),
                format!("连接于 {first}，最近活动 {last}"),
            ),
        );
        row((client.user_agent, client.token.map(tag)), about, ())
    };
    let all = create_selector(move || service.with(|service| service.clients.clone()));
    let rows = move || match all.get_clone() {
        clients if clients.is_empty() => hint(t("None yet.", "暂无。")),
        clients => clients.into_iter().map(client).collect::<Vec<_>>().into(),
    };
    section(t("Clients", "客户端"), rows)
}
