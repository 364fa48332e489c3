//! Converts a template's output to the type that its place wants.

use std::fmt;

use konsort_template::{to_text, type_name};
use serde_json::{Number, Value};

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
            (Self::Infer, Value::String(text)) => return Ok(number_or_bool(text).unwrap_or(value)),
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

/// The number or boolean that prints as exactly this text.
fn number_or_bool(text: &str) -> Option<Value> {
    let value = match text.parse::<bool>() {
        Ok(flag) => Value::Bool(flag),
        Err(_) => Value::Number(text.parse().ok()?),
    };

    let printed = value.to_string();
    (printed == text).then_some(value)
}

fn integer(value: &Value, text: &str) -> Option<Value> {
    if let Ok(integer) = text.trim().parse::<i64>() {
        return Some(integer.into());
    }

    let float = value.as_f64()?;
    let is_whole = float.fract() == 0.0 && float.abs() < 2_f64.powi(53);
    is_whole.then(|| (float as i64).into())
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
