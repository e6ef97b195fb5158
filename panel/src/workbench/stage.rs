//! Runs the tool, and shows its App under the chosen theme, width, mode and policy.

use js_sys::{Date, Math};
use porthole_panel_api::{Content, Server, Tool};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sycamore::prelude::*;
use sycamore::web::tags;

use super::bridge::Watched;
use super::inspector::contents;
use crate::host;
use crate::language::{html, t};
use crate::widgets::{alert, block, button, choice, hint, options, switch, when};

/// What stays as it is when another tool is chosen.
#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) watched: Watched,
    pub(super) tab: Signal<usize>,
    theme: Signal<String>,
    width: Signal<String>,
    literal: Signal<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub(super) server: ReadSignal<Server>,
    pub(super) options: Options,
    pub(super) run: Signal<Option<Run>>,
    tool: ReadSignal<Tool>,
    /// The session of the newest run, until that has its answer.
    running: Signal<Option<String>>,
    error: Signal<String>,
    slot: NodeRef,
}

/// The answer to `tools/run`, with what was asked.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Run {
    /// Each run is a session of its own, so that it sees no earlier model context.
    #[serde(skip)]
    pub(super) session: String,
    #[serde(skip)]
    arguments: String,
    pub(super) content: Vec<Content>,
    pub(super) is_error: bool,
    text: String,
    /// Names the stored result, if the tool has a View.
    meta: Option<Value>,
}

impl Options {
    pub(super) fn new(watched: Watched) -> Self {
        let theme = create_signal("light dark".to_owned());
        create_effect(move || {
            html().set_attribute("style", &format!("color-scheme: {}", theme.get_clone())).ok();
        });
        let width = create_signal("100%".to_owned());
        Self { watched, tab: create_signal(0), theme, width, literal: create_signal(false) }
    }
}

impl Stage {
    pub(super) fn new(
        server: ReadSignal<Server>,
        tool: ReadSignal<Tool>,
        options: Options,
    ) -> Self {
        let stage = Self {
            server,
            tool,
            options,
            run: create_signal(None),
            running: create_signal(None),
            error: create_signal(String::new()),
            slot: create_node_ref(),
        };
        let connections = create_selector(move || server.with(|server| server.connections));
        create_effect(on((connections, options.literal), move || stage.reload()));
        on_cleanup(move || {
            // When the whole page goes, the bridge has stopped first.
            if options.watched.key.is_alive() {
                remove_app(options.watched);
            }
        });
        stage
    }

    pub(super) fn run(self, arguments: Map<String, Value>) {
        let session = format!("{}-{}", Date::now(), Math::random());
        remove_app(self.options.watched);
        self.run.set(None);
        self.error.set(String::new());
        self.running.set(Some(session.clone()));
        let tool = self.tool.with(|tool| tool.public_name.clone());
        let params = json!({ "session": session, "tool": tool, "arguments": arguments });
        let arguments = Value::Object(arguments).to_string();
        host::call("tools/run", &params, move |answer: Result<Run, _>| {
            if self.running.with(|newest| newest.as_ref() != Some(&session)) {
                return;
            }
            self.running.set(None);
            match answer {
                Ok(run) => self.run.set(Some(Run { session, arguments, ..run })),
                Err(cause) => self.error.set(cause),
            }
            self.show();
        });
    }

    pub(super) fn view(self) -> View {
        let width = move || format!("width: {}", self.options.width.get_clone());
        let plain = move || {
            let run = self.run.get_clone().filter(|run| run.meta.is_none())?;
            Some(block(
                if run.is_error { "result failed" } else { "result" },
                contents(run.content),
            ))
        };
        let is_idle = move || self.run.with(Option::is_none) && self.running.with(Option::is_none);
        let has_view = move || self.tool.with(|tool| tool.view.is_some());
        View::from((
            when(has_view, move || self.toolbar()),
            alert(self.error),
            when(
                move || self.running.with(Option::is_some),
                || block("empty", hint(t("Running…", "正在运行…"))),
            ),
            when(is_idle, || {
                block("empty", hint(t("Run the tool to see its result.", "运行工具以查看结果。")))
            }),
            plain,
            block("stage", tags::div().attr("style", width).r#ref(self.slot)),
        ))
    }

    fn toolbar(self) -> View {
        let Options { theme, width, literal, watched, .. } = self.options;
        let themes = options(&[
            ("light dark", t("System theme", "跟随系统")),
            ("light", t("Light", "浅色")),
            ("dark", t("Dark", "深色")),
        ]);
        let widths = options(&[
            ("100%", t("Full width", "全宽")),
            ("680px", t("Chat, 680 px", "对话 680 px")),
            ("360px", t("Phone, 360 px", "手机 360 px")),
        ]);
        let command = move |label: &'static str, action: &'static str| {
            button(label, move || self.command(action))
                .attr("aria-pressed", move || watched.trace.is_in_mode(action).to_string())
                .disabled(move || watched.key.with(String::is_empty))
        };
        let strict = t("Literal CSP", "严格 CSP");
        let children = (
            choice(themes, theme).attr("aria-label", t("Theme", "主题")),
            choice(widths, width).attr("aria-label", t("Width", "宽度")),
            command(t("Inline", "内嵌"), "inline"),
            command(t("Fullscreen", "全屏"), "fullscreen"),
            command(t("Picture-in-picture", "画中画"), "pip"),
            tags::label().children((
                switch(strict, move || literal.get(), move |on| literal.set(on)),
                strict,
            )),
        );
        tags::div()
            .class("toolbar")
            .attr("role", "group")
            .attr("aria-label", t("Display", "显示"))
            .children(children)
            .into()
    }

    /// Gives the bridge the call as it now stands. Gives whether there is an App.
    fn show(self) -> bool {
        let Some(run) = self.run.get_clone().filter(|run| run.meta.is_some()) else { return false };
        let call = json!({
            "key": run.session,
            "session": run.session,
            "tool": self.tool.with(|tool| tool.public_name.clone()),
            "arguments": run.arguments,
            "logged": true,
            "meta": run.meta,
            "text": run.text,
            "literal": self.options.literal.get(),
        });
        let watched = self.options.watched;
        watched.key.set(run.session);
        watched.bridge.get_clone().show(&self.slot.get(), host::to_js(&call));
        true
    }

    /// Loads the View afresh, with the same result. The tool is not run again.
    fn reload(self) {
        if untrack(|| self.show()) {
            self.options.watched.trace.forget_blocked();
            self.command("reload");
        }
    }

    fn command(self, action: &str) {
        let Watched { bridge, key, .. } = self.options.watched;
        bridge.get_clone_untracked().command(&key.get_clone_untracked(), action);
    }
}

fn remove_app(watched: Watched) {
    watched.bridge.get_clone_untracked().command(&watched.key.take(), "remove");
    watched.policy.set(None);
    watched.trace.restart();
}
