//! The little that the reader needs of a JSON value.

use alloc::string::String;

/// A handle to an untrusted JSON value: a `JsValue` in the App, a `&serde_json::Value` in the server.
pub trait Json: Clone {
    /// The field `key` of an object, unless it is absent or null.
    fn field(&self, key: &'static str) -> Option<Self>;
    /// The entry `index` of an array.
    fn entry(&self, index: usize) -> Option<Self>;
    /// The length of an array.
    fn array_len(&self) -> Option<usize>;
    /// Whether this is an object, and no array.
    fn is_record(&self) -> bool;
    /// The value of a number.
    fn number(&self) -> Option<f64>;
    /// The value of a boolean.
    fn boolean(&self) -> Option<bool>;
    /// At most the first `max_chars` characters of a string.
    fn prefix(&self, max_chars: usize) -> Option<String>;
    /// The length of an ASCII string, found without copying it.
    fn ascii_len(&self) -> Option<usize>;
    /// Whether this is a string of base64 characters, with padding only at its end.
    fn is_base64(&self) -> bool;

    /// The start of the string at `key`, unless it is blank.
    fn text(&self, key: &'static str, max_chars: usize) -> Option<String> {
        self.field(key)?.prefix(max_chars).filter(|text| text.bytes().any(|byte| byte > b' '))
    }

    /// Whether this is the string `expected`.
    fn is(&self, expected: &str) -> bool {
        self.prefix(expected.len() + 1).is_some_and(|text| text == expected)
    }

    /// Whether the field `key` is the string `expected`.
    fn has(&self, key: &'static str, expected: &str) -> bool {
        self.field(key).is_some_and(|value| value.is(expected))
    }

    /// Whether the field `key` is `true` or `"true"`. Captures hold both.
    fn flag(&self, key: &'static str) -> bool {
        let is_true =
            |value: &Self| value.prefix(5).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        self.field(key).is_some_and(|value| value.boolean().unwrap_or_else(|| is_true(&value)))
    }

    /// The first `max` entries of the array at `key`.
    fn entries(&self, key: &'static str, max: usize) -> impl Iterator<Item = Self> {
        let list = self.field(key);
        let len = list.as_ref().and_then(Self::array_len).unwrap_or(0);
        (0..len.min(max)).filter_map(move |index| list.as_ref()?.entry(index))
    }
}

#[cfg(any(test, feature = "serde_json"))]
impl Json for &serde_json::Value {
    fn field(&self, key: &'static str) -> Option<Self> {
        self.get(key).filter(|value| !value.is_null())
    }

    fn entry(&self, index: usize) -> Option<Self> {
        self.get(index)
    }

    fn array_len(&self) -> Option<usize> {
        self.as_array().map(alloc::vec::Vec::len)
    }

    fn is_record(&self) -> bool {
        self.is_object()
    }

    fn number(&self) -> Option<f64> {
        self.as_f64()
    }

    fn boolean(&self) -> Option<bool> {
        self.as_bool()
    }

    fn prefix(&self, max_chars: usize) -> Option<String> {
        self.as_str().map(|text| text.chars().take(max_chars).collect())
    }

    fn ascii_len(&self) -> Option<usize> {
        self.as_str().map(str::len)
    }

    fn is_base64(&self) -> bool {
        let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
        self.as_str().is_some_and(|text| text.trim_end_matches('=').bytes().all(is_digit))
    }
}
