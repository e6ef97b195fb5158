//! The tools. MCP clients and dsh's own sessions get them from the same definitions.

mod asks;
mod catalog;
mod history;
mod listing;
mod params;
mod poll;
mod sessions;
mod table;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
pub(super) use listing::all_sessions;
use params::Param;
use serde_json::{Map, Value, json};
pub(super) use table::TOOLS;
use tokio::sync::watch;
pub(super) use turns::as_prompt_result;

use super::Core;
use super::error::{Code, Result};
use super::guard::{Caller, Rights, Waiting};
use super::log::Session;

pub(crate) struct Tool {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) effect: Effect,
    pub(crate) params: &'static [Param],
    help: &'static str,
    handler: fn(&Call) -> BoxFuture<'_, Result>,
}

/// What a tool does to dsh.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// Nothing, and a resource says the same, so resource-first mode hides the tool.
    ReadsLikeResource,
    Reads,
    Writes,
    Destroys,
}

/// One call of a tool.
pub(crate) struct Call {
    core: Arc<Core>,
    arguments: Map<String, Value>,
    /// Present for a native call.
    caller: Option<Caller>,
    progress: Option<watch::Sender<String>>,
}

pub(super) fn find(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name)
}

/// Calls a tool on behalf of an MCP client.
pub(super) async fn call(core: &Arc<Core>, name: &str, arguments: Value) -> Result {
    let tool = find(name).expect("our own code names only tools that exist");
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    tool.run(Call::new(core.clone(), arguments)).await
}

/// A result as text. Two tools answer in prose; the others in JSON.
pub(super) fn text_of(result: &Value) -> String {
    result.as_str().map_or_else(|| result.to_string(), Into::into)
}

impl Tool {
    /// Starts with the product's name, so that a model can tell whose tool it is.
    pub(crate) fn description(&self) -> String {
        format!("DeepSeek Harness (dsh): {}", self.help)
    }

    pub(crate) fn input_schema(&self) -> Value {
        params::schema(self.params)
    }

    pub(crate) fn output_schema(&self) -> Option<Value> {
        (self.name == "session_list").then(listing::output_schema)
    }

    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self.effect, Effect::Reads | Effect::ReadsLikeResource)
    }

    pub(crate) fn check(&self, arguments: &mut Map<String, Value>) -> Result<()> {
        params::check(self.params, arguments)
    }

    /// A failure repeats the ids that it was given, so that the work can be found again.
    pub(crate) async fn run(&self, mut call: Call) -> Result {
        let outcome = match self.check(&mut call.arguments) {
            Ok(()) => (self.handler)(&call).await,
            Err(error) => Err(error),
        };
        outcome.map_err(|error| {
            error.with(
                json!({"sessionId": call.maybe("sessionId"), "requestId": call.maybe("requestId")}),
            )
        })
    }
}

impl Call {
    pub(crate) fn new(core: Arc<Core>, arguments: Map<String, Value>) -> Self {
        Self { core, arguments, caller: None, progress: None }
    }

    pub(super) fn made_by(self, caller: Caller) -> Self {
        Self { caller: Some(caller), ..self }
    }

    /// Has a waiting tool say what the session is doing.
    pub(crate) fn reporting_to(self, progress: watch::Sender<String>) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// A required argument.
    fn text(&self, name: &str) -> &str {
        self.maybe(name).unwrap_or_default()
    }

    fn maybe(&self, name: &str) -> Option<&str> {
        self.arguments.get(name)?.as_str()
    }

    /// An optional argument that `action` makes necessary.
    fn needed(&self, name: &str) -> Result<&str> {
        self.maybe(name).ok_or_else(|| {
            Code::InvalidArgument.because(format!("{name} is required to {}", self.text("action")))
        })
    }

    fn flag(&self, name: &str) -> bool {
        self.arguments.get(name).is_some_and(|value| value == true)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.arguments.get(name)?.as_f64().map(|number| number as u64)
    }

    fn list(&self, name: &str) -> Vec<&str> {
        let items = self.arguments.get(name).and_then(Value::as_array);
        items.into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn wait(&self, default_ms: u64) -> Duration {
        Duration::from_millis(self.number("waitMs").unwrap_or(default_ms))
    }

    /// The session that `sessionId` names, or else the calling one.
    async fn session(&self) -> Result<Arc<Session>> {
        let id = self.maybe("sessionId").or(self.caller.as_ref().map(|caller| caller.id.as_str()));
        let id = id.ok_or_else(|| Code::InvalidArgument.because("sessionId is required"))?;
        self.core.tracker.get(id).await
    }

    /// As [`Call::session`], for a tool that acts on it.
    async fn session_to_drive(&self) -> Result<Arc<Session>> {
        let session = self.session().await?;
        if self.caller.as_ref().is_none_or(|caller| caller.id != session.id) {
            self.may_grant(&Rights::of(&session.state()))?;
        }
        Ok(session)
    }

    fn may_grant(&self, rights: &Rights) -> Result<()> {
        self.caller.as_ref().map_or(Ok(()), |caller| caller.may_grant(rights))
    }

    fn begin_wait(&self, sessions: &[&str], limit: Duration) -> Result<Option<Waiting<'_>>> {
        let caller = self.caller.as_ref().filter(|_| !limit.is_zero());
        caller.map(|caller| caller.wait_on(&self.core, sessions)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::SETTINGS;

    const MANUAL: &str = include_str!("../../../../docs/control.md");

    #[test]
    fn the_manual_lists_every_tool_with_its_arguments() {
        for tool in TOOLS {
            let name = |p: &Param| format!("`{}{}`", p.name, if p.required { "" } else { "?" });
            let names: Vec<_> = tool.params.iter().map(name).collect();
            let hidden = if tool.effect == Effect::ReadsLikeResource { " †" } else { "" };
            let row = format!("| `{}`{hidden} | {} |", tool.name, names.join(", "));
            assert!(MANUAL.contains(&row), "docs/control.md lacks the row {row}");
        }
    }

    #[test]
    fn the_manual_lists_every_setting_with_its_default() {
        for setting in SETTINGS {
            let row = format!("| `{}` | `{}` |", setting.name, setting.default_value());
            assert!(MANUAL.contains(&row), "docs/control.md lacks the row {row}");
        }
    }
}
