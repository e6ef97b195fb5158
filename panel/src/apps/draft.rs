//! A server's fields as the text of a form, and back.

use serde_json::{Map, Value};

/// How a field is written as text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Line,
    Number,
    /// One item a line.
    Lines,
    /// One name and value a line, with this between them.
    Pairs(&'static str),
}

impl Format {
    pub(super) fn write(self, value: &Value) -> String {
        let lines: Vec<_> = match (self, value) {
            (_, Value::Array(items)) => items.iter().map(plain).collect(),
            (Self::Pairs(between), Value::Object(pairs)) => pairs
                .iter()
                .map(|(name, value)| format!("{name}{between}{}", plain(value)))
                .collect(),
            _ => return plain(value),
        };
        lines.join("\n")
    }

    /// Empty text gives `null`. The error is the number of a line that lacks its separator.
    pub(super) fn read(self, text: &str) -> Result<Value, usize> {
        let lines = text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty());
        let text = text.trim();
        match self {
            _ if text.is_empty() => Ok(Value::Null),
            Self::Line => Ok(text.into()),
            // The host refuses what is no number, and says which it takes.
            Self::Number => Ok(text.parse::<u64>().map_or_else(|_| text.into(), Value::from)),
            Self::Lines => Ok(lines.map(|(_, line)| line).collect()),
            Self::Pairs(between) => lines
                .map(|(index, line)| {
                    let (name, value) = line.split_once(between.trim()).ok_or(index + 1)?;
                    Ok((name.trim(), value.trim()))
                })
                .collect(),
        }
    }
}

/// The value at `name` or `parent.name`.
pub(super) fn get<'a>(entry: &'a Map<String, Value>, path: &str) -> &'a Value {
    let found = match path.split_once('.') {
        Some((parent, name)) => entry.get(parent).and_then(|parent| parent.get(name)),
        None => entry.get(path),
    };
    found.unwrap_or(&Value::Null)
}

/// Sets the value at `name` or `parent.name`. `null` removes it.
pub(super) fn set(entry: &mut Map<String, Value>, path: &str, value: Value) {
    if let Some((parent, name)) = path.split_once('.') {
        let mut inner = get(entry, parent).as_object().cloned().unwrap_or_default();
        set(&mut inner, name, value);
        set(entry, parent, if inner.is_empty() { Value::Null } else { inner.into() });
    } else if value.is_null() {
        entry.shift_remove(path);
    } else {
        entry.insert(path.to_owned(), value);
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_survive_the_form() {
        for (format, value) in [
            (Format::Line, json!("C:\\Program Files\\node")),
            (Format::Number, json!(5000)),
            (Format::Lines, json!(["-y", "a b"])),
            (Format::Pairs("="), json!({ "A": "b=c", "EMPTY": "" })),
            (Format::Pairs(": "), json!({ "Origin": "https://a.example" })),
            (Format::Lines, Value::Null),
        ] {
            assert_eq!(format.read(&format.write(&value)), Ok(value));
        }
    }

    #[test]
    fn a_line_without_its_separator_is_named() {
        assert_eq!(Format::Pairs("=").read("A=b\r\n\r\nC"), Err(3));
    }

    #[test]
    fn an_emptied_parent_goes_away() {
        let mut entry = Map::new();
        set(&mut entry, "oauth.clientId", "a".into());
        assert_eq!(json!(entry), json!({ "oauth": { "clientId": "a" } }));
        set(&mut entry, "oauth.clientId", Value::Null);
        assert!(entry.is_empty());
    }
}
