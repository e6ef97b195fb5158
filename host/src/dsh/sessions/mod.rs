//! dsh's sessions, in Porthole's own types.

mod asks;
mod catalog;
mod changes;
mod event;
mod log;

pub use asks::{ApprovalOutcome, ApprovalRequest, Choice, Claim, Question, QuestionAnswer};
pub use catalog::{
    Command, ModelCatalog, Permission, Preset, Provider, SessionSummary, Subagent, Workspace,
    Workspaces,
};
pub use changes::Changes;
pub use event::{ApprovalPolicy, Ending, Event, Kind, Lane, Message, Model, Sandbox, Usage};
pub use log::{AgentStatus, Header, Page, Pick, Signal};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::content::{SOURCE_KIND, message, text};
use super::link::{LogEvents, if_present};
use super::{Arg, Link, LinkError};

type Result<T> = std::result::Result<T, LinkError>;

/// Reads and drives the sessions of the dsh at the other end of a [`Link`].
#[derive(Clone)]
pub struct Sessions {
    link: Link,
}

/// The failures of dsh's that a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// There is no such session.
    NoSession,
    /// There is no such message in the queue.
    NoQueueItem,
    /// The session is at work, or belongs to another process or to a parent agent.
    Busy,
    /// The session cannot do that yet, or any more.
    WrongState,
    /// This profile lacks the service.
    Unavailable,
    /// Anything else.
    Other,
}

/// A change to a queued message.
pub enum QueueEdit<'a> {
    /// Replace its text.
    Replace(&'a str),
    /// Take it out.
    Remove,
    /// Move it into the running turn.
    Steer,
}

/// What a slash command did.
pub struct CommandOutcome {
    /// dsh's id for this run.
    pub id: Value,
    /// Whether it succeeded.
    pub ok: bool,
    /// dsh's own account of it.
    pub result: Value,
}

impl Failure {
    /// Classifies `error`.
    pub fn of(error: &LinkError) -> Self {
        match error.code() {
            Some("session/not-found" | "SESSION_QUERY_SESSION_NOT_FOUND") => Self::NoSession,
            Some("session/queue-item-not-found") => Self::NoQueueItem,
            Some("workspace/session-active" | "session/agent-busy" | "session/writer-held") => {
                Self::Busy
            }
            Some("session/fork-unavailable" | "session/steer-unavailable") => Self::WrongState,
            _ if matches!(error, LinkError::Missing(_) | LinkError::Closed) => Self::Unavailable,
            _ => Self::Other,
        }
    }
}

impl Sessions {
    /// Costs nothing until a method is called.
    pub fn new(link: Link) -> Self {
        Self { link }
    }

    /// Creates a session in the workspace of the existing directory `cwd`, and returns its id.
    pub async fn create(&self, cwd: &str, preset: &str) -> Result<String> {
        let created = self.command("workspace", "create", json!({"path": cwd})).await?;
        let request =
            json!({"workspaceId": created["workspace"]["workspaceId"], "agentPreset": preset});
        read(self.command("session", "create", request).await?["sessionId"].take())
    }

    /// Copies a session up to `at_seq` or its last finished turn, and returns the copy's id.
    pub async fn fork(&self, session: &str, at_seq: Option<u64>) -> Result<String> {
        let mut request = json!({"sessionId": session});
        if let Some(at_seq) = at_seq {
            request["atSeq"] = at_seq.into();
        }
        read(self.command("session", "fork", request).await?["sessionId"].take())
    }

    /// Queues `text`, waking the session if it is cold.
    pub async fn prompt(&self, session: &str, request: &str, text: &str, lane: Lane) -> Result<()> {
        let request = json!({
            "sessionId": session,
            "requestId": request,
            "mode": if lane == Lane::NextStep { "steer" } else { "queue" },
            "content": [{"type": "text", "text": text}],
        });
        self.command("session", "prompt", request).await.map(drop)
    }

    /// Writes a live session's log to disk now, where dsh can be asked to.
    pub async fn flush(&self, session: &str) -> Result<()> {
        if_present(self.link.call("sessions.flush", &[Arg::Session(session.into())]).await)
            .map(drop)
    }

    /// Stops the running turn. Queued messages stay parked.
    pub async fn cancel(&self, session: &str) -> Result<()> {
        self.command("session", "cancel", json!({"sessionId": session})).await.map(drop)
    }

    /// As [`Sessions::cancel`], unless a turn has ended or a queue has changed from the seq `from`
    /// on. Returns whether the turn was stopped.
    pub async fn cancel_if_unchanged(&self, session: &str, from: u64) -> Result<bool> {
        let changes = LogEvents { session, from, types: &["turn/end", "agent/inbox/spliced"] };
        let request = [Arg::Json(json!({"sessionId": session}))];
        self.link.call_unless(changes, "sessionController.cancel", &request).await
    }

    /// Starts the parked messages, once a turn that is being cancelled has ended.
    pub async fn resume_queue(&self, session: &str) -> Result<()> {
        let woken = self.link.call_agent(session, "wakeDriver", &[Arg::json(true)]).await;
        if if_present(woken)?.is_some() {
            return Ok(());
        }
        // That method is private. A new message wakes the agent too, and can then be taken back.
        let nudge = message("user", vec![text("Go on.".into())], json!({"kind": SOURCE_KIND}));
        let id = Arg::Json(nudge["id"].clone());
        self.link.call_agent(session, "followup", &[Arg::Json(nudge)]).await?;
        self.link.call_agent(session, "inbox.remove", &[id]).await.map(drop)
    }

    /// Changes the queued message with the id `item`.
    pub async fn edit_queue(&self, session: &str, item: &str, edit: QueueEdit<'_>) -> Result<()> {
        let action = match edit {
            QueueEdit::Replace(text) => {
                json!({"kind": "edit", "content": [{"type": "text", "text": text}]})
            }
            QueueEdit::Remove => json!({"kind": "remove"}),
            QueueEdit::Steer => json!({"kind": "steer"}),
        };
        let request = json!({"sessionId": session, "itemId": item, "action": action});
        self.command("session", "updateQueue", request).await.map(drop)
    }

    /// Sets the title, and returns it as dsh stored it.
    pub async fn rename(&self, session: &str, title: &str) -> Result<String> {
        let request = json!({"sessionId": session, "title": title});
        read(self.command("session", "rename", request).await?["title"].take())
    }

    /// Archives a session.
    pub async fn archive(&self, session: &str, stop_activity: bool) -> Result<()> {
        let request = json!({"sessionId": session, "stopActivity": stop_activity});
        self.command("workspace", "archiveSession", request).await.map(drop)
    }

    /// Brings an archived session back.
    pub async fn unarchive(&self, session: &str) -> Result<()> {
        self.command("workspace", "unarchiveSession", json!({"sessionId": session})).await.map(drop)
    }

    /// Sets one session's model. The user's default stays.
    pub async fn select_model(&self, session: &str, model: &Model) -> Result<()> {
        self.link.select_model(session, json!(model)).await
    }

    /// Applies a permission preset.
    pub async fn set_permission(&self, session: &str, preset: &str) -> Result<()> {
        let args = [Arg::Session(session.into()), Arg::json(preset)];
        self.link.call("permissionPresets.set", &args).await.map(drop)
    }

    /// Sets the approval policy alone.
    pub async fn set_policy(&self, session: &str, policy: ApprovalPolicy) -> Result<()> {
        let args = [Arg::Agent(session.into()), Arg::Json(json!(policy))];
        self.link.call("approval.setPolicy", &args).await.map(drop)
    }

    /// Runs a slash command. `None` means that there is no such command.
    pub async fn run_command(&self, session: &str, line: &str) -> Result<Option<CommandOutcome>> {
        let args = json!({"agentId": session, "line": line, "submittedAttachments": []});
        let mut ran = self.link.invoke("commands", "execute", args).await?;
        Ok(ran.is_object().then(|| CommandOutcome {
            id: ran["commandId"].take(),
            ok: ran["result"]["kind"] == "success",
            result: ran["result"].take(),
        }))
    }

    /// Resolves once dsh has started all its plugins.
    pub async fn booted(&self) -> Result<()> {
        self.link.booted().await
    }

    async fn command(&self, namespace: &str, method: &str, request: Value) -> Result<Value> {
        self.invoke(namespace, method, json!({"request": request})).await
    }

    /// The gateway calls a method unknown until its service is up, and does not name the service.
    async fn invoke(&self, namespace: &str, method: &str, args: Value) -> Result<Value> {
        self.require(namespace).await?;
        self.link.invoke(namespace, method, args).await
    }

    async fn require(&self, namespace: &str) -> Result<()> {
        self.link.call(&format!("{namespace}Controller.name"), &[]).await.map(drop)
    }
}

fn read<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| LinkError::Unreadable(error.to_string()))
}
