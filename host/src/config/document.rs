//! JSON with comments, or YAML, read into a tree that remembers its lines.

use std::collections::HashSet;
use std::fmt;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

/// Why a text is no configuration at all.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    /// The cause.
    pub message: String,
}

/// A value, and the line of its key or its start.
#[derive(Clone)]
pub(super) struct Node {
    pub(super) line: usize,
    pub(super) shape: Shape,
}

#[derive(Clone)]
pub(super) enum Shape {
    Scalar(Value),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

impl Node {
    pub(super) fn from_json(text: &str) -> Result<Self, SyntaxError> {
        let options = jsonc_parser::ParseOptions {
            // Either would turn a slip into a different command line.
            allow_missing_commas: false,
            allow_extended_string_escapes: false,
            ..Default::default()
        };
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &options);
        let parsed = parsed.map_err(|error| SyntaxError {
            line: error.line_display(),
            message: format!("invalid JSON at column {}: {}", error.column_display(), error.kind()),
        })?;
        let line_ends = LineEnds(text.match_indices('\n').map(|(offset, _)| offset).collect());
        parsed.value.map_or(Ok(Self::scalar(1, Value::Null)), |value| line_ends.node(value))
    }

    pub(super) fn from_yaml(text: &str) -> Result<Self, SyntaxError> {
        // Text copied from a web page has these. YAML takes them for part of a key.
        let has_false_space = |line: &str| {
            line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || line.contains(":\u{a0}")
        };
        if let Some(index) = text.lines().position(has_false_space) {
            let message = "it has a no-break space where YAML needs a plain one".to_owned();
            return Err(SyntaxError { line: index + 1, message });
        }
        // `no`, `007` and `1_000` stay text, and dsh's `!!js` is refused rather than taken as text.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            allow_numeric_underscores: false,
            reject_unsupported_tags: true,
            with_snippet: false,
        };
        let shape = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let line = error.location().map_or(1, |location| location.line() as usize);
            SyntaxError { line, message: format!("invalid YAML: {cause}") }
        })?;
        Ok(Self { line: 1, shape })
    }

    pub(super) fn scalar(line: usize, value: impl Into<Value>) -> Self {
        Self { line, shape: Shape::Scalar(value.into()) }
    }

    pub(super) fn entries(&self) -> &[(String, Node)] {
        match &self.shape {
            Shape::Object(entries) => entries,
            _ => &[],
        }
    }

    pub(super) fn items(&self) -> &[Node] {
        match &self.shape {
            Shape::List(items) => items,
            _ => &[],
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub(super) fn is_object(&self) -> bool {
        matches!(self.shape, Shape::Object(_))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// The line of a path such as `args[0]` or `env.KEY`, or of as much of it as exists.
    pub(super) fn line_of(&self, path: &str) -> usize {
        let mut node = self;
        for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let item = || node.items().get(step.parse::<usize>().ok()?);
            let Some(next) = node.get(step).or_else(item) else { break };
            node = next;
        }
        node.line
    }

    pub(super) fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(Self::to_value).collect(),
            Shape::Object(entries) => {
                entries.iter().map(|(key, node)| (key.clone(), node.to_value())).collect()
            }
        }
    }
}

/// The offset of each line break.
struct LineEnds(Vec<usize>);

impl LineEnds {
    fn line(&self, item: &impl Ranged) -> usize {
        self.0.partition_point(|&end| end < item.start()) + 1
    }

    fn node(&self, value: ast::Value<'_>) -> Result<Node, SyntaxError> {
        let line = self.line(&value);
        let shape = match value {
            ast::Value::StringLit(text) => Shape::Scalar(text.value.into()),
            ast::Value::BooleanLit(flag) => Shape::Scalar(flag.value.into()),
            ast::Value::NullKeyword(_) => Shape::Scalar(Value::Null),
            ast::Value::NumberLit(number) => Shape::Scalar(number.value.parse().map_err(|_| {
                SyntaxError { line, message: format!("{} is not a JSON number", number.value) }
            })?),
            ast::Value::Array(list) => {
                let items = list.elements.into_iter().map(|item| self.node(item));
                Shape::List(items.collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => Shape::Object(self.entries(object)?),
        };
        Ok(Node { line, shape })
    }

    fn entries(&self, object: ast::Object<'_>) -> Result<Vec<(String, Node)>, SyntaxError> {
        let mut seen = HashSet::new();
        let entries = object.properties.into_iter().map(|property| {
            let (line, key) = (self.line(&property), property.name.as_str().to_owned());
            if !seen.insert(key.clone()) {
                return Err(SyntaxError {
                    line,
                    message: format!("the key {key:?} is used twice"),
                });
            }
            Ok((key, Node { line, ..self.node(property.value)? }))
        });
        entries.collect()
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlShape)
    }
}

struct YamlShape;

macro_rules! scalars {
    ($($method:ident($type:ty),)*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Shape, E> {
            Ok(Shape::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for YamlShape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a flag, a list or a mapping")
    }

    scalars! { visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str), }

    fn visit_unit<E: de::Error>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Shape, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element::<Spanned<Shape>>()? {
            items.push(Node { line: item.referenced.line() as usize, shape: item.value });
        }
        Ok(Shape::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, shape)) = map.next_entry::<Spanned<String>, Shape>()? {
            entries.push((key.value, Node { line: key.referenced.line() as usize, shape }));
        }
        Ok(Shape::Object(entries))
    }
}
