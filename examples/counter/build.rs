//! Bundles the View's script with the MCP Apps SDK, and puts it into the View's page.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=view.html");
    println!("cargo::rerun-if-changed=view.js");
    let esbuild = if cfg!(windows) { "esbuild.cmd" } else { "esbuild" };
    let bundle = Command::new(Path::new("../../node_modules/.bin").join(esbuild))
        .args(["view.js", "--bundle", "--minify", "--format=esm"])
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run esbuild ({error}); run `pnpm install` first"))?;
    if !bundle.status.success() {
        return Err("esbuild could not bundle view.js".into());
    }
    let page = fs::read_to_string("view.html")?;
    let page = page.replace("/* view.js */", &String::from_utf8(bundle.stdout)?);
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("view.html"), page)?)
}
