//! The MCP face of the control server.

pub(super) mod early_tasks;
mod notices;
mod resources;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
pub(super) use notices::{Outbox, Watcher};
pub(super) use resources::history_uri;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams,
    CompleteRequestParams, CompleteResult, ContentBlock, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, GetTaskParams, GetTaskResult, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Reference,
    ResourceContents, ServerConfig, SubscribeRequestParams, SubscriptionFilter, TASKS_EXTENSION_ID,
    UnsubscribeRequestParams, UpdateTaskParams,
};
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::error::{Code, Error, Result};
use super::http::Client;
use super::limits::MAX_SUBSCRIPTIONS;
use super::tools::{self, Call, Effect, TOOLS, Tool};
use super::{Core, guide, known};

/// A client that restarts its timeout on progress hears from us at least this often.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

type Context = rmcp::service::RequestContext<RoleServer>;
type Reply<T> = std::result::Result<T, ErrorData>;
type Page = Option<PaginatedRequestParams>;

/// Answers one request. It holds no state of its own, so no call depends on a connection's memory.
pub(super) struct Handler(pub(super) Arc<Core>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let info = wire(json!({
            "protocolVersion": "2025-11-25",
            "serverInfo": {"name": "porthole", "title": "DeepSeek Harness", "version": env!("CARGO_PKG_VERSION")},
            "instructions": guide::instructions(self.0.settings().resource_first),
            "capabilities": {
                "tools": {"listChanged": true},
                "resources": {"subscribe": true, "listChanged": true},
                "completions": {},
                "prompts": {},
                "logging": {},
                "extensions": {TASKS_EXTENSION_ID: {}},
            },
        }));
        info.expect("a constant shape")
    }

    async fn list_tools(&self, _: Page, _: Context) -> Reply<ListToolsResult> {
        let listed = TOOLS.iter().filter(|tool| self.offers(tool));
        wire(json!({"tools": listed.map(definition).collect::<Value>()}))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Reply<CallToolResponse> {
        let tool = tools::find(&call.name).filter(|tool| self.offers(tool));
        let tool = tool.ok_or_else(|| {
            ErrorData::invalid_params(format!("unknown tool {:?}", call.name), None)
        })?;
        let arguments = call.arguments.unwrap_or_default();
        let wants_task = context.client_capabilities().is_some_and(|can| can.supports_tasks());
        let outcome = if wants_task && tool.name == "session_prompt" {
            match tasks::start(&self.0, tool, arguments).await {
                Ok(task) => return Ok(CallToolResponse::Task(task)),
                Err(error) => Err(error),
            }
        } else {
            let running = run_with_progress(tool, Call::new(self.0.clone(), arguments), &context);
            let cancelled = || ErrorData::internal_error("the wait was cancelled", None);
            context.ct.run_until_cancelled(running).await.ok_or_else(cancelled)?
        };
        Ok(CallToolResponse::Complete(tool_result(
            &self.0,
            outcome,
            tool.output_schema().is_some(),
        )))
    }

    async fn list_resources(&self, page: Page, _: Context) -> Reply<ListResourcesResult> {
        wire(resources::list(&self.0, page.and_then(|page| page.cursor)).await?)
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Reply<ListResourceTemplatesResult> {
        wire(json!({"resourceTemplates": resources::templates()}))
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        _: Context,
    ) -> Reply<ReadResourceResponse> {
        let content = resources::read(&self.0, &read.uri).await;
        let content =
            self.0.kept.fit(content.map_err(|error| error.with(json!({"uri": read.uri})))?);
        let mime_type = resources::mime_type(&read.uri);
        let contents = ResourceContents::text(tools::text_of(&content), read.uri);
        Ok(ReadResourceResult::new(vec![contents.with_mime_type(mime_type)]).into())
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Reply<ListPromptsResult> {
        let task = json!({"name": "task", "description": "What dsh should do", "required": true});
        let about = "Hand a task to DeepSeek Harness, and check what it did";
        wire(json!({"prompts": [{"name": "delegate", "description": about, "arguments": [task]}]}))
    }

    async fn get_prompt(
        &self,
        asked: GetPromptRequestParams,
        _: Context,
    ) -> Reply<GetPromptResponse> {
        let arguments = asked.arguments.filter(|_| asked.name == "delegate").unwrap_or_default();
        let task = arguments.get("task").and_then(Value::as_str).ok_or_else(|| {
            ErrorData::invalid_params("the only prompt is delegate, and it needs a task", None)
        })?;
        let content = json!({"type": "text", "text": guide::delegation(task)});
        wire::<GetPromptResult>(json!({"messages": [{"role": "user", "content": content}]}))
            .map(Into::into)
    }

    /// Some clients set a level unasked. Nothing is logged to them at any.
    #[expect(deprecated, reason = "the older protocol versions have it")]
    async fn set_level(&self, _: rmcp::model::SetLevelRequestParams, _: Context) -> Reply<()> {
        Ok(())
    }

    async fn complete(&self, asked: CompleteRequestParams, _: Context) -> Reply<CompleteResult> {
        let Reference::Resource(_) = asked.r#ref else { return Ok(CompleteResult::default()) };
        let (name, start) = (&asked.argument.name, &asked.argument.value);
        wire(json!({"completion": resources::complete(&self.0, name, start).await?}))
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Reply<()> {
        resources::read(&self.0, &request.uri).await?;
        Ok(client_of(&context)?.subscribe(&self.0, request.uri).await?)
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, context: Context) -> Reply<()> {
        client_of(&context)?.unsubscribe(&self.0, &request.uri);
        Ok(())
    }

    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut accepted = asked.clone();
        if let Some(uris) = &mut accepted.resource_subscriptions {
            uris.truncate(MAX_SUBSCRIPTIONS);
        }
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Reply<()> {
        let (accepted, outbox) = (context.accepted(), Arc::new(Outbox::default()));
        let mut watchers = Vec::new();
        if accepted.tools_list_changed == Some(true) {
            watchers.push(Watcher::of_tool_list(&self.0, &outbox));
        }
        if accepted.resources_list_changed == Some(true) {
            watchers.push(Watcher::of_resource_list(&self.0, &outbox).await?);
        }
        for uri in accepted.resource_subscriptions.iter().flatten() {
            watchers.push(Watcher::of_resource(&self.0, &outbox, uri).await?);
        }
        let forward = async {
            while let Ok(notice) = wire(outbox.next().await)
                && context.sink().send(notice).await.is_ok()
            {}
        };
        context.request_context().ct.run_until_cancelled(forward).await;
        Ok(())
    }

    async fn get_task(&self, task: GetTaskParams, _: Context) -> Reply<GetTaskResult> {
        wire(tasks::get(&self.0, &task.task_id).await?)
    }

    async fn update_task(&self, task: UpdateTaskParams, _: Context) -> Reply<()> {
        Ok(tasks::update(&self.0, &task.task_id, task.input_responses).await?)
    }

    async fn cancel_task(&self, task: CancelTaskParams, _: Context) -> Reply<()> {
        Ok(tasks::cancel(&self.0, &task.task_id).await?)
    }
}

impl Handler {
    fn offers(&self, tool: &Tool) -> bool {
        tool.effect != Effect::ReadsLikeResource || !self.0.settings().resource_first
    }
}

impl From<Error> for ErrorData {
    fn from(error: Error) -> Self {
        let (code, message) = (error.code, error.message.clone());
        match code {
            Code::DshError | Code::StoreError => {
                Self::internal_error(message, Some(error.into_json()))
            }
            _ => Self::invalid_params(message, Some(error.into_json())),
        }
    }
}

fn definition(tool: &Tool) -> Value {
    known(json!({
        "name": tool.name,
        "title": tool.title,
        "description": tool.description(),
        "inputSchema": tool.input_schema(),
        "outputSchema": tool.output_schema(),
        "annotations": {
            "readOnlyHint": tool.is_read_only(),
            "destructiveHint": tool.effect == Effect::Destroys,
        },
    }))
}

async fn run_with_progress(tool: &Tool, call: Call, context: &Context) -> Result {
    let Some(token) = context.meta.get_progress_token() else { return tool.run(call).await };
    let (sender, mut doing) = watch::channel("waiting".to_owned());
    let report = async {
        for count in 1_u32.. {
            let _ = tokio::time::timeout(PROGRESS_INTERVAL, doing.changed()).await;
            let progress = ProgressNotificationParam::new(token.clone(), count.into());
            let progress = progress.with_message(doing.borrow_and_update().clone());
            let _ = context.peer.notify_progress(progress).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = tool.run(call.reporting_to(sender)) => outcome,
        never = report => never,
    }
}

/// The text is complete by itself, since clients pass on either form alone.
fn tool_result(core: &Core, outcome: Result, structured: bool) -> CallToolResult {
    let text = |value: &Value| vec![ContentBlock::text(tools::text_of(value))];
    match outcome.map(|value| core.kept.fit(value)) {
        Ok(value) => {
            let mut result = CallToolResult::success(text(&value));
            result.structured_content = structured.then_some(value);
            result
        }
        Err(error) => CallToolResult::error(text(&core.kept.fit(error.into_json()))),
    }
}

fn client_of(context: &Context) -> Reply<&Arc<Client>> {
    let client = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get());
    client.ok_or_else(|| ErrorData::invalid_request("subscribing needs an Mcp-Session-Id", None))
}

fn wire<T: DeserializeOwned>(value: Value) -> Reply<T> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
