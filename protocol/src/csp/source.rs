//! One entry of a declared domain list.

use std::net::Ipv4Addr;

use serde::Serialize;

/// A CSP source that names a host, `blob:` or `data:`, and can mean nothing else in a header.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    text: String,
    reach: Reach,
    /// `None` stands for every port.
    port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reach {
    NoNetwork,
    /// A public name over TLS, which no local service can answer for.
    Verified,
    /// A public name without TLS, which DNS may still point at this machine.
    Unverified,
    Private,
}

/// Why an entry is left out of a policy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
    /// Not an http, https, ws or wss origin.
    #[error("it is not an http, https, ws or wss origin")]
    Malformed,
    /// `*`, or a bare scheme.
    #[error("it would allow every host")]
    TooWide,
    /// It covers a port of dsh, Porthole or another server.
    #[error("it would reach dsh, Porthole or another server")]
    Reserved,
    /// A private address that the user has not allowed.
    #[error("access to private addresses was not allowed")]
    Private,
}

const MAX_ENTRY_BYTES: usize = 512;

impl Source {
    /// Parses `[scheme://][*.]host[:port][/path]`. The scheme defaults to https.
    pub fn parse(entry: &str) -> Result<Self, Refusal> {
        if matches!(entry, "blob:" | "data:") {
            return Ok(Self { text: entry.into(), reach: Reach::NoNetwork, port: None });
        }
        if matches!(entry, "http:" | "https:" | "ws:" | "wss:") {
            return Err(Refusal::TooWide);
        }
        let (scheme, rest) = entry.split_once("://").unwrap_or(("https", entry));
        let scheme = scheme.to_ascii_lowercase();
        let secure = match scheme.as_str() {
            "https" | "wss" => true,
            "http" | "ws" => false,
            _ => return Err(Refusal::Malformed),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority = authority.to_ascii_lowercase();
        let (host, port) = match authority.split_once(':') {
            None => (authority.as_str(), Some(if secure { 443 } else { 80 })),
            Some((host, "*")) => (host, None),
            Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => {
                (host, Some(port.parse().map_err(|_| Refusal::Malformed)?))
            }
            Some(_) => return Err(Refusal::Malformed),
        };
        let is_path_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%@+=:".contains(&byte);
        if entry.len() > MAX_ENTRY_BYTES || !path.bytes().all(is_path_byte) {
            return Err(Refusal::Malformed);
        }
        let reach = match (is_private(host)?, secure) {
            (true, _) => Reach::Private,
            (false, true) => Reach::Verified,
            (false, false) => Reach::Unverified,
        };
        Ok(Self { text: format!("{scheme}://{authority}{path}"), reach, port })
    }

    /// The source as it stands in a header.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it names a host at all.
    pub fn is_network(&self) -> bool {
        self.reach != Reach::NoNetwork
    }

    /// Whether it names this machine or its private network.
    pub fn is_private(&self) -> bool {
        self.reach == Reach::Private
    }

    /// Whether it could reach a plain HTTP service on `port` of this machine.
    pub fn may_reach_local(&self, port: u16) -> bool {
        matches!(self.reach, Reach::Private | Reach::Unverified)
            && self.port.is_none_or(|own| own == port)
    }
}

fn is_private(host: &str) -> Result<bool, Refusal> {
    if host == "*" {
        return Err(Refusal::TooWide);
    }
    if let Ok(address) = host.parse::<Ipv4Addr>() {
        let [first, second, ..] = address.octets();
        let is_shared = first == 100 && (64..128).contains(&second);
        return Ok(address.is_loopback()
            || address.is_private()
            || address.is_link_local()
            || first == 0
            || is_shared);
    }
    let name = host.strip_prefix("*.").unwrap_or(host);
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
    };
    let top = name.rsplit('.').next().unwrap_or(name);
    // A name that ends in a number is an address in disguise, such as `*.0.0.1` or `0x7f.1`.
    if !name.split('.').all(is_label) || !top.starts_with(|first: char| first.is_ascii_alphabetic())
    {
        return Err(Refusal::Malformed);
    }
    Ok(top == host || matches!(top, "localhost" | "local" | "internal" | "lan" | "home" | "arpa"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_become_sources_or_refusals() {
        for (entry, expected) in [
            ("https://API.example.com", Ok("https://api.example.com")),
            ("https://*.example.com:8443/v1/", Ok("https://*.example.com:8443/v1/")),
            ("cdn.example.com", Ok("https://cdn.example.com")),
            ("blob:", Ok("blob:")),
            ("*", Err(Refusal::TooWide)),
            ("https:", Err(Refusal::TooWide)),
            ("https://*", Err(Refusal::TooWide)),
            ("https://a.example; script-src *", Err(Refusal::Malformed)),
            ("https://a.example/x,y", Err(Refusal::Malformed)),
            ("'unsafe-eval'", Err(Refusal::Malformed)),
            ("http://*.0.0.1", Err(Refusal::Malformed)),
            ("http://2130706433", Err(Refusal::Malformed)),
            ("ftp://a.example", Err(Refusal::Malformed)),
            ("https://a.example:99999", Err(Refusal::Malformed)),
        ] {
            assert_eq!(
                Source::parse(entry).map(|source| source.text),
                expected.map(String::from),
                "{entry}"
            );
        }
    }

    #[test]
    fn local_names_and_addresses_are_private() {
        let private = |entry| Source::parse(entry).unwrap().is_private();
        for entry in [
            "http://localhost:1",
            "http://*.localhost",
            "ws://127.0.0.9",
            "http://0.0.0.0",
            "http://nas",
        ] {
            assert!(private(entry), "{entry}");
        }
        assert!(!private("https://example.com"));
    }

    #[test]
    fn only_tls_to_a_public_name_is_sure_to_miss_a_local_port() {
        let reaches = |entry| Source::parse(entry).unwrap().may_reach_local(3080);
        assert!(
            reaches("http://127.0.0.1:3080")
                && reaches("ws://localhost:*")
                && reaches("http://a.example:3080")
        );
        assert!(
            !reaches("http://127.0.0.1:3081")
                && !reaches("https://a.example:3080")
                && !reaches("data:")
        );
    }
}
