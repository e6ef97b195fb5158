//! Consents, and the store's size.

use std::collections::HashMap;

use anyhow::Result;
use porthole_panel_api::{Consent, Kept, StoredSession};

use crate::apps::Apps;
use crate::dsh::Link;
use crate::dsh::sessions::Sessions;

pub(super) async fn kept(apps: &Apps, link: &Link) -> Result<Kept> {
    let (consents, usage) = (apps.consents().await?, apps.store_usage().await?);
    // A session is shown by its id when dsh cannot give its title.
    let known = Sessions::new(link.clone()).summaries().await.unwrap_or_default();
    let mut titles: HashMap<_, _> = known.into_iter().map(|it| (it.header.id, it.title)).collect();
    let consents = consents.into_iter();
    let sessions = usage.sessions.into_iter().map(|stored| StoredSession {
        title: titles.remove(&stored.session).flatten(),
        id: stored.session,
        calls: stored.results.unsigned_abs(),
        bytes: stored.bytes.unsigned_abs(),
        last_call: stored.last_at.unsigned_abs() * 1000,
    });
    Ok(Kept {
        consents: consents
            .map(|it| Consent { server: it.server, identity: it.identity, kind: it.kind })
            .collect(),
        bytes: usage.bytes.unsigned_abs(),
        sessions: sessions.collect(),
    })
}
