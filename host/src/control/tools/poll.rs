//! `session_poll`.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Call;
use crate::control::asks::Pending;
use crate::control::cut::{Source, head, set_part};
use crate::control::error::{Code, Result};
use crate::control::log::{Ledger, Session, State, wait_until};
use crate::control::{Core, extend, known};

const RETRY_AFTER_MS: u64 = 1000;
/// dsh caches five cold logs. With more being paged through, it would load each again for every page.
const READS_AT_ONCE: usize = 4;

type Found = std::result::Result<Arc<Session>, Value>;

/// What a poll compares.
#[derive(PartialEq)]
struct Glance {
    cursor: u64,
    working: bool,
    pending: Pending,
    /// Just past the last finished turn.
    finished: Option<u64>,
}

pub(super) async fn poll(call: &Call) -> Result {
    let (core, ids, limit) = (&call.core, call.list("sessionIds"), call.wait(0));
    let found = find_all(core, &ids).await?;
    let sessions: Vec<_> = found.iter().flatten().cloned().collect();
    let _waiting = call.begin_wait(&ids, limit)?;
    let glance_at_all = || sessions.iter().map(|s| Glance::at(core, s)).collect::<Result<Vec<_>>>();
    let before = glance_at_all()?;
    let cursors = call.arguments.get("cursors");
    let given = |session: &Session| cursors?[&session.id].as_u64();
    let reported: Vec<_> =
        sessions.iter().map(|s| given(s).unwrap_or(s.state().reported)).collect();
    let wait_for = call.maybe("waitFor").unwrap_or("change");

    let mut changed = false;
    let done = || {
        let now = glance_at_all()?;
        changed = (0..now.len()).any(|index| {
            let (now, before) = (&now[index], &before[index]);
            let moved = now != before || given(&sessions[index]).is_some_and(|at| at != now.cursor);
            now.finished > Some(reported[index])
                || (wait_for == "change" && moved)
                || (wait_for == "input" && moved && !now.pending.is_empty())
        });
        let asking = wait_for != "turn" && now.iter().any(|glance| !glance.pending.is_empty());
        let all_over = now.iter().all(|glance| !glance.working)
            && now.iter().any(|glance| glance.finished.is_some());
        Ok(changed || (cursors.is_none() && (asking || all_over)))
    };
    let compares = !limit.is_zero() || cursors.is_some();
    let timed_out = compares && !wait_until(&sessions, limit, done).await? && !limit.is_zero();

    let rows = found.into_iter().map(|found| {
        found.map_or_else(Ok, |session| row(core, &mut session.state(), call.text("detail")))
    });
    Ok(json!({
        "sessions": rows.collect::<Result>()?,
        "changed": changed,
        "timedOut": timed_out && !sessions.is_empty(),
        "retryAfterMs": if changed { 0 } else { RETRY_AFTER_MS },
    }))
}

/// Each session, or the row that says why it cannot be read. One bad session hides no other.
pub(super) async fn find_all(core: &Core, ids: &[&str]) -> Result<Vec<Found>> {
    let mut all = Vec::new();
    for batch in ids.chunks(READS_AT_ONCE) {
        let reads = join_all(batch.iter().map(|id| core.tracker.get(id))).await;
        for (id, read) in batch.iter().zip(reads) {
            all.push(match read {
                Ok(session) => Ok(session),
                Err(error) => Err(match error.code {
                    Code::ServiceUnavailable => return Err(error),
                    Code::SessionNotFound => json!({"sessionId": id, "state": "not-found"}),
                    _ => json!({"sessionId": id, "state": "unreadable", "error": error.message}),
                }),
            });
        }
    }
    Ok(all)
}

impl Glance {
    fn at(core: &Core, session: &Session) -> Result<Self> {
        let state = session.state();
        Ok(Self {
            cursor: state.ledger.next,
            working: state.is_working(),
            pending: Pending::of(core, &state)?,
            finished: state.ledger.last_finished_turn().map(|turn| turn.events.end),
        })
    }
}

fn row(core: &Core, state: &mut State, detail: &str) -> Result {
    let mut pending = Pending::of(core, state)?;
    // In a poll, an approval's id and time go by these names too.
    for approval in &mut pending.approvals {
        let aliases = json!({"requestId": approval["approvalId"], "time": approval["requestedAt"]});
        extend(approval, aliases);
    }
    state.reported = state.ledger.next;
    let (mut row, queued) = (state.identity(), state.ledger.queued());
    let fields = json!({
        "state": pending.state_name(state),
        "cursor": state.ledger.next,
        "lastTurn": last_turn(&state.ledger),
        "queued": (queued > 0).then_some(queued),
        "parked": (queued > 0 && !state.is_working()).then_some(true),
        "pendingApprovals": (!pending.approvals.is_empty()).then_some(&pending.approvals),
        "pendingQuestions": (!pending.questions.is_empty()).then_some(&pending.questions),
    });
    extend(&mut row, fields);
    if let Some((seq, text)) = &state.ledger.last_message {
        let chars = match detail {
            "full" => 8000,
            "normal" => 2000,
            _ => 600,
        };
        let source = Source::Entry(state.header.id.clone(), *seq);
        set_part(&mut row, "lastMessage", head(text, chars), text, source);
    }
    Ok(row)
}

fn last_turn(ledger: &Ledger) -> Option<Value> {
    let finished = ledger.last_finished_turn();
    let ending = finished.and_then(|turn| turn.ended.as_ref()).map(|(_, ending)| ending);
    let fields = json!({
        "turn": finished.map(|turn| turn.number),
        "reason": ending.map(|ending| &ending.reason),
        "error": ending.and_then(|ending| ending.error.as_ref()),
        "openTurn": ledger.open_turn().map(|turn| turn.number),
    });
    (!ledger.turns.is_empty()).then(|| known(fields))
}
