//! The `dsh://` resources. Most are a reading tool's result under another name.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use crate::control::cut::{Source, mark, set_part, tail};
use crate::control::error::{Code, Result};
use crate::control::limits::PAGE_BYTES;
use crate::control::report::Transcript;
use crate::control::tools::{all_sessions, call};
use crate::control::{Core, extend, known};
use crate::dsh::sessions::Pick;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const LIST_PAGE: usize = 200;
const EVENTS_PAGE: u64 = 200;
const MAX_COMPLETIONS: usize = 30;
const ACTIVITY_TAIL_CHARS: usize = 400;

/// Each path after `dsh://`, and what is there. One with a `{` is a template.
const PATHS: &[(&str, &str)] = &[
    ("status", "The control server's state, settings and clients"),
    ("status/config", "The control server's settings"),
    ("status/stats", "Uptime and counts"),
    ("status/connections", "The connected clients"),
    ("guide", "How to drive dsh; read this first"),
    ("guide/concepts", "Sessions, turns, requests and approvals"),
    ("guide/workflows", "Recipes"),
    ("guide/results", "How to read a result"),
    ("guide/errors", "Error codes and what to do"),
    ("guide/limits", "Limits"),
    ("tools", "The tools that every dsh session gets"),
    ("workspaces", "The workspace directories"),
    ("sessions", "Every session, newest first"),
    ("models", "The providers and their models"),
    ("presets", "The agent presets"),
    ("models/{provider}", "One provider's models"),
    ("workspaces/{id}", "One workspace"),
    ("sessions/{sessionId}", "A session's state"),
    ("sessions/{sessionId}/history", "A session's latest messages"),
    ("sessions/{sessionId}/history/{before}", "The messages before an index"),
    ("sessions/{sessionId}/events", "A session's raw log, from its start"),
    ("sessions/{sessionId}/events/{after}", "The raw log after an index; pass next"),
    ("sessions/{sessionId}/activity", "What a session is doing now"),
    ("search/{query}", "The sessions whose messages contain a phrase"),
];

pub(crate) fn history_uri(session: &str) -> String {
    format!("dsh://sessions/{}/history", encode(session))
}

pub(super) fn mime_type(uri: &str) -> &'static str {
    if uri.starts_with("dsh://guide") { "text/markdown" } else { "application/json" }
}

/// The decoded parts of a `dsh://` URI's path.
pub(super) fn segments(uri: &str) -> Vec<String> {
    let parts = uri.strip_prefix("dsh://").into_iter().flat_map(|path| path.split('/'));
    parts.map(|part| percent_decode_str(part).decode_utf8_lossy().into()).collect()
}

pub(super) fn templates() -> Value {
    let templates = PATHS.iter().filter(|(path, _)| path.contains('{'));
    templates.map(|(path, about)| entry("uriTemplate", path, about)).collect()
}

/// One page of the fixed resources, followed by those of whatever this profile can list.
pub(super) async fn list(core: &Core, cursor: Option<String>) -> Result {
    let offset = cursor.map_or(Ok(0), |cursor| cursor.parse::<usize>());
    let offset = offset.map_err(|_| Code::InvalidArgument.because("invalid cursor"))?;
    let fixed = PATHS.iter().filter(|(path, _)| !path.contains('{'));
    let mut all: Vec<(String, String)> =
        fixed.map(|&(path, about)| (path.into(), about.into())).collect();
    for provider in core.dsh.models().await.into_iter().flat_map(|catalog| catalog.providers) {
        all.push((format!("models/{}", encode(&provider.id)), provider.id));
    }
    for workspace in core.dsh.workspaces().await.into_iter().flat_map(|found| found.items) {
        all.push((format!("workspaces/{}", encode(&workspace.id)), workspace.path));
    }
    for session in core.dsh.summaries().await.into_iter().flatten() {
        let (id, title) = (encode(&session.header.id), session.title.unwrap_or_default());
        let parts =
            ["", "/history", "/events", "/activity"].iter().take(if session.live { 4 } else { 1 });
        all.extend(parts.map(|part| (format!("sessions/{id}{part}"), title.clone())));
    }
    let page =
        all.iter().skip(offset).take(LIST_PAGE).map(|(path, about)| entry("uri", path, about));
    let next = offset.saturating_add(LIST_PAGE);
    Ok(known(json!({
        "resources": page.collect::<Value>(),
        "nextCursor": (next < all.len()).then(|| next.to_string()),
    })))
}

pub(super) async fn read(core: &Arc<Core>, uri: &str) -> Result {
    let unknown = || Code::NotFound.because(format!("unknown resource {uri}"));
    let index = |text: &str| text.parse::<u32>().map(u64::from).map_err(|_| unknown());
    let tool = |name, arguments| call(core, name, arguments);
    let segments = segments(uri);
    match segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["status"] => tool("dsh_status", json!({})).await,
        ["status", slice] | [slice @ ("config" | "stats" | "connections")] => {
            let fields: &[&str] = match slice {
                "config" => &["name", "version", "config"],
                "stats" => &["listening", "endpoint", "startedAt", "uptimeMs", "stats"],
                "connections" => &["connections"],
                _ => return Err(unknown()),
            };
            let mut status = tool("dsh_status", json!({})).await?;
            Ok(fields.iter().map(|&field| (field, status[field].take())).collect())
        }
        ["guide"] => tool("dsh_get_started", json!({})).await,
        ["guide", section] => tool("dsh_get_started", json!({"section": section})).await,
        ["tools"] => tool("dsh_list_tools", json!({})).await,
        ["workspaces"] => tool("workspace_list", json!({})).await,
        ["workspaces", id] => {
            element(&tool("workspace_list", json!({})).await?["workspaces"], id).ok_or_else(unknown)
        }
        ["models"] => {
            let mut models = tool("model_list", json!({})).await?;
            models["presets"].take();
            Ok(known(models))
        }
        ["models", id] => {
            element(&json!(core.dsh.models().await?.providers), id).ok_or_else(unknown)
        }
        ["presets"] => {
            let presets = core.dsh.presets().await?;
            Ok(json!({"total": presets.len(), "presets": presets}))
        }
        ["search", query] => tool("session_search", json!({"query": query})).await,
        ["sessions"] => all_sessions(core).await,
        ["sessions", id] => {
            let mut meta = tool("session_meta", json!({"sessionId": id})).await?;
            meta["historyReadable"] = true.into();
            Ok(meta)
        }
        ["sessions", id, "history"] => tool("session_history", json!({"sessionId": id})).await,
        ["sessions", id, "history", before] => {
            tool("session_history", json!({"sessionId": id, "beforeIndex": index(before)?})).await
        }
        ["sessions", id, "events"] => events(core, id, None).await,
        ["sessions", id, "events", after] => events(core, id, Some(index(after)?)).await,
        ["sessions", id, "activity"] => activity(core, id).await,
        _ => Err(unknown()),
    }
}

/// The values of a template's variable that begin with `start`.
pub(super) async fn complete(core: &Core, variable: &str, start: &str) -> Result {
    let mut values: Vec<String> = match variable {
        "provider" => core.dsh.models().await?.providers.into_iter().map(|one| one.id).collect(),
        "id" => core.dsh.workspaces().await?.items.into_iter().map(|one| one.id).collect(),
        "sessionId" => core.dsh.headers().await?.into_iter().map(|one| one.id).collect(),
        _ => Vec::new(),
    };
    values.retain(|value| value.starts_with(start));
    let total = values.len();
    values.truncate(MAX_COMPLETIONS);
    Ok(json!({"values": values, "total": total, "hasMore": total > MAX_COMPLETIONS}))
}

async fn events(core: &Core, id: &str, after: Option<u64>) -> Result {
    let start = after.map_or(0, |after| after + 1);
    let page = core.dsh.raw_events(id, start..start + EVENTS_PAGE).await?;
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for (index, event) in (start..).zip(&page.events) {
        let mut line = json!(format!(r#"{{"i":{index},{}"#, &event.get()[1..]));
        if line.to_string().len() > PAGE_BYTES {
            let mut outline = json!({"i": index});
            extend(&mut outline, core.dsh.outlines(id, index..index + 1).await?.pop().into());
            mark(&mut outline, "event", Source::Event(id.into(), index));
            line = outline.to_string().into();
        }
        bytes += line.to_string().len();
        if bytes > PAGE_BYTES {
            break;
        }
        lines.push(line);
    }
    let end = start + lines.len() as u64;
    Ok(known(json!({
        "sessionId": id,
        "total": page.total,
        "returned": lines.len(),
        "after": after,
        "next": end.checked_sub(1).filter(|_| end < page.total),
        "truncated": end < page.total,
        "lines": lines,
    })))
}

async fn activity(core: &Core, id: &str) -> Result {
    let session = core.tracker.get(id).await?;
    let (mut activity, last_message) = {
        let state = session.state();
        let activity = known(json!({
            "sessionId": id,
            "active": state.is_working(),
            "turns": state.ledger.turns.len(),
            "totalEvents": state.ledger.next,
            "lastTool": state.ledger.last_tool,
            "lastEventTime": state.ledger.last_time,
        }));
        (activity, state.ledger.last_message.as_ref().map(|(seq, _)| *seq))
    };
    if let Some(seq) = last_message {
        let events = session.read(seq..seq + 1, Pick::Messages).await?;
        let text = Transcript::of(events).answer;
        let shown = tail(&text, ACTIVITY_TAIL_CHARS);
        set_part(&mut activity, "assistantTail", shown, &text, Source::Entry(id.into(), seq));
    }
    Ok(activity)
}

fn entry(key: &str, path: &str, about: &str) -> Value {
    let uri = format!("dsh://{path}");
    json!({key: uri, "name": path, "description": about, "mimeType": mime_type(&uri)})
}

fn element(list: &Value, id: &str) -> Option<Value> {
    list.as_array()?.iter().find(|element| element["id"] == id).cloned()
}

fn encode(id: &str) -> String {
    utf8_percent_encode(id, UNRESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_resource() {
        let manual = include_str!("../../../../docs/control.md");
        for (path, _) in PATHS {
            assert!(
                manual.contains(&format!("`dsh://{path}`")),
                "docs/control.md lacks dsh://{path}"
            );
        }
    }

    #[test]
    fn an_id_stays_one_segment() {
        assert_eq!(segments(&history_uri("a/b c")), ["sessions", "a/b c", "history"]);
    }
}
