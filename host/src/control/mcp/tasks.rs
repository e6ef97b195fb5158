//! MCP Tasks. A task is a request under another name, so it lasts as long as the session's log.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{DateTime, SecondsFormat};
use rmcp::model::{CreateTaskResult, InputResponses, Task, TaskStatus};
use serde_json::{Map, Value, json};

use crate::control::asks::Pending;
use crate::control::error::{Code, Result};
use crate::control::log::Session;
use crate::control::tools::{Tool, as_prompt_result, call};
use crate::control::{Core, extend, known, now_ms, report, requests};

pub(super) const POLL_INTERVAL_MS: u64 = 500;

/// The request that a task id stands for.
pub(super) struct Target {
    pub(super) session: Arc<Session>,
    pub(super) request: String,
    pub(super) detail: String,
}

impl Target {
    pub(super) fn times(&self) -> Value {
        let ledger = &self.session.state().ledger;
        let created = ledger.requests.get(&self.request).map(|sent| timestamp(sent.sent_at));
        json!({"createdAt": created, "lastUpdatedAt": ledger.last_time.map(timestamp)})
    }
}

/// Submits what `session_prompt` was asked to run.
pub(super) async fn start(
    core: &Arc<Core>,
    prompt: &Tool,
    mut arguments: Map<String, Value>,
) -> Result<CreateTaskResult> {
    prompt.check(&mut arguments)?;
    let detail = arguments.get("detail").cloned();
    let detail = detail.unwrap_or_else(|| core.settings().prompt_detail().into());
    let receipt = call(core, "session_submit", arguments.into()).await?;
    let id = URL_SAFE_NO_PAD.encode(json!([receipt["requestId"], detail]).to_string());
    let task = Task::new(id, TaskStatus::Working, timestamp(now_ms()), timestamp(now_ms()))
        .with_status_message(format!(
            "request {} of session {}",
            receipt["requestId"], receipt["sessionId"]
        ));
    Ok(CreateTaskResult::new(task.with_poll_interval_ms(POLL_INTERVAL_MS)))
}

pub(super) async fn get(core: &Arc<Core>, id: &str) -> Result {
    let target = find(core, id).await?;
    let Target { session, request, detail } = &target;
    let result = report::of(core, session, request, detail).await?;
    let mut task = known(json!({
        "taskId": id,
        "pollIntervalMs": POLL_INTERVAL_MS,
        "statusMessage": result["note"].as_str().filter(|_| result["parked"] == true),
    }));
    extend(&mut task, target.times());
    let inputs = input_requests(&result["waiting"]);
    let outcome = match result["status"].as_str() {
        Some("cancelled") => json!({"status": "cancelled"}),
        Some("running") if !inputs.is_empty() => {
            json!({"status": "input_required", "inputRequests": inputs})
        }
        Some("pending" | "running") => json!({"status": "working"}),
        _ => {
            let result = super::tool_result(core, as_prompt_result(&session.id, result), false);
            json!({"status": "completed", "result": result})
        }
    };
    extend(&mut task, outcome);
    Ok(task)
}

/// Applies the client's answers. One to something that is no longer pending is ignored.
pub(super) async fn update(core: &Arc<Core>, id: &str, responses: InputResponses) -> Result<()> {
    let session = find(core, id).await?.session;
    let pending = Pending::of(core, &session.state())?;
    let response_to = |id: &Value| responses.get(id.as_str()?);
    for approval in &pending.approvals {
        let Some(response) = response_to(&approval["approvalId"]) else { continue };
        let allowed = response["action"] == "accept" && response["content"]["decision"] == "allow";
        let decision = if allowed { "allow" } else { "reject" };
        let answer = json!({"sessionId": session.id, "approvalId": approval["approvalId"], "decision": decision});
        call(core, "approval_answer", answer).await?;
    }
    for batch in &pending.questions {
        let Some(response) = response_to(&batch["eventId"]) else { continue };
        let answers: Value =
            items(&batch["questions"]).map(|asked| answer(asked, response)).collect();
        let answer =
            json!({"sessionId": session.id, "eventId": batch["eventId"], "answers": answers});
        call(core, "question_answer", answer).await?;
    }
    Ok(())
}

pub(super) async fn cancel(core: &Arc<Core>, id: &str) -> Result<()> {
    let Target { session, request, .. } = find(core, id).await?;
    requests::cancel(core, &session, &request).await.map(drop)
}

pub(super) async fn find(core: &Core, id: &str) -> Result<Target> {
    let unknown = || Code::UnknownRequest.because("unknown task");
    let json = URL_SAFE_NO_PAD.decode(id).map_err(|_| unknown())?;
    let (request, detail): (String, String) =
        serde_json::from_slice(&json).map_err(|_| unknown())?;
    let session = core.store.request(&request)?.ok_or_else(unknown)?.session;
    Ok(Target { session: core.tracker.get(&session).await?, request, detail })
}

/// A form for each approval and each batch of questions that the client may answer.
fn input_requests(waiting: &Value) -> Map<String, Value> {
    let form = |id: &Value, message: String, fields: Map<String, Value>| {
        let schema = json!({"type": "object", "properties": fields});
        let params = json!({"mode": "form", "message": message, "requestedSchema": schema});
        (text(id).to_owned(), json!({"method": "elicitation/create", "params": params}))
    };
    let approvals = items(&waiting["approvals"]).filter(|asked| asked["answerable"] == true);
    let approvals = approvals.map(|asked| {
        let (tool, reason) = (text(&asked["toolName"]), text(&asked["reason"]));
        let cut = if asked["truncated"] == true { " (cut short; see approval_list)" } else { "" };
        let message = format!("dsh asks to run {tool} with {}{cut}. {reason}", asked["arguments"]);
        let decision = json!({"type": "string", "enum": ["allow", "reject"]});
        form(&asked["approvalId"], message, Map::from_iter([("decision".into(), decision)]))
    });
    let questions = items(&waiting["questions"]).map(|batch| {
        let fields =
            items(&batch["questions"]).map(|asked| (text(&asked["id"]).into(), field(asked)));
        form(&batch["eventId"], "dsh has questions".into(), fields.collect())
    });
    approvals.chain(questions).collect()
}

fn field(question: &Value) -> Value {
    let labels: Vec<_> = items(&question["options"]).map(|option| &option["label"]).collect();
    let mut field = match (labels.is_empty(), question["multiSelect"] == true) {
        (true, _) => json!({"type": "string"}),
        (false, false) => json!({"type": "string", "enum": labels}),
        (false, true) => json!({"type": "array", "items": {"type": "string", "enum": labels}}),
    };
    extend(&mut field, json!({"title": question["question"], "description": question["detail"]}));
    field
}

/// A form that was declined skips every question.
fn answer(question: &Value, response: &Value) -> Value {
    let id = &question["id"];
    match &response["content"][text(id)] {
        _ if response["action"] != "accept" => json!({"id": id}),
        Value::Array(labels) => json!({"id": id, "selected": labels}),
        label if items(&question["options"]).any(|option| option["label"] == *label) => {
            json!({"id": id, "selected": [label]})
        }
        custom => json!({"id": id, "custom": custom}),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn timestamp(epoch_ms: u64) -> String {
    let time = DateTime::from_timestamp_millis(epoch_ms as i64).unwrap_or_default();
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
