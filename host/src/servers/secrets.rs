//! References to secrets in a server's configuration, and keeping their values out of what we show.

use std::collections::BTreeMap;
use std::ffi::OsString;

use parking_lot::RwLock;
use url::Url;

use super::{Cause, Credentials};

/// A shorter value would match ordinary text, and is no secret worth the name.
const MIN_SECRET_BYTES: usize = 6;
/// Refreshed tokens add up, so past this many values the oldest is forgotten.
const MAX_SECRETS: usize = 512;
/// A URL's path segment of this length is taken for a key.
const MIN_PATH_KEY_BYTES: usize = 20;
/// dsh passes on no variable whose name has one of these.
const SCRUBBED_WORDS: [&str; 4] = ["KEY", "PASSWORD", "SECRET", "TOKEN"];
/// Variables whose values appear in every stack trace.
const PUBLIC_VARIABLES: [&str; 8] =
    ["HOME", "LANG", "PATH", "PWD", "SHELL", "TMPDIR", "USER", "USERPROFILE"];

/// The secret values that one server has been given.
#[derive(Default)]
pub(super) struct Secrets {
    values: RwLock<Vec<String>>,
}

impl Secrets {
    /// Fills the references in `env` or `headers`, and remembers which values to hide.
    pub(super) async fn expand_all(
        &self,
        field: &str,
        entries: &BTreeMap<String, String>,
        credentials: Option<&dyn Credentials>,
    ) -> Result<Vec<(String, String)>, Cause> {
        let mut expanded = Vec::new();
        for (name, template) in entries {
            let value = self.expand(&format!("{field}.{name}"), template, credentials).await?;
            self.add_if_named_secret(name, &value);
            self.add_if_url(&value);
            expanded.push((name.clone(), value));
        }
        Ok(expanded)
    }

    /// Fills `${NAME}`, `${env:NAME}`, `${credential:NAME}` and `${NAME:-default}`. `$${` stands for `${`.
    pub(super) async fn expand(
        &self,
        field: &str,
        template: &str,
        credentials: Option<&dyn Credentials>,
    ) -> Result<String, Cause> {
        let mut expanded = String::new();
        let mut rest = template;
        while let Some((before, opened)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                rest = opened;
                continue;
            }
            let unclosed = || {
                Cause::Setup(format!(
                    "{field} has a \"${{\" without its \"}}\"; write \"$${{\" for the characters"
                ))
            };
            let (reference, after) = opened.split_once('}').ok_or_else(unclosed)?;
            let (name, default) = reference
                .split_once(":-")
                .map_or((reference, None), |(name, text)| (name, Some(text)));
            let found = look_up(name, credentials).await;
            if let Some(value) = found
                .as_ref()
                .filter(|_| !PUBLIC_VARIABLES.contains(&name.trim_start_matches("env:")))
            {
                self.add(value);
            }
            let unset = || Cause::Setup(format!("{field} refers to ${{{name}}}, which is not set"));
            expanded.extend([before, found.as_deref().or(default).ok_or_else(unset)?]);
            rest = after;
        }
        Ok(expanded + rest)
    }

    /// Remembers the parts of a URL that commonly carry a key.
    pub(super) fn add_url(&self, url: &Url) {
        self.add(url.password().unwrap_or(url.username()));
        self.add(url.query().unwrap_or_default());
        url.query_pairs().for_each(|(_, value)| self.add(&value));
        url.path()
            .split('/')
            .filter(|segment| segment.len() >= MIN_PATH_KEY_BYTES)
            .for_each(|segment| self.add(segment));
    }

    /// Remembers the values of options such as `--api-key VALUE` and `--token=VALUE`, and keys in URLs.
    pub(super) fn add_args(&self, args: &[String]) {
        for (position, arg) in args.iter().enumerate() {
            let next = args
                .get(position + 1)
                .filter(|next| arg.starts_with('-') && !next.starts_with('-'));
            let option = arg.split_once('=').or(next.map(|next| (arg.as_str(), next.as_str())));
            let (name, value) = option.unwrap_or_default();
            // As in `--header "Authorization: Bearer TOKEN"`.
            for (name, value) in [(name, value), value.split_once(':').unwrap_or_default()] {
                self.add_if_named_secret(name, value);
            }
            self.add_if_url(arg);
            self.add_if_url(value);
        }
    }

    fn add_if_named_secret(&self, name: &str, value: &str) {
        if looks_secret(name) {
            self.add(value);
            // What follows a scheme such as `Bearer` is echoed alone as well.
            self.add(value.trim().split_once(' ').map_or("", |(_, token)| token));
        }
    }

    /// In another kind of URL, such as a database's, the path and query are ordinary words.
    fn add_if_url(&self, text: &str) {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => self.add_url(&url),
            Ok(url) => self.add(url.password().unwrap_or_default()),
            Err(_) => {}
        }
    }

    /// Remembers a value, line by line as the log sees it, and as it looks inside a JSON string.
    pub(super) fn add(&self, value: &str) {
        let mut values = self.values.write();
        for line in value.lines().map(str::trim).filter(|line| line.len() >= MIN_SECRET_BYTES) {
            let quoted = serde_json::Value::from(line).to_string();
            for form in [line, &quoted[1..quoted.len() - 1]] {
                if !values.iter().any(|known| known == form) {
                    values.push(form.to_owned());
                }
            }
        }
        let excess = values.len().saturating_sub(MAX_SECRETS);
        values.drain(..excess);
    }

    pub(super) fn redact(&self, text: &str) -> String {
        let values = self.values.read();
        let mut present: Vec<_> = values.iter().filter(|secret| text.contains(*secret)).collect();
        // Longest first, or a secret that contains another would be left half visible.
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        present.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}

/// The environment that a server inherits. As in dsh, it lacks dsh's own variables and any that look secret.
pub(super) fn inherited_environment() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_ascii_uppercase();
        !name.starts_with("DSH_") && !names_any(&name, &SCRUBBED_WORDS)
    })
}

fn looks_secret(name: &str) -> bool {
    names_any(name, &SCRUBBED_WORDS) || names_any(name, &["AUTH", "COOKIE"])
}

fn names_any(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_uppercase();
    words.iter().any(|word| name.contains(word))
}

/// Under dsh our own environment lacks secret variables, and `credentials` knows those as well as dsh's store.
async fn look_up(reference: &str, credentials: Option<&dyn Credentials>) -> Option<String> {
    if let Some(name) = reference.strip_prefix("credential:") {
        return credentials?.resolve(name).await;
    }
    let name = reference.strip_prefix("env:").unwrap_or(reference);
    match std::env::var(name) {
        Ok(value) if !value.is_empty() => Some(value),
        _ => credentials?.resolve(name).await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Vault;

    #[async_trait::async_trait]
    impl Credentials for Vault {
        async fn resolve(&self, name: &str) -> Option<String> {
            (name == "VAULTED").then(|| "s3cret-${PATH}".to_owned())
        }
    }

    async fn expand(secrets: &Secrets, template: &str) -> Result<String, String> {
        secrets.expand("env.X", template, Some(&Vault)).await.map_err(|cause| cause.to_string())
    }

    #[tokio::test]
    async fn references_are_filled_once() {
        let path = std::env::var("PATH").unwrap();
        for (template, expected) in [
            ("$5 and {x}", "$5 and {x}"),
            ("${PATH}", &path),
            ("${env:PATH:-none}", &path),
            ("Bearer ${VAULTED}!", "Bearer s3cret-${PATH}!"),
            ("${credential:VAULTED}", "s3cret-${PATH}"),
            ("${env:NO_SUCH:-a}${credential:PATH:-}${:-b}", "ab"),
            ("$${PATH}", "${PATH}"),
        ] {
            assert_eq!(expand(&Secrets::default(), template).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn a_broken_reference_names_its_field() {
        let secrets = Secrets::default();
        assert_eq!(
            expand(&secrets, "${NO_SUCH}").await.unwrap_err(),
            "env.X refers to ${NO_SUCH}, which is not set"
        );
        assert!(expand(&secrets, "a${b").await.unwrap_err().starts_with("env.X has a"));
    }

    #[test]
    fn keys_in_arguments_and_urls_are_redacted() {
        let secrets = Secrets::default();
        secrets.add_args(
            &[
                "--api-key",
                "first1",
                "--token=second",
                "--no-auth",
                "--folder",
                "public",
                "pg://u:third3@h",
            ]
            .map(str::to_owned),
        );
        secrets.add_url(&"https://h/servers/0123456789abcdefghij/mcp?k=fourth".parse().unwrap());
        assert_eq!(
            secrets
                .redact("first1 second third3 fourth 0123456789abcdefghij --folder public servers"),
            format!("{}--folder public servers", "[redacted] ".repeat(5))
        );
    }

    #[test]
    fn a_proxy_commands_url_and_headers_are_redacted() {
        let secrets = Secrets::default();
        let args = [
            "https://h/0123456789abcdefghij/mcp?a=b&k=second",
            "--header",
            "Authorization: Bearer third3",
            "--url=https://fourth@h",
            "pg://h/db?sslmode=require",
        ];
        secrets.add_args(&args.map(str::to_owned));
        assert_eq!(
            secrets.redact("0123456789abcdefghij second third3 fourth require"),
            format!("{}require", "[redacted] ".repeat(4))
        );
    }

    #[tokio::test]
    async fn secret_values_are_redacted_in_every_form() {
        let secrets = Secrets::default();
        let entries = [
            ("Authorization", "Bearer abcdef"),
            ("API_KEY", "abcdef\"gh\nsecond-line"),
            ("DB", "pg://u:hunter22@h/db"),
            ("PLAIN", "${VAULTED}"),
            ("MODE", "production"),
        ];
        let entries = entries.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        secrets.expand_all("env", &entries, Some(&Vault)).await.unwrap();
        assert_eq!(
            secrets.redact(
                r#"abcdef abcdef"gh abcdef\"gh second-line hunter22 s3cret-${PATH} production"#
            ),
            format!("{}production", "[redacted] ".repeat(6))
        );
    }
}
