//! Approvals and questions that a client can answer in place of, or beside, dsh's own cards.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::cut::{Source, head, set_part};
use super::error::{Code, Result};
use super::log::{Approval, Ledger, Session, State, wait_until};
use super::settings::ApprovalControl;
use super::{Core, known, now_ms};
use crate::dsh::sessions::{
    ApprovalOutcome, ApprovalPolicy, ApprovalRequest, Claim, Kind, Pick, Question, QuestionAnswer,
};

/// An approval is logged before it reaches our hook. One that has not arrived by now never will.
const HOOK_GRACE_MS: u64 = 3000;
const DECISION_WAIT: Duration = Duration::from_secs(10);
const ARGUMENT_CHARS: usize = 4000;

/// One session's requests that wait for an answer from us.
#[derive(Default)]
pub(crate) struct Desk {
    /// By approval id. An answered one stays, with no sender, until dsh has logged the decision.
    approvals: HashMap<String, Option<oneshot::Sender<ApprovalOutcome>>>,
    questions: Vec<HeldQuestions>,
}

struct HeldQuestions {
    id: String,
    time: u64,
    questions: Vec<Question>,
    answer: oneshot::Sender<Vec<QuestionAnswer>>,
}

/// What a session is waiting for, as clients see it.
#[derive(Default, PartialEq)]
pub(super) struct Pending {
    pub(super) approvals: Vec<Value>,
    pub(super) questions: Vec<Value>,
}

/// Takes questions off the desk when dsh withdraws them or its card is answered first.
struct Withdrawal(Arc<Session>, String);

/// Holds our places at dsh's two hooks.
pub(super) async fn intercept(core: Arc<Core>) {
    let (approving, asking) = (core.clone(), core.clone());
    let hooks = tokio::try_join!(
        core.dsh.on_approval(move |session, request| claim_approval(&approving, session, request)),
        core.dsh
            .on_questions(move |session, questions| claim_questions(&asking, session, questions)),
    );
    match hooks {
        Ok(_hooks) => std::future::pending().await,
        Err(error) => tracing::warn!("cannot listen for approvals: {error}"),
    }
}

impl Pending {
    pub(super) fn of(core: &Core, state: &State) -> Result<Self> {
        let mut pending = Self::default();
        if !state.is_live() {
            return Ok(pending);
        }
        // Under this policy dsh logs the question and refuses it in one go.
        let asking = state.ledger.policy != Some(ApprovalPolicy::Never);
        for approval in &state.ledger.approvals {
            let shown = match state.desk.approvals.get(&approval.id) {
                Some(sender) => sender.as_ref().is_some_and(|s| !s.is_closed()).then_some(true),
                None if now_ms() > approval.time + HOOK_GRACE_MS => Some(false),
                None => (asking && !is_ours(core, &state.ledger)?).then_some(false),
            };
            pending.approvals.extend(shown.map(|answerable| describe(state, approval, answerable)));
        }
        pending.questions.extend(state.desk.questions.iter().map(|held| {
            known(json!({
                "eventId": held.id,
                "callId": state.ledger.calls.last().map(|call| &call.id),
                "state": "open",
                "requestedAt": held.time,
                "answerable": true,
                "questions": held.questions,
            }))
        }));
        Ok(pending)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.approvals.is_empty() && self.questions.is_empty()
    }

    /// The session's state, in the words of `session_poll`.
    pub(super) fn state_name(&self, state: &State) -> &'static str {
        match () {
            () if !state.is_live() => "inactive",
            () if !self.approvals.is_empty() => "waiting-approval",
            () if !self.questions.is_empty() => "waiting-question",
            () if state.is_working() => "running",
            () => "idle",
        }
    }
}

/// Answers the approval that `matches`, and returns its id once dsh has logged that answer.
pub(super) async fn answer_approval(
    session: &Arc<Session>,
    matches: impl Fn(&Approval) -> bool,
    outcome: ApprovalOutcome,
) -> Result<String> {
    let approval = session.state().ledger.approvals.iter().find(|asked| matches(asked)).cloned();
    let Approval { id, seq, .. } = approval.ok_or_else(|| {
        Code::NotFound.because("no such approval is pending; it may have been decided or timed out")
    })?;
    let sender = session.state().desk.approvals.get_mut(&id).and_then(Option::take);
    if sender.is_none_or(|sender| sender.send(outcome).is_err()) {
        let cause = "this approval is for dsh's own card, or has been answered already";
        return Err(Code::NotAnswerable.because(cause));
    }
    let decided = || Ok(session.state().ledger.approvals.iter().all(|asked| asked.id != id));
    wait_until(std::slice::from_ref(session), DECISION_WAIT, decided).await?;
    let end = session.state().ledger.next;
    let logged = session.read(seq..end, Pick::All).await?.into_iter().find_map(|e| match e.kind {
        Kind::ApprovalDecided { id: decided, outcome } if decided == id => Some(outcome),
        _ => None,
    });
    match logged {
        Some(first) if first != outcome.as_str() => {
            Err(Code::NotAnswerable.because(format!("another answer came first: {first}")))
        }
        _ => Ok(id),
    }
}

/// Answers the questions with this id.
pub(super) fn answer_questions(
    session: &Session,
    id: &str,
    answers: Vec<QuestionAnswer>,
) -> Result<()> {
    let gone = || Code::NotFound.because("these questions are no longer pending");
    let mut state = session.state();
    let index = state.desk.questions.iter().position(|held| held.id == id).ok_or_else(gone)?;
    check_answers(&state.desk.questions[index].questions, &answers)
        .map_err(|cause| Code::InvalidArgument.because(cause))?;
    state.desk.questions.remove(index).answer.send(answers).map_err(|_| gone())
}

fn claim_approval(core: &Arc<Core>, id: &str, request: &ApprovalRequest) -> Claim<ApprovalOutcome> {
    let settings = core.settings();
    if !settings.http || !matches!(core.store.latest_request(id), Ok(Some(_))) {
        return Claim::Pass;
    }
    let (tool, call_id) = (request.tool_name.clone(), request.call_id.clone());
    let answer = hold_approval(core.clone(), core.tracker.entry(id), tool, call_id);
    match settings.approval_control {
        ApprovalControl::Off => Claim::Pass,
        ApprovalControl::Fallback => Claim::Race(answer.boxed()),
        ApprovalControl::Exclusive => {
            let limit = Duration::from_millis(settings.approval_timeout_ms);
            let answer = async move { tokio::time::timeout(limit, answer).await };
            Claim::Take(
                answer.map(|late| late.unwrap_or(Some(ApprovalOutcome::Unavailable))).boxed(),
            )
        }
    }
}

async fn hold_approval(
    core: Arc<Core>,
    session: Arc<Session>,
    tool: String,
    call_id: Option<String>,
) -> Option<ApprovalOutcome> {
    session.refresh().await.ok()?;
    let (sender, answer) = oneshot::channel();
    {
        let State { ledger, desk, .. } = &mut *session.state();
        is_ours(&core, ledger).ok().filter(|&ours| ours)?;
        desk.approvals.retain(|id, _| ledger.approvals.iter().any(|asked| asked.id == *id));
        let asked = ledger.approvals.iter().find(|asked| {
            asked.tool == tool
                && asked.call_id == call_id
                && !desk.approvals.contains_key(&asked.id)
        })?;
        desk.approvals.insert(asked.id.clone(), Some(sender));
    }
    session.announce_change();
    answer.await.ok()
}

/// Whether a client may answer the running turn's approvals. Under `exclusive` that hides them from
/// the person at dsh, so every prompt of the turn must be a client's.
fn is_ours(core: &Core, ledger: &Ledger) -> Result<bool> {
    let prompts = ledger.open_turn().map_or(&[][..], |turn| &turn.prompts);
    let mut from_clients = 0;
    for id in prompts.iter().flatten() {
        from_clients +=
            usize::from(core.store.request(id)?.is_some_and(|r| r.delegation.is_none()));
    }
    let settings = core.settings();
    Ok(settings.http
        && from_clients > 0
        && match settings.approval_control {
            ApprovalControl::Exclusive => from_clients == prompts.len(),
            ApprovalControl::Fallback => true,
            ApprovalControl::Off => false,
        })
}

fn describe(state: &State, approval: &Approval, answerable: bool) -> Value {
    let mut entry = known(json!({
        "approvalId": approval.id,
        "toolName": approval.tool,
        "callId": approval.call_id,
        "reason": approval.reason,
        "requestedAt": approval.time,
        "seq": approval.seq,
        "answerable": answerable,
    }));
    let call = state.ledger.calls.iter().rfind(|call| Some(&call.id) == approval.call_id.as_ref());
    if let Some(call) = call {
        let shown = head(&call.arguments, ARGUMENT_CHARS);
        let source = Source::Entry(state.header.id.clone(), call.seq);
        set_part(&mut entry, "arguments", shown, &call.arguments, source);
        if let Ok(parsed) = serde_json::from_str(shown) {
            entry["arguments"] = parsed;
        }
    }
    entry
}

/// A question is never taken from the person: dsh's card shows, and the first answer wins.
fn claim_questions(core: &Core, id: &str, questions: Vec<Question>) -> Claim<Vec<QuestionAnswer>> {
    let settings = core.settings();
    if !settings.http && !settings.self_tools_enabled {
        return Claim::Pass;
    }
    let session = core.tracker.entry(id);
    let (id, (answer, answered)) = (uuid::Uuid::new_v4().to_string(), oneshot::channel());
    let held = HeldQuestions { id: id.clone(), time: now_ms(), questions, answer };
    session.state().desk.questions.push(held);
    session.announce_change();
    let withdrawal = Withdrawal(session, id);
    Claim::Race(Box::pin(async move {
        let _withdrawal = withdrawal;
        answered.await.ok()
    }))
}

fn check_answers(
    questions: &[Question],
    answers: &[QuestionAnswer],
) -> std::result::Result<(), String> {
    let ids = || questions.iter().map(|asked| asked.id.as_str()).collect::<Vec<_>>().join(", ");
    for question in questions {
        let answer = answers.iter().find(|answer| answer.id == question.id);
        let answer = answer
            .filter(|_| answers.len() == questions.len())
            .ok_or_else(|| format!("answers must name each question exactly once: {}", ids()))?;
        let offered = |label: &&String| question.options.iter().any(|one| one.label == **label);
        if let Some(label) = answer.selected.iter().find(|label| !offered(label)) {
            let id = &question.id;
            return Err(format!("{label:?} is not an option of {id}; put free text in custom"));
        }
        if answer.selected.len() > 1 && !question.multi_select {
            return Err(format!("question {} takes one option", question.id));
        }
    }
    Ok(())
}

impl Drop for Withdrawal {
    fn drop(&mut self) {
        self.0.state().desk.questions.retain(|held| held.id != self.1);
        self.0.announce_change();
    }
}
