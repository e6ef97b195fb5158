//! Servers from pasted text or from dsh's own MCP rows. Each is shown before it runs.

use std::collections::BTreeMap;

use porthole_panel_api::{Candidate, Preview, Request, Source};
use sycamore::prelude::*;
use sycamore::web::events;

use crate::host;
use crate::language::t;
use crate::widgets::{
    alert, block, button, code, field, focused, form, hint, list, listing, loaded, section,
    submit_button, tag, text_area, text_input, warnings, when,
};

const EXAMPLE: &str = r#"{
  "mcpServers": {
    "name": { "command": "npx", "args": ["-y", "package"] }
  }
}"#;

pub(super) fn from_text(close: impl Fn() + Copy + 'static) -> View {
    let text = create_signal(String::new());
    let values = create_signal(BTreeMap::new());
    let error = create_signal(String::new());
    // A preview goes with its source, so that what is added is what was shown.
    let shown = create_signal((None, Preview::default()));
    let source = move || Source::Text { text: text.get_clone(), values: values.get_clone() };
    create_effect(move || {
        let source = source();
        let blank = text.with(|text| text.trim().is_empty());
        host::ask(Request::PreviewImport { source: source.clone() }, move |preview| {
            error.set(preview.as_ref().err().filter(|_| !blank).cloned().unwrap_or_default());
            shown.set((Some(source), preview.unwrap_or_default()));
        });
    });
    let preview = create_selector(move || shown.with(|(_, preview)| preview.clone()));
    let is_current = move || shown.with(|(shown, _)| shown.as_ref() == Some(&source()));
    let add = move || {
        let request = Request::Import { source: source(), names: preview.with(new_names) };
        host::send(request, error, move |()| close());
    };
    let label = t(
        "JSON from the server's README, for Claude, Cursor, Cline or VS Code",
        "服务器 README 中的 JSON（Claude、Cursor、Cline 或 VS Code 格式）",
    );
    let actions = (
        submit_button(t("Add and start", "添加并启动"))
            .disabled(move || !is_current() || preview.with(new_names).is_empty()),
        button(t("Cancel", "取消"), close),
    );
    let placeholders = move || preview.with(|preview| preview.placeholders.clone());
    let candidates =
        move || preview.with(|all| all.servers.iter().map(candidate).collect::<Vec<_>>());
    let children = (
        field(label, focused(text_area(text).attr("rows", "7").placeholder(EXAMPLE))),
        list(placeholders, String::clone, move |name| placeholder(name.get_clone(), values)),
        candidates,
        warnings(move || preview.with(|preview| preview.problems.clone())),
        alert(error),
        block("actions", actions),
    );
    form(add, children).into()
}

pub(super) fn from_dsh() -> View {
    let error = create_signal(String::new());
    let imported = create_signal(false);
    let offer = move |server: ReadSignal<Candidate>| {
        let import = move || {
            let names = vec![server.with(|server| server.name.clone())];
            imported.set(true);
            host::act(Request::Import { source: Source::Dsh, names }, error);
        };
        block("row", (move || server.with(candidate), button(t("Import", "导入"), import)))
    };
    let preview = host::live(error, || Request::PreviewImport { source: Source::Dsh });
    loaded(preview, move |preview: ReadSignal<Preview>| {
        let new = move || {
            preview.get_clone().servers.into_iter().filter(|s| !s.taken).collect::<Vec<_>>()
        };
        let about = t(
            "dsh's own client shows no Apps. After an import, disable that server's row in dsh's \
             configuration file, and Porthole takes over its tools.",
            "dsh 自带的客户端不显示应用。导入后，请在 dsh 配置文件中停用该服务器的条目，Porthole 随即接管其工具。",
        );
        let title = t("Servers of dsh's own MCP client", "dsh 自带 MCP 客户端的服务器");
        when(
            move || imported.get() || !new().is_empty(),
            move || {
                section(title, (hint(about), list(new, |s| s.name.clone(), offer), alert(error)))
            },
        )
    })
}

fn new_names(preview: &Preview) -> Vec<String> {
    preview
        .servers
        .iter()
        .filter(|server| !server.taken)
        .map(|server| server.name.clone())
        .collect()
}

fn candidate(server: &Candidate) -> View {
    let taken = server.taken.then(|| tag(t("Name in use; left out", "名称已被占用，将跳过")));
    let lines = [std::slice::from_ref(&server.target), &server.details].concat().join("\n");
    block("candidate", (block("title", (server.name.clone(), taken)), listing(lines)))
}

fn placeholder(name: String, values: Signal<BTreeMap<String, String>>) -> View {
    let text = create_signal(values.with(|values| values.get(&name).cloned().unwrap_or_default()));
    let label = (t("Value for ", "请填写 "), code(format!("${{{name}}}")));
    let keep = move |_| {
        values.update(|values| match text.get_clone() {
            text if text.is_empty() => values.remove(&name),
            text => values.insert(name.clone(), text),
        });
    };
    field(label, text_input(text).on(events::input, keep))
}
