//! Who may use the API: the bearer of a token, from the origin that it was issued for.

use std::collections::HashMap;

use parking_lot::Mutex;
use porthole_protocol::limits::TOKEN_LIFETIME;
use sha2::{Digest, Sha256};
use tokio::time::Instant;
use url::{Host, Url};

/// dsh Desktop's page.
const DESKTOP_ORIGIN: &str = "dsh-app://app";

/// The origin of a page that can reach this machine's loopback.
#[derive(Clone, Debug)]
pub(super) struct PageOrigin(String);

/// The page's origin cannot show Apps.
#[derive(Debug, thiserror::Error)]
#[error(
    "Apps are shown only on a page opened at 127.0.0.1 or localhost, and this one is at {0}; forward the ports to use them remotely"
)]
pub struct BootError(String);

impl PageOrigin {
    pub(super) fn parse(origin: &str) -> Result<Self, BootError> {
        if origin == DESKTOP_ORIGIN {
            return Ok(Self(origin.into()));
        }
        Url::parse(origin)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .filter(|url| match url.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(address)) => address.is_loopback(),
                // `frame-ancestors` cannot name an IPv6 address.
                Some(Host::Ipv6(_)) | None => false,
            })
            .map(|url| Self(url.origin().ascii_serialization()))
            .ok_or_else(|| BootError(origin.into()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifetime {
    Short,
    Process,
}

/// Tokens by their digest, so that the time of a look-up tells nothing about one.
#[derive(Default)]
pub(super) struct Tokens(Mutex<HashMap<Vec<u8>, Grant>>);

struct Grant {
    origin: PageOrigin,
    lifetime: Lifetime,
    used_at: Instant,
}

impl Grant {
    fn is_alive(&self) -> bool {
        self.lifetime == Lifetime::Process || self.used_at.elapsed() < TOKEN_LIFETIME
    }
}

impl Tokens {
    pub(super) fn issue(&self, origin: PageOrigin, lifetime: Lifetime) -> String {
        let token = crate::random_id();
        let mut grants = self.0.lock();
        grants.retain(|_, grant| grant.is_alive());
        grants.insert(
            Sha256::digest(&token).to_vec(),
            Grant { origin, lifetime, used_at: Instant::now() },
        );
        token
    }

    /// The origin that a live token was issued for.
    pub(super) fn origin_of(&self, token: &str) -> Option<PageOrigin> {
        let mut grants = self.0.lock();
        let grant = grants.get_mut(&Sha256::digest(token)[..]).filter(|grant| grant.is_alive())?;
        grant.used_at = Instant::now();
        Some(grant.origin.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_desktop_pages_are_admitted() {
        for origin in ["http://127.0.0.1:3080", "http://localhost:1", "dsh-app://app"] {
            assert_eq!(PageOrigin::parse(origin).unwrap().as_str(), origin);
        }
        for origin in [
            "null",
            "",
            "http://a.b.localhost:1",
            "https://example.com",
            "http://127.0.0.1.example.com",
        ] {
            assert!(PageOrigin::parse(origin).is_err(), "{origin}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_page_token_ends_when_unused() {
        let tokens = Tokens::default();
        let issue =
            |lifetime| tokens.issue(PageOrigin::parse("http://localhost").unwrap(), lifetime);
        let (used, unused, standing) =
            (issue(Lifetime::Short), issue(Lifetime::Short), issue(Lifetime::Process));
        for _ in 0..2 {
            tokio::time::advance(TOKEN_LIFETIME * 2 / 3).await;
            assert!(tokens.origin_of(&used).is_some());
        }
        assert!(tokens.origin_of(&unused).is_none());
        assert!(tokens.origin_of(&standing).is_some());
        assert!(tokens.origin_of("").is_none());
    }
}
