//! The Porthole host. `docs/architecture.md` says what each module must not know.

pub mod assets;
pub mod cli;
pub mod config;
pub mod control;
pub mod dsh;
pub mod observe;
pub mod plugin;
pub mod servers;
