//! Running other programs.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Profile {
    Debug,
    Release,
}

impl Profile {
    /// Returns the binary's path.
    pub(crate) fn build_host(self) -> Result<PathBuf> {
        let (profile, folder) = match self {
            Self::Debug => ("dev", "debug"),
            Self::Release => ("release", "release"),
        };
        announce(&format!("making a {folder} build"));
        run(command("cargo build --locked --package dsh-porthole --profile").arg(profile))?;
        Ok(target_folder().join(folder).join(format!("porthole{}", env::consts::EXE_SUFFIX)))
    }
}

pub(crate) fn target_folder() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()).into()
}

pub(crate) fn announce(step: &str) {
    eprintln!("dev: {step}");
}

/// `line` is split at spaces, and no shell sees it.
pub(crate) fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_run(command))?;
    ensure!(status.success(), "{} failed with {status}", command.get_program().display());
    Ok(())
}

/// Like [`run`], and shows `observe` each line of standard output.
pub(crate) fn run_observed(command: &mut Command, mut observe: impl FnMut(&str)) -> Result<()> {
    let mut child = command.stdout(Stdio::piped()).spawn().with_context(|| cannot_run(command))?;
    for line in BufReader::new(child.stdout.take().context("no output pipe")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        observe(&line);
    }
    let status = child.wait()?;
    ensure!(status.success(), "{} failed with {status}", command.get_program().display());
    Ok(())
}

/// Becomes `command` where the system can, so that a signal to `./dev` reaches it.
pub(crate) fn hand_over(command: &mut Command) -> Result<()> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command)).context(cannot_run(command));
    #[cfg(not(unix))]
    run(command)
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}
