//! Settings → MCP Apps.

mod draft;
mod editor;
mod import;
mod kept;
pub(crate) mod server;

use porthole_panel_api::{Request, ServerList};
use sycamore::prelude::*;
use sycamore::web::tags::h2;

use crate::host;
use crate::language::t;
use crate::widgets::{alert, block, button, focus, list, loaded, warnings, when};

#[derive(Clone, Copy, PartialEq)]
enum Adding {
    Nothing,
    Pasted,
    ByHand,
}

pub(crate) fn page() -> View {
    let error = create_signal(String::new());
    let servers = host::live::<ServerList>(error, || Request::Servers {});
    let cards = |all: ReadSignal<ServerList>| {
        let servers = move || all.with(|all| all.servers.clone());
        View::from((
            warnings(move || all.with(|all| all.problems.clone())),
            list(servers, |server| server.name.clone(), server::card),
            add_server(),
            import::from_dsh(),
            kept::sections(),
        ))
    };
    View::from((
        h2().children(t("MCP Apps", "MCP 应用")),
        block(
            "lead",
            t(
                "Connect MCP servers. The model gets their tools, and their Apps appear in the chat.",
                "连接 MCP 服务器。模型可以使用它们的工具，它们的应用会显示在对话中。",
            ),
        ),
        alert(error),
        loaded(servers, cards),
    ))
}

fn add_server() -> View {
    let adding = create_signal(Adding::Nothing);
    let opener = create_node_ref();
    let close = move || {
        adding.set(Adding::Nothing);
        focus(opener);
    };
    let by_hand = move || {
        let open = button(t("Fill in a form", "手动填写"), move || adding.set(Adding::ByHand));
        block("spread", (block("title", t("New server", "新服务器")), open))
    };
    View::from((
        button(t("+ Add server", "+ 添加服务器"), move || adding.set(Adding::Pasted))
            .class("add")
            .hidden(move || adding.get() != Adding::Nothing)
            .r#ref(opener),
        when(
            move || adding.get() == Adding::Pasted,
            move || block("card", (by_hand(), import::from_text(close))),
        ),
        when(
            move || adding.get() == Adding::ByHand,
            move || block("card", editor::editor(None, close)),
        ),
    ))
}
