//! What the settings pages and the page of `porthole open` ask of the host, and what they get.
//!
//! A request's variant is its method, after the prefix `settings/`; its fields are the params.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Pushed, with no params, when a server or its settings have changed.
pub const SERVERS_CHANGED: &str = "settings/serversChanged";
/// Pushed when a page has revoked a consent or deleted results.
pub const KEPT_CHANGED: &str = "settings/keptChanged";
/// Pushed when the control server or its settings have changed.
pub const SERVICE_CHANGED: &str = "settings/serviceChanged";

/// One operation. Those that name no answer give `null`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Request {
    /// Gives [`ServerList`].
    Servers {},
    /// Gives [`ServerDetails`].
    ServerDetails { name: String },
    /// Connects to the server afresh.
    Restart { name: String },
    /// Gives the URL at which the user signs in.
    SignIn { name: String },
    /// Forgets the server's OAuth tokens.
    SignOut { name: String },
    /// Gives [`Heard`]. Only under `porthole open`.
    Heard { session: String },
    /// Saves a new server, or replaces the one named `previous`.
    SaveServer { previous: Option<String>, entry: Map<String, Value> },
    /// Saves one field of a server.
    SetServerField { name: String, field: String, value: Value },
    /// Removes a saved server.
    RemoveServer { name: String },
    /// Gives [`Preview`], and starts nothing.
    PreviewImport { source: Source },
    /// Saves those of the source's servers that are in `names`.
    Import { source: Source, names: Vec<String> },
    /// Gives [`Kept`].
    Kept {},
    /// Withdraws an "Always allow".
    RevokeConsent { consent: Consent },
    /// Deletes one session's stored calls.
    DeleteSession { session: String },
    /// Deletes the stored calls that are older than this.
    DeleteOlder { days: u32 },
    /// Gives [`Service`].
    Service {},
    /// Saves one setting of the control server. `null` restores its default.
    SetService { name: String, value: Value },
    /// Copies the settings of a `dsh-rice-on-a-stick` row.
    ImportService {},
    /// Gives every `provider/model`.
    Models {},
    /// Gives the new token, which cannot be read again.
    CreateToken { name: String },
    /// Revokes a token.
    RevokeToken { id: String },
    /// Gives a [`Snippet`] for each client.
    Snippets { token: String },
}

impl Request {
    /// The push that says that this request's subject has changed.
    pub fn topic(&self) -> &'static str {
        use Request::*;
        match self {
            Kept {} | RevokeConsent { .. } | DeleteSession { .. } | DeleteOlder { .. } => {
                KEPT_CHANGED
            }
            Service {}
            | SetService { .. }
            | ImportService {}
            | Models {}
            | CreateToken { .. }
            | RevokeToken { .. }
            | Snippets { .. } => SERVICE_CHANGED,
            _ => SERVERS_CHANGED,
        }
    }
}

/// Every configured server, invalid ones included.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct ServerList {
    /// In the order of the configuration.
    pub servers: Vec<Server>,
    /// What is wrong outside any server.
    pub problems: Vec<String>,
}

/// One server's settings and live state.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Server {
    /// Its `serverName`.
    pub name: String,
    /// Its command line or URL.
    pub target: String,
    /// Where its connection stands.
    pub state: State,
    /// How many times it has connected.
    pub connections: u64,
    /// Why it failed, then what else is wrong with its settings or tools.
    pub problems: Vec<String>,
    /// Its entry in the configuration, without the secrets that dsh's row holds.
    pub entry: Map<String, Value>,
    /// The fields that dsh's row sets. `serverName` is among them if the row names it at all.
    pub locked: Vec<String>,
    /// Its tools.
    pub tools: Vec<Tool>,
}

/// Where a server's connection stands.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// An attempt is under way.
    Connecting,
    /// Its tools can be called.
    Ready,
    /// It wants the user to sign in.
    NeedsSignIn,
    /// The last attempt failed, or its settings are invalid.
    Failed,
    /// The user has switched it off.
    Disabled,
}

/// One tool of a [`Server`].
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// The server's name for it.
    pub name: String,
    /// The model's name for it.
    pub public_name: String,
    /// What the server says of it.
    pub description: String,
    /// Whether the model sees it.
    pub model: bool,
    /// Whether the server's Views may call it.
    pub app: bool,
    /// Whether the user has switched it off.
    pub disabled: bool,
    /// Its View's URI.
    pub view: Option<String>,
    /// The schema of its arguments.
    pub input_schema: Value,
}

/// What is read from a server only when the user looks.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct ServerDetails {
    /// Its Views, each once.
    pub apps: Vec<App>,
    /// The end of what it has written to stderr.
    pub stderr: String,
}

/// One View's resource.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct App {
    /// Its `ui://` URI.
    pub uri: String,
    /// The hosts that it declares.
    pub domains: Vec<String>,
    /// Why it cannot load.
    pub error: Option<String>,
}

/// What a session's Apps have meant for the model.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Heard {
    /// Their model context, labelled as the model would get it.
    pub context: Vec<Content>,
    /// Their messages.
    pub messages: Vec<Content>,
}

/// One block of what a model gets.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs, reason = "these are MCP's own names")]
pub enum Content {
    Text { text: String },
    Image { mime_type: String, data: String },
}

/// Where servers are imported from.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// The rows of dsh's own MCP client.
    Dsh,
    /// What the user has pasted.
    Text {
        /// JSON or YAML.
        text: String,
        /// What the user has typed for each `${placeholder}`.
        values: BTreeMap<String, String>,
    },
}

/// What an import would add.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Preview {
    /// The servers that could be read.
    pub servers: Vec<Candidate>,
    /// What is wrong with the text, each with its line.
    pub problems: Vec<String>,
    /// The names of the `${placeholders}` in it.
    pub placeholders: Vec<String>,
}

/// A server that has not run yet.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Candidate {
    /// Its `serverName`.
    pub name: String,
    /// Its command line or URL.
    pub target: String,
    /// Its folder, variables and headers, a line each.
    pub details: Vec<String>,
    /// Whether a server of that name exists already.
    pub taken: bool,
}

/// What Porthole keeps for Apps.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Kept {
    /// Every "Always allow".
    pub consents: Vec<Consent>,
    /// The store's size on disk.
    pub bytes: u64,
    /// The sessions with stored calls, the largest first.
    pub sessions: Vec<StoredSession>,
}

/// One "Always allow".
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Consent {
    /// The server's name.
    pub server: String,
    /// The server's identity, which also covers its command or URL.
    pub identity: String,
    /// What was allowed.
    pub kind: String,
}

/// One session's share of the store.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredSession {
    /// dsh's id for it.
    pub id: String,
    /// Its title, while dsh knows it.
    pub title: Option<String>,
    /// How many calls it has stored.
    pub calls: u64,
    /// Their size.
    pub bytes: u64,
    /// When the last one was made, in epoch milliseconds.
    pub last_call: u64,
}

/// The control server's state and settings.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    /// Porthole's version.
    pub version: String,
    /// Whether clients can connect.
    pub listening: bool,
    /// Why they cannot, although they should.
    pub failure: Option<String>,
    /// The URL to connect to.
    pub endpoint: String,
    /// When it started, in epoch milliseconds.
    pub started_at: u64,
    /// Settings that are not in force.
    pub problems: Vec<String>,
    /// Every setting.
    pub settings: Vec<Setting>,
    /// The tokens that admit a client.
    pub tokens: Vec<Token>,
    /// The clients seen lately.
    pub clients: Vec<Client>,
    /// The fields of a `dsh-rice-on-a-stick` row that an import would change.
    pub importable: Vec<String>,
}

/// One setting of the control server.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Setting {
    /// Its key under `control`.
    pub name: String,
    /// The control to draw.
    pub input: Input,
    /// Its value. A secret gives only whether it is set.
    pub value: Value,
    /// Whether dsh's row sets it.
    pub locked: bool,
}

/// The control of a [`Setting`].
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    /// On or off.
    Switch,
    /// A whole number.
    Number,
    /// One line.
    Text,
    /// One of these words.
    Choice(Vec<String>),
    /// Several words.
    List,
    /// Some of dsh's models.
    Models,
    /// A line that is never shown again.
    Secret,
}

/// A token, without its secret.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    /// Names it in [`Request::RevokeToken`].
    pub id: String,
    /// What its owner called it.
    pub name: String,
    /// In epoch milliseconds.
    pub created_at: u64,
}

/// A client of the control server. Times are epoch milliseconds.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    /// Text of its own choosing.
    pub user_agent: String,
    /// The name of its token.
    pub token: Option<String>,
    /// Its address and port.
    pub source: String,
    /// When it first called.
    pub connected_at: u64,
    /// When it last called.
    pub last_activity: u64,
    /// How often it has called.
    pub requests: u64,
    /// How many resources it subscribes to.
    pub subscriptions: usize,
}

/// One client's configuration for the control server.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Snippet {
    /// The client's name.
    pub client: String,
    /// The file that takes the text.
    pub file: String,
    /// The text.
    pub text: String,
}
