//! Changes to the saved servers. A refused change writes nothing.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::update;
use crate::config::{CONNECTION_FIELDS, Config, Settings};
use crate::servers::Servers;

type Entry = Map<String, Value>;

/// Saves a new server, or replaces the one named `previous`.
pub(super) async fn save(
    settings: &Settings,
    previous: Option<String>,
    entry: Entry,
) -> Result<()> {
    let row = settings.row();
    update(settings, move |saved| put(saved, &row, previous.as_deref(), entry)).await
}

pub(super) async fn set_field(
    settings: &Settings,
    name: String,
    field: String,
    value: Value,
) -> Result<()> {
    let row = settings.row();
    ensure!(!locked_fields(&row, &name).contains(&field), "{field} is set by dsh's row");
    update(settings, move |saved| {
        let old = find(saved.get("servers").unwrap_or(&Value::Null), &name).cloned();
        let mut entry =
            old.unwrap_or_else(|| Entry::from_iter([("serverName".into(), json!(name))]));
        entry.insert(field, value);
        put(saved, &row, Some(&name), entry)
    })
    .await
}

/// Its OAuth tokens go with it, since afterwards nothing could sign it out.
pub(super) async fn remove(settings: &Settings, servers: &Servers, name: String) -> Result<()> {
    let in_row = find(&settings.row()["servers"], &name).is_some();
    ensure!(!in_row, "{name} is in dsh's row; remove it there");
    if servers.is_signed_in(&name) {
        servers.sign_out(&name).await?;
    }
    update(settings, move |saved| {
        servers_of(saved)?.retain(|server| server["serverName"] != *name);
        Ok(())
    })
    .await
}

/// The fields of the server `name` that dsh's row decides.
pub(super) fn locked_fields(row: &Value, name: &str) -> Vec<String> {
    let set =
        find(&row["servers"], name).into_iter().flatten().filter(|(_, value)| !value.is_null());
    let mut locked: Vec<_> = set.map(|(field, _)| field.clone()).collect();
    if locked.iter().any(|field| CONNECTION_FIELDS.contains(&field.as_str())) {
        locked.retain(|field| !CONNECTION_FIELDS.contains(&field.as_str()));
        locked.extend(CONNECTION_FIELDS.iter().map(|&field| field.to_owned()));
    }
    locked
}

/// Puts `entry` among the saved servers, without what the row decides.
pub(super) fn put(
    saved: &mut Entry,
    row: &Value,
    previous: Option<&str>,
    mut entry: Entry,
) -> Result<()> {
    let name = entry.get("serverName").and_then(Value::as_str).context("serverName is missing")?;
    let name = name.to_owned();
    let is_in_row = |name| find(&row["servers"], name).is_some();
    let servers = servers_of(saved)?;
    if previous != Some(&name) {
        ensure!(!previous.is_some_and(is_in_row), "serverName is set by dsh's row");
        // What was saved about a server that has left the row does not hold its name.
        let is_server =
            |other: &Value| CONNECTION_FIELDS.iter().any(|field| !other[field].is_null());
        servers.retain(|other| other["serverName"] != *name || is_server(other));
        let is_saved = servers.iter().any(|other| other["serverName"] == *name);
        ensure!(!is_saved && !is_in_row(&name), "serverName {name:?} is already in use");
    }

    let old = servers.iter().position(|other| other["serverName"].as_str() == previous);
    let old = old.filter(|_| previous.is_some());
    for field in locked_fields(row, &name).into_iter().filter(|field| field != "serverName") {
        // What the row hides stays saved, and counts again once the row lets go of it.
        let hidden = old.map_or(Value::Null, |index| servers[index][&field].clone());
        entry.insert(field, hidden);
    }
    entry.retain(|_, value| !value.is_null());
    check(&entry, is_in_row(&name))?;
    match old {
        Some(index) => servers[index] = entry.into(),
        None => servers.push(entry.into()),
    }
    Ok(())
}

/// A server of the row is checked with a stand-in command, so that it can be switched off even
/// when the row has it wrong.
fn check(entry: &Entry, in_row: bool) -> Result<()> {
    let mut entry = entry.clone();
    if in_row && !entry.contains_key("url") {
        entry.entry("command").or_insert("row".into());
    }
    let config = Config::from_row(&json!({ "servers": [entry] }));
    match config.problems.first() {
        Some(problem) if config.servers.is_empty() => {
            bail!("{} {}", problem.field, problem.message)
        }
        _ => Ok(()),
    }
}

fn find<'a>(servers: &'a Value, name: &str) -> Option<&'a Entry> {
    servers.as_array()?.iter().find(|server| server["serverName"] == name)?.as_object()
}

fn servers_of(saved: &mut Entry) -> Result<&mut Vec<Value>> {
    let servers = saved.entry("servers").or_insert(json!([]));
    servers.as_array_mut().context("servers in the settings file is not a list")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The saved servers after one `put`, under a row that has the server `fixed`.
    fn put_into(saved: Value, previous: Option<&str>, entry: Value) -> Result<Value, String> {
        let row =
            json!({ "servers": [{ "serverName": "fixed", "command": "x", "csp": "literal" }] });
        let mut saved = Entry::from_iter([("servers".to_owned(), saved)]);
        let entry = entry.as_object().unwrap().clone();
        put(&mut saved, &row, previous, entry).map_err(|error| error.to_string())?;
        Ok(saved["servers"].take())
    }

    fn server(name: &str) -> Value {
        json!({ "serverName": name, "command": "x" })
    }

    #[test]
    fn a_renamed_server_keeps_its_place() {
        let saved = put_into(json!([server("a"), server("b")]), Some("a"), server("c"));
        assert_eq!(saved, Ok(json!([server("c"), server("b")])));
    }

    #[test]
    fn what_the_row_sets_is_not_saved() {
        let entry =
            json!({ "serverName": "fixed", "args": ["y"], "csp": "default", "enabled": false });
        let saved = put_into(json!([]), Some("fixed"), entry);
        assert_eq!(saved, Ok(json!([{ "serverName": "fixed", "enabled": false }])));
    }

    #[test]
    fn a_leftover_of_the_row_gives_way() {
        let saved = put_into(json!([{ "serverName": "a", "enabled": false }]), None, server("a"));
        assert_eq!(saved, Ok(json!([server("a")])));
    }

    #[test]
    fn refusals_name_their_cause() {
        for (previous, entry, cause) in [
            (None, server("a"), "serverName \"a\" is already in use"),
            (Some("a"), server("fixed"), "serverName \"fixed\" is already in use"),
            (Some("fixed"), server("b"), "serverName is set by dsh's row"),
            (None, json!({ "serverName": "b" }), "command or url is missing"),
            (None, json!({ "command": "x" }), "serverName is missing"),
        ] {
            assert_eq!(put_into(json!([server("a")]), previous, entry), Err(cause.to_owned()));
        }
    }
}
