//! Our content as dsh's, and messages that hold it.

use serde_json::{Value, json};

use super::{Arg, Link};
use crate::apps::Block;

/// The `source.kind` of our messages. dsh gives the kind `user` a person's authority.
pub(super) const SOURCE_KIND: &str = "plugin:porthole";
/// dsh's own limit for one message.
const MAX_IMAGES: usize = 20;

impl Link {
    /// Stores the images in dsh. One that dsh refuses becomes a note, and costs nothing else.
    pub(super) async fn content(&self, blocks: Vec<Block>) -> Vec<Value> {
        let mut content = Vec::with_capacity(blocks.len());
        let mut images = 0;
        for block in blocks {
            content.push(match block {
                Block::Text(words) => text(words),
                Block::Image { .. } if images == MAX_IMAGES => {
                    text(format!("[image left out: a message holds at most {MAX_IMAGES}]"))
                }
                Block::Image { mime_type, data } => {
                    images += 1;
                    self.image(mime_type, data).await
                }
            });
        }
        content
    }

    async fn image(&self, mime_type: String, data: String) -> Value {
        let fields = vec![("mediaType", Arg::json(mime_type)), ("data", Arg::Base64(data))];
        match self.call("attachments.saveImages", &[Arg::List(vec![Arg::Fields(fields)])]).await {
            Ok(saved) => json!({ "type": "image", "attachment": saved[0] }),
            Err(error) => text(format!("[image left out: {error}]")),
        }
    }
}

pub(super) fn text(text: String) -> Value {
    let mut block = json!({ "type": "text" });
    block["text"] = Value::String(text);
    block
}

pub(super) fn message(role: &str, content: Vec<Value>, source: Value) -> Value {
    let id = uuid::Uuid::new_v4().to_string();
    json!({ "id": id, "role": role, "content": content, "source": source })
}
