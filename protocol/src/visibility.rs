//! Who may call a tool: the model, its server's Views, both or neither.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool's `_meta.ui.visibility`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visibility {
    /// The model sees the tool and may call it.
    pub model: bool,
    /// Views of the tool's own server may call it.
    pub app: bool,
}

impl Visibility {
    /// What a tool gets when it declares nothing.
    pub const BOTH: Self = Self { model: true, app: true };
    /// What an invalid tool gets.
    pub const NEITHER: Self = Self { model: false, app: false };

    /// Reads the declared value, where null stands for an absent one. An unknown audience grants nothing.
    ///
    /// Returns `None` if the value is no list, or names unknown audiences only.
    pub fn parse(declared: &Value) -> Option<Self> {
        if declared.is_null() {
            return Some(Self::BOTH);
        }
        let audiences = declared.as_array()?;
        let names = |audience: &str| audiences.iter().any(|named| named == audience);
        let visibility = Self { model: names("model"), app: names("app") };
        (audiences.is_empty() || visibility != Self::NEITHER).then_some(visibility)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_named_audiences_are_granted() {
        for (declared, expected) in [
            (json!(null), Some((true, true))),
            (json!(["app", "model"]), Some((true, true))),
            (json!(["app"]), Some((false, true))),
            (json!(["model", "robot"]), Some((true, false))),
            (json!([]), Some((false, false))),
            (json!(["everyone"]), None),
            (json!("model"), None),
        ] {
            assert_eq!(
                Visibility::parse(&declared).map(|v| (v.model, v.app)),
                expected,
                "{declared}"
            );
        }
    }
}
