//! A value with templates at its leaves.
//!
//! The structure is fixed at load, and each leaf is filled once, so a CR's text never becomes structure.

use std::fmt;

use konsort_template::{Context, Template, to_text, type_name};
use serde_json::{Map, Number, Value};

/// JSON with templates in it.
#[derive(Debug, Default)]
pub enum Tree {
    /// Nothing was written.
    #[default]
    Absent,
    /// A scalar with no template.
    Constant(Value),
    /// A template, and what it must give.
    Template(Box<Template>, Cast),
    /// A list.
    List(Vec<Tree>),
    /// A map.
    Map(Vec<(String, Tree)>),
}

/// A template failed, or gave the wrong sort of value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", if .path.is_empty() { String::new() } else { format!("{}: ", .path.trim_start_matches('.')) })]
pub struct FillError {
    path: String,
    cause: String,
}

impl FillError {
    fn under(self, step: fmt::Arguments) -> Self {
        Self {
            path: format!("{step}{}", self.path),
            ..self
        }
    }
}

impl Tree {
    /// The value for this context. A key whose template gives nothing is left out.
    pub fn fill(&self, context: &Context) -> Result<Value, FillError> {
        self.fill_keys(context, |_| true)
    }

    /// Like [`fill`](Self::fill), but for a map only the keys that are `wanted`.
    pub fn fill_keys(
        &self,
        context: &Context,
        wanted: fn(&str) -> bool,
    ) -> Result<Value, FillError> {
        let failed = |cause: String| FillError {
            path: String::new(),
            cause,
        };
        match self {
            Self::Absent => Ok(Value::Null),
            Self::Constant(value) => Ok(value.clone()),
            Self::Template(template, Cast::Text) => template
                .render(context)
                .map(Value::String)
                .map_err(|e| failed(e.to_string())),
            Self::Template(template, cast) => template
                .evaluate(context)
                .map_err(|e| e.to_string())
                .and_then(|v| cast.apply(v))
                .map_err(failed),
            Self::List(trees) => {
                let mut items = Vec::with_capacity(trees.len());
                for (at, tree) in trees.iter().enumerate() {
                    match (
                        tree,
                        tree.fill(context)
                            .map_err(|error| error.under(format_args!("[{at}]")))?,
                    ) {
                        (Self::Template(_, Cast::Spliced), Value::Array(spliced)) => {
                            items.extend(spliced)
                        }
                        (Self::Template(..), Value::Null) => {}
                        (_, item) => items.push(item),
                    }
                }
                Ok(items.into())
            }
            Self::Map(pairs) => {
                let mut map = Map::new();
                for (key, tree) in pairs.iter().filter(|(key, _)| wanted(key)) {
                    let value = tree
                        .fill(context)
                        .map_err(|error| error.under(format_args!(".{key}")))?;
                    if !value.is_null() || matches!(tree, Self::Constant(_)) {
                        map.insert(key.clone(), value);
                    }
                }
                Ok(map.into())
            }
        }
    }

    /// The value as text.
    pub fn text(&self, context: &Context) -> Result<String, FillError> {
        Ok(match self.fill(context)? {
            Value::String(text) => text,
            other => to_text(&other).into_owned(),
        })
    }

    /// One key of a map.
    pub fn get(&self, key: &str) -> &Self {
        let Self::Map(pairs) = self else {
            return &Self::Absent;
        };
        pairs
            .iter()
            .find(|(known, _)| known == key)
            .map_or(&Self::Absent, |(_, tree)| tree)
    }

    /// A string as it was written, be it a template or not.
    pub fn written(&self) -> Option<&str> {
        match self {
            Self::Constant(value) => value.as_str(),
            Self::Template(template, _) => Some(template.source()),
            _ => None,
        }
    }

    /// Whether nothing was written here.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// The value, if it has no template anywhere.
    pub fn constant(&self) -> Option<Value> {
        match self {
            Self::Absent => Some(Value::Null),
            Self::Constant(value) => Some(value.clone()),
            Self::Template(..) => None,
            Self::List(trees) => trees.iter().map(Self::constant).collect(),
            Self::Map(pairs) => pairs
                .iter()
                .map(|(key, tree)| Some((key.clone(), tree.constant()?)))
                .collect(),
        }
    }
}

/// The type that a value must have. Where that is not a string, an empty value means "not set".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    /// A string.
    Text,
    /// An integer.
    Int,
    /// Any number.
    Float,
    /// A boolean.
    Bool,
    /// An integer if it reads as one, else a string.
    IntOrText,
    /// One of these words, in their own case.
    OneOf(&'static [&'static str]),
    /// A list of strings.
    Texts,
    /// A map of strings.
    TextMap,
    /// An item in a list of strings, which may give a list of them.
    Spliced,
    /// A string, unless it is a list or a map.
    Input,
    /// Any list.
    List,
    /// Any map.
    Map,
    /// Whatever it is.
    Exact,
    /// Whatever it is, but text that is exactly how a number or boolean prints becomes one.
    Infer,
}

impl Cast {
    /// The cast that a `type` or `valueType` key, or a schema, names.
    pub fn named(name: &str) -> Self {
        match name {
            "string" | "str" => Self::Text,
            "int" | "integer" => Self::Int,
            "float" | "number" => Self::Float,
            "bool" | "boolean" => Self::Bool,
            "int-or-string" => Self::IntOrText,
            "list" | "array" => Self::List,
            "map" | "object" => Self::Map,
            _ => Self::Infer,
        }
    }

    /// Converts `value`, or says why it cannot be.
    pub fn apply(self, value: Value) -> Result<Value, String> {
        let text_of = |value: &Value| Value::from(to_text(value));
        let text = to_text(&value);
        let converted = match (self, &value) {
            (Self::Exact, _)
            | (Self::Input | Self::List, Value::Array(_))
            | (Self::Input | Self::Map, Value::Object(_)) => return Ok(value),
            (Self::Texts | Self::Spliced, Value::Array(items)) => {
                Some(items.iter().map(text_of).collect())
            }
            (Self::TextMap, Value::Object(map)) => Some(
                map.iter()
                    .map(|(key, item)| (key.clone(), text_of(item)))
                    .collect(),
            ),
            (Self::Text | Self::Input | Self::Spliced, _) => Some(text_of(&value)),
            (Self::Infer, Value::String(text)) => {
                let read = text
                    .parse::<bool>()
                    .map(Value::from)
                    .or_else(|_| text.parse::<Number>().map(Value::from));
                return Ok(read
                    .ok()
                    .filter(|read| read.to_string().eq(text))
                    .unwrap_or(value));
            }
            (Self::Infer, _) => return Ok(value),
            _ if text.trim().is_empty() => Some(Value::Null),
            (Self::Int, _) => integer(&value, &text),
            (Self::IntOrText, _) => {
                integer(&value, &text).or_else(|| value.is_string().then(|| value.clone()))
            }
            (Self::Float, _) => text.trim().parse::<Number>().ok().map(Value::Number),
            (Self::Bool, _) => match text.trim().to_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true.into()),
                "false" | "no" | "off" => Some(false.into()),
                _ => None,
            },
            (Self::OneOf(words), _) => words
                .iter()
                .find(|word| word.eq_ignore_ascii_case(text.trim()))
                .map(|&word| word.into()),
            (Self::Texts | Self::TextMap | Self::List | Self::Map, _) => {
                // The value may be a Secret's, so only its type is shown.
                return Err(format!("expected {self}, found a {}", type_name(&value)));
            }
        };
        converted.ok_or_else(|| {
            format!(
                "expected {self}, found `{}`",
                text.chars().take(40).collect::<String>().escape_debug()
            )
        })
    }
}

fn integer(value: &Value, text: &str) -> Option<Value> {
    let whole = value
        .as_f64()
        .filter(|float| float.fract() == 0.0 && float.abs() < 2_f64.powi(53));
    text.trim()
        .parse::<i64>()
        .ok()
        .or(whole.map(|float| float as i64))
        .map(Value::from)
}

impl fmt::Display for Cast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text | Self::Spliced | Self::Input => "a string",
            Self::Int => "an integer",
            Self::Float => "a number",
            Self::Bool => "true or false",
            Self::IntOrText => "an integer or a string",
            Self::OneOf(words) => return write!(f, "one of {}", words.join(", ")),
            Self::Texts | Self::List => "a list",
            Self::TextMap | Self::Map => "a map",
            Self::Exact | Self::Infer => "a value",
        })
    }
}
