//! Keeps one server connected, and its entry in the catalogue true.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Link};
use super::listing::{self, Listing};
use super::server::Server;
use super::wire::{Params, Seam};
use super::{Cause, EventKind, ServerState, oauth, subscription};
use crate::config::{ServerConfig, Transport};

/// The least time between the starts of two attempts, however many requests are waiting.
const MIN_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY: Duration = Duration::from_secs(60);
/// A connection that lasted this long was sound, so the backoff starts over.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// The least time that a server gets to start, however short its timeout: `npx` may have to download it.
const MIN_CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause after listing tools or checking health, which bounds what a flood of notices can cost.
const UPKEEP_PAUSE: Duration = Duration::from_millis(100);

/// Runs until the server is stopped and its process is gone.
pub(super) async fn run(server: Arc<Server>) {
    while !server.stop.is_cancelled() {
        let (config, epoch) = server.epoch();
        if config.enabled {
            Supervisor { server: &server, config: &config, epoch: &epoch }.keep_connected().await;
        }
        epoch.cancelled().await;
    }
    server.release();
}

/// The pauses between attempts. It never runs out.
pub(super) fn backoff() -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(MIN_RETRY)
        .with_max_delay(MAX_RETRY)
        .without_max_times()
        .build()
}

struct Supervisor<'a> {
    server: &'a Arc<Server>,
    config: &'a ServerConfig,
    epoch: &'a CancellationToken,
}

impl Supervisor<'_> {
    async fn keep_connected(&self) {
        if matches!(self.config.transport, Transport::Stdio { .. }) {
            self.epoch.run_until_cancelled(self.server.shared.ramp.turn()).await;
        }
        let mut pauses = backoff();
        let mut crashes = 0;
        let mut reported = String::new();
        loop {
            let started = Instant::now();
            let seam = Seam::new(self.server.clone());
            let mut link = Link::default();
            let mut ready_at = None;
            // Boxed, so that an idle supervisor does not hold the memory of a handshake.
            let attempt = Box::pin(self.connect_and_serve(&seam, &mut link, &mut ready_at));
            let cause = self.epoch.run_until_cancelled(attempt).await.unwrap_or(Cause::Stopped);
            let cause = cause.redacted(&self.server.log.secrets);
            seam.close(cause.clone());

            if ready_at.is_some_and(|ready| ready.elapsed() >= STABLE_AFTER) {
                (pauses, crashes) = (backoff(), 0);
            }
            crashes += 1;
            let retry_at_once = ready_at.is_some() && crashes == 1;
            // The same failure again is not news, even if the server's output differs.
            let is_news = std::mem::replace(&mut reported, cause.to_string()) != reported
                || ready_at.is_some();
            if retry_at_once {
                reported.clear();
            }
            let state = is_news.then(|| {
                if retry_at_once { ServerState::Connecting } else { failed_state(&cause, &seam) }
            });
            self.report(&cause, state, ready_at.is_some());
            link.close().await;

            let pause =
                if retry_at_once { Duration::ZERO } else { pauses.next().unwrap_or(MAX_RETRY) };
            // Without tokens, trying again by itself is of no use.
            let is_hopeless =
                matches!(cause, Cause::NeedsSignIn) && !oauth::is_signed_in(self.server);
            let wait = async {
                tokio::select! {
                    () = sleep(pause), if !is_hopeless => {}
                    () = self.server.wanted.notified() => {}
                }
                sleep_until(started + MIN_RETRY).await;
            };
            if self.epoch.run_until_cancelled(wait).await.is_none() {
                return;
            }
        }
    }

    /// Returns why the connection could not be made, or why it ended.
    async fn connect_and_serve(
        &self,
        seam: &Arc<Seam>,
        link: &mut Link,
        ready_at: &mut Option<Instant>,
    ) -> Cause {
        let limit = self.server.timeout().max(MIN_CONNECT_TIMEOUT);
        let connect = async {
            let connection = Box::pin(link.connect(seam, self.config)).await?;
            let listing = listing::list_tools(&connection, limit).await?;
            Ok((connection, listing))
        };
        let (connection, listing) = match tokio::time::timeout(limit, connect).await {
            Ok(Ok(connected)) => connected,
            Ok(Err(cause)) => return cause,
            Err(_) => return Cause::ConnectTimeout(limit),
        };
        *ready_at = Some(Instant::now());
        self.announce(&connection, listing);
        tokio::select! {
            cause = seam.closed() => cause,
            cause = self.check_health(&connection) => cause,
            never = self.follow_tools(&connection) => match never {},
            never = self.follow_refusals(seam) => match never {},
            never = subscription::listen_for_list_changes(&connection) => match never {},
        }
    }

    fn announce(&self, connection: &Arc<Connection>, listing: Listing) {
        let greeting = connection.seam.greeting();
        self.server.update(self.epoch, |status| {
            status.connection = Some(connection.clone());
            let entry = status.entry_mut();
            entry.state = ServerState::Ready;
            entry.generation += 1;
            entry.capabilities = greeting.capabilities;
            entry.instructions = greeting.instructions;
            listing.apply(entry);
        });
        self.server.emit(EventKind::Connected);
    }

    fn report(&self, cause: &Cause, new_state: Option<ServerState>, was_ready: bool) {
        if self.epoch.is_cancelled() {
            return;
        }
        self.server.log.write(&format!("porthole: {cause}"));
        self.server.update(self.epoch, |status| {
            status.connection = None;
            if let Some(state) = new_state {
                tracing::warn!("{}", self.server.error(cause.clone()));
                status.entry_mut().state = state;
            }
            if !was_ready {
                status.fail(cause.clone());
            }
        });
    }

    /// Lists the tools again when the server says they changed, or rmcp has replaced an expired session.
    async fn follow_tools(&self, connection: &Arc<Connection>) -> Infallible {
        let mut sessions = connection.seam.sessions.subscribe();
        let mut pauses = backoff();
        let mut is_new_session = false;
        loop {
            tokio::select! {
                biased;
                _ = sessions.changed() => is_new_session = true,
                () = connection.seam.tools_changed.notified() => {}
            }
            match listing::list_tools(connection, self.server.timeout()).await {
                Ok(listing) if std::mem::take(&mut is_new_session) => {
                    self.announce(connection, listing)
                }
                Ok(listing) if listing.is_shown_by(&self.server.entry()) => {}
                Ok(listing) => {
                    self.server.update(self.epoch, |status| listing.apply(status.entry_mut()));
                    self.server.emit(EventKind::ToolsChanged);
                }
                Err(cause) => {
                    self.server
                        .log
                        .write(&format!("porthole: cannot list the tools again: {cause}"));
                    sleep(pauses.next().unwrap_or(MAX_RETRY)).await;
                    connection.seam.tools_changed.notify_one();
                    continue;
                }
            }
            pauses = backoff();
            sleep(UPKEEP_PAUSE).await;
        }
    }

    /// After an HTTP exchange fails, tells one failed request from a server or session that is gone.
    async fn check_health(&self, connection: &Connection) -> Cause {
        let method = if connection.is_stateless { "server/discover" } else { "ping" };
        loop {
            connection.seam.doubted.notified().await;
            if let Err(cause @ Cause::Http(_)) =
                connection.ask(method, Params::from_object(&json!({}))).await
            {
                return cause;
            }
            sleep(UPKEEP_PAUSE).await;
        }
    }

    /// Offers a sign-in when a request is refused. The connection stays, since other tools may need less.
    async fn follow_refusals(&self, seam: &Seam) -> Infallible {
        loop {
            seam.refused.notified().await;
            if self.server.entry().state != ServerState::NeedsSignIn {
                self.server.update(self.epoch, |status| {
                    status.entry_mut().state = ServerState::NeedsSignIn
                });
            }
        }
    }
}

/// The server's own output is for the user alone: it is not part of the errors that the model and Views get.
fn failed_state(cause: &Cause, seam: &Seam) -> ServerState {
    match (cause, seam.last_output()) {
        (Cause::NeedsSignIn, _) => ServerState::NeedsSignIn,
        (_, Some(output)) => {
            ServerState::Failed { cause: format!("{cause}; its last output: {output}") }
        }
        (_, None) => ServerState::Failed { cause: cause.to_string() },
    }
}
