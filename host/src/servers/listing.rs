//! Reads a server's tools, page by page and item by item.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ErrorCode, ServerResult};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::connection::Connection;
use super::wire::{Call, Params};
use super::{Cause, ServerEntry, Tool, Visibility};

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 10_000;
/// Problems reported for one server.
const MAX_PROBLEMS: usize = 50;

/// The tools that could be read, and what was wrong with the rest.
#[derive(Default)]
pub(super) struct Listing {
    tools: Vec<Tool>,
    problems: Vec<String>,
    positions: HashMap<String, usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    tools: Option<Vec<&'a RawValue>>,
    #[serde(default)]
    next_cursor: Value,
}

pub(super) async fn list_tools(
    connection: &Connection,
    timeout: Duration,
) -> Result<Listing, Cause> {
    let mut listing = Listing::default();
    if connection.seam.greeting().capabilities["tools"].is_null() {
        return Ok(listing);
    }
    match listing.read_pages(connection, timeout).await {
        Ok(()) => {}
        Err(Cause::Rpc(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {}
        Err(
            cause @ (Cause::Rpc(_) | Cause::Protocol(_) | Cause::TooLarge(..) | Cause::TooDeep(_)),
        ) if !listing.tools.is_empty() => {
            let cause = cause.redacted(&connection.seam.server.log.secrets);
            listing.problems.insert(0, format!("its list of tools is incomplete: {cause}"));
        }
        Err(cause) => return Err(cause),
    }
    listing.problems.truncate(MAX_PROBLEMS);
    let task_tools =
        listing.tools.iter().filter(|tool| !connection.is_stateless && tool.requires_task());
    *connection.task_tools.lock() = task_tools.map(|tool| tool.name.clone()).collect();
    Ok(listing)
}

impl Listing {
    pub(super) fn apply(self, entry: &mut ServerEntry) {
        entry.set_tools(self.tools.into_iter().map(Arc::new).collect());
        entry.problems = self.problems;
    }

    pub(super) fn is_shown_by(&self, entry: &ServerEntry) -> bool {
        let listed = self.tools.iter().map(|tool| tool.definition.get());
        self.problems == entry.problems
            && listed.eq(entry.tools.iter().map(|tool| tool.definition.get()))
    }

    async fn read_pages(
        &mut self,
        connection: &Connection,
        timeout: Duration,
    ) -> Result<(), Cause> {
        let server = &connection.seam.server;
        let mut params = json!({});
        let mut cursors = HashSet::new();
        let mut bytes = 0;
        loop {
            let call = Call::new(
                &connection.seam,
                "tools/list",
                Params::from_object(&params),
                Arc::default(),
            );
            let (result, seen_by_rmcp) = connection.send(call, Some(timeout)).await?;
            bytes += result.get().len();
            if bytes > server.shared.max_body_bytes() {
                return Err(Cause::TooLarge("list of tools", server.shared.max_body_bytes()));
            }
            let page: Page<'_> = serde_json::from_str(result.get()).map_err(|error| {
                Cause::Protocol(format!("its answer to tools/list cannot be read: {error}"))
            })?;
            let accepted: Option<HashSet<_>> = match &seen_by_rmcp {
                ServerResult::ListToolsResult(list) => {
                    Some(list.tools.iter().map(|tool| &*tool.name).collect())
                }
                _ => None,
            };
            for item in page.tools.unwrap_or_default() {
                if self.tools.len().max(self.problems.len()) >= MAX_TOOLS {
                    return Err(Cause::Protocol(format!("it lists more than {MAX_TOOLS} tools")));
                }
                self.add(&server.name, item, accepted.as_ref());
            }
            if page.next_cursor.is_null() {
                return Ok(());
            }
            let is_repeat = !cursors.insert(page.next_cursor.to_string());
            // An empty cursor is a cursor, but some servers end a list with one, and start over at it.
            if is_repeat && (params["cursor"] == "" || page.next_cursor == "") {
                return Ok(());
            }
            if is_repeat || cursors.len() >= MAX_PAGES {
                let endless = format!("its pages repeat, or number more than {MAX_PAGES}");
                return Err(Cause::Protocol(endless));
            }
            params = json!({ "cursor": page.next_cursor });
        }
    }

    /// `accepted` names the tools whose `x-mcp-header` annotations rmcp can honour, if it was shown any.
    fn add(&mut self, server: &str, item: &RawValue, accepted: Option<&HashSet<&str>>) {
        let Some(mut tool) = Tool::parse(server, item, &mut self.problems) else { return };
        if tool.visibility != Visibility::NEITHER
            && accepted.is_some_and(|names| !names.contains(&*tool.name))
        {
            tool.visibility = Visibility::NEITHER;
            self.problems.push(format!(
                "tool {:?} is hidden: its x-mcp-header annotations are invalid",
                tool.name
            ));
        }
        let Some(&position) = self.positions.get(&tool.name) else {
            self.positions.insert(tool.name.clone(), self.tools.len());
            return self.tools.push(tool);
        };
        let first = &mut self.tools[position];
        if first.definition.get() != tool.definition.get() {
            // Either definition may be the one that runs, so only what both allow is allowed.
            first.visibility.model &= tool.visibility.model;
            first.visibility.app &= tool.visibility.app;
            self.problems.push(format!(
                "tool {:?} is listed twice; the first definition is used",
                tool.name
            ));
        }
    }
}
