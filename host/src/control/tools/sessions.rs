//! Tools that make sessions and change how they are set up.

use serde::Deserialize;
use serde_json::json;

use super::Call;
use crate::control::error::{Code, Result};
use crate::control::guard::{Rights, real_path};
use crate::control::limits::DEFAULT_WAIT_MS;
use crate::control::{extend, known};
use crate::dsh::sessions::{ApprovalPolicy, Model, Permission};

/// Everything is checked before anything is made, so a refusal leaves no session behind.
pub(super) async fn create(call: &Call) -> Result {
    let (dsh, preset) = (&call.core.dsh, call.text("preset"));
    let cwd = existing_directory(call.text("cwd"))?;
    let model = chosen_model(call).await?;
    let presets: Vec<_> = dsh.presets().await?.into_iter().map(|preset| preset.id).collect();
    if !presets.iter().any(|id| id == preset) {
        let cause = format!("unknown preset {preset:?}; there are {}", presets.join(", "));
        return Err(Code::UnknownPreset.because(cause));
    }
    let permission = chosen_permission(call).await?;
    let asked_policy = policy_argument(call, "approvalPolicy");
    let policy = asked_policy.unwrap_or(match &call.caller {
        Some(caller) if caller.rights.excludes(ApprovalPolicy::Ask) => ApprovalPolicy::Never,
        _ => permission.approval,
    });
    let (sandbox, directory) = (permission.sandbox, real_path(&cwd));
    call.may_grant(&Rights { sandbox, policy, cwd: directory, preset: Some(preset.into()) })?;

    let id = as_child(call, dsh.create(&cwd, preset)).await?;
    let set_up = async {
        dsh.set_permission(&id, &permission.id).await?;
        dsh.set_policy(&id, policy).await?;
        dsh.select_model(&id, &model).await?;
        if let Some(title) = call.maybe("title").filter(|title| !title.trim().is_empty()) {
            dsh.rename(&id, title).await?;
        }
        Ok(dsh.flush(&id).await?)
    };
    let set_up: Result<()> = set_up.await;
    set_up.map_err(|error| error.with(json!({"sessionId": id})))?;
    Ok(known(json!({
        "sessionId": id,
        "cwd": cwd,
        "model": model,
        "preset": preset,
        "permission": permission.id,
        "approvalPolicy": asked_policy,
        "approvalPolicyApplied": asked_policy.map(|_| true),
        "note": "give it work now, with session_prompt or session_submit",
    })))
}

pub(super) async fn fork(call: &Call) -> Result {
    let source = call.session().await?;
    let now = Rights::of(&source.state());
    call.may_grant(&now)?;
    let (dsh, at_seq) = (&call.core.dsh, call.number("atSeq"));
    let id = as_child(call, dsh.fork(&source.id, at_seq)).await?;
    // A copy has the rights of the point that it was cut at, which the source may have given up.
    if call.caller.is_some() {
        let (permissions, _) = dsh.permissions().await?;
        if let Some(same) = permissions.iter().find(|preset| preset.sandbox == now.sandbox) {
            dsh.set_permission(&id, &same.id).await?;
            dsh.set_policy(&id, now.policy).await?;
        }
    }
    dsh.flush(&id).await?;
    Ok(json!({"ok": true, "sourceSessionId": source.id, "sessionId": id}))
}

pub(super) async fn select_model(call: &Call) -> Result {
    let session = call.session_to_drive().await?;
    let model = chosen_model(call).await?;
    call.core.dsh.select_model(&session.id, &model).await?;
    Ok(json!({"ok": true, "sessionId": session.id, "selected": model}))
}

pub(super) async fn set_permission(call: &Call) -> Result {
    let session = call.session_to_drive().await?;
    let Permission { id, sandbox, approval: policy, .. } = chosen_permission(call).await?;
    call.may_grant(&Rights { sandbox, policy, ..Rights::of(&session.state()) })?;
    call.core.dsh.set_permission(&session.id, &id).await?;
    let mut result = json!({"ok": true, "sessionId": session.id, "permission": id});
    extend(&mut result, json!({"sandbox": sandbox, "approvalPolicy": policy}));
    Ok(result)
}

pub(super) async fn rename(call: &Call) -> Result {
    let session = call.session_to_drive().await?;
    let title = call.core.dsh.rename(&session.id, call.text("title")).await?;
    Ok(json!({"ok": true, "sessionId": session.id, "title": title}))
}

pub(super) async fn archive(call: &Call) -> Result {
    let session = call.session_to_drive().await?;
    let stop = call.flag("stopActivity");
    call.core.dsh.archive(&session.id, stop).await?;
    let stopped = stop.then_some(true);
    Ok(known(
        json!({"ok": true, "sessionId": session.id, "archived": true, "stoppedActivity": stopped}),
    ))
}

pub(super) async fn unarchive(call: &Call) -> Result {
    let session = call.session_to_drive().await?;
    call.core.dsh.unarchive(&session.id).await?;
    Ok(json!({"ok": true, "sessionId": session.id, "archived": false}))
}

pub(super) async fn command(call: &Call) -> Result {
    let (dsh, session) = (&call.core.dsh, call.session_to_drive().await?);
    if call.text("action") == "list" {
        let commands = dsh.commands(&session.id).await?;
        return Ok(json!({"sessionId": session.id, "total": commands.len(), "commands": commands}));
    }
    let name = call.needed("name")?.trim_start_matches('/');
    if let Some(caller) = &call.caller {
        caller.may_run(name)?;
    }
    let line = format!("/{name} {}", call.text("args")).trim_end().to_owned();
    // A command such as compact can outlast the caller's patience, and must not end with it.
    let (dsh, id, spawned_line) = (dsh.clone(), session.id.clone(), line.clone());
    let running = tokio::spawn(async move { dsh.run_command(&id, &spawned_line).await });
    let Ok(ran) = tokio::time::timeout(call.wait(DEFAULT_WAIT_MS), running).await else {
        let note = "the command is still running; its outcome will be in the session's events";
        return Ok(json!({"sessionId": session.id, "line": line, "pending": true, "note": note}));
    };
    let ran = ran.map_err(|panic| Code::DshError.because(panic.to_string()))??;
    let ran = ran.ok_or_else(|| {
        let unknown = Code::NotFound.because(format!("unknown command /{name}"));
        unknown.with(json!({"hint": "action list shows this session's commands"}))
    })?;
    Ok(
        json!({"sessionId": session.id, "line": line, "commandId": ran.id, "ok": ran.ok, "result": ran.result}),
    )
}

pub(super) fn policy_argument(call: &Call, name: &str) -> Option<ApprovalPolicy> {
    ApprovalPolicy::deserialize(call.arguments.get(name)?).ok()
}

/// Runs `make` within the calling session's allowance, and records whose child it made.
async fn as_child(
    call: &Call,
    make: impl Future<Output = std::result::Result<String, crate::dsh::LinkError>>,
) -> Result<String> {
    let Some(caller) = &call.caller else { return Ok(make.await?) };
    let delegation = caller.delegate(&call.core)?;
    let id = make.await?;
    call.core.store.add_child(&id, &caller.id, &delegation.origin)?;
    Ok(id)
}

fn existing_directory(cwd: &str) -> Result<String> {
    let refuse = |cause: String| Code::InvalidCwd.because(format!("cwd {cwd:?} {cause}"));
    let path = std::fs::canonicalize(cwd).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => refuse("does not exist".into()),
        _ => refuse(format!("cannot be opened: {error}")),
    })?;
    match path.to_str() {
        // dsh spells Windows paths without the verbatim prefix.
        Some(text) if path.is_dir() => {
            Ok(text.replacen(r"\\?\UNC\", r"\\", 1).trim_start_matches(r"\\?\").into())
        }
        _ => Err(refuse("is not a directory".into())),
    }
}

async fn chosen_model(call: &Call) -> Result<Model> {
    let (dsh, settings) = (&call.core.dsh, call.core.settings());
    let model = Model {
        provider: call.text("provider").into(),
        model: call.text("model").into(),
        reasoning_effort: call.maybe("reasoningEffort").map(Into::into),
    };
    let route = format!("{}/{}", model.provider, model.model);
    if settings.allowed_models_enabled && !settings.allowed_models.contains(&route) {
        let cause = format!("{route} is not in allowedModels: {}", json!(settings.allowed_models));
        return Err(Code::ModelNotAllowed.because(cause));
    }
    let routes = dsh.models().await?.routes();
    if !routes.contains(&route) {
        let cause = format!("unknown model {route}; there are {}", routes.join(", "));
        return Err(Code::UnknownModel.because(cause));
    }
    dsh.resolve_model(&model).await.map_err(|error| Code::UnknownModel.because(error.to_string()))
}

/// The preset named; or else dsh's default, narrowed to the calling session's sandbox.
async fn chosen_permission(call: &Call) -> Result<Permission> {
    let (mut all, default) = call.core.dsh.permissions().await?;
    let name = call.maybe("permission").unwrap_or(&default);
    let Some(mut index) = all.iter().position(|preset| preset.id == name) else {
        let choices: Vec<_> = all.iter().map(|preset| preset.id.as_str()).collect();
        let cause = format!("unknown permission {name:?}; there are {}", choices.join(", "));
        return Err(Code::UnknownPreset.because(cause));
    };
    if let Some(own) = call.caller.as_ref().map(|caller| caller.rights.sandbox)
        && call.maybe("permission").is_none()
        && all[index].sandbox > own
    {
        index = all.iter().position(|preset| preset.sandbox == own).unwrap_or(index);
    }
    Ok(all.swap_remove(index))
}
