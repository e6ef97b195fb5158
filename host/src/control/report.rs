//! The result of a request.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::asks::Pending;
use super::cut::{Source, head, mark, set_part, tail};
use super::error::Result;
use super::log::{Progress, Session, Turn};
use super::{Core, changes, extend, known, now_ms, requests};
use crate::dsh::sessions::{Ending, Event, Kind, Pick, Usage};

const TAIL_CHARS: usize = 1200;
const FULL_ANSWER_CHARS: usize = 8000;
/// How far from its end an answer is searched for the model's own account.
const ACCOUNT_CHARS: usize = 16_000;
const ACCOUNT_FIELDS: [(&str, &[&str]); 3] = [
    ("changes", &["changes", "改动"]),
    ("verification", &["verification", "验证"]),
    ("leftovers", &["leftovers", "leftover", "遗留"]),
];

/// How many characters and items each level of detail shows.
struct Shown {
    calls: (usize, usize),
    results: (usize, usize),
    account: usize,
    error: usize,
}

/// What was said and done in some events.
#[derive(Default)]
pub(super) struct Transcript {
    pub(super) answer: String,
    calls: Vec<(String, String)>,
    results: Vec<String>,
    usage: Option<Usage>,
}

/// The result of `request` as it stands, at the given `detail`.
pub(super) async fn of(core: &Arc<Core>, session: &Session, request: &str, detail: &str) -> Result {
    let mut report = json!({"detail": detail, "sessionId": session.id, "requestId": request});
    let (progress, pending, preset, live) = {
        let state = session.state();
        let progress = state.progress(request).ok_or_else(|| requests::unknown(request))?;
        (progress, Pending::of(core, &state)?, state.preset().map(str::to_owned), state.is_live())
    };
    extend(&mut report, standing(&progress, pending));
    let Progress::Taken(turn) = progress else {
        report["turn"] = Value::Null;
        return Ok(report);
    };
    let model = turn.model.as_ref().map_or(json!({}), |model| json!(model));
    extend(&mut report, json!({"turn": turn.number, "model": model}));
    if detail == "uri" {
        let failure = turn.ended.as_ref().and_then(|(_, ending)| failure(ending));
        extend(&mut report, json!({"error": failure}));
        if report.get("note").is_none() {
            report["note"] = "read the resource, or call session_result, for the answer".into();
        }
    } else {
        extend(&mut report, json!({"preset": preset}));
        describe_turn(core, session, &turn, detail, &mut report).await?;
    }
    if turn.ended.is_some() {
        let mut state = session.state();
        state.reported = state.reported.max(turn.events.end);
    }
    if turn.ended.is_some() && live {
        // A result that a client has seen should still be there after a crash.
        let (dsh, id) = (core.dsh.clone(), session.id.clone());
        core.spawn(async move { drop(dsh.flush(&id).await) });
    }
    Ok(report)
}

/// What is wrong with a turn that ended so, if anything.
pub(super) fn failure(ending: &Ending) -> Option<String> {
    let cause = match ending.reason.as_str() {
        "completed" => return None,
        "aborted" => "the turn was cancelled",
        "blocked" => "the turn was blocked; the session may be archived",
        "interrupted" => "the turn was interrupted when dsh stopped",
        "max-tokens" => "the turn reached the model's output limit",
        other => {
            return Some(ending.error.clone().unwrap_or(format!("the turn ended with {other}")));
        }
    };
    Some(cause.into())
}

impl Transcript {
    pub(super) fn of(events: Vec<Event>) -> Self {
        let mut transcript = Self::default();
        for event in events {
            match event.kind {
                Kind::Assistant { text, usage } => transcript.add_message(&text, usage),
                Kind::ToolCalled { name, arguments, .. } => {
                    transcript.calls.push((name, arguments))
                }
                Kind::ToolReturned { text } => transcript.results.push(text),
                _ => {}
            }
        }
        transcript
    }

    /// Every call and result, whole.
    pub(super) fn tools(&self) -> Value {
        self.tools_within((usize::MAX, usize::MAX), (usize::MAX, usize::MAX))
    }

    fn tools_within(&self, calls: (usize, usize), results: (usize, usize)) -> Value {
        let call =
            |(name, args): &(String, String)| json!({"name": name, "args": head(args, calls.1)});
        let shown_results = self.results.iter().take(results.0).map(|text| head(text, results.1));
        json!({
            "toolCalls": self.calls.iter().take(calls.0).map(call).collect::<Value>(),
            "toolResults": shown_results.collect::<Value>(),
        })
    }

    fn add_message(&mut self, text: &str, usage: Option<Usage>) {
        if !self.answer.is_empty() && !text.is_empty() {
            self.answer.push('\n');
        }
        self.answer += text;
        if let Some(usage) = usage {
            let sum = self.usage.get_or_insert_default();
            sum.input_tokens += usage.input_tokens;
            sum.output_tokens += usage.output_tokens;
            sum.total_tokens += usage.total_tokens;
        }
    }
}

/// The status, and what the caller should do next.
fn standing(progress: &Progress, pending: Pending) -> Value {
    let status = match progress {
        Progress::Removed => {
            let error = "the request was removed from the queue before it ran";
            return json!({"status": "cancelled", "removed": true, "error": error});
        }
        Progress::Parked => {
            let note = "parked: the session stopped before this request ran; it runs after the \
                next prompt, or after session_queue with action resume";
            return json!({"status": "pending", "pending": true, "parked": true, "note": note});
        }
        Progress::Taken(Turn { ended: Some((_, ending)), .. }) => {
            return json!({"status": match ending.reason.as_str() {
                same @ ("completed" | "blocked") => same,
                "aborted" | "cancelled" | "canceled" => "cancelled",
                _ => "errored",
            }});
        }
        Progress::Taken(_) => "running",
        Progress::Queued => "pending",
    };
    let note = match pending.approvals.first() {
        Some(approval) if approval["answerable"] == true => "answer with approval_answer",
        Some(_) => "a person must answer the approval in dsh; wait with waitFor turn",
        None if !pending.questions.is_empty() => "answer with question_answer",
        None => "not finished; call session_result with this requestId and waitMs",
    };
    let waiting = (!pending.is_empty())
        .then(|| json!({"approvals": pending.approvals, "questions": pending.questions}));
    known(json!({"status": status, "pending": true, "waiting": waiting, "note": note}))
}

async fn describe_turn(
    core: &Core,
    session: &Session,
    turn: &Turn,
    detail: &str,
    report: &mut Value,
) -> Result<()> {
    let shown = match detail {
        "full" => Shown { calls: (50, 2000), results: (20, 2000), account: 2000, error: 2000 },
        "normal" => Shown { calls: (15, 250), results: (6, 400), account: 400, error: 600 },
        _ => Shown { calls: (0, 0), results: (0, 0), account: 300, error: 300 },
    };
    let (id, start, end) = (&session.id, turn.events.start, turn.events.end);
    let transcript = Transcript::of(session.read(start..end, Pick::Transcript).await?);
    let (answer, whole_answer) = (&transcript.answer, || Source::Answer(id.clone(), start, end));
    let ended_at = turn.ended.as_ref().map_or_else(now_ms, |(time, _)| *time);
    let totals = json!({
        "durationMs": ended_at.saturating_sub(turn.started_at),
        "usage": transcript.usage,
        "toolCallCount": transcript.calls.len(),
        "toolResultCount": transcript.results.len(),
    });
    extend(report, totals);
    if let Some((_, ending)) = &turn.ended {
        let silent = answer.trim().is_empty().then(|| "the turn ended with no answer".to_owned());
        if let Some(error) = failure(ending).or(silent) {
            let source = Source::Entry(id.clone(), end - 1);
            set_part(report, "error", head(&error, shown.error), &error, source);
        }
    }
    if detail == "full" {
        set_part(report, "assistantText", head(answer, FULL_ANSWER_CHARS), answer, whole_answer());
    } else {
        set_part(report, "assistantTail", tail(answer, TAIL_CHARS), answer, whole_answer());
    }
    if detail == "summary" {
        report["toolCallNames"] = transcript.calls.iter().map(|(name, _)| name.as_str()).collect();
    } else {
        let tools = transcript.tools_within(shown.calls, shown.results);
        if tools != transcript.tools() {
            mark(report, "tools", Source::Tools(id.clone(), start, end));
        }
        extend(report, tools);
    }
    for (field, text) in own_account(tail(answer, ACCOUNT_CHARS)) {
        set_part(report, field, head(&text, shown.account), &text, whole_answer());
    }
    if let Some(seq) = turn.changes {
        let changed = changes::files(core, id, seq).await?;
        extend(report, json!({"changedFiles": changed.map(|changed| changed.files)}));
    }
    Ok(())
}

/// The model's own account: the last JSON object in its answer that has one of these fields.
fn own_account(answer: &str) -> [(&'static str, String); 3] {
    let is_account = |object: &Map<String, Value>| {
        ACCOUNT_FIELDS.iter().flat_map(|(_, names)| *names).any(|name| object.contains_key(*name))
    };
    let objects = answer.rmatch_indices('{').filter_map(|(start, _)| {
        Map::deserialize(&mut serde_json::Deserializer::from_str(&answer[start..])).ok()
    });
    let account = objects.into_iter().find(is_account).unwrap_or_default();
    ACCOUNT_FIELDS.map(|(field, names)| match names.iter().find_map(|name| account.get(*name)) {
        None | Some(Value::Null) => (field, String::new()),
        Some(Value::String(text)) => (field, text.clone()),
        Some(other) => (field, other.to_string()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_account_survives_nested_braces() {
        let answer =
            r#"{"changes": "old"} then {"改动": "a } b", "verification": {"ok": true}} {x"#;
        let found = own_account(answer).map(|(_, text)| text);
        assert_eq!(found, ["a } b", r#"{"ok":true}"#, ""]);
    }
}
