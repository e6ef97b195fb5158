//! Questions that servers put to the user.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::ErrorData;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use url::Url;

use super::wire::Seam;

/// Unanswered questions of one server. A further one is refused.
pub(super) const MAX_OPEN: usize = 16;
/// One question, as JSON.
pub(super) const MAX_QUESTION_BYTES: usize = 256 * 1024;
/// After this long a question counts as dismissed, so that an unattended turn ends.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// A question that waits for the user.
#[derive(Debug, Serialize)]
pub struct Elicitation {
    /// What to answer it by.
    pub id: String,
    /// The server that asks.
    pub server: String,
    /// The session whose request led to it, where that is known.
    pub session: Option<String>,
    /// `{message, requestedSchema}` for a form, or `{mode: "url", message, url}` with an http or https URL.
    pub params: Value,
}

/// Why an answer was not taken.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnswerError {
    /// It was answered elsewhere, withdrawn, or never asked.
    #[error("the question is no longer open")]
    Closed,
    /// The answer has the wrong shape. The question stays open.
    #[error(
        "an answer needs the action \"accept\", \"decline\" or \"cancel\", and any content must be an object"
    )]
    Malformed,
}

#[derive(Default)]
pub(super) struct Elicitations {
    open: watch::Sender<Vec<Arc<Elicitation>>>,
    askers: Mutex<HashMap<String, oneshot::Sender<Value>>>,
}

impl Elicitations {
    pub(super) fn subscribe(&self) -> watch::Receiver<Vec<Arc<Elicitation>>> {
        self.open.subscribe()
    }

    pub(super) fn answer(&self, id: &str, answer: Value) -> Result<(), AnswerError> {
        let has_action = matches!(answer["action"].as_str(), Some("accept" | "decline" | "cancel"));
        if !has_action || !(answer["content"].is_null() || answer["content"].is_object()) {
            return Err(AnswerError::Malformed);
        }
        self.close(id).and_then(|asker| asker.send(answer).ok()).ok_or(AnswerError::Closed)
    }

    fn close(&self, id: &str) -> Option<oneshot::Sender<Value>> {
        let asker = self.askers.lock().remove(id)?;
        self.open.send_modify(|open| open.retain(|question| question.id != id));
        Some(asker)
    }
}

/// Shows a question until it is answered, the connection ends, or this future is dropped.
pub(super) async fn ask(
    seam: &Seam,
    session: Option<String>,
    params: Value,
) -> Result<Value, ErrorData> {
    check(&params).map_err(|fault| {
        ErrorData::invalid_params(format!("its question to the user {fault}"), None)
    })?;
    let board = &seam.server.shared.elicitations;
    let id = uuid::Uuid::new_v4().to_string();
    let question = Arc::new(Elicitation { id, server: seam.server.name.clone(), session, params });
    let (asker, answer) = oneshot::channel();
    board.askers.lock().insert(question.id.clone(), asker);
    let _withdraw = WithdrawOnDrop(board, &question.id);
    let is_shown = board.open.send_if_modified(|open| {
        let has_room =
            open.iter().filter(|other| other.server == question.server).count() < MAX_OPEN;
        open.extend(has_room.then(|| question.clone()));
        has_room
    });
    if !is_shown {
        return Err(ErrorData::invalid_request(
            format!("{MAX_OPEN} questions already wait for the user"),
            None,
        ));
    }
    tokio::select! {
        Ok(answer) = answer => Ok(complete(&question.params, &answer)),
        () = tokio::time::sleep(ANSWER_TIMEOUT) => Ok(cancelled()),
        _ = seam.closed() => Ok(cancelled()),
    }
}

pub(super) fn cancelled() -> Value {
    json!({ "action": "cancel" })
}

struct WithdrawOnDrop<'a>(&'a Elicitations, &'a str);

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close(self.1);
    }
}

fn check(params: &Value) -> Result<(), &'static str> {
    if !params["message"].is_string() || params.to_string().len() > MAX_QUESTION_BYTES {
        return Err("has no message, or is too large");
    }
    let url = params["url"].as_str().and_then(|url| Url::parse(url).ok());
    match params["mode"].as_str().unwrap_or("form") {
        "form" if params["requestedSchema"].is_object() => Ok(()),
        "form" => Err("has no requestedSchema"),
        "url" if url.is_some_and(|url| matches!(url.scheme(), "http" | "https")) => Ok(()),
        "url" => Err("has no http or https URL"),
        _ => Err("has an unknown mode"),
    }
}

/// Only an accepted form carries content, and there defaults fill what the user left out.
fn complete(params: &Value, answer: &Value) -> Value {
    if answer["action"] != "accept" || params["mode"] == "url" {
        return json!({ "action": answer["action"] });
    }
    let mut content = answer["content"].as_object().cloned().unwrap_or_default();
    for (name, field) in params["requestedSchema"]["properties"].as_object().into_iter().flatten() {
        if !field["default"].is_null() {
            content.entry(name).or_insert_with(|| field["default"].clone());
        }
    }
    json!({ "action": "accept", "content": content })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_fill_an_accepted_form_only() {
        let form = json!({ "requestedSchema": { "properties": { "a": { "default": 1 }, "b": { "default": 2 }, "c": {} } } });
        let answer = |action| complete(&form, &json!({ "action": action, "content": { "a": 5 } }));
        assert_eq!(answer("accept"), json!({ "action": "accept", "content": { "a": 5, "b": 2 } }));
        assert_eq!(answer("decline"), json!({ "action": "decline" }));
    }

    #[test]
    fn only_a_web_page_can_be_offered() {
        let offer = |url| check(&json!({ "mode": "url", "message": "", "url": url }));
        assert_eq!(offer("https://example.com/pay"), Ok(()));
        assert!(
            offer("javascript:alert(1)").is_err()
                && offer("file:///x").is_err()
                && offer("/x").is_err()
        );
    }
}
