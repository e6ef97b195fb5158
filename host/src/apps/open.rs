//! Opens a View: settles its policy and permissions, and binds a handle to its call.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use porthole_protocol::api::{Answer, ConsentKind, Ended, Opened, Opening, Prompt};
use porthole_protocol::csp::{Document, Policy, Refusal, Source, Strictness};
use porthole_protocol::limits::MAX_VIEW_STATE_BYTES;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use url::Url;

use super::locate::{Located, PageCall};
use super::view::Activity;
use super::{Apps, Error, Page, ResourceMeta, View};
use crate::config::{Config, CspMode, DEFAULT_CONTROL_PORT, Transport};

const DEVICES: [ConsentKind; 3] =
    [ConsentKind::Camera, ConsentKind::Microphone, ConsentKind::Geolocation];

/// The parameters of `view/open`.
#[derive(Default, Deserialize)]
pub(crate) struct OpenView {
    call: PageCall,
    /// What the user has answered for this View so far.
    #[serde(default)]
    answers: Vec<(ConsentKind, Answer)>,
    /// Read the HTML from the server again.
    #[serde(default)]
    fresh: bool,
}

impl OpenView {
    /// As a page would first ask.
    pub(super) fn in_session(session: String) -> Self {
        let mut open = Self::default();
        open.call.session = session;
        open
    }
}

/// What comes of a call's resource and the user's answers so far.
pub(super) enum Admission {
    Ask(Prompt),
    /// The View is not open yet, and has none of what it saved earlier.
    Granted(Box<View>, Box<Opened>),
}

impl Apps {
    pub(crate) async fn open_view(&self, page: &Page, open: OpenView) -> Result<Opening, Error> {
        let located = self.locate(&open.call).await?;
        if open.fresh {
            self.0
                .resources
                .forget(|server, uri| server == located.server && uri == located.view_uri);
        }
        let (view, mut opened) = match self.admit(page, located, open).await? {
            Admission::Ask(prompt) => return Ok(Opening::Ask(prompt)),
            Admission::Granted(view, opened) => (view, opened),
        };
        opened.state = self.saved_state(&view).await?;
        opened.context = self.shown_context(&view).await?;
        opened.ended = view.call.ended().filter(Ended::is_small);
        self.add_view(*view);
        Ok(Opening::Opened(opened))
    }

    pub(super) async fn admit(
        &self,
        page: &Page,
        Located { call, server, tool, view_uri }: Located,
        open: OpenView,
    ) -> Result<Admission, Error> {
        let (resource, identity) = self.resource(&server, &view_uri).await?;
        let meta = &resource.meta;
        let config = self.0.settings.current();
        let server_config = config.server(&server).filter(|server| server.identity() == identity);
        let known_tool = self
            .0
            .servers
            .catalog()
            .borrow()
            .server(&server)
            .and_then(|entry| entry.tool(&tool).cloned());
        let title = known_tool.as_ref().and_then(|known| known.title.clone()).unwrap_or(tool);

        let strictness = match server_config.map(|server| server.csp) {
            _ if meta.is_sealed() => Strictness::Sealed,
            Some(CspMode::Default) if !open.call.literal => Strictness::Default,
            // A server that is gone may have been set to the literal policy.
            _ => Strictness::Literal,
        };
        let reserved = self.reserved_ports(page, &config, &server);
        let policy_with = |private: bool| {
            Policy::new(meta.domains().as_ref(), strictness, |source| match source {
                _ if reserved.iter().any(|&port| source.may_reach_local(port)) => {
                    Err(Refusal::Reserved)
                }
                _ if source.is_private() && !private => Err(Refusal::Private),
                _ => Ok(()),
            })
        };

        let is_local = server_config.is_some_and(|server| server.is_local());
        let private = sources(&policy_with(true).0, Source::is_private);
        let network =
            (!is_local && !private.is_empty()).then(|| (ConsentKind::Network, private.join("\n")));
        let devices = DEVICES
            .into_iter()
            .filter(|device| meta.wants(device.name()))
            .map(|device| (device, String::new()));
        let mut granted = Vec::new();
        for (kind, text) in Vec::from_iter(network.into_iter().chain(devices)) {
            let answer = open
                .answers
                .iter()
                .find(|(answered, _)| *answered == kind)
                .map(|&(_, answer)| answer);
            match self.is_allowed(&identity, &server, kind, answer).await? {
                None => {
                    return Ok(Admission::Ask(Prompt {
                        kind,
                        server,
                        title,
                        text,
                        images: Vec::new(),
                    }));
                }
                Some(true) => granted.push(kind),
                Some(false) => {}
            }
        }
        let (policy, dropped) = policy_with(is_local || granted.contains(&ConsentKind::Network));
        let permissions = permissions(meta, &granted);

        let view = View {
            handle: crate::random_id(),
            session: open.call.session,
            site: self.0.sandbox.publish(&identity, meta.domain(), policy.clone(), &resource.html),
            server: server.clone(),
            identity,
            title: title.clone(),
            call,
            _resource: resource.clone(),
            outbox: page.outbox.clone(),
            opened_at: Instant::now(),
            activity: Activity::default(),
        };
        let sealed = strictness == Strictness::Sealed;
        let tool_info = known_tool
            .map(|tool| RawValue::from_string(format!(r#"{{"tool":{}}}"#, tool.definition)));
        let opened = Opened {
            handle: view.handle.clone(),
            server,
            title,
            origin: format!("http://{}:{}", view.site, page.port),
            path: resource.html.path(),
            sandbox: if sealed {
                "allow-scripts"
            } else {
                "allow-scripts allow-same-origin allow-forms"
            }
            .into(),
            allow: Vec::from_iter(permissions.iter().map(|&(_, feature)| feature)).join("; "),
            csp: policy.header(Document::View),
            domains: sources(&policy, Source::is_network),
            dropped,
            border: meta.prefers_border(),
            modes: meta.modes(),
            preferred_mode: meta.preferred_mode(),
            partial_input: !self.0.guarded.lock().contains(&open.call.tool),
            capabilities: to_raw_value(&self.capabilities(&policy, &permissions))?.into(),
            tool_info: tool_info.transpose()?.map(Arc::from),
            state: None,
            context: None,
            ended: None,
        };
        tracing::debug!("a View of server {} opens under {}", opened.server, opened.csp);
        Ok(Admission::Granted(Box::new(view), Box::new(opened)))
    }

    /// The ports of dsh, Porthole and the other local servers.
    fn reserved_ports(&self, page: &Page, config: &Config, own_server: &str) -> Vec<u16> {
        let pages =
            self.0.sandbox.page_origins().into_iter().filter_map(|origin| Url::parse(&origin).ok());
        let servers = config
            .servers
            .iter()
            .filter(|server| server.is_local() && server.name.as_str() != own_server);
        let servers = servers.filter_map(|server| match &server.transport {
            Transport::Http { url, .. } => Some(url.clone()),
            Transport::Stdio { .. } => None,
        });
        let control = config.control.get("port").and_then(|port| u16::deserialize(port).ok());
        // Kept from Views whether or not the control server is on it just now.
        let own = [page.port, page.own_port, control.unwrap_or(DEFAULT_CONTROL_PORT)];
        pages.chain(servers).filter_map(|url| url.port_or_known_default()).chain(own).collect()
    }

    fn capabilities(&self, policy: &Policy, permissions: &[(&str, &str)]) -> Value {
        let permissions =
            Map::from_iter(permissions.iter().map(|&(name, _)| (name.to_owned(), json!({}))));
        let csp = policy
            .domains
            .as_ref()
            .map(|domains| domains.filter_map(|source| Some(source.as_str().to_owned())));
        let mut capabilities = json!({
            "openLinks": {},
            "downloadFile": {},
            "logging": {},
            "serverTools": { "listChanged": true },
            "serverResources": { "listChanged": true },
            "viewState": { "maxBytes": MAX_VIEW_STATE_BYTES },
            "sandbox": { "permissions": permissions, "csp": csp.unwrap_or_default() },
        });
        if self.0.conversation.is_some() {
            capabilities["message"] = json!({ "text": {}, "image": {} });
            capabilities["updateModelContext"] =
                json!({ "text": {}, "image": {}, "structuredContent": {} });
            capabilities["sampling"] = json!({});
        }
        capabilities
    }
}

/// What is delegated to the frames, by its name in MCP Apps and in the `allow` attribute.
fn permissions(meta: &ResourceMeta, granted: &[ConsentKind]) -> Vec<(&'static str, &'static str)> {
    let devices = DEVICES
        .into_iter()
        .filter(|device| granted.contains(device))
        .map(|device| (device.name(), device.name()));
    devices
        .chain(meta.wants("clipboardWrite").then_some(("clipboardWrite", "clipboard-write")))
        .collect()
}

/// The policy's sources that `matches`, each once.
fn sources(policy: &Policy, matches: fn(&Source) -> bool) -> Vec<String> {
    let all = policy.domains.iter().flat_map(|domains| domains.iter());
    let unique: BTreeSet<_> = all.filter(|source| matches(source)).map(Source::as_str).collect();
    unique.into_iter().map(String::from).collect()
}
