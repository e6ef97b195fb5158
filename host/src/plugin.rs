//! Writes the dsh plugin package: its manifest, its two JavaScript halves and this binary.

use std::borrow::Cow;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use crate::script::compact;

/// The package's name in a dsh profile.
pub const PACKAGE_NAME: &str = "dsh-porthole";

/// Plugins that bring a row with the id of ours.
pub const RIVALS: [&str; 2] = ["@creative-dswork/dsh-uni-editor", "@creative-dswork/dsh-mcp-apps"];

/// Paths in the workspace, sorted, with their contents.
static SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/plugin.rs"));

/// Writes the package to `folder`, which must be missing or empty.
pub fn write_package(folder: &Path) -> Result<()> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        bail!("{} is not empty", folder.display());
    }
    write_files(folder).with_context(|| format!("cannot write the plugin to {}", folder.display()))
}

fn write_files(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("bin"))?;
    fs::create_dir_all(folder.join("node"))?;
    fs::write(folder.join("package.json"), manifest()?)?;
    fs::write(folder.join("cordis.patch.yml"), source("dsh-plugin/cordis.patch.yml")?)?;
    fs::write(folder.join("client.js"), browser_half()?)?;
    fs::write(folder.join("LICENSE"), include_bytes!("../../LICENSE"))?;
    for path in scripts_in("dsh-plugin/node/") {
        fs::write(folder.join(path.trim_start_matches("dsh-plugin/")), source(path)?)?;
    }
    let binary = folder.join("bin").join(format!("porthole{}", env::consts::EXE_SUFFIX));
    fs::copy(env::current_exe()?, binary)?;
    Ok(())
}

/// The manifest, with this binary's version and platform.
fn manifest() -> Result<String> {
    let mut manifest: Map<String, Value> =
        serde_json::from_slice(&source("dsh-plugin/package.json")?)?;
    manifest.insert("version".into(), json!(env!("CARGO_PKG_VERSION")));
    manifest.insert("os".into(), json!([npm_name(env::consts::OS)]));
    manifest.insert("cpu".into(), json!([npm_name(env::consts::ARCH)]));
    Ok(serde_json::to_string_pretty(&manifest)? + "\n")
}

fn npm_name(os_or_arch: &str) -> &str {
    match os_or_arch {
        "aarch64" => "arm64",
        "macos" => "darwin",
        "windows" => "win32",
        "x86_64" => "x64",
        same => same,
    }
}

/// dsh loads one classic script a plugin, and joins it with those of others: so one scope.
fn browser_half() -> Result<Vec<u8>> {
    let mut paths: Vec<_> =
        scripts_in("bridge-wasm/js/connect.js").chain(scripts_in("dsh-plugin/client/")).collect();
    // The entry point uses what the others define.
    paths.sort_by_key(|path| path.ends_with("/index.js"));
    let mut script = b";(() => {\n'use strict';\n".to_vec();
    for path in paths {
        script.extend(compact(str::from_utf8(&source(path)?)?).into_bytes());
        script.extend_from_slice(b";\n");
    }
    script.extend_from_slice(b"})();\n");
    Ok(script)
}

fn scripts_in(prefix: &str) -> impl Iterator<Item = &'static str> {
    let paths = SOURCES.iter().map(|&(path, _)| path);
    paths.filter(move |path| path.starts_with(prefix) && path.ends_with(".js"))
}

/// A debug build reads its checkout, so that an edited script needs no rebuild.
fn source(path: &str) -> Result<Cow<'static, [u8]>> {
    if cfg!(debug_assertions) {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
        return Ok(fs::read(&file).with_context(|| file.display().to_string())?.into());
    }
    let embedded = SOURCES.iter().find(|&&(name, _)| name == path);
    Ok(embedded.with_context(|| format!("{path} is not in this binary"))?.1.into())
}
