//! Checks for the tools that the browser crates need, so that one message names all that lack.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::Result;

const TARGET: &str = "wasm32-unknown-unknown";

pub(crate) fn require(workspace: &Path) -> Result<()> {
    let bindgen = bindgen_version(workspace)?;
    let rustc = env::var("RUSTC")?;
    let has_target = output(&rustc, &["--print", "target-libdir", "--target", TARGET])
        .is_some_and(|folder| Path::new(&folder).is_dir());
    let runs = |program| output(program, &["--version"]).is_some();
    let has_bindgen =
        output("wasm-bindgen", &["--version"]).is_some_and(|version| version.contains(&bindgen));

    let commands: Vec<String> = [
        (has_target, format!("rustup target add {TARGET}")),
        (runs("trunk"), "cargo install --locked trunk@0.21.14".into()),
        (has_bindgen, format!("cargo install --locked wasm-bindgen-cli@{bindgen}")),
        (runs("wasm-opt") && runs("wasm2js"), "npm install --global binaryen@121".into()),
    ]
    .into_iter()
    .filter(|(is_present, _)| !is_present)
    .map(|(_, command)| format!("    {command}"))
    .collect();
    if commands.is_empty() {
        return Ok(());
    }
    Err(format!(
        "Porthole's browser code needs tools that are missing. Install them with:\n{}\n\
         In a checkout, `./dev exec cargo build` installs them for you.",
        commands.join("\n")
    )
    .into())
}

/// The command must have the very version of the crate.
fn bindgen_version(workspace: &Path) -> Result<String> {
    let manifest = fs::read_to_string(workspace.join("Cargo.toml"))?;
    let version = manifest.lines().find_map(|line| line.strip_prefix("wasm-bindgen = \"="));
    Ok(version.ok_or("Cargo.toml does not pin wasm-bindgen")?.trim_end_matches('"').to_owned())
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    // trunk refuses the usual `NO_COLOR=1`.
    let output = Command::new(program).args(arguments).env_remove("NO_COLOR").output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
