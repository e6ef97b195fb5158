//! Requests: sending one exactly once, waiting for it, and cancelling it alone.

use std::sync::Arc;
use std::time::Duration;

use super::asks::Pending;
use super::error::{Code, Error, Result};
use super::log::{Progress, Session, State, wait_until};
use super::store::{Delegation, SentRequest};
use super::{Core, changes};
use crate::dsh::sessions::{Failure, Lane, QueueEdit};

/// A task for a session.
pub(super) struct NewRequest {
    pub(super) id: String,
    pub(super) task: String,
    pub(super) lane: Lane,
    pub(super) delegation: Option<Delegation>,
}

/// Sends `request`, unless its id has been sent before. Returns whether it is new.
///
/// Once begun, this runs to its end even if the caller goes away.
pub(super) async fn send(core: &Arc<Core>, to: &Arc<Session>, request: NewRequest) -> Result<bool> {
    let sending = tokio::spawn(send_once(core.clone(), to.clone(), request));
    sending.await.map_err(|panic| Code::DshError.because(panic.to_string()))?
}

/// Waits until the request is over or cannot go on. `on_change` sees each state on the way.
pub(super) async fn wait(
    core: &Core,
    session: &Arc<Session>,
    request: &str,
    limit: Duration,
    stop_for_input: bool,
    on_change: impl Fn(&State),
) -> Result<()> {
    let done = || {
        let state = session.state();
        let over = match state.progress(request) {
            Some(Progress::Taken(turn)) => turn.ended.is_some() || !state.is_live(),
            Some(Progress::Parked | Progress::Removed) => true,
            Some(Progress::Queued) | None => false,
        };
        if !over {
            on_change(&state);
        }
        Ok(over || (stop_for_input && !Pending::of(core, &state)?.is_empty()))
    };
    wait_until(std::slice::from_ref(session), limit, done).await.map(drop)
}

/// Cancels one request and leaves the others going. Returns false if it was over already.
pub(super) async fn cancel(core: &Core, session: &Session, request: &str) -> Result<bool> {
    // dsh goes on while we decide, so it refuses what no longer fits, and we look again.
    loop {
        let (progress, seen) = {
            let state = session.state();
            (state.progress(request).ok_or_else(|| unknown(request))?, state.ledger.next)
        };
        match progress {
            Progress::Queued | Progress::Parked => {
                let message = session.state().ledger.requests[request].message_id.clone();
                let removed = core.dsh.edit_queue(&session.id, &message, QueueEdit::Remove).await;
                let Err(error) = removed else { return Ok(true) };
                session.refresh().await?;
                if session.state().ledger.next == seen
                    || Failure::of(&error) != Failure::NoQueueItem
                {
                    return Err(error.into());
                }
            }
            Progress::Taken(turn) if turn.ended.is_none() => {
                if turn.prompts.len() > 1 {
                    let cause =
                        "the request shares its turn; cancel without requestId to stop them all";
                    return Err(Code::WrongState.because(cause));
                }
                let stopped = core.dsh.cancel_if_unchanged(&session.id, seen).await?;
                session.refresh().await?;
                if stopped {
                    return resume(core, session).await.map(|()| true);
                }
            }
            Progress::Taken(_) | Progress::Removed => return Ok(false),
        }
    }
}

/// Starts the queue. With no message in it, dsh would take a turn on its own notes to the model.
pub(super) async fn resume(core: &Core, session: &Session) -> Result<()> {
    if session.state().ledger.queued() > 0 {
        core.dsh.resume_queue(&session.id).await?;
    }
    Ok(())
}

/// The request named, or else the last that we sent to the session, or else its last prompt.
pub(super) fn named_or_latest(core: &Core, session: &Session, id: Option<&str>) -> Result<String> {
    let ours = core.store.latest_request(&session.id)?;
    let ledger = &session.state().ledger;
    match id {
        Some(id) if ledger.requests.contains_key(id) => Ok(id.into()),
        Some(id) => Err(unknown(id)),
        None => ours
            .filter(|id| ledger.requests.contains_key(id))
            .or_else(|| ledger.latest_request.clone())
            .ok_or_else(|| {
                Code::UnknownRequest.because("unknown requestId: the session has had none")
            }),
    }
}

pub(super) fn unknown(request: &str) -> Error {
    Code::UnknownRequest.because(format!("unknown requestId {request:?} in this session"))
}

/// The store says whose an id is; only the log says that it was delivered. So a crash between the
/// two writes neither loses the request nor runs it twice.
async fn send_once(core: Arc<Core>, session: Arc<Session>, request: NewRequest) -> Result<bool> {
    let NewRequest { id, task, lane, delegation } = request;
    changes::keep_copies(&core).await?;
    let _sending = session.sending.lock().await;
    session.refresh().await?;
    let delivered = session.state().ledger.requests.contains_key(&id);
    if !delivered {
        core.store.add_request(&id, &SentRequest { session: session.id.clone(), delegation })?;
    }
    if let Some(first) = core.store.request(&id)?.filter(|first| first.session != session.id) {
        let cause = format!("requestId {id:?} belongs to session {}", first.session);
        return Err(Code::RequestConflict.because(cause));
    }
    if delivered {
        return Ok(false);
    }
    let was_live = {
        let mut state = session.state();
        if !state.is_working() {
            state.reported = state.ledger.next;
        }
        state.is_live()
    };
    if let Err(error) = core.dsh.prompt(&session.id, &id, &task, lane).await {
        core.store.remove_request(&id)?;
        let mut error = Error::from(error);
        if !was_live {
            error.message = format!("cannot resume session: {}", error.message);
        }
        return Err(error);
    }
    // An accepted request must survive a crash.
    core.dsh.flush(&session.id).await?;
    session.refresh().await?;
    Ok(true)
}
