//! The servers, as the pages show them.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use porthole_panel_api::{App, Server, ServerDetails, ServerList, State, Tool};
use serde_json::{Map, Value};

use super::edits::locked_fields;
use crate::apps::ViewResource;
use crate::config::Config;
use crate::host::Host;
use crate::servers::{self, ServerEntry, ServerState};

/// Fields whose values dsh may have evaluated from secrets.
const SECRET_FIELDS: &[&str] = &["env", "headers", "oauth"];

pub(super) fn servers(host: &Host) -> ServerList {
    let (config, row, merged) =
        (host.settings.current(), host.settings.row(), host.settings.merged());
    let catalog = host.servers.catalog().borrow().clone();
    let mut seen = BTreeSet::new();
    let entries = merged["servers"].as_array().into_iter().flatten();
    let servers = entries.filter_map(|entry| {
        let name = entry["serverName"].as_str().filter(|name| seen.insert(*name))?;
        let locked = locked_fields(&row, name);
        let live = catalog.server(name).map(AsRef::as_ref);
        Some(server(name, entry.as_object()?.clone(), locked, &config, live))
    });
    let problems = config.problems.iter().filter(|problem| problem.server.is_none());
    ServerList { servers: servers.collect(), problems: problems.map(ToString::to_string).collect() }
}

fn server(
    name: &str,
    mut entry: Map<String, Value>,
    locked: Vec<String>,
    config: &Config,
    live: Option<&ServerEntry>,
) -> Server {
    entry.retain(|field, _| !(SECRET_FIELDS.contains(&field.as_str()) && locked.contains(field)));
    let valid = config.server(name);
    let mut problems = Vec::new();
    let state = match live.map(|live| &live.state) {
        _ if valid.is_none() => State::Failed,
        None | Some(ServerState::Connecting) => State::Connecting,
        Some(ServerState::Ready) => State::Ready,
        Some(ServerState::NeedsSignIn) => State::NeedsSignIn,
        Some(ServerState::Disabled) => State::Disabled,
        Some(ServerState::Failed { cause }) => {
            problems.push(cause.clone());
            State::Failed
        }
    };
    let own = config.problems.iter().filter(|problem| problem.server.as_deref() == Some(name));
    problems.extend(own.map(|problem| format!("{} {}", problem.field, problem.message)));
    problems.extend(live.iter().flat_map(|live| live.problems.clone()));
    Server {
        name: name.to_owned(),
        target: valid.map(|server| server.transport.target()).unwrap_or_default(),
        state,
        connections: live.map_or(0, |live| live.generation),
        problems,
        entry,
        locked,
        tools: live.iter().flat_map(|live| &live.tools).map(|it| tool(it)).collect(),
    }
}

fn tool(tool: &servers::Tool) -> Tool {
    Tool {
        name: tool.name.clone(),
        public_name: tool.public_name.clone(),
        description: tool.description.clone(),
        model: tool.visibility.model,
        app: tool.visibility.app,
        disabled: tool.disabled,
        view: tool.view_uri.clone(),
        input_schema: tool.input_schema.clone(),
    }
}

pub(super) async fn details(host: &Host, name: &str) -> ServerDetails {
    let catalog = host.servers.catalog().borrow().clone();
    // Asking a failed server would start it, and announce a change that makes the page ask again.
    let ready = catalog.server(name).filter(|server| server.state == ServerState::Ready);
    let tools = ready.iter().flat_map(|server| &server.tools);
    let uris: BTreeSet<_> = tools.filter_map(|tool| tool.view_uri.as_deref()).collect();
    let apps = join_all(uris.into_iter().map(|uri| app(host, name, uri))).await;
    ServerDetails { apps, stderr: host.servers.stderr_tail(name) }
}

async fn app(host: &Host, server: &str, uri: &str) -> App {
    let mut app = App { uri: uri.to_owned(), ..App::default() };
    match ViewResource::read(&host.servers, server, uri).await {
        Ok(view) => {
            let declared = view.meta.domains().unwrap_or_default();
            app.domains = declared.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
        }
        Err(error) => app.error = Some(error.to_string()),
    }
    app
}
