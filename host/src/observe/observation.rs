//! One capture, and the tool result that reports it.

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use porthole_observe_scene::limits::MAX_IMAGE_CHARS;
use porthole_observe_scene::{Element, ImageKind, Scene, Size};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::summary;

/// The largest screenshot in a tool result. A larger one is left out, since models refuse it.
const MAX_RESULT_IMAGE_BYTES: usize = 5 * 1024 * 1024;

/// A payload that has something to draw, and no password in it.
pub(super) struct Observation {
    payload: Value,
    /// The screenshot, or why there is none.
    pub(super) image: Result<Image, String>,
}

/// How much of the hierarchy a result holds.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Projection {
    #[default]
    Skeleton,
    Full,
}

impl Observation {
    pub(super) fn new(mut payload: Value, image: Result<Image, String>) -> Result<Self> {
        remove_passwords(&mut payload);
        Scene::of_payload(&&payload).map_err(|blank| anyhow!(blank.0))?;
        Ok(Self { payload, image })
    }

    pub(super) fn scene(&self) -> Scene<&Value> {
        Scene::of_payload(&&self.payload).expect("`new` has read this payload")
    }

    pub(super) fn device(&self) -> Option<&str> {
        self.payload["deviceId"].as_str()
    }

    pub(super) fn image_size(&self) -> Option<Size> {
        self.image.as_ref().ok().map(|image| image.size)
    }

    pub(super) fn to_result(&self, projection: Projection, wants_image: bool) -> CallToolResult {
        let scene = self.scene();
        let screen = scene.placement(self.image_size()).screen;
        let mut payload = self.payload.as_object().cloned().unwrap_or_default();
        if projection == Projection::Skeleton {
            summary::to_skeleton(&mut payload, &scene);
        }
        // A skeleton's rows, or a result without its image, no longer show how large the screen is.
        let (width, height) = (summary::number(screen.width), summary::number(screen.height));
        if !scene.states_size() {
            payload.remove("screenSize");
        }
        payload.entry("screenSize").or_insert(json!({"width": width, "height": height}));
        payload.remove("screenshotImage");

        let mut text = summary::text(self.device(), screen, &scene, projection);
        let image = wants_image.then(|| self.attach_image(&mut payload));
        if let Some(Err(reason)) = &image {
            text += &format!("\nNo screenshot: {reason}");
        }
        let blocks = [ContentBlock::text(text)].into_iter().chain(image.and_then(Result::ok));
        let mut result = CallToolResult::success(blocks.collect());
        result.structured_content = Some(payload.into());
        result
    }

    /// Gives the image's block or the reason for its absence, and reports which in `payload`.
    fn attach_image(&self, payload: &mut Map<String, Value>) -> Result<ContentBlock, String> {
        let (report, outcome) = match &self.image {
            Ok(image) if image.bytes <= MAX_RESULT_IMAGE_BYTES => {
                let mime_type = image.kind.mime_type();
                let report =
                    json!({"included": true, "mimeType": mime_type, "sizeBytes": image.bytes});
                (report, Ok(ContentBlock::image(&image.base64, mime_type)))
            }
            Ok(image) => {
                let reason = "it is over the limit of 5 MiB.";
                let report = json!({
                    "included": false, "reason": reason,
                    "sizeBytes": image.bytes, "capBytes": MAX_RESULT_IMAGE_BYTES,
                });
                (report, Err(reason.into()))
            }
            Err(reason) => (json!({"included": false, "reason": reason}), Err(reason.clone())),
        };
        payload.insert("screenshotImage".into(), report);
        outcome
    }
}

/// Many clients show the model `structuredContent` too, so passwords leave the payload itself.
fn remove_passwords(value: &mut Value) {
    let is_password = value.is_object() && Element::is_password(&&*value);
    match value {
        Value::Array(entries) => entries.iter_mut().for_each(remove_passwords),
        Value::Object(fields) => {
            // The raw hierarchy is one string, in which no field could be found.
            fields.retain(|key, _| {
                key != "rawViewHierarchy"
                    && !(is_password && Element::<&Value>::SECRET_KEYS.contains(&key.as_str()))
            });
            fields.values_mut().for_each(remove_passwords);
        }
        _ => {}
    }
}

/// A PNG, JPEG or WebP that is small enough to draw.
pub(super) struct Image {
    pub(super) kind: ImageKind,
    pub(super) base64: String,
    pub(super) size: Size,
    pub(super) bytes: usize,
}

impl Image {
    pub(super) fn new(bytes: &[u8]) -> Result<Self> {
        let base64 = BASE64_STANDARD.encode(bytes);
        let kind = ImageKind::of_base64(&base64).context("it is not a PNG, JPEG or WebP")?;
        let limit = MAX_IMAGE_CHARS / 4 * 3;
        ensure!(bytes.len() <= limit, "it is over the limit of {limit} bytes");
        let size = imagesize::blob_size(bytes).ok().filter(|size| size.width.min(size.height) > 0);
        let size = size.context("its header is damaged")?;
        let size = Size { width: size.width as f64, height: size.height as f64 };
        Ok(Self { kind, base64, size, bytes: bytes.len() })
    }
}
