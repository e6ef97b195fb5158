//! The Porthole host. `docs/architecture.md` says what each module must not know.

pub mod cli;
pub mod config;
pub mod dsh;
