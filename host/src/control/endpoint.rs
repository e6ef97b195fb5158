//! How commands find the running dsh: it writes its endpoint into the state folder.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::Settings;
use crate::config::StateDir;

const FORMAT: u64 = 1;
const ENDPOINT_FILE: &str = "control-endpoint.json";
const LOCK_FILE: &str = "control-endpoint.lock";

/// Says where we listen, until it is dropped or the process dies.
#[must_use]
pub(super) struct Announcement {
    _held: File,
}

impl Announcement {
    pub(super) fn make(state: &StateDir, endpoint: &str) -> io::Result<Self> {
        state.write_atomic(
            ENDPOINT_FILE,
            json!({"version": FORMAT, "endpoint": endpoint}).to_string(),
        )?;
        let held = File::create(state.path().join(LOCK_FILE))?;
        held.lock_shared()?;
        Ok(Self { _held: held })
    }
}

/// The URL that a dsh on this state folder is serving now. After a crash there is none, so no token
/// goes to whatever has taken the port since.
pub fn running_endpoint(state: &Path) -> Option<String> {
    let is_held = File::open(state.join(LOCK_FILE)).ok()?.try_lock().is_err();
    last_endpoint(state).filter(|_| is_held)
}

/// The URL that dsh last served, or else the one that these settings give.
pub fn configured_endpoint(state: &Path, settings: &Map<String, Value>) -> String {
    last_endpoint(state).unwrap_or_else(|| Settings::parse(settings).endpoint())
}

fn last_endpoint(state: &Path) -> Option<String> {
    let record: Value = serde_json::from_slice(&fs::read(state.join(ENDPOINT_FILE)).ok()?).ok()?;
    record["endpoint"].as_str().filter(|_| record["version"] == FORMAT).map(Into::into)
}
