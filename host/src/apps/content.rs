//! MCP content, as the model takes it and as Views accept it.

use std::collections::BTreeMap;

use porthole_protocol::limits::MAX_BLOCKS;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Error;

/// What dsh can show a model.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];
/// The Apps SDK rejects a whole result for a block of any other type.
const VIEW_BLOCK_TYPES: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];
/// And for a null in any of these.
const NEVER_NULL: [&str; 4] = ["content", "isError", "structuredContent", "_meta"];

/// A piece of content for the model. Stored model context is a list of these.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    /// Plain text.
    Text(String),
    /// A PNG, JPEG, WebP or GIF image.
    Image {
        /// Which of them.
        mime_type: String,
        /// Its bytes, in base64.
        data: String,
    },
}

/// Any MCP content block, or the resource inside one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Content {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) text: Option<String>,
    #[serde(alias = "blob")]
    pub(super) data: Option<String>,
    pub(super) mime_type: Option<String>,
    pub(super) uri: Option<String>,
    pub(super) name: Option<String>,
    pub(super) resource: Option<Box<Content>>,
}

impl Content {
    /// The block, or a note in place of what a model cannot take.
    fn for_model(self) -> Block {
        let Self { kind, text, data, mime_type, uri, name, resource } = self;
        let uri = uri.unwrap_or_default();
        match (resource, text, data, mime_type) {
            (Some(resource), ..) => Self { kind, resource: None, ..*resource }.for_model(),
            (_, Some(text), ..) if kind == "text" => Block::Text(text),
            (_, Some(text), ..) if kind == "resource" => {
                Block::Text(format!("[resource {uri}]\n{text}"))
            }
            (_, _, Some(data), Some(mime_type)) if IMAGE_TYPES.contains(&mime_type.as_str()) => {
                Block::Image { mime_type, data }
            }
            _ if kind == "resource_link" => {
                Block::Text(format!("[resource link: {} {uri}]", name.unwrap_or_default()))
            }
            (.., mime_type) => {
                let words = [kind, mime_type.unwrap_or_default(), uri];
                Block::Text(format!(
                    "[content that cannot be shown here: {}]",
                    words.join(" ").trim()
                ))
            }
        }
    }
}

/// The text and images that a View sends, as one block or a list. Other kinds are refused, not lost.
pub(super) fn view_blocks(content: &RawValue) -> Result<Vec<Block>, Error> {
    let json = content.get();
    let blocks: Vec<Content> = if json.starts_with('[') {
        bounded_list(content, MAX_BLOCKS, "content blocks")?
    } else {
        vec![serde_json::from_str(json)?]
    };
    let accept =
        |block: Content| match (block.kind.as_str(), block.text, block.data, block.mime_type) {
            ("text", Some(text), ..) => Ok(Block::Text(text)),
            ("image", _, Some(data), Some(mime_type))
                if IMAGE_TYPES.contains(&mime_type.as_str()) =>
            {
                Ok(Block::Image { mime_type, data })
            }
            (kind, ..) => Err(Error::Invalid(format!(
                "a block of type {kind:?} is neither text nor a PNG, JPEG, WebP or GIF image"
            ))),
        };
    blocks.into_iter().map(accept).collect()
}

/// Counts a list before it reads it, since an item of two bytes may take a hundred in memory.
pub(super) fn bounded_list<'a, T: Deserialize<'a>>(
    list: &'a RawValue,
    limit: usize,
    what: &str,
) -> Result<Vec<T>, Error> {
    if serde_json::from_str::<Vec<IgnoredAny>>(list.get())?.len() > limit {
        return Err(Error::Limit(format!("a request may have {limit} {what}")));
    }
    Ok(serde_json::from_str(list.get())?)
}

/// The text among `blocks`.
pub(super) fn text_of(blocks: &[Block]) -> String {
    let texts = blocks.iter().filter_map(|block| match block {
        Block::Text(text) => Some(text.as_str()),
        Block::Image { .. } => None,
    });
    Vec::from_iter(texts).join("\n")
}

/// A `CallToolResult`, split into its members and not read further than that.
pub(super) struct ToolResult<'a> {
    members: BTreeMap<String, &'a RawValue>,
    content: Vec<&'a RawValue>,
}

impl<'a> ToolResult<'a> {
    pub(super) fn parse(result: &'a RawValue) -> Result<Self, Error> {
        // serde's message would quote the value, which may be meant for the View alone.
        let malformed = |_| {
            Error::Failed("the tool's result is not an object with a list as its content".into())
        };
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(result.get()).map_err(malformed)?;
        let content: Option<_> = members
            .get("content")
            .map_or(Ok(None), |content| serde_json::from_str(content.get()))
            .map_err(malformed)?;
        Ok(Self { members, content: content.unwrap_or_default() })
    }

    pub(super) fn is_error(&self) -> bool {
        self.members.get("isError").is_some_and(|flag| flag.get() == "true")
    }

    /// `content` alone: `structuredContent` and `_meta` are never the model's.
    pub(super) fn for_model(&self) -> Vec<Block> {
        if self.content.is_empty() {
            return vec![Block::Text("[the tool gave no content for the model]".into())];
        }
        let read = |block: &&RawValue| {
            serde_json::from_str::<Content>(block.get()).unwrap_or_default().for_model()
        };
        self.content.iter().map(read).collect()
    }

    /// The answer of a View's own tool, which has no other reader. WebMCP tools give only `structuredContent`.
    pub(super) fn all_for_model(&self) -> Vec<Block> {
        match self.members.get("structuredContent") {
            Some(json) if self.content.is_empty() => vec![Block::Text(json.get().into())],
            _ => self.for_model(),
        }
    }

    /// The result without what would make the SDK reject it, or `None` if it has nothing of the kind.
    pub(super) fn repaired_for_view(&self) -> Result<Option<Box<RawValue>>, Error> {
        #[derive(Deserialize)]
        struct Kind {
            r#type: String,
        }
        let is_known = |block: &&&RawValue| {
            serde_json::from_str::<Kind>(block.get())
                .is_ok_and(|kind| VIEW_BLOCK_TYPES.contains(&kind.r#type.as_str()))
        };
        let content: Vec<_> = self.content.iter().filter(is_known).collect();
        let mut members = self.members.clone();
        members.retain(|name, value| value.get() != "null" || !NEVER_NULL.contains(&name.as_str()));
        if members.len() == self.members.len() && content.len() == self.content.len() {
            return Ok(None);
        }
        let content = serde_json::value::to_raw_value(&content)?;
        members.insert("content".into(), &content);
        Ok(Some(serde_json::value::to_raw_value(&members)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;

    #[test]
    fn the_model_gets_each_kind_of_content_and_nothing_else() {
        let result = to_raw_value(&json!({
            "content": [
                { "type": "text", "text": "hi" },
                { "type": "image", "mimeType": "image/png", "data": "AA==" },
                { "type": "audio", "mimeType": "audio/wav", "data": "AA==" },
                { "type": "resource", "resource": { "uri": "a://b", "text": "body" } },
                { "type": "resource_link", "uri": "a://c", "name": "c" },
                7,
            ],
            "structuredContent": { "secret": 1 },
        }));
        let text = |text: &str| Block::Text(text.into());
        assert_eq!(
            ToolResult::parse(&result.unwrap()).unwrap().for_model(),
            [
                text("hi"),
                Block::Image { mime_type: "image/png".into(), data: "AA==".into() },
                text("[content that cannot be shown here: audio audio/wav]"),
                text("[resource a://b]\nbody"),
                text("[resource link: c a://c]"),
                text("[content that cannot be shown here: ]"),
            ]
        );
    }

    #[test]
    fn a_view_gets_no_null_and_no_unknown_block_but_keeps_unknown_fields() {
        let repaired = |result| {
            let result = to_raw_value(&result).unwrap();
            ToolResult::parse(&result)
                .unwrap()
                .repaired_for_view()
                .unwrap()
                .map(|raw| raw.get().to_owned())
        };
        assert_eq!(
            repaired(json!({ "content": [{ "type": "text", "text": "a" }], "x": null })),
            None
        );
        assert_eq!(
            repaired(json!({ "content": [{ "type": "smell" }, { "type": "text", "y": 2 }], "isError": null, "x": 1 })).unwrap(),
            r#"{"content":[{"type":"text","y":2}],"x":1}"#
        );
    }
}
