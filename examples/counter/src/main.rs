//! An MCP App server over stdio. The model shows the counter, and only its View can increment it.

use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListResourcesResult, ListToolsResult, MetaObject, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

const VIEW_URI: &str = "ui://counter/app";
const VIEW_TYPE: &str = "text/html;profile=mcp-app";
const VIEW_HTML: &str = include_str!(concat!(env!("OUT_DIR"), "/view.html"));

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    Counter::default().serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

#[derive(Default)]
struct Counter {
    count: AtomicU64,
}

impl ServerHandler for Counter {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
            .with_server_info(Implementation::new("counter", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            tool("show_counter", "Show the user the counter.", json!({ "resourceUri": VIEW_URI }))
                .with_title("Counter"),
            tool("increment_counter", "Add one to the counter.", json!({ "visibility": ["app"] })),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let count = match request.name.as_ref() {
            "show_counter" => self.count.load(Ordering::Relaxed),
            "increment_counter" => {
                // A restarted server goes on from what the View shows.
                let shown = request.arguments.as_ref().and_then(|all| all.get("shown")?.as_u64());
                self.count.fetch_max(shown.unwrap_or(0), Ordering::Relaxed);
                self.count.fetch_add(1, Ordering::Relaxed).wrapping_add(1)
            }
            other => return Err(ErrorData::invalid_params(format!("no tool {other}"), None)),
        };
        // The text is for the model, and the structured content for the View.
        let text = ContentBlock::text(format!("The counter is at {count}."));
        let mut result = CallToolResult::success(vec![text]);
        result.structured_content = Some(json!({ "count": count }));
        Ok(result.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let view = Resource::new(VIEW_URI, "Counter").with_mime_type(VIEW_TYPE);
        Ok(ListResourcesResult::with_all_items(vec![view]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != VIEW_URI {
            let message = format!("no resource {}", request.uri);
            return Err(ErrorData::resource_not_found(message, None));
        }
        let view = ResourceContents::text(VIEW_HTML, VIEW_URI).with_mime_type(VIEW_TYPE);
        Ok(ReadResourceResult::new(vec![view]).into())
    }
}

/// A tool that needs no arguments. `ui` is its MCP Apps metadata.
fn tool(name: &'static str, description: &'static str, ui: Value) -> Tool {
    Tool::new(name, description, object(json!({ "type": "object", "properties": {} })))
        .with_meta(MetaObject(object(json!({ "ui": ui }))))
}
