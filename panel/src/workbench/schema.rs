//! The fields of a form for a tool's `inputSchema`, and the arguments that their text makes.

use serde_json::{Map, Value};

/// One property of the schema.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) required: bool,
    pub(super) kind: Kind,
    /// The schema's default, as the field would hold it.
    pub(super) default: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    Number,
    Integer,
    /// One of these. The field holds its JSON.
    Choice(Vec<Value>),
    /// Anything else, typed as JSON.
    Json,
}

/// A chain of references and wrappers longer than this is taken for a cycle.
const MAX_INDIRECTIONS: usize = 16;

pub(super) fn fields(schema: &Value) -> Vec<Field> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let field = |(name, declared): (&String, &Value)| {
        let property = resolve(declared, schema);
        let own = |key| declared.get(key).or(property.get(key)).unwrap_or(&Value::Null);
        let kind = Kind::of(property);
        Field {
            name: name.clone(),
            description: own("description").as_str().unwrap_or_default().to_owned(),
            required: required.iter().any(|other| other == name),
            default: kind.write(own("default")),
            kind,
        }
    };
    schema["properties"].as_object().into_iter().flatten().map(field).collect()
}

/// An empty field is left out, unless it is required text. The error is the field that is wrong.
pub(super) fn arguments<'a>(
    filled: impl Iterator<Item = (&'a Field, String)>,
) -> Result<Map<String, Value>, &'a Field> {
    let filled = filled.filter(|(field, text)| field.required || !text.is_empty());
    filled
        .map(|(field, text)| Ok((field.name.clone(), field.kind.read(&text).ok_or(field)?)))
        .collect()
}

impl Kind {
    fn of(property: &Value) -> Self {
        let constants = |key: &str| {
            let branches = property[key].as_array()?.iter();
            branches.map(|branch| branch.get("const").cloned()).collect::<Option<Vec<_>>>()
        };
        let listed = property["enum"].as_array().cloned();
        if let Some(values) = listed.or_else(|| constants("oneOf")).or_else(|| constants("anyOf")) {
            return Self::Choice(values);
        }
        let kind = &property["type"];
        let kind = kind.as_array().map_or(Some(kind), |all| only(all, |kind| kind != "null"));
        match kind.and_then(Value::as_str) {
            Some("string") => Self::Text,
            Some("number") => Self::Number,
            Some("integer") => Self::Integer,
            Some("boolean") => Self::Choice(vec![true.into(), false.into()]),
            _ => Self::Json,
        }
    }

    pub(super) fn write(&self, value: &Value) -> String {
        match (self, value) {
            (_, Value::Null) => String::new(),
            (Self::Text, Value::String(text)) => text.clone(),
            _ => value.to_string(),
        }
    }

    pub(super) fn read(&self, text: &str) -> Option<Value> {
        let json = || serde_json::from_str::<Value>(text).ok();
        match self {
            Self::Text => Some(text.into()),
            Self::Number => json().filter(Value::is_number),
            Self::Integer => json().filter(|value| value.is_i64() || value.is_u64()),
            Self::Choice(_) | Self::Json => json(),
        }
    }
}

/// Looks through local references, and through the wrappers that only make a value optional.
fn resolve<'a>(mut property: &'a Value, root: &'a Value) -> &'a Value {
    for _ in 0..MAX_INDIRECTIONS {
        let referred = || root.pointer(property["$ref"].as_str()?.strip_prefix('#')?);
        let wrapped =
            |key: &str| only(property[key].as_array()?, |branch| branch["type"] != "null");
        let Some(inner) = referred().or_else(|| wrapped("anyOf")).or_else(|| wrapped("allOf"))
        else {
            break;
        };
        property = inner;
    }
    property
}

fn only(items: &[Value], wanted: fn(&Value) -> bool) -> Option<&Value> {
    let mut found = items.iter().filter(|item| wanted(item));
    found.next().filter(|_| found.next().is_none())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_way_to_write_a_type_gets_its_control() {
        let colors = Kind::Choice(vec![json!("red"), json!("blue")]);
        for (property, kind) in [
            (json!({ "type": ["string", "null"] }), Kind::Text),
            (json!({ "anyOf": [{ "type": "integer" }, { "type": "null" }] }), Kind::Integer),
            (json!({ "allOf": [{ "$ref": "#/$defs/color" }] }), colors.clone()),
            (json!({ "oneOf": [{ "const": "red" }, { "const": "blue" }] }), colors),
            (json!({ "type": ["string", "number"] }), Kind::Json),
            (json!({ "$ref": "#/properties/a" }), Kind::Json),
            (json!(true), Kind::Json),
        ] {
            let color = json!({ "enum": ["red", "blue"] });
            let schema = json!({ "properties": { "a": property }, "$defs": { "color": color } });
            assert_eq!(fields(&schema)[0].kind, kind, "{schema}");
        }
    }

    #[test]
    fn text_becomes_arguments_of_the_right_type() {
        let fields = fields(&json!({
            "required": ["s"],
            "properties": { "s": { "type": "string" }, "i": { "type": "integer" }, "j": {} },
        }));
        let read = |texts: [&str; 3]| {
            let arguments = arguments(fields.iter().zip(texts.map(str::to_owned)));
            arguments.map(Value::from).map_err(|field| field.name.as_str())
        };
        assert_eq!(read(["", "", ""]), Ok(json!({ "s": "" })));
        assert_eq!(read(["007", " 7", "[1]"]), Ok(json!({ "s": "007", "i": 7, "j": [1] })));
        assert_eq!(read(["", "1.5", ""]), Err("i"));
        assert_eq!(read(["", "", "{"]), Err("j"));
    }
}
