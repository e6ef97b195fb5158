//! The fields under `control` in Porthole's configuration.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::config::DEFAULT_CONTROL_PORT;

/// The control server's settings. Every one applies without a restart.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Settings {
    pub(super) http: bool,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) allowed_hosts: Vec<String>,
    pub(super) session_ttl_ms: u64,
    pub(super) resource_first: bool,
    pub(super) approval_control: ApprovalControl,
    pub(super) approval_timeout_ms: u64,
    pub(super) allowed_models: Vec<String>,
    pub(super) allowed_models_enabled: bool,
    pub(super) default_detail: String,
    #[serde(skip_serializing)]
    pub(super) auth_token: String,
    pub(super) auth_enabled: bool,
    pub(super) self_tools_enabled: bool,
    /// What was wrong with the values given. Each such field has its default.
    #[serde(skip)]
    pub(super) problems: Vec<String>,
}

/// Who answers the approvals of a turn that a client started.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ApprovalControl {
    Exclusive,
    Fallback,
    Off,
}

/// One setting, as the settings page and the manual show it.
pub struct Setting {
    /// Its key under `control`.
    pub name: &'static str,
    /// The values that it takes.
    pub kind: SettingKind,
    default: fn() -> Value,
}

/// The values that a [`Setting`] takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingKind {
    /// True or false.
    Switch,
    /// A whole number from the first bound to the second.
    Integer(u64, u64),
    /// One of these words.
    Choice(&'static [&'static str]),
    /// An IP address, or `localhost`.
    Address,
    /// A list of host names.
    Hosts,
    /// A list of `provider/model`.
    Models,
    /// A bearer token, or the empty string for none.
    Secret,
}

const YEAR_MS: u64 = 365 * 24 * 3600 * 1000;

/// Every setting of the control server.
pub const SETTINGS: &[Setting] = {
    use SettingKind::*;
    const fn setting(name: &'static str, kind: SettingKind, default: fn() -> Value) -> Setting {
        Setting { name, kind, default }
    }
    &[
        setting("http", Switch, || json!(true)),
        setting("host", Address, || json!("127.0.0.1")),
        setting("port", Integer(1, 65_535), || json!(DEFAULT_CONTROL_PORT)),
        setting("allowedHosts", Hosts, || json!([])),
        setting("sessionTtlMs", Integer(0, 100 * YEAR_MS), || json!(604_800_000)),
        setting("resourceFirst", Switch, || json!(false)),
        setting("approvalControl", Choice(&["exclusive", "fallback", "off"]), || {
            json!("exclusive")
        }),
        setting("approvalTimeoutMs", Integer(1000, YEAR_MS), || json!(120_000)),
        setting("allowedModels", Models, || json!([])),
        setting("allowedModelsEnabled", Switch, || json!(true)),
        setting("defaultDetail", Choice(&["summary", "normal", "full"]), || json!("summary")),
        setting("authToken", Secret, || json!("")),
        setting("authEnabled", Switch, || json!(true)),
        setting("selfToolsEnabled", Switch, || json!(false)),
    ]
};

/// What is wrong with the fields under `control`, each message naming its field.
pub fn setting_problems(values: &Map<String, Value>) -> Vec<String> {
    Settings::parse(values).problems
}

/// Where the server would listen with these fields, unless they switch it off.
pub fn listen_address(values: &Map<String, Value>) -> Option<SocketAddr> {
    let settings = Settings::parse(values);
    settings.http.then(|| settings.address())
}

impl Setting {
    /// The value that applies while none is set.
    pub fn default_value(&self) -> Value {
        (self.default)()
    }

    /// Checks one value. The error says what the value must be, without the field's name.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let text = |valid: &dyn Fn(&str) -> bool| value.as_str().is_some_and(valid);
        let list = |valid: fn(&str) -> bool| {
            value.as_array().is_some_and(|all| all.iter().all(|v| v.as_str().is_some_and(valid)))
        };
        let (valid, expected) = match self.kind {
            SettingKind::Switch => (value.is_boolean(), "true or false".into()),
            SettingKind::Integer(min, max) => (
                value.as_u64().is_some_and(|number| (min..=max).contains(&number)),
                format!("a whole number from {min} to {max}"),
            ),
            SettingKind::Choice(words) => {
                (text(&|word| words.contains(&word)), format!("one of {}", words.join(", ")))
            }
            SettingKind::Address => {
                (text(&|host| bind_address(host).is_some()), "an IP address or localhost".into())
            }
            SettingKind::Hosts => (
                list(|host| host_name(host).is_some()),
                "a list of host names, without scheme or path".into(),
            ),
            SettingKind::Models => (list(is_model_route), "a list of provider/model".into()),
            SettingKind::Secret => (
                text(&|token| token.bytes().all(|byte| byte.is_ascii_graphic())),
                "text of visible ASCII characters, without spaces".into(),
            ),
        };
        if valid { Ok(()) } else { Err(format!("must be {expected}")) }
    }
}

impl Settings {
    /// Reads `values`. A wrong or null field keeps its default.
    pub(super) fn parse(values: &Map<String, Value>) -> Self {
        let mut merged: Map<_, _> =
            SETTINGS.iter().map(|s| (s.name.to_owned(), s.default_value())).collect();
        let mut problems = Vec::new();
        for (name, value) in values.iter().filter(|(_, value)| !value.is_null()) {
            let setting = SETTINGS.iter().find(|setting| setting.name == name);
            match setting.map_or(Err("is not a setting".into()), |s| s.validate(value)) {
                Ok(()) => merged[name] = value.clone(),
                Err(cause) => problems.push(format!("control.{name} {cause}")),
            }
        }
        let mut settings: Self =
            serde_json::from_value(merged.into()).expect("every field has been validated");
        // A list that was refused allows no model, since its default would allow them all.
        let limits_models =
            values.get("allowedModels").is_some_and(|list| !list.is_null() && *list != json!([]));
        settings.allowed_models_enabled &= limits_models;
        if !settings.auth_enabled && !settings.address().ip().is_loopback() {
            settings.auth_enabled = true;
            problems.push("control.authEnabled can be false only on a loopback host".into());
        }
        Self { problems, ..settings }
    }

    pub(super) fn address(&self) -> SocketAddr {
        SocketAddr::new(bind_address(&self.host).expect("the host has been validated"), self.port)
    }

    /// The URL at which a client on this machine reaches the server.
    pub(super) fn endpoint(&self) -> String {
        let mut address = self.address();
        match address.ip() {
            IpAddr::V4(ip) if ip.is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(ip) if ip.is_unspecified() => {
                address.set_ip(std::net::Ipv6Addr::LOCALHOST.into());
            }
            _ => {}
        }
        format!("http://{address}/mcp")
    }

    /// The default `detail` of `session_prompt` over MCP.
    pub(super) fn prompt_detail(&self) -> &str {
        if self.resource_first { "uri" } else { &self.default_detail }
    }

    pub(super) fn session_ttl(&self) -> Option<Duration> {
        (self.session_ttl_ms > 0).then(|| Duration::from_millis(self.session_ttl_ms))
    }

    /// Every field, with a hint in place of the token.
    pub(super) fn public(&self) -> Value {
        let token = &self.auth_token;
        let mut fields = json!(self);
        fields["authTokenHint"] = match token.len() {
            0 => String::new(),
            1..12 => "••••".into(),
            length => format!("{}…{}", &token[..4], &token[length - 4..]),
        }
        .into();
        fields
    }
}

fn bind_address(host: &str) -> Option<IpAddr> {
    match host {
        "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
        _ => host.trim_start_matches('[').trim_end_matches(']').parse().ok(),
    }
}

/// The host of `name` or `name:port`, in the form that URLs compare by.
pub(super) fn host_name(authority: &str) -> Option<url::Host> {
    if let Ok(address) = authority.parse() {
        return Some(url::Host::Ipv6(address));
    }
    if authority.contains(['/', '\\', '@', '?', '#', '*']) {
        return None;
    }
    Some(url::Url::parse(&format!("http://{authority}")).ok()?.host()?.to_owned())
}

fn is_model_route(route: &str) -> bool {
    route.split_once('/').is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(values: Value) -> Settings {
        Settings::parse(values.as_object().unwrap())
    }

    #[test]
    fn the_defaults_are_valid_and_safe() {
        for setting in SETTINGS {
            assert_eq!(setting.validate(&setting.default_value()), Ok(()), "{}", setting.name);
        }
        let settings = parse(json!({}));
        assert_eq!(settings.endpoint(), "http://127.0.0.1:8090/mcp");
        assert!(settings.auth_enabled && !settings.self_tools_enabled);
    }

    #[test]
    fn a_wrong_field_costs_only_itself() {
        let settings = parse(json!({"port": "80", "prot": 1, "resourceFirst": true, "host": null}));
        assert_eq!((settings.port, settings.resource_first), (8090, true));
        assert_eq!(
            settings.problems,
            [
                "control.port must be a whole number from 1 to 65535",
                "control.prot is not a setting"
            ]
        );
    }

    #[test]
    fn auth_stays_on_beyond_loopback() {
        assert!(!parse(json!({"authEnabled": false, "host": "::1"})).auth_enabled);
        let exposed = parse(json!({"authEnabled": false, "host": "0.0.0.0"}));
        assert!(exposed.auth_enabled);
        assert_eq!(exposed.problems.len(), 1);
        assert_eq!(exposed.endpoint(), "http://127.0.0.1:8090/mcp");
    }

    #[test]
    fn a_wrong_list_of_models_allows_none() {
        let wrong = parse(json!({"allowedModels": ["no-provider"]}));
        assert!(wrong.allowed_models_enabled && wrong.allowed_models.is_empty());
        assert!(!parse(json!({"allowedModels": []})).allowed_models_enabled);
    }

    #[test]
    fn a_long_approval_timeout_is_honoured() {
        assert_eq!(parse(json!({"approvalTimeoutMs": 3_600_000})).approval_timeout_ms, 3_600_000);
    }

    #[test]
    fn the_public_form_hides_the_token() {
        let shown = parse(json!({"authToken": "abcd-secret-wxyz"})).public();
        assert_eq!(shown["authTokenHint"], "abcd…wxyz");
        assert!(!shown.to_string().contains("secret"));
    }
}
