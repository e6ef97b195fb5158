//! Makes whole JSON of the arguments that a model has streamed so far.

/// Closes what is open in `prefix`, the start of a JSON text.
///
/// An unfinished string keeps its text so far. A key without a value is left out, as is a number or
/// literal at the very end, which may still grow. Gives `None` until a value has begun.
pub fn close(prefix: &str) -> Option<String> {
    let bytes = prefix.as_bytes();
    let mut closers = Vec::new();
    // The longest prefix that needs nothing but `closers`, which changes only where this moves too.
    let mut whole = 0;
    let mut quote = "";
    let mut expects_key = false;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => {
                closers.push(if byte == b'{' { '}' } else { ']' });
                expects_key = byte == b'{';
                whole = at;
            }
            b'}' | b']' => {
                closers.pop();
                whole = at;
            }
            b',' => {
                expects_key = closers.last() == Some(&'}');
                whole = at - 1;
            }
            b':' => expects_key = false,
            b'"' => {
                let (end, is_closed) = string_end(bytes, at);
                if !expects_key {
                    whole = end;
                    quote = if is_closed { "" } else { "\"" };
                }
                at = if is_closed { end } else { bytes.len() };
            }
            _ => {}
        }
    }
    let mut json = String::from(prefix.get(..whole).filter(|whole| !whole.is_empty())?);
    json.push_str(quote);
    json.extend(closers.iter().rev());
    Some(json)
}

/// Where the string whose text starts at `at` ends, or else where its last whole character does.
fn string_end(bytes: &[u8], mut at: usize) -> (usize, bool) {
    loop {
        let length = match bytes[at..] {
            [] => return (at, false),
            [b'"', ..] => return (at + 1, true),
            // Half of a surrogate pair is no character.
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..]
                if bytes.len() < at + 12 =>
            {
                12
            }
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if at + length > bytes.len() {
            return (at, false);
        }
        at += length;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    #[test]
    fn closes_what_is_open() {
        for (prefix, expected) in [
            ("{", "{}"),
            (r#"{"a"#, "{}"),
            (r#"{"a": "#, "{}"),
            (r#"{"a": "x\"y"#, r#"{"a": "x\"y"}"#),
            (r#"{"a": "x\u00"#, r#"{"a": "x"}"#),
            (r#"{"a": "x\ud83d\ude"#, r#"{"a": "x"}"#),
            (r#"{"a": [1, 2"#, r#"{"a": [1]}"#),
            (r#"{"a": true, "b": [{"c": "d"}, nu"#, r#"{"a": true, "b": [{"c": "d"}]}"#),
        ] {
            assert_eq!(close(prefix).as_deref(), Some(expected), "{prefix}");
        }
        assert_eq!(close(" "), None);
    }

    fn any_object() -> impl Strategy<Value = Value> {
        let text = r#"[a"\\{\[,:\n\x01é😀]{0,5}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        let object =
            move |inner| prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter);
        let nested = leaf.prop_recursive(3, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                object(inner)
            ]
        });
        object(nested.boxed())
    }

    fn is_start_of(part: &Value, whole: &Value) -> bool {
        match (part, whole) {
            (Value::String(part), Value::String(whole)) => whole.starts_with(part),
            (Value::Array(part), Value::Array(whole)) => {
                part.iter().zip(whole).all(|(a, b)| is_start_of(a, b))
            }
            (Value::Object(part), Value::Object(whole)) => {
                part.iter().all(|(key, a)| is_start_of(a, &whole[key]))
            }
            _ => part == whole,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_prefix_closes_to_a_start_of_the_value(value in any_object(), pretty: bool) {
            let json = if pretty { format!("{value:#}") } else { value.to_string() };
            for (end, _) in json.char_indices().skip(1) {
                let part: Value = serde_json::from_str(&close(&json[..end]).unwrap()).unwrap();
                prop_assert!(is_start_of(&part, &value), "{part} of {value}");
            }
            prop_assert_eq!(close(&json), Some(json));
        }
    }
}
