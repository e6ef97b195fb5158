//! Builds the browser crates, and lists the files that the binary embeds.

#[path = "build/files.rs"]
mod files;
#[path = "src/script.rs"]
mod script;
#[path = "build/tools.rs"]
mod tools;
#[path = "build/trunk.rs"]
mod trunk;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use trunk::WebCrate;
use wasm_encoder::{CustomSection, Section};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each one's files are embedded as `<name>/<file>`.
const WEB_CRATES: &[WebCrate] = &[
    WebCrate::module("proxy", "proxy-page"),
    WebCrate::module("bridge", "bridge-wasm"),
    WebCrate::page("observe", "observe-shell"),
    WebCrate::module("panel", "panel"),
];

/// Names a folder of built crates, laid out as `target/web/dist`. One found there is not built.
const PREBUILT: &str = "PORTHOLE_WEB_DIST";

/// The folders that the plugin package is made from.
const PLUGIN_FOLDERS: &[&str] = &["bridge-wasm/js", "dsh-plugin"];

fn main() {
    if let Err(error) = generate() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn generate() -> Result<()> {
    let host = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let workspace = host.parent().ok_or("the host crate is outside its workspace")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);

    // Clippy makes no binary, so it needs no assets.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let crates = if env::var_os("CLIPPY_ARGS").is_some() { &[] } else { WEB_CRATES };
    fs::write(out.join("assets.rs"), asset_table(crates, workspace, &out)?)?;
    fs::write(out.join("plugin.rs"), plugin_table(workspace)?)?;
    Ok(())
}

/// Source for a `&[(name, bytes, etag)]`.
fn asset_table(crates: &[WebCrate], workspace: &Path, out: &Path) -> Result<String> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let prebuilt = env::var_os(PREBUILT).map(|folder| workspace.join(folder));
    if let Some(folder) = &prebuilt {
        if !folder.is_dir() {
            return Err(format!("{PREBUILT} names {}, which is no folder", folder.display()).into());
        }
        files::watch(folder);
    }
    // OUT_DIR is <target>/<profile>/build/<package>/out. The outer cargo has locked its profile's
    // folder, and all profiles share the one here.
    let target = out.ancestors().nth(4).ok_or("OUT_DIR is outside a target folder")?.join("web");
    fs::create_dir_all(&target)?;
    let lock = fs::File::create(target.join("dist.lock"))?;
    lock.lock()?;

    let (mut table, mut proxy_wasm) = (String::new(), Vec::new());
    for web_crate in crates {
        let dist = match prebuilt.as_ref().map(|folder| folder.join(web_crate.name)) {
            Some(dist) if dist.is_dir() => dist,
            _ => web_crate.build(workspace, &target)?,
        };
        for file in files::below(&dist)? {
            let name = format!("{}/{}", web_crate.name, files::relative_name(&file, &dist)?);
            // A copy, since another build may replace `dist` before rustc reads it.
            let copy = out.join(name.replace('/', "-"));
            let mut bytes = fs::read(&file)?;
            // The bridge hands it to each proxy. No browser shares its cache between their sites.
            if name == "proxy/proxy_bg.wasm" {
                proxy_wasm = bytes;
                continue;
            }
            if name == "bridge/bridge_bg.wasm" {
                let section = CustomSection { name: "proxy".into(), data: (&proxy_wasm).into() };
                section.append_to(&mut bytes);
            }
            fs::write(&copy, bytes)?;
            let etag = format!("\"{}\"", files::digest(out, std::slice::from_ref(&copy))?);
            writeln!(table, "({name:?}, include_bytes!({copy:?}), {etag:?}),")?;
        }
    }
    Ok(format!("&[{table}]"))
}

/// Source for a `&[(path in the workspace, bytes)]`, sorted by path.
fn plugin_table(workspace: &Path) -> Result<String> {
    let mut table = String::new();
    for folder in PLUGIN_FOLDERS.iter().map(|folder| workspace.join(folder)) {
        files::watch(&folder);
        for file in files::below(&folder)? {
            let name = files::relative_name(&file, workspace)?;
            writeln!(table, "({name:?}, include_bytes!({file:?})),")?;
        }
    }
    Ok(format!("&[{table}]"))
}
