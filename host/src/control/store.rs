//! What the control server must remember and dsh's log does not say.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params};

use super::error::{Code, Result};

const VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE requests (id TEXT PRIMARY KEY, session TEXT NOT NULL, origin TEXT, depth INTEGER);
    CREATE INDEX requests_by_session ON requests (session);
    CREATE INDEX requests_by_origin ON requests (origin) WHERE origin IS NOT NULL;
    CREATE TABLE children (session TEXT PRIMARY KEY, parent TEXT NOT NULL, origin TEXT NOT NULL);
    CREATE INDEX children_by_origin ON children (origin);
    CREATE TABLE changes (
        session TEXT, seq INTEGER, files TEXT NOT NULL, diff TEXT NOT NULL,
        PRIMARY KEY (session, seq));
    CREATE TABLE clients (
        id TEXT PRIMARY KEY, connected_at INTEGER NOT NULL, last_activity INTEGER NOT NULL,
        subscriptions TEXT NOT NULL);";

/// `control.db` in the state folder. The first write makes it.
pub(super) struct Store {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
}

/// A request that the control server has sent.
pub(super) struct SentRequest {
    pub(super) session: String,
    /// Present if a session sent it through the native tools.
    pub(super) delegation: Option<Delegation>,
}

/// Where work that sessions hand to each other began.
#[derive(Clone)]
pub(super) struct Delegation {
    /// The turn that a person or a client started.
    pub(super) origin: String,
    /// How many times the work has been handed on since.
    pub(super) depth: u32,
}

/// An MCP session, kept so that its id outlives a restart.
pub(super) struct SavedClient {
    pub(super) connected_at: u64,
    pub(super) last_activity: u64,
    pub(super) subscriptions: Vec<String>,
}

impl Store {
    pub(super) fn new(state: &Path) -> Self {
        Self { path: state.join("control.db"), connection: Mutex::new(None) }
    }

    /// Records a request, unless its id is taken.
    pub(super) fn add_request(&self, id: &str, request: &SentRequest) -> Result<()> {
        let (origin, depth) = request.delegation.as_ref().map(|d| (&d.origin, d.depth)).unzip();
        let values = params![id, request.session, origin, depth];
        self.write("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?)", values)
    }

    pub(super) fn remove_request(&self, id: &str) -> Result<()> {
        self.write("DELETE FROM requests WHERE id = ?", [id])
    }

    pub(super) fn request(&self, id: &str) -> Result<Option<SentRequest>> {
        self.read("SELECT session, origin, depth FROM requests WHERE id = ?", [id], |row| {
            let delegation = Option::zip(row.get(1)?, row.get(2)?);
            let delegation = delegation.map(|(origin, depth)| Delegation { origin, depth });
            Ok(SentRequest { session: row.get(0)?, delegation })
        })
    }

    pub(super) fn latest_request(&self, session: &str) -> Result<Option<String>> {
        let query = "SELECT id FROM requests WHERE session = ? ORDER BY rowid DESC LIMIT 1";
        self.read(query, [session], |row| row.get(0))
    }

    pub(super) fn add_child(&self, session: &str, parent: &str, origin: &str) -> Result<()> {
        self.write("INSERT OR REPLACE INTO children VALUES (?, ?, ?)", [session, parent, origin])
    }

    /// The session that made this one through the native tools.
    pub(super) fn creator(&self, session: &str) -> Result<Option<String>> {
        self.read("SELECT parent FROM children WHERE session = ?", [session], |row| row.get(0))
    }

    /// How many requests and sessions stem from the turn `origin`.
    pub(super) fn delegations(&self, origin: &str) -> Result<u32> {
        let query = "SELECT (SELECT count(*) FROM requests WHERE origin = ?1)
            + (SELECT count(*) FROM children WHERE origin = ?1)";
        Ok(self.read(query, [origin], |row| row.get(0))?.unwrap_or(0))
    }

    pub(super) fn add_changes(
        &self,
        session: &str,
        seq: u64,
        files: &str,
        diff: &str,
    ) -> Result<()> {
        let values = params![session, seq as i64, files, diff];
        self.write("INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?)", values)
    }

    pub(super) fn changed_files(&self, session: &str, seq: u64) -> Result<Option<String>> {
        let query = "SELECT files FROM changes WHERE session = ? AND seq = ?";
        self.read(query, params![session, seq as i64], |row| row.get(0))
    }

    pub(super) fn diff(&self, session: &str, seq: u64) -> Result<Option<String>> {
        let query = "SELECT diff FROM changes WHERE session = ? AND seq = ?";
        self.read(query, params![session, seq as i64], |row| row.get(0))
    }

    pub(super) fn save_client(&self, id: &str, client: &SavedClient) -> Result<()> {
        let (connected, active) = (client.connected_at as i64, client.last_activity as i64);
        let values = params![id, connected, active, client.subscriptions.join("\n")];
        self.write("INSERT OR REPLACE INTO clients VALUES (?, ?, ?, ?)", values)
    }

    pub(super) fn client(&self, id: &str) -> Result<Option<SavedClient>> {
        let query = "SELECT connected_at, last_activity, subscriptions FROM clients WHERE id = ?";
        self.read(query, [id], |row| {
            Ok(SavedClient {
                connected_at: row.get::<_, i64>(0)? as u64,
                last_activity: row.get::<_, i64>(1)? as u64,
                subscriptions: row.get::<_, String>(2)?.lines().map(Into::into).collect(),
            })
        })
    }

    pub(super) fn remove_client(&self, id: &str) -> Result<()> {
        self.write("DELETE FROM clients WHERE id = ?", [id])
    }

    pub(super) fn remove_clients_quiet_since(&self, time: u64) -> Result<()> {
        self.write("DELETE FROM clients WHERE last_activity < ?", [time as i64])
    }

    fn write(&self, statement: &str, values: impl Params) -> Result<()> {
        self.with(|db| db.prepare_cached(statement)?.execute(values).map(drop))
    }

    fn read<T>(
        &self,
        query: &str,
        values: impl Params,
        row: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        if self.connection.lock().is_none() && !self.path.exists() {
            return Ok(None);
        }
        self.with(|db| db.prepare_cached(query)?.query_row(values, row).optional())
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut slot = self.connection.lock();
        let db = match &mut *slot {
            Some(db) => db,
            none => none.insert(open(&self.path)?),
        };
        Ok(work(db)?)
    }
}

fn open(path: &Path) -> Result<Connection> {
    let mut db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(2))?;
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
    let setup = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    match setup.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => setup.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {VERSION}"))?,
        VERSION => {}
        newer => {
            let cause = format!("control.db has format {newer}, which needs a newer Porthole");
            return Err(Code::StoreError.because(cause));
        }
    }
    setup.commit()?;
    Ok(db)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(session: &str) -> SentRequest {
        SentRequest { session: session.into(), delegation: None }
    }

    #[test]
    fn reading_makes_no_file() {
        let state = tempfile::tempdir().unwrap();
        let store = Store::new(state.path());
        assert_eq!(store.latest_request("s").unwrap(), None);
        assert!(!store.path.exists());
    }

    #[test]
    fn a_request_id_keeps_its_first_session() {
        let state = tempfile::tempdir().unwrap();
        Store::new(state.path()).add_request("r", &sent("first")).unwrap();
        let reopened = Store::new(state.path());
        reopened.add_request("r", &sent("second")).unwrap();
        assert_eq!(reopened.request("r").unwrap().unwrap().session, "first");
    }

    #[test]
    fn a_newer_format_is_refused() {
        let state = tempfile::tempdir().unwrap();
        let store = Store::new(state.path());
        Connection::open(&store.path).unwrap().pragma_update(None, "user_version", 2).unwrap();
        assert!(store.add_request("r", &sent("s")).unwrap_err().message.contains("newer Porthole"));
    }
}
