//! A View's resource: its HTML and what it declares.

use std::sync::Arc;

use base64::prelude::*;
use porthole_protocol::APP_MIME_TYPE;
use porthole_protocol::api::DisplayMode;
use porthole_protocol::csp::Domains;
use porthole_protocol::limits::MAX_DOMAINS;
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::Error;
use crate::sandbox::ViewHtml;
use crate::servers::{RequestOptions, Servers};

/// Pages of `resources/list` that are searched for a View's metadata.
const MAX_LIST_PAGES: usize = 64;
const DOMAIN_LISTS: [&str; 4] =
    ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"];

/// A resource that is fit to be a View.
#[derive(Debug)]
pub struct ViewResource {
    /// The document.
    pub html: Arc<ViewHtml>,
    /// What it declares.
    pub meta: ResourceMeta,
}

/// A resource's `_meta.ui`. A member of the wrong shape counts as absent, which never grants more.
#[derive(Debug)]
pub struct ResourceMeta(pub Value);

#[derive(Deserialize)]
struct Items {
    #[serde(alias = "resources")]
    contents: Vec<Item>,
    #[serde(rename = "nextCursor")]
    next_cursor: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item {
    uri: String,
    mime_type: Option<String>,
    text: Option<String>,
    blob: Option<String>,
    #[serde(rename = "_meta")]
    meta: Value,
    /// Some Python servers write it so.
    #[serde(rename = "meta")]
    misspelt_meta: Value,
}

impl ViewResource {
    /// Reads and checks the View at `uri`.
    pub async fn read(servers: &Servers, server: &str, uri: &str) -> Result<Self, Error> {
        let bad = |cause: String| {
            Error::BadResource(format!("the View {uri} of server {server} {cause}"))
        };
        let mut items =
            request(servers, server, "resources/read", json!({ "uri": uri })).await?.contents;
        if items.is_empty() {
            return Err(bad("has no contents".into()));
        }
        let mut item = items.swap_remove(items.iter().position(Item::is_app).unwrap_or(0));
        if !item.is_app() {
            return Err(bad(format!(
                "has the MIME type {:?}, not {APP_MIME_TYPE}",
                item.mime_type.unwrap_or_default()
            )));
        }
        let html = match (item.text.take(), item.blob.take()) {
            (Some(text), _) => text.into_bytes(),
            (_, Some(blob)) => BASE64_STANDARD
                .decode(blob)
                .map_err(|error| bad(format!("is not base64: {error}")))?,
            _ => return Err(bad("has neither text nor blob".into())),
        };
        let meta = match item.ui() {
            Some(ui) => ui,
            None => listed_ui(servers, server, uri).await.unwrap_or_default(),
        };
        if DOMAIN_LISTS
            .iter()
            .any(|list| meta["csp"][list].as_array().is_some_and(|list| list.len() > MAX_DOMAINS))
        {
            return Err(bad(format!("declares more than {MAX_DOMAINS} domains in one list")));
        }
        Ok(Self { html: Arc::new(ViewHtml::new(html.into())), meta: ResourceMeta(meta) })
    }
}

impl ResourceMeta {
    /// The declared domains, unchecked. `None` if there is no `csp`.
    pub fn domains(&self) -> Option<Domains> {
        let csp = self.0["csp"].as_object()?;
        let [connect_domains, resource_domains, frame_domains, base_uri_domains] = DOMAIN_LISTS
            .map(|name| {
                let entries = csp.get(name).and_then(Value::as_array).into_iter().flatten();
                // In brackets, what is no string can never pass for a host name, and is reported.
                entries
                    .map(|entry| entry.as_str().map_or_else(|| format!("[{entry}]"), String::from))
                    .collect()
            });
        Some(Domains { connect_domains, resource_domains, frame_domains, base_uri_domains })
    }

    /// Whether it declares, in so many words, that it needs nothing.
    pub fn is_sealed(&self) -> bool {
        DOMAIN_LISTS.iter().all(|list| self.0["csp"][list] == json!([]))
            && self.0["permissions"] == json!({})
    }

    /// Whether it asks for a permission, such as `camera`.
    pub fn wants(&self, permission: &str) -> bool {
        self.0["permissions"][permission].is_object()
    }

    /// Its name for an origin of its own, or nothing.
    pub fn domain(&self) -> &str {
        self.0["domain"].as_str().unwrap_or_default()
    }

    /// Whether to draw a border and a background.
    pub fn prefers_border(&self) -> bool {
        self.0["prefersBorder"] != false
    }

    /// The modes that it supports, if it says.
    pub fn modes(&self) -> Option<Vec<DisplayMode>> {
        Some(self.0["availableDisplayModes"].as_array()?.iter().filter_map(mode).collect())
    }

    /// The mode that it would like first.
    pub fn preferred_mode(&self) -> Option<DisplayMode> {
        mode(&self.0["preferredDisplayMode"])
    }
}

impl Item {
    fn is_app(&self) -> bool {
        let mime_type = self
            .mime_type
            .as_deref()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .replace([' ', '"'], "");
        APP_MIME_TYPE.split(';').all(|wanted| mime_type.split(';').any(|part| part == wanted))
    }

    fn ui(&self) -> Option<Value> {
        [&self.meta["ui"], &self.misspelt_meta["ui"]].into_iter().find(|ui| ui.is_object()).cloned()
    }
}

/// A server need not list its Views, or list at all.
async fn listed_ui(servers: &Servers, server: &str, uri: &str) -> Option<Value> {
    let mut params = json!({});
    for _ in 0..MAX_LIST_PAGES {
        let page = request(servers, server, "resources/list", params).await.ok()?;
        if let Some(item) = page.contents.iter().find(|item| item.uri == uri) {
            return item.ui();
        }
        params = json!({ "cursor": page.next_cursor? });
    }
    None
}

async fn request(
    servers: &Servers,
    server: &str,
    method: &str,
    params: Value,
) -> Result<Items, Error> {
    let result = servers
        .request(server, method, Some(&to_raw_value(&params)?), RequestOptions::default())
        .await?;
    serde_json::from_str(result.get()).map_err(|error| {
        Error::BadResource(format!("server {server} gave a malformed answer to {method}: {error}"))
    })
}

fn mode(name: &Value) -> Option<DisplayMode> {
    DisplayMode::from_name(name.as_str()?)
}
