//! Tells the user what is wrong with the config or a server.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;

use crate::config::Config;
use crate::servers::{Catalog, ServerEntry, ServerState};

/// Logs each problem as an error when it arises. Never returns while the host runs.
pub(super) async fn report(
    mut config: watch::Receiver<Arc<Config>>,
    mut catalog: watch::Receiver<Arc<Catalog>>,
) {
    let mut before = BTreeSet::new();
    loop {
        let mut now: BTreeSet<_> =
            config.borrow_and_update().problems.iter().map(ToString::to_string).collect();
        now.extend(catalog.borrow_and_update().servers.iter().flat_map(|server| problems(server)));
        now.difference(&before).for_each(|problem| tracing::error!("{problem}"));
        before = now;
        tokio::select! {
            Ok(()) = config.changed() => {}
            Ok(()) = catalog.changed() => {}
            else => return,
        }
    }
}

fn problems(server: &ServerEntry) -> impl Iterator<Item = String> {
    let state = match &server.state {
        ServerState::Failed { cause } => Some(cause.as_str()),
        ServerState::NeedsSignIn => Some("it needs you to sign in, under Settings → MCP Apps"),
        _ => None,
    };
    let problems = state.into_iter().chain(server.problems.iter().map(String::as_str));
    problems.map(|problem| format!("server {:?}: {problem}", server.config.name.as_str()))
}
