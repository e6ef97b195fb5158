//! What the host needs from dsh: its chats, its model and its credentials.

use anyhow::{Context, bail};
use async_trait::async_trait;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use super::content::{SOURCE_KIND, message, text};
use super::link::if_present;
use super::peer::parse;
use super::{Arg, Link, LinkError};
use crate::apps::{Block, Conversation, Role, Sampled, Sampling};
use crate::servers::Credentials;

#[async_trait]
impl Conversation for Link {
    async fn send_message(
        &self,
        session: &str,
        server: &str,
        blocks: Vec<Block>,
    ) -> anyhow::Result<()> {
        let mut content = vec![text(format!("[Message from the App of MCP server \"{server}\"]"))];
        content.extend(self.content(blocks).await);
        let message = message("user", content, json!({ "kind": SOURCE_KIND, "app": server }));
        self.call_agent(session, "followup", &[Arg::Json(message)]).await?;
        Ok(())
    }

    async fn sample(&self, session: &str, request: Sampling) -> anyhow::Result<Sampled> {
        let route = self.model_of(session).await.context("cannot find the session's model")?;
        let (provider, model) = (&route["provider"], &route["model"]);
        let mut messages = Vec::new();
        for (role, blocks) in request.messages {
            let (role, source) = match role {
                Role::User => ("user", json!({ "kind": SOURCE_KIND })),
                Role::Assistant => {
                    ("assistant", json!({ "kind": "model", "provider": provider, "model": model }))
                }
            };
            messages.push(message(role, self.content(blocks).await, source));
        }
        let mut options = vec![
            ("provider", Arg::Json(provider.clone())),
            ("model", Arg::Json(model.clone())),
            ("messages", Arg::json(messages)),
            ("maxTokens", Arg::json(request.max_tokens)),
            ("signal", Arg::Signal),
        ];
        options.extend(request.system.map(|system| ("system", Arg::json(system))));
        // Reasoning would use up a small budget before the first word of the answer.
        if self.can_skip_reasoning(provider, model).await? {
            options.push(("reasoningEffort", Arg::json("off")));
        }

        let mut text = String::new();
        let mut chunks = self.call_stream("llm.stream", &[Arg::Fields(options)]);
        while let Some(chunk) = chunks.try_next().await? {
            match chunk["type"].as_str() {
                Some("text-delta") => text.extend(chunk["text"].as_str()),
                Some("finish") => {
                    let reason = &chunk["reason"];
                    if let Some(failure) = reason["failure"]["message"].as_str() {
                        bail!("the model failed: {failure}");
                    }
                    let model = model.as_str().unwrap_or_default().to_owned();
                    let hit_max_tokens = reason["kind"] == "max-tokens";
                    return Ok(Sampled { model, text, hit_max_tokens });
                }
                _ => {}
            }
        }
        bail!("the model's answer broke off")
    }
}

impl Link {
    /// Looks in dsh's credentials, and then in dsh's environment, of which ours has no secrets.
    async fn credential(&self, name: &str) -> Result<Option<String>, LinkError> {
        let stored = if_present(self.call("credentials.resolve", &[Arg::json(name)]).await)?;
        match stored.unwrap_or_default()["value"].take() {
            Value::String(value) => Ok(Some(value)),
            _ => parse(&self.request("variable", &json!({ "name": name })).await?),
        }
    }

    async fn can_skip_reasoning(&self, provider: &Value, model: &Value) -> Result<bool, LinkError> {
        let route = [Arg::Json(provider.clone()), Arg::Json(model.clone())];
        let info = if_present(self.call("llm.resolveModelInfo", &route).await)?.unwrap_or_default();
        let efforts = info["reasoning"]["efforts"].as_array();
        Ok(efforts.is_some_and(|efforts| efforts.iter().any(|effort| effort["id"] == "off")))
    }
}

#[async_trait]
impl Credentials for Link {
    async fn resolve(&self, name: &str) -> Option<String> {
        self.credential(name).await.unwrap_or_else(|error| {
            tracing::warn!("cannot read the credential {name}: {error}");
            None
        })
    }
}
