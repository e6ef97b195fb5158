//! The rules of MCP Apps and the types of Porthole's API.
//!
//! This crate does no I/O and builds both natively and for wasm, so the host and the page share it.

pub mod api;
pub mod csp;
pub mod height;
pub mod lifecycle;
pub mod limits;
pub mod methods;
pub mod partial_json;
pub mod visibility;

/// The MIME type of a View's HTML.
pub const APP_MIME_TYPE: &str = "text/html;profile=mcp-app";

/// The key of MCP Apps under `capabilities.extensions`.
pub const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// The version of the MCP Apps specification that Porthole speaks.
pub const APPS_VERSION: &str = "2026-01-26";

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        cases: 1024,
        ..Default::default()
    }
}
