//! The sandbox origins, `<policy>.<server>.localhost`, and the two pages that each one serves.

mod pages;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use porthole_protocol::csp::{Document, Policy, Strictness};
use sha2::Sha256;

pub use self::pages::ViewHtml;

/// Knows which policy and which Views belong to each origin.
pub(crate) struct Sandbox {
    key: Vec<u8>,
    sites: Mutex<HashMap<String, Site>>,
    page_origins: Mutex<BTreeSet<String>>,
}

struct Site {
    policy: Policy,
    /// An origin serves a View only while something holds its HTML.
    views: Vec<Weak<ViewHtml>>,
}

/// Hex digits of each label of a host name.
const LABEL_LEN: usize = 20;

impl Sandbox {
    /// With the same `key`, a server's Views get the same origins again, and so their storage.
    pub(crate) fn new(key: Vec<u8>) -> Self {
        Self { key, sites: Mutex::default(), page_origins: Mutex::default() }
    }

    /// Lets pages of this origin frame Views.
    pub(crate) fn admit_page(&self, origin: &str) {
        self.page_origins.lock().insert(origin.to_owned());
    }

    /// The origins of the pages admitted so far.
    pub(crate) fn page_origins(&self) -> Vec<String> {
        self.page_origins.lock().iter().cloned().collect()
    }

    /// Serves `html` under `policy`, and gives the host name. `domain` is the resource's wish for its own origin.
    pub(crate) fn publish(
        &self,
        identity: &str,
        domain: &str,
        policy: Policy,
        html: &Arc<ViewHtml>,
    ) -> String {
        let policy_label = self.label(&[identity, domain, &policy.fingerprint()]);
        let host = format!("{policy_label}.{}.localhost", self.label(&[identity]));
        let mut sites = self.sites.lock();
        sites.retain(|_, site| {
            site.views.retain(|view| view.strong_count() > 0);
            !site.views.is_empty()
        });
        let views =
            &mut sites.entry(host.clone()).or_insert(Site { policy, views: Vec::new() }).views;
        if !views.iter().any(|view| view.as_ptr() == Arc::as_ptr(html)) {
            views.push(Arc::downgrade(html));
        }
        host
    }

    /// Answers a GET on a sandbox origin. Every answer carries the origin's policy, errors too.
    pub(crate) fn respond(&self, host: &str, path: &str, request: &HeaderMap) -> Response {
        let sites = self.sites.lock();
        let Some(site) = sites.get(host) else {
            return self
                .with_policy("default-src 'none'; sandbox", StatusCode::NOT_FOUND.into_response());
        };
        let view = site.views.iter().filter_map(Weak::upgrade).find(|view| view.path() == path);
        let (document, response) = match view {
            None if path == "/" => (Document::Proxy, pages::proxy(request)),
            None => (Document::View, StatusCode::NOT_FOUND.into_response()),
            Some(view) => (
                Document::View,
                view.respond(site.policy.strictness == Strictness::Sealed, request),
            ),
        };
        self.with_policy(&site.policy.header(document), response)
    }

    fn with_policy(&self, policy: &str, mut response: Response) -> Response {
        let policy = format!("{policy}; frame-ancestors 'self' {}", self.page_origins().join(" "));
        let Ok(policy) = HeaderValue::try_from(policy) else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        response.headers_mut().extend([
            (header::CONTENT_SECURITY_POLICY, policy),
            (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
            // Links would otherwise reach DNS, whatever the policy says.
            (HeaderName::from_static("x-dns-prefetch-control"), HeaderValue::from_static("off")),
        ]);
        response
    }

    fn label(&self, parts: &[&str]) -> String {
        let mut mac =
            Hmac::<Sha256>::new_from_slice(&self.key).expect("HMAC takes a key of any length");
        for part in parts {
            mac.update(&(part.len() as u64).to_le_bytes());
            mac.update(part.as_bytes());
        }
        hex::encode(&mac.finalize().into_bytes()[..LABEL_LEN / 2])
    }
}

#[cfg(test)]
mod tests {
    use porthole_protocol::csp::Domains;

    use super::*;

    fn policy(connect: &[&str]) -> Policy {
        let declared = Domains {
            connect_domains: connect.iter().map(|&entry| entry.into()).collect(),
            ..Domains::default()
        };
        Policy::new(Some(&declared), Strictness::Default, |_| Ok(())).0
    }

    #[test]
    fn a_server_has_one_site_and_each_policy_one_origin_in_it() {
        let sandbox = Sandbox::new(b"key".to_vec());
        let html = Arc::new(ViewHtml::new("<p>".into()));
        let host =
            |identity, domain, connect| sandbox.publish(identity, domain, policy(connect), &html);
        let site = |host: String| host.split_once('.').unwrap().1.to_owned();
        assert_eq!(
            host("a", "", &["https://x.example", "blob:"]),
            host("a", "", &["blob:", "https://x.example"])
        );
        assert_ne!(host("a", "", &[]), host("a", "", &["https://x.example"]));
        assert_ne!(host("a", "", &[]), host("a", "own.example", &[]));
        assert_eq!(site(host("a", "", &[])), site(host("a", "", &["https://x.example"])));
        assert_ne!(site(host("a", "", &[])), site(host("b", "", &[])));
        assert_ne!(
            host("a", "", &[]),
            Sandbox::new(b"other".to_vec()).publish("a", "", policy(&[]), &html)
        );
    }

    #[test]
    fn an_origin_serves_only_its_own_live_views() {
        let sandbox = Sandbox::new(b"key".to_vec());
        let (own, other) =
            (Arc::new(ViewHtml::new("own".into())), Arc::new(ViewHtml::new("other".into())));
        let host = sandbox.publish("a", "", policy(&[]), &own);
        sandbox.publish("a", "", policy(&["https://x.example"]), &own);
        sandbox.publish("b", "", policy(&[]), &other);
        let status = |path: &str| sandbox.respond(&host, path, &HeaderMap::new()).status();
        let path = own.path();
        assert_eq!(status(&path), StatusCode::OK);
        assert_eq!(status(&other.path()), StatusCode::NOT_FOUND);
        drop(own);
        assert_eq!(status(&path), StatusCode::NOT_FOUND);
    }
}
