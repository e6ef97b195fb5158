//! The little that every page must know before any App is shown.

use std::sync::Arc;

use porthole_protocol::api::{Entrypoint, PageCatalog};
use tokio::sync::watch;

use super::Apps;
use super::questions::question;

impl Apps {
    pub(crate) fn page_catalog(&self) -> watch::Receiver<Arc<PageCatalog>> {
        self.0.page_catalog.subscribe()
    }

    pub(super) async fn follow_catalog(self) {
        let (mut servers, mut elicitations) =
            (self.0.servers.catalog(), self.0.servers.elicitations());
        loop {
            let questions =
                elicitations.borrow_and_update().iter().map(|asked| question(asked)).collect();
            let mut catalog = PageCatalog { questions, ..PageCatalog::default() };
            for server in &servers.borrow_and_update().servers {
                for tool in
                    server.tools.iter().filter(|tool| tool.view_uri.is_some() && !tool.disabled)
                {
                    if tool.visibility.model {
                        catalog.apps.push(tool.public_name.clone());
                    }
                    if !tool.entrypoints.is_empty() {
                        let title = tool.title.as_ref().unwrap_or(&tool.name).clone();
                        let server = server.config.name.to_string();
                        catalog.entrypoints.push(Entrypoint {
                            tool: tool.public_name.clone(),
                            title,
                            server,
                        });
                    }
                }
            }
            super::publish(&self.0.page_catalog, catalog);
            tokio::select! {
                Ok(()) = servers.changed() => {}
                Ok(()) = elicitations.changed() => {}
                else => return,
            }
        }
    }
}
