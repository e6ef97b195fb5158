//! The settings in force: dsh's row laid over Porthole's own file.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::watch;

use super::{Config, Problem, StateDir};

const FILE: &str = "settings.json";
const VERSION: u64 = 1;

/// The fields that say which program or address a server is. A row that sets one sets them all,
/// so that a secret saved for one address never goes to another.
pub const CONNECTION_FIELDS: &[&str] =
    &["transport", "command", "args", "cwd", "env", "url", "headers", "oauth"];

/// The live configuration. Clones share it.
#[derive(Clone)]
pub struct Settings(Arc<Shared>);

struct Shared {
    state: StateDir,
    layers: Mutex<Layers>,
    config: watch::Sender<Arc<Config>>,
}

struct Layers {
    row: Value,
    saved: Map<String, Value>,
    unreadable: Option<Problem>,
}

/// Why the settings file could not be read or changed. The file is then as it was.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// The change itself was refused.
    #[error("{0}")]
    Refused(String),
    /// The file is not what any Porthole writes.
    #[error("{path} cannot be read ({cause}); mend or delete it", path = .0.display(), cause = .1)]
    Unreadable(PathBuf, String),
    /// A later release wrote the file.
    #[error("{path} has version {version}, from a newer Porthole; upgrade to use it", path = .0.display(), version = .1)]
    Newer(PathBuf, u64),
    /// The file could not be locked or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Settings {
    /// Never fails: an unreadable file is left alone and becomes one of the config's problems.
    pub fn open(state: StateDir, row: Value) -> Self {
        let (saved, unreadable) = match Self::read_saved(&state) {
            Ok(saved) => (saved, None),
            Err(error) => {
                let message = format!("is not in use: {error}");
                (Map::new(), Some(Problem { server: None, field: FILE.to_owned(), message }))
            }
        };
        let layers = Layers { row, saved, unreadable };
        let config = watch::Sender::new(Arc::new(layers.config()));
        Self(Arc::new(Shared { state, layers: Mutex::new(layers), config }))
    }

    /// Sees every later change.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Config>> {
        self.0.config.subscribe()
    }

    /// The configuration now in force.
    pub fn current(&self) -> Arc<Config> {
        self.0.config.borrow().clone()
    }

    /// dsh's row. What it sets is locked.
    pub fn row(&self) -> Value {
        self.0.layers.lock().row.clone()
    }

    /// The row laid over the file, before parsing, so with invalid servers too.
    pub fn merged(&self) -> Value {
        self.0.layers.lock().merged()
    }

    /// Replaces the row.
    pub fn set_row(&self, row: Value) {
        let mut layers = self.0.layers.lock();
        layers.row = row;
        self.publish(&layers);
    }

    /// Changes the file, which has a row's shape, and applies the result.
    ///
    /// `change` sees the file as it is on disk under its lock, so that two dsh processes keep each
    /// other's changes. It is refused if it touches a part that has changed there unseen, since it
    /// was asked for with the old value in view. It must not call back into these settings. This
    /// blocks on the disk.
    pub fn update(
        &self,
        change: impl FnOnce(&mut Map<String, Value>) -> Result<(), String>,
    ) -> Result<(), SettingsError> {
        let _lock = self.0.state.lock(FILE)?;
        let mut saved = Self::read_saved(&self.0.state)?;
        let (seen, on_disk) = (parts(&self.0.layers.lock().saved), parts(&saved));
        if seen != on_disk {
            self.apply(saved.clone());
        }
        change(&mut saved).map_err(SettingsError::Refused)?;
        let changed = parts(&saved);
        let clashes = |part: &&String| {
            seen.get(*part) != on_disk.get(*part) && changed.get(*part) != on_disk.get(*part)
        };
        if let Some(part) = seen.keys().chain(on_disk.keys()).find(clashes) {
            return Err(SettingsError::Refused(format!(
                "{part} has been changed by another dsh or by hand; look at it now, and try again"
            )));
        }

        let mut file = Map::from_iter([("version".to_owned(), VERSION.into())]);
        file.extend(saved.clone());
        self.0.state.write_atomic(FILE, format!("{:#}\n", Value::Object(file)))?;
        self.apply(saved);
        Ok(())
    }

    /// The file's fields, without its version. An absent file has none.
    pub fn read_saved(state: &StateDir) -> Result<Map<String, Value>, SettingsError> {
        let path = state.path().join(FILE);
        let unreadable = |cause: String| SettingsError::Unreadable(path.clone(), cause);
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Map::new()),
            read => read.map_err(|error| unreadable(error.to_string()))?,
        };
        let mut saved: Map<String, Value> =
            serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|error| unreadable(error.to_string()))?;
        match saved.shift_remove("version").and_then(|version| version.as_u64()) {
            Some(VERSION) => Ok(saved),
            Some(version) if version > VERSION => Err(SettingsError::Newer(path, version)),
            _ => Err(unreadable("it has no valid version".to_owned())),
        }
    }

    fn apply(&self, saved: Map<String, Value>) {
        let mut layers = self.0.layers.lock();
        layers.saved = saved;
        layers.unreadable = None;
        self.publish(&layers);
    }

    fn publish(&self, layers: &Layers) {
        self.0.config.send_replace(Arc::new(layers.config()));
    }
}

impl Layers {
    fn config(&self) -> Config {
        let mut config = Config::from_row(&self.merged());
        config.problems.extend(self.unreadable.clone());
        if !self.row.is_object() {
            config.problems.extend(Config::from_row(&self.row).problems);
        }
        config
    }

    fn merged(&self) -> Value {
        let mut merged = self.saved.clone();
        for (name, value) in set_fields(&self.row) {
            let saved = self.saved.get(name).unwrap_or(&Value::Null);
            let value = match (name.as_str(), value) {
                ("control", Value::Object(_)) => overlay(saved, value, &[]),
                ("servers", Value::Array(servers)) => merge_servers(saved, servers),
                _ => value.clone(),
            };
            merged.insert(name.clone(), value);
        }
        // What was saved about a server that has since left the row is no server of its own.
        if let Some(Value::Array(servers)) = merged.get_mut("servers") {
            let in_row = self.row["servers"].as_array().map_or(0, Vec::len);
            let saved_only = servers.split_off(in_row);
            servers.extend(saved_only.into_iter().filter(has_connection));
        }
        Value::Object(merged)
    }
}

/// What a page replaces whole: each server, each field under `control`, and each other field.
fn parts(saved: &Map<String, Value>) -> BTreeMap<String, Value> {
    let mut parts = BTreeMap::new();
    for (name, value) in saved {
        match (name.as_str(), value) {
            ("servers", Value::Array(servers)) => parts.extend(
                servers.iter().map(|it| (format!("server {}", it["serverName"]), it.clone())),
            ),
            ("control", Value::Object(fields)) => parts
                .extend(fields.iter().map(|(field, it)| (format!("control.{field}"), it.clone()))),
            _ => parts.extend([(name.clone(), value.clone())]),
        }
    }
    parts
}

/// The row's servers, each over the saved one of its name, then the other saved ones.
fn merge_servers(saved: &Value, row: &[Value]) -> Value {
    let mut saved = saved.as_array().cloned().unwrap_or_default();
    let mut merged = Vec::new();
    for server in row {
        let same = saved.iter().position(|other| other["serverName"] == server["serverName"]);
        merged.push(match same {
            Some(index) if server.is_object() => {
                let replaced = if has_connection(server) { CONNECTION_FIELDS } else { &[] };
                overlay(&saved.remove(index), server, replaced)
            }
            _ => server.clone(),
        });
    }
    merged.extend(saved);
    Value::Array(merged)
}

fn overlay(below: &Value, above: &Value, dropped: &[&str]) -> Value {
    let below = set_fields(below).filter(|(name, _)| !dropped.contains(&name.as_str()));
    below.chain(set_fields(above)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn set_fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
}

fn has_connection(server: &Value) -> bool {
    CONNECTION_FIELDS.iter().any(|name| !server[name].is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::{CspMode, Transport};

    /// As the first release wrote it. Every later one must open it unchanged.
    const VERSION_1: &str = include_str!("fixtures/settings-v1.json");

    fn open(file: &str, row: Value) -> (tempfile::TempDir, Settings) {
        let folder = tempfile::tempdir().unwrap();
        let state = StateDir::at(folder.path()).unwrap();
        state.write_atomic(FILE, file).unwrap();
        (folder, Settings::open(state, row))
    }

    fn set(settings: &Settings, name: &str, value: u64) -> Result<(), SettingsError> {
        settings.update(|saved| {
            saved.insert(name.to_owned(), value.into());
            Ok(())
        })
    }

    #[test]
    fn opens_version_1() {
        let config = open(VERSION_1, Value::Null).1.current();
        assert_eq!(config.problems, []);
        let [notes, maps] = &config.servers[..] else { panic!("{:?}", config.servers) };
        assert!(notes.enabled && notes.forward_workspace && notes.disabled_tools == ["erase"]);
        assert!(!maps.enabled && maps.csp == CspMode::Literal);
        assert_eq!(config.control["port"], 9000);
    }

    #[test]
    fn the_row_wins_field_by_field_but_takes_the_whole_connection() {
        let row = json!({
            "servers": [
                { "serverName": "maps", "url": "https://other.example.com/", "enabled": true },
                { "serverName": "from-the-row", "command": "x" },
            ],
            "control": { "port": 1 },
        });
        let config = open(VERSION_1, row).1.current();
        let maps = config.server("maps").unwrap();
        assert!(maps.enabled && maps.csp == CspMode::Literal);
        assert!(matches!(&maps.transport, Transport::Http { headers, .. } if headers.is_empty()));
        assert!(!config.server("from-the-row").unwrap().enabled);
        assert!(config.server("notes").is_some());
        assert_eq!(json!(config.control), json!({ "port": 1, "defaultDetail": "full" }));
    }

    #[test]
    fn two_processes_keep_each_others_changes() {
        let (folder, first) = open(VERSION_1, Value::Null);
        let second = Settings::open(StateDir::at(folder.path()).unwrap(), Value::Null);
        let changes = second.subscribe();
        set(&first, "port", 4000).unwrap();
        set(&second, "maxBodyBytes", 10).unwrap();
        let config = changes.borrow();
        assert_eq!((config.port, config.max_body_bytes, config.servers.len()), (Some(4000), 10, 2));
    }

    #[test]
    fn what_another_process_changed_is_shown_before_it_can_be_overwritten() {
        let (folder, first) = open(VERSION_1, Value::Null);
        let second = Settings::open(StateDir::at(folder.path()).unwrap(), Value::Null);
        let disable = |settings: &Settings, server: usize, tool: &str| {
            settings.update(|saved| {
                saved["servers"][server]["disabledTools"] = json!([tool]);
                Ok(())
            })
        };
        let disabled = || second.current().servers[0].disabled_tools.clone();
        disable(&first, 0, "a").unwrap();
        let refusal = disable(&second, 0, "b").unwrap_err().to_string();
        assert!(refusal.starts_with("server \"notes\" has been changed"), "{refusal}");
        assert_eq!(disabled(), ["a"]);

        disable(&first, 1, "c").unwrap();
        disable(&second, 0, "b").unwrap();
        assert_eq!(disabled(), ["b"]);
        assert_eq!(second.current().servers[1].disabled_tools, ["c"]);
    }

    #[test]
    fn a_newer_or_broken_file_is_reported_and_never_overwritten() {
        for (file, cause) in [(r#"{ "version": 2 }"#, "newer Porthole"), ("{\n\"ver", "line 2")] {
            let row = json!({ "servers": [{ "serverName": "a", "command": "x" }] });
            let (folder, settings) = open(file, row);
            assert_eq!(settings.current().servers.len(), 1);
            assert!(settings.current().problems[0].to_string().contains(cause));
            assert!(set(&settings, "port", 1).unwrap_err().to_string().contains(cause));
            assert_eq!(std::fs::read_to_string(folder.path().join(FILE)).unwrap(), file);
        }
    }
}
