//! The control server's page.

use std::net::TcpListener;

use anyhow::{Context, Result, anyhow, bail, ensure};
use porthole_panel_api as page;
use porthole_panel_api::Input;
use serde_json::{Map, Value, json};

use super::update;
use crate::config::{Settings, StateDir};
use crate::control::{
    ClientInfo, ClientKind, Control, ListenState, SETTINGS, Setting, SettingKind, Tokens,
    setting_problems,
};
use crate::dsh::Link;

type Values = Map<String, Value>;

pub(super) struct Service {
    pub(super) tokens: Tokens,
    settings: Settings,
    link: Link,
    control: Control,
}

impl Service {
    pub(super) fn new(settings: Settings, state: &StateDir, link: Link, control: Control) -> Self {
        Self { tokens: Tokens::new(state.path()), settings, link, control }
    }

    pub(super) async fn describe(&self) -> Result<page::Service> {
        let importable = self.importable().await.into_iter().map(|(name, _)| name).collect();
        let status = self.control.status().borrow().clone();
        let config = self.settings.current();
        let tokens = self.tokens.list()?.into_iter();
        Ok(page::Service {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            listening: status.state == ListenState::Listening,
            failure: match status.state {
                ListenState::Failed { cause } => Some(cause),
                _ => None,
            },
            endpoint: status.endpoint,
            started_at: status.started_at,
            problems: status.problems,
            settings: SETTINGS.iter().map(|setting| self.show(setting, &config.control)).collect(),
            tokens: tokens
                .map(|it| page::Token { id: it.id, name: it.name, created_at: it.created_at })
                .collect(),
            clients: status.clients.into_iter().map(client).collect(),
            importable,
        })
    }

    pub(super) async fn models(&self) -> Result<Vec<String>> {
        self.control.models().await.map_err(|cause| anyhow!(cause))
    }

    pub(super) fn snippets(&self, token: &str) -> Vec<page::Snippet> {
        let endpoint = self.control.status().borrow().endpoint.clone();
        let snippet = |client: ClientKind| page::Snippet {
            client: client.title().to_owned(),
            file: client.file().to_owned(),
            text: client.snippet(&endpoint, token),
        };
        ClientKind::ALL.map(snippet).into()
    }

    /// Saves one setting, unless it is locked, invalid, or names an address that cannot be had.
    pub(super) async fn set(&self, name: String, value: Value) -> Result<()> {
        let setting = find(&name).with_context(|| format!("{name} is not a setting"))?;
        ensure!(!self.is_locked(&name), "{name} is set by dsh's row");
        if !value.is_null() {
            setting.validate(&value).map_err(|cause| anyhow!("{name} {cause}"))?;
        }
        let before = self.settings.current().control.clone();
        let mut after = before.clone();
        after.insert(name.clone(), value.clone());
        let known = setting_problems(&before);
        if let Some(new) = setting_problems(&after).iter().find(|it| !known.contains(it)) {
            bail!("{}", new.trim_start_matches("control."));
        }
        check_address(&before, &after)?;
        self.save(Values::from_iter([(name, value)])).await
    }

    pub(super) async fn import(&self) -> Result<()> {
        self.save(self.importable().await).await
    }

    /// The valid fields of a `dsh-rice-on-a-stick` row that nobody has set here.
    async fn importable(&self) -> Values {
        // Without dsh's list of rows there is nothing to offer, and the page is still of use.
        let rows = self.link.rice_rows().await.unwrap_or_default();
        let config = self.settings.current();
        let fields = rows.iter().filter_map(|row| row.config.as_object()).flatten();
        let wanted = fields.filter(|&(name, value)| {
            let differs = |it: &Setting| it.validate(value).is_ok() && it.default_value() != *value;
            !config.control.contains_key(name) && find(name).is_some_and(differs)
        });
        wanted.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    async fn save(&self, values: Values) -> Result<()> {
        update(&self.settings, move |saved| {
            let control = saved.entry("control").or_insert(json!({})).as_object_mut();
            let control = control.context("control in the settings file is not an object")?;
            control.extend(values);
            control.retain(|_, value| !value.is_null());
            Ok(())
        })
        .await
    }

    fn show(&self, setting: &Setting, values: &Values) -> page::Setting {
        let mut value = value_of(setting.name, values);
        let input = match setting.kind {
            SettingKind::Switch => Input::Switch,
            SettingKind::Integer(..) => Input::Number,
            SettingKind::Choice(words) => {
                Input::Choice(words.iter().map(|&w| w.to_owned()).collect())
            }
            SettingKind::Address => Input::Text,
            SettingKind::Hosts => Input::List,
            SettingKind::Models => Input::Models,
            SettingKind::Secret => {
                value = (value != "").into();
                Input::Secret
            }
        };
        let locked = self.is_locked(setting.name);
        page::Setting { name: setting.name.to_owned(), input, value, locked }
    }

    fn is_locked(&self, name: &str) -> bool {
        !self.settings.row()["control"][name].is_null()
    }
}

fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name == name)
}

/// The value in force: the one given if it is valid, else the default.
fn value_of(name: &str, values: &Values) -> Value {
    let Some(setting) = find(name) else { return Value::Null };
    let given = values.get(name).filter(|value| setting.validate(value).is_ok());
    given.cloned().unwrap_or_else(|| setting.default_value())
}

/// Binds a changed address once, so that a bad one never costs the clients the working one.
fn check_address(before: &Values, after: &Values) -> Result<()> {
    let changed = |name| value_of(name, before) != value_of(name, after);
    if !changed("host") && !changed("port") {
        return Ok(());
    }
    let host = value_of("host", after);
    let host = host.as_str().unwrap_or_default().trim_matches(['[', ']']);
    // The old listener still holds an unchanged port.
    let port = value_of("port", after).as_u64().filter(|_| changed("port")).unwrap_or(0);
    let place = if port == 0 { host.to_owned() } else { format!("port {port} of {host}") };
    TcpListener::bind((host, u16::try_from(port)?))
        .with_context(|| format!("cannot listen on {place}"))?;
    Ok(())
}

fn client(client: ClientInfo) -> page::Client {
    page::Client {
        source: format!("{}:{}", client.remote_address, client.remote_port),
        user_agent: client.user_agent,
        token: client.token,
        connected_at: client.connected_at,
        last_activity: client.last_activity,
        requests: client.requests,
        subscriptions: client.subscriptions,
    }
}
