//! Runs a tool for the model or the user, and stores the result if the tool has a View.

use std::sync::Arc;

use porthole_protocol::api::Outcome;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::calls::{Allowed, Call, CallKey};
use super::content::{ToolResult, text_of};
use super::{Apps, Block, Error, META_KIND};
use crate::config::Transport;
use crate::servers::{RequestOptions, ServerEntry, Tool};
use crate::store::StoredCall;

/// Where a server with `forwardWorkspace` finds the session's folder in a request's `_meta`.
const WORKSPACE_KEY: &str = "ai.deepseek.dsh/workspace";

/// A call that dsh has allowed.
pub struct ModelCall {
    /// The session's id.
    pub session: String,
    /// The model's id for the call.
    pub call_id: String,
    /// The tool's public name.
    pub tool: String,
    /// A JSON object.
    pub arguments: Box<RawValue>,
    /// The session's folder.
    pub workspace: Option<String>,
}

/// All that dsh may know of a result.
#[derive(Debug)]
pub struct ModelOutcome {
    /// Text and images.
    pub content: Vec<Block>,
    /// Whether the call failed.
    pub is_error: bool,
    /// The stored result's id, if the tool has a View.
    pub reference: Option<String>,
}

impl From<Error> for ModelOutcome {
    fn from(error: Error) -> Self {
        Self { content: vec![Block::Text(error.to_string())], is_error: true, reference: None }
    }
}

impl From<&ToolResult<'_>> for ModelOutcome {
    fn from(result: &ToolResult<'_>) -> Self {
        Self { content: result.for_model(), is_error: result.is_error(), reference: None }
    }
}

/// The parameters of `tools/run`.
#[derive(Deserialize)]
pub(crate) struct UserCall {
    session: String,
    tool: String,
    arguments: Option<Box<RawValue>>,
}

/// The parameters of MCP's `tools/call`.
#[derive(Serialize)]
struct CallParams<'a> {
    name: &'a str,
    arguments: &'a RawValue,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Value>,
}

impl Apps {
    /// Runs a tool. Dropping the future cancels the call. A reference in the outcome is already durable.
    pub async fn call_for_model(&self, call: ModelCall) -> ModelOutcome {
        let ModelCall { session, call_id, tool: name, arguments, workspace } = call;
        let (server, tool) = match self.find_tool(&name).await {
            Ok((_, tool)) if !tool.visibility.model => {
                return Error::Refused(format!("{name} is not for the model")).into();
            }
            Ok(found) => found,
            Err(error) => return error.into(),
        };
        let is_trusted = server.config.forward_workspace
            && matches!(server.config.transport, Transport::Stdio { .. });
        let meta =
            workspace.filter(|_| is_trusted).map(|cwd| json!({ WORKSPACE_KEY: { "cwd": cwd } }));
        let key = CallKey { session: session.clone(), id: call_id };
        let live = tool.view_uri.is_some().then(|| self.0.calls.lock().join(key, &name));
        self.run(session, &server, &tool, arguments.into(), meta, live).await
    }

    /// dsh logged a call's end at `seq`, with our reference if it kept the result. Its Views may now know.
    pub fn call_logged(&self, session: &str, call_id: &str, seq: u64, reference: Option<&str>) {
        self.0.calls.lock().log(
            CallKey { session: session.into(), id: call_id.into() },
            seq,
            reference,
        );
    }

    /// A turn ended, so Views of calls that it never ran stop waiting.
    pub fn turn_ended(&self, session: &str) {
        self.0.calls.lock().end_turn(session);
    }

    /// dsh asked about or denied this tool, so its Views get no partial input from now on.
    pub fn note_guarded(&self, public_name: &str) {
        if self.0.guarded.lock().insert(public_name.into()) {
            let (store, name) = (self.0.store.clone(), public_name.to_owned());
            tokio::spawn(async move {
                store.guard_tool(name).await.unwrap_or_else(|error| tracing::error!("{error}"))
            });
        }
    }

    /// Runs a tool because the user asked, as an entrypoint does.
    pub(crate) async fn run_for_user(&self, call: UserCall) -> Result<Value, Error> {
        let (server, tool) = self.find_tool(&call.tool).await?;
        let arguments = call.arguments.map_or_else(|| to_raw_value(&json!({})), Ok)?;
        let outcome = self.run(call.session, &server, &tool, arguments.into(), None, None).await;
        let content = outcome.content.iter().map(|block| match block {
            Block::Text(text) => json!({ "type": "text", "text": text }),
            Block::Image { mime_type, data } => {
                json!({ "type": "image", "mimeType": mime_type, "data": data })
            }
        });
        Ok(json!({
            "meta": outcome.reference.as_ref().map(|reference| json!({ "kind": META_KIND, "ref": reference })),
            "content": Vec::from_iter(content),
            "text": text_of(&outcome.content),
            "isError": outcome.is_error,
        }))
    }

    /// Looks a tool up, waiting for servers that are still on their first attempt.
    pub(super) async fn find_tool(
        &self,
        public_name: &str,
    ) -> Result<(Arc<ServerEntry>, Arc<Tool>), Error> {
        let mut catalog = self.0.servers.catalog();
        tokio::select! {
            biased;
            _ = catalog.wait_for(|catalog| catalog.by_public_name(public_name).is_some()) => {}
            () = self.0.servers.settled() => {}
        }
        match catalog.borrow().by_public_name(public_name) {
            Some((_, tool)) if tool.disabled => {
                Err(Error::Refused(format!("the tool {public_name} is disabled")))
            }
            Some((server, tool)) => Ok((server.clone(), tool.clone())),
            None => Err(Error::Refused(format!("no connected server has the tool {public_name}"))),
        }
    }

    /// `live` is where pages meet a call of the model.
    async fn run(
        &self,
        session: String,
        server: &ServerEntry,
        tool: &Tool,
        input: Arc<RawValue>,
        meta: Option<Value>,
        live: Option<Call>,
    ) -> ModelOutcome {
        if !input.get().starts_with('{') {
            return Error::Invalid("a tool's arguments must be a JSON object".into()).into();
        }
        let server = server.config.name.as_str();
        let id = crate::random_id();
        let call = live.clone().unwrap_or_default();
        call.allow(Allowed { reference: id.clone(), input: input.clone() });
        if let Some(view_uri) = &tool.view_uri {
            self.prefetch_resource(server, view_uri);
        }
        let called = self
            .call_server(server, &session, CallParams { name: &tool.name, arguments: &input, meta })
            .await;
        let Some(view_uri) = tool.view_uri.clone() else {
            return called.map_or_else(Into::into, |(outcome, _)| outcome);
        };

        let limit = self.0.settings.current().max_result_meta_bytes;
        let (mut for_model, outcome) = match called {
            Ok((for_model, result)) if result.get().len() > limit => (
                for_model,
                Outcome::Cancelled(format!(
                    "the result is larger than maxResultMetaBytes ({limit})"
                )),
            ),
            Ok((for_model, result)) => (for_model, Outcome::Result(result.into())),
            Err(error) => (error.clone().into(), Outcome::Cancelled(error.to_string())),
        };
        let stored = StoredCall {
            id,
            server: server.into(),
            tool: tool.name.clone(),
            view_uri,
            input,
            outcome,
        };
        if let Some(unfollowed) = live.filter(|call| !call.is_followed()) {
            self.announce_unseen(&session, unfollowed, &stored);
        }
        match self.0.store.save_call(session, stored.clone()).await {
            Ok(()) => {
                call.withhold(stored.outcome);
                for_model.reference = Some(stored.id);
            }
            Err(error) => {
                tracing::error!("{} gives a text result only: {error}", tool.public_name);
                call.withhold(Outcome::Cancelled(error.to_string()));
            }
        }
        for_model
    }

    /// The result for the model, and for a View.
    async fn call_server(
        &self,
        server: &str,
        session: &str,
        params: CallParams<'_>,
    ) -> Result<(ModelOutcome, Box<RawValue>), Error> {
        let options = RequestOptions { session: Some(session.into()), ..RequestOptions::default() };
        let raw = self
            .0
            .servers
            .request(server, "tools/call", Some(&to_raw_value(&params)?), options)
            .await?;
        let result = ToolResult::parse(&raw)?;
        let (for_model, repaired) = ((&result).into(), result.repaired_for_view()?);
        Ok((for_model, repaired.unwrap_or(raw)))
    }
}
