//! Reading and following a session's log. Neither wakes a cold session.

use std::ops::Range;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::event::FIELDS;
use super::{Event, Kind, Result, Sessions};
use crate::dsh::peer::parse;
use crate::dsh::{Filter, Listener};

/// What never changes about a session.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// The session's id.
    pub id: String,
    /// When it was made, in epoch milliseconds.
    pub created_at: u64,
    /// Its directory.
    pub cwd: Option<String>,
    /// The session that it was forked from, or whose subagent it is.
    pub parent_session: Option<String>,
    /// `subagent` for a subagent.
    pub origin: Option<String>,
    /// How many subagents deep it is.
    pub delegation_depth: Option<u64>,
    /// The preset that it started with.
    pub agent_preset: Option<String>,
}

/// What a session's agent is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentStatus {
    /// The session is only on disk.
    #[default]
    Cold,
    /// It is taking turns.
    Running,
    /// It waits for a prompt.
    #[serde(other)]
    Idle,
}

/// Part of a log, and the session's state at that same moment.
#[derive(Deserialize)]
pub struct Page<T> {
    /// The session's header.
    pub header: Header,
    /// The length of the whole log.
    pub total: u64,
    /// What the agent is doing.
    pub status: AgentStatus,
    /// The events asked for.
    pub events: Vec<T>,
}

/// Which events to read.
#[derive(Clone, Copy)]
pub enum Pick {
    /// Every one.
    All,
    /// Messages, tool calls, tool results and the ends of turns.
    Transcript,
    /// Messages alone.
    Messages,
}

/// Something that happened to a followed session.
pub enum Signal {
    /// An event was logged.
    Logged(Event),
    /// The agent started, stopped or was unloaded.
    StatusChanged,
}

const TRANSCRIPT: &[&str] =
    &["user/message", "assistant/message", "tool/call", "tool/result", "turn/end"];

impl Sessions {
    /// The events in `range`, which may reach past the end.
    pub async fn events(
        &self,
        session: &str,
        range: Range<u64>,
        pick: Pick,
    ) -> Result<Page<Event>> {
        let types = match pick {
            Pick::All => None,
            Pick::Transcript => Some(TRANSCRIPT),
            Pick::Messages => Some(&TRANSCRIPT[..2]),
        };
        let Page { header, total, status, events } =
            self.page(session, range, types, Some(FIELDS)).await?;
        // One event too deep to parse must not hide the rest.
        let events = events.iter().filter_map(|event| parse::<Value>(event).ok());
        Ok(Page {
            header,
            total,
            status,
            events: events.map(|event| Event::read(&event)).collect(),
        })
    }

    /// The events in `range`, exactly as dsh logged them.
    pub async fn raw_events(
        &self,
        session: &str,
        range: Range<u64>,
    ) -> Result<Page<Box<RawValue>>> {
        self.page(session, range, None, None).await
    }

    /// The same events without their data.
    pub async fn outlines(&self, session: &str, range: Range<u64>) -> Result<Vec<Value>> {
        self.page(session, range, None, Some(&[])).await?.events.iter().map(|e| parse(e)).collect()
    }

    /// Follows one session until the listeners are dropped. `handler` must not block.
    pub async fn follow(
        &self,
        session: &str,
        handler: impl Fn(Signal) + Send + Sync + 'static,
    ) -> Result<Vec<Listener>> {
        let handler = Arc::new(handler);
        try_join_all(["session/event", "agent/status", "agent/disposed"].map(|name| {
            let (handler, logged) = (handler.clone(), name == "session/event");
            let filter =
                Filter { session: Some(session), types: None, fields: logged.then_some(FIELDS) };
            self.link.listen(name, filter, move |event| match logged {
                true => handler(Signal::Logged(Event::read(&event.data))),
                false => handler(Signal::StatusChanged),
            })
        }))
        .await
    }

    /// Calls `handler` whenever a session appears, is unloaded, or gets a new title or model.
    pub async fn follow_listing(
        &self,
        handler: impl Fn() + Send + Sync + 'static,
    ) -> Result<Vec<Listener>> {
        let handler = Arc::new(handler);
        let types: &[&str] = &["session/title", "model/selection"];
        let sources =
            [("session/created", None), ("session/disposed", None), ("session/event", Some(types))];
        try_join_all(sources.map(|(name, types)| {
            let handler = handler.clone();
            self.link.listen(name, Filter { types, ..Filter::default() }, move |_| handler())
        }))
        .await
    }

    /// Calls `handler` whenever a workspace changes or a session is archived, until it is dropped.
    pub async fn follow_workspaces(&self, handler: impl Fn()) -> Result<()> {
        self.require("workspace").await?;
        let mut frames = self.link.stream("workspace", "follow", json!({})).skip(1);
        while let Some(frame) = frames.next().await {
            frame.map(|_| handler())?;
        }
        Ok(())
    }

    /// Calls `handler` with the session and seq whenever dsh records changed files.
    pub async fn follow_changes(
        &self,
        handler: impl Fn(String, u64) + Send + Sync + 'static,
    ) -> Result<Listener> {
        let filter = Filter { types: Some(&["workspace/changes"]), ..Filter::default() };
        let listening = self.link.listen("session/event", filter, move |event| {
            let logged = Event::read(&event.data);
            if let (Some(session), Kind::FilesChanged { .. }) = (event.session, logged.kind) {
                handler(session, logged.seq);
            }
        });
        listening.await
    }

    async fn page(
        &self,
        session: &str,
        Range { start, end }: Range<u64>,
        types: Option<&[&str]>,
        fields: Option<&[&str]>,
    ) -> Result<Page<Box<RawValue>>> {
        let params =
            json!({"session": session, "from": start, "to": end, "types": types, "fields": fields});
        parse(&self.link.request("log", &params).await?)
    }
}
