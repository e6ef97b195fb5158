//! The operations behind the settings pages and the page of `porthole open`.
//!
//! They extend the API, which only a page with a token reaches: no View, and no control client.

mod edits;
mod import;
mod kept;
mod listing;
mod service;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use porthole_panel_api::{Request, SERVERS_CHANGED, SERVICE_CHANGED};
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use self::service::Service;
pub use self::transcript::Transcript;
use crate::api::Extension;
use crate::config::{Settings, StateDir};
use crate::control::Control;
use crate::dsh::Link;
use crate::host::Host;
use crate::store::Deletion;

const PREFIX: &str = "settings/";
/// The least time between two announcements from one source. Each makes an open page ask again.
const ANNOUNCE_EVERY: Duration = Duration::from_millis(100);

struct SettingsApi {
    host: Host,
    place: Place,
}

enum Place {
    Dsh(Link, Service),
    Standalone(Arc<Transcript>),
}

/// Lets a logged-in dsh page see and change everything.
pub fn offer_in_dsh(host: &Host, state: &StateDir, link: Link, control: Control) {
    announce(host, control.status(), SERVICE_CHANGED);
    announce(host, host.settings.subscribe(), SERVICE_CHANGED);
    let service = Service::new(host.settings.clone(), state, link.clone(), control);
    offer(host, Place::Dsh(link, service));
}

/// Lets a page see, restart and sign in to the servers, but change no setting.
pub fn offer_standalone(host: &Host, transcript: Arc<Transcript>) {
    offer(host, Place::Standalone(transcript));
}

fn offer(host: &Host, place: Place) {
    announce(host, host.servers.catalog(), SERVERS_CHANGED);
    announce(host, host.settings.subscribe(), SERVERS_CHANGED);
    host.api.extend(Arc::new(SettingsApi { host: host.clone(), place }));
}

fn announce<T: Send + Sync + 'static>(
    host: &Host,
    mut changes: watch::Receiver<T>,
    topic: &'static str,
) {
    let api = host.api.clone();
    tokio::spawn(async move {
        while changes.changed().await.is_ok() {
            api.push(topic, json!({}));
            tokio::time::sleep(ANNOUNCE_EVERY).await;
        }
    });
}

#[async_trait]
impl Extension for SettingsApi {
    fn prefix(&self) -> &'static str {
        PREFIX
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, String> {
        let request = json!({ "method": method.strip_prefix(PREFIX), "params": params });
        let request = serde_json::from_value(request).map_err(|error| error.to_string())?;
        self.run(request).await.map_err(|error| format!("{error:#}"))
    }
}

impl SettingsApi {
    async fn run(&self, request: Request) -> Result<Value> {
        let host = &self.host;
        Ok(match request {
            Request::Servers {} => json!(listing::servers(host)),
            Request::ServerDetails { name } => json!(listing::details(host, &name).await),
            Request::SignIn { name } => json!(host.servers.sign_in(&name).await?),
            Request::SignOut { name } => json!(host.servers.sign_out(&name).await?),
            Request::Restart { name } => {
                host.servers.restart(&name);
                Value::Null
            }
            request => match (&self.place, request) {
                (Place::Dsh(link, service), request) => {
                    self.run_in_dsh(link, service, request).await?
                }
                (Place::Standalone(transcript), Request::Heard { session }) => {
                    json!(transcript.heard(&host.apps, &session).await)
                }
                (Place::Standalone(_), _) => bail!("settings can be changed only in dsh"),
            },
        })
    }

    async fn run_in_dsh(&self, link: &Link, service: &Service, request: Request) -> Result<Value> {
        let (host, settings) = (&self.host, &self.host.settings);
        let (topic, mut answer) = (request.topic(), Value::Null);
        match request {
            Request::Kept {} => return Ok(json!(kept::kept(&host.apps, link).await?)),
            Request::Service {} => return Ok(json!(service.describe().await?)),
            Request::Models {} => return Ok(json!(service.models().await?)),
            Request::Snippets { token } => return Ok(json!(service.snippets(&token))),
            Request::PreviewImport { source } => {
                return Ok(json!(import::preview(settings, link, source).await?));
            }
            Request::SaveServer { previous, entry } => {
                edits::save(settings, previous, entry).await?
            }
            Request::SetServerField { name, field, value } => {
                edits::set_field(settings, name, field, value).await?;
            }
            Request::RemoveServer { name } => edits::remove(settings, &host.servers, name).await?,
            Request::Import { source, names } => import::add(settings, link, source, names).await?,
            Request::RevokeConsent { consent } => {
                host.apps.revoke_consent(&consent.identity, &consent.kind).await?;
            }
            Request::DeleteSession { session } => {
                host.apps.delete_stored(Deletion::Session(session)).await?;
            }
            Request::DeleteOlder { days } => {
                host.apps.delete_stored(Deletion::OlderThanDays(days)).await?;
            }
            Request::SetService { name, value } => service.set(name, value).await?,
            Request::ImportService {} => service.import().await?,
            Request::CreateToken { name } => answer = service.tokens.create(&name)?.into(),
            Request::RevokeToken { id } => service.tokens.revoke(&id)?,
            _ => bail!("that operation belongs to porthole open"),
        }
        host.api.push(topic, json!({}));
        Ok(answer)
    }
}

/// Changes the settings file, off the thread that serves Views.
async fn update(
    settings: &Settings,
    change: impl FnOnce(&mut Map<String, Value>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let settings = settings.clone();
    let change = |saved: &mut _| change(saved).map_err(|error| error.to_string());
    Ok(tokio::task::spawn_blocking(move || settings.update(change)).await??)
}
