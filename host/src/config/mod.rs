//! What the user has set: the `mcp-apps` row, Porthole's own settings file, and the state folder.
//!
//! A *row* is the JSON value that `docs/configuration.md` describes. It is parsed once, here.

mod document;
mod fields;
mod file;
mod foreign;
mod import;
mod placeholders;
mod server;
mod settings;
mod state_dir;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use porthole_protocol::limits;
use serde::Serialize;
use serde_json::{Map, Value};

pub use self::document::SyntaxError;
use self::fields::{FieldError, Fields};
pub use self::file::{FileError, read_file};
pub use self::import::{BUILT_IN_ONLY, Import, Located, MAX_CONFIG_BYTES};
pub use self::placeholders::Variables;
pub use self::server::{CspMode, OAuthClient, ServerConfig, ServerName, Transport};
pub use self::settings::{CONNECTION_FIELDS, Settings, SettingsError};
pub use self::state_dir::{StateDir, StateLock};

/// The control server's port, unless `control.port` says otherwise.
pub const DEFAULT_CONTROL_PORT: u16 = 8090;

/// Everything that could be read from a row, and what was wrong with the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The valid servers in the row's order, disabled ones included.
    pub servers: Vec<Arc<ServerConfig>>,
    /// How long a request may go without an answer or progress.
    pub tool_call_timeout: Duration,
    /// The largest View, and the largest message.
    pub max_body_bytes: usize,
    /// The largest stored result.
    pub max_result_meta_bytes: usize,
    /// The port of the API and the sandbox, if the user chose one.
    pub port: Option<u16>,
    /// The prompts that go into the system prompt.
    pub prompts: Vec<PromptInjection>,
    /// The control server's fields, which the `control` module parses.
    pub control: Map<String, Value>,
    /// What was left out, and why.
    pub problems: Vec<Problem>,
}

/// One entry of `prompts.autoInject`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PromptInjection {
    /// A server that the same row configures.
    pub server_name: String,
    /// The prompt's name on that server.
    pub name: String,
    /// The arguments of `prompts/get`.
    pub arguments: BTreeMap<String, String>,
}

/// A field that could not be used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The server's name as written, when the field belongs to one.
    pub server: Option<String>,
    /// The field's name, or its path from the row.
    pub field: String,
    /// The rest of a sentence that starts with the field's name.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(server) = &self.server {
            write!(f, "server {server:?}: ")?;
        }
        write!(f, "{} {}", self.field, self.message)
    }
}

impl std::error::Error for Problem {}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            tool_call_timeout: limits::TOOL_CALL_TIMEOUT,
            max_body_bytes: limits::MAX_BODY_BYTES,
            max_result_meta_bytes: limits::MAX_RESULT_META_BYTES,
            port: None,
            prompts: Vec::new(),
            control: Map::new(),
            problems: Vec::new(),
        }
    }
}

const ROW_FIELDS: &[&str] = &[
    "servers",
    "toolCallTimeoutMs",
    "maxBodyBytes",
    "maxResultMetaBytes",
    "port",
    "prompts",
    "control",
];

impl Config {
    /// Never fails: a wrong field costs only that field or its server, and adds a [`Problem`].
    pub fn from_row(row: &Value) -> Self {
        let mut config = Self::default();
        if row.is_null() {
            return config;
        }
        let Some(row) = config.keep(Fields::of("config", row).map(Some)) else { return config };

        if let Some(timeout) = config.keep(row.milliseconds("toolCallTimeoutMs")) {
            config.tool_call_timeout = timeout;
        }
        if let Some(bytes) = config.keep(row.bytes("maxBodyBytes")) {
            config.max_body_bytes = bytes;
        }
        if let Some(bytes) = config.keep(row.bytes("maxResultMetaBytes")) {
            config.max_result_meta_bytes = bytes;
        }
        config.port = config.keep(row.port("port"));
        if let Some(control) = config.keep(row.object("control")) {
            config.control = control.entries().clone();
        }
        let servers = config.keep(row.list("servers")).unwrap_or_default();
        let names = config.add_servers(servers);
        if let Some(prompts) = config.keep(row.object("prompts")) {
            config.add_prompts(prompts, &names);
        }
        config.problems.extend(row.unknown(ROW_FIELDS).map(|error| error.of(None)));
        config
    }

    /// The server of that name, if it is valid.
    pub fn server(&self, name: &str) -> Option<&Arc<ServerConfig>> {
        self.servers.iter().find(|server| server.name.as_str() == name)
    }

    /// Returns every name that was written, those of invalid servers included.
    fn add_servers<'a>(&mut self, servers: &'a [Value]) -> HashSet<&'a str> {
        let mut names = HashSet::new();
        for (index, server) in servers.iter().enumerate() {
            let place = format!("servers[{index}]");
            let Some(fields) = self.keep(Fields::of(&place, server).map(Some)) else { continue };
            let name = server["serverName"].as_str();
            if name.is_some_and(|name| !names.insert(name)) {
                let error = FieldError::new("serverName", "is used twice; the first one counts");
                self.problems.push(error.of(name));
                continue;
            }
            match ServerConfig::parse(fields) {
                Ok(server) => {
                    self.problems.extend(server.ignored(fields).map(|error| error.of(name)));
                    self.servers.push(Arc::new(server));
                }
                Err(error) if name.is_some() => self.problems.push(error.of(name)),
                Err(error) => self.problems.push(error.within(&place).of(None)),
            }
        }
        names
    }

    fn add_prompts(&mut self, prompts: Fields<'_>, servers: &HashSet<&str>) {
        let unknown = prompts.unknown(&["autoInject"]);
        self.problems.extend(unknown.map(|error| error.within("prompts").of(None)));
        let entries = prompts.list("autoInject").map_err(|error| error.within("prompts"));
        let mut seen = HashSet::new();
        for (index, entry) in self.keep(entries).unwrap_or_default().iter().enumerate() {
            let place = format!("prompts.autoInject[{index}]");
            let prompt = Fields::of(&place, entry).and_then(|fields| {
                PromptInjection::parse(fields, servers).map_err(|error| error.within(&place))
            });
            let Some(prompt) = self.keep(prompt.map(Some)) else { continue };
            if seen.insert((prompt.server_name.clone(), prompt.name.clone())) {
                self.prompts.push(prompt);
            } else {
                let message = format!("lists the prompt {:?} a second time", prompt.name);
                self.problems.push(FieldError::new(place, message).of(None));
            }
        }
    }

    fn keep<T>(&mut self, read: Result<Option<T>, FieldError>) -> Option<T> {
        read.unwrap_or_else(|error| {
            self.problems.push(error.of(None));
            None
        })
    }
}

impl PromptInjection {
    const MAX_NAME_CHARS: usize = 128;

    fn parse(fields: Fields<'_>, servers: &HashSet<&str>) -> Result<Self, FieldError> {
        let server_name = fields.required_text("serverName")?;
        if !servers.contains(server_name) {
            let message = format!("names {server_name:?}, which is not among the servers");
            return Err(FieldError::new("serverName", message));
        }
        let name = fields.required_text("name")?;
        if name.chars().count() > Self::MAX_NAME_CHARS {
            let message = format!("must have at most {} characters", Self::MAX_NAME_CHARS);
            return Err(FieldError::new("name", message));
        }
        let arguments = fields.text_map("arguments")?;
        Ok(Self { server_name: server_name.to_owned(), name: name.to_owned(), arguments })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn problems(row: Value) -> Vec<String> {
        Config::from_row(&row).problems.iter().map(Problem::to_string).collect()
    }

    #[test]
    fn an_absent_row_gives_the_defaults() {
        assert_eq!(Config::from_row(&Value::Null), Config::default());
        assert_eq!(Config::from_row(&json!({ "servers": null })), Config::default());
    }

    #[test]
    fn reads_every_field() {
        let config = Config::from_row(&json!({
            "servers": [{ "serverName": "a", "transport": "stdio", "command": "node" }],
            "toolCallTimeoutMs": 1500, "maxBodyBytes": 10, "maxResultMetaBytes": 20, "port": 4000,
            "prompts": { "autoInject": [{ "serverName": "a", "name": "p", "arguments": { "n": "85" } }] },
            "control": { "port": 1 },
        }));
        assert_eq!(config.problems, []);
        assert_eq!(config.tool_call_timeout, Duration::from_millis(1500));
        assert_eq!((config.max_body_bytes, config.max_result_meta_bytes), (10, 20));
        assert_eq!(config.port, Some(4000));
        assert_eq!(config.prompts[0].arguments["n"], "85");
        assert_eq!(config.control["port"], 1);
    }

    #[test]
    fn a_wrong_field_costs_only_its_server_or_itself() {
        let row = json!({
            "maxBodyBytes": -1,
            "servers": [
                "node", { "command": "node" }, { "serverName": "bad", "command": "" },
                { "serverName": "good", "command": "node" }, { "serverName": "good", "command": "x" },
            ],
        });
        let config = Config::from_row(&row);
        assert_eq!(config.servers.len(), 1);
        assert_eq!(config.max_body_bytes, limits::MAX_BODY_BYTES);
        assert_eq!(
            problems(row),
            [
                "maxBodyBytes must be a whole number from 1 to 1073741824, not -1",
                "servers[0] must be an object, not text",
                "servers[1].serverName is missing",
                "server \"bad\": command is missing",
                "server \"good\": serverName is used twice; the first one counts",
            ]
        );
    }

    #[test]
    fn prompts_must_name_a_configured_server_once() {
        let entry = |server| json!({ "serverName": server, "name": "p" });
        let row = json!({
            "servers": [{ "serverName": "a", "command": "node" }],
            "prompts": { "autoInject": [entry("a"), entry("a"), entry("b")] },
        });
        assert_eq!(Config::from_row(&row).prompts.len(), 1);
        assert_eq!(
            problems(row),
            [
                "prompts.autoInject[1] lists the prompt \"p\" a second time",
                "prompts.autoInject[2].serverName names \"b\", which is not among the servers",
            ]
        );
    }
}
