//! `porthole install` and `porthole uninstall`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{ffi::OsString, fs};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::config::StateDir;
use crate::plugin::{self, PACKAGE_NAME, RIVALS};

/// Add this binary to a dsh profile as a plugin, or update it there
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  porthole install
  porthole install --profile work --dsh ~/venv/bin/dsh
  porthole install --write-to ./dsh-porthole")]
pub(super) struct Args {
    #[command(flatten)]
    profile: Profile,

    /// Only write the plugin package to this new folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["name", "dsh"])]
    write_to: Option<PathBuf>,
}

/// Remove the plugin from a dsh profile, keeping its data
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  porthole uninstall
  porthole uninstall --purge")]
pub(super) struct UninstallArgs {
    #[command(flatten)]
    profile: Profile,

    /// Also delete Porthole's stored results, settings, consents and tokens
    #[arg(long)]
    purge: bool,
}

#[derive(clap::Args)]
struct Profile {
    /// The dsh profile
    #[arg(long = "profile", value_name = "NAME", default_value = "web", value_parser = folder_name)]
    name: String,

    /// The dsh command
    #[arg(long, value_name = "PATH", default_value = "dsh", value_parser = super::program)]
    dsh: PathBuf,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match &self.write_to {
            Some(folder) => plugin::write_package(folder)?,
            None => install(&self.profile)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn install(profile: &Profile) -> Result<()> {
    let name = &profile.name;
    if let Some(rival) = RIVALS.iter().find(|rival| has_plugin(name, rival)) {
        bail!(
            "the profile has {rival}, which Porthole replaces; your servers are kept if you run: \
             dsh plugin --profile {name} remove {rival}"
        );
    }
    let state = StateDir::from_env()?;
    let _lock = state.lock("packages")?;
    let packages = packages_of(&state, name);
    fs::create_dir_all(&packages)?;

    // pnpm takes a path that it has seen for unchanged, so each install gets a new one. The folder
    // has to stay, since the profile refers to it.
    let prefix = concat!(env!("CARGO_PKG_VERSION"), "-");
    let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(&packages)?;
    plugin::write_package(folder.path())?;
    // `file:` makes a copy, where a bare path would make a link.
    let mut spec = OsString::from("file:");
    spec.push(folder.path());
    profile.run_dsh_plugin("add", spec)?;
    let current = folder.keep();

    for entry in fs::read_dir(&packages)? {
        let older = entry?.path();
        if older != current {
            remove_folder(&older)?;
        }
    }
    println!("Porthole is installed in the dsh profile \"{name}\". Restart dsh if it is running.");
    Ok(())
}

impl UninstallArgs {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let name = &self.profile.name;
        if self.purge {
            refuse_if_shared(name)?;
            refuse_if_running()?;
        }
        if has_plugin(name, PACKAGE_NAME) {
            self.profile.run_dsh_plugin("remove", PACKAGE_NAME.into())?;
            println!("Porthole is removed from the dsh profile \"{name}\".");
        } else {
            println!("Porthole is not in the dsh profile \"{name}\".");
        }
        let state = StateDir::from_env()?;
        if self.purge {
            remove_folder(state.path())?;
            println!("Nothing is left of {}.", state.path().display());
        } else {
            remove_folder(&packages_of(&state, name))?;
            println!("Its data stays in {}, until you delete that folder.", state.path().display());
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Profile {
    fn run_dsh_plugin(&self, verb: &str, package: OsString) -> Result<()> {
        let dsh = self.dsh.display();
        let status = Command::new(&self.dsh)
            .args(["plugin", "--profile", &self.name, verb])
            .arg(package)
            // dsh's Python launcher has no default.
            .env("DSH_HOME", StateDir::dsh_home()?)
            .status()
            .with_context(|| format!("cannot run {dsh} (name the command with --dsh)"))?;
        ensure!(status.success(), "`{dsh} plugin {verb}` failed with {status}");
        Ok(())
    }
}

/// All profiles of a dsh home keep their data in one folder.
fn refuse_if_shared(profile: &str) -> Result<()> {
    for entry in fs::read_dir(StateDir::dsh_home()?.join("profiles")).into_iter().flatten() {
        let other = entry?.file_name().to_string_lossy().into_owned();
        ensure!(
            other == profile || !has_plugin(&other, PACKAGE_NAME),
            "the profile \"{other}\" uses the same data; first run: \
             porthole uninstall --profile {other}"
        );
    }
    Ok(())
}

/// Only a dsh whose control server is on can be noticed.
fn refuse_if_running() -> Result<()> {
    let endpoint = crate::control::running_endpoint(StateDir::from_env()?.path());
    ensure!(endpoint.is_none(), "a running dsh uses the data; stop it first");
    Ok(())
}

fn has_plugin(profile: &str, package: &str) -> bool {
    let manifest = || {
        let path = StateDir::dsh_home().ok()?.join("profiles").join(profile).join("package.json");
        let text = fs::read_to_string(path).ok()?;
        serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok()
    };
    manifest().is_some_and(|manifest| manifest["dependencies"][package].is_string())
}

fn packages_of(state: &StateDir, profile: &str) -> PathBuf {
    state.path().join("packages").join(profile)
}

fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot delete {}", folder.display())),
    }
}

fn folder_name(name: &str) -> Result<String, &'static str> {
    let is_plain = Path::new(name).file_name().is_some_and(|last| last == name);
    is_plain.then(|| name.to_owned()).ok_or("a profile's name is one folder name")
}
