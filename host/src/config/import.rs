//! Any of the formats in `docs/configuration.md`, turned into a row.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::document::{Node, Shape, SyntaxError};
use super::foreign::{self, Converter};
use super::placeholders::Variables;
use super::{Config, Problem, ROW_FIELDS};

/// The most text that is read as a configuration. A longer one is refused unread.
pub const MAX_CONFIG_BYTES: usize = 1024 * 1024;

/// dsh's own MCP client, which takes one server a row.
const BUILT_IN_CLIENT: &str = "@deepseek-ai/dsh-mcp-client";
/// The fields of that client's rows that mean nothing to Porthole.
pub const BUILT_IN_ONLY: &[&str] = &["failOnStartupError", "maxInstructionBytes", "reconnect"];

/// What a text holds.
#[derive(Debug)]
pub struct Import {
    /// The text as a row.
    pub row: Value,
    /// Everything wrong with it, in the order of its lines.
    pub problems: Vec<Located>,
    /// The names of the `${placeholders}` that it uses.
    pub placeholders: Vec<String>,
}

/// A problem, and where it is.
#[derive(Debug, Serialize)]
pub struct Located {
    /// Counted from 1.
    pub line: usize,
    /// Whether a server is lost to it.
    pub fatal: bool,
    /// What is wrong.
    #[serde(flatten)]
    pub problem: Problem,
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.problem)
    }
}

impl Import {
    /// Reads JSON or YAML, told apart by the first character. A Markdown fence may surround it.
    pub fn from_text(text: &str, variables: Variables<'_>) -> Result<Self, SyntaxError> {
        let text = unfenced(text)?;
        let document = match text.trim_start().chars().next() {
            Some('{' | '[' | '/') => Node::from_json(&text)?,
            // READMEs often show only the lines to add: `"name": { … }`.
            Some('"') => Node::from_json(&format!("{{{text}\n}}"))?,
            _ => Node::from_yaml(&text)?,
        };
        Self::from_document(&document, variables)
    }

    pub(super) fn from_yaml(text: &str, variables: Variables<'_>) -> Result<Self, SyntaxError> {
        Self::from_document(&Node::from_yaml(&unfenced(text)?)?, variables)
    }

    pub(super) fn from_patch(text: &str) -> Result<Self, SyntaxError> {
        let patch = Node::from_yaml(text)?;
        let node = our_row(patch.items()).cloned().unwrap_or(Node::scalar(1, Value::Null));
        let row = node.to_value();
        Ok(Self { problems: locate(Config::from_row(&row), &node), row, placeholders: Vec::new() })
    }

    fn from_document(document: &Node, variables: Variables<'_>) -> Result<Self, SyntaxError> {
        let mut converter = Converter::new(variables);
        let node = find_row(document, &mut converter).ok_or_else(|| SyntaxError {
            line: document.line,
            message: "found no servers; expected mcpServers, servers, or dsh's mcp-apps row".into(),
        })?;
        let (mut problems, mut placeholders) = (converter.problems, converter.filler.met);
        let row = node.to_value();
        problems.extend(locate(Config::from_row(&row), &node));
        problems.sort_by_key(|located| located.line);
        let mut seen = HashSet::new();
        placeholders.retain(|name| seen.insert(name.clone()));
        Ok(Self { row, problems, placeholders })
    }
}

/// Blanks the fence's lines, so that the others keep their numbers.
fn unfenced(text: &str) -> Result<String, SyntaxError> {
    if text.len() > MAX_CONFIG_BYTES {
        return Err(too_large());
    }
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_start().starts_with("```") {
        return Ok(text.to_owned());
    }
    let lines =
        text.lines().map(|line| if line.trim_start().starts_with("```") { "" } else { line });
    Ok(lines.collect::<Vec<_>>().join("\n"))
}

pub(super) fn too_large() -> SyntaxError {
    let message = format!("a configuration may have at most {MAX_CONFIG_BYTES} bytes");
    SyntaxError { line: 1, message }
}

fn find_row(document: &Node, converter: &mut Converter<'_>) -> Option<Node> {
    if let Shape::List(rows) = &document.shape {
        return row_of_patch(rows);
    }
    if document.get("config").is_some() && document.get("id").is_some() {
        return row_of_patch(std::slice::from_ref(document));
    }
    if document.get("serverName").is_some() {
        return Some(row_with(None, vec![document.clone()]));
    }
    if foreign::is_server(document) {
        let name = document.get("name").and_then(Node::text).unwrap_or("server");
        return Some(row_with(None, converter.server(name, document).into_iter().collect()));
    }
    let vs_code_settings = || document.get("mcp")?.get("servers");
    let is_bare_map = document.entries().iter().any(|(_, node)| foreign::is_server(node));
    let named = [document.get("mcpServers"), document.get("servers"), vs_code_settings()]
        .into_iter()
        .flatten()
        .find(|servers| servers.is_object())
        .or(is_bare_map.then_some(document));
    if let Some(named) = named {
        let servers =
            named.entries().iter().filter_map(|(name, node)| converter.server(name, node));
        return Some(row_with(None, servers.collect()));
    }
    let is_row = ROW_FIELDS.iter().any(|field| document.get(field).is_some());
    (is_row || document.is_object() && document.entries().is_empty()).then(|| document.clone())
}

/// The `mcp-apps` row of a `cordis.patch.yml`, with the servers of dsh's own MCP rows added.
fn row_of_patch(patch: &[Node]) -> Option<Node> {
    let ours = our_row(patch);
    let built_in = rows_with(patch, "name", BUILT_IN_CLIENT);
    let built_in: Vec<_> = built_in.filter_map(built_in_server).collect();
    if built_in.is_empty() {
        return ours.cloned();
    }
    let own = ours.and_then(|row| row.get("servers")).map_or(&[][..], Node::items);
    Some(row_with(ours, own.iter().cloned().chain(built_in).collect()))
}

/// Of several, the last counts, as in dsh.
fn our_row(patch: &[Node]) -> Option<&Node> {
    rows_with(patch, "id", "mcp-apps").rev().find_map(|row| row.get("config"))
}

fn rows_with<'a>(
    patch: &'a [Node],
    key: &'static str,
    value: &'static str,
) -> impl DoubleEndedIterator<Item = &'a Node> {
    let inserted = |row| Node::get(row, "insert").map_or(std::slice::from_ref(row), Node::items);
    patch
        .iter()
        .flat_map(inserted)
        .filter(move |row| row.get(key).and_then(Node::text) == Some(value))
}

fn built_in_server(row: &Node) -> Option<Node> {
    let config = row.get("config")?;
    let mut entries = config.entries().to_vec();
    entries.retain(|(key, _)| !BUILT_IN_ONLY.contains(&key.as_str()));
    if row.get("disabled").is_some_and(|disabled| disabled.to_value() == true) {
        entries.push(("enabled".to_owned(), Node::scalar(row.line, false)));
    }
    Some(Node { line: config.line, shape: Shape::Object(entries) })
}

fn row_with(row: Option<&Node>, servers: Vec<Node>) -> Node {
    let mut entries = row.map_or(&[][..], Node::entries).to_vec();
    entries.retain(|(key, _)| key != "servers");
    entries.push(("servers".to_owned(), Node { line: 1, shape: Shape::List(servers) }));
    Node { line: 1, shape: Shape::Object(entries) }
}

fn locate(config: Config, row: &Node) -> Vec<Located> {
    let servers = row.get("servers").map_or(&[][..], Node::items).iter();
    let mut by_name = HashMap::<&str, Vec<&Node>>::new();
    for server in servers {
        let name = server.get("serverName").and_then(Node::text).unwrap_or_default();
        by_name.entry(name).or_default().push(server);
    }
    let valid: HashSet<_> = config.servers.iter().map(|server| server.name.as_str()).collect();
    let located = config.problems.into_iter().map(|problem| {
        let Some(name) = problem.server.as_deref() else {
            let fatal = problem.field.starts_with("servers");
            return Located { line: row.line_of(&problem.field), fatal, problem };
        };
        let namesakes = by_name.get(name).map_or(&[][..], Vec::as_slice);
        let repeated = namesakes.get(1).filter(|_| problem.field == "serverName");
        let line = repeated.or(namesakes.first()).map_or(1, |node| node.line_of(&problem.field));
        Located { line, fatal: repeated.is_some() || !valid.contains(name), problem }
    });
    located.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn import(text: &str) -> Result<Import, SyntaxError> {
        Import::from_text(text, Variables::Typed(&[("env:KEY".to_owned(), "k".to_owned())].into()))
    }

    /// Checks the servers that `text` gives, and the start of each problem.
    #[track_caller]
    fn check(text: &str, servers: Value, problems: &[&str]) {
        let import = import(text).unwrap();
        let expected = Config::from_row(&json!({ "servers": servers }));
        assert_eq!(expected.problems, []);
        assert_eq!(Config::from_row(&import.row).servers, expected.servers, "{}", import.row);
        let found: Vec<_> = import.problems.iter().map(Located::to_string).collect();
        assert_eq!(found.len(), problems.len(), "{found:?}");
        assert!(found.iter().zip(problems).all(|(all, start)| all.starts_with(start)), "{found:?}");
    }

    #[test]
    fn every_format_gives_the_same_server() {
        let server = r#"{ "command": "npx", "args": ["-y", "a",], /* note */ }"#;
        let row = "{serverName: a, transport: stdio, command: npx, args: [-y, a]}";
        for text in [
            format!(r#"{{ "mcpServers": {{ "a": {server} }}, "theme": "dark" }}"#),
            format!(
                "\u{feff}// mcp.json\r\n{{ \"inputs\": [], \"servers\": {{ \"a\": {server} }} }}"
            ),
            format!(r#"{{ "mcp": {{ "servers": {{ "a": {server} }} }} }}"#),
            format!("```json\n{{ \"a\": {server} }}\n```\n"),
            format!(r#""a": {server}, // added"#),
            format!(r#""mcpServers": {{ "a": {server} }}"#),
            r#"{ "name": "a", "command": "npx -y a", "autoApprove": [], "disabled": false }"#
                .into(),
            format!("servers:\n  - {row}"),
            format!("- id: other\n- id: mcp-apps\n  config:\n    servers: [{row}]"),
            format!("- insert:\n  - id: x\n    name: '{BUILT_IN_CLIENT}'\n    config: {row}"),
        ] {
            check(
                &text,
                json!([{ "serverName": "a", "command": "npx", "args": ["-y", "a"] }]),
                &[],
            );
        }
    }

    #[test]
    fn reads_each_clients_remote_server() {
        let url = "https://example.com/mcp";
        check(
            r#"{ "mcpServers": {
                "cline": { "type": "streamableHttp", "url": "https://example.com/mcp", "disabled": true },
                "cursor": { "url": "https://example.com/mcp", "auth": { "CLIENT_ID": "${env:KEY}" } },
                "claude": { "type": "http", "url": "https://${HOST:-example.com}/mcp" },
                "old": { "type": "sse", "url": "https://example.com/sse" } } }"#,
            json!([
                { "serverName": "cline", "url": url, "enabled": false },
                { "serverName": "cursor", "url": url, "oauth": { "clientId": "k" } },
                { "serverName": "claude", "url": url },
            ]),
            &["line 5: server \"old\": type is sse"],
        );
    }

    #[test]
    fn a_placeholder_without_a_value_is_never_passed_on() {
        let text = r#"{ "a": { "command": "x",
            "env": { "A": "${input:one}", "B": "${input:two}${input:one}" } } }"#;
        check(text, json!([]), &["line 2: server \"a\": env uses ${input:one}, which has no"]);
        assert_eq!(import(text).unwrap().placeholders, ["input:one", "input:two"]);
    }

    #[test]
    fn names_are_made_valid_and_distinct() {
        check(
            r#"{ "a b": { "command": "x" }, "a/b": { "command": "/my apps/x" } }"#,
            json!([
                { "serverName": "a-b", "command": "x" },
                { "serverName": "a-b-2", "command": "/my apps/x" },
            ]),
            &["line 1: server \"a-b\": serverName was", "line 1: server \"a-b-2\""],
        );
    }

    #[test]
    fn problems_point_at_their_line() {
        check(
            "port: 0\nservers:\n  - serverName: a\n    command: x\n    args:\n      - no\n      - 007\n  \
             - serverName: b\n    command: x\n    args:\n      - ok\n      - 3.10\n  - serverName: a",
            json!([{ "serverName": "a", "command": "x", "args": ["no", "007"] }]),
            &[
                "line 1: port",
                "line 12: server \"b\": args[1]",
                "line 13: server \"a\": serverName",
            ],
        );
        let windows_path = "{ \"a\": {\n\"command\": \"C:\\tools\\node\" } }";
        check(windows_path, json!([]), &["line 2: server \"a\": command holds a control"]);
    }

    #[test]
    fn what_is_no_configuration_is_refused_at_its_line() {
        for (text, start) in [
            ("{\n\"a\": { \"args\": [\"x\" \"y\"] } }", "line 2: invalid JSON"),
            ("{ \"a\": {},\n\"a\": {} }", "line 2: the key \"a\" is used twice"),
            ("servers:\n  - command: !!js process.execPath", "line 2: invalid YAML"),
            ("servers:\n  - command:\u{a0}x", "line 2: it has a no-break space"),
            ("", "line 1: found no servers"),
            ("{ \"version\": 1 }", "line 1: found no servers"),
            (&"[".repeat(100_000), "line 1: invalid JSON"),
            (&" ".repeat(MAX_CONFIG_BYTES + 1), "line 1: a configuration may have at most"),
        ] {
            let error = import(text).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn any_name_and_arguments_survive(name in ".*", args in prop::collection::vec("[^$]*", 0..4)) {
            let text = json!({ "mcpServers": { name: { "command": "x", "args": args } } });
            let row = import(&text.to_string()).unwrap().row;
            prop_assert_eq!(Config::from_row(&row).servers.len(), 1);
            prop_assert_eq!(&row["servers"][0]["args"], &json!(args));
        }
    }
}
