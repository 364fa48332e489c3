//! The built-in functions, which Orkestra calls notes.
//!
//! An error names a value's type, never the value: it could be on its way into a Secret.

mod clock;
mod kubernetes;
mod numbers;
mod random;
mod text;
mod values;

use std::borrow::Cow;

pub use clock::clock_minutes;
use jiff::Timestamp;
pub use random::RANDOM_NOTES;
use serde_json::Value;

use crate::{go::builtins, to_text};

pub(crate) type Outcome = Result<Value, String>;

#[derive(Clone, Copy)]
pub(crate) struct Note {
    count: usize,
    variadic: bool,
    body: fn(&Call) -> Outcome,
}

impl Note {
    pub(crate) const fn of(count: usize, body: fn(&Call) -> Outcome) -> Self {
        Self {
            count,
            variadic: false,
            body,
        }
    }

    pub(crate) const fn at_least(count: usize, body: fn(&Call) -> Outcome) -> Self {
        Self {
            count,
            variadic: true,
            body,
        }
    }

    /// On a mismatch, says how many arguments are wanted.
    pub(crate) fn check_count(self, given: usize) -> Result<(), String> {
        if given == self.count || (self.variadic && given > self.count) {
            return Ok(());
        }
        let (bound, plural) = (
            if self.variadic { "at least " } else { "" },
            if self.count == 1 { "" } else { "s" },
        );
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

    pub(crate) fn from(&self, at: usize) -> impl Iterator<Item = &Value> {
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
    fn count(&self, at: usize) -> Result<usize, String> {
        let count = self.text(at).ok().and_then(|text| text.trim().parse().ok());
        count.ok_or_else(|| self.wrong(at, "a whole number from 0"))
    }

    fn wrong(&self, at: usize, wanted: &str) -> String {
        format!(
            "argument {} must be {wanted}, and this {} is not",
            at + 1,
            type_name(self.value(at))
        )
    }
}

pub(crate) fn all() -> impl Iterator<Item = (&'static str, Note)> {
    [
        builtins::NOTES,
        values::NOTES,
        text::NOTES,
        numbers::NOTES,
        random::NOTES,
        kubernetes::NOTES,
        clock::NOTES,
    ]
    .into_iter()
    .flatten()
    .copied()
}

pub(crate) fn find(name: &str) -> Option<Note> {
    all()
        .find(|&(known, _)| known == name)
        .map(|(_, note)| note)
}

/// The names of all built-in functions.
pub fn note_names<'a>() -> impl Iterator<Item = &'a str> {
    all()
        .map(|(name, _)| -> &'a str { name })
        .chain(["and", "or"])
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
