//! Approvals and questions: the two things that a turn stops to ask.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Result, Sessions};
use crate::dsh::{Listener, Verdict};

/// A tool call that waits for approval. Its id and arguments are only in the log.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalRequest {
    /// The tool's name.
    pub tool_name: String,
    /// The call's id.
    pub call_id: Option<String>,
}

/// The answer to an [`ApprovalRequest`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApprovalOutcome {
    /// The call may run.
    Allowed,
    /// It may not.
    Rejected,
    /// Nobody answered, so it may not.
    Unavailable,
}

/// Who gets to answer. A future that gives `None` leaves the request to dsh after all.
pub enum Claim<T> {
    /// dsh's card alone.
    Pass,
    /// This future alone.
    Take(BoxFuture<'static, Option<T>>),
    /// Whichever is first.
    Race(BoxFuture<'static, Option<T>>),
}

/// One question to the user.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// Unique among those asked together.
    pub id: String,
    /// The question.
    pub question: String,
    /// A short heading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// What it is about, such as a plan to review.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The answers offered.
    #[serde(default)]
    pub options: Vec<Choice>,
    /// Whether several may be chosen.
    #[serde(default)]
    pub multi_select: bool,
}

/// An answer that a [`Question`] offers.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Choice {
    /// What an answer names it by.
    pub label: String,
    /// What it means.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// The answer to one [`Question`].
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct QuestionAnswer {
    /// The question's id.
    pub id: String,
    /// The labels chosen.
    #[serde(default)]
    pub selected: Vec<String>,
    /// Free text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom: Option<String>,
}

impl ApprovalOutcome {
    /// dsh's word for it, as the log has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed-once",
            Self::Rejected => "rejected",
            Self::Unavailable => "unavailable",
        }
    }
}

impl Sessions {
    /// Offers every approval to `handler`, with its session. `handler` must not block.
    pub async fn on_approval(
        &self,
        handler: impl Fn(&str, &ApprovalRequest) -> Claim<ApprovalOutcome> + Send + Sync + 'static,
    ) -> Result<Listener> {
        let hooking = self.link.hook("approval/request", move |event| {
            match (event.session, ApprovalRequest::deserialize(&event.data)) {
                (Some(session), Ok(request)) => {
                    verdict(handler(&session, &request), |outcome| outcome.as_str().into())
                }
                _ => Verdict::Pass,
            }
        });
        hooking.await
    }

    /// Offers every batch of questions to `handler`, with its session. `handler` must not block.
    pub async fn on_questions(
        &self,
        handler: impl Fn(&str, Vec<Question>) -> Claim<Vec<QuestionAnswer>> + Send + Sync + 'static,
    ) -> Result<Listener> {
        let hooking = self.link.hook("user-questions/request", move |event| {
            match (event.session, Vec::deserialize(&event.data["questions"])) {
                (Some(session), Ok(questions)) => {
                    verdict(handler(&session, questions), |answers| json!({"answers": answers}))
                }
                _ => Verdict::Pass,
            }
        });
        hooking.await
    }
}

fn verdict<T: 'static>(claim: Claim<T>, write: fn(T) -> Value) -> Verdict {
    let written = |answer: BoxFuture<'static, Option<T>>| answer.map(move |a| a.map(write)).boxed();
    match claim {
        Claim::Pass => Verdict::Pass,
        Claim::Take(answer) => Verdict::Take(written(answer)),
        Claim::Race(answer) => Verdict::Race(written(answer)),
    }
}
