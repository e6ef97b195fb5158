//! Tools that a View provides. Its session's model is offered them while the View lives.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use porthole_protocol::limits::{
    MAX_BLOCKS, MAX_VIEW_TOOL_BYTES, MAX_VIEW_TOOLS, VIEW_REQUEST_TIMEOUT,
};
use porthole_protocol::methods::CANCELLED;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::content::{ToolResult, bounded_list};
use super::page::notification;
use super::{Apps, Error, ModelOutcome, View};
use crate::servers::public_name;

/// A View's tool as the model sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewTool {
    /// The one session that is offered it.
    pub session: String,
    /// `app__<server>__<tool>`, which no server's own tool can be named.
    pub name: String,
    /// Says which App it is from.
    pub description: String,
    /// A JSON Schema of type `object`.
    pub input_schema: Value,
}

/// One View's tools, and the host's open requests to it.
#[derive(Default)]
pub(super) struct OfferedTools {
    /// Each with the View's own name for it.
    tools: Mutex<Vec<(String, ViewTool)>>,
    /// Whether a listing is waiting for `listing`. More than one need not.
    is_stale: AtomicBool,
    listing: tokio::sync::Mutex<()>,
    next_id: AtomicU64,
    /// By the JSON of the request's id.
    waiting: Mutex<HashMap<String, mpsc::Sender<News>>>,
}

enum News {
    Progress,
    Answer(Result<Box<RawValue>, Error>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage<'a> {
    #[serde(borrow)]
    tools: &'a RawValue,
    next_cursor: Option<String>,
}

impl OfferedTools {
    pub(super) fn handle_response(&self, id: &str, message: Result<&str, Error>) {
        #[derive(Deserialize)]
        struct Reply {
            result: Option<Box<RawValue>>,
            #[serde(default)]
            error: Failure,
        }
        #[derive(Default, Deserialize)]
        struct Failure {
            message: String,
        }
        let Some(waiter) = self.waiting.lock().remove(id) else { return };
        let answer = message.and_then(|text| {
            let Reply { result, error } = serde_json::from_str(text)?;
            result.ok_or_else(|| {
                Error::Failed(format!("the App answered with an error: {}", error.message))
            })
        });
        let _ = waiter.try_send(News::Answer(answer));
    }

    pub(super) fn handle_progress(&self, token: &str) {
        // One place always stays free for the answer.
        if let Some(waiter) = self.waiting.lock().get(token).filter(|waiter| waiter.capacity() > 1)
        {
            let _ = waiter.try_send(News::Progress);
        }
    }

    /// Ends the offer, and fails the open requests.
    pub(super) fn withdraw(&self) {
        self.tools.lock().clear();
        self.waiting.lock().clear();
    }
}

/// Tells the View when the host stops waiting for an answer.
struct Asked<'a> {
    view: &'a View,
    id: Value,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.view.activity.tools.waiting.lock().remove(&self.id.to_string()).is_some() {
            self.view.tell(&notification(CANCELLED, json!({ "requestId": self.id })));
        }
    }
}

impl Apps {
    /// The tools of all live Views.
    pub fn view_tools(&self) -> watch::Receiver<Arc<Vec<ViewTool>>> {
        self.0.view_tools.subscribe()
    }

    /// Calls a View's tool for the model. Dropping the future cancels the call.
    pub async fn call_view_tool(
        &self,
        session: &str,
        name: &str,
        arguments: Box<RawValue>,
    ) -> ModelOutcome {
        let call = async {
            let owner = self
                .0
                .views
                .all()
                .into_iter()
                .rev()
                .filter(|view| view.session == session)
                .find_map(|view| {
                    let own_name = view
                        .activity
                        .tools
                        .tools
                        .lock()
                        .iter()
                        .find(|(_, tool)| tool.name == name)?
                        .0
                        .clone();
                    Some((view, own_name))
                });
            let (view, own_name) = owner
                .ok_or_else(|| Error::Failed(format!("the App that provided {name} is closed")))?;
            let arguments: Value = serde_json::from_str(arguments.get())?;
            let result =
                ask(&view, "tools/call", json!({ "name": own_name, "arguments": arguments }))
                    .await?;
            let result = ToolResult::parse(&result)?;
            let (content, is_error) = (result.all_for_model(), result.is_error());
            Ok::<_, Error>(ModelOutcome { content, is_error, reference: None })
        };
        call.await.unwrap_or_else(Into::into)
    }

    /// Asks a View for its tools, in the background.
    pub(super) fn list_view_tools(&self, view: &Arc<View>) {
        if view.activity.tools.is_stale.swap(true, Ordering::Relaxed) {
            return;
        }
        let (apps, view) = (self.clone(), view.clone());
        tokio::spawn(async move {
            let offered = &view.activity.tools;
            let _listing = offered.listing.lock().await;
            offered.is_stale.store(false, Ordering::Relaxed);
            match view.while_open(list(&view)).await {
                Some(Ok(tools)) => *offered.tools.lock() = tools,
                Some(Err(error)) => tracing::warn!(
                    "a View of server {} did not list its tools: {error}",
                    view.server
                ),
                None => {}
            }
            apps.publish_view_tools();
        });
    }

    /// Where Views of one session offer the same tool, the newest View has it.
    pub(super) fn publish_view_tools(&self) {
        let tools = self
            .0
            .views
            .all()
            .into_iter()
            .flat_map(|view| view.activity.tools.tools.lock().clone());
        let by_name = BTreeMap::from_iter(
            tools.map(|(_, tool)| ((tool.session.clone(), tool.name.clone()), tool)),
        );
        super::publish(&self.0.view_tools, by_name.into_values().collect());
    }
}

async fn list(view: &View) -> Result<Vec<(String, ViewTool)>, Error> {
    view.call.allowed().await?;
    let (mut tools, mut params) = (Vec::new(), json!({}));
    for _ in 0..MAX_VIEW_TOOLS {
        let answer = ask(view, "tools/list", params).await?;
        let page: ToolPage<'_> = serde_json::from_str(answer.get())?;
        let definitions: Vec<&RawValue> = bounded_list(page.tools, MAX_BLOCKS, "tools")?;
        let offers = definitions.into_iter().filter_map(|definition| offer(view, definition));
        tools.extend(offers.take(MAX_VIEW_TOOLS - tools.len()));
        match page.next_cursor {
            Some(cursor) if tools.len() < MAX_VIEW_TOOLS => params = json!({ "cursor": cursor }),
            _ => break,
        }
    }
    Ok(tools)
}

/// A definition that a model's provider would refuse is left out, since it would fail every turn.
fn offer(view: &View, definition: &RawValue) -> Option<(String, ViewTool)> {
    let json = Some(definition.get()).filter(|json| json.len() <= MAX_VIEW_TOOL_BYTES)?;
    let definition: Value = serde_json::from_str(json).ok()?;
    let own_name = definition["name"].as_str()?;
    let schema = &definition["inputSchema"];
    let is_fit = schema.is_null() || schema["type"] == "object";
    let description = definition["description"].as_str().unwrap_or(own_name);
    let tool = ViewTool {
        session: view.session.clone(),
        name: public_name(&view.server, own_name).replacen("mcp", "app", 1),
        description: format!(
            "[Provided by the open MCP App {} of server {}] {description}",
            json!(view.title),
            view.server
        ),
        input_schema: if schema.is_null() { json!({ "type": "object" }) } else { schema.clone() },
    };
    is_fit.then(|| (own_name.to_owned(), tool))
}

async fn ask(view: &View, method: &str, mut params: Value) -> Result<Box<RawValue>, Error> {
    let offered = &view.activity.tools;
    let id = json!(format!("host-{}", offered.next_id.fetch_add(1, Ordering::Relaxed)));
    let (sender, mut news) = mpsc::channel(2);
    offered.waiting.lock().insert(id.to_string(), sender);
    let asked = Asked { view, id };
    params["_meta"] = json!({ "progressToken": asked.id });
    if !view.tell(&json!({ "jsonrpc": "2.0", "id": asked.id, "method": method, "params": params }))
    {
        return Err(Error::Closed);
    }
    loop {
        match tokio::time::timeout(VIEW_REQUEST_TIMEOUT, news.recv()).await {
            Ok(Some(News::Progress)) => {}
            Ok(Some(News::Answer(answer))) => return answer,
            Ok(None) => return Err(Error::Closed),
            Err(_) => {
                return Err(Error::Limit(format!(
                    "the App did not answer in {} s",
                    VIEW_REQUEST_TIMEOUT.as_secs()
                )));
            }
        }
    }
}
