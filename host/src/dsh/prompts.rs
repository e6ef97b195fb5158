//! `prompts.autoInject`: servers' prompts that the user trusts with a place in the system prompt.

use std::collections::HashMap;

use anyhow::{Context, bail, ensure};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::offers::is_unknown;
use super::{Link, Offer, ToolSet};
use crate::config::PromptInjection;
use crate::servers::{Catalog, RequestOptions, ServerState, Servers};

/// Just after dsh's persona.
const ORDER: i32 = 130;
/// The longest prompt. A longer one is left out, since half a workflow may be worse than none.
const MAX_PROMPT_CHARS: usize = 65_536;

/// The injected prompts. Each is there while its server is connected.
pub(super) struct Prompts {
    servers: Servers,
    set: ToolSet,
    /// By section name. `None` is a section that an earlier run of the binary left.
    sections: HashMap<String, Option<Fetch>>,
    tasks: TaskTracker,
}

struct Fetch {
    prompt: PromptInjection,
    /// The connection that was asked, or `None` once it has said that its prompts changed.
    generation: Option<u64>,
    _task: AbortOnDropHandle<()>,
}

impl Prompts {
    pub(super) fn new(link: &Link, servers: &Servers) -> Self {
        let set = link.group_set("prompts");
        let sections = set.held_groups().map(|name| (name.to_owned(), None)).collect();
        Self { servers: servers.clone(), set, sections, tasks: TaskTracker::new() }
    }

    /// Starts to fetch what is new or outdated, and withdraws what is no longer wanted.
    pub(super) fn follow(&mut self, catalog: &Catalog, wanted: &[PromptInjection]) {
        let mut before = std::mem::take(&mut self.sections);
        for prompt in wanted {
            let Some(server) = catalog.server(&prompt.server_name) else { continue };
            let name = format!("mcp-prompt:{}:{}", prompt.server_name, prompt.name);
            if matches!(server.state, ServerState::Ready) {
                let generation = Some(server.generation);
                let fetch = before.remove(&name).flatten();
                let fetch =
                    fetch.filter(|old| old.prompt == *prompt && old.generation == generation);
                let fetch = fetch.unwrap_or_else(|| self.fetch(&name, prompt, generation));
                self.sections.insert(name, Some(fetch));
            } else if is_unknown(server) && matches!(before.get(&name), Some(None)) {
                before.remove(&name);
                self.sections.insert(name, None);
            }
        }
        for name in before.into_keys() {
            let set = self.set.clone();
            self.tasks.spawn(async move { set.offer(&name, None, &[]).await });
        }
    }

    /// Has the next [`Prompts::follow`] fetch one server's prompts again, or every server's.
    pub(super) fn outdate(&mut self, server: Option<&str>) {
        for fetch in self.sections.values_mut().flatten() {
            if server.is_none_or(|server| server == fetch.prompt.server_name) {
                fetch.generation = None;
            }
        }
    }

    /// Resolves once nothing is being fetched.
    pub(super) fn fetched(&self) -> impl Future<Output = ()> + use<> {
        let tasks = self.tasks.clone();
        tasks.close();
        async move { tasks.wait().await }
    }

    fn fetch(&self, name: &str, prompt: &PromptInjection, generation: Option<u64>) -> Fetch {
        let (servers, set) = (self.servers.clone(), self.set.clone());
        let (name, asked) = (name.to_owned(), prompt.clone());
        let task = self.tasks.spawn(async move {
            let text = get(&servers, &asked).await.inspect_err(|error| {
                let PromptInjection { server_name: server, name, .. } = &asked;
                tracing::error!("server {server:?}: the prompt {name:?} is left out: {error:#}");
            });
            let section =
                text.map(|text| Offer::Section { name: name.clone(), order: ORDER, text });
            let _ = set.offer(&name, None, section.ok().as_slice()).await;
        });
        Fetch { prompt: prompt.clone(), generation, _task: AbortOnDropHandle::new(task) }
    }
}

async fn get(servers: &Servers, prompt: &PromptInjection) -> anyhow::Result<String> {
    let params = to_raw_value(&json!({ "name": prompt.name, "arguments": prompt.arguments }))?;
    let options = RequestOptions::default();
    let result =
        servers.request(&prompt.server_name, "prompts/get", Some(&params), options).await?;
    render(prompt, &serde_json::from_str(result.get())?)
}

fn render(prompt: &PromptInjection, result: &Value) -> anyhow::Result<String> {
    let messages = result["messages"].as_array().filter(|messages| !messages.is_empty());
    let mut text = format!(
        "Guidance from the prompt {:?} of MCP server {:?}, which the user has chosen to trust.",
        prompt.name, prompt.server_name
    );
    for message in messages.context("it has no messages")? {
        ensure!(message["role"] == "user", "it has a message whose role is not \"user\"");
        let (content, resource) = (&message["content"], &message["content"]["resource"]);
        text += "\n\n";
        match (content["type"].as_str(), content["text"].as_str(), resource["text"].as_str()) {
            (Some("text"), Some(words), _) => text += words,
            (Some("resource"), _, Some(words)) => {
                text += &format!("[{}]\n{words}", resource["uri"].as_str().unwrap_or_default());
            }
            _ => bail!("it has content that is neither text nor an embedded text resource"),
        }
    }
    ensure!(text.chars().count() <= MAX_PROMPT_CHARS, "it is over {MAX_PROMPT_CHARS} characters");
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(messages: Value) -> Result<String, String> {
        let (server_name, name) = ("editor".to_owned(), "review".to_owned());
        let prompt = PromptInjection { server_name, name, arguments: Default::default() };
        render(&prompt, &json!({ "messages": messages })).map_err(|error| error.to_string())
    }

    fn user(content: Value) -> Value {
        json!({ "role": "user", "content": content })
    }

    #[test]
    fn text_and_text_resources_follow_a_line_that_names_their_source() {
        let text = user(json!({ "type": "text", "text": "Test first." }));
        let resource = json!({ "uri": "doc://rules", "text": "No {{magic}}." });
        let resource = user(json!({ "type": "resource", "resource": resource }));
        assert_eq!(
            check(json!([text, resource])).unwrap(),
            "Guidance from the prompt \"review\" of MCP server \"editor\", which the user has chosen \
             to trust.\n\nTest first.\n\n[doc://rules]\nNo {{magic}}."
        );
    }

    #[test]
    fn anything_else_costs_the_whole_prompt() {
        let text = |text: &str| json!({ "type": "text", "text": text });
        let blob = json!({ "type": "resource", "resource": { "uri": "doc://a", "blob": "AA==" } });
        for (messages, cause) in [
            (json!([]), "no messages"),
            (json!([{ "role": "assistant", "content": text("a") }]), "role"),
            (json!([user(text("a")), user(json!({ "type": "image" }))]), "neither text"),
            (json!([user(blob)]), "neither text"),
            (json!([user(text(&"a".repeat(MAX_PROMPT_CHARS)))]), "over 65536"),
        ] {
            assert!(check(messages).unwrap_err().contains(cause), "{cause}");
        }
    }
}
