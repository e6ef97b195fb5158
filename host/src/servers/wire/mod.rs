//! The transports, and the seam that lets raw JSON pass rmcp by.
//!
//! rmcp's types drop unknown fields and refuse unknown content. So a request's parameters ride
//! beside rmcp's message in a [`Call`], the result is put there as text, and rmcp gets an empty
//! stand-in. It still numbers requests, and runs the handshake, sessions and cancellation.

mod call;
mod frame;
mod http;
mod inbound;
mod pace;
mod process;
mod seam;
mod sse;
mod stdio;
mod watchdog;

pub(super) use self::call::{Call, Params};
pub(crate) use self::frame::is_too_deep;
pub(super) use self::http::{HttpClient, install_tls_provider};
pub(super) use self::inbound::read_error;
pub(crate) use self::pace::Pace;
pub(super) use self::process::Process;
pub(super) use self::seam::Seam;
pub(super) use self::watchdog::Watchdog;

/// The request by which a stateless server is asked for notices.
pub(super) const LISTEN: &str = "subscriptions/listen";
