//! Servers as other MCP clients write them, turned into entries of a row.

use std::collections::HashSet;

use serde_json::Value;

use super::document::{Node, Shape};
use super::fields::FieldError;
use super::import::Located;
use super::placeholders::{Filler, Variables};
use super::server::ServerName;

const URL_KEYS: &[&str] = &["url", "serverUrl", "httpUrl"];

/// Converts servers one by one, and collects what it had to change or refuse.
pub(super) struct Converter<'a> {
    names: HashSet<String>,
    pub(super) problems: Vec<Located>,
    pub(super) filler: Filler<'a>,
}

/// Whether `node` looks like one server, in any client's format.
pub(super) fn is_server(node: &Node) -> bool {
    let has_text = |key: &&str| node.get(key).is_some_and(|value| !value.is_object());
    ["command"].iter().chain(URL_KEYS).any(has_text)
}

impl<'a> Converter<'a> {
    pub(super) fn new(variables: Variables<'a>) -> Self {
        Self { filler: Filler::new(variables), names: HashSet::new(), problems: Vec::new() }
    }

    /// `None`, with a problem noted, when the server could not run as its author meant.
    pub(super) fn server(&mut self, written_name: &str, server: &Node) -> Option<Node> {
        let name = self.claim_name(written_name, server.line);
        let mut entries = vec![("serverName".to_owned(), Node::scalar(server.line, name.clone()))];
        let mut usable = true;
        for (key, node) in server.entries() {
            match self.field(key, node) {
                Ok(Some((key, node))) => entries.push((key.to_owned(), node)),
                Ok(None) => {}
                Err(message) => {
                    self.note(node.line, &name, FieldError::new(key, message), true);
                    usable = false;
                }
            }
        }
        split_command(&mut entries);
        usable.then_some(Node { line: server.line, shape: Shape::Object(entries) })
    }

    /// Unknown keys pass through, so that the row's parser reports them.
    fn field<'k>(&mut self, key: &'k str, node: &Node) -> Result<Option<(&'k str, Node)>, String> {
        Ok(Some(match key {
            "type" | "transport" | "transportType" => ("transport", transport(node)?),
            "disabled" => match node.shape {
                Shape::Scalar(Value::Bool(off)) => ("enabled", Node::scalar(node.line, !off)),
                _ => return Err("must be true or false".to_owned()),
            },
            "auth" if node.is_object() => ("oauth", self.fill(&cursor_oauth(node), false)?),
            "envFile" => return Err("is not read; copy its variables into env".to_owned()),
            "command" | "args" | "cwd" | "oauth" => (key, self.fill(node, false)?),
            "env" | "headers" => (key, self.fill(node, true)?),
            _ if URL_KEYS.contains(&key) => ("url", self.fill(node, false)?),
            // Cline writes these even when they are empty, and a description changes nothing.
            "autoApprove" | "alwaysAllow" if node.items().is_empty() => return Ok(None),
            "description" | "name" | "serverName" => return Ok(None),
            _ => (key, node.clone()),
        }))
    }

    fn claim_name(&mut self, written: &str, line: usize) -> String {
        let words = written.split(|c| !ServerName::allows(c)).filter(|word| !word.is_empty());
        let joined = words.collect::<Vec<_>>().join("-");
        // The end of `github.com/owner/repo` says more than its start.
        let tail = |max: usize| match &joined[joined.len().saturating_sub(max)..] {
            "" => "server",
            tail => tail,
        };
        let mut name = tail(ServerName::MAX_LEN).to_owned();
        let mut number = self.names.len();
        while !self.names.insert(name.clone()) {
            number += 1;
            let suffix = format!("-{number}");
            name = format!("{}{suffix}", tail(ServerName::MAX_LEN - suffix.len()));
        }
        if name != written {
            let message = format!("was {written:?}; a name is 1 to 32 of A-Z, a-z, 0-9, _ and -");
            self.note(line, &name, FieldError::new("serverName", message), false);
        }
        name
    }

    /// Visits every text even after an error, so that all placeholders become known at once.
    fn fill(&mut self, node: &Node, template: bool) -> Result<Node, String> {
        let mut node = node.clone();
        let mut pending = vec![&mut node];
        while let Some(node) = pending.pop() {
            match &mut node.shape {
                Shape::Scalar(Value::String(text)) => *text = self.filler.fill(text, template),
                Shape::Scalar(_) => {}
                Shape::List(items) => pending.extend(items.iter_mut().rev()),
                Shape::Object(entries) => {
                    pending.extend(entries.iter_mut().rev().map(|e| &mut e.1))
                }
            }
        }
        let missing = self.filler.missing.take();
        missing.map_or(Ok(node), |name| Err(format!("uses ${{{name}}}, which has no value")))
    }

    fn note(&mut self, line: usize, server: &str, error: FieldError, fatal: bool) {
        self.problems.push(Located { line, fatal, problem: error.of(Some(server)) });
    }
}

fn transport(node: &Node) -> Result<Node, String> {
    match node.text().unwrap_or_default().to_lowercase().replace(['-', '_'], "").as_str() {
        "stdio" | "local" => Ok(Node::scalar(node.line, "stdio")),
        "http" | "streamablehttp" | "remote" => Ok(Node::scalar(node.line, "streamable-http")),
        "sse" => Err("is sse, the old HTTP transport, which Porthole does not speak; use the \
                      server's Streamable HTTP address with the type http"
            .to_owned()),
        _ => Err("must be stdio or http".to_owned()),
    }
}

fn cursor_oauth(auth: &Node) -> Node {
    let entries = auth.entries().iter().map(|(key, node)| {
        let key = match key.as_str() {
            "CLIENT_ID" => "clientId",
            "CLIENT_SECRET" => "clientSecret",
            other => other,
        };
        (key.to_owned(), node.clone())
    });
    Node { line: auth.line, shape: Shape::Object(entries.collect()) }
}

/// Cursor allows `"command": "npx -y server"`. A path may hold spaces, so it is never split.
fn split_command(entries: &mut Vec<(String, Node)>) {
    if entries.iter().any(|(key, _)| key == "args") {
        return;
    }
    let Some((_, command)) = entries.iter_mut().find(|(key, _)| key == "command") else { return };
    let (line, text) = (command.line, command.text().unwrap_or_default().to_owned());
    let Some((program, args)) = text.trim().split_once(' ') else { return };
    if program.contains(['/', '\\']) || text.contains(['"', '\'']) {
        return;
    }
    *command = Node::scalar(line, program);
    let args = args.split_whitespace().map(|arg| Node::scalar(line, arg)).collect();
    entries.push(("args".to_owned(), Node { line, shape: Shape::List(args) }));
}
