//! Tells the user what is wrong with the config or a server.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::sync::watch;

use crate::config::{Config, ServerConfig};
use crate::servers::{Catalog, ServerState};

/// Logs each problem as an error when it arises. Never returns while the host runs.
pub(super) async fn report(
    mut config: watch::Receiver<Arc<Config>>,
    mut catalog: watch::Receiver<Arc<Catalog>>,
) {
    let mut known = Known::default();
    loop {
        let problems = known.update(&config.borrow_and_update(), &catalog.borrow_and_update());
        problems.iter().for_each(|problem| tracing::error!("{problem}"));
        tokio::select! {
            Ok(()) = config.changed() => {}
            Ok(()) = catalog.changed() => {}
            else => return,
        }
    }
}

#[derive(Default)]
struct Known {
    problems: BTreeSet<String>,
    /// The first cause of each outage. Its retries say nothing new, though their words may differ.
    outages: HashMap<String, (Arc<ServerConfig>, String)>,
}

impl Known {
    /// Returns the problems that are new.
    fn update(&mut self, config: &Config, catalog: &Catalog) -> Vec<String> {
        let mut problems: BTreeSet<_> = config.problems.iter().map(ToString::to_string).collect();
        let mut outages = std::mem::take(&mut self.outages);
        for server in &catalog.servers {
            let name = server.config.name.as_str();
            let earlier = outages.remove(name).filter(|(config, _)| *config == server.config);
            let earlier = earlier.map(|(_, cause)| cause);
            let outage = match &server.state {
                ServerState::Failed { cause } => earlier.or_else(|| Some(cause.clone())),
                ServerState::Connecting => earlier,
                ServerState::NeedsSignIn => Some("sign in under Settings → MCP Apps".to_owned()),
                ServerState::Ready | ServerState::Disabled => None,
            };
            let own = outage.iter().chain(&server.problems);
            problems.extend(own.map(|problem| format!("server {name:?}: {problem}")));
            let outage = outage.map(|cause| (name.to_owned(), (server.config.clone(), cause)));
            self.outages.extend(outage);
        }
        let new = problems.difference(&self.problems).cloned().collect();
        self.problems = problems;
        new
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::servers::ServerEntry;

    #[test]
    fn an_outage_is_reported_once_until_the_server_recovers_or_is_changed() {
        let failed = |cause: &str| ServerState::Failed { cause: cause.into() };
        let mut known = Known::default();
        for (command, state, expected) in [
            ("a", failed("pid 1 exited"), Some("server \"s\": pid 1 exited")),
            ("a", ServerState::Connecting, None),
            ("a", failed("pid 2 exited"), None),
            ("b", failed("pid 3 exited"), Some("server \"s\": pid 3 exited")),
            ("b", ServerState::Ready, None),
            ("b", failed("pid 4 exited"), Some("server \"s\": pid 4 exited")),
        ] {
            let row = json!({ "servers": [{ "serverName": "s", "command": command }] });
            let config = Config::from_row(&row);
            let mut server = ServerEntry::new(config.servers[0].clone());
            server.state = state;
            let catalog = Catalog::new(vec![Arc::new(server)]);
            assert_eq!(known.update(&config, &catalog), expected.as_slice());
        }
    }
}
