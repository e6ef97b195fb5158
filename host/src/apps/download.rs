//! `ui/download-file`.

use base64::prelude::*;
use percent_encoding::percent_decode_str;
use porthole_protocol::api::{ConsentKind, Effect};
use porthole_protocol::limits::MAX_DOWNLOAD_FILES;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use url::Url;

use super::content::{Content, bounded_list};
use super::messages::{Request, Response};
use super::{Apps, Block, Error};

const MAX_NAME_CHARS: usize = 80;

#[derive(Deserialize)]
struct Contents<'a> {
    #[serde(borrow)]
    contents: &'a RawValue,
}

impl Contents<'_> {
    fn files(&self) -> Result<Vec<Content>, Error> {
        bounded_list(self.contents, MAX_DOWNLOAD_FILES, "files")
    }
}

impl Apps {
    pub(super) async fn download(&self, request: &Request<'_>) -> Result<Response, Error> {
        let contents = request.params::<Contents<'_>>()?.files()?;
        if contents.is_empty() {
            return Err(Error::Invalid("a download needs a file".into()));
        }
        let shown = contents.iter().map(|item| match &item.resource {
            Some(resource) => Block::Text(file_name(resource.uri.as_deref().unwrap_or_default())),
            None => Block::Text(item.uri.clone().unwrap_or_default()),
        });
        let shown = Vec::from_iter(shown);
        if let Some(response) = self.unless_allowed(request, ConsentKind::Download, &shown).await? {
            return Ok(response);
        }
        let limit = self.0.settings.current().max_body_bytes;
        let (mut effects, mut bytes) = (Vec::new(), 0);
        for item in contents {
            let effect = match (item.resource, item.uri) {
                (Some(resource), _) => save(*resource)?,
                (None, Some(uri)) if item.kind == "resource_link" => {
                    self.follow_link(request, uri).await?
                }
                _ => {
                    return Err(Error::Invalid(
                        "a download takes embedded resources and resource links".into(),
                    ));
                }
            };
            if let Effect::Download { base64, .. } = &effect {
                bytes += base64.len() / 4 * 3;
            }
            if bytes > limit {
                return Err(Error::message_too_large(limit));
            }
            effects.push(effect);
        }
        Ok(Response::empty(effects))
    }

    /// Reads a link from the View's server. A web address that the server does not know is left to the
    /// browser, so that the host never fetches what a View names.
    async fn follow_link(&self, request: &Request<'_>, uri: String) -> Result<Effect, Error> {
        let params = json!({ "uri": uri }).to_string();
        match self
            .ask_server(&Request { method: "resources/read", params: &params, ..*request })
            .await
        {
            Ok(result) => {
                let first =
                    serde_json::from_str::<Contents<'_>>(&result)?.files()?.into_iter().next();
                save(Content { uri: Some(uri), ..first.unwrap_or_default() })
            }
            Err(error) => match Url::parse(&uri) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => {
                    Ok(Effect::OpenLink(url.into()))
                }
                _ => Err(error),
            },
        }
    }
}

fn save(resource: Content) -> Result<Effect, Error> {
    let name = file_name(&resource.uri.unwrap_or_default());
    let base64 = match (resource.text, resource.data) {
        (Some(text), _) => BASE64_STANDARD.encode(text),
        (None, Some(blob)) if BASE64_STANDARD.decode(&blob).is_ok() => blob,
        _ => {
            return Err(Error::Invalid(format!(
                "the file {name} has neither text nor a base64 blob"
            )));
        }
    };
    Ok(Effect::Download { name, base64 })
}

/// The URI's last segment, with nothing that a file system or a reader would take for something else.
fn file_name(uri: &str) -> String {
    let path = uri.split(['?', '#']).next().unwrap_or_default();
    let path = percent_decode_str(path).decode_utf8_lossy();
    let segment = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_plain = |letter: char| letter.is_alphanumeric() || " .-_()+,".contains(letter);
    let letters: Vec<char> =
        segment.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    // The end is kept, since the extension is there.
    let name = String::from_iter(&letters[letters.len().saturating_sub(MAX_NAME_CHARS)..]);
    match name.trim_matches(['.', ' ']) {
        "" => "download".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_safe() {
        for (uri, name) in [
            ("file:///a/report%20one.csv?v=1", "report one.csv"),
            ("file:///..%2F..%5C.bashrc", "bashrc"),
            ("x://h/报告.pdf", "报告.pdf"),
            ("x://h/a\u{202e}fdp.exe", "a_fdp.exe"),
            ("x://h/a:b*\n.txt", "a_b__.txt"),
            ("x://h/", "download"),
        ] {
            assert_eq!(file_name(uri), name);
        }
    }
}
