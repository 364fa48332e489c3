//! Choosing between values, their types, and documents.

use serde_json::Value;

use crate::{
    format::{
        print::{display, go_type},
        yaml::to_yaml_as_go,
    },
    notes::{
        call::{Call, Note, Outcome, is_truthy},
        documents::{FROM_JSON, FROM_YAML, without_last_newline},
    },
};

pub(super) const NOTES: &[(&str, Note)] = &[
    ("ternary", Note::of(3, ternary)),
    (
        "all",
        Note::at_least(0, |c| Ok(c.values_from(0).all(is_truthy).into())),
    ),
    (
        "any",
        Note::at_least(0, |c| Ok(c.values_from(0).any(is_truthy).into())),
    ),
    ("required", Note::of(2, required).strict()),
    ("fail", Note::of(1, |c| Err(c.text(0)?.into())).strict()),
    ("toString", Note::of(1, |c| Ok(display(c.value(0)).into()))),
    ("kindOf", Note::of(1, |c| Ok(kind(c.value(0)).into()))),
    (
        "kindIs",
        Note::of(2, |c| Ok((c.text(0)? == kind(c.value(1))).into())),
    ),
    ("typeOf", Note::of(1, |c| Ok(go_type(c.value(0)).into()))),
    (
        "typeIs",
        Note::of(2, |c| Ok((c.text(0)? == go_type(c.value(1))).into())),
    ),
    (
        "deepEqual",
        Note::of(2, |c| Ok((c.value(0) == c.value(1)).into())),
    ),
    (
        "deepCopy",
        Note::of(1, |c| Ok(c.value(0).clone())).building(),
    ),
    (
        "toRawJson",
        Note::of(1, |c| Ok(as_go(c.value(0)).to_string().into())),
    ),
    (
        "toJson",
        Note::of(1, |c| Ok(escape_html(&as_go(c.value(0)).to_string()))),
    ),
    (
        "toPrettyJson",
        Note::of(1, |c| Ok(escape_html(&format!("{:#}", as_go(c.value(0)))))),
    ),
    (
        "toYaml",
        Note::of(1, |c| {
            Ok(without_last_newline(to_yaml_as_go(&as_go(c.value(0)))))
        })
        .building(),
    ),
    ("fromJsonArray", FROM_JSON),
    ("fromYamlArray", FROM_YAML),
];

/// A missing value counts as false, since a CR leaves out what is not set.
fn ternary(call: &Call) -> Outcome {
    match call.value(2) {
        Value::Bool(true) => Ok(call.value(0).clone()),
        Value::Bool(false) | Value::Null => Ok(call.value(1).clone()),
        _ => Err(call.wrong(2, "a bool")),
    }
}

fn required(call: &Call) -> Outcome {
    let value = call.value(1);
    if value.is_null() || value == "" {
        return Err(call.text(0)?.into());
    }
    Ok(value.clone())
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "invalid",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
        scalar => go_type(scalar),
    }
}

/// Go writes a float with no fraction as a whole number.
fn as_go(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(as_go).collect(),
        Value::Object(map) => map
            .iter()
            .map(|(key, item)| (key.clone(), as_go(item)))
            .collect(),
        _ => match value.as_f64() {
            Some(float) if value.is_f64() && float.fract() == 0.0 && float.abs() < 1e15 => {
                (float as i64).into()
            }
            _ => value.clone(),
        },
    }
}

fn escape_html(json: &str) -> Value {
    json.replace('<', r"\u003c")
        .replace('>', r"\u003e")
        .replace('&', r"\u0026")
        .into()
}
