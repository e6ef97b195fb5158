//! What we offer dsh's model: tools, and the prompt sections and resources that go with them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::peer::parse;
use super::{Link, LinkError};

/// Tools that share one handler, offered in named groups.
///
/// dsh keeps a global group while the binary restarts. Whoever makes a set therefore offers each of
/// its groups again at start-up, an empty one included.
#[derive(Clone)]
pub struct ToolSet {
    link: Link,
    name: &'static str,
}

/// One entry of a group.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Offer<'a> {
    /// A tool.
    Tool {
        /// The name that the model calls.
        name: &'a str,
        /// What the model is told about it.
        description: &'a str,
        /// Its input schema. dsh does not check arguments against it.
        parameters: &'a Value,
        /// Whether dsh may run it beside other calls.
        concurrent: bool,
    },
    /// A section of the system prompt.
    Section {
        /// Unique in dsh.
        name: String,
        /// Its place among dsh's sections.
        order: i32,
        /// Taken literally.
        text: String,
    },
    /// A server that dsh's own resource tools can list and read.
    Resources {
        /// The server's name.
        name: &'a str,
    },
}

/// An offer that dsh did not take, nearly always because another plugin holds its name. It is
/// taken once the name is free.
#[derive(Debug, Deserialize)]
pub struct Refusal {
    /// The offer's kind and name.
    pub name: String,
    /// dsh's reason.
    pub cause: String,
}

/// A call that dsh has allowed.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// The calling session. Empty if a plugin called the tool outside any.
    #[serde(default)]
    pub session: String,
    /// The model's id for the call. Ids repeat.
    pub call_id: String,
    /// The session's working directory.
    pub workspace: Option<String>,
    /// A JSON object.
    pub arguments: Box<RawValue>,
}

/// A call's result. All of it may reach the model's provider.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolOutput {
    pub(super) content: Vec<Value>,
    pub(super) is_error: bool,
    pub(super) meta: Option<Value>,
}

impl ToolOutput {
    /// A result of text alone.
    pub fn text(text: impl Into<String>) -> Self {
        let content = vec![json!({ "type": "text", "text": text.into() })];
        Self { content, is_error: false, meta: None }
    }

    /// A failure. dsh puts `Error: ` in front.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}

impl Link {
    /// Makes a set with no tools yet. The handler's future is dropped when dsh cancels the call.
    pub fn tool_set<F>(
        &self,
        name: &'static str,
        handler: impl Fn(ToolCall) -> F + Send + Sync + 'static,
    ) -> ToolSet
    where
        F: Future<Output = ToolOutput> + Send + 'static,
    {
        self.peer.serve(&format!("tools/{name}"), move |call, _| {
            let output = handler(call);
            async move { Ok(output.await) }
        });
        self.group_set(name)
    }

    /// A set for offers that are never called.
    pub(super) fn group_set(&self, name: &'static str) -> ToolSet {
        ToolSet { link: self.clone(), name }
    }
}

impl ToolSet {
    /// Replaces a group, for every session or for one. Entries that are unchanged stay untouched.
    pub async fn offer(
        &self,
        group: &str,
        session: Option<&str>,
        entries: &[Offer<'_>],
    ) -> Result<Vec<Refusal>, LinkError> {
        #[derive(Serialize)]
        struct Params<'a> {
            set: &'a str,
            group: &'a str,
            session: Option<&'a str>,
            entries: &'a [Offer<'a>],
        }
        parse(
            &self
                .link
                .request("offer", &Params { set: self.name, group, session, entries })
                .await?,
        )
    }

    /// The groups that an earlier run of the binary left in dsh.
    pub(super) fn held_groups(&self) -> impl Iterator<Item = &str> {
        let held = self.link.start.held.iter();
        held.filter(|held| held.set == self.name).map(|held| held.group.as_str())
    }
}
