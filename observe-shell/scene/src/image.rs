//! Finds a result's screenshot, and refuses all but PNG, JPEG and WebP.

use alloc::string::String;

use crate::Json;
use crate::limits::{MAX_BLOCKS, MAX_IMAGE_CHARS, MAX_MESSAGE_CHARS};

/// A raster format. There is no SVG, since that is a document and not a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ImageKind {
    /// PNG.
    Png,
    /// JPEG.
    Jpeg,
    /// WebP.
    Webp,
}

impl ImageKind {
    const ALL: [Self; 3] = [Self::Png, Self::Jpeg, Self::Webp];

    /// Tells the format from the first characters of a file's base64.
    pub fn of_base64(data: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| data.starts_with(kind.base64_signature()))
    }

    /// Its MIME type.
    pub fn mime_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Webp => "image/webp",
        }
    }

    fn base64_signature(self) -> &'static str {
        match self {
            Self::Png => "iVBORw0KGg",
            Self::Jpeg => "/9j/",
            Self::Webp => "UklGR",
        }
    }
}

/// What a result holds by way of a screenshot.
#[derive(Debug, PartialEq)]
pub enum Screenshot<J> {
    /// An image that may be drawn.
    Found {
        /// Its format, judged by its bytes.
        kind: ImageKind,
        /// Its base64 string.
        data: J,
    },
    /// No image may be drawn. The sentence tells the user why.
    Missing(String),
}

impl<J: Json> Screenshot<J> {
    /// Takes the first acceptable image block of a tool result.
    pub fn of_result(result: &J) -> Self {
        let mut refusal = None;
        for block in result.entries("content", MAX_BLOCKS) {
            if block.has("type", "image") {
                match Self::of_block(&block) {
                    Ok(found) => return found,
                    Err(reason) => refusal = refusal.or(Some(reason)),
                }
            }
        }
        let left_out = || {
            let report = result.field("structuredContent")?.field("screenshotImage")?;
            report.text("reason", MAX_MESSAGE_CHARS)
        };
        Self::Missing(match (refusal, left_out()) {
            (Some(reason), _) => ["The image was refused: ", reason].concat(),
            (None, Some(reason)) => ["No screenshot was included: ", &reason].concat(),
            (None, None) => "No screenshot was included.".into(),
        })
    }

    fn of_block(block: &J) -> Result<Self, &'static str> {
        const WRONG_FORMAT: &str = "it is not a PNG, JPEG or WebP.";
        if !ImageKind::ALL.into_iter().any(|kind| block.has("mimeType", kind.mime_type())) {
            return Err(WRONG_FORMAT);
        }
        let data = block.field("data").ok_or(WRONG_FORMAT)?;
        if data.ascii_len() > Some(MAX_IMAGE_CHARS) {
            return Err("it is too large (over 12,000,000 base64 characters).");
        }
        if !data.is_base64() {
            return Err("it is not valid base64.");
        }
        let kind = data.prefix(16).and_then(|start| ImageKind::of_base64(&start));
        Ok(Self::Found { kind: kind.ok_or(WRONG_FORMAT)?, data })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(blocks: &[(&str, &str)], expected: Result<ImageKind, &str>) {
        let block = |(mime, data): &_| json!({"type": "image", "mimeType": mime, "data": data});
        let result = json!({"content": blocks.iter().map(block).collect::<Vec<Value>>()});
        match (Screenshot::of_result(&&result), expected) {
            (Screenshot::Found { kind, .. }, Ok(expected)) => assert_eq!(kind, expected),
            (Screenshot::Missing(why), Err(expected)) => assert!(why.contains(expected), "{why}"),
            (_, expected) => panic!("expected {expected:?}"),
        }
    }

    #[test]
    fn bytes_decide_the_format() {
        check(&[("image/png", "/9j/4AAQ")], Ok(ImageKind::Jpeg));
        check(&[("image/png", "PHN2Zy8+")], Err("not a PNG, JPEG or WebP"));
        check(&[("image/svg+xml", "iVBORw0KGgo=")], Err("not a PNG, JPEG or WebP"));
        check(&[("image/png", "iVBORw0KGgo\"=")], Err("not valid base64"));
        check(&[], Err("No screenshot"));
    }

    #[test]
    fn a_refused_image_does_not_hide_a_later_one() {
        check(&[("image/svg+xml", "PHN2Zy8+"), ("image/webp", "UklGRg==")], Ok(ImageKind::Webp));
    }

    #[test]
    fn the_size_cap_is_exact() {
        let at_cap = format!("/9j/{}", "A".repeat(MAX_IMAGE_CHARS - 4));
        check(&[("image/jpeg", &at_cap)], Ok(ImageKind::Jpeg));
        check(&[("image/jpeg", &format!("{at_cap}A"))], Err("too large"));
    }
}
