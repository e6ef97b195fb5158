//! One server's card.

use porthole_panel_api::{App, Request, Server, ServerDetails, State, Tool};
use serde_json::Value;
use sycamore::prelude::*;
use sycamore::web::tags::{self, HtmlButton};

use super::editor::editor;
use crate::host;
use crate::language::{count, t};
use crate::widgets::{
    alert, block, button, careful_button, code, focus, hint, list, listing, loaded, locked_tag,
    row, switch, tag, warnings, when,
};

#[derive(Clone, Copy)]
pub(crate) struct Card {
    pub(crate) server: ReadSignal<Server>,
    pub(crate) error: Signal<String>,
}

pub(super) fn card(server: ReadSignal<Server>) -> View {
    let card = Card::new(server);
    let name = card.name();
    let open = create_signal(false);
    let toggle =
        button((tags::span().class("name").children(name.clone()), card.state()), move || {
            open.set(!open.get());
        });
    let enabled = switch(
        t(format!("Enable {name}"), format!("启用 {name}")),
        move || server.with(|server| server.entry.get("enabled") != Some(&Value::Bool(false))),
        move |on| card.set("enabled", on.into()),
    );
    let header = (
        toggle.class("disclosure").attr("aria-expanded", move || open.get().to_string()),
        when(move || card.is_locked("serverName"), locked_tag),
        enabled.disabled(move || card.is_locked("enabled")),
    );
    let body = (
        block("spread", header),
        block("target", code(move || server.with(|server| server.target.clone()))),
        card.trouble(),
        when(move || open.get(), move || card.body()),
    );
    tags::div().class("card").attr("role", "group").attr("aria-label", name).children(body).into()
}

impl Card {
    pub(crate) fn new(server: ReadSignal<Server>) -> Self {
        Self { server, error: create_signal(String::new()) }
    }

    pub(crate) fn name(self) -> String {
        self.server.with_untracked(|server| server.name.clone())
    }

    /// A coloured dot, and the same in words.
    pub(crate) fn state(self) -> View {
        let look = move || {
            self.server.with(|server| match server.state {
                State::Ready => ("state good", count(server.tools.len() as u64, "tool", "个工具")),
                State::Connecting => ("state busy", t("Connecting", "正在连接").to_owned()),
                State::NeedsSignIn => ("state busy", t("Needs sign-in", "需要登录").to_owned()),
                State::Failed => ("state bad", t("Failed", "失败").to_owned()),
                State::Disabled => ("state", t("Disabled", "已停用").to_owned()),
            })
        };
        tags::span().class(move || look().0).children(move || look().1).into()
    }

    /// What is wrong, and the way to sign in if that is what it takes.
    pub(crate) fn trouble(self) -> View {
        View::from((
            warnings(move || self.server.with(|server| server.problems.clone())),
            when(move || self.is(State::NeedsSignIn), move || self.sign_in()),
            alert(self.error),
        ))
    }

    pub(crate) fn restart_button(self) -> HtmlButton {
        let restart = move || host::act(Request::Restart { name: self.name() }, self.error);
        button(t("Restart", "重启"), restart).disabled(move || self.is(State::Disabled))
    }

    /// Read anew with each connection, and on request, since output alone is not announced.
    pub(crate) fn details(self) -> View {
        let (refresh, details) = (create_signal(()), create_signal(None));
        let connection = create_selector(move || self.server.with(|it| (it.state, it.connections)));
        create_effect(move || {
            refresh.track();
            connection.track();
            let request = Request::ServerDetails { name: self.name() };
            host::send(request, self.error, move |read| details.set(read));
        });
        loaded(*details, move |details: ReadSignal<ServerDetails>| {
            let stderr = move || details.with(|details| details.stderr.clone());
            let heading = (
                tags::h4().children(t("Output on stderr", "stderr 输出")),
                button(t("Refresh", "刷新"), move || refresh.set(())),
            );
            View::from((
                apps(details),
                block("spread", heading),
                when(move || stderr().is_empty(), || hint(t("None.", "无。"))),
                when(move || !stderr().is_empty(), move || listing(stderr)),
            ))
        })
    }

    fn sign_in(self) -> View {
        let link = create_signal(None::<String>);
        let start = move || {
            host::send(Request::SignIn { name: self.name() }, self.error, move |url: String| {
                let features = "noopener,noreferrer";
                window().open_with_url_and_target_and_features(&url, "_blank", features).ok();
                link.set(Some(url));
            });
        };
        // A slow answer outlasts the click, and the browser then blocks the new tab.
        let by_hand = move || {
            let anchor = tags::a().href(link.get_clone()?).target("_blank").rel("noreferrer");
            Some(View::from(anchor.children(t("Open the sign-in page", "打开登录页面"))))
        };
        block("actions", (button(t("Sign in", "登录"), start).class("primary"), by_hand))
    }

    fn body(self) -> View {
        let (editing, edit) = (create_signal(false), create_node_ref());
        let close = move || {
            editing.set(false);
            focus(edit);
        };
        let sign_out = move || host::act(Request::SignOut { name: self.name() }, self.error);
        let remove = move || host::act(Request::RemoveServer { name: self.name() }, self.error);
        let actions = (
            button(t("Edit", "编辑"), move || editing.set(!editing.get())).r#ref(edit),
            self.restart_button(),
            when(
                move || self.server.with(|server| server.entry.contains_key("url")),
                move || button(t("Sign out", "退出登录"), sign_out),
            ),
            careful_button(t("Remove", "移除"), t("Remove for good?", "确定移除？"), remove)
                .disabled(move || self.is_locked("serverName")),
        );
        let tools = move || self.server.with(|server| server.tools.clone());
        View::from((
            block("actions", actions),
            when(move || editing.get(), move || editor(Some(self.server), close)),
            when(move || !tools().is_empty(), || tags::h4().children(t("Tools", "工具"))),
            list(tools, |tool| tool.name.clone(), move |tool| self.tool(tool)),
            self.details(),
        ))
    }

    fn tool(self, tool: ReadSignal<Tool>) -> View {
        let name = tool.with(|tool| tool.name.clone());
        let set = move |on: bool| {
            let Tool { name, public_name, .. } = tool.get_clone();
            let listed = self.server.with(|server| server.entry.get("disabledTools").cloned());
            let mut off = listed.and_then(|list| list.as_array().cloned()).unwrap_or_default();
            off.retain(|other| *other != name && *other != public_name);
            off.extend((!on).then(|| name.into()));
            self.set("disabledTools", off.into());
        };
        row(
            (code(name.clone()), move || tool.with(visibility)),
            move || tool.with(|tool| tool.description.clone()),
            switch(name, move || tool.with(|tool| !tool.disabled), set)
                .disabled(move || self.is_locked("disabledTools")),
        )
    }

    fn set(self, field: &str, value: Value) {
        let request = Request::SetServerField { name: self.name(), field: field.to_owned(), value };
        host::act(request, self.error);
    }

    fn is(self, state: State) -> bool {
        self.server.with(|server| server.state == state)
    }

    fn is_locked(self, field: &str) -> bool {
        self.server.with(|server| server.locked.iter().any(|locked| locked == field))
    }
}

/// Tags for who may call a tool, and whether it has a View.
pub(crate) fn visibility(tool: &Tool) -> View {
    let callers = match (tool.model, tool.app) {
        (true, true) => t("Model and App", "模型和应用"),
        (true, false) => t("Model only", "仅模型"),
        (false, true) => t("App only", "仅应用"),
        (false, false) => t("Hidden", "已隐藏"),
    };
    let view = || tags::span().class("tag accent").children(t("Has an App", "有界面")).into();
    View::from((tool.view.is_some().then(view), tag(callers)))
}

fn apps(details: ReadSignal<ServerDetails>) -> View {
    let app = |app: App| {
        let about = match (app.error, app.domains.join(", ")) {
            (Some(error), _) => tags::span().class("error").children(error).into(),
            (None, domains) if domains.is_empty() => t("No network access", "不访问网络").into(),
            (None, domains) => View::from((t("Declares ", "声明的域名："), domains)),
        };
        row(code(app.uri), about, ())
    };
    View::from_dynamic(move || {
        let apps: Vec<_> = details.get_clone().apps.into_iter().map(app).collect();
        (!apps.is_empty()).then(|| View::from((tags::h4().children(t("Apps", "应用")), apps)))
    })
}
