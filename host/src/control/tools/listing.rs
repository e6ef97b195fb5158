//! Tools that find and describe sessions.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::Call;
use crate::control::asks::Pending;
use crate::control::cut::{head, tail};
use crate::control::error::Result;
use crate::control::guard::real_path;
use crate::control::limits::{PAGE_BYTES, SEARCH_TIME};
use crate::control::{Core, extend, known};
use crate::dsh::sessions::{Kind, Pick, SessionSummary};

const MAX_COLD_TITLES: usize = 50;
const MAX_SEARCH_RESULTS: usize = 20;
const SEARCH_PAGE: u64 = 2000;
const SNIPPET_MARGIN: usize = 80;

pub(super) async fn sessions(call: &Call) -> Result {
    let dsh = &call.core.dsh;
    let (mut sessions, archived) = summaries(&call.core).await?;
    if let Some(scope) = call.maybe("scope").filter(|&scope| scope != "all") {
        sessions.retain(|session| archived.contains(&session.header.id) == (scope == "archived"));
    }
    if let Some(root) = call.maybe("cwd").filter(|cwd| !cwd.is_empty()).map(real_path) {
        sessions
            .retain(|s| s.header.cwd.as_ref().is_some_and(|cwd| real_path(cwd).starts_with(&root)));
    }
    let mut title_search = Value::Null;
    if call.flag("includeCold") {
        let mut cold: Vec<_> =
            sessions.iter_mut().filter(|s| !s.live && s.title.is_none()).collect();
        let truncated = cold.len() > MAX_COLD_TITLES;
        cold.truncate(MAX_COLD_TITLES);
        title_search = json!({"coldScanned": cold.len(), "coldTruncated": truncated});
        let ids: Vec<_> = cold.iter().map(|session| session.header.id.as_str()).collect();
        let titles = dsh.titles(&ids).await?;
        cold.into_iter().zip(titles).for_each(|(session, title)| session.title = title);
    }
    if let Some(part) = call.maybe("title").filter(|part| !part.is_empty()).map(str::to_lowercase) {
        sessions
            .retain(|s| s.title.as_ref().is_some_and(|title| title.to_lowercase().contains(&part)));
    }
    let (offset, limit) = (call.number("offset").unwrap_or(0), call.number("limit").unwrap_or(20));
    let mut bytes = 0;
    let rows =
        sessions.iter().skip(offset as usize).take(limit as usize).map(|s| row(s, &archived));
    let rows: Vec<_> = rows
        .take_while(|row| {
            let fits = bytes < PAGE_BYTES;
            bytes += row.to_string().len();
            fits
        })
        .collect();
    let next = offset as usize + rows.len();
    Ok(known(json!({
        "total": sessions.len(),
        "sessions": rows,
        "nextOffset": (next < sessions.len()).then_some(next),
        "titleSearch": title_search,
    })))
}

/// Every session, with no limit.
pub(crate) async fn all_sessions(core: &Core) -> Result {
    let (sessions, archived) = summaries(core).await?;
    let rows: Value = sessions.iter().map(|session| row(session, &archived)).collect();
    Ok(json!({"total": sessions.len(), "sessions": rows}))
}

pub(super) fn output_schema() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let fields = json!({"sessionId": text, "createdAt": number, "title": text, "cwd": text});
    let row =
        json!({"type": "object", "properties": fields, "required": ["sessionId", "createdAt"]});
    json!({
        "type": "object",
        "properties": {"total": number, "sessions": {"type": "array", "items": row}, "nextOffset": number},
        "required": ["total", "sessions"],
    })
}

pub(super) async fn meta(call: &Call) -> Result {
    let session = call.session().await?;
    let creator = call.core.store.creator(&session.id)?;
    let state = session.state();
    let (ledger, mut meta) = (&state.ledger, state.identity());
    let (open, started) = (ledger.open_turn(), ledger.turns.len());
    let context = ledger.context_tokens.map(|tokens| {
        let ratio = ledger.context_window.map(|window| tokens as f64 / window as f64);
        known(json!({"tokens": tokens, "contextWindow": ledger.context_window, "ratio": ratio, "source": "log"}))
    });
    let fields = json!({
        "createdAt": state.header.created_at,
        "createdBy": creator,
        "title": ledger.title,
        "agentPreset": state.preset(),
        "model": state.model(),
        "sandbox": ledger.sandbox,
        "approvalPolicy": ledger.policy,
        "live": state.is_live(),
        "state": Pending::of(&call.core, &state)?.state_name(&state),
        "turn": known(json!({
            "current": open.map(|turn| turn.number),
            "started": started,
            "completed": started - usize::from(open.is_some()),
            "open": open.is_some(),
        })),
        "step": known(json!({
            "current": open.map(|turn| turn.steps).filter(|_| ledger.step_open),
            "total": ledger.steps,
            "open": ledger.step_open,
            "inCurrentTurn": open.map_or(0, |turn| turn.steps),
        })),
        "context": context,
        "eventsReadable": true,
    });
    extend(&mut meta, fields);
    Ok(meta)
}

pub(super) async fn subagents(call: &Call) -> Result {
    let (dsh, recursive) = (&call.core.dsh, call.flag("recursive"));
    let parent = call.core.tracker.get(call.text("parentSessionId")).await?;
    let (mut found, headers) = tokio::try_join!(dsh.subagents(&parent.id), dsh.headers())?;
    found.retain(|subagent| recursive || subagent.depth == 1);
    let created: HashMap<_, _> =
        headers.iter().map(|header| (&header.id, header.created_at)).collect();
    let rows = found.iter().map(|subagent| {
        let mut row = json!({"mode": "unknown"});
        extend(&mut row, json!(subagent));
        extend(&mut row, json!({"createdAt": created.get(&subagent.id)}));
        row
    });
    let rows: Value = rows.collect();
    Ok(
        json!({"parentSessionId": parent.id, "recursive": recursive, "total": found.len(), "subagents": rows}),
    )
}

/// Reads the logs themselves, newest first: dsh's own index is off unless the user turns it on.
pub(super) async fn search(call: &Call) -> Result {
    let (core, query) = (&call.core, call.text("query").trim());
    let (sessions, deadline) = (core.dsh.summaries().await?, Instant::now() + SEARCH_TIME);
    let (phrase, mut next) = (query.to_lowercase(), call.number("offset").unwrap_or(0) as usize);
    let (mut results, mut unreadable) = (Vec::new(), Vec::new());
    while let Some(SessionSummary { header, title, .. }) = sessions.get(next)
        && results.len() < MAX_SEARCH_RESULTS
        && Instant::now() < deadline
    {
        match first_match(core, &header.id, &phrase).await {
            Ok(None) => {}
            Ok(snippet) => results
                .push(known(json!({"sessionId": header.id, "snippet": snippet, "title": title}))),
            Err(error) => unreadable.push(json!({"sessionId": header.id, "error": error.message})),
        }
        next += 1;
    }
    let has_more = next < sessions.len();
    Ok(known(json!({
        "query": query,
        "results": results,
        "hasMore": has_more,
        "nextOffset": has_more.then_some(next),
        "unreadable": (!unreadable.is_empty()).then_some(&unreadable),
    })))
}

async fn first_match(core: &Core, session: &str, phrase: &str) -> Result<Option<String>> {
    let mut start = 0;
    loop {
        let page = core.dsh.events(session, start..start + SEARCH_PAGE, Pick::Messages).await?;
        let found = page.events.iter().find_map(|event| match &event.kind {
            Kind::User { text } | Kind::Assistant { text, .. } => snippet(text, phrase),
            _ => None,
        });
        start += SEARCH_PAGE;
        if found.is_some() || start >= page.total {
            return Ok(found);
        }
    }
}

/// The text around the first occurrence of the lower-case `phrase`.
fn snippet(text: &str, phrase: &str) -> Option<String> {
    let mut remaining = text.to_lowercase().find(phrase)?;
    // Lower case can have another length, so the offset is walked back to the original.
    let (start, _) = text.char_indices().find(|(_, character)| {
        let reached = remaining == 0;
        remaining = remaining.saturating_sub(character.to_lowercase().map(char::len_utf8).sum());
        reached
    })?;
    let (before, from) = text.split_at(start);
    Some([tail(before, SNIPPET_MARGIN), head(from, 2 * SNIPPET_MARGIN)].concat())
}

async fn summaries(core: &Core) -> Result<(Vec<SessionSummary>, HashSet<String>)> {
    let sessions = core.dsh.summaries().await?;
    Ok((sessions, core.dsh.workspaces().await?.archived.into_iter().collect()))
}

fn row(session: &SessionSummary, archived: &HashSet<String>) -> Value {
    let header = &session.header;
    known(json!({
        "sessionId": header.id,
        "createdAt": header.created_at,
        "title": session.title,
        "cwd": header.cwd,
        "agentPreset": session.preset,
        "parentSession": header.parent_session,
        "origin": header.origin,
        "delegationDepth": header.delegation_depth,
        "model": session.model,
        "live": session.live,
        "archived": archived.contains(&header.id).then_some(true),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snippet_keeps_the_case_and_finds_its_place() {
        let text = format!("{} The NEEDLE", "İ".repeat(300));
        assert!(snippet(&text, "needle").unwrap().ends_with("İ The NEEDLE"));
        assert_eq!(snippet("hay", "needle"), None);
    }
}
