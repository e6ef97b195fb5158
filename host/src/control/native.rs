//! The same tools inside dsh, as `rice_*`, for its own sessions.

use std::sync::Arc;

use super::Core;
use super::error::Code;
use super::guard::{Caller, forbidden};
use super::tools::{self, Call, TOOLS};
use crate::dsh::{Link, Offer, ToolCall, ToolOutput, ToolSet};

pub(super) const PREFIX: &str = "rice_";

/// Answers dsh's calls from now on. The future keeps the offer in step with `selfToolsEnabled`.
pub(super) fn offer_tools(core: Arc<Core>, link: &Link) -> impl Future<Output = ()> + use<> {
    let mut settings = core.settings.subscribe();
    let set = link.tool_set("control", move |call| run(core.clone(), call));
    async move {
        loop {
            let enabled = settings.borrow_and_update().self_tools_enabled;
            offer(&set, if enabled { TOOLS } else { &[] }).await;
            if settings.wait_for(|now| now.self_tools_enabled != enabled).await.is_err() {
                return;
            }
        }
    }
}

/// `text` with the prefix on every tool name that stands in backticks.
pub(super) fn with_prefix(text: &str) -> String {
    TOOLS.iter().fold(text.into(), |text, tool| {
        text.replace(&format!("`{}`", tool.name), &format!("`{PREFIX}{}`", tool.name))
    })
}

async fn offer(set: &ToolSet, tools: &[tools::Tool]) {
    let describe = |tool: &tools::Tool| {
        let name = format!("{PREFIX}{}", tool.name);
        (name, with_prefix(&tool.description()), tool.input_schema(), tool.is_read_only())
    };
    let described: Vec<_> = tools.iter().map(describe).collect();
    let offers: Vec<_> = described
        .iter()
        .map(|(name, description, parameters, read_only)| Offer::Tool {
            name,
            description,
            parameters,
            concurrent: *read_only,
        })
        .collect();
    match set.offer("rice", None, &offers).await {
        Ok(refusals) => {
            for refusal in refusals {
                tracing::error!("cannot register {}: {}", refusal.name, refusal.cause);
            }
        }
        Err(error) => tracing::warn!("cannot register the native tools: {error}"),
    }
}

async fn run(core: Arc<Core>, call: ToolCall) -> ToolOutput {
    let outcome = async {
        let tool = call.name.strip_prefix(PREFIX).and_then(tools::find);
        let tool = tool.filter(|_| core.settings().self_tools_enabled);
        let tool = tool.ok_or_else(|| forbidden("the native tools are switched off"))?;
        let arguments = serde_json::from_str(call.arguments.get())
            .map_err(|error| Code::InvalidArgument.because(format!("bad arguments: {error}")))?;
        let caller = Caller::identify(&core, &call.session).await?;
        tool.run(Call::new(core.clone(), arguments).made_by(caller)).await
    };
    match outcome.await {
        Ok(result) => ToolOutput::text(tools::text_of(&core.kept.fit(result))),
        Err(error) => ToolOutput::error(core.kept.fit(error.into_json()).to_string()),
    }
}
