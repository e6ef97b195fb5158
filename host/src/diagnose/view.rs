//! One View's resource: how it is sent, what it declares, and what its HTML would load.

use std::collections::BTreeSet;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use porthole_protocol::APP_MIME_TYPE;
use porthole_protocol::csp::Source;
use serde_json::Value;
use url::Url;

use super::Subject;
use crate::apps::ResourceMeta;

/// The smallest limit known among hosts: the default of `dsh-uni-editor`.
const SMALL_HOST_LIMIT: usize = 512 * 1024;
const DOMAIN_LISTS: [&str; 4] =
    ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"];
const PERMISSIONS: [&str; 4] = ["camera", "microphone", "geolocation", "clipboardWrite"];

pub(super) fn check_answer(subject: &mut Subject<'_>, answer: &Value) {
    let contents = answer["contents"].as_array().map_or(&[][..], Vec::as_slice);
    if contents.len() > 1 {
        let message = format!("it has {} contents, and some hosts take only one", contents.len());
        subject.warning("resource", message, "send the HTML alone");
    }
    if !contents.iter().any(|item| item["mimeType"] == APP_MIME_TYPE) {
        let message = "its MIME type is spelt in a way that most hosts refuse";
        subject.error("mime-type", message, format!("send exactly {APP_MIME_TYPE}"));
    }
    if contents.iter().any(|item| item["_meta"].is_null() && item["meta"]["ui"].is_object()) {
        subject.error(
            "misplaced",
            "other hosts ignore what it declares under meta",
            "send it as _meta",
        );
    }
}

pub(super) fn check_declarations(subject: &mut Subject<'_>, meta: &ResourceMeta) {
    let csp = &meta.0["csp"];
    check_members(subject, "csp", csp, DOMAIN_LISTS, ("a list", Value::is_array));
    check_members(
        subject,
        "permissions",
        &meta.0["permissions"],
        PERMISSIONS,
        ("{}", Value::is_object),
    );
    let domains = meta.domains().unwrap_or_default();
    for entry in domains.iter().collect::<BTreeSet<_>>() {
        let fix = "write an origin, such as https://api.example.com or https://*.example.com";
        let is_origin = || {
            let url = Url::parse(&entry.replacen("*.", "any.", 1));
            url.is_ok_and(|url| url.has_host() && url.path() == "/")
        };
        match Source::parse(entry) {
            Err(refusal) => subject.error("csp", format!("{entry:?} is dropped: {refusal}"), fix),
            Ok(_) if !is_origin() => {
                subject.warning(
                    "csp",
                    format!("{entry:?} is no origin, so stricter hosts refuse it"),
                    fix,
                );
            }
            Ok(source) if source.is_private() => subject.warning(
                "csp",
                format!("{entry:?} is a private address, which hosts refuse or ask about"),
                "declare it only while developing",
            ),
            Ok(_) => {}
        }
    }
}

fn check_members(
    subject: &mut Subject<'_>,
    name: &'static str,
    object: &Value,
    known: [&str; 4],
    (shape, has_shape): (&str, fn(&Value) -> bool),
) {
    let fix = format!("use an object with {}, each {shape}", known.join(", "));
    if !object.is_null() && !object.is_object() {
        subject.error(name, format!("_meta.ui.{name} is no object"), &fix);
    }
    for (key, value) in object.as_object().into_iter().flatten() {
        if !known.contains(&key.as_str()) {
            subject.error(name, format!("_meta.ui.{name} has the unknown member {key:?}"), &fix);
        } else if !has_shape(value) {
            subject.error(name, format!("_meta.ui.{name}.{key} is not {shape}"), &fix);
        }
    }
}

pub(super) fn check_html(subject: &mut Subject<'_>, html: &[u8], meta: &ResourceMeta) {
    let size = format!("{} KiB of HTML", html.len().div_ceil(1024));
    if html.len() > SMALL_HOST_LIMIT {
        let message = format!("{size}; some hosts stop at {} KiB", SMALL_HOST_LIMIT / 1024);
        subject.warning("size", message, "load large libraries from a declared domain");
    } else {
        subject.ok("size", size);
    }
    let document = Document::scan(html);
    if !document.has_doctype {
        subject.warning("doctype", "it is not an HTML5 document", "start it with <!doctype html>");
    }
    if let Some(call) = document.compiles_code {
        let message = format!("it seems to use {call}, which the specification's CSP blocks");
        subject.warning("eval", message, "try it under `porthole open` with the literal CSP");
    }
    let domains = meta.domains().unwrap_or_default();
    for (address, is_frame) in &document.loads {
        let (list, declared) = match is_frame {
            true => ("frameDomains", &domains.frame_domains),
            false => ("resourceDomains", &domains.resource_domains),
        };
        match Url::options().base_url(document.base.as_ref()).parse(address) {
            Ok(url) if !url.has_host() || declared.iter().any(|entry| covers(entry, &url)) => {}
            Ok(url) => subject.error(
                "undeclared",
                format!("it loads {url}, which the CSP blocks"),
                format!("add {} to _meta.ui.csp.{list}", url.origin().ascii_serialization()),
            ),
            Err(_) => subject.error(
                "relative-url",
                format!("it loads {address:?}, but a host serves only the document itself"),
                "inline the file, or load it from a declared domain",
            ),
        }
    }
}

/// What can be known of a View without running it.
#[derive(Default)]
struct Document {
    has_doctype: bool,
    base: Option<Url>,
    /// Each address in the markup, and whether it is a frame's.
    loads: BTreeSet<(String, bool)>,
    compiles_code: Option<&'static str>,
}

impl Document {
    fn scan(html: &[u8]) -> Self {
        let mut document = Self::default();
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let mut in_script = false;
        for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
            match token {
                Token::Doctype(_) => document.has_doctype = true,
                Token::StartTag(tag) => {
                    in_script = **tag.name == *b"script";
                    document.add_tag(&tag);
                }
                Token::EndTag(_) => in_script = false,
                Token::String(text) if in_script => {
                    document.add_script(&String::from_utf8_lossy(&text))
                }
                _ => {}
            }
        }
        document
    }

    fn add_tag(&mut self, tag: &StartTag<()>) {
        let attribute = |name: &str| {
            let value = String::from_utf8_lossy(tag.attributes.get(name.as_bytes())?);
            Some(value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let is_fetched =
            |rel: String| ["stylesheet", "preload"].iter().any(|kind| rel.contains(kind));
        let address = match &tag.name[..] {
            b"script" | b"img" | b"audio" | b"video" | b"source" | b"iframe" => attribute("src"),
            b"link" if attribute("rel").is_some_and(is_fetched) => attribute("href"),
            b"base" => return self.base = attribute("href").and_then(|href| href.parse().ok()),
            _ => None,
        };
        self.loads.extend(address.map(|address| (address, **tag.name == *b"iframe")));
    }

    fn add_script(&mut self, script: &str) {
        // Libraries call `new Function("")` to find out whether they may, and cope if not.
        let is_real = |after: &str| !after.starts_with("\"\")") && !after.starts_with("``)");
        if script.split("new Function(").skip(1).any(is_real) {
            self.compiles_code = Some("new Function");
        } else if script.contains("WebAssembly.instantiate") {
            self.compiles_code = Some("WebAssembly");
        }
    }
}

/// Whether a declared entry admits `url`'s origin. Paths are not compared.
fn covers(entry: &str, url: &Url) -> bool {
    let Ok(source) = Source::parse(entry) else { return false };
    let Some((scheme, rest)) = source.as_str().split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or_default();
    let (host, port) = authority.split_once(':').map_or((authority, None), |(h, p)| (h, Some(p)));
    let name = url.host_str().unwrap_or_default();
    (url.scheme() == scheme || (scheme, url.scheme()) == ("http", "https"))
        && host.strip_prefix('*').map_or(host == name, |suffix| name.ends_with(suffix))
        && match port {
            None => url.port().is_none(),
            Some(port) => port == "*" || port.parse().ok() == url.port_or_known_default(),
        }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnose::{Level, Report};

    /// The rules that a View breaks.
    fn broken(ui: Value, body: &str) -> Vec<&'static str> {
        let (mut report, meta) = (Report::default(), ResourceMeta(ui));
        check_declarations(&mut report.about(""), &meta);
        check_html(&mut report.about(""), format!("<!doctype html>{body}").as_bytes(), &meta);
        report.0.iter().filter(|it| it.level != Level::Ok).map(|it| it.rule).collect()
    }

    #[test]
    fn what_the_markup_loads_must_be_declared() {
        let ui = json!({ "csp": { "resourceDomains": ["https://*.cdn.example"] } });
        for (body, rules) in [
            ("<script src='https://a.cdn.example/x.js'></script><img src='data:,'>", &[][..]),
            ("<script>'<img src=a.png>'; new Function(\"\")</script><!-- <img src=b> -->", &[]),
            ("<link rel=icon href=/favicon.ico><a href=https://other.example>", &[]),
            ("<base href='https://a.cdn.example/'><img src=a.png>", &[]),
            ("<IMG SRC='https://cdn.example/a.png'>", &["undeclared"]),
            (
                "<img src='https://a.cdn.example:8443/'><img src=http://a.cdn.example>",
                &["undeclared"; 2],
            ),
            ("<iframe src='https://a.cdn.example/'></iframe>", &["undeclared"]),
            ("<link rel=stylesheet href=./a.css>", &["relative-url"]),
            ("<script>new Function(code)</script>", &["eval"]),
        ] {
            assert_eq!(broken(ui.clone(), body), rules, "{body}");
        }
    }

    #[test]
    fn declarations_must_have_the_specifications_shape() {
        for ui in [
            json!({ "csp": "default-src *" }),
            json!({ "csp": { "connect_domains": [] } }),
            json!({ "csp": { "connectDomains": "https://a.example" } }),
            json!({ "csp": { "connectDomains": ["*"] } }),
            json!({ "csp": { "connectDomains": ["a.example"] } }),
            json!({ "csp": { "connectDomains": ["http://localhost:3000"] } }),
        ] {
            assert_eq!(broken(ui.clone(), ""), ["csp"], "{ui}");
        }
        assert_eq!(broken(json!({ "permissions": { "camera": true } }), ""), ["permissions"]);
    }

    #[test]
    fn slips_that_only_porthole_forgives_are_errors() {
        let mut report = Report::default();
        let item = json!({ "mimeType": "text/html; profile=mcp-app", "meta": { "ui": {} } });
        check_answer(&mut report.about(""), &json!({ "contents": [item] }));
        assert_eq!(
            report.0.iter().map(|it| it.rule).collect::<Vec<_>>(),
            ["mime-type", "misplaced"]
        );
    }
}
