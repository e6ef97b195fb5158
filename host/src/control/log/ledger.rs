//! A running summary of one session's log, so that no question about it needs a scan.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::control::cut::head;
use crate::dsh::sessions::{ApprovalPolicy, Ending, Event, Kind, Lane, Message, Model, Sandbox};

/// One more than the most that `session_poll` shows, so that a cut can be told.
const LAST_MESSAGE_CHARS: usize = 8001;

/// The fold of a log's first [`Ledger::next`] events.
#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) next: u64,
    pub(crate) last_time: Option<u64>,
    pub(crate) turns: Vec<Turn>,
    pub(crate) requests: HashMap<String, Request>,
    pub(crate) latest_request: Option<String>,
    pub(crate) next_turn: Vec<Message>,
    pub(crate) next_step: Vec<Message>,
    /// The last point at which the agent stopped taking from its queues.
    pub(crate) last_stop: Option<u64>,
    /// Asked and not yet decided.
    pub(crate) approvals: Vec<Approval>,
    /// The tool calls of the current step.
    pub(crate) calls: Vec<OpenCall>,
    pub(crate) last_tool: Option<String>,
    /// The seq and the start of the last assistant text.
    pub(crate) last_message: Option<(u64, String)>,
    pub(crate) steps: u64,
    pub(crate) step_open: bool,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) context_window: Option<u64>,
    pub(crate) title: Option<String>,
    pub(crate) preset: Option<String>,
    pub(crate) policy: Option<ApprovalPolicy>,
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) reviewed: bool,
    model_selected: Option<Arc<Model>>,
    model_used: Option<Arc<Model>>,
}

#[derive(Clone)]
pub(crate) struct Turn {
    pub(crate) number: u64,
    /// Its events so far.
    pub(crate) events: Range<u64>,
    pub(crate) started_at: u64,
    pub(crate) ended: Option<(u64, Ending)>,
    pub(crate) steps: u64,
    pub(crate) model: Option<Arc<Model>>,
    /// The request id of each prompt that it took; `None` for one from dsh or a plugin.
    pub(crate) prompts: Vec<Option<String>>,
    /// The seq at which dsh announced its changed files.
    pub(crate) changes: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) message_id: String,
    pub(crate) sent_at: u64,
    pub(crate) place: Place,
}

/// Where a request is. The seq is that of the event that put it there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Queued { seq: u64 },
    Removed { seq: u64 },
    Taken { turn_index: usize },
}

#[derive(Clone)]
pub(crate) struct Approval {
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) call_id: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) seq: u64,
    pub(crate) time: u64,
}

pub(crate) struct OpenCall {
    pub(crate) id: String,
    pub(crate) seq: u64,
    pub(crate) arguments: String,
}

impl Ledger {
    /// Folds in `event`, unless it has been seen.
    pub(crate) fn apply(&mut self, Event { seq, time, kind }: Event) {
        if seq < self.next {
            return;
        }
        (self.next, self.last_time) = (seq + 1, Some(time));
        if let Some(turn) = self.open_turn_mut() {
            turn.events.end = seq + 1;
        }
        match kind {
            Kind::TurnStarted { turn } => self.start_turn(turn, seq, time),
            Kind::TurnEnded(ending) => self.end_turn(ending, seq, time),
            Kind::StepStarted => self.start_step(),
            Kind::StepEnded => self.step_open = false,
            Kind::QueueSpliced { lane, start, removed, inserted, discarded } => {
                let queue = self.queue_mut(lane);
                let range = start.min(queue.len())..start.saturating_add(removed).min(queue.len());
                let left: Vec<_> = queue.splice(range, inserted.iter().cloned()).collect();
                left.into_iter().for_each(|message| self.leave(message, lane, discarded, seq));
                inserted.into_iter().for_each(|message| self.enter(message, seq, time));
            }
            Kind::Assistant { text, usage } => {
                self.context_tokens = usage.map(|usage| usage.total_tokens).or(self.context_tokens);
                if !text.is_empty() {
                    self.last_message = Some((seq, head(&text, LAST_MESSAGE_CHARS).into()));
                }
            }
            Kind::ToolCalled { call_id, name, arguments } => {
                self.last_tool = Some(name);
                self.calls.push(OpenCall { id: call_id, seq, arguments });
            }
            Kind::ModelSelected(model) => self.model_selected = Some(Arc::new(model)),
            Kind::ModelUsed(model) => self.use_model(Arc::new(model)),
            Kind::ContextWindow(tokens) => self.context_window = Some(tokens),
            Kind::PresetSelected(preset) => self.preset = Some(preset),
            Kind::Titled(title) => self.title = Some(title),
            Kind::ApprovalAsked { id, tool, call_id, reason } => {
                self.approvals.push(Approval { id, tool, call_id, reason, seq, time });
            }
            Kind::ApprovalDecided { id, .. } => self.approvals.retain(|asked| asked.id != id),
            Kind::PolicySet(policy) => self.policy = Some(policy),
            Kind::SandboxSet(sandbox) => self.sandbox = Some(sandbox),
            Kind::PermissionSet { reviewed } => self.reviewed = reviewed,
            Kind::FilesChanged { turn } => {
                if let Some(turn) = self.turns.iter_mut().rfind(|known| known.number == turn) {
                    turn.changes = Some(seq);
                }
            }
            Kind::Reopened => self.last_stop = Some(seq),
            Kind::User { .. } | Kind::ToolReturned { .. } | Kind::Other => {}
        }
    }

    pub(crate) fn open_turn(&self) -> Option<&Turn> {
        self.turns.last().filter(|turn| turn.ended.is_none())
    }

    pub(crate) fn last_finished_turn(&self) -> Option<&Turn> {
        self.turns.iter().rfind(|turn| turn.ended.is_some())
    }

    /// The model of the next request.
    pub(crate) fn model(&self) -> Option<Arc<Model>> {
        self.model_selected.as_ref().or(self.model_used.as_ref()).cloned()
    }

    /// Messages that wait to be answered, without the notes that dsh queues for the model.
    pub(crate) fn queued(&self) -> usize {
        self.next_turn.len() + self.next_step.iter().filter(|m| m.request.is_some()).count()
    }

    fn open_turn_mut(&mut self) -> Option<&mut Turn> {
        self.turns.last_mut().filter(|turn| turn.ended.is_none())
    }

    fn queue_mut(&mut self, lane: Lane) -> &mut Vec<Message> {
        match lane {
            Lane::NextTurn => &mut self.next_turn,
            Lane::NextStep => &mut self.next_step,
        }
    }

    fn start_turn(&mut self, number: u64, seq: u64, time: u64) {
        self.turns.push(Turn {
            number,
            events: seq..seq + 1,
            started_at: time,
            ended: None,
            steps: 0,
            model: self.model(),
            prompts: Vec::new(),
            changes: None,
        });
    }

    fn end_turn(&mut self, ending: Ending, seq: u64, time: u64) {
        if let Some(turn) = self.open_turn_mut() {
            turn.ended = Some((time, ending));
        }
        (self.last_stop, self.step_open) = (Some(seq), false);
        self.approvals.clear();
        self.calls.clear();
    }

    fn start_step(&mut self) {
        (self.steps, self.step_open) = (self.steps + 1, true);
        self.calls.clear();
        if let Some(turn) = self.open_turn_mut() {
            turn.steps += 1;
        }
    }

    fn use_model(&mut self, model: Arc<Model>) {
        self.model_selected.take_if(|selected| *selected == model);
        if let Some(turn) = self.open_turn_mut() {
            turn.model = Some(model.clone());
        }
        self.model_used = Some(model);
    }

    /// An edited or promoted message leaves and enters again, and keeps its request id.
    fn enter(&mut self, message: Message, seq: u64, time: u64) {
        let Some(id) = message.request else { return };
        let sent_at = self.requests.get(&id).map(|earlier| earlier.sent_at).unwrap_or_else(|| {
            self.latest_request = Some(id.clone());
            time
        });
        let place = Place::Queued { seq };
        self.requests.insert(id, Request { message_id: message.id, sent_at, place });
    }

    fn leave(&mut self, message: Message, lane: Lane, discarded: bool, seq: u64) {
        let turn_index = self.turns.len().saturating_sub(1);
        let taker = self.turns.last_mut().filter(|turn| turn.ended.is_none() && !discarded);
        if let Some(request) = message.request.as_ref().and_then(|id| self.requests.get_mut(id)) {
            request.place =
                if taker.is_some() { Place::Taken { turn_index } } else { Place::Removed { seq } };
        }
        if let Some(turn) = taker.filter(|_| lane == Lane::NextTurn || message.request.is_some()) {
            turn.prompts.push(message.request);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fold(kinds: impl IntoIterator<Item = Kind>) -> Ledger {
        let mut ledger = Ledger::default();
        (0..).zip(kinds).for_each(|(seq, kind)| ledger.apply(Event { seq, time: seq, kind }));
        ledger
    }

    fn splice(
        lane: Lane,
        start: usize,
        removed: usize,
        inserted: &[&str],
        discarded: bool,
    ) -> Kind {
        let message = |id: &&str| Message {
            id: format!("m-{id}"),
            request: Some((*id).into()),
            text: "".into(),
        };
        let inserted = inserted.iter().map(message).collect();
        Kind::QueueSpliced { lane, start, removed, inserted, discarded }
    }

    fn end() -> Kind {
        Kind::TurnEnded(Ending { reason: "completed".into(), error: None })
    }

    #[test]
    fn each_request_finds_its_own_turn() {
        let ledger = fold([
            splice(Lane::NextTurn, 0, 0, &["a"], false),
            Kind::TurnStarted { turn: 1 },
            splice(Lane::NextTurn, 0, 1, &[], false),
            splice(Lane::NextTurn, 0, 0, &["edited", "promoted", "removed"], false),
            splice(Lane::NextTurn, 0, 1, &["edited"], true),
            splice(Lane::NextTurn, 2, 1, &[], true),
            splice(Lane::NextTurn, 1, 1, &[], true),
            splice(Lane::NextStep, 0, 0, &["promoted"], false),
            splice(Lane::NextStep, 0, 1, &[], false),
            end(),
            Kind::TurnStarted { turn: 2 },
            splice(Lane::NextTurn, 0, 1, &[], false),
        ]);
        let place = |id: &str| ledger.requests[id].place;
        assert_eq!(place("a"), Place::Taken { turn_index: 0 });
        assert_eq!(place("promoted"), Place::Taken { turn_index: 0 });
        assert_eq!(place("edited"), Place::Taken { turn_index: 1 });
        assert_eq!(place("removed"), Place::Removed { seq: 5 });
        assert_eq!(ledger.latest_request.as_deref(), Some("removed"));
        assert_eq!(ledger.turns[0].events, 1..10);
    }

    #[test]
    fn a_turn_keeps_the_model_that_answered_it() {
        let model =
            |name: &str| Model { provider: "p".into(), model: name.into(), reasoning_effort: None };
        let ledger = fold([
            Kind::TurnStarted { turn: 1 },
            Kind::ModelUsed(model("old")),
            end(),
            Kind::ModelSelected(model("new")),
        ]);
        assert_eq!(ledger.turns[0].model.as_ref().unwrap().model, "old");
        assert_eq!(ledger.model().unwrap().model, "new");
    }

    #[test]
    fn a_splice_past_the_queue_is_harmless() {
        assert_eq!(fold([splice(Lane::NextTurn, 5, usize::MAX, &["a"], false)]).queued(), 1);
    }
}
