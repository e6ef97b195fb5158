//! Turns a server's elicitation into a form for the page, and the filled form into its answer.

use porthole_protocol::api::{Field, Question};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Apps, Error};
use crate::servers::Elicitation;

/// The parameters of `question/answer`.
#[derive(Deserialize)]
pub(crate) struct FormAnswer {
    id: String,
    action: Action,
    /// For each field in order, what was typed, ticked or selected.
    #[serde(default)]
    values: Vec<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
    Cancel,
}

impl Apps {
    pub(crate) fn answer_question(&self, answer: FormAnswer) -> Result<Value, Error> {
        let asked = self
            .0
            .servers
            .elicitations()
            .borrow()
            .iter()
            .find(|asked| asked.id == answer.id)
            .cloned();
        let asked =
            asked.ok_or_else(|| Error::Refused("this question is no longer open".into()))?;
        let result = match answer.action {
            Action::Accept if asked.params["mode"] == "url" => json!({ "action": "accept" }),
            Action::Accept => {
                json!({ "action": "accept", "content": content(&asked.params["requestedSchema"], &answer.values)? })
            }
            Action::Decline => json!({ "action": "decline" }),
            Action::Cancel => json!({ "action": "cancel" }),
        };
        self.0
            .servers
            .answer_elicitation(&answer.id, result)
            .map_err(|error| Error::Refused(error.to_string()))?;
        Ok(json!({}))
    }
}

pub(super) fn question(asked: &Elicitation) -> Question {
    let schema = &asked.params["requestedSchema"];
    let url = Url::parse(&text(&asked.params["url"]))
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    Question {
        id: asked.id.clone(),
        server: asked.server.clone(),
        message: text(&asked.params["message"]),
        url: url.map(String::from),
        fields: properties(schema)
            .map(|(name, property)| field(name, property, is_required(schema, name)))
            .collect(),
    }
}

fn field(name: &str, property: &Value, is_required: bool) -> Field {
    let default = &property["default"];
    let mut attributes = match (property["type"].as_str(), property["format"].as_str()) {
        (Some("boolean"), _) if *default == true => vec![("type", "checkbox"), ("checked", "")],
        (Some("boolean"), _) => vec![("type", "checkbox")],
        (Some("array"), _) => vec![("multiple", "")],
        (Some("number"), _) => vec![("type", "number"), ("step", "any")],
        (Some("integer"), _) => vec![("type", "number")],
        (_, Some(kind @ ("email" | "date"))) => vec![("type", kind)],
        (_, Some("uri")) => vec![("type", "url")],
        (_, Some("date-time")) => vec![("placeholder", "2030-01-31T09:00:00Z")],
        _ => vec![],
    };
    // On a checkbox it would mean that the answer must be yes.
    if is_required && property["type"] != "boolean" {
        attributes.push(("required", ""));
    }
    let bounds = [
        ("default", "value"),
        ("minimum", "min"),
        ("maximum", "max"),
        ("minLength", "minlength"),
        ("maxLength", "maxlength"),
    ];
    let bounds = bounds
        .into_iter()
        .filter(|(key, _)| property[key].is_number() || property[key].is_string());
    let attributes =
        attributes.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));

    let mut options = choices(property);
    if !options.is_empty() && property["type"] != "array" {
        options.insert(0, Default::default());
    }
    let is_default = |value: &str| {
        default == value
            || default.as_array().is_some_and(|list| list.iter().any(|item| item == value))
    };
    Field {
        title: property["title"].as_str().unwrap_or(name).into(),
        description: text(&property["description"]),
        attributes: attributes
            .chain(bounds.map(|(key, name)| (name.to_owned(), text(&property[key]))))
            .collect(),
        options: options
            .into_iter()
            .map(|(value, label)| (value.clone(), label, is_default(&value)))
            .collect(),
    }
}

/// Each value and label of an enumeration, in any of the specification's spellings.
fn choices(property: &Value) -> Vec<(String, String)> {
    let schema = property.get("items").unwrap_or(property);
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let plain = list("enum").enumerate().map(|(at, value)| (value, &schema["enumNames"][at]));
    let titled =
        list("oneOf").chain(list("anyOf")).map(|choice| (&choice["const"], &choice["title"]));
    plain
        .chain(titled)
        .map(|(value, label)| (text(value), text(if label.is_null() { value } else { label })))
        .collect()
}

fn content(schema: &Value, values: &[Vec<String>]) -> Result<Map<String, Value>, Error> {
    let mut content = Map::new();
    for (at, (name, property)) in properties(schema).enumerate() {
        let given = values.get(at).map_or(&[][..], Vec::as_slice);
        let wrong = |wanted| {
            Error::Invalid(format!(
                "{} must be {wanted}",
                property["title"].as_str().unwrap_or(name)
            ))
        };
        let value = match (property["type"].as_str(), given.first().filter(|text| !text.is_empty()))
        {
            (Some("boolean"), ticked) => json!(ticked.is_some()),
            (_, None) if is_required(schema, name) => return Err(wrong("filled in")),
            (_, None) => continue,
            (Some("array"), _) => json!(given),
            (Some("integer"), Some(text)) => {
                json!(text.parse::<i64>().map_err(|_| wrong("a whole number"))?)
            }
            (Some("number"), Some(text)) => {
                json!(text.parse::<f64>().map_err(|_| wrong("a number"))?)
            }
            (_, Some(text)) => json!(text),
        };
        let count = given.len() as u64;
        if property["minItems"].as_u64().is_some_and(|min| count < min)
            || property["maxItems"].as_u64().is_some_and(|max| count > max)
        {
            return Err(wrong("as many choices as the server asks for"));
        }
        content.insert(name.clone(), value);
    }
    Ok(content)
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filled_form_has_the_schemas_types() {
        let schema = json!({
            "properties": {
                "age": { "type": "integer" },
                "note": { "type": "string" },
                "news": { "type": "boolean" },
                "tags": { "type": "array", "items": { "enum": ["a", "b"] } },
            },
            "required": ["age"],
        });
        let filled = |age: &str| {
            content(&schema, &[vec![age.into()], vec![String::new()], vec![], vec!["b".into()]])
        };
        assert_eq!(json!(filled("7").unwrap()), json!({ "age": 7, "news": false, "tags": ["b"] }));
        assert!(filled("").unwrap_err().to_string().contains("age must be filled in"));
        assert!(filled("7.5").is_err());
    }
}
