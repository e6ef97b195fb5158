//! The port, on both loopback addresses.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

/// Below what systems give to outgoing connections, so that a kept port is still free after a restart.
const OWN_PORTS: Range<u16> = 20_000..32_000;
const ATTEMPTS: usize = 50;

/// Bound sockets that serve nothing yet.
pub(crate) struct Listeners {
    port: u16,
    sockets: Vec<TcpListener>,
}

impl Listeners {
    /// Binds `wanted`. If there is none or it is taken, binds another port.
    pub(crate) async fn bind(wanted: Option<u16>) -> anyhow::Result<Self> {
        let Some(wanted) = wanted else { return Self::bind_any().await };
        let error = match Self::bind_port(wanted).await {
            Ok(listeners) => return Ok(listeners),
            Err(error) => error,
        };
        let temporary = Self::bind_any().await?;
        tracing::error!(
            "port {wanted} is not available ({error}), so Apps use port {} for now, without what their Views had stored in the browser",
            temporary.port
        );
        Ok(temporary)
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(super) fn serve(self, router: Router) {
        for socket in self.sockets {
            // A failure here costs that connection some latency, and no more.
            let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
            tokio::spawn(axum::serve(socket, router.clone()).into_future());
        }
    }

    async fn bind_any() -> anyhow::Result<Self> {
        let mut attempt = 0;
        loop {
            let port = OWN_PORTS.start + (getrandom::u32()? as usize % OWN_PORTS.len()) as u16;
            match Self::bind_port(port).await {
                Err(_) if attempt < ATTEMPTS => attempt += 1,
                bound => {
                    return bound.map_err(|error| {
                        anyhow::anyhow!("no loopback port could be opened: {error}")
                    });
                }
            }
        }
    }

    /// Browsers try `::1` first for `*.localhost`, so another program there would get to serve the Views.
    async fn bind_port(port: u16) -> io::Result<Self> {
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let port = first.local_addr()?.port();
        let sockets = match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
            Ok(second) => vec![first, second],
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            Err(_no_ipv6) => vec![first],
        };
        Ok(Self { port, sockets })
    }
}
