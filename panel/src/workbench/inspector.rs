//! What stands beside the App: the trace, the model's side, the policy and the server's log.

use porthole_panel_api::{Content, Heard, Request};
use sycamore::prelude::*;
use sycamore::web::tags;

use super::bridge::{Policy, Watched};
use super::stage::Stage;
use crate::apps::server::Card;
use crate::host;
use crate::language::t;
use crate::widgets::{alert, block, button, code, hint, listing, when};

pub(super) fn inspector(stage: Stage) -> View {
    let (tab, watched) = (stage.options.tab, stage.options.watched);
    let titles = [t("Trace", "消息"), t("Model", "模型"), "CSP", t("Server", "服务器")];
    let tabs = titles.into_iter().enumerate().map(|(index, title)| {
        let pressed = move || (tab.get() == index).to_string();
        button(title, move || tab.set(index)).attr("aria-pressed", pressed).into()
    });
    let server = move || {
        let card = Card::new(stage.server);
        let target = listing(move || stage.server.with(|server| server.target.clone()));
        (target, alert(card.error), card.details())
    };
    let children = (
        block("tabs", tabs.collect::<Vec<View>>()),
        when(move || tab.get() == 0, move || watched.trace.view()),
        when(move || tab.get() == 1, move || model(stage)),
        when(move || tab.get() == 2, move || policy(watched)),
        when(move || tab.get() == 3, server),
    );
    tags::aside().attr("aria-label", t("Inspector", "检查器")).children(children).into()
}

pub(super) fn contents(blocks: Vec<Content>) -> View {
    let view = |block| match block {
        Content::Text { text } => listing(text),
        Content::Image { mime_type, data } => {
            tags::img().src(format!("data:{mime_type};base64,{data}")).alt(mime_type).into()
        }
    };
    if blocks.is_empty() { none() } else { blocks.into_iter().map(view).collect::<Vec<_>>().into() }
}

fn model(stage: Stage) -> View {
    let (heard, error) = (create_signal(Heard::default()), create_signal(String::new()));
    let updates = create_selector(move || stage.options.watched.trace.model_updates());
    create_effect(move || {
        updates.track();
        let session = stage.run.get_clone().map(|run| run.session).unwrap_or_default();
        host::send(Request::Heard { session }, error, move |answer| heard.set(answer));
    });
    let result = move || contents(stage.run.get_clone().map(|run| run.content).unwrap_or_default());
    View::from((
        hint(t(
            "All that a model would get. structuredContent and _meta go to the App alone.",
            "模型会收到的全部内容。structuredContent 和 _meta 只发给应用。",
        )),
        part(t("The tool's result", "工具结果"), result),
        part(t("The App's model context", "应用的模型上下文"), move || {
            contents(heard.get_clone().context)
        }),
        part(t("The App's messages", "应用发送的消息"), move || {
            contents(heard.get_clone().messages)
        }),
        alert(error),
    ))
}

fn policy(watched: Watched) -> View {
    let blocked = create_selector(move || watched.trace.blocked());
    let describe = move |policy: Policy| {
        let is_sealed = !policy.sandbox.contains("allow-same-origin");
        let blocked = move || match is_sealed {
            true => hint(t(
                "A sealed App reports nothing; see the browser's console.",
                "密封的应用不会上报，请查看浏览器控制台。",
            )),
            false => pairs(blocked.get_clone()),
        };
        let directives = policy.csp.split("; ").filter_map(|directive| directive.split_once(' '));
        let directives = directives.map(|(name, sources)| (name.to_owned(), sources.to_owned()));
        let dropped = policy.dropped.into_iter().map(|it| (it.entry, refusal(it.refusal)));
        let frame = [("sandbox".to_owned(), policy.sandbox), ("allow".to_owned(), policy.allow)];
        View::from((
            part(t("Blocked", "已拦截"), blocked),
            part(t("Declared, but left out", "已声明但未采用"), pairs(dropped.collect())),
            part(t("In force", "当前策略"), pairs(directives.collect())),
            part(
                t("Frame", "框架"),
                pairs(frame.into_iter().filter(|it| !it.1.is_empty()).collect()),
            ),
        ))
    };
    let waiting = || {
        hint(t("An App's policy appears here once it runs.", "应用运行后，其策略会显示在这里。"))
    };
    View::from_dynamic(move || watched.policy.get_clone().map_or_else(waiting, describe))
}

fn refusal(name: String) -> String {
    let words = match name.as_str() {
        "malformed" => t("not an origin", "不是有效的源"),
        "tooWide" => t("would allow every host", "会放行所有主机"),
        "reserved" => t("would reach Porthole or another server", "会访问 Porthole 或其他服务器"),
        "private" => t("a private address, not allowed", "未获允许的私有地址"),
        _ => return name,
    };
    words.to_owned()
}

fn part(title: &'static str, children: impl Into<View>) -> View {
    tags::section()
        .attr("aria-label", title)
        .children((tags::h4().children(title), children.into()))
        .into()
}

fn pairs(pairs: Vec<(String, String)>) -> View {
    let pair = |(name, value)| {
        View::from((tags::dt().children(code(name)), tags::dd().children(code(value))))
    };
    if pairs.is_empty() {
        none()
    } else {
        tags::dl().children(pairs.into_iter().map(pair).collect::<Vec<_>>()).into()
    }
}

fn none() -> View {
    hint(t("None.", "无。"))
}
