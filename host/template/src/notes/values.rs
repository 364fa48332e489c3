//! Choosing between values, and looking inside them.

use konsort_domain::Manifest;
use serde_json::Value;

use super::call::{Call, Note, Outcome, is_truthy, type_name};
use crate::{context::step_into, format::print::to_text};

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "default",
        Note::of(2, |c| choose(c, is_truthy(c.value(1)), 1, 0)),
    ),
    (
        "ternary",
        Note::of(3, |c| choose(c, is_truthy(c.value(0)), 1, 2)),
    ),
    ("boolTernary", Note::of(3, |c| choose(c, to_bool(c)?, 1, 2))),
    (
        "boolDefault",
        Note::of(2, |c| choose(c, c.value(0).is_boolean(), 0, 1)),
    ),
    (
        "coalesce",
        Note::at_least(0, |c| {
            Ok(c.values_from(0)
                .find(|value| is_truthy(value))
                .cloned()
                .into())
        }),
    ),
    (
        "empty",
        Note::of(1, |c| Ok((!is_truthy(c.value(0))).into())),
    ),
    (
        "notEmpty",
        Note::of(1, |c| Ok(is_truthy(c.value(0)).into())),
    ),
    ("toBool", Note::of(1, |c| Ok(to_bool(c)?.into()))),
    ("toString", Note::of(1, |c| Ok(to_text(c.value(0)).into()))),
    ("get", Note::at_least(1, get)),
    ("mapGet", Note::of(2, get)),
    (
        "mapKeys",
        Note::of(1, |c| Ok(entries(c).map(|(key, _)| key.as_str()).collect())),
    ),
    (
        "mapValues",
        Note::of(1, |c| {
            Ok(entries(c).map(|(_, value)| value.clone()).collect())
        }),
    ),
    ("listGet", Note::of(2, list_get)),
    (
        "listLen",
        Note::of(1, |c| Ok(c.value(0).items().len().into())),
    ),
    ("listHas", Note::of(2, list_has)),
    ("typeOf", Note::of(1, |c| Ok(type_name(c.value(0)).into()))),
    (
        "typeMap",
        Note::of(1, |c| Ok(c.value(0).is_object().into())),
    ),
    (
        "typeList",
        Note::of(1, |c| Ok(c.value(0).is_array().into())),
    ),
    (
        "typeString",
        Note::of(1, |c| Ok(c.value(0).is_string().into())),
    ),
    (
        "typeNumber",
        Note::of(1, |c| Ok(c.value(0).is_number().into())),
    ),
    (
        "typeBool",
        Note::of(1, |c| Ok(c.value(0).is_boolean().into())),
    ),
    ("typeNull", Note::of(1, |c| Ok(c.value(0).is_null().into()))),
];

fn choose(call: &Call, condition: bool, yes: usize, no: usize) -> Outcome {
    Ok(call.value(if condition { yes } else { no }).clone())
}

fn to_bool(call: &Call) -> Result<bool, String> {
    match call.value(0) {
        Value::String(text) => match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" | "" => Ok(false),
            _ => Err(call.wrong(0, "true, false, yes or no")),
        },
        Value::Array(_) | Value::Object(_) => Err(call.wrong(0, "a bool")),
        other => Ok(is_truthy(other)),
    }
}

fn get(call: &Call) -> Outcome {
    let mut found = call.value(0);
    for key in call.values_from(1) {
        found = step_into(found, &to_text(key)).unwrap_or(&Value::Null);
    }

    Ok(found.clone())
}

fn list_get(call: &Call) -> Outcome {
    let Ok(at) = call.count(1) else {
        return Ok(Value::Null);
    };

    Ok(call.value(0).items().get(at).cloned().into())
}

fn list_has(call: &Call) -> Outcome {
    let wanted = to_text(call.value(1));
    let items = call.value(0).items();
    Ok(items.iter().any(|item| to_text(item) == wanted).into())
}

fn entries<'a>(call: &'a Call) -> impl Iterator<Item = (&'a String, &'a Value)> {
    call.value(0).as_object().into_iter().flatten()
}
