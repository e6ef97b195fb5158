//! Who gets in: the Host, Origin and token checks.

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::{Host, Url};

use crate::control::Tokens;
use crate::control::settings::{Settings, host_name};

const NO_TOKEN: &str = "a bearer token is required: run `porthole token`, or make one in dsh \
    under Settings, MCP Service";

/// An HTTP status, and why.
pub(super) type Refusal = (StatusCode, &'static str);

/// Admits a request, and names the token that it came with.
pub(super) fn admit(
    settings: &Settings,
    tokens: &Tokens,
    headers: &HeaderMap,
) -> Result<Option<String>, Refusal> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(HOST).ok_or((StatusCode::BAD_REQUEST, "the Host header is missing"))?;
    // Rebinding needs a name, so a server on every interface may be reached by any address.
    let any_address = settings.address().ip().is_unspecified();
    let host = host_name(host)
        .filter(|host| {
            is_allowed(settings, host) || (any_address && !matches!(host, Host::Domain(_)))
        })
        .ok_or((StatusCode::FORBIDDEN, "this Host is not in control.allowedHosts"))?;
    if text(ORIGIN)
        .is_some_and(|origin| !origin_host(origin).is_some_and(|h| is_allowed(settings, &h)))
    {
        return Err((StatusCode::FORBIDDEN, "this Origin is not in control.allowedHosts"));
    }
    let name = text(AUTHORIZATION).and_then(bearer).and_then(|token| {
        let configured = Sha256::digest(token).ct_eq(&Sha256::digest(&settings.auth_token));
        if configured.into() { Some("authToken".into()) } else { tokens.verify(token) }
    });
    // A request under another name has come through a proxy, so it is not from this machine.
    if name.is_none() && (settings.auth_enabled || !is_loopback(&host)) {
        return Err((StatusCode::UNAUTHORIZED, NO_TOKEN));
    }
    Ok(name)
}

fn bearer(authorization: &str) -> Option<&str> {
    let (scheme, token) = authorization.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

fn origin_host(origin: &str) -> Option<Host> {
    let url = Url::parse(origin).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(url.host()?.to_owned())
}

fn is_allowed(settings: &Settings, host: &Host) -> bool {
    let bound = (!settings.address().ip().is_unspecified()).then_some(&settings.host);
    let mut names = settings.allowed_hosts.iter().chain(bound);
    is_loopback(host) || names.any(|name| host_name(name).as_ref() == Some(host))
}

/// Not `*.localhost`: that is where the Views of MCP Apps run.
fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn status(settings: Value, headers: &[(&'static str, &str)]) -> u16 {
        let state = tempfile::tempdir().unwrap();
        let mut map = HeaderMap::new();
        for (name, value) in [("host", "127.0.0.1:8090")].iter().chain(headers) {
            map.insert(*name, value.parse().unwrap());
        }
        let settings = Settings::parse(settings.as_object().unwrap());
        admit(&settings, &Tokens::new(state.path()), &map)
            .map_or_else(|(status, _)| status.as_u16(), |_| 200)
    }

    #[test]
    fn an_empty_token_admits_nobody() {
        for header in ["", "Bearer", "Bearer ", "Bearer  ", "Basic x"] {
            assert_eq!(status(json!({"authToken": ""}), &[("authorization", header)]), 401);
        }
        assert_eq!(status(json!({"authToken": "t"}), &[("authorization", "bearer t")]), 200);
        assert_eq!(status(json!({"authToken": "t"}), &[("authorization", "Bearer tt")]), 401);
    }

    #[test]
    fn hosts_and_origins_are_checked_even_without_auth() {
        let open = || json!({"authEnabled": false, "allowedHosts": ["Proxy.example"]});
        for (header, value, expected) in [
            ("host", "LOCALHOST:1", 200),
            ("host", "[::1]:8090", 200),
            ("host", "rebound.example", 403),
            ("host", "rebound.example@localhost", 403),
            ("host", "app.localhost", 403),
            ("host", "proxy.example:443", 401),
            ("origin", "http://[::1]:3080", 200),
            ("origin", "https://proxy.example", 200),
            ("origin", "http://app.localhost", 403),
            ("origin", "null", 403),
            ("origin", "file://localhost", 403),
        ] {
            assert_eq!(status(open(), &[(header, value)]), expected, "{header}: {value}");
        }
    }

    #[test]
    fn a_wildcard_bind_takes_addresses_but_not_names() {
        let exposed = || json!({"host": "0.0.0.0", "authEnabled": false});
        assert_eq!(status(exposed(), &[]), 401);
        assert_eq!(status(exposed(), &[("host", "192.0.2.7:8090")]), 401);
        assert_eq!(status(exposed(), &[("host", "rebound.example")]), 403);
        assert_eq!(status(exposed(), &[("origin", "http://192.0.2.7")]), 403);
    }
}
