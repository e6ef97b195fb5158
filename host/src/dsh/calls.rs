//! The model's calls: to servers' tools, to the tools of a session's Views, and for resources.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::peer::parse;
use super::{Link, Offer, ToolCall, ToolOutput, ToolSet};
use crate::apps::{Apps, META_KIND, ModelCall, ModelOutcome};
use crate::servers::{RequestOptions, Servers};

/// Runs the calls of servers' tools, and tells `apps` what dsh made of each.
pub(super) fn serve_server_tools(link: &Link, apps: &Apps) -> ToolSet {
    link.peer.on("logged/servers", {
        let apps = apps.clone();
        move |logged: Logged| {
            if logged.was_denied() {
                apps.note_guarded(&logged.name);
            }
            let meta = &logged.meta;
            let reference = meta["ref"].as_str().filter(|_| meta["kind"] == META_KIND);
            apps.call_logged(&logged.session, &logged.call_id, logged.seq, reference);
        }
    });
    let (own_link, apps) = (link.clone(), apps.clone());
    link.tool_set("servers", move |ToolCall { name, session, call_id, workspace, arguments }| {
        let (link, apps) = (own_link.clone(), apps.clone());
        async move {
            let call = ModelCall { session, call_id, tool: name, arguments, workspace };
            output(&link, apps.call_for_model(call).await).await
        }
    })
}

/// Offers each session the tools of its live Views. Never returns while the host runs.
pub(super) fn serve_view_tools(link: &Link, apps: &Apps) -> impl Future<Output = ()> + use<> {
    let mut view_tools = apps.view_tools();
    let (own_link, apps) = (link.clone(), apps.clone());
    let set = link.tool_set("views", move |call| {
        let (link, apps) = (own_link.clone(), apps.clone());
        async move {
            let outcome = apps.call_view_tool(&call.session, &call.name, call.arguments).await;
            output(&link, outcome).await
        }
    });
    async move {
        let mut before = BTreeSet::new();
        loop {
            let tools = view_tools.borrow_and_update().clone();
            let now: BTreeSet<String> = tools.iter().map(|tool| tool.session.clone()).collect();
            for session in before.union(&now) {
                let own = tools.iter().filter(|tool| tool.session == *session);
                let offers = own.map(|tool| Offer::Tool {
                    name: &tool.name,
                    description: &tool.description,
                    parameters: &tool.input_schema,
                    concurrent: false,
                });
                let offers: Vec<_> = offers.collect();
                match set.offer("views", Some(session), &offers).await {
                    Ok(refusals) => refusals.iter().for_each(|refusal| {
                        tracing::warn!("dsh refused an App's {}: {}", refusal.name, refusal.cause);
                    }),
                    Err(error) => tracing::warn!("cannot offer an App's tools: {error}"),
                }
            }
            before = now;
            if view_tools.changed().await.is_err() {
                return;
            }
        }
    }
}

/// Answers dsh's own tools `list_mcp_resources`, `list_mcp_resource_templates` and
/// `read_mcp_resource`.
pub(super) fn serve_resources(link: &Link, servers: &Servers) {
    let servers = servers.clone();
    link.peer.serve("resources", move |request: ResourceRequest, _| {
        let servers = servers.clone();
        async move {
            let ResourceRequest { server, session, method, params } = request;
            let params = to_raw_value(&params).map_err(|error| error.to_string())?;
            let options = RequestOptions { session, ..RequestOptions::default() };
            let result = servers.request(&server, &method, Some(&params), options).await;
            let result = parse(&result.map_err(|error| error.to_string())?);
            Ok(without_meta(result.map_err(|error| error.to_string())?))
        }
    });
}

/// One of our calls, once dsh has logged its result.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Logged {
    name: String,
    session: String,
    call_id: String,
    seq: u64,
    /// Whether dsh let the call reach us.
    ran: bool,
    #[serde(default)]
    meta: Value,
    error_code: Option<String>,
}

impl Logged {
    fn was_denied(&self) -> bool {
        let code = self.error_code.as_deref();
        !self.ran && !matches!(code, Some("ABORTED_BEFORE_DISPATCH" | "UNKNOWN_TOOL"))
    }
}

#[derive(Deserialize)]
struct ResourceRequest {
    server: String,
    session: Option<String>,
    method: String,
    #[serde(flatten)]
    params: Map<String, Value>,
}

async fn output(link: &Link, outcome: ModelOutcome) -> ToolOutput {
    ToolOutput {
        content: link.content(outcome.content).await,
        is_error: outcome.is_error,
        meta: outcome.reference.map(|reference| json!({ "kind": META_KIND, "ref": reference })),
    }
}

/// `_meta` is for the host and its Views, never for the model.
fn without_meta(mut result: Map<String, Value>) -> Map<String, Value> {
    result.shift_remove("_meta");
    let items = result.values_mut().filter_map(Value::as_array_mut).flatten();
    for item in items.filter_map(Value::as_object_mut) {
        item.shift_remove("_meta");
    }
    result
}
