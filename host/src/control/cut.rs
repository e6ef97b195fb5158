//! Keeping results small without losing anything: every cut is marked and has a cursor.

use std::collections::VecDeque;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::{Code, Result};
use super::limits::{MAX_KEPT_BYTES, MAX_RESULT_BYTES, PAGE_BYTES};

/// A place in a text that `read_more` can read.
#[derive(Deserialize, Serialize)]
pub(super) struct Cursor(pub(super) Source, pub(super) usize);

/// A text that was cut. All but the last are read from the log, so they outlive a restart.
#[derive(Clone, Deserialize, Serialize)]
pub(super) enum Source {
    /// The assistant's text among these events.
    Answer(String, u64, u64),
    /// The tool calls and results among these events.
    Tools(String, u64, u64),
    /// The text, arguments or error of the event at this seq.
    Entry(String, u64),
    /// The event at this seq, as dsh logged it.
    Event(String, u64),
    /// The diff announced at this seq.
    Diff(String, u64),
    /// A whole result that was too big to send.
    Kept(String),
}

/// The latest results that were too big to send.
#[derive(Default)]
pub(super) struct Kept(Mutex<VecDeque<(String, Arc<str>)>>);

impl Cursor {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let json = URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        serde_json::from_slice(&json)
            .map_err(|_| Code::InvalidArgument.because("cursor is not one that a result gave"))
    }

    fn encode(&self) -> String {
        URL_SAFE_NO_PAD.encode(json!(self).to_string())
    }

    /// The page of `text` that starts here.
    pub(super) fn page(self, text: &str) -> Result {
        let Self(source, offset) = self;
        let rest = text.get(offset..);
        let rest =
            rest.ok_or_else(|| Code::InvalidArgument.because("cursor is outside its text"))?;
        let page = prefix_within(rest, PAGE_BYTES);
        let next = (page.len() < rest.len()).then(|| Self(source, offset + page.len()).encode());
        let fields =
            json!({"text": page, "offset": offset, "totalBytes": text.len(), "nextCursor": next});
        Ok(super::known(fields))
    }
}

impl Kept {
    pub(super) fn get(&self, id: &str) -> Result<Arc<str>> {
        let found = self.0.lock().iter().find(|(kept, _)| kept == id).map(|(_, text)| text.clone());
        found.ok_or_else(|| Code::NotFound.because("the cursor has expired; read the result again"))
    }

    /// Cuts `result` to [`MAX_RESULT_BYTES`] if need be: long texts first, then long lists.
    pub(super) fn fit(&self, result: Value) -> Value {
        let whole = result.to_string();
        if whole.len() <= MAX_RESULT_BYTES {
            return result;
        }
        let (whole, result) = match result {
            Value::String(text) => (text.clone(), json!({"text": text})),
            object => (whole, object),
        };
        let source = Source::Kept(self.keep(whole));
        let texts = [8000, 4000, 2000, 1000].map(|chars| (chars, usize::MAX));
        let lists = [200, 100, 50, 20, 10, 5, 2, 1].map(|items| (400, items));
        for (chars, items) in texts.into_iter().chain(lists) {
            let mut shrunk = shrink(&result, chars, items);
            mark(&mut shrunk, "result", source.clone());
            if shrunk.to_string().len() <= MAX_RESULT_BYTES {
                return shrunk;
            }
        }
        let mut bare = json!({});
        mark(&mut bare, "result", source);
        bare
    }

    fn keep(&self, text: String) -> String {
        let id = crate::random_id();
        let mut kept = self.0.lock();
        let mut bytes = text.len() + kept.iter().map(|(_, text)| text.len()).sum::<usize>();
        while bytes > MAX_KEPT_BYTES
            && let Some((_, oldest)) = kept.pop_front()
        {
            bytes -= oldest.len();
        }
        kept.push_back((id.clone(), text.into()));
        id
    }
}

/// Marks `field` of `object` as cut, with a cursor that reads it from its start.
pub(super) fn mark(object: &mut Value, field: &str, source: Source) {
    object["truncated"] = true.into();
    object["more"][field] = Cursor(source, 0).encode().into();
}

/// Sets `field` of `object` to `shown`, a part of `whole`, and marks it if that is not all.
pub(super) fn set_part(object: &mut Value, field: &str, shown: &str, whole: &str, source: Source) {
    object[field] = shown.into();
    if shown.len() < whole.len() {
        mark(object, field, source);
    }
}

/// The first `chars` characters.
pub(super) fn head(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// The last `chars` characters.
pub(super) fn tail(text: &str, chars: usize) -> &str {
    text.char_indices().rev().take(chars).last().map_or("", |(start, _)| &text[start..])
}

/// The longest start of `text` that takes at most `bytes` as a JSON string.
pub(super) fn prefix_within(text: &str, bytes: usize) -> &str {
    let mut used = 0;
    let end = text.char_indices().find(|&(_, character)| {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => character.len_utf8(),
        };
        used > bytes
    });
    end.map_or(text, |(end, _)| &text[..end])
}

fn shrink(value: &Value, chars: usize, items: usize) -> Value {
    match value {
        Value::String(text) => match head(text, chars) {
            start if start.len() < text.len() => format!("{start}…").into(),
            whole => whole.into(),
        },
        Value::Array(all) => {
            all.iter().take(items).map(|item| shrink(item, chars, items)).collect()
        }
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), shrink(field, chars, items))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read_whole(kept: &Kept, mut cursor: Value) -> String {
        let mut whole = String::new();
        while let Some(next) = cursor.as_str().map(|text| Cursor::parse(text).unwrap()) {
            let Source::Kept(id) = &next.0 else { panic!("not a kept result") };
            let text = kept.get(id).unwrap();
            let page = next.page(&text).unwrap();
            assert!(page.to_string().len() <= MAX_RESULT_BYTES);
            whole += page["text"].as_str().unwrap();
            cursor = page["nextCursor"].clone();
        }
        whole
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_result_fits_and_can_be_read_whole(
            unit in "[a\"\\\\\u{1}\n汉😀]{1,6}",
            repeats in 1..6000usize,
            rows in 1..30usize,
        ) {
            let result = json!({"sessionId": "s", "rows": vec![unit.repeat(repeats); rows]});
            let kept = Kept::default();
            let fitted = kept.fit(result.clone());
            prop_assert!(fitted.to_string().len() <= MAX_RESULT_BYTES);
            prop_assert_eq!(&fitted["sessionId"], "s");
            if fitted != result {
                prop_assert_eq!(&fitted["truncated"], true);
                prop_assert_eq!(read_whole(&kept, fitted["more"]["result"].clone()), result.to_string());
            }
        }
    }

    #[test]
    fn the_limit_itself_passes_uncut() {
        let of_size = |bytes: usize| json!({"t": "x".repeat(bytes - r#"{"t":""}"#.len())});
        assert_eq!(Kept::default().fit(of_size(MAX_RESULT_BYTES)), of_size(MAX_RESULT_BYTES));
        assert_eq!(Kept::default().fit(of_size(MAX_RESULT_BYTES + 1))["truncated"], true);
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!((head("汉😀字", 2), tail("汉😀字", 2), tail("汉", 5)), ("汉😀", "😀字", "汉"));
        assert!(Cursor(Source::Kept("k".into()), 1).page("汉").is_err());
    }
}
