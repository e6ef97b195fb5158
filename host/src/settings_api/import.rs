//! Servers from pasted text, or from the rows of dsh's own MCP client.

use std::collections::HashSet;

use anyhow::{Context, Result};
use porthole_panel_api::{Candidate, Preview, Source};
use serde_json::{Value, json};

use super::{edits, update};
use crate::config::{BUILT_IN_ONLY, Config, Import, ServerConfig, Settings, Transport, Variables};
use crate::dsh::Link;

pub(super) async fn preview(settings: &Settings, link: &Link, source: Source) -> Result<Preview> {
    // A row's values are evaluated, so they may be secrets that the user never wrote down.
    let show_values = source != Source::Dsh;
    let import = read(link, source).await?;
    let merged = settings.merged();
    let taken: HashSet<_> = entries(&merged).map(|entry| entry["serverName"].as_str()).collect();
    let servers = Config::from_row(&import.row).servers;
    let servers = servers.iter().map(|server| Candidate {
        name: server.name.to_string(),
        target: server.transport.target(),
        details: details(server, show_values),
        taken: taken.contains(&Some(server.name.as_str())),
    });
    Ok(Preview {
        servers: servers.collect(),
        problems: import.problems.iter().map(ToString::to_string).collect(),
        placeholders: import.placeholders,
    })
}

/// Saves all of `names`, or none.
pub(super) async fn add(
    settings: &Settings,
    link: &Link,
    source: Source,
    names: Vec<String>,
) -> Result<()> {
    let imported = read(link, source).await?.row;
    let config = Config::from_row(&imported);
    let row = settings.row();
    update(settings, move |saved| {
        for name in names {
            let entry = entries(&imported).find(|entry| entry["serverName"] == *name);
            let entry = entry.and_then(Value::as_object);
            let mut entry = entry.with_context(|| format!("there is no server {name:?}"))?.clone();
            // The preview has said that these are ignored.
            let ignored = config.problems.iter().filter(|it| it.server.as_ref() == Some(&name));
            for problem in
                ignored.filter(|it| config.server(&name).is_some() && it.field != "serverName")
            {
                entry.shift_remove(&problem.field);
            }
            edits::put(saved, &row, None, entry)?;
        }
        Ok(())
    })
    .await
}

async fn read(link: &Link, source: Source) -> Result<Import> {
    if let Source::Text { text, values } = source {
        return Ok(Import::from_text(&text, Variables::Typed(&values))?);
    }
    let servers = link.built_in_mcp_rows().await?.into_iter().filter_map(|row| {
        let Value::Object(mut server) = row.config else { return None };
        server.retain(|field, _| !BUILT_IN_ONLY.contains(&field.as_str()));
        Some(server)
    });
    let row = json!({ "servers": servers.collect::<Vec<_>>() });
    Ok(Import { row, problems: Vec::new(), placeholders: Vec::new() })
}

fn entries(row: &Value) -> impl Iterator<Item = &Value> {
    row["servers"].as_array().into_iter().flatten()
}

/// All else that decides what runs, since a variable such as `NODE_OPTIONS` can be a program.
fn details(server: &ServerConfig, show_values: bool) -> Vec<String> {
    let (pairs, between, folder) = match &server.transport {
        Transport::Stdio { env, cwd, .. } => (env, "=", cwd.as_ref()),
        Transport::Http { headers, .. } => (headers, ": ", None),
    };
    let pairs = pairs.iter().map(|(name, value)| {
        let value = if show_values { format!("{value:?}") } else { "…".to_owned() };
        format!("{}{between}{value}", name.escape_debug())
    });
    let folder = folder.map(|folder| format!("cwd: {}", folder.display()));
    let forwards = server.forward_workspace.then(|| "forwardWorkspace: true".to_owned());
    folder.into_iter().chain(pairs).chain(forwards).collect()
}
