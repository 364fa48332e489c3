//! A built-in function, and one call of it.

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::format::print::to_text;

pub(crate) type Outcome = Result<Value, String>;

#[derive(Clone, Copy)]
pub(crate) struct Note {
    count: usize,
    variadic: bool,
    /// Whether its failure also fails a user's note that calls it, which would else be empty.
    pub(crate) is_strict: bool,
    /// Whether it builds a value that can be larger or deeper than its arguments.
    pub(crate) builds: bool,
    body: fn(&Call) -> Outcome,
}

impl Note {
    pub(crate) const fn of(count: usize, body: fn(&Call) -> Outcome) -> Self {
        Self {
            count,
            variadic: false,
            is_strict: false,
            builds: false,
            body,
        }
    }

    pub(crate) const fn at_least(count: usize, body: fn(&Call) -> Outcome) -> Self {
        Self {
            count,
            variadic: true,
            is_strict: false,
            builds: false,
            body,
        }
    }

    pub(crate) const fn strict(self) -> Self {
        Self {
            is_strict: true,
            ..self
        }
    }

    pub(crate) const fn building(self) -> Self {
        Self {
            builds: true,
            ..self
        }
    }

    /// On a mismatch, says how many arguments are wanted.
    pub(crate) fn check_count(self, given: usize) -> Result<(), String> {
        if given == self.count || (self.variadic && given > self.count) {
            return Ok(());
        }

        let bound = if self.variadic { "at least " } else { "" };
        let plural = if self.count == 1 { "" } else { "s" };
        Err(format!("{bound}{} argument{plural}", self.count))
    }

    pub(crate) fn call(self, call: &Call) -> Outcome {
        self.check_count(call.arguments.len())
            .map_err(|wanted| format!("takes {wanted}"))?;
        (self.body)(call)
    }
}

pub(crate) struct Call<'a> {
    pub arguments: &'a [Cow<'a, Value>],
    pub now: Timestamp,
    pub offline: bool,
}

impl Call<'_> {
    pub(crate) fn value(&self, at: usize) -> &Value {
        self.arguments.get(at).map_or(&Value::Null, AsRef::as_ref)
    }

    /// The arguments from this position on.
    pub(crate) fn values_from(&self, at: usize) -> impl Iterator<Item = &Value> {
        self.arguments.iter().skip(at).map(AsRef::as_ref)
    }

    /// A scalar as it would print.
    pub(crate) fn text(&self, at: usize) -> Result<Cow<'_, str>, String> {
        match self.value(at) {
            Value::Array(_) | Value::Object(_) => Err(self.wrong(at, "a string")),
            scalar => Ok(to_text(scalar)),
        }
    }

    /// A count or position: a whole number from 0.
    pub(crate) fn count(&self, at: usize) -> Result<usize, String> {
        let count = self.text(at).ok().and_then(|text| text.trim().parse().ok());
        count.ok_or_else(|| self.wrong(at, "a whole number from 0"))
    }

    /// A list. A missing value is an empty one.
    pub(crate) fn list(&self, at: usize) -> Result<&[Value], String> {
        match self.value(at) {
            Value::Array(items) => Ok(items),
            Value::Null => Ok(&[]),
            _ => Err(self.wrong(at, "a list")),
        }
    }

    /// A map. A missing value is an empty one.
    pub(crate) fn map(&self, at: usize) -> Result<Map<String, Value>, String> {
        match self.value(at) {
            Value::Object(map) => Ok(map.clone()),
            Value::Null => Ok(Map::new()),
            _ => Err(self.wrong(at, "a map")),
        }
    }

    pub(crate) fn wrong(&self, at: usize, wanted: &str) -> String {
        format!(
            "argument {} must be {wanted}, and this {} is not",
            at + 1,
            type_name(self.value(at))
        )
    }
}

/// What `typeOf` gives.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
    }
}

/// The opposite of empty: null, false, 0, and an empty string, list or map.
pub(crate) fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
    }
}
