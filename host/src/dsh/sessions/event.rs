//! The events of a session's log.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The fields of an event's `data` that [`Event::read`] looks at. The others stay in dsh.
pub(super) const FIELDS: &[&str] = &[
    "agentPreset",
    "arguments",
    "callId",
    "content",
    "contextWindow",
    "header",
    "id",
    "inserted",
    "message",
    "mode",
    "model",
    "name",
    "outcome",
    "policy",
    "preset",
    "provider",
    "reason",
    "reasoningEffort",
    "removedCount",
    "source",
    "start",
    "subCallId",
    "target",
    "title",
    "toolName",
    "turn",
    "usage",
];

/// One event of a session's log.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Its index in the log.
    pub seq: u64,
    /// When it happened, in epoch milliseconds.
    pub time: u64,
    /// What happened.
    pub kind: Kind,
}

/// What an [`Event`] says.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum Kind {
    TurnStarted {
        turn: u64,
    },
    TurnEnded(Ending),
    StepStarted,
    StepEnded,
    /// Messages entered or left a queue. Those that leave and are not `discarded` join the turn.
    QueueSpliced {
        lane: Lane,
        start: usize,
        removed: usize,
        inserted: Vec<Message>,
        discarded: bool,
    },
    /// A message from a person, a client or a plugin. dsh's own context is [`Kind::Other`].
    User {
        text: String,
    },
    Assistant {
        text: String,
        usage: Option<Usage>,
    },
    /// By the model, or by its program in code mode.
    ToolCalled {
        call_id: String,
        name: String,
        arguments: String,
    },
    ToolReturned {
        text: String,
    },
    ModelSelected(Model),
    ModelUsed(Model),
    ContextWindow(u64),
    PresetSelected(String),
    Titled(String),
    ApprovalAsked {
        id: String,
        tool: String,
        call_id: Option<String>,
        reason: Option<String>,
    },
    ApprovalDecided {
        id: String,
        outcome: String,
    },
    PolicySet(ApprovalPolicy),
    SandboxSet(Sandbox),
    /// A permission preset was chosen. Under a `reviewed` one, a model vets each call.
    PermissionSet {
        reviewed: bool,
    },
    FilesChanged {
        turn: u64,
    },
    /// The session was loaded from disk, or forked, at this point.
    Reopened,
    Other,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    /// dsh's word for it, such as `completed`, `aborted`, `blocked` or `error`.
    pub reason: String,
    /// The failure's code and message, if it failed.
    pub error: Option<String>,
}

/// One of a session's two queues.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    /// Each message gets a turn of its own.
    NextTurn,
    /// The messages join the running turn.
    NextStep,
}

/// A queued message.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// dsh's id for it.
    pub id: String,
    /// The request id of a prompt. Messages from dsh itself and from plugins have none.
    pub request: Option<String>,
    /// Its text.
    pub text: String,
}

/// A choice of model.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    /// The provider's id.
    pub provider: String,
    /// The model's id.
    pub model: String,
    /// The effort, if one was chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
}

/// The tokens of one model request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Tokens read.
    pub input_tokens: u64,
    /// Tokens written.
    pub output_tokens: u64,
    /// All tokens, cached ones included.
    pub total_tokens: u64,
}

/// Whether a session may ask for approval, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalPolicy {
    /// Whatever needs approval is refused.
    Never,
    /// Someone is asked.
    Ask,
}

/// What a session's commands may write to, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    /// Nothing.
    ReadOnly,
    /// The session's directory.
    WorkspaceWrite,
    /// Anything.
    DangerFullAccess,
}

impl Event {
    /// Reads a log event. One of an unknown type or shape is [`Kind::Other`].
    pub(super) fn read(event: &Value) -> Self {
        let kind = event["type"].as_str().and_then(|name| read_kind(name, &event["data"]));
        Self {
            seq: event["seq"].as_u64().unwrap_or(0),
            time: event["time"].as_u64().unwrap_or(0),
            kind: kind.unwrap_or(Kind::Other),
        }
    }
}

fn read_kind(name: &str, data: &Value) -> Option<Kind> {
    let text = |field: &str| data[field].as_str().map(str::to_owned);
    Some(match name {
        "turn/start" => Kind::TurnStarted { turn: data["turn"].as_u64()? },
        "turn/end" => Kind::TurnEnded(read_ending(&data["reason"])),
        "step/start" => Kind::StepStarted,
        "step/end" => Kind::StepEnded,
        "agent/inbox/spliced" => Kind::QueueSpliced {
            lane: if data["target"] == "next-step" { Lane::NextStep } else { Lane::NextTurn },
            start: data["start"].as_u64()? as usize,
            removed: data["removedCount"].as_u64().unwrap_or(0) as usize,
            inserted: data["inserted"].as_array()?.iter().map(read_message).collect(),
            discarded: data["outcome"] == "canceled",
        },
        "user/message" => {
            let source = data["source"]["kind"].as_str()?;
            let spoken = source == "user" || source.starts_with("plugin:");
            spoken.then(|| Kind::User { text: text_of(&data["content"]) })?
        }
        "assistant/message" => Kind::Assistant {
            text: text_of(&data["message"]["content"]),
            usage: read_usage(&data["usage"]),
        },
        "tool/call" => Kind::ToolCalled {
            call_id: text("callId")?,
            name: text("name")?,
            arguments: text("arguments")?,
        },
        "tool/ptc-dispatch-start" => Kind::ToolCalled {
            call_id: text("subCallId")?,
            name: text("name")?,
            arguments: data["arguments"].to_string(),
        },
        "tool/result" => Kind::ToolReturned { text: text_of(&data["message"]["content"]) },
        "model/selection" => Kind::ModelSelected(Model::deserialize(data).ok()?),
        "request/header" => Kind::ModelUsed(Model::deserialize(&data["header"]["config"]).ok()?),
        "request/context" => Kind::ContextWindow(data["contextWindow"].as_u64()?),
        "agent-preset/selected" => Kind::PresetSelected(text("agentPreset")?),
        "session/title" => Kind::Titled(text("title")?),
        "approval/asked" => Kind::ApprovalAsked {
            id: text("id")?,
            tool: text("toolName")?,
            call_id: text("callId"),
            reason: text("reason"),
        },
        "approval/decided" => Kind::ApprovalDecided { id: text("id")?, outcome: text("outcome")? },
        "approval/policy" => Kind::PolicySet(Deserialize::deserialize(&data["policy"]).ok()?),
        // A mode that we do not know counts as the widest.
        "sandbox/mode" => Kind::SandboxSet(
            Deserialize::deserialize(&data["mode"]).unwrap_or(Sandbox::DangerFullAccess),
        ),
        "permission/preset" => Kind::PermissionSet { reviewed: data["preset"] == "auto" },
        "workspace/changes" => Kind::FilesChanged { turn: data["turn"].as_u64()? },
        "session/end-seed" => Kind::Reopened,
        _ => return None,
    })
}

fn read_ending(reason: &Value) -> Ending {
    let error = &reason["error"];
    Ending {
        reason: reason["kind"].as_str().unwrap_or("unknown").into(),
        error: error["message"].as_str().map(|message| match error["code"].as_str() {
            Some(code) => format!("{code}: {message}"),
            None => message.into(),
        }),
    }
}

fn read_message(message: &Value) -> Message {
    let source = &message["source"];
    Message {
        id: message["id"].as_str().unwrap_or_default().into(),
        request: source["rpcId"].as_str().filter(|_| source["kind"] == "user").map(Into::into),
        text: text_of(&message["content"]),
    }
}

fn read_usage(usage: &Value) -> Option<Usage> {
    let (input_tokens, output_tokens) =
        (usage["inputTokens"].as_u64()?, usage["outputTokens"].as_u64()?);
    let total_tokens = usage["totalTokens"].as_u64().unwrap_or(input_tokens + output_tokens);
    Some(Usage { input_tokens, output_tokens, total_tokens })
}

fn text_of(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().filter(|block| block["type"] == "text");
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}
