//! One entry of a row's `servers`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Host, Url};

use super::fields::{FieldError, Fields};

/// How to reach one MCP server, and what it may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerConfig {
    /// `serverName`.
    pub name: ServerName,
    /// The command or the URL.
    pub transport: Transport,
    /// A disabled server is listed but never started.
    pub enabled: bool,
    /// Tools that neither the model nor a View may call, by the server's own names.
    pub disabled_tools: Vec<String>,
    /// This server's own `toolCallTimeoutMs`.
    pub timeout: Option<Duration>,
    /// The policy that its Views run under.
    pub csp: CspMode,
    /// Whether the model's calls tell it the session's folder. Never set for an HTTP server.
    pub forward_workspace: bool,
    identity: String,
}

/// A name that matches `[A-Za-z0-9_-]{1,32}`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct ServerName(String);

/// How messages reach a server.
#[derive(Clone, PartialEq, Eq)]
pub enum Transport {
    /// A child process.
    Stdio {
        /// The program, run without a shell.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Its working folder.
        cwd: Option<PathBuf>,
        /// Variables added to the scrubbed environment.
        env: BTreeMap<String, String>,
    },
    /// Streamable HTTP.
    Http {
        /// An `http` or `https` address.
        url: Url,
        /// Valid header names and values, sent with every request.
        headers: BTreeMap<String, String>,
        /// Who Porthole is to the server's authorization server.
        oauth: OAuthClient,
    },
}

/// A client registered by hand. With nothing set, Porthole registers itself.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct OAuthClient {
    /// `oauth.clientId`.
    pub client_id: Option<String>,
    /// `oauth.clientSecret`.
    pub client_secret: Option<String>,
    /// `oauth.clientMetadataUrl`.
    pub client_metadata_url: Option<String>,
    /// `oauth.scopes`. Empty leaves the choice to the server.
    pub scopes: Vec<String>,
}

/// The content security policy of a server's Views.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CspMode {
    /// The declared network access, with `eval`, wasm, `blob:` and `data:` allowed.
    #[default]
    Default,
    /// The specification's policy, to the letter.
    Literal,
}

const STDIO_FIELDS: &[&str] = &[
    "serverName",
    "transport",
    "command",
    "args",
    "cwd",
    "env",
    "forwardWorkspace",
    "enabled",
    "disabledTools",
    "toolCallTimeoutMs",
    "csp",
];
const HTTP_FIELDS: &[&str] = &[
    "serverName",
    "transport",
    "url",
    "headers",
    "oauth",
    "enabled",
    "disabledTools",
    "toolCallTimeoutMs",
    "csp",
];

impl ServerConfig {
    /// A hex digest of the name with the command and arguments, or with the URL.
    ///
    /// Consents, origins and OAuth tokens are stored under it, so its recipe must never change.
    pub fn identity(&self) -> String {
        self.identity.clone()
    }

    /// Whether the server runs on this machine: as a child, or at a loopback address.
    pub fn is_local(&self) -> bool {
        let Transport::Http { url, .. } = &self.transport else { return true };
        match url.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
            None => false,
        }
    }

    pub(super) fn parse(fields: Fields<'_>) -> Result<Self, FieldError> {
        let name = ServerName::new(fields.required_text("serverName")?).ok_or_else(|| {
            FieldError::new("serverName", "must be 1 to 32 of A-Z, a-z, 0-9, _ and -")
        })?;
        let transport = Transport::parse(fields)?;
        let csp = match fields.text("csp")? {
            None | Some("default") => CspMode::Default,
            Some("literal") => CspMode::Literal,
            Some(other) => {
                let message = format!("must be default or literal, not {other:?}");
                return Err(FieldError::new("csp", message));
            }
        };
        let identifying = match &transport {
            Transport::Stdio { command, args, .. } => json!([name, "stdio", command, args]),
            Transport::Http { url, .. } => json!([name, "http", url]),
        };
        Ok(Self {
            identity: hex::encode(Sha256::digest(identifying.to_string())),
            name,
            enabled: fields.flag("enabled")?.unwrap_or(true),
            disabled_tools: fields.text_list("disabledTools")?,
            timeout: fields.milliseconds("toolCallTimeoutMs")?,
            csp,
            forward_workspace: matches!(transport, Transport::Stdio { .. })
                && fields.flag("forwardWorkspace")?.unwrap_or(false),
            transport,
        })
    }

    /// The fields that mean nothing to a server with this transport.
    pub(super) fn ignored<'a>(
        &self,
        fields: Fields<'a>,
    ) -> impl Iterator<Item = FieldError> + use<'a> {
        fields.unknown(match self.transport {
            Transport::Stdio { .. } => STDIO_FIELDS,
            Transport::Http { .. } => HTTP_FIELDS,
        })
    }
}

impl ServerName {
    /// The longest name, which leaves room for the tool's in a 64-character public name.
    pub const MAX_LEN: usize = 32;

    /// `None` when `name` does not match the pattern.
    pub fn new(name: &str) -> Option<Self> {
        let valid = (1..=Self::MAX_LEN).contains(&name.len()) && name.chars().all(Self::allows);
        valid.then(|| Self(name.to_owned()))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn allows(character: char) -> bool {
        character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
    }
}

impl fmt::Display for ServerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Transport {
    /// The command line or the URL, for the user. A word is quoted unless it is plain to see.
    pub fn target(&self) -> String {
        let plain =
            |c: char| c.is_alphanumeric() || c.is_ascii_graphic() && !matches!(c, '"' | '\'');
        let word = |word: &String| match !word.is_empty() && word.chars().all(plain) {
            true => word.clone(),
            false => format!("{word:?}"),
        };
        match self {
            Self::Stdio { command, args, .. } => {
                [command].into_iter().chain(args).map(word).collect::<Vec<_>>().join(" ")
            }
            Self::Http { url, .. } => url.to_string(),
        }
    }

    fn parse(fields: Fields<'_>) -> Result<Self, FieldError> {
        let (command, url) = (fields.get("command"), fields.get("url"));
        match fields.text("transport")? {
            Some("stdio") => Self::parse_stdio(fields),
            Some("streamable-http") => Self::parse_http(fields),
            Some(other) => {
                let message = format!("must be stdio or streamable-http, not {other:?}");
                Err(FieldError::new("transport", message))
            }
            None if command.is_some() && url.is_some() => {
                Err(FieldError::new("transport", "must say whether command or url counts"))
            }
            None if url.is_some() => Self::parse_http(fields),
            None if command.is_some() => Self::parse_stdio(fields),
            None => {
                // Most often one of the two is misspelt.
                let unknown = fields.entries().keys().find(|name| {
                    !STDIO_FIELDS.contains(&name.as_str()) && !HTTP_FIELDS.contains(&name.as_str())
                });
                let hint = unknown.map(|name| format!(", and {name:?} is no field"));
                Err(FieldError::new(
                    "command",
                    format!("or url is missing{}", hint.unwrap_or_default()),
                ))
            }
        }
    }

    fn parse_stdio(fields: Fields<'_>) -> Result<Self, FieldError> {
        let env = fields.text_map("env")?;
        if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(FieldError::new("env", format!("has an invalid name, {name:?}")));
        }
        for name in ["command", "cwd"] {
            // In quotes, `C:\tools\node` holds a tab and a line break.
            if fields.text(name)?.is_some_and(|path| path.contains(char::is_control)) {
                let message = "holds a control character; in double quotes, write \\ as \\\\";
                return Err(FieldError::new(name, message));
            }
        }
        Ok(Self::Stdio {
            command: fields.required_text("command")?.to_owned(),
            args: fields.text_list("args")?,
            cwd: fields.text("cwd")?.map(PathBuf::from),
            env,
        })
    }

    fn parse_http(fields: Fields<'_>) -> Result<Self, FieldError> {
        let url = Url::parse(fields.required_text("url")?).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            FieldError::new("url", "must be an address that starts with http:// or https://")
        })?;
        let headers = fields.text_map("headers")?;
        for (name, value) in &headers {
            if HeaderName::try_from(name).is_err() {
                return Err(FieldError::new("headers", format!("has an invalid name, {name:?}")));
            }
            if HeaderValue::try_from(value).is_err() {
                let message = "must not hold a line break or a control character";
                return Err(FieldError::new(name, message).within("headers"));
            }
        }
        let oauth = fields.object("oauth")?.map(OAuthClient::parse).transpose();
        let oauth = oauth.map_err(|error| error.within("oauth"))?.unwrap_or_default();
        Ok(Self::Http { url, headers, oauth })
    }
}

/// Leaves out arguments, variables, headers and the query, which often hold secrets.
impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio { command, .. } => write!(f, "Stdio({command})"),
            Self::Http { url, .. } => write!(f, "Http({})", url.origin().ascii_serialization()),
        }
    }
}

impl OAuthClient {
    fn parse(fields: Fields<'_>) -> Result<Self, FieldError> {
        let text = |name| Ok(fields.text(name)?.map(str::to_owned));
        Ok(Self {
            client_id: text("clientId")?,
            client_secret: text("clientSecret")?,
            client_metadata_url: text("clientMetadataUrl")?,
            scopes: fields.text_list("scopes")?,
        })
    }
}

/// Leaves out the secret.
impl fmt::Debug for OAuthClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthClient").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn parse(mut server: Value) -> Result<ServerConfig, String> {
        server.as_object_mut().unwrap().entry("serverName").or_insert("a".into());
        ServerConfig::parse(Fields::of("", &server).unwrap()).map_err(|e| e.of(None).to_string())
    }

    #[test]
    fn each_wrong_field_is_named() {
        let url = "https://example.com/mcp";
        for (server, start) in [
            (json!({ "serverName": "a b", "command": "x" }), "serverName must be"),
            (json!({ "serverName": "a".repeat(33), "command": "x" }), "serverName must be"),
            (json!({}), "command or url is missing"),
            (json!({ "comand": "x" }), "command or url is missing, and \"comand\" is no field"),
            (json!({ "command": "x", "url": url }), "transport must say"),
            (json!({ "transport": "sse", "url": url }), "transport must be"),
            (json!({ "command": "x", "args": "-y" }), "args must be a list"),
            (json!({ "command": "x", "args": [3.10] }), "args[0] must be text in quotes"),
            (json!({ "command": "x", "env": { "A=B": "" } }), "env has an invalid name"),
            (json!({ "command": "x", "enabled": "no" }), "enabled must be true or false"),
            (json!({ "command": "x", "csp": "off" }), "csp must be"),
            (json!({ "url": "localhost:3000" }), "url must be"),
            (json!({ "url": url, "headers": { "A": "b\r\nC: d" } }), "headers.A must not"),
            (json!({ "url": url, "oauth": { "scopes": "a" } }), "oauth.scopes must be a list"),
        ] {
            let error = parse(server).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn the_workspace_never_goes_to_an_http_server() {
        let server = parse(json!({ "url": "http://localhost/", "forwardWorkspace": true }));
        assert!(!server.unwrap().forward_workspace);
    }

    #[test]
    fn identity_follows_name_and_target_alone() {
        let identity = |server| parse(server).unwrap().identity();
        let base = identity(json!({ "command": "x", "args": ["a", "b"] }));
        assert_eq!(base, hex::encode(Sha256::digest(r#"["a","stdio","x",["a","b"]]"#)));
        assert_eq!(
            base,
            identity(json!({ "command": "x", "args": ["a", "b"], "env": { "K": 1 } }))
        );
        assert_ne!(base, identity(json!({ "command": "x", "args": ["a b"] })));
        let remote = identity(json!({ "url": "https://example.com" }));
        assert_eq!(remote, hex::encode(Sha256::digest(r#"["a","http","https://example.com/"]"#)));
    }

    #[test]
    fn the_target_hides_no_character() {
        let server = parse(json!({ "command": "npx", "args": ["a b", "", "\u{202e}x\n"] }));
        assert_eq!(server.unwrap().transport.target(), r#"npx "a b" "" "\u{202e}x\n""#);
    }

    #[test]
    fn only_loopback_urls_are_local() {
        for (host, local) in [
            ("localhost", true),
            ("127.0.0.2", true),
            ("[::1]", true),
            ("localhost.example.com", false),
            ("10.0.0.1", false),
        ] {
            let server = parse(json!({ "url": format!("http://{host}/") })).unwrap();
            assert_eq!(server.is_local(), local, "{host}");
        }
    }
}
