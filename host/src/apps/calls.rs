//! How far a tool call has come, as its Views may know it.
//!
//! A View learns the input once dsh has allowed the call, and the result once dsh has logged it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use porthole_protocol::api::{Ended, Outcome};
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::Error;
use crate::store::StoredCall;

/// One call, shared by whoever runs it and all its Views.
#[derive(Clone, Default)]
pub(super) struct Call(Arc<watch::Sender<Progress>>);

#[derive(Default)]
struct Progress {
    allowed: Option<Allowed>,
    /// Stored, but not yet logged by dsh.
    withheld: Option<Outcome>,
    outcome: Option<Outcome>,
}

/// A call that dsh let run.
#[derive(Clone)]
pub(super) struct Allowed {
    /// Its id in the store.
    pub(super) reference: String,
    pub(super) input: Arc<RawValue>,
}

impl Call {
    pub(super) fn allow(&self, allowed: Allowed) {
        self.0.send_modify(|progress| progress.allowed = Some(allowed));
    }

    pub(super) fn withhold(&self, outcome: Outcome) {
        self.0.send_modify(|progress| progress.withheld = Some(outcome));
    }

    /// Ends the call as dsh logged it. Gives false if `reference` is not this call's, and must be looked up.
    pub(super) fn release(&self, reference: Option<&str>) -> bool {
        self.0.send_if_modified(|progress| {
            let is_own = progress
                .allowed
                .as_ref()
                .is_some_and(|allowed| Some(&*allowed.reference) == reference);
            if progress.outcome.is_some() || (reference.is_some() && !is_own) {
                return false;
            }
            progress.outcome = Some(match progress.withheld.take() {
                Some(outcome) if is_own || matches!(outcome, Outcome::Cancelled(_)) => outcome,
                _ => Outcome::Cancelled("the call was cancelled or refused".into()),
            });
            true
        });
        self.0.borrow().outcome.is_some()
    }

    pub(super) fn replay(&self, stored: StoredCall) {
        let allowed = Allowed { reference: stored.id, input: stored.input };
        self.0.send_replace(Progress {
            allowed: Some(allowed),
            withheld: None,
            outcome: Some(stored.outcome),
        });
    }

    /// The call's id in the store, if it has been allowed.
    pub(super) fn reference(&self) -> Option<String> {
        self.0.borrow().allowed.as_ref().map(|allowed| allowed.reference.clone())
    }

    /// The input and the outcome, if the call has ended.
    pub(super) fn ended(&self) -> Option<Ended> {
        let progress = self.0.borrow();
        let input = progress.allowed.as_ref().map(|allowed| allowed.input.clone());
        Some(Ended { input, outcome: progress.outcome.clone()? })
    }

    /// Whether some View is waiting to hear of it.
    pub(super) fn is_followed(&self) -> bool {
        self.0.receiver_count() > 0
    }

    /// Waits for dsh's decision.
    pub(super) async fn allowed(&self) -> Result<Allowed, Error> {
        let decided = |progress: &Progress| {
            (progress.allowed.is_some() || progress.outcome.is_some())
                .then(|| progress.allowed.clone())
        };
        self.wait(decided).await.ok_or_else(|| {
            Error::Refused("this View's call did not run, so it may do nothing".into())
        })
    }

    pub(super) async fn outcome(&self) -> Outcome {
        self.wait(|progress| progress.outcome.clone()).await
    }

    async fn wait<T>(&self, read: impl Fn(&Progress) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(value) = read(&changes.borrow_and_update()) {
                return value;
            }
            changes.changed().await.expect("the sender is in self");
        }
    }

    fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && self.0.borrow().allowed.is_none()
    }
}

/// Names a call that has no reference yet. Models repeat their call ids, so it is unique only until logged.
#[derive(Clone, Eq, Hash, PartialEq)]
pub(super) struct CallKey {
    pub(super) session: String,
    pub(super) id: String,
}

/// Where a page and dsh meet over a call, whichever comes first.
#[derive(Default)]
pub(super) struct LiveCalls {
    open: HashMap<CallKey, (String, Call)>,
    /// For pages that are behind dsh: each logged call's place in the log, and its reference.
    logged: VecDeque<(CallKey, u64, Option<String>)>,
}

const REMEMBERED_CALLS: usize = 256;

impl LiveCalls {
    /// The open call of `tool` with this key, new if there is none.
    pub(super) fn join(&mut self, key: CallKey, tool: &str) -> Call {
        self.open.retain(|other, (other_tool, call)| {
            !call.is_abandoned() && (*other != key || other_tool == tool)
        });
        self.open.entry(key).or_insert_with(|| (tool.into(), Call::default())).1.clone()
    }

    pub(super) fn log(&mut self, key: CallKey, seq: u64, reference: Option<&str>) {
        if let Some((_, call)) = self.open.remove(&key) {
            call.release(reference);
        }
        if self.logged.len() == REMEMBERED_CALLS {
            self.logged.pop_front();
        }
        self.logged.push_back((key, seq, reference.map(String::from)));
    }

    /// How the call that began at `since` in the log was logged, if it was.
    pub(super) fn logged(&self, key: &CallKey, since: f64) -> Option<Option<String>> {
        let (.., reference) =
            self.logged.iter().find(|(other, seq, _)| other == key && *seq as f64 > since)?;
        Some(reference.clone())
    }

    /// Cancels what is still open in a session.
    pub(super) fn end_turn(&mut self, session: &str) {
        for (_, (_, call)) in self.open.extract_if(|key, _| key.session == session) {
            call.release(None);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn key() -> CallKey {
        CallKey { session: "s".into(), id: "call_1".into() }
    }

    fn run(calls: &mut LiveCalls, reference: &str) {
        let json: Arc<RawValue> = RawValue::from_string("{}".into()).unwrap().into();
        let call = calls.join(key(), "tool");
        call.allow(Allowed { reference: reference.into(), input: json.clone() });
        call.withhold(Outcome::Result(json));
    }

    #[test]
    fn a_view_gets_the_input_once_allowed_and_the_result_once_logged() {
        let mut calls = LiveCalls::default();
        let view = calls.join(key(), "tool");
        assert!(view.allowed().now_or_never().is_none());
        run(&mut calls, "a");
        assert!(view.allowed().now_or_never().unwrap().is_ok());
        assert!(view.outcome().now_or_never().is_none() && view.ended().is_none());
        calls.log(key(), 5, Some("a"));
        assert!(matches!(view.outcome().now_or_never(), Some(Outcome::Result(_))));
    }

    #[test]
    fn a_result_that_dsh_blocks_never_reaches_the_view() {
        let mut calls = LiveCalls::default();
        let view = calls.join(key(), "tool");
        run(&mut calls, "a");
        calls.log(key(), 5, None);
        assert!(matches!(view.outcome().now_or_never(), Some(Outcome::Cancelled(_))));
    }

    #[test]
    fn a_call_that_never_ran_is_refused_when_its_turn_ends() {
        let mut calls = LiveCalls::default();
        let view = calls.join(key(), "tool");
        calls.end_turn("s");
        assert!(view.allowed().now_or_never().unwrap().is_err());
    }

    #[test]
    fn a_repeated_call_id_is_told_apart_by_its_place_in_the_log() {
        let mut calls = LiveCalls::default();
        for (seq, reference) in [(5, "a"), (9, "b")] {
            run(&mut calls, reference);
            calls.log(key(), seq, Some(reference));
        }
        let logged = |since| calls.logged(&key(), since).flatten();
        assert_eq!(
            [logged(3.5), logged(7.0), logged(10.0)],
            [Some("a".into()), Some("b".into()), None]
        );
    }
}
