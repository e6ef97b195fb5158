//! Keeps what dsh's model is offered equal to the catalogue: each server's tools, instructions and
//! resources, and the prompts that the user has chosen.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};

use super::prompts::Prompts;
use super::{Link, Offer, ToolSet};
use crate::config::Config;
use crate::servers::{Catalog, EventKind, ServerEntry, ServerEvent, ServerState, Servers};

/// Where dsh's built-in client puts a server's instructions.
const INSTRUCTIONS_ORDER: i32 = 3100;
/// The built-in client's limit too. It refuses the whole server; we cut the text.
const MAX_INSTRUCTION_BYTES: usize = 32 * 1024;

struct Offers {
    link: Link,
    set: ToolSet,
    /// By server. `None` is a group that an earlier run of the binary left.
    offered: HashMap<String, Option<Arc<ServerEntry>>>,
    booted: bool,
}

/// Never returns while the host runs.
pub(super) async fn keep_offering(
    link: Link,
    set: ToolSet,
    servers: Servers,
    mut config: watch::Receiver<Arc<Config>>,
) {
    let mut prompts = Prompts::new(&link, &servers);
    let offered = set.held_groups().map(|server| (server.to_owned(), None)).collect();
    let mut offers = Offers { link: link.clone(), set, offered, booted: false };
    let (mut catalogs, mut events) = (servers.catalog(), servers.events());
    let mut connected = pin!(servers.settled().fuse());
    let mut booted = pin!(link.booted().fuse());
    let (mut is_connected, mut released) = (false, false);
    loop {
        let catalog = catalogs.borrow_and_update().clone();
        let current = config.borrow_and_update().clone();
        let is_complete = offers.follow(&catalog).await;
        prompts.follow(&catalog, &current.prompts);
        if is_connected && is_complete && !released {
            released = true;
            let (link, fetched) = (link.clone(), prompts.fetched());
            tokio::spawn(fetched.map(move |()| link.peer.notify("settled", &())));
        }
        tokio::select! {
            () = &mut connected => is_connected = true,
            _ = &mut booted => offers.booted = true,
            Ok(()) = catalogs.changed() => {}
            Ok(()) = config.changed() => {}
            () = next_prompt_change(&mut events, &mut prompts) => {}
        }
    }
}

async fn next_prompt_change(events: &mut broadcast::Receiver<ServerEvent>, prompts: &mut Prompts) {
    loop {
        match events.recv().await {
            Ok(event) if matches!(event.kind, EventKind::PromptsChanged) => {
                return prompts.outdate(Some(&event.server));
            }
            Ok(_) => {}
            Err(RecvError::Lagged(_)) => return prompts.outdate(None),
            Err(RecvError::Closed) => std::future::pending().await,
        }
    }
}

impl Offers {
    /// Returns false if a server has to wait for dsh's start.
    async fn follow(&mut self, catalog: &Catalog) -> bool {
        let gone = self.offered.extract_if(|name, _| catalog.server(name).is_none());
        for name in gone.map(|(name, _)| name).collect::<Vec<_>>() {
            self.offer(&name, &[], None).await;
        }
        let mut is_complete = true;
        for server in &catalog.servers {
            let name = server.config.name.as_str();
            let before = self.offered.get(name).and_then(Option::as_ref);
            if before.is_some_and(|before| Arc::ptr_eq(before, server)) || is_unknown(server) {
                continue;
            }
            let offers = offers_of(server);
            let rival = if offers.is_empty() { None } else { self.built_in_row(name).await };
            // The built-in client goes first, so that the outcome does not depend on who is faster.
            if rival.is_some() && !self.booted {
                is_complete = false;
                continue;
            }
            self.offer(name, &offers, rival).await;
            self.offered.insert(name.to_owned(), Some(server.clone()));
        }
        is_complete
    }

    async fn offer(&self, server: &str, offers: &[Offer<'_>], rival: Option<String>) {
        match (self.set.offer(server, None, offers).await.as_deref(), rival) {
            (Err(error), _) => tracing::warn!("server {server:?}: cannot offer its tools: {error}"),
            (Ok(_), Some(row)) => tracing::error!(
                "server {server:?} is also configured in dsh's built-in MCP client, which shows no \
                 Apps; remove or disable the row {row:?} to use it through Porthole"
            ),
            (Ok([first, ..]), None) => {
                tracing::error!(
                    "server {server:?}: dsh refused its {}: {}",
                    first.name,
                    first.cause
                );
            }
            (Ok([]), None) => {}
        }
    }

    async fn built_in_row(&self, server: &str) -> Option<String> {
        let mut rows = self.link.built_in_mcp_rows().await.ok()?.into_iter();
        rows.find(|row| !row.disabled && row.config["serverName"] == server).map(|row| row.id)
    }
}

/// Whether the server has yet to say what it has. What dsh holds of it stays until then.
pub(super) fn is_unknown(server: &ServerEntry) -> bool {
    matches!(server.state, ServerState::Connecting) && server.tools.is_empty()
}

fn offers_of(server: &ServerEntry) -> Vec<Offer<'_>> {
    if matches!(server.state, ServerState::Disabled) {
        return Vec::new();
    }
    let name = server.config.name.as_str();
    let tools = server.tools.iter().filter(|tool| tool.visibility.model && !tool.disabled);
    let mut offers: Vec<_> = tools
        .map(|tool| Offer::Tool {
            name: &tool.public_name,
            description: &tool.description,
            parameters: &tool.input_schema,
            concurrent: false,
        })
        .collect();
    let instructions = server.instructions.as_deref().unwrap_or_default().trim_end();
    if !instructions.is_empty() {
        let kept = &instructions[..instructions.floor_char_boundary(MAX_INSTRUCTION_BYTES)];
        let mark = if kept.len() < instructions.len() { "\n[the rest is cut]" } else { "" };
        let text = format!("### MCP server: {name}\n\n{kept}{mark}");
        offers.push(Offer::Section {
            name: format!("mcp:{name}"),
            order: INSTRUCTIONS_ORDER,
            text,
        });
    }
    if server.capabilities["resources"].is_object() {
        offers.push(Offer::Resources { name });
    }
    offers
}
