//! Serves a capture from files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use porthole_observe_scene::{Json, Scene, Screenshot};
use serde_json::{Value, json};

use super::observation::{Image, Observation};
use super::{MAX_CAPTURE_BYTES, dump};

/// A saved hierarchy, and perhaps its screenshot. Each call reads them anew.
pub struct Saved {
    hierarchy: PathBuf,
    screenshot: Option<PathBuf>,
}

impl Saved {
    /// Fails if the files cannot be served as they are now.
    pub fn open(hierarchy: PathBuf, screenshot: Option<PathBuf>) -> Result<Self> {
        let saved = Self { hierarchy, screenshot };
        saved.observe(None)?;
        Ok(saved)
    }

    pub(super) fn observe(&self, device: Option<&str>) -> Result<Observation> {
        let mut observation = read(&self.hierarchy, parse)?;
        if let Some(path) = &self.screenshot {
            observation.image = Ok(read(path, Image::new)?);
        }
        if let Some((wanted, saved)) = device.zip(observation.device()) {
            ensure!(
                wanted == saved,
                "this server has only a saved capture of {saved:?}; leave deviceId out to see it"
            );
        }
        Ok(observation)
    }
}

fn read<T>(path: &Path, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
    let attempt = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_CAPTURE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_CAPTURE_BYTES, "it is over the limit of 16 MiB");
        ensure!(!bytes.is_empty(), "it is empty");
        parse(&bytes)
    };
    attempt().with_context(|| format!("cannot use {}", path.display()))
}

fn parse(bytes: &[u8]) -> Result<Observation> {
    let text = str::from_utf8(bytes).context("it is not UTF-8 text")?;
    let text = text.trim_start_matches('\u{feff}');
    let no_image = || Err("none was given with --screenshot.".to_owned());
    // JSON can hold a dump in a string, and a dump can follow any warning.
    if !text.trim_start().starts_with(['{', '/']) {
        ensure!(
            dump::find(text).is_some(),
            "it is neither a uiautomator dump with a <hierarchy> element nor a JSON object"
        );
        return Observation::new(dump::parse(text)?, no_image());
    }

    let mut saved = parse_json(text)?;
    if saved.get("jsonrpc").is_some() {
        saved = saved["result"].take();
    }
    if saved.get("hierarchy").is_some() {
        saved = json!({ "viewHierarchy": saved });
    }
    if saved.get("content").is_none() && saved.get("structuredContent").is_none() {
        return Observation::new(saved, no_image());
    }
    if (&saved).flag("isError") {
        Scene::of_result(&&saved).map_err(|blank| anyhow!(blank.0))?;
    }
    let image = match Screenshot::of_result(&&saved) {
        Screenshot::Found { data, .. } => {
            Ok(decode(data.as_str().unwrap_or_default()).context("its image cannot be used")?)
        }
        Screenshot::Missing(_) => Err("the saved result has no PNG, JPEG or WebP.".to_owned()),
    };
    Observation::new(payload_of(saved)?, image)
}

/// A tool result holds its payload as structured content, as text, or as both.
fn payload_of(mut result: Value) -> Result<Value> {
    if result["structuredContent"].is_object() {
        return Ok(result["structuredContent"].take());
    }
    match result["content"][0]["text"].as_str() {
        Some(text) if text.starts_with('{') => parse_json(text),
        _ => bail!("it is a tool result without structuredContent"),
    }
}

fn parse_json(text: &str) -> Result<Value> {
    let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
    jsonc_parser::parse_to_serde_value(text, &options).context("its JSON is invalid")
}

fn decode(base64: &str) -> Result<Image> {
    Image::new(&BASE64_STANDARD.decode(base64)?)
}
