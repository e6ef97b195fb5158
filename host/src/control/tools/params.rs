//! A tool's parameters. One definition gives its schema, its checks and its line in the manual.

use serde_json::{Map, Value, json};

use crate::control::error::{Code, Result};

const MAX_ID_CHARS: usize = 200;
const MAX_SESSION_IDS: usize = 20;

pub(crate) struct Param {
    pub(crate) name: &'static str,
    pub(crate) required: bool,
    takes: Takes,
    help: &'static str,
}

/// The values that a [`Param`] takes.
#[derive(Clone, Copy)]
pub(super) enum Takes {
    Text,
    /// Text that is not blank.
    Content,
    /// Short text that is not blank. It is trimmed.
    Id,
    Flag,
    Integer(u64, u64),
    OneOf(&'static [&'static str]),
    SomeOf(&'static [&'static str]),
    SessionIds,
    /// An object from session id to cursor.
    Cursors,
    Answers,
}

pub(super) const fn required(name: &'static str, takes: Takes, help: &'static str) -> Param {
    Param { name, required: true, takes, help }
}

pub(super) const fn optional(name: &'static str, takes: Takes, help: &'static str) -> Param {
    Param { name, required: false, takes, help }
}

/// A plain object schema: several clients refuse `oneOf` and its kin.
pub(super) fn schema(params: &[Param]) -> Value {
    let properties: Map<_, _> = params.iter().map(|p| (p.name.to_owned(), p.schema())).collect();
    let required: Vec<_> = params.iter().filter(|p| p.required).map(|p| p.name).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// Checks `arguments` and tidies them in place. Unknown ones are ignored, and null means absent.
pub(super) fn check(params: &[Param], arguments: &mut Map<String, Value>) -> Result<()> {
    arguments.retain(|name, value| !value.is_null() && params.iter().any(|p| p.name == name));
    for param in params {
        let name = param.name;
        let problem = match arguments.get_mut(name).map(|value| param.takes.check(value)) {
            Some(Ok(())) => continue,
            None if !param.required => continue,
            _ if param.required && ["provider", "model"].contains(&name) => {
                "provider + model are required; model_list has the choices".into()
            }
            Some(Err(expected)) => format!("{name} must be {expected}"),
            None => format!("{name} is required"),
        };
        return Err(Code::InvalidArgument.because(problem));
    }
    Ok(())
}

impl Param {
    fn schema(&self) -> Value {
        let text = json!({"type": "string"});
        let mut schema = match self.takes {
            Takes::Text => text,
            Takes::Content => json!({"type": "string", "minLength": 1}),
            Takes::Id => json!({"type": "string", "minLength": 1, "maxLength": MAX_ID_CHARS}),
            Takes::Flag => json!({"type": "boolean"}),
            Takes::Integer(min, max) => json!({"type": "integer", "minimum": min, "maximum": max}),
            Takes::OneOf(words) => json!({"type": "string", "enum": words}),
            Takes::SomeOf(words) => {
                json!({"type": "array", "items": {"type": "string", "enum": words}})
            }
            Takes::SessionIds => {
                json!({"type": "array", "items": text, "minItems": 1, "maxItems": MAX_SESSION_IDS})
            }
            Takes::Cursors => {
                json!({"type": "object", "additionalProperties": {"type": "integer"}})
            }
            Takes::Answers => json!({"type": "array", "items": {
                "type": "object",
                "properties": {"id": text, "selected": {"type": "array", "items": text}, "custom": text},
                "required": ["id"],
            }}),
        };
        if !self.help.is_empty() {
            schema["description"] = self.help.into();
        }
        schema
    }
}

impl Takes {
    fn check(self, value: &mut Value) -> std::result::Result<(), String> {
        match (self, value.as_str()) {
            (Self::Id, Some(id)) => *value = id.trim().into(),
            // Some clients send an array or an object as its JSON text.
            (Self::SomeOf(_) | Self::SessionIds | Self::Cursors | Self::Answers, Some(json)) => {
                *value = serde_json::from_str(json).unwrap_or_default();
            }
            _ => {}
        }
        let is_id = |id: &str| (1..=MAX_ID_CHARS).contains(&id.chars().count());
        let text = |valid: &dyn Fn(&str) -> bool| value.as_str().is_some_and(valid);
        let texts = |valid: &dyn Fn(&str) -> bool| {
            value.as_array().filter(|all| all.iter().all(|one| one.as_str().is_some_and(valid)))
        };
        let (valid, expected) = match self {
            Self::Text => (value.is_string(), "text".into()),
            Self::Content => {
                (text(&|text| !text.trim().is_empty()), "text that is not blank".into())
            }
            Self::Id => (text(&is_id), format!("text of 1 to {MAX_ID_CHARS} characters")),
            Self::Flag => (value.is_boolean(), "true or false".into()),
            Self::Integer(min, max) => (
                value
                    .as_f64()
                    .is_some_and(|n| n.fract() == 0.0 && (min as f64..=max as f64).contains(&n)),
                format!("a whole number from {min} to {max}"),
            ),
            Self::OneOf(words) => {
                (text(&|word| words.contains(&word)), format!("one of {}", words.join(", ")))
            }
            Self::SomeOf(words) => (
                texts(&|word| words.contains(&word)).is_some(),
                format!("a list out of {}", words.join(", ")),
            ),
            Self::SessionIds => (
                texts(&is_id).is_some_and(|ids| (1..=MAX_SESSION_IDS).contains(&ids.len())),
                format!("a list of 1 to {MAX_SESSION_IDS} session ids"),
            ),
            Self::Cursors => (
                value.as_object().is_some_and(|all| all.values().all(Value::is_u64)),
                "an object from session id to cursor".into(),
            ),
            Self::Answers => (value.is_array(), "a list of {id, selected, custom}".into()),
        };
        if valid { Ok(()) } else { Err(expected) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(takes: Takes, value: Value) -> std::result::Result<Value, String> {
        let mut arguments = Map::from_iter([("x".to_owned(), value)]);
        check(&[required("x", takes, "")], &mut arguments).map_err(|error| error.message)?;
        Ok(arguments["x"].take())
    }

    #[test]
    fn limits_are_refused_and_not_clamped() {
        assert!(checked(Takes::Integer(1, 50), json!(50.0)).is_ok());
        let refused = checked(Takes::Integer(1, 50), json!(51)).unwrap_err();
        assert_eq!(refused, "x must be a whole number from 1 to 50");
        assert!(checked(Takes::SessionIds, json!(vec!["s"; 20])).is_ok());
        assert!(checked(Takes::SessionIds, json!(vec!["s"; 21])).is_err());
        assert!(checked(Takes::Id, json!("汉".repeat(200))).is_ok());
        assert!(checked(Takes::Id, json!("x".repeat(201))).is_err());
        assert_eq!(checked(Takes::Id, Value::Null).unwrap_err(), "x is required");
    }

    #[test]
    fn arguments_are_tidied() {
        assert_eq!(checked(Takes::SessionIds, json!(r#"["a"]"#)), Ok(json!(["a"])));
        assert_eq!(checked(Takes::Id, json!(" r1 ")), Ok(json!("r1")));
    }
}
