//! One tool of a server, read from its definition and repaired where that is safe.

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Visibility, public_name};

/// A tool that a server lists.
#[derive(Clone, Debug)]
pub struct Tool {
    /// The name that the server gave it.
    pub name: String,
    /// The name that the model sees.
    pub public_name: String,
    /// A name for people.
    pub title: Option<String>,
    /// What it does; empty if the server does not say.
    pub description: String,
    /// The schema of its arguments, always of type `object`.
    pub input_schema: Value,
    /// The definition as the server sent it, with the repaired `inputSchema`.
    pub definition: Box<RawValue>,
    /// Its View, a `ui://` URI.
    pub view_uri: Option<String>,
    /// Who may call it. Nobody may call an invalid tool, which stays listed so that no View reaches it as unlisted.
    pub visibility: Visibility,
    /// Where the user can open it without the model: `global`, `thread`.
    pub entrypoints: Vec<String>,
    /// Whether the user has switched it off.
    pub disabled: bool,
}

impl Tool {
    /// Reads one item of `tools/list`, and adds what is wrong with it to `problems`. An item with no name is no tool.
    pub(super) fn parse(server: &str, item: &RawValue, problems: &mut Vec<String>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let named =
            serde_json::from_str::<Named>(item.get()).ok().filter(|_| item.get().starts_with('{'));
        let Some(Named { name }) = named.filter(|named| !named.name.is_empty()) else {
            problems.push("a tool without a name is left out".to_owned());
            return None;
        };
        let mut tool = Self {
            public_name: public_name(server, &name),
            name,
            title: None,
            description: String::new(),
            input_schema: json!({ "type": "object" }),
            definition: item.to_owned(),
            view_uri: None,
            visibility: Visibility::NEITHER,
            entrypoints: Vec::new(),
            disabled: false,
        };
        if let Err(problem) = tool.read_definition() {
            problems.push(format!("tool {:?} {problem}", tool.name));
        }
        Some(tool)
    }

    /// Whether a server of protocol 2025-11-25 runs this tool only as a task.
    pub(super) fn requires_task(&self) -> bool {
        let definition = self.definition.get();
        definition.contains("taskSupport")
            && serde_json::from_str::<Value>(definition)
                .is_ok_and(|tool| tool["execution"]["taskSupport"] == "required")
    }

    fn read_definition(&mut self) -> Result<(), String> {
        let unreadable = |error| format!("is hidden: its definition cannot be read: {error}");
        let mut definition: Value =
            serde_json::from_str(self.definition.get()).map_err(unreadable)?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        self.title =
            text(&definition["title"]).or_else(|| text(&definition["annotations"]["title"]));
        self.description = text(&definition["description"]).unwrap_or_default();
        self.input_schema = object_schema(&definition["inputSchema"])
            .ok_or("is hidden: its inputSchema does not describe an object")?;
        if self.input_schema != definition["inputSchema"] {
            definition["inputSchema"] = self.input_schema.clone();
            self.definition = to_raw_value(&definition).map_err(unreadable)?;
        }

        let meta = &definition["_meta"];
        let ui = &meta["ui"];
        if !(ui.is_null() || ui.is_object()) {
            return Err("is hidden: its _meta.ui is not an object".to_owned());
        }
        self.visibility = Visibility::parse(&ui["visibility"])
            .ok_or("is hidden: its _meta.ui.visibility must be a list of \"model\" and \"app\"")?;

        let Some(uri) =
            [&ui["resourceUri"], &meta["ui/resourceUri"]].into_iter().find(|uri| !uri.is_null())
        else {
            return Ok(());
        };
        let uri = uri
            .as_str()
            .filter(|uri| uri.strip_prefix("ui://").is_some_and(|rest| !rest.is_empty()));
        self.view_uri =
            Some(uri.ok_or("shows no View: its resourceUri is not a ui:// URI")?.to_owned());
        let declared = ui["entrypoints"].as_array().map_or(&[][..], Vec::as_slice);
        let is_declared = |kind: &&str| declared.iter().any(|entry| entry["type"] == *kind);
        self.entrypoints =
            ["global", "thread"].into_iter().filter(is_declared).map(str::to_owned).collect();
        Ok(())
    }
}

/// One schema that is not plainly of type `object` makes a model provider refuse the whole request.
fn object_schema(declared: &Value) -> Option<Value> {
    let mut schema =
        if declared.is_null() { serde_json::Map::new() } else { declared.as_object()?.clone() };
    let allows_objects = match &declared["type"] {
        Value::Null => true,
        Value::Array(types) => types.iter().any(|kind| kind == "object"),
        kind => kind == "object",
    };
    schema.insert("type".to_owned(), "object".into());
    schema.retain(|key, value| match key.as_str() {
        "properties" => value.is_object(),
        "required" => value.is_array(),
        _ => true,
    });
    allows_objects.then_some(schema.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(definition: &str) -> (Option<Tool>, Vec<String>) {
        let mut problems = Vec::new();
        (Tool::parse("s", serde_json::from_str(definition).unwrap(), &mut problems), problems)
    }

    #[test]
    fn a_sound_definition_is_kept_byte_for_byte() {
        let definition = r#"{"name":"t", "x":1.50,"inputSchema":{"type":"object"},"_meta":{"ui":{"resourceUri":"ui://a",
            "entrypoints":[{"type":"thread"},{"type":"dock"},7]}}}"#;
        let (Some(tool), problems) = parse(definition) else { panic!() };
        assert_eq!(tool.definition.get(), definition);
        assert_eq!((tool.view_uri.as_deref(), tool.visibility), (Some("ui://a"), Visibility::BOTH));
        assert_eq!((tool.entrypoints, problems), (vec!["thread".to_owned()], vec![]));
    }

    #[test]
    fn a_loose_schema_is_repaired() {
        for schema in
            ["null", "{}", r#"{"type":["object","null"]}"#, r#"{"properties":[],"required":null}"#]
        {
            let (Some(tool), problems) =
                parse(&format!(r#"{{"name":"t","inputSchema":{schema}}}"#))
            else {
                panic!()
            };
            assert_eq!(tool.definition.get(), r#"{"name":"t","inputSchema":{"type":"object"}}"#);
            assert_eq!((tool.visibility, problems), (Visibility::BOTH, vec![]));
        }
    }

    #[test]
    fn an_invalid_tool_is_known_but_hidden() {
        let deep = format!(r#""x":{}{}"#, "[".repeat(200), "]".repeat(200));
        for fault in [
            r#""inputSchema":{"type":"string"}"#,
            r#""_meta":{"ui":{"visibility":"app"}}"#,
            r#""_meta":{"ui":1}"#,
            &deep,
        ] {
            let (Some(tool), problems) = parse(&format!(r#"{{"name":"t",{fault}}}"#)) else {
                panic!()
            };
            assert_eq!(tool.visibility, Visibility::NEITHER);
            assert!(problems[0].starts_with("tool \"t\" is hidden"), "{problems:?}");
        }
    }

    #[test]
    fn a_wrong_view_uri_leaves_a_text_tool() {
        let (Some(tool), problems) =
            parse(r#"{"name":"t","_meta":{"ui/resourceUri":"file:///v"}}"#)
        else {
            panic!()
        };
        assert_eq!((tool.view_uri, tool.visibility, problems.len()), (None, Visibility::BOTH, 1));
    }

    #[test]
    fn an_item_without_a_name_is_left_out() {
        for item in ["7", "null", r#"["t"]"#, r#"{"name":""}"#, r#"{"name":3}"#] {
            assert!(matches!(parse(item), (None, problems) if problems.len() == 1), "{item}");
        }
    }
}
