//! The `/mcp` endpoint.
//!
//! rmcp serves every POST statelessly. The sessions of the older protocol versions are a thin layer
//! on top, kept on disk, so an `Mcp-Session-Id` outlives a restart.

mod clients;
mod gate;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
pub(super) use clients::{Client, Clients, tend_clients};
use tokio::net::TcpListener;

use super::endpoint::Announcement;
use super::{Core, ListenState};

const REBIND_INTERVAL: Duration = Duration::from_millis(500);
/// How long open connections get to finish before the next address is bound.
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// Serves at the configured address, and moves when that changes.
pub(super) async fn listen(core: Arc<Core>) {
    let mut settings = core.settings.subscribe();
    let wanted = |settings: &super::Settings| settings.http.then(|| settings.address());
    loop {
        let address = wanted(&settings.borrow_and_update());
        let moved = async { drop(settings.wait_for(|now| wanted(now) != address).await) };
        match address {
            Some(address) => serve(&core, address, moved).await,
            None => {
                set_state(&core, ListenState::Off);
                moved.await;
            }
        }
    }
}

async fn serve(core: &Arc<Core>, address: SocketAddr, moved: impl Future<Output = ()>) {
    tokio::pin!(moved);
    let listener = tokio::select! {
        listener = bind(core, address) => listener,
        () = &mut moved => return,
    };
    let _announcement = Announcement::make(&core.state, &core.settings())
        .inspect_err(|error| tracing::error!("`porthole mcp` will not find this dsh: {error}"));
    set_state(core, ListenState::Listening);
    let stop = core.stop.child_token();
    let service = routes::router(core.clone(), stop.clone());
    let service = service.into_make_service_with_connect_info::<SocketAddr>();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server =
        axum::serve(listener, service).with_graceful_shutdown(stop.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    moved.await;
    stop.cancel();
    let _ = tokio::time::timeout(DRAIN_TIME, server).await;
}

async fn bind(core: &Core, address: SocketAddr) -> TcpListener {
    loop {
        match TcpListener::bind(address).await {
            Ok(listener) => return listener,
            Err(error) => {
                let cause = format!("the control server cannot listen on {address}: {error}");
                if set_state(core, ListenState::Failed { cause: cause.clone() }) {
                    tracing::error!("{cause}; it will as soon as it can, or set control.port");
                }
                tokio::time::sleep(REBIND_INTERVAL).await;
            }
        }
    }
}

/// Returns whether that is a change.
fn set_state(core: &Core, state: ListenState) -> bool {
    core.status
        .send_if_modified(|status| std::mem::replace(&mut status.state, state) != status.state)
}
