//! The documents of a sandbox origin: the proxy, and a View's HTML.

use std::sync::LazyLock;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::assets;
use crate::http::revalidated;
use crate::script::compact;

const HTML: &str = "text/html; charset=utf-8";

/// Runs before the View's own scripts.
static PRELUDE: LazyLock<String> = LazyLock::new(|| {
    format!("<script>{}</script>", compact(include_str!("../../../proxy-page/js/prelude.js")))
});

/// Without it, a View that has dark styles but declares no colour scheme gets a white backdrop.
const BOTH_SCHEMES: &str = "<style>:where(:root){color-scheme:light dark}</style>";

/// Signs that a View's colours follow the theme. Any other may have dark text, and needs that backdrop.
const THEME_SIGNS: [&str; 3] = ["prefers-color-scheme", "light-dark(", "var(--color-text-"];

/// A View's HTML, addressed by its content.
#[derive(Debug)]
pub struct ViewHtml {
    html: Bytes,
    digest: String,
    has_dark_styles: bool,
}

impl ViewHtml {
    /// Takes the HTML as its server gave it.
    pub fn new(html: Bytes) -> Self {
        let text = String::from_utf8_lossy(&html);
        let has_dark_styles = THEME_SIGNS.iter().any(|sign| text.contains(sign));
        Self { digest: hex::encode(Sha256::digest(&html)), html, has_dark_styles }
    }

    /// The HTML, unchanged.
    pub fn bytes(&self) -> &Bytes {
        &self.html
    }

    /// Its SHA-256, in hex.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub(crate) fn path(&self) -> String {
        format!("/view/{}", self.digest)
    }

    /// A sealed View is served byte for byte.
    pub(super) fn respond(&self, sealed: bool, request: &HeaderMap) -> Response {
        static ETAGS: LazyLock<[String; 2]> =
            LazyLock::new(|| ["", BOTH_SCHEMES].map(|style| etag(&[&PRELUDE, style].concat())));
        revalidated(request, &ETAGS[usize::from(self.has_dark_styles)], HTML, || {
            if sealed {
                return self.html.clone();
            }
            let (doctype, rest) = self.html.split_at(doctype_end(&self.html));
            let style = if self.has_dark_styles { BOTH_SCHEMES } else { "" };
            [doctype, PRELUDE.as_bytes(), style.as_bytes(), rest].concat().into()
        })
    }
}

/// The proxy is one document, since every further request would delay each View. The bridge sends its wasm.
pub(super) fn proxy(request: &HeaderMap) -> Response {
    static PAGE: LazyLock<Option<(Bytes, String)>> = LazyLock::new(|| {
        let glue = String::from_utf8_lossy(assets::get("proxy/proxy.js")?.bytes);
        let boot = compact(include_str!("../../../proxy-page/js/boot.js"));
        let page = format!(
            "<!doctype html><title>App</title>\
             <style>html,body,iframe{{display:block;width:100%;height:100%;margin:0;border:0;overflow:hidden}}</style>\
             <body><script>{glue}{boot}</script>"
        );
        let etag = etag(&page);
        Some((page.into(), etag))
    });
    match &*PAGE {
        Some((page, etag)) => revalidated(request, etag, HTML, || page.clone()),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

fn etag(text: &str) -> String {
    format!("\"{}\"", hex::encode(&Sha256::digest(text)[..8]))
}

/// Where markup can be added without costing the document its BOM or its standards mode.
fn doctype_end(html: &[u8]) -> usize {
    let start = html.strip_prefix("\u{feff}".as_bytes()).unwrap_or(html);
    let mut rest = start.trim_ascii_start();
    loop {
        let is_doctype = rest.get(..9).is_some_and(|word| word.eq_ignore_ascii_case(b"<!doctype"));
        let end: &[u8] = match rest {
            [b'<', b'!', b'-', b'-', ..] => b"-->",
            [b'<', b'?', ..] => b">",
            _ if is_doctype => b">",
            _ => break,
        };
        let Some(at) = rest.windows(end.len()).position(|window| window == end) else { break };
        rest = &rest[at + end.len()..];
        if is_doctype {
            return html.len() - rest.len();
        }
        rest = rest.trim_ascii_start();
    }
    html.len() - start.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prelude_goes_after_the_doctype() {
        for (before, after) in [
            ("<!doctype html>", "<p>"),
            ("\u{feff}\r\n<!-- a > b --><?xml ?>\n<!DOCTYPE html>", "<p>"),
            ("\u{feff}", "<p><!doctype html>"),
            ("", "<!-- never closed"),
        ] {
            assert_eq!(
                doctype_end(format!("{before}{after}").as_bytes()),
                before.len(),
                "{before}"
            );
        }
    }
}
