//! Typed reads of one JSON object, with errors that name the field.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Problem;

/// The longest timeout that JavaScript's timers can hold, about 24 days.
const MAX_MILLISECONDS: u64 = i32::MAX as u64;
/// The largest size limit. SQLite and browsers refuse values not far above it.
const MAX_BYTES: u64 = 1 << 30;

/// An object's fields. `null` counts as absent, since YAML gives it for a key with no value.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(&'a Map<String, Value>);

type Read<T> = Result<Option<T>, FieldError>;

impl<'a> Fields<'a> {
    pub(super) fn of(name: &str, value: &'a Value) -> Result<Self, FieldError> {
        value.as_object().map(Self).ok_or_else(|| FieldError::wrong(name, "an object", value))
    }

    pub(super) fn entries(self) -> &'a Map<String, Value> {
        self.0
    }

    pub(super) fn get(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    pub(super) fn object(self, name: &str) -> Read<Self> {
        self.get(name).map(|value| Self::of(name, value)).transpose()
    }

    pub(super) fn list(self, name: &str) -> Read<&'a [Value]> {
        self.read(name, "a list", |value| value.as_array().map(Vec::as_slice))
    }

    pub(super) fn flag(self, name: &str) -> Read<bool> {
        self.read(name, "true or false", Value::as_bool)
    }

    /// Empty text counts as absent, as `cwd: ""` does in dsh's own rows.
    pub(super) fn text(self, name: &str) -> Read<&'a str> {
        Ok(self.read(name, "text", Value::as_str)?.filter(|text| !text.trim().is_empty()))
    }

    pub(super) fn required_text(self, name: &str) -> Result<&'a str, FieldError> {
        self.text(name)?.ok_or_else(|| FieldError::new(name, "is missing"))
    }

    pub(super) fn text_list(self, name: &str) -> Result<Vec<String>, FieldError> {
        let items = self.list(name)?.unwrap_or_default().iter().enumerate();
        items.map(|(index, item)| scalar(&format!("{name}[{index}]"), item)).collect()
    }

    pub(super) fn text_map(self, name: &str) -> Result<BTreeMap<String, String>, FieldError> {
        let entries = self.object(name)?.into_iter().flat_map(Self::entries);
        entries
            .map(|(key, value)| Ok((key.clone(), scalar(&format!("{name}.{key}"), value)?)))
            .collect()
    }

    pub(super) fn milliseconds(self, name: &str) -> Read<Duration> {
        Ok(self.whole_number(name, MAX_MILLISECONDS)?.map(Duration::from_millis))
    }

    pub(super) fn bytes(self, name: &str) -> Read<usize> {
        self.whole_number(name, MAX_BYTES)
    }

    pub(super) fn port(self, name: &str) -> Read<u16> {
        self.whole_number(name, u16::MAX.into())
    }

    /// One error for each field that is not in `known`.
    pub(super) fn unknown(self, known: &'a [&str]) -> impl Iterator<Item = FieldError> {
        self.0.keys().filter(|name| !known.contains(&name.as_str())).map(|name| {
            let message = format!("is ignored; the fields here are {}", known.join(", "));
            FieldError::new(name, message)
        })
    }

    fn whole_number<T: TryFrom<u64>>(self, name: &str, max: u64) -> Read<T> {
        self.read(name, &format!("a whole number from 1 to {max}"), |value| {
            value.as_u64().filter(|number| (1..=max).contains(number))?.try_into().ok()
        })
    }

    fn read<T>(self, name: &str, wanted: &str, take: impl Fn(&'a Value) -> Option<T>) -> Read<T> {
        let Some(value) = self.get(name) else { return Ok(None) };
        take(value).map(Some).ok_or_else(|| FieldError::wrong(name, wanted, value))
    }
}

/// Text, or a whole number or flag written without quotes. A fraction is refused, because the
/// parser has already turned the version `3.10` into `3.1`.
fn scalar(name: &str, value: &Value) -> Result<String, FieldError> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(FieldError::wrong(name, "text in quotes", value)),
    }
}

/// A [`Problem`] that does not yet know its server.
#[derive(Debug)]
pub(super) struct FieldError {
    field: String,
    message: String,
}

impl FieldError {
    pub(super) fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }

    /// Text is never quoted back: it may be a secret, and problems are logged.
    fn wrong(field: &str, wanted: &str, found: &Value) -> Self {
        let found = match found {
            Value::String(_) => "text".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
            other => other.to_string(),
        };
        Self::new(field, format!("must be {wanted}, not {found}"))
    }

    pub(super) fn within(self, parent: &str) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }

    pub(super) fn of(self, server: Option<&str>) -> Problem {
        Problem { server: server.map(str::to_owned), field: self.field, message: self.message }
    }
}
