//! The MCP side: the `observe` tool, and the one resource that is the App or a snapshot.

use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use porthole_protocol::{APP_MIME_TYPE, APPS_EXTENSION};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListResourcesResult, ListToolsResult, MetaObject, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ServerCapabilities, ServerConfig, Tool, ToolAnnotations, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};

use super::observation::{Observation, Projection};
use super::{Source, snapshot};
use crate::assets;

const TOOL: &str = "observe";
const VIEW_URI: &str = "ui://automobile/observe";
const REQUEST_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

/// Serves one session. Sessions share the source, and nothing that it gave them.
pub(super) struct Session {
    source: Arc<Source>,
    latest: Mutex<Option<Arc<Observation>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Arguments {
    device_id: Option<String>,
    project: Option<Projection>,
    include_screenshot_image: Option<bool>,
}

impl Session {
    pub(super) fn new(source: Arc<Source>) -> Self {
        Self { source, latest: Mutex::default() }
    }

    async fn observe(&self, arguments: JsonObject) -> anyhow::Result<CallToolResult> {
        let Arguments { device_id, project, include_screenshot_image } =
            serde_json::from_value(arguments.into()).context("Invalid arguments")?;
        // Some models fill every optional string with "".
        let device = device_id.as_deref().filter(|id| !id.is_empty());
        let observation = self.source.observe(device).await?;
        let wants_image = include_screenshot_image.unwrap_or(false);
        let result = observation.to_result(project.unwrap_or_default(), wants_image);
        *self.latest.lock() = Some(Arc::new(observation));
        Ok(result)
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
            .with_server_info(Implementation::new("porthole-observe", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![tool()]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != TOOL {
            return Err(ErrorData::invalid_params(format!("no tool {:?}", request.name), None));
        }
        let observing = self.observe(request.arguments.unwrap_or_default());
        let outcome = context.ct.run_until_cancelled(observing).await;
        let outcome = outcome.context("The call was cancelled.").flatten();
        let failure = |error| CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]);
        Ok(outcome.unwrap_or_else(failure).into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let mut view = Resource::new(VIEW_URI, TOOL)
            .with_description("The observed screen, with a box around each element.")
            .with_mime_type(APP_MIME_TYPE);
        view.meta = renders_apps(&context).then(sealed);
        Ok(ListResourcesResult::with_all_items(vec![view]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != VIEW_URI {
            let message = format!("no resource {:?}", request.uri);
            return Err(ErrorData::resource_not_found(message, None));
        }
        let page = if renders_apps(&context) {
            let shell = assets::get("observe/index.html")
                .ok_or_else(|| ErrorData::internal_error("this build lacks the App", None))?;
            ResourceContents::text(String::from_utf8_lossy(shell.bytes), VIEW_URI)
                .with_meta(sealed())
        } else {
            let latest = self.latest.lock().clone();
            ResourceContents::text(snapshot::render(latest.as_deref()), VIEW_URI)
        };
        Ok(ReadResourceResult::new(vec![page.with_mime_type(APP_MIME_TYPE)]).into())
    }
}

/// A request's own capabilities win. They are read raw, since rmcp skips any that it cannot parse.
fn renders_apps(context: &RequestContext<RoleServer>) -> bool {
    match context.meta.get(REQUEST_CAPABILITIES).filter(|declared| declared.is_object()) {
        Some(declared) => offers_apps(declared),
        None => offers_apps(&json!(context.client_capabilities())),
    }
}

fn offers_apps(capabilities: &Value) -> bool {
    let apps = &capabilities["extensions"][APPS_EXTENSION];
    let types = apps["mimeTypes"].as_array();
    apps.is_object() && types.is_none_or(|types| types.iter().any(|it| it == APP_MIME_TYPE))
}

/// The App's `_meta`: it asks for no origin and no permission.
fn sealed() -> MetaObject {
    let csp = json!({
        "connectDomains": [], "resourceDomains": [], "frameDomains": [], "baseUriDomains": [],
    });
    MetaObject(object(json!({ "ui": { "csp": csp, "permissions": {}, "prefersBorder": true } })))
}

fn tool() -> Tool {
    let description = "Read a device's screen: its elements with their text, ids and bounds. \
        The user sees them drawn as boxes. This changes nothing on the device.";
    let input = json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "deviceId": {
                "type": "string",
                "description": "The device's serial. Needed only when several are connected.",
            },
            "project": {
                "type": "string",
                "enum": ["skeleton", "full"],
                "description": "skeleton (default): what can be read or acted on. full: every node.",
            },
            "includeScreenshotImage": {
                "type": "boolean",
                "description": "Add the screenshot, for you and behind the user's boxes. Default false.",
            },
        },
    });
    // No types, since a saved capture's fields pass through as they are.
    let output = json!({
        "type": "object",
        "required": ["screenSize"],
        "properties": {
            "screenSize": { "description": "The width and height of the space that bounds are in." },
            "skeleton": { "description": "Elements that can be acted on." },
            "context": { "description": "Other elements that have text." },
            "viewHierarchy": { "description": "Every node, in a full result." },
        },
    });
    Tool::new(TOOL, description, object(input))
        .with_title("Observe a device's screen")
        .with_raw_output_schema(Arc::new(object(output)))
        .with_annotations(ToolAnnotations::new().read_only(true).open_world(false))
        .with_meta(MetaObject(object(json!({ "ui": { "resourceUri": VIEW_URI } }))))
}
