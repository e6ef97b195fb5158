//! Tools for approvals and questions.

use serde::Deserialize;
use serde_json::{Value, json};

use super::sessions::policy_argument;
use super::{Call, poll};
use crate::control::asks::{self, Pending};
use crate::control::error::{Code, Result};
use crate::control::guard::{Rights, forbidden};
use crate::control::known;
use crate::control::log::Approval;
use crate::dsh::sessions::ApprovalOutcome;

pub(super) async fn approvals(call: &Call) -> Result {
    let sessions = list(call, "approvals", |pending| pending.approvals).await?;
    Ok(json!({"control": call.core.settings().approval_control, "sessions": sessions}))
}

pub(super) async fn questions(call: &Call) -> Result {
    Ok(json!({"sessions": list(call, "questions", |pending| pending.questions).await?}))
}

pub(super) async fn answer_approval(call: &Call) -> Result {
    let answering = async {
        let session = call.session().await?;
        if let Some(caller) = &call.caller {
            caller.may_approve(&call.core, &session)?;
        }
        let (id, call_id) = (call.maybe("approvalId"), call.maybe("callId"));
        if id.is_none() && call_id.is_none() {
            return Err(Code::InvalidArgument.because("approvalId or callId is required"));
        }
        let matches = |asked: &Approval| {
            id.is_none_or(|id| asked.id == id)
                && (call_id.is_none() || asked.call_id.as_deref() == call_id)
        };
        let outcome = match call.text("decision") {
            "allow" => ApprovalOutcome::Allowed,
            _ => ApprovalOutcome::Rejected,
        };
        let id = asks::answer_approval(&session, matches, outcome).await?;
        Ok(
            json!({"sessionId": session.id, "ok": true, "approvalId": id, "outcome": outcome.as_str()}),
        )
    };
    answering.await.map_err(|error| error.with(json!({"ok": false})))
}

pub(super) async fn answer_questions(call: &Call) -> Result {
    let session = call.session_to_drive().await?;
    if call.caller.as_ref().is_some_and(|caller| caller.is(&session.id)) {
        return Err(forbidden("a session cannot answer its own questions"));
    }
    let answers = Vec::deserialize(&call.arguments["answers"])
        .map_err(|error| Code::InvalidArgument.because(format!("answers is malformed: {error}")))?;
    let mut batches = Pending::of(&call.core, &session.state())?.questions;
    for name in ["eventId", "callId"] {
        batches.retain(|batch| call.maybe(name).is_none_or(|id| batch[name] == id));
    }
    let id = match batches.as_slice() {
        [batch] => batch["eventId"].as_str().unwrap_or_default(),
        [] => return Err(Code::NotFound.because("no such questions are pending")),
        _ => return Err(Code::InvalidArgument.because("several batches are pending; give eventId")),
    };
    asks::answer_questions(&session, id, answers)?;
    Ok(json!({"sessionId": session.id, "ok": true, "eventId": id}))
}

pub(super) async fn policy(call: &Call) -> Result {
    if call.text("action") == "get" {
        let session = call.session().await?;
        let state = session.state();
        return Ok(
            json!({"sessionId": session.id, "live": state.is_live(), "policy": state.ledger.policy}),
        );
    }
    let session = call.session_to_drive().await?;
    let policy = policy_argument(call, "policy")
        .ok_or_else(|| Code::InvalidArgument.because("policy is required to set"))?;
    call.may_grant(&Rights { policy, ..Rights::of(&session.state()) })?;
    call.core.dsh.set_policy(&session.id, policy).await?;
    Ok(json!({"ok": true, "sessionId": session.id, "policy": policy}))
}

async fn list(call: &Call, field: &str, pick: fn(Pending) -> Vec<Value>) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for found in poll::find_all(&call.core, &call.list("sessionIds")).await? {
        let session = match found {
            Ok(session) => session,
            Err(mut row) => {
                row[field] = json!([]);
                rows.push(row);
                continue;
            }
        };
        let state = session.state();
        let pending = Pending::of(&call.core, &state)?;
        let name = pending.state_name(&state);
        let entries = pick(pending);
        let for_person = entries.iter().any(|entry| entry["answerable"] == false);
        rows.push(known(json!({
            "sessionId": session.id,
            "state": name,
            "policy": state.ledger.policy,
            field: entries,
            "note": for_person.then_some("what is not answerable waits for a person in dsh"),
        })));
    }
    Ok(rows)
}
