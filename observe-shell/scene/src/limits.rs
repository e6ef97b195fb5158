//! The caps on what is read from one result.

/// Boxes drawn. Later elements are left out, and the view says so.
pub const MAX_BOXES: usize = 4_000;
/// Nodes and list entries looked at, with or without bounds. Later ones are left out likewise.
pub const MAX_VISITS: usize = 200_000;
/// Levels of views. Deeper ones are left out likewise.
pub const MAX_DEPTH: usize = 80;
/// Base64 characters of the screenshot. A longer one is refused, and the view says so.
pub const MAX_IMAGE_CHARS: usize = 12_000_000;
/// Characters shown of an element's text, id or class.
pub const MAX_LABEL_CHARS: usize = 160;
/// Characters kept of `deviceId` and `observationId`.
pub const MAX_ID_CHARS: usize = 200;
/// Characters shown of an error message.
pub const MAX_MESSAGE_CHARS: usize = 1_000;
/// Content blocks searched for the screenshot or an error's text.
pub const MAX_BLOCKS: usize = 256;
/// The largest coordinate. Bounds beyond it count as missing.
pub const MAX_COORDINATE: f64 = i32::MAX as f64 + 1.0;
