//! Tasks as protocol 2025-11-25 has them. rmcp knows only the later extension, so these messages are
//! answered before they reach it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ErrorData;
use serde_json::{Value, json};

use super::tasks::{self, POLL_INTERVAL_MS, Target};
use super::{Reply, tool_result};
use crate::control::tools::{self, as_prompt_result};
use crate::control::{Core, extend, report, requests};

/// The only version with these tasks.
pub(crate) const VERSION: &str = "2025-11-25";

const TOOL: &str = "session_prompt";
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// Adds the fields that rmcp's types lack to the result of `initialize` or `tools/list`.
pub(crate) fn advertise(result: &mut Value) {
    if result["protocolVersion"] == VERSION {
        result["capabilities"]["tasks"] =
            json!({"cancel": {}, "requests": {"tools": {"call": {}}}});
    }
    let tools = result.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten();
    for tool in tools.filter(|tool| tool["name"] == TOOL) {
        tool["execution"] = json!({"taskSupport": "optional"});
    }
}

/// Answers a request that is about a task.
pub(crate) async fn answer(core: Arc<Core>, request: Value) -> Value {
    let (field, value) = match run(&core, &request).await {
        Ok(result) => ("result", result),
        Err(error) => ("error", json!(error)),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], field: value})
}

async fn run(core: &Arc<Core>, request: &Value) -> Reply<Value> {
    let params = &request["params"];
    let id = params["taskId"].as_str().unwrap_or_default();
    match request["method"].as_str().unwrap_or_default() {
        "tools/call" if params["name"] == TOOL => {
            let tool = tools::find(TOOL).expect("it is in the table");
            let arguments = params["arguments"].as_object().cloned().unwrap_or_default();
            let id = tasks::start(core, tool, arguments).await?.task.task_id;
            let mut task = describe(core, &id).await?;
            task["status"] = "working".into();
            Ok(json!({"task": task}))
        }
        "tasks/get" => describe(core, id).await,
        "tasks/cancel" => {
            let Target { session, request, .. } = tasks::find(core, id).await?;
            if !requests::cancel(core, &session, &request).await? {
                return Err(ErrorData::invalid_params("the task is over already", None));
            }
            requests::wait(core, &session, &request, A_YEAR, false, |_| ()).await?;
            describe(core, id).await
        }
        // If the turn needs an answer, this is the pending result that says which tool gives it.
        "tasks/result" => {
            let Target { session, request, detail } = tasks::find(core, id).await?;
            requests::wait(core, &session, &request, A_YEAR, true, |_| ()).await?;
            let report = report::of(core, &session, &request, &detail).await?;
            let mut result = tool_result(core, as_prompt_result(&session.id, report), false);
            result.result_type = None;
            let mut result = json!(result);
            result["_meta"] = json!({"io.modelcontextprotocol/related-task": {"taskId": id}});
            Ok(result)
        }
        _ => {
            let cause = format!("only {TOOL} runs as a task, and tasks are not listed");
            Err(ErrorData::new(rmcp::model::ErrorCode::METHOD_NOT_FOUND, cause, None))
        }
    }
}

async fn describe(core: &Arc<Core>, id: &str) -> Reply<Value> {
    let target = tasks::find(core, id).await?;
    let report = report::of(core, &target.session, &target.request, "uri").await?;
    let status = match report["status"].as_str() {
        _ if report["waiting"].is_object() || report["parked"] == true => "input_required",
        Some("pending" | "running") => "working",
        Some(same @ ("completed" | "cancelled")) => same,
        _ => "failed",
    };
    let mut task =
        json!({"taskId": id, "status": status, "ttl": null, "pollInterval": POLL_INTERVAL_MS});
    extend(&mut task, target.times());
    extend(&mut task, json!({"statusMessage": report["error"]}));
    Ok(task)
}
