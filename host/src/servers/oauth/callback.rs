//! The loopback page to which a provider sends the user back.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::extract::{Query, RawQuery};
use axum::http::{StatusCode, header};
use axum::routing::get;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::servers::Cause;

/// Callback ports lie below those that systems hand out to outgoing connections.
const FIRST_PORT: u16 = 10_000;
const PORTS: u16 = 10_000;

pub(super) struct Callback {
    listener: TcpListener,
    port: u16,
}

/// The user's return, whose browser waits for [`Arrival::reply`].
pub(super) struct Arrival {
    query: String,
    refusal: Option<String>,
    page: oneshot::Sender<(StatusCode, String)>,
}

impl Callback {
    /// Listens on the server's own port, which can be registered with a provider or forwarded. If that is taken, on any.
    pub(super) async fn bind(identity: &str) -> Result<Self, Cause> {
        let offset =
            identity.get(..4).and_then(|digits| u16::from_str_radix(digits, 16).ok()).unwrap_or(0)
                % PORTS;
        // A sign-in that was just abandoned gets the chance to let go of the port.
        tokio::task::yield_now().await;
        let addresses =
            [FIRST_PORT + offset, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let unusable =
            |error| Cause::Setup(format!("cannot listen for the end of the sign-in: {error}"));
        let listener = TcpListener::bind(&addresses[..]).await.map_err(unusable)?;
        Ok(Self { port: listener.local_addr().map_err(unusable)?.port(), listener })
    }

    pub(super) fn uri(&self) -> String {
        format!("http://127.0.0.1:{}/callback", self.port)
    }

    /// Waits for the request that carries `state`. Any page can reach this port, so others change nothing.
    pub(super) async fn wait(self, state: String) -> Option<Arrival> {
        let (arrivals, mut arrived) = mpsc::channel(1);
        let handle = move |RawQuery(query): RawQuery,
                           Query(fields): Query<HashMap<String, String>>| async move {
            let (page, replied) = oneshot::channel();
            let is_ours = fields
                .get("state")
                .is_some_and(|given| given.as_bytes().ct_eq(state.as_bytes()).into());
            let refusal = fields
                .get("error")
                .map(|code| fields.get("error_description").unwrap_or(code).clone());
            let arrival = Arrival { query: query.unwrap_or_default(), refusal, page };
            // Dropping an arrival, here or in a closed channel, gives the page below.
            if is_ours {
                drop(arrivals.try_send(arrival))
            } else {
                drop(arrival)
            }
            let stale = (
                StatusCode::BAD_REQUEST,
                "This sign-in is not the current one. Start again in Porthole.".to_owned(),
            );
            let (status, text) = replied.await.unwrap_or(stale);
            (
                status,
                [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::CONNECTION, "close")],
                text,
            )
        };
        let router = Router::new().route("/callback", get(handle));
        let (_stop_on_drop, stopped) = oneshot::channel::<()>();
        tokio::spawn(
            axum::serve(self.listener, router)
                .with_graceful_shutdown(async { drop(stopped.await) })
                .into_future(),
        );
        arrived.recv().await
    }
}

impl Arrival {
    /// The address that the provider sent the user to, unless it says that the sign-in was refused.
    pub(super) fn url(&self) -> Result<String, Cause> {
        match &self.refusal {
            Some(reason) => {
                Err(Cause::Setup(format!("signing in failed: the provider refused: {reason}")))
            }
            None => Ok(format!("http://127.0.0.1/callback?{}", self.query)),
        }
    }

    /// Shows the outcome as plain text.
    pub(super) fn reply(self, server: &str, outcome: Result<(), Cause>) {
        // The user may have closed the tab already.
        let _ = self.page.send(match outcome {
            Ok(()) => (
                StatusCode::OK,
                format!("Porthole is signed in to {server}. You can close this tab."),
            ),
            Err(cause) => {
                (StatusCode::BAD_REQUEST, format!("Porthole is not signed in to {server}: {cause}"))
            }
        });
    }
}
