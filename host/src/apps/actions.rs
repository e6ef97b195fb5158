//! A View's requests that reach the chat, the model or the browser: messages, sampling and links.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use porthole_protocol::api::{ConsentKind, Effect};
use porthole_protocol::limits::{
    MAX_APP_TURNS, MAX_BLOCKS, MAX_SAMPLING_TOKENS, MAX_SAMPLINGS_AN_HOUR,
};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::Instant;
use url::Url;

use super::content::{bounded_list, view_blocks};
use super::messages::{Request, Response};
use super::{Apps, Block, Error, Role, Route, Sampling};

const HOUR: Duration = Duration::from_secs(3600);

/// What Apps have spent of the model.
#[derive(Default)]
pub(super) struct Allowances {
    /// By session, since its user last spoke.
    turns: Mutex<HashMap<String, u32>>,
    /// By server, within the last hour.
    samplings: Mutex<HashMap<String, Vec<Instant>>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: Role,
    #[serde(borrow)]
    content: &'a RawValue,
}

impl Apps {
    /// The user spoke in a session, so its Apps may start turns again.
    pub fn note_user_input(&self, session: &str) {
        self.0.allowances.turns.lock().remove(session);
    }

    pub(super) async fn send_message(&self, request: &Request<'_>) -> Result<Response, Error> {
        let (conversation, view) = (self.conversation(request.method)?, request.view);
        let message: Message<'_> = request.params()?;
        let content = view_blocks(message.content)?;
        if message.role != Role::User || content.is_empty() {
            return Err(Error::Invalid(
                "a message needs the role \"user\" and some content".into(),
            ));
        }
        if let Some(response) = self.unless_allowed(request, ConsentKind::Message, &content).await?
        {
            return Ok(response);
        }
        // Answering a prompt is user input too.
        if matches!(request.route, Route::Page { answer: Some(_), .. }) {
            self.note_user_input(&view.session);
        }
        self.0.allowances.spend_turn(&view.session)?;
        conversation.send_message(&view.session, &view.server, content).await.map_err(failed)?;
        Ok(Response::empty(Vec::new()))
    }

    pub(super) async fn sample(&self, request: &Request<'_>) -> Result<Response, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            #[serde(borrow)]
            messages: &'a RawValue,
            system_prompt: Option<String>,
            max_tokens: u64,
            #[serde(default)]
            tools: Vec<serde::de::IgnoredAny>,
        }
        let (conversation, view) = (self.conversation(request.method)?, request.view);
        let params: Params<'_> = request.params()?;
        if !params.tools.is_empty() {
            return Err(Error::Invalid("sampling with tools is not offered".into()));
        }
        let messages: Vec<Message<'_>> = bounded_list(params.messages, MAX_BLOCKS, "messages")?;
        let messages =
            messages.iter().map(|message| Ok((message.role, view_blocks(message.content)?)));
        let messages: Vec<_> = messages.collect::<Result<_, Error>>()?;
        let system = params.system_prompt.iter().cloned().map(Block::Text);
        let shown: Vec<_> =
            system.chain(messages.iter().flat_map(|(_, blocks)| blocks.clone())).collect();
        if let Some(response) = self.unless_allowed(request, ConsentKind::Sampling, &shown).await? {
            return Ok(response);
        }
        self.0.allowances.spend_sampling(&view.server)?;
        let max_tokens = params.max_tokens.clamp(1, MAX_SAMPLING_TOKENS.into()) as u32;
        let sampling = Sampling { system: params.system_prompt, messages, max_tokens };
        let sampled = conversation.sample(&view.session, sampling).await.map_err(failed)?;
        let result = json!({
            "role": "assistant",
            "model": sampled.model,
            "content": { "type": "text", "text": sampled.text },
            "stopReason": if sampled.hit_max_tokens { "maxTokens" } else { "endTurn" },
        });
        Ok(Response::Done(result.to_string(), Vec::new()))
    }

    pub(super) async fn open_link(&self, request: &Request<'_>) -> Result<Response, Error> {
        #[derive(Deserialize)]
        struct Params {
            url: Url,
        }
        let Params { url } = request.params()?;
        if !matches!(url.scheme(), "http" | "https" | "mailto") {
            return Err(Error::Refused(format!(
                "only http, https and mailto links are opened, not {}",
                url.scheme()
            )));
        }
        let response = self
            .unless_allowed(request, ConsentKind::Link, &[Block::Text(url.to_string())])
            .await?;
        Ok(response.unwrap_or_else(|| Response::empty(vec![Effect::OpenLink(url.into())])))
    }
}

impl Allowances {
    fn spend_turn(&self, session: &str) -> Result<(), Error> {
        let mut turns = self.turns.lock();
        let spent = turns.entry(session.into()).or_default();
        if *spent == MAX_APP_TURNS {
            return Err(Error::Limit(format!(
                "Apps may start {MAX_APP_TURNS} turns with no user input between"
            )));
        }
        *spent += 1;
        Ok(())
    }

    fn spend_sampling(&self, server: &str) -> Result<(), Error> {
        let mut samplings = self.samplings.lock();
        let times = samplings.entry(server.into()).or_default();
        times.retain(|time| time.elapsed() < HOUR);
        if times.len() == MAX_SAMPLINGS_AN_HOUR {
            return Err(Error::Limit(format!(
                "a server's Apps may sample the model {MAX_SAMPLINGS_AN_HOUR} times an hour"
            )));
        }
        times.push(Instant::now());
        Ok(())
    }
}

fn failed(error: anyhow::Error) -> Error {
    Error::Failed(format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn sampling_has_a_budget_for_each_server_and_hour() {
        let allowances = Allowances::default();
        for _ in 0..MAX_SAMPLINGS_AN_HOUR {
            allowances.spend_sampling("a").unwrap();
        }
        assert!(allowances.spend_sampling("a").is_err());
        assert!(allowances.spend_sampling("b").is_ok());
        tokio::time::advance(HOUR).await;
        assert!(allowances.spend_sampling("a").is_ok());
    }
}
