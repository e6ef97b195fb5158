//! A snapshot of every server and its tools.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use serde_json::Value;

use super::Tool;
use crate::config::ServerConfig;

/// Every configured server at one moment.
#[derive(Debug, Default)]
pub struct Catalog {
    /// In the order of the configuration.
    pub servers: Vec<Arc<ServerEntry>>,
    by_name: HashMap<String, usize>,
    by_public_name: HashMap<String, (usize, usize)>,
}

/// One server at one moment.
#[derive(Clone, Debug)]
pub struct ServerEntry {
    /// How it is configured.
    pub config: Arc<ServerConfig>,
    /// How its connection stands.
    pub state: ServerState,
    /// How many connections it has had.
    pub generation: u64,
    /// Its tools, which are kept while it reconnects.
    pub tools: Vec<Arc<Tool>>,
    /// Its capabilities as it sent them; null before the first connection.
    pub capabilities: Value,
    /// What it wants the model to know.
    pub instructions: Option<String>,
    /// What is wrong with its tools or its last sign-in, for the user.
    pub problems: Vec<String>,
    by_name: HashMap<String, usize>,
}

/// How a server's connection stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerState {
    /// Starting, or starting again after the connection was lost.
    Connecting,
    /// Connected, with its tools listed.
    Ready,
    /// It refused a request until the user signs in.
    NeedsSignIn,
    /// The last attempt failed. Another follows after a pause, or at the next request.
    Failed {
        /// Why, for the user.
        cause: String,
    },
    /// Switched off in the configuration.
    Disabled,
}

impl Catalog {
    /// Indexes `servers`. Where two tools get one public name, as `a__b`'s `c` and `a`'s `b__c` do, the first keeps it.
    pub fn new(mut servers: Vec<Arc<ServerEntry>>) -> Self {
        let mut by_public_name = HashMap::new();
        for (position, server) in servers.iter_mut().enumerate() {
            for index in 0..server.tools.len() {
                match by_public_name.entry(server.tools[index].public_name.clone()) {
                    Entry::Vacant(free) => drop(free.insert((position, index))),
                    Entry::Occupied(taken) => {
                        let server = Arc::make_mut(server);
                        let tool = Arc::make_mut(&mut server.tools[index]);
                        tool.visibility.model = false;
                        let (name, taken) = (&tool.name, taken.key());
                        server.problems.push(format!(
                            "tool {name:?} is hidden from the model: another tool is named {taken}"
                        ));
                    }
                }
            }
        }
        let by_name =
            servers.iter().map(|server| server.config.name.as_str().to_owned()).zip(0..).collect();
        Self { servers, by_name, by_public_name }
    }

    /// The server of this name.
    pub fn server(&self, name: &str) -> Option<&Arc<ServerEntry>> {
        self.servers.get(*self.by_name.get(name)?)
    }

    /// The tool of this public name, whatever its visibility, and its server.
    pub fn by_public_name(&self, name: &str) -> Option<(&Arc<ServerEntry>, &Arc<Tool>)> {
        let &(position, index) = self.by_public_name.get(name)?;
        let server = self.servers.get(position)?;
        Some((server, server.tools.get(index)?))
    }
}

impl ServerEntry {
    /// A server that has not connected yet.
    pub fn new(config: Arc<ServerConfig>) -> Self {
        Self {
            state: if config.enabled { ServerState::Connecting } else { ServerState::Disabled },
            config,
            generation: 0,
            tools: Vec::new(),
            capabilities: Value::Null,
            instructions: None,
            problems: Vec::new(),
            by_name: HashMap::new(),
        }
    }

    /// The tool that the server lists under this name.
    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.get(*self.by_name.get(name)?)
    }

    /// Replaces the tools, and marks those that the configuration disables.
    pub(super) fn set_tools(&mut self, mut tools: Vec<Arc<Tool>>) {
        for tool in &mut tools {
            let disabled = self
                .config
                .disabled_tools
                .iter()
                .any(|name| *name == tool.name || *name == tool.public_name);
            if tool.disabled != disabled {
                Arc::make_mut(tool).disabled = disabled;
            }
        }
        self.by_name = tools.iter().map(|tool| tool.name.clone()).zip(0..).collect();
        self.tools = tools;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;
    use crate::config::Config;

    fn entry(server: &str, tools: &[&str]) -> Arc<ServerEntry> {
        let row = json!({ "servers": [{ "serverName": server, "transport": "stdio", "command": "x", "disabledTools": ["off"] }] });
        let mut entry = ServerEntry::new(Config::from_row(&row).servers.remove(0));
        let parse = |name| {
            Tool::parse(server, &to_raw_value(&json!({ "name": name })).unwrap(), &mut Vec::new())
        };
        entry.set_tools(tools.iter().filter_map(parse).map(Arc::new).collect());
        Arc::new(entry)
    }

    #[test]
    fn a_public_name_belongs_to_one_tool() {
        let catalog = Catalog::new(vec![entry("a__b", &["c"]), entry("a", &["b__c", "d"])]);
        assert_eq!(catalog.by_public_name("mcp__a__b__c").unwrap().1.name, "c");
        let second = catalog.server("a").unwrap();
        assert!(!second.tool("b__c").unwrap().visibility.model);
        assert!(second.tool("d").unwrap().visibility.model);
        assert_eq!(second.problems.len(), 1);
    }

    #[test]
    fn configured_tools_are_disabled() {
        let disabled: Vec<_> =
            entry("s", &["on", "off"]).tools.iter().map(|tool| tool.disabled).collect();
        assert_eq!(disabled, [false, true]);
    }
}
