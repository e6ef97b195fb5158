//! Tokens, and the configuration that a client needs.

use porthole_panel_api::{Request, Service, Snippet, Token};
use sycamore::prelude::*;
use sycamore::web::tags;

use crate::host;
use crate::language::{t, time};
use crate::widgets::{
    alert, block, button, careful_button, choice, code, copy_button, focused, form, hint, list,
    listing, loaded, row, section, submit_button, text_input, when,
};

pub(super) fn tokens_and_snippets(service: ReadSignal<Service>) -> View {
    // The token just made. It lives only here, and fills the snippets until it is dismissed.
    let secret = create_signal(String::new());
    View::from((tokens(service, secret), snippets(secret)))
}

fn tokens(service: ReadSignal<Service>, secret: Signal<String>) -> View {
    let (name, error) = (create_signal(String::new()), create_signal(String::new()));
    let token = move |token: ReadSignal<Token>| {
        let Token { id, name, created_at } = token.get_clone();
        let revoke = move || host::act(Request::RevokeToken { id: id.clone() }, error);
        let warning = t("Lock its clients out?", "其客户端将无法连接，确定？");
        row(name, time(created_at), careful_button(t("Revoke", "撤销"), warning, revoke))
    };
    let create = move || {
        host::send(Request::CreateToken { name: name.get_clone() }, error, move |made| {
            name.set(String::new());
            secret.set(made);
        });
    };
    let label = t("Name of a new token", "新令牌的名称");
    let input = text_input(name).attr("aria-label", label).placeholder(label);
    let shown_once = move || {
        let actions = (
            focused(copy_button(move || secret.get_clone())),
            button(t("Done", "完成"), move || secret.set(String::new())),
        );
        let once = t(
            "Copy it now: it is shown only once. The configuration below includes it.",
            "请立即复制，它只显示一次。下方的配置已包含该令牌。",
        );
        let text = code(move || secret.get_clone());
        block("card secret", (block("spread", (text, block("actions", actions))), hint(once)))
    };
    let about = t(
        "A token lets a client run commands on this machine through dsh. Give each client its own.",
        "持有令牌的客户端可以通过 dsh 在本机执行命令。请为每个客户端单独创建令牌。",
    );
    let children = (
        hint(about),
        list(
            move || service.with(|service| service.tokens.clone()),
            |token| token.id.clone(),
            token,
        ),
        form(create, (input, submit_button(t("Create token", "创建令牌")))).class("spread"),
        alert(error),
        when(move || secret.with(|secret| !secret.is_empty()), shown_once),
    );
    section(t("Tokens", "令牌"), children)
}

fn snippets(secret: Signal<String>) -> View {
    let error = create_signal(String::new());
    let all = host::live(error, move || {
        let token = Some(secret.get_clone()).filter(|secret| !secret.is_empty());
        Request::Snippets { token: token.unwrap_or_else(|| "YOUR_TOKEN".to_owned()) }
    });
    let picker = |all: ReadSignal<Vec<Snippet>>| {
        let clients: Vec<_> =
            all.get_clone().into_iter().map(|it| (it.client.clone(), it.client)).collect();
        let client = create_signal(clients.first().map(|it| it.0.clone()).unwrap_or_default());
        let chosen = move || all.get_clone().into_iter().find(|it| it.client == client.get_clone());
        let text = move || chosen().map(|it| it.text).unwrap_or_default();
        let header = (
            choice(clients, client).attr("aria-label", t("Client", "客户端")),
            tags::code()
                .class("grow")
                .children(move || chosen().map(|it| it.file).unwrap_or_default()),
            copy_button(text),
        );
        View::from((block("spread", header), listing(text)))
    };
    section(t("Connect a client", "连接客户端"), (loaded(all, picker), alert(error)))
}
