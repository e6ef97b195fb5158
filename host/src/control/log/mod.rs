//! What is known of each session that clients work with, and waiting for it to change.

mod ledger;
mod session;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{select_all, try_join_all};
pub(super) use ledger::{Approval, Ledger, Turn};
use parking_lot::Mutex;
pub(super) use session::{Progress, Session, State};
use tokio::time::Instant;

use super::error::Result;
use super::limits::MAX_TRACKED_SESSIONS;
use crate::dsh::sessions::Sessions;

/// An approval that no hook of ours has seen shows up by age, which no event announces.
const APPROVAL_RECHECK: Duration = Duration::from_secs(1);

/// The sessions asked about lately. Each has one [`Session`], however many callers share it.
pub(super) struct Tracker {
    dsh: Sessions,
    sessions: Mutex<HashMap<String, (Instant, Arc<Session>)>>,
}

impl Tracker {
    pub(super) fn new(dsh: Sessions) -> Self {
        Self { dsh, sessions: Mutex::default() }
    }

    /// The session as it is now. Only the events since the last look are read.
    pub(super) async fn get(&self, id: &str) -> Result<Arc<Session>> {
        let session = self.entry(id);
        session.refresh().await?;
        Ok(session)
    }

    /// The session as it was last seen, which may be not at all.
    pub(super) fn entry(&self, id: &str) -> Arc<Session> {
        let mut sessions = self.sessions.lock();
        if sessions.len() >= MAX_TRACKED_SESSIONS && !sessions.contains_key(id) {
            let unused = sessions.iter().filter(|(_, (_, known))| Arc::strong_count(known) == 1);
            if let Some(oldest) =
                unused.min_by_key(|(_, (used, _))| *used).map(|(id, _)| id.clone())
            {
                sessions.remove(&oldest);
            }
        }
        let create = || (Instant::now(), Arc::new(Session::new(id, self.dsh.clone())));
        let (used, session) = sessions.entry(id.into()).or_insert_with(create);
        *used = Instant::now();
        session.clone()
    }
}

/// Waits until `done`, asking it again whenever one of `sessions` changes. False means timed out.
pub(super) async fn wait_until(
    sessions: &[Arc<Session>],
    limit: Duration,
    mut done: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let deadline = Instant::now() + limit;
    let finished = done()?;
    if finished || limit.is_zero() || sessions.is_empty() {
        return Ok(finished);
    }
    let _feeds = try_join_all(sessions.iter().map(Session::follow)).await?;
    let mut changes: Vec<_> = sessions.iter().map(|session| session.changes()).collect();
    loop {
        if done()? {
            return Ok(true);
        }
        if Instant::now() >= deadline {
            return Ok(false);
        }
        let stale: Vec<_> = sessions.iter().filter(|session| session.is_stale()).collect();
        if !stale.is_empty() {
            try_join_all(stale.into_iter().map(|session| session.refresh())).await?;
            continue;
        }
        let asking = sessions.iter().any(|session| !session.state().ledger.approvals.is_empty());
        let wake = if asking { deadline.min(Instant::now() + APPROVAL_RECHECK) } else { deadline };
        let changed = select_all(changes.iter_mut().map(|change| Box::pin(change.changed())));
        let _ = tokio::time::timeout_at(wake, changed).await;
    }
}
