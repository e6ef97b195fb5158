//! The form for one server.

use std::rc::Rc;

use porthole_panel_api::{Request, Server};
use serde_json::{Map, Value};
use sycamore::prelude::*;

use super::draft::{self, Format};
use crate::host;
use crate::language::t;
use crate::widgets::{
    alert, block, button, choice, field, focused, form, options, submit_button, text_area,
    text_input, when,
};

const STDIO: &str = "stdio";
const HTTP: &str = "streamable-http";

#[derive(Clone, Copy)]
struct Input {
    path: &'static str,
    label: &'static str,
    format: Format,
    /// The transport that it belongs to, if only one.
    only: Option<&'static str>,
    text: Signal<String>,
    locked: bool,
}

struct Editor {
    server: Option<ReadSignal<Server>>,
    previous: Option<String>,
    entry: Map<String, Value>,
    inputs: Vec<Input>,
    transport: Signal<String>,
}

/// Edits `server`, or makes a new one.
pub(super) fn editor(
    server: Option<ReadSignal<Server>>,
    close: impl Fn() + Copy + 'static,
) -> View {
    let editor = Rc::new(Editor::new(server));
    let transport = editor.transport;
    let error = create_signal(String::new());
    let shown = move |input: Input| {
        let applies = move || input.only.is_none_or(|only| transport.with(|now| now == only));
        when(applies, move || field(input.label, input.control()))
    };
    let fields: Vec<_> = editor.inputs.iter().copied().map(shown).collect();
    let save = move || match editor.request() {
        Ok(request) => host::send(request, error, move |()| close()),
        Err(message) => error.set(message),
    };
    let actions = (submit_button(t("Save", "保存")), button(t("Cancel", "取消"), close));
    form(save, (fields, alert(error), block("actions", actions))).into()
}

impl Editor {
    fn new(server: Option<ReadSignal<Server>>) -> Self {
        use Format::{Line, Lines, Number, Pairs};
        let (previous, mut entry, locked) = server
            .map(|server| server.get_clone())
            .map(|server| (Some(server.name), server.entry, server.locked))
            .unwrap_or_default();
        let implied = if entry.contains_key("url") { HTTP } else { STDIO };
        entry.entry("transport").or_insert(implied.into());

        let input = |path: &'static str, label, format: Format, only| Input {
            text: create_signal(format.write(draft::get(&entry, path))),
            locked: locked.iter().any(|field| path.split('.').next() == Some(field)),
            path,
            label,
            format,
            only,
        };
        let (stdio, http) = (Some(STDIO), Some(HTTP));
        let inputs = vec![
            input("serverName", t("Name", "名称"), Line, None),
            input("transport", t("Runs as", "运行方式"), Line, None),
            input("command", t("Command", "命令"), Line, stdio),
            input("args", t("Arguments, one a line", "参数（每行一个）"), Lines, stdio),
            input(
                "env",
                t("Variables, as NAME=value", "环境变量（NAME=value）"),
                Pairs("="),
                stdio,
            ),
            input("cwd", t("Working folder", "工作目录"), Line, stdio),
            input("forwardWorkspace", t("Session's folder", "会话目录"), Line, stdio),
            input("url", "URL", Line, http),
            input(
                "headers",
                t("Headers, as Name: value", "请求头（Name: value）"),
                Pairs(": "),
                http,
            ),
            input(
                "oauth.clientId",
                t("OAuth client ID, if given one", "OAuth 客户端 ID（可选）"),
                Line,
                http,
            ),
            input("oauth.clientSecret", t("OAuth client secret", "OAuth 客户端密钥"), Line, http),
            input(
                "oauth.scopes",
                t("OAuth scopes, one a line", "OAuth 权限范围（每行一个）"),
                Lines,
                http,
            ),
            input("toolCallTimeoutMs", t("Timeout in ms", "超时（毫秒）"), Number, None),
            input("csp", t("Content security policy", "内容安全策略"), Line, None),
        ];
        Self { server, previous, entry, transport: inputs[1].text, inputs }
    }

    fn request(&self) -> Result<Request, String> {
        let mut entry = self.entry.clone();
        // The card's switches may have been used while the form was open.
        let now = self.server.map(|server| server.get_clone().entry).unwrap_or_default();
        for field in ["enabled", "disabledTools"] {
            draft::set(&mut entry, field, draft::get(&now, field).clone());
        }
        for input in &self.inputs {
            let text = input.text.get_clone();
            if input.only.is_some_and(|only| self.transport.with(|now| now != only)) {
                entry.shift_remove(input.path.split('.').next().unwrap_or_default());
            // What was not touched stays as it is, since text cannot hold, say, an empty argument.
            } else if text != input.format.write(draft::get(&self.entry, input.path)) {
                draft::set(&mut entry, input.path, input.value(&text)?);
            }
        }
        Ok(Request::SaveServer { previous: self.previous.clone(), entry })
    }
}

impl Input {
    fn value(self, text: &str) -> Result<Value, String> {
        if self.path == "forwardWorkspace" {
            return Ok((text == "true").into());
        }
        self.format.read(text).map_err(|line| {
            let label = self.label;
            t(
                format!("{label}: line {line} has another form"),
                format!("{label}：第 {line} 行格式不符"),
            )
        })
    }

    fn control(self) -> View {
        let select = |pairs: &[_]| choice(options(pairs), self.text).disabled(self.locked).into();
        // The default may be saved under its name, or be absent.
        let or_absent = |name| if self.text.with(|text| text == name) { name } else { "" };
        let placeholder = self.locked.then(|| t("Locked by dsh's row", "已由 dsh 配置锁定"));
        let line = || text_input(self.text).placeholder(placeholder).disabled(self.locked);
        match (self.path, self.format) {
            ("transport", _) => select(&[
                (STDIO, t("A command on this machine", "本机命令")),
                (HTTP, t("A URL (Streamable HTTP)", "URL（Streamable HTTP）")),
            ]),
            ("forwardWorkspace", _) => select(&[
                (or_absent("false"), t("Keep it from the server", "不告知服务器")),
                ("true", t("Send it with the model's calls", "随模型的调用发送")),
            ]),
            ("csp", _) => select(&[
                (or_absent("default"), t("Allow eval and WebAssembly", "允许 eval 和 WebAssembly")),
                ("literal", t("The specification's, to the letter", "严格遵循规范")),
            ]),
            ("serverName", _) => focused(line()).into(),
            ("oauth.clientSecret", _) => line().r#type("password").into(),
            (_, Format::Line | Format::Number) => line().into(),
            _ => text_area(self.text).placeholder(placeholder).disabled(self.locked).into(),
        }
    }
}
