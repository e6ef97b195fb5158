//! What happens in dsh's chats and matters to Apps: steps, the user's input, approvals and forks.

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::content::{SOURCE_KIND, message};
use super::{Event, Filter, Link, LinkError, Listener};
use crate::apps::{Apps, Block, ModelContext};

/// Work on the store. It is done in dsh's order, so a step is never given context again that the
/// step before it has logged.
enum Job {
    Read(String, oneshot::Sender<Vec<ModelContext>>),
    Delivered(Vec<i64>),
    Created(String),
}

#[derive(Deserialize)]
struct Step {
    session: String,
}

/// Starts to listen, and returns the work that goes on while the host runs.
pub(super) async fn follow(
    link: &Link,
    apps: &Apps,
) -> Result<impl Future<Output = ()> + use<>, LinkError> {
    let (jobs, queue) = mpsc::unbounded_channel();
    serve_context(link, jobs.clone());
    let listeners = tokio::try_join!(
        listen_to_log(link, apps.clone(), jobs.clone()),
        link.listen("agent/created", Filter::default(), move |Event { session, data }| {
            // A fork that is merely resumed has its own state by now.
            if let Some(session) = session.filter(|_| data["source"] != "resume") {
                let _ = jobs.send(Job::Created(session));
            }
        }),
    )?;
    let (link, apps) = (link.clone(), apps.clone());
    Ok(async move {
        let _listeners = listeners;
        tokio::join!(work(&link, &apps, queue), announce_context(&link, &apps));
    })
}

fn serve_context(link: &Link, jobs: mpsc::UnboundedSender<Job>) {
    let own_link = link.clone();
    link.peer.serve("context", move |Step { session }, items| {
        let (sender, contexts) = oneshot::channel();
        let _ = jobs.send(Job::Read(session, sender));
        let link = own_link.clone();
        async move {
            let contexts = contexts.await.unwrap_or_default();
            let mut blocks = contexts.iter().flat_map(|context| &context.content);
            // Storing images is dsh's own work, and may take longer than a hook's time.
            if blocks.any(|block| matches!(block, Block::Image { .. })) {
                items.send("images");
            }
            Ok(context_message(&link, contexts).await)
        }
    });
}

/// The ids ride in the message's source, and come back to us once dsh has logged it.
async fn context_message(link: &Link, contexts: Vec<ModelContext>) -> Option<Value> {
    let ids: Vec<i64> = contexts.iter().map(|context| context.id).collect();
    let blocks = contexts.into_iter().flat_map(|context| context.content).collect();
    let content = link.content(blocks).await;
    let source = json!({ "kind": SOURCE_KIND, "contexts": ids });
    (!content.is_empty()).then(|| message("user", content, source))
}

async fn listen_to_log(
    link: &Link,
    apps: Apps,
    jobs: mpsc::UnboundedSender<Job>,
) -> Result<Listener, LinkError> {
    let filter = Filter {
        types: Some(&["user/message", "approval/asked", "turn/end"]),
        fields: Some(&["source", "toolName"]),
        ..Filter::default()
    };
    let handler = move |Event { session, data: event }| {
        let (session, data) = (session.unwrap_or_default(), &event["data"]);
        match (event["type"].as_str(), data["source"]["kind"].as_str(), data["toolName"].as_str()) {
            (Some("turn/end"), ..) => apps.turn_ended(&session),
            (Some("approval/asked"), _, Some(tool)) if tool.starts_with("mcp__") => {
                apps.note_guarded(tool);
            }
            (Some("user/message"), Some("user"), _) => apps.note_user_input(&session),
            (Some("user/message"), Some(SOURCE_KIND), _) => {
                if let Ok(ids) = Vec::deserialize(&data["source"]["contexts"]) {
                    let _ = jobs.send(Job::Delivered(ids));
                }
            }
            _ => {}
        }
    };
    link.listen("session/event", filter, handler).await
}

async fn work(link: &Link, apps: &Apps, mut queue: mpsc::UnboundedReceiver<Job>) {
    while let Some(job) = queue.recv().await {
        match job {
            Job::Read(session, answer) => drop(answer.send(apps.pending_context(&session).await)),
            Job::Delivered(ids) => apps.context_delivered(ids).await,
            Job::Created(session) => {
                let header = link.call_agent(&session, "session.header", &[]).await;
                // A subagent has a parent too, but is seeded only if it has the parent's history.
                if let Ok(header) = header
                    && header["isSeeded"] == true
                    && let Some(parent) = header["parentSession"].as_str()
                {
                    apps.session_forked(parent, &session).await;
                }
            }
        }
    }
}

/// dsh asks for context only at the steps of these sessions.
async fn announce_context(link: &Link, apps: &Apps) {
    let mut sessions = apps.sessions_with_context();
    sessions.mark_changed();
    while sessions.changed().await.is_ok() {
        let sessions = sessions.borrow_and_update().clone();
        link.peer.notify("sessionsWithContext", &json!({ "sessions": sessions }));
    }
}
