//! Tools that describe the server and what dsh has to offer.

use serde_json::{Value, json};

use super::Call;
use crate::control::error::{Code, Result};
use crate::control::{ListenState, guide, known, native, now_ms};

pub(super) async fn echo(call: &Call) -> Result {
    Ok(format!("echo: {} @ {}", call.text("text"), now_ms()).into())
}

pub(super) async fn get_started(call: &Call) -> Result {
    let text = guide::section(call.maybe("section").unwrap_or("all"));
    if call.caller.is_none() {
        return Ok(text.into());
    }
    let note = format!("Inside dsh, the name of every tool starts with `{}`.", native::PREFIX);
    Ok(format!("{note}\n\n{}", native::with_prefix(text)).into())
}

pub(super) async fn status(call: &Call) -> Result {
    let core = &call.core;
    let (settings, status, clients) = (core.settings(), core.status.borrow(), core.clients.list());
    let subscribers =
        || clients.iter().map(|client| client.subscriptions).filter(|&count| count > 0);
    Ok(known(json!({
        "name": "porthole",
        "version": env!("CARGO_PKG_VERSION"),
        "listening": status.state == ListenState::Listening,
        "listenError": match &status.state {
            ListenState::Failed { cause } => Some(cause),
            _ => None,
        },
        "httpEnabled": settings.http,
        "endpoint": settings.endpoint(),
        "startedAt": status.started_at,
        "uptimeMs": now_ms().saturating_sub(status.started_at),
        "config": settings.public(),
        "problems": settings.problems,
        "stats": {
            "connections": clients.len(),
            "subscriptions": {
                "connections": subscribers().count(),
                "subscriptions": subscribers().sum::<usize>(),
            },
            "selfTools": if settings.self_tools_enabled { super::TOOLS.len() } else { 0 },
        },
        "connections": clients,
    })))
}

pub(super) async fn tools(call: &Call) -> Result {
    Ok(json!({
        "source": "global-registry",
        "note": "a session also has the tools of its preset",
        "tools": call.core.dsh.global_tools().await?,
    }))
}

pub(super) async fn workspaces(call: &Call) -> Result {
    let workspaces = call.core.dsh.workspaces().await?.items;
    let rows = workspaces.iter().map(|workspace| {
        json!({
            "id": workspace.id,
            "path": workspace.path,
            "sessionCount": workspace.session_ids.len(),
            "sessionIds": workspace.session_ids,
        })
    });
    Ok(json!({"total": workspaces.len(), "workspaces": rows.collect::<Value>()}))
}

pub(super) async fn models(call: &Call) -> Result {
    let (dsh, settings) = (&call.core.dsh, call.core.settings());
    let (mut catalog, presets) = (dsh.models().await?, dsh.presets().await?);
    if let Some(only) = call.maybe("provider").filter(|id| !id.is_empty()) {
        catalog.providers.retain(|provider| provider.id == only);
        catalog.failures.retain(|failure| failure["id"] == only);
        if catalog.providers.is_empty() && catalog.failures.is_empty() {
            let choices = catalog.routable_providers.join(", ");
            return Err(Code::UnknownModel
                .because(format!("unknown provider {only:?}; there are {choices}")));
        }
    }
    Ok(known(json!({
        "source": "sessionController",
        "default": catalog.default,
        "routableProviders": catalog.routable_providers,
        "providers": catalog.providers,
        "failures": (!catalog.failures.is_empty()).then_some(&catalog.failures),
        "config": {
            "allowedModels": settings.allowed_models,
            "allowedModelsEnabled": settings.allowed_models_enabled,
        },
        "presets": presets.iter().map(|preset| &preset.id).collect::<Vec<_>>(),
    })))
}

pub(super) async fn permissions(call: &Call) -> Result {
    let (permissions, default) = call.core.dsh.permissions().await?;
    Ok(json!({"default": default, "permissions": permissions}))
}
