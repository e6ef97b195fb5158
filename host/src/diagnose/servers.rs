//! Whether servers connect, and whether their tools and Views are what hosts expect.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use porthole_protocol::APP_MIME_TYPE;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::{Level, Report, Subject, counted, view};
use crate::apps::ViewResource;
use crate::config::Config;
use crate::servers::{RequestOptions, ServerEntry, ServerState, Servers, Tool};

/// Each holds one View in memory.
const SERVERS_AT_ONCE: usize = 8;

/// Waits for each server's first attempt to connect, then reads its Views. No tool is called.
pub async fn check_servers(report: &mut Report, servers: &Servers, config: &Config) {
    if config.servers.is_empty() && report.count(Level::Error) == 0 {
        report.about("config").error("config", "it names no server", "add one");
    }
    servers.settled().await;
    let catalog = servers.catalog().borrow().clone();
    let checks = stream::iter(&catalog.servers).map(|server| check_server(servers, server));
    let parts: Vec<Report> = checks.buffered(SERVERS_AT_ONCE).collect().await;
    report.0.extend(parts.into_iter().flat_map(|part| part.0));
}

async fn check_server(servers: &Servers, server: &ServerEntry) -> Report {
    let (mut report, name) = (Report::default(), server.config.name.as_str());
    if !check_connection(&mut report.about(name), server) {
        return report;
    }
    for tool in &server.tools {
        check_tool(&mut report.about(format!("{name}, tool {}", tool.name)), tool);
    }
    let uris: BTreeSet<_> = server.tools.iter().filter_map(|it| it.view_uri.as_ref()).collect();
    for uri in uris {
        check_view(&mut report.about(format!("{name}, {uri}")), servers, name, uri).await;
    }
    report
}

/// Gives whether there is a connection.
fn check_connection(subject: &mut Subject<'_>, server: &ServerEntry) -> bool {
    match &server.state {
        ServerState::Ready => {}
        ServerState::Disabled => subject.ok("connect", "disabled, so not checked"),
        ServerState::NeedsSignIn => subject.error(
            "connect",
            "it needs a sign-in",
            "sign in once under `porthole open` with the same arguments, or pass a --header",
        ),
        ServerState::Connecting => {
            _ = subject.add(Level::Error, "connect", "the connection was lost")
        }
        ServerState::Failed { cause } => _ = subject.add(Level::Error, "connect", cause),
    }
    if server.state != ServerState::Ready {
        return false;
    }
    let with_view = server.tools.iter().filter(|tool| tool.view_uri.is_some()).count();
    subject
        .ok("connect", format!("{}, {with_view} with a View", counted(server.tools.len(), "tool")));
    for problem in &server.problems {
        subject.add(Level::Error, "tool", problem);
    }
    if with_view == 0 {
        subject.warning(
            "no-view",
            "no tool has a View",
            "name one in a tool's _meta.ui.resourceUri",
        );
    } else if server.capabilities["resources"].is_null() {
        let message = "it does not declare the resources capability, so some hosts read no View";
        subject.warning("capability", message, "add resources: {} to its capabilities");
    }
    true
}

fn check_tool(subject: &mut Subject<'_>, tool: &Tool) {
    let definition: Value = serde_json::from_str(tool.definition.get()).unwrap_or_default();
    let (meta, ui) = (&definition["_meta"], &definition["_meta"]["ui"]);
    for old in ["ui/resourceUri", "openai/outputTemplate"] {
        if ui["resourceUri"].is_null() && !meta[old].is_null() {
            let message = format!("it names its View only in _meta[{old:?}]");
            subject.warning("resource-uri", message, "set _meta.ui.resourceUri");
        }
    }
    for field in ["csp", "permissions"].into_iter().filter(|field| !ui[field].is_null()) {
        let message = format!("_meta.ui.{field} has no effect on a tool");
        subject.warning("misplaced", message, "move it to the resource's _meta.ui");
    }
    let Some(audiences) = ui["visibility"].as_array() else { return };
    let fix = "list \"model\", \"app\" or both";
    let is_callable = tool.visibility.model || tool.visibility.app;
    if audiences.is_empty() {
        subject.warning("visibility", "its visibility is empty, so nobody can call it", fix);
    }
    for unknown in audiences.iter().filter(|it| is_callable && *it != "model" && *it != "app") {
        subject.error("visibility", format!("its visibility has the unknown entry {unknown}"), fix);
    }
}

async fn check_view(subject: &mut Subject<'_>, servers: &Servers, server: &str, uri: &str) {
    let resource = match ViewResource::read(servers, server, uri).await {
        Ok(resource) => resource,
        Err(error) => {
            let fix = format!("answer resources/read with the HTML, as {APP_MIME_TYPE}");
            return subject.error("resource", error, fix);
        }
    };
    // Porthole forgives some slips that other hosts do not, so look at the answer as it was sent.
    let params = to_raw_value(&json!({ "uri": uri })).ok();
    let sent =
        servers.request(server, "resources/read", params.as_deref(), RequestOptions::default());
    if let Ok(sent) = sent.await {
        view::check_answer(subject, &serde_json::from_str(sent.get()).unwrap_or_default());
    }
    view::check_declarations(subject, &resource.meta);
    view::check_html(subject, resource.html.bytes(), &resource.meta);
}
