//! One session: its ledger, kept in step with dsh.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::ledger::{Ledger, Place, Turn};
use crate::control::asks::Desk;
use crate::control::error::Result;
use crate::control::known;
use crate::dsh::Listener;
use crate::dsh::sessions::{AgentStatus, Event, Header, Kind, Pick, Sessions, Signal};

/// Events in one read, which bounds how long dsh's main thread is held.
const PAGE: u64 = 1000;

pub(crate) struct Session {
    pub(crate) id: String,
    /// Held while a request is being sent, so that one id cannot be sent twice.
    pub(crate) sending: tokio::sync::Mutex<()>,
    dsh: Sessions,
    state: Mutex<State>,
    changed: watch::Sender<()>,
    reading: tokio::sync::Mutex<()>,
    feed: tokio::sync::Mutex<Weak<Vec<Listener>>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) header: Header,
    pub(crate) ledger: Ledger,
    pub(crate) desk: Desk,
    /// As of `confirmed`.
    pub(crate) agent: AgentStatus,
    /// A turn that ended before this seq is no news to a poll.
    pub(crate) reported: u64,
    /// The log's length at the last read. Pushed events arrive one by one, so past this point a
    /// message that is being moved looks removed, and one that is about to start looks parked.
    confirmed: u64,
    reads_wanted: u64,
    reads_done: u64,
}

/// How far a request has come.
pub(crate) enum Progress {
    Queued,
    /// Queued behind a turn that was stopped. It starts only when something wakes the agent.
    Parked,
    Removed,
    Taken(Turn),
}

impl Session {
    pub(super) fn new(id: &str, dsh: Sessions) -> Self {
        Self {
            id: id.into(),
            sending: tokio::sync::Mutex::default(),
            dsh,
            state: Mutex::default(),
            changed: watch::Sender::new(()),
            reading: tokio::sync::Mutex::default(),
            feed: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Ticks when the state changes. dsh's events reach it only while the session is followed.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(crate) fn announce_change(&self) {
        self.changed.send_replace(());
    }

    /// Whether something has happened that only a read can tell.
    pub(crate) fn is_stale(&self) -> bool {
        let state = self.state();
        state.reads_done < state.reads_wanted
    }

    /// Reads what has been logged since the last look.
    pub(crate) async fn refresh(&self) -> Result<()> {
        let _reading = self.reading.lock().await;
        loop {
            let (from, wanted) = {
                let state = self.state();
                (state.ledger.next, state.reads_wanted)
            };
            let page = self.dsh.events(&self.id, from..from + PAGE, Pick::All).await?;
            let mut state = self.state();
            if state.was_rewritten(page.total, from) {
                (state.ledger, state.confirmed) = (Ledger::default(), 0);
                continue;
            }
            page.events.into_iter().for_each(|event| state.ledger.apply(event));
            state.ledger.next = state.ledger.next.max(page.total.min(from + PAGE));
            if from + PAGE >= page.total {
                if (state.confirmed, state.agent) != (page.total, page.status) {
                    self.announce_change();
                }
                (state.header, state.agent) = (page.header, page.status);
                (state.confirmed, state.reads_done) = (page.total, wanted);
                return Ok(());
            }
        }
    }

    /// Keeps the state current for as long as the value returned lives.
    pub(crate) async fn follow(self: &Arc<Self>) -> Result<Arc<Vec<Listener>>> {
        let mut slot = self.feed.lock().await;
        if let Some(feed) = slot.upgrade() {
            return Ok(feed);
        }
        let session = self.clone();
        let feed =
            Arc::new(self.dsh.follow(&self.id, move |signal| session.receive(signal)).await?);
        self.refresh().await?;
        *slot = Arc::downgrade(&feed);
        Ok(feed)
    }

    /// The events of one kind in `range`.
    pub(crate) async fn read(&self, range: Range<u64>, pick: Pick) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for start in range.clone().step_by(PAGE as usize) {
            let page = self.dsh.events(&self.id, start..range.end.min(start + PAGE), pick).await?;
            events.extend(page.events);
        }
        Ok(events)
    }

    fn receive(&self, signal: Signal) {
        let mut state = self.state();
        match signal {
            Signal::Logged(event) if state.is_live() && event.seq <= state.ledger.next => {
                if matches!(event.kind, Kind::QueueSpliced { discarded: true, .. }) {
                    state.reads_wanted += 1;
                }
                state.ledger.apply(event);
            }
            _ => state.reads_wanted += 1,
        }
        drop(state);
        self.announce_change();
    }
}

impl State {
    pub(crate) fn is_live(&self) -> bool {
        self.agent != AgentStatus::Cold
    }

    /// Whether a turn is running or about to. dsh calls itself idle a moment after the last ends.
    pub(crate) fn is_working(&self) -> bool {
        let between_turns = self.agent == AgentStatus::Running && self.ledger.queued() > 0;
        self.is_live() && (self.ledger.open_turn().is_some() || between_turns)
    }

    pub(crate) fn progress(&self, request: &str) -> Option<Progress> {
        Some(match self.ledger.requests.get(request)?.place {
            Place::Taken { turn_index } => Progress::Taken(self.ledger.turns[turn_index].clone()),
            Place::Removed { seq } if seq < self.confirmed => Progress::Removed,
            Place::Queued { seq } if self.has_stopped_since(seq) => Progress::Parked,
            _ => Progress::Queued,
        })
    }

    pub(crate) fn preset(&self) -> Option<&str> {
        self.ledger.preset.as_deref().or(self.header.agent_preset.as_deref())
    }

    /// The model of the next request, or `{}`.
    pub(crate) fn model(&self) -> Value {
        self.ledger.model().map_or(json!({}), |model| json!(model))
    }

    /// The fields that say where a session is and where it came from.
    pub(crate) fn identity(&self) -> Value {
        known(json!({
            "sessionId": self.header.id,
            "cwd": self.header.cwd,
            "preset": self.preset(),
            "parentSession": self.header.parent_session,
            "origin": self.header.origin,
            "delegationDepth": self.header.delegation_depth,
        }))
    }

    fn has_stopped_since(&self, seq: u64) -> bool {
        let stopped = self.ledger.last_stop.is_some_and(|stop| seq < stop && stop < self.confirmed);
        !self.is_live() || (stopped && !self.is_working())
    }

    /// dsh makes up an ending for a cold log that stops in mid-turn. If another dsh was in fact
    /// still writing it, the real events take the made-up ones' places.
    fn was_rewritten(&self, total: u64, from: u64) -> bool {
        let ending = self.ledger.turns.last().and_then(|turn| turn.ended.as_ref());
        let made_up = !self.is_live() && ending.is_some_and(|(_, end)| end.reason == "interrupted");
        total < from || (made_up && from == self.confirmed && total != from)
    }
}
