//! The Porthole host. `docs/architecture.md` says what each module must not know.

pub mod api;
pub mod apps;
pub mod assets;
pub mod cli;
pub mod config;
pub mod control;
pub mod diagnose;
pub mod dsh;
pub mod host;
mod http;
pub mod observe;
pub mod plugin;
mod program;
pub mod sandbox;
mod script;
pub mod servers;
pub mod settings_api;
pub mod store;

/// An id that cannot be guessed, and so can serve as a secret.
fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
