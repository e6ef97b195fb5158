//! Whether Porthole is ready to run in a dsh profile. Nothing is changed, and no server is started.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use super::{Level, Report, counted};
use crate::config::{Config, Import, ServerConfig, Settings, StateDir, Transport};
use crate::dsh::RICE_PACKAGE;
use crate::plugin::{PACKAGE_NAME, RIVALS};
use crate::{control, store};

const OLDEST_DSH: &str = "0.2.1-rc.2";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// Checks dsh, the plugin in `profile`, Porthole's data and its configuration.
pub async fn check_installation(profile: &str, dsh: &Path) -> io::Result<Report> {
    let mut report = Report::default();
    let home = StateDir::dsh_home()?;
    let folder = home.join("profiles").join(profile);
    check_dsh(&mut report, dsh, &home).await;
    let is_installed = check_plugin(&mut report, profile, &folder).await;
    let row = check_row(&mut report, &folder.join("cordis.patch.yml"));
    // Otherwise the port would be one that Porthole may never ask for.
    let knows_port = is_installed && row.is_some();
    let row = row.unwrap_or_default();
    let mut config = Config::from_row(&row);
    let state = check_state(&mut report, &home.join("porthole"));
    if let Some(state) = &state {
        let merged = Settings::open(state.clone(), row).current();
        for problem in merged.problems.iter().filter(|it| !config.problems.contains(it)) {
            report.about("settings").error("config", problem, "change it in Settings → MCP Apps");
        }
        config = Config::clone(&merged);
    }
    for server in config.servers.iter().filter(|server| server.enabled) {
        check_command(&mut report, server);
    }
    if knows_port {
        check_control(&mut report, &config, state.as_ref());
    }
    Ok(report)
}

async fn check_dsh(report: &mut Report, dsh: &Path, home: &Path) {
    let mut subject = report.about("dsh");
    let upgrade = format!("install dsh {OLDEST_DSH} or later");
    match version_of(Command::new(dsh).env("DSH_HOME", home)).await {
        Ok(version) if release(&version) >= release(OLDEST_DSH) => subject.ok("dsh", version),
        Ok(version) => subject.error("dsh", format!("{version} is too old"), upgrade),
        // dsh also runs through npx, or as the desktop app.
        Err(cause) => subject.warning(
            "dsh",
            format!("cannot run {}: {cause}", dsh.display()),
            format!("{upgrade}, or name the command with --dsh"),
        ),
    }
}

/// Gives whether the profile has Porthole.
async fn check_plugin(report: &mut Report, profile: &str, folder: &Path) -> bool {
    let mut subject = report.about(format!("profile {profile}"));
    let install = format!("porthole install --profile {profile}");
    let manifest = fs::read_to_string(folder.join("package.json")).unwrap_or_default();
    let manifest: Value =
        serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
    let has = |package: &str| manifest["dependencies"][package].is_string();
    let remove = |package| format!("dsh plugin --profile {profile} remove {package}");
    for rival in RIVALS.into_iter().filter(|rival| has(rival)) {
        subject.error("plugin", format!("it has {rival}, which uses the same row"), remove(rival));
    }
    if has(RICE_PACKAGE) {
        let message = format!("it has {RICE_PACKAGE}, which may take the control server's port");
        subject.warning("plugin", message, remove(RICE_PACKAGE));
    }
    if !has(PACKAGE_NAME) {
        subject.error("plugin", "Porthole is not installed in it", install);
        return false;
    }
    let binary = format!("bin/porthole{}", std::env::consts::EXE_SUFFIX);
    let binary = folder.join("node_modules").join(PACKAGE_NAME).join(binary);
    match version_of(&mut Command::new(&binary)).await {
        Ok(version) if version == VERSION => subject.ok("plugin", format!("Porthole {version}")),
        Ok(version) => {
            subject.warning("plugin", format!("it has Porthole {version}, not {VERSION}"), install);
        }
        Err(cause) => {
            subject.error("plugin", format!("cannot run {}: {cause}", binary.display()), install);
        }
    }
    true
}

/// `None` if the file cannot be read.
fn check_row(report: &mut Report, patch: &Path) -> Option<Value> {
    if !patch.exists() {
        return Some(Value::Null);
    }
    match Import::from_profile(patch) {
        Ok(import) => {
            report.add_file(patch, &import.problems);
            Some(import.row)
        }
        Err(error) => {
            let fix = "mend that line; if it uses !!js, which only dsh evaluates, nothing is wrong";
            report.about("row").warning("config", format!("not checked: {error}"), fix);
            None
        }
    }
}

fn check_state(report: &mut Report, path: &Path) -> Option<StateDir> {
    let mut subject = report.about(path.display());
    let Some(state) = StateDir::existing(path) else {
        if path.exists() {
            subject.error("state", "it is not a folder", "move it away");
        } else {
            subject.ok("state", "will be made at the first start");
        }
        return None;
    };
    #[cfg(unix)]
    if fs::metadata(path).is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0) {
        subject.warning(
            "state",
            "other users can read it",
            format!("chmod 700 {}", path.display()),
        );
    }
    if let Err(error) = tempfile::tempfile_in(path) {
        subject.error(
            "state",
            format!("cannot write there: {error}"),
            "make it yours and writable",
        );
    }
    let readable = Settings::read_saved(&state).map_err(|error| {
        subject.add(Level::Error, "settings", error);
    });
    match store::inspect(&state) {
        Ok(()) => subject.ok("store", "the store is sound"),
        Err(error @ store::StoreError::Newer(_)) => _ = subject.add(Level::Error, "store", error),
        Err(error) => {
            let fix = format!("move {} away; old chats then show text results", store::FILE_NAME);
            subject.error("store", error, fix);
        }
    }
    readable.ok().map(|_| state)
}

fn check_command(report: &mut Report, server: &ServerConfig) {
    let mut subject = report.about(format!("server {}", server.name));
    let Transport::Stdio { command, cwd, env, .. } = &server.transport else {
        return subject.ok("server", "its settings are valid");
    };
    if let Some(cwd) = cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
        let message = format!("its cwd {} is not a folder", cwd.display());
        return subject.error("server", message, "make the folder, or change cwd");
    }
    let own_path = env.get("PATH").map(String::as_str).filter(|path| !path.contains("${"));
    match crate::program::find(command, own_path, cwd.as_deref()) {
        Some(found) => subject.ok("server", format!("runs {}", found.display())),
        None => {
            let message = format!("the command {command:?} was not found");
            subject.error("server", message, "install it, or give its full path");
        }
    }
}

fn check_control(report: &mut Report, config: &Config, state: Option<&StateDir>) {
    let mut subject = report.about("control server");
    let elsewhere = "change it in Settings → MCP Service, or in the row";
    for problem in control::setting_problems(&config.control) {
        subject.error("control", problem, elsewhere);
    }
    let Some(address) = control::listen_address(&config.control) else {
        return subject.ok("control", "switched off");
    };
    let running = state.and_then(|state| control::running_endpoint(state.path()));
    match (running, std::net::TcpListener::bind(address)) {
        (Some(endpoint), _) => subject.ok("control", format!("running at {endpoint}")),
        (None, Ok(_)) => subject.ok("control", format!("will listen on {address} once dsh runs")),
        (None, Err(error)) if error.kind() == ErrorKind::AddrInUse => {
            let fix = format!("stop that program, or {elsewhere}");
            subject.error("control", format!("another program holds {address}"), fix);
        }
        (None, Err(error)) => {
            subject.error("control", format!("cannot listen on {address}: {error}"), elsewhere);
        }
    }
    match state.map(|state| control::Tokens::new(state.path()).list()).transpose() {
        Ok(tokens) => subject.ok("tokens", counted(tokens.unwrap_or_default().len(), "token")),
        Err(error) => subject.error("tokens", error, "make that folder yours and readable"),
    }
}

/// The last word that `--version` prints.
async fn version_of(command: &mut Command) -> io::Result<String> {
    let output = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(VERSION_TIMEOUT, output).await??;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.split_whitespace().next_back().filter(|_| output.status.success());
    version.map(str::to_owned).ok_or_else(|| io::Error::other("it does not say its version"))
}

fn release(version: &str) -> Option<semver::Version> {
    version.trim_start_matches('v').parse().ok()
}
