//! Standing requests for notices: changes of one resource, and of a stateless server's lists.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::Connection;
use super::server::Server;
use super::supervisor::backoff;
use super::wire::{Call, LISTEN, Params};
use super::{Cause, RequestOptions};

/// Resources watched at one server. Over stateless HTTP each holds a stream open.
const MAX_SUBSCRIPTIONS: usize = 128;

/// Keeps a resource watched, across reconnections, until the last subscription to it is dropped.
#[must_use = "dropping a subscription ends it"]
#[derive(Debug)]
pub struct Subscription {
    _watch: Arc<Watch>,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    by_uri: Mutex<HashMap<String, Weak<Watch>>>,
    /// Keeps an unsubscribe from overtaking a later subscribe to the same resource.
    in_order: tokio::sync::Mutex<()>,
}

#[derive(Debug)]
struct Watch {
    accepted: watch::Receiver<Verdict>,
    _end: DropGuard,
}

/// The server's latest answer to a subscription.
type Verdict = Option<Result<(), Cause>>;

pub(super) async fn subscribe(server: &Arc<Server>, uri: &str) -> Result<Subscription, Cause> {
    let connection = server.connection().await?;
    if connection.seam.greeting().capabilities["resources"]["subscribe"] != true {
        return Err(Cause::Protocol("it offers no subscriptions to resources".to_owned()));
    }
    let watch = join_or_begin(server, uri)?;
    let mut accepted = watch.accepted.clone();
    let limit = server.timeout();
    let verdict = tokio::time::timeout(limit, accepted.wait_for(Option::is_some))
        .await
        .map_err(|_| Cause::Timeout(limit))?;
    verdict.ok().and_then(|verdict| verdict.clone()).unwrap_or(Err(Cause::Stopped))?;
    Ok(Subscription { _watch: watch })
}

fn join_or_begin(server: &Arc<Server>, uri: &str) -> Result<Arc<Watch>, Cause> {
    let mut by_uri = server.subscriptions.by_uri.lock();
    by_uri.retain(|_, watch| watch.strong_count() > 0);
    if let Some(watch) = by_uri.get(uri).and_then(Weak::upgrade) {
        return Ok(watch);
    }
    if by_uri.len() >= MAX_SUBSCRIPTIONS {
        return Err(Cause::Setup(format!(
            "{MAX_SUBSCRIPTIONS} of its resources are already subscribed to"
        )));
    }
    let (verdict, accepted) = watch::channel(None);
    let ended = server.stop.child_token();
    let watch = Arc::new(Watch { accepted, _end: ended.clone().drop_guard() });
    by_uri.insert(uri.to_owned(), Arc::downgrade(&watch));
    tokio::spawn(keep_subscribed(server.clone(), uri.to_owned(), verdict, ended));
    Ok(watch)
}

async fn keep_subscribed(
    server: Arc<Server>,
    uri: String,
    verdict: watch::Sender<Verdict>,
    ended: CancellationToken,
) {
    let params = Params::from_object(&json!({ "uri": uri }));
    let mut latest = None;
    let renew = async {
        let mut pauses = backoff();
        while let Some(connection) = server.next_connection().await {
            let connection = latest.insert(connection);
            let outcome = if connection.is_stateless {
                let verdict = verdict.clone();
                let on_accepted = move |_| drop(verdict.send_replace(Some(Ok(()))));
                listen(connection, json!({ "resourceSubscriptions": [uri] }), on_accepted).await
            } else {
                hold(connection, params.clone(), &verdict).await
            };
            match outcome {
                Ok(()) => pauses = backoff(),
                Err(_) if connection.seam.is_closed() => pauses = backoff(),
                Err(cause) => drop(verdict.send_replace(Some(Err(cause)))),
            }
            sleep(pauses.next().unwrap_or_default()).await;
        }
    };
    ended.run_until_cancelled(renew).await;

    if let Some(connection) = latest.filter(|connection| !connection.is_stateless) {
        let _turn = server.subscriptions.in_order.lock().await;
        let is_wanted_again = server
            .subscriptions
            .by_uri
            .lock()
            .get(&uri)
            .is_some_and(|watch| watch.strong_count() > 0);
        if !is_wanted_again {
            // If this fails, the server sends notices that nobody reads.
            let _ = connection.ask("resources/unsubscribe", params).await;
        }
    }
}

/// Subscribes within a session, and returns when that session is over.
async fn hold(
    connection: &Connection,
    params: Params,
    verdict: &watch::Sender<Verdict>,
) -> Result<(), Cause> {
    let seam = &connection.seam;
    let mut sessions = seam.sessions.subscribe();
    let turn = seam.server.subscriptions.in_order.lock().await;
    connection.ask("resources/subscribe", params).await?;
    drop(turn);
    verdict.send_replace(Some(Ok(())));
    tokio::select! {
        _ = sessions.changed() => Ok(()),
        _ = seam.closed() => Ok(()),
    }
}

/// A stateless server reports changes of its lists only while it is asked to.
pub(super) async fn listen_for_list_changes(connection: &Connection) -> Infallible {
    let capabilities = connection.seam.greeting().capabilities;
    let changing = ["tools", "resources", "prompts"]
        .into_iter()
        .filter(|list| capabilities[list]["listChanged"] == true);
    let filter: serde_json::Map<_, _> =
        changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
    if connection.is_stateless && !filter.is_empty() {
        for pause in backoff() {
            let seam = connection.seam.clone();
            // The tools may have changed while nobody listened.
            let on_accepted = move |_| seam.tools_changed.notify_one();
            if let Err(Cause::Rpc(_)) = listen(connection, filter.clone().into(), on_accepted).await
            {
                break;
            }
            sleep(pause).await;
        }
    }
    pending().await
}

/// Lasts as long as the server keeps the subscription.
async fn listen(
    connection: &Connection,
    filter: Value,
    on_accepted: impl Fn(Value) + Send + Sync + 'static,
) -> Result<(), Cause> {
    let options = RequestOptions { progress: Some(Box::new(on_accepted)), session: None };
    let params = Params::from_object(&json!({ "notifications": filter }));
    connection
        .send(Call::new(&connection.seam, LISTEN, params, Arc::new(options)), None)
        .await
        .map(drop)
}
