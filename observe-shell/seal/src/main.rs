//! Trunk's `post_build` hook for the observe App.
//!
//! It folds the staged page, wasm and glue into one HTML file, whose policy pins its one script and
//! its one style sheet. The default policy of MCP Apps forbids wasm, so the script holds none.

mod minify;
mod script;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

const GLUE: &str = "porthole-observe-shell.js";
const WASM: &str = "porthole-observe-shell_bg.wasm";
const TRUNK_LINK: &str = "<link data-trunk";

fn main() -> Result<()> {
    let stage = env::var_os("TRUNK_STAGING_DIR").context("run this through `trunk build`")?;
    let stage = PathBuf::from(stage);
    let (glue, wasm) = (stage.join(GLUE), stage.join(WASM));
    let script = script::build(&fs::read_to_string(&glue)?, &wasm)?;
    let style = minifier::css::minify(porthole_observe_scene::STYLE).map_err(|why| anyhow!(why))?;
    // The source, since what trunk stages differs with its options.
    let page = seal(include_str!("../../index.html"), &script, &style.to_string())?;
    fs::write(stage.join("index.html"), page)?;
    fs::remove_file(glue)?;
    Ok(fs::remove_file(wasm)?)
}

fn seal(page: &str, script: &str, style: &str) -> Result<String> {
    // A parser would change these, or end the element at them, and the hash would not match.
    for hazard in ["</script", "</style", "<!--", "\r", "\0"] {
        ensure!(!script.contains(hazard) && !style.contains(hazard), "cannot inline {hazard:?}");
    }
    let (script_hash, style_hash) = (hash(script), hash(style));
    let head = format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         script-src '{script_hash}'; style-src '{style_hash}'; img-src data:; connect-src 'none'; \
         frame-src 'none'; object-src 'none'; form-action 'none'; base-uri 'none'\">\n\
         <style>{style}</style>"
    );
    let lines: Vec<_> = page.lines().filter(|line| !line.starts_with(TRUNK_LINK)).collect();
    let page = replace_once(&(lines.join("\n") + "\n"), "<!-- sealed head -->", &head)?;
    replace_once(&page, "<!-- sealed script -->", &format!("<script>{script}</script>"))
}

fn hash(text: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(text)))
}

/// Fails unless `from` occurs exactly once, so that a tool's changed output cannot pass unseen.
fn replace_once(text: &str, from: &str, to: &str) -> Result<String> {
    let count = text.matches(from).count();
    ensure!(count == 1, "expected {from:?} once, but found it {count} times");
    Ok(text.replace(from, to))
}
