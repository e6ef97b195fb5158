//! The Content Security Policy of a sandbox origin, built from what a View's resource declares.

mod source;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
pub use source::{Refusal, Source};

/// The domain lists of a resource's `_meta.ui.csp`, as the server wrote them.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Domains<T = String> {
    /// Targets of `fetch`, XHR and WebSocket.
    pub connect_domains: Vec<T>,
    /// Scripts, styles, images, fonts and media.
    pub resource_domains: Vec<T>,
    /// Nested frames.
    pub frame_domains: Vec<T>,
    /// Values of `<base href>`.
    pub base_uri_domains: Vec<T>,
}

impl<T> Domains<T> {
    /// Every entry of every list.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.lists().into_iter().flatten()
    }

    fn lists(&self) -> [&Vec<T>; 4] {
        [&self.connect_domains, &self.resource_domains, &self.frame_domains, &self.base_uri_domains]
    }

    /// The lists that `keep` makes of these, entry by entry.
    pub fn filter_map<U>(&self, mut keep: impl FnMut(&T) -> Option<U>) -> Domains<U> {
        let mut list = |entries: &[T]| entries.iter().filter_map(&mut keep).collect();
        Domains {
            connect_domains: list(&self.connect_domains),
            resource_domains: list(&self.resource_domains),
            frame_domains: list(&self.frame_domains),
            base_uri_domains: list(&self.base_uri_domains),
        }
    }
}

/// What a View may run, apart from what it may reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strictness {
    /// Also `eval`, wasm, `blob:` and `data:`, which reach nothing that inline script cannot.
    Default,
    /// The specification's policy, to the letter.
    Literal,
    /// The literal policy, in an opaque origin.
    Sealed,
}

/// Who the policy is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Document {
    /// The server's HTML, and every other response of the origin.
    View,
    /// The relay around the View, which also needs its wasm, its lane and its one frame.
    Proxy,
}

/// The one network policy of a sandbox origin.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// `None` if the resource has no `csp` at all, which the specification treats apart.
    pub domains: Option<Domains<Source>>,
    /// What may run.
    pub strictness: Strictness,
}

/// A declared entry that is not in the policy.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dropped {
    /// The entry as declared.
    pub entry: String,
    /// Why it was left out.
    pub refusal: Refusal,
}

impl Policy {
    /// Keeps the declared entries that are well formed and that `admit` accepts, and reports the rest.
    pub fn new(
        declared: Option<&Domains>,
        strictness: Strictness,
        admit: impl Fn(&Source) -> Result<(), Refusal>,
    ) -> (Self, Vec<Dropped>) {
        let mut dropped = Vec::new();
        let domains = declared.map(|declared| {
            declared.filter_map(|entry| {
                Source::parse(entry)
                    .and_then(|source| admit(&source).map(|()| source))
                    .map_err(|refusal| dropped.push(Dropped { entry: entry.clone(), refusal }))
                    .ok()
            })
        });
        (Self { domains, strictness }, dropped)
    }

    /// Text that is equal for equal policies. Origins derive from it, so changing it loses Views' storage.
    pub fn fingerprint(&self) -> String {
        let strictness = match self.strictness {
            Strictness::Default => "default",
            Strictness::Literal => "literal",
            Strictness::Sealed => "sealed",
        };
        let lists = self.domains.iter().flat_map(Domains::lists).map(|list| {
            let sources: BTreeSet<&str> = list.iter().map(Source::as_str).collect();
            Vec::from_iter(sources).join(" ")
        });
        Vec::from_iter(std::iter::once(strictness.to_owned()).chain(lists)).join(";")
    }

    /// The header's value, without `frame-ancestors`.
    pub fn header(&self, document: Document) -> String {
        let none = Domains {
            connect_domains: vec![],
            resource_domains: vec![],
            frame_domains: vec![],
            base_uri_domains: vec![],
        };
        let domains = self.domains.as_ref().unwrap_or(&none);
        let resources = &domains.resource_domains;
        let only = |condition: bool, sources| if condition { sources } else { "" };
        let relaxed = |sources| only(self.strictness == Strictness::Default, sources);
        let proxy = |sources| only(document == Document::Proxy, sources);
        let own = only(self.domains.is_some() || self.strictness == Strictness::Default, "'self'");
        let script = [
            "'self' 'unsafe-inline'",
            relaxed("'unsafe-eval' blob: data:"),
            proxy("'wasm-unsafe-eval'"),
        ];
        let mut directives = vec![
            directive("default-src", &[], &[]),
            directive("script-src", &script, resources),
            directive("style-src", &["'self' 'unsafe-inline'", relaxed("blob: data:")], resources),
            directive("img-src", &["'self' data:", relaxed("blob:")], resources),
            directive("font-src", &[own, relaxed("blob: data:")], resources),
            directive("media-src", &["'self' data:", relaxed("blob:")], resources),
            directive(
                "connect-src",
                &[if own.is_empty() { proxy("'self'") } else { own }, relaxed("blob: data:")],
                &domains.connect_domains,
            ),
            directive("frame-src", &[proxy("'self'")], &domains.frame_domains),
            directive(
                "base-uri",
                &[only(domains.base_uri_domains.is_empty(), "'self'")],
                &domains.base_uri_domains,
            ),
            directive("object-src", &[], &[]),
            directive("form-action", &[], &[]),
        ];
        if self.strictness == Strictness::Sealed && document == Document::View {
            directives.push("sandbox allow-scripts".into());
        }
        directives.join("; ")
    }
}

fn directive(name: &str, keywords: &[&str], sources: &[Source]) -> String {
    let values: Vec<&str> = keywords
        .iter()
        .copied()
        .filter(|word| !word.is_empty())
        .chain(sources.iter().map(Source::as_str))
        .collect();
    if values.is_empty() {
        format!("{name} 'none'")
    } else {
        format!("{name} {}", values.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn header(declared: Option<&Domains>, strictness: Strictness, document: Document) -> String {
        Policy::new(declared, strictness, |_| Ok(())).0.header(document)
    }

    #[test]
    fn the_literal_default_is_the_specifications() {
        assert_eq!(
            header(None, Strictness::Literal, Document::View),
            "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; \
             img-src 'self' data:; font-src 'none'; media-src 'self' data:; connect-src 'none'; frame-src 'none'; \
             base-uri 'self'; object-src 'none'; form-action 'none'"
        );
    }

    #[test]
    fn each_list_reaches_only_its_directives() {
        let declared = Domains {
            connect_domains: vec!["wss://c.example".into()],
            resource_domains: vec!["https://r.example".into()],
            frame_domains: vec!["https://f.example".into()],
            base_uri_domains: vec!["https://b.example".into()],
        };
        assert_eq!(
            header(Some(&declared), Strictness::Literal, Document::View),
            "default-src 'none'; script-src 'self' 'unsafe-inline' https://r.example; \
             style-src 'self' 'unsafe-inline' https://r.example; img-src 'self' data: https://r.example; \
             font-src 'self' https://r.example; media-src 'self' data: https://r.example; \
             connect-src 'self' wss://c.example; frame-src https://f.example; base-uri https://b.example; \
             object-src 'none'; form-action 'none'"
        );
    }

    #[test]
    fn the_proxy_adds_only_its_wasm_and_its_frame() {
        let view = header(None, Strictness::Default, Document::View);
        let expected = view
            .replace("'unsafe-eval' blob: data:", "'unsafe-eval' blob: data: 'wasm-unsafe-eval'")
            .replace("frame-src 'none'", "frame-src 'self'");
        assert_eq!(header(None, Strictness::Default, Document::Proxy), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_entry_adds_a_directive_or_a_keyword(
            entry in r#"(https?://|wss://|\*\.|[a-c]{1,3}\.|[a-c]{1,3}|[ \t\n;,'"*:/%@\\]|:80|'unsafe-eval'|script-src|\PC){0,8}"#
        ) {
            let declared = Domains { connect_domains: vec![entry], ..Domains::default() };
            let with = header(Some(&declared), Strictness::Literal, Document::View);
            let without = header(Some(&Domains::default()), Strictness::Literal, Document::View);
            let (before, after) = without.split_once("; frame-src").unwrap();
            let added = with.strip_prefix(before).unwrap().strip_suffix(after).unwrap();
            let added = added.strip_suffix("; frame-src").unwrap().trim_start_matches(' ');
            prop_assert!(!added.contains([' ', '\t', '\n', ';', ',', '\'', '"']), "{added}");
            if let Some((_, host)) = added.split_once("://") {
                prop_assert!(host.trim_start_matches("*.").starts_with(char::is_alphanumeric), "{added}");
            } else {
                prop_assert!(["", "blob:", "data:"].contains(&added), "{added}");
            }
        }
    }
}
