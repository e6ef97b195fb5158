//! The files that a turn really changed. dsh forgets them on a restart, so we keep a copy.

use std::sync::Arc;

use serde_json::json;

use super::Core;
use super::error::{Code, Result};
use super::limits::MAX_DIFF_BYTES;
use crate::dsh::sessions::Changes;

/// From now on, copies the changes of every session that has had a request from us.
pub(super) async fn keep_copies(core: &Arc<Core>) -> Result<()> {
    let listen = || {
        let copier = core.clone();
        core.dsh.follow_changes(move |session, seq| {
            let core = copier.clone();
            copier.spawn(async move {
                if let Err(error) = copy(&core, &session, seq).await {
                    tracing::warn!("cannot keep the changes of {session}: {}", error.message);
                }
            });
        })
    };
    core.change_listener.get_or_try_init(listen).await?;
    Ok(())
}

/// The files announced at `seq`, if dsh or our copy still has them.
pub(super) async fn files(core: &Core, session: &str, seq: u64) -> Result<Option<Changes>> {
    match core.store.changed_files(session, seq)? {
        Some(stored) => Ok(serde_json::from_str(&stored).ok()),
        None => Ok(core.dsh.changes(session, seq).await?),
    }
}

/// The unified diff of those files.
pub(super) async fn diff(core: &Core, session: &str, seq: u64) -> Result<String> {
    if let Some(stored) = core.store.diff(session, seq)? {
        return Ok(stored);
    }
    let changes = core.dsh.changes(session, seq).await?.ok_or_else(forgotten)?;
    let mut diff = String::new();
    for (index, file) in changes.files.iter().enumerate() {
        if diff.len() < MAX_DIFF_BYTES {
            diff += &core.dsh.diff(session, seq, index).await?;
        } else {
            diff += &format!("Files a/{0} and b/{0} differ (past the diff limit)\n", file.path);
        }
    }
    Ok(diff)
}

pub(super) fn forgotten() -> super::error::Error {
    Code::NotFound.because("this turn changed files, but dsh no longer has the record of them")
}

async fn copy(core: &Core, session: &str, seq: u64) -> Result<()> {
    if core.store.latest_request(session)?.is_some()
        && let Some(changes) = core.dsh.changes(session, seq).await?
    {
        let diff = diff(core, session, seq).await?;
        core.store.add_changes(session, seq, &json!(changes).to_string(), &diff)?;
    }
    Ok(())
}
