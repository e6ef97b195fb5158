//! The browser crates' files, which `build.rs` builds and embeds.

use std::collections::HashMap;
use std::sync::LazyLock;

/// One embedded file.
#[derive(Debug)]
pub struct Asset {
    /// The file's content.
    pub bytes: &'static [u8],
    /// The value of its `Content-Type` header.
    pub content_type: &'static str,
    /// The value of its `ETag` header, quotes included.
    pub etag: &'static str,
}

/// Looks a file up by `<crate>/<file>`, such as `bridge/bridge.js`.
pub fn get(name: &str) -> Option<&'static Asset> {
    ASSETS.get(name)
}

static FILES: &[(&str, &[u8], &str)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

static ASSETS: LazyLock<HashMap<&str, Asset>> = LazyLock::new(|| {
    FILES
        .iter()
        .map(|&(name, bytes, etag)| (name, Asset { bytes, content_type: content_type(name), etag }))
        .collect()
});

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}
