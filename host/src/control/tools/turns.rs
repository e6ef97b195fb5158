//! Tools that give a session work and follow it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Call;
use crate::control::cut::{Source, prefix_within, set_part};
use crate::control::error::{Code, Result};
use crate::control::limits::{DEFAULT_WAIT_MS, PAGE_BYTES};
use crate::control::log::{Progress, Session, State};
use crate::control::mcp::history_uri;
use crate::control::requests::{self, NewRequest};
use crate::control::{changes, extend, known, report};
use crate::dsh::sessions::{Changes, Lane, Message, QueueEdit};

pub(super) async fn submit(call: &Call) -> Result {
    let session = call.session_to_drive().await?;
    let (id, is_new) = send(call, &session).await?;
    let state = session.state();
    Ok(known(json!({
        "sessionId": session.id,
        "requestId": id,
        "messageId": state.ledger.requests.get(&id).map(|request| &request.message_id),
        "accepted": true,
        "duplicate": (!is_new).then_some(true),
        "state": if state.is_working() { "running" } else { "idle" },
        "model": state.model(),
        "preset": state.preset(),
        "resource": history_uri(&session.id),
        "note": match state.progress(&id) {
            Some(Progress::Removed) => "this requestId was removed from the queue and will not run",
            Some(Progress::Parked) => "this requestId is parked; resume it with session_queue",
            _ => "wait with session_result and waitMs, or with session_poll",
        },
    })))
}

pub(super) async fn prompt(call: &Call) -> Result {
    let began = tokio::time::Instant::now();
    let session = call.session_to_drive().await?;
    let limit = call.wait(DEFAULT_WAIT_MS);
    let _waiting = call.begin_wait(&[&session.id], limit)?;
    let (id, _) = send(call, &session).await?;
    let settings = call.core.settings();
    let default =
        if call.caller.is_none() { settings.prompt_detail() } else { &settings.default_detail };
    let detail = call.maybe("detail").unwrap_or(default);
    let outcome =
        wait_and_report(call, &session, &id, limit.saturating_sub(began.elapsed()), detail);
    let result = outcome.await.map_err(|error| error.with(json!({"requestId": id})))?;
    as_prompt_result(&session.id, result)
}

/// Unlike `session_result`, `session_prompt` fails when its turn has.
pub(crate) fn as_prompt_result(session: &str, mut result: Value) -> Result {
    result["resource"] = history_uri(session).into();
    match result["error"].as_str() {
        Some(error) => Err(Code::TurnFailed.because(error).with(result)),
        None => Ok(result),
    }
}

pub(super) async fn result(call: &Call) -> Result {
    let session = call.session().await?;
    let id = requests::named_or_latest(&call.core, &session, call.maybe("requestId"))?;
    let (limit, settings) = (call.wait(0), call.core.settings());
    let _waiting = call.begin_wait(&[&session.id], limit)?;
    let detail = call.maybe("detail").unwrap_or(&settings.default_detail);
    wait_and_report(call, &session, &id, limit, detail).await
}

pub(super) async fn changes(call: &Call) -> Result {
    let (core, session) = (&call.core, call.session().await?);
    let id = requests::named_or_latest(core, &session, call.maybe("requestId"))?;
    let turn = match session.state().progress(&id) {
        Some(Progress::Taken(turn)) if turn.ended.is_some() => turn,
        _ => return Err(Code::WrongState.because("changes are known once the turn has ended")),
    };
    let changed = match turn.changes {
        Some(seq) => {
            changes::files(core, &session.id, seq).await?.ok_or_else(changes::forgotten)?
        }
        None => Changes::default(),
    };
    let mut result = json!({
        "sessionId": session.id,
        "requestId": id,
        "turn": turn.number,
        "total": changed.total,
        "files": changed.files,
        "diff": "",
    });
    if let Some(seq) = turn.changes {
        let diff = changes::diff(core, &session.id, seq).await?;
        let shown = prefix_within(&diff, PAGE_BYTES.saturating_sub(result.to_string().len()));
        set_part(&mut result, "diff", shown, &diff, Source::Diff(session.id.clone(), seq));
    }
    Ok(result)
}

pub(super) async fn cancel(call: &Call) -> Result {
    let cancelling = async {
        let session = call.session_to_drive().await?;
        if let Some(id) = call.maybe("requestId") {
            let cancelled = requests::cancel(&call.core, &session, id).await?;
            return Ok(json!({"cancelled": cancelled, "sessionId": session.id, "requestId": id}));
        }
        if !session.state().is_live() {
            return Err(Code::NotRunning.because(format!("session {} is not running", session.id)));
        }
        call.core.dsh.cancel(&session.id).await?;
        session.refresh().await?;
        let parked = session.state().ledger.queued();
        Ok(json!({"cancelled": true, "sessionId": session.id, "parked": parked}))
    };
    cancelling.await.map_err(|error| error.with(json!({"cancelled": false})))
}

pub(super) async fn queue(call: &Call) -> Result {
    let (edit, done) = match call.text("action") {
        "list" => return Ok(list_queue(&*call.session().await?)),
        "resume" => {
            let session = call.session_to_drive().await?;
            requests::resume(&call.core, &session).await?;
            return Ok(json!({"sessionId": session.id, "resumed": true}));
        }
        "edit" => (QueueEdit::Replace(call.needed("content")?), "updated"),
        "remove" => (QueueEdit::Remove, "removed"),
        _ => (QueueEdit::Steer, "steered"),
    };
    let (session, item) = (call.session_to_drive().await?, call.needed("itemId")?);
    call.core.dsh.edit_queue(&session.id, item, edit).await?;
    Ok(json!({"sessionId": session.id, done: item}))
}

fn list_queue(session: &Session) -> Value {
    let state = session.state();
    let row = |message: &Message| {
        known(json!({"messageId": message.id, "requestId": message.request, "text": message.text}))
    };
    let (queued, all) = (&state.ledger.next_turn, state.ledger.queued());
    let mut listed = json!({
        "sessionId": session.id,
        "queued": queued.iter().map(row).collect::<Value>(),
        "stepping": all - queued.len(),
    });
    extend(&mut listed, json!({"parked": (all > 0 && !state.is_working()).then_some(true)}));
    listed
}

async fn send(call: &Call, session: &Arc<Session>) -> Result<(String, bool)> {
    let id = call.maybe("requestId").map_or_else(|| uuid::Uuid::new_v4().to_string(), Into::into);
    let request = NewRequest {
        id: id.clone(),
        task: call.text("task").into(),
        lane: if call.text("mode") == "steer" { Lane::NextStep } else { Lane::NextTurn },
        delegation: call.caller.as_ref().map(|caller| caller.delegate(&call.core)).transpose()?,
    };
    let sent = requests::send(&call.core, session, request).await;
    let is_new = sent.map_err(|error| error.with(json!({"requestId": id})))?;
    Ok((id, is_new))
}

async fn wait_and_report(
    call: &Call,
    session: &Arc<Session>,
    id: &str,
    limit: Duration,
    detail: &str,
) -> Result {
    let narrate = |state: &State| {
        let Some(progress) = &call.progress else { return };
        let doing = match state.progress(id) {
            Some(Progress::Taken(turn)) => format!("turn {}, step {}", turn.number, turn.steps),
            _ => "queued".into(),
        };
        let now = format!("request {id}: {doing}");
        progress.send_if_modified(|before| std::mem::replace(before, now) != *before);
    };
    requests::wait(&call.core, session, id, limit, call.text("waitFor") != "turn", narrate).await?;
    report::of(&call.core, session, id, detail).await
}
