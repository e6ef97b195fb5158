//! How commands find a running dsh: each one writes its endpoint into the state folder.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::Settings;
use crate::config::StateDir;

const FORMAT: u64 = 1;
/// One file a port, locked by the dsh that listens on it.
const FOLDER: &str = "control-endpoints";

/// Says where we listen, until it is dropped or the process dies.
#[must_use]
pub(super) struct Announcement {
    _held: File,
}

impl Announcement {
    pub(super) fn make(state: &StateDir, settings: &Settings) -> io::Result<Self> {
        let (folder, name) =
            (StateDir::at(state.path().join(FOLDER))?, format!("{}.json", settings.port));
        let record = json!({"version": FORMAT, "endpoint": settings.endpoint()});
        folder.write_atomic(&name, record.to_string())?;
        let held = File::open(folder.path().join(name))?;
        held.lock_shared()?;
        Ok(Self { _held: held })
    }
}

/// The URL of the dsh that has been serving this state folder the longest. One that has ended does
/// not count, so no token goes to whatever has taken its port since.
pub fn running_endpoint(state: &Path) -> Option<String> {
    let files = fs::read_dir(state.join(FOLDER)).ok()?.flat_map(|entry| File::open(entry?.path()));
    let held = files.filter(|file| file.try_lock().is_err());
    let oldest = held.min_by_key(|file| file.metadata().and_then(|it| it.modified()).ok())?;
    let record: Value = serde_json::from_reader(io::BufReader::new(oldest)).ok()?;
    record["endpoint"].as_str().filter(|_| record["version"] == FORMAT).map(Into::into)
}

/// The URL that these settings give.
pub fn configured_endpoint(settings: &Map<String, Value>) -> String {
    Settings::parse(settings).endpoint()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dsh_that_still_serves_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let state = StateDir::at(folder.path()).unwrap();
        let announce = |port: u16| {
            let settings = Settings::parse(&Map::from_iter([("port".into(), port.into())]));
            Announcement::make(&state, &settings).unwrap()
        };
        let (first, second) = (announce(1), announce(2));
        drop(second);
        assert_eq!(running_endpoint(state.path()).unwrap(), "http://127.0.0.1:1/mcp");
        drop(first);
        assert_eq!(running_endpoint(state.path()), None);
    }
}
