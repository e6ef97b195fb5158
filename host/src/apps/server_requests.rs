//! What passes between a View and its own server: requests one way, change notices the other.

use std::collections::BTreeMap;
use std::sync::Arc;

use porthole_protocol::limits::MAX_REQUEST_FIELD_BYTES;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::content::ToolResult;
use super::messages::{Request, Response};
use super::page::{notification, view_push};
use super::{Apps, Error, Frame, Route, View};
use crate::servers::{EventKind, RequestOptions, ServerEntry, ServerEvent, ServerState};

/// Keys of `_meta` that servers trust to come from the host.
const HOST_META_PREFIXES: [&str; 2] = ["io.modelcontextprotocol/", "ai.deepseek.dsh/"];

/// All else of a request stays behind: `inputResponses`, for one, would answer for the user.
/// It is read and written again, so that the server sees the very name that is checked.
#[derive(Deserialize, Serialize)]
struct Forwarded<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
    #[serde(borrow, rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a RawValue>,
}

impl Apps {
    /// Forwards a request, and gives the result's JSON.
    pub(super) async fn ask_server(&self, request: &Request<'_>) -> Result<String, Error> {
        let Request { view, method, .. } = *request;
        let params: Forwarded<'_> = request.params()?;
        let server = self.server_of(view).await?;
        match method {
            "tools/list" => {
                let tools =
                    server.tools.iter().filter(|tool| tool.visibility.app && !tool.disabled);
                let tools = Vec::from_iter(tools.map(|tool| &tool.definition));
                return Ok(serde_json::to_string(&BTreeMap::from([("tools", tools)]))?);
            }
            "tools/call" => check_callable(&server, params.name.as_ref())?,
            _ => {}
        }

        let mut meta: Map<String, Value> = match params.meta {
            Some(meta) => serde_json::from_str(bounded_field(meta.get(), "_meta")?)?,
            None => Map::new(),
        };
        let progress = meta.remove("progressToken").map(|token| progress_relay(request, token));
        meta.retain(|key, _| !HOST_META_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        let meta = (!meta.is_empty()).then(|| to_raw_value(&meta)).transpose()?;
        let params = to_raw_value(&Forwarded { meta: meta.as_deref(), ..params })?;

        let options = RequestOptions { progress, session: Some(view.session.clone()) };
        let mut result =
            self.0.servers.request(&view.server, method, Some(&params), options).await?;
        if method == "tools/call"
            && let Some(repaired) = ToolResult::parse(&result)?.repaired_for_view()?
        {
            result = repaired;
        }
        Ok(Box::<str>::from(result).into())
    }

    pub(super) async fn change_subscription(
        &self,
        request: &Request<'_>,
    ) -> Result<Response, Error> {
        #[derive(Deserialize)]
        struct Params {
            uri: String,
        }
        let Params { uri } = request.params()?;
        if request.method == "resources/subscribe" {
            self.subscribe(request.view, uri).await?;
        } else {
            request.view.activity.subscriptions.lock().remove(&uri);
        }
        Ok(Response::empty(Vec::new()))
    }

    pub(super) async fn subscribe(&self, view: &View, uri: String) -> Result<(), Error> {
        bounded_field(&uri, "subscribed URI")?;
        self.server_of(view).await?;
        let subscription = self.0.servers.subscribe_resource(&view.server, &uri).await?;
        view.activity.subscriptions.lock().insert(uri, subscription);
        Ok(())
    }

    /// The View's server, once its tools are known. Before that, a model-only tool would pass as unlisted.
    async fn server_of(&self, view: &View) -> Result<Arc<ServerEntry>, Error> {
        let gone = |what| Error::Refused(format!("the server {} {what}", view.server));
        let mut catalog = self.0.servers.catalog();
        let is_unknown = |server: &Arc<ServerEntry>| {
            server.tools.is_empty() && matches!(server.state, ServerState::Connecting)
        };
        let known =
            catalog.wait_for(|catalog| !catalog.server(&view.server).is_some_and(is_unknown)).await;
        match known.ok().and_then(|catalog| catalog.server(&view.server).cloned()) {
            None => Err(gone("is no longer configured")),
            Some(server) if server.config.identity() != view.identity => {
                Err(gone("has been changed; reload this App"))
            }
            Some(server) => Ok(server),
        }
    }

    /// Tells Views of their servers' changes, and forgets HTML that may be stale.
    pub(super) async fn relay_server_events(self) {
        let mut events = self.0.servers.events();
        loop {
            match events.recv().await {
                Ok(event) => self.relay(&event),
                Err(RecvError::Lagged(_)) => self.0.resources.forget(|_, _| true),
                Err(RecvError::Closed) => return,
            }
        }
    }

    fn relay(&self, ServerEvent { server, kind }: &ServerEvent) {
        let (lists, updated): (&[&str], _) = match kind {
            EventKind::Connected => (&["tools", "resources"], None),
            EventKind::ToolsChanged => (&["tools"], None),
            EventKind::ResourcesChanged => (&["resources"], None),
            EventKind::PromptsChanged => (&["prompts"], None),
            EventKind::ResourceUpdated(uri) => (&[], Some(uri)),
        };
        self.0
            .resources
            .forget(|other, uri| other == server && updated.is_none_or(|updated| updated == uri));
        for view in self.0.views.all().iter().filter(|view| view.server == *server) {
            for list in lists {
                view.tell(&notification(&format!("notifications/{list}/list_changed"), json!({})));
            }
            if let Some(uri) =
                updated.filter(|uri| view.activity.subscriptions.lock().contains_key(*uri))
            {
                view.tell(&notification("notifications/resources/updated", json!({ "uri": uri })));
            }
        }
    }
}

/// A tool that a connected server does not list is forwarded, since FastMCP leaves out its app-only tools.
fn check_callable(server: &ServerEntry, name: Option<&String>) -> Result<(), Error> {
    let name = name.ok_or_else(|| Error::Invalid("a call needs the tool's name".into()))?;
    let refusal = match server.tool(name) {
        _ if server.config.disabled_tools.contains(name) => "is disabled",
        Some(tool) if tool.disabled => "is disabled",
        Some(tool) if !tool.visibility.app => "is not available to Apps",
        None if !matches!(server.state, ServerState::Ready) => {
            "is out of reach, since that server is not connected"
        }
        _ => return Ok(()),
    };
    Err(Error::Refused(format!("the tool {name} of server {} {refusal}", server.config.name)))
}

fn bounded_field<'a>(field: &'a str, name: &str) -> Result<&'a str, Error> {
    if field.len() > MAX_REQUEST_FIELD_BYTES {
        return Err(Error::Limit(format!(
            "a request's {name} may have {MAX_REQUEST_FIELD_BYTES} bytes"
        )));
    }
    Ok(field)
}

/// Sends the server's progress to the View under the View's own token, by the way the request came.
fn progress_relay(request: &Request<'_>, token: Value) -> Box<dyn Fn(Value) + Send + Sync> {
    let view = request.view.clone();
    let (outbox, is_lane) = match request.route {
        Route::Lane(outbox) => (Some(outbox.clone()), true),
        Route::Page { outbox, .. } => (outbox.clone(), false),
    };
    Box::new(move |mut params| {
        let (Some(outbox), Some(members)) = (&outbox, params.as_object_mut()) else { return };
        members.insert("progressToken".into(), token.clone());
        let message = notification("notifications/progress", params);
        let text = if is_lane { message.to_string() } else { view_push(&view.handle, &message) };
        // A View that does not read misses progress, and holds no more memory for it.
        if let Ok(charge) = view.activity.budget.charge_notice(text.len()) {
            outbox.offer(Frame { text, _charge: Some(charge) });
        }
    })
}
