//! Compares the fields that a Simulate file gives with those that an object has.

use konsort_domain::{Manifest, secret_data};
use konsort_template::to_yaml;
use serde_json::Value;
use similar::TextDiff;

/// Where every expected item of a list has one of these keys, items are found by it, and others may stand between.
const ITEM_KEYS: [&str; 2] = ["name", "type"];

/// A diff, if `actual` lacks any of the `expected` fields. An expected null is a field that must be absent.
pub(super) fn difference(what: &str, expected: &Value, actual: &Value) -> Option<String> {
    let found = project(actual, expected);
    if found == *expected {
        return None;
    }
    let (expected, found) = (to_yaml(expected), to_yaml(&found));
    let diff = TextDiff::from_lines(&expected, &found)
        .unified_diff()
        .context_radius(6)
        .header("expected", "found")
        .to_string();
    Some(format!("{what} differs:\n{}", diff.trim_end()))
}

/// The same for an object. A Secret's values can be given as `stringData`.
pub(super) fn object_difference(what: &str, expected: &Value, actual: &Value) -> Option<String> {
    let mut actual = actual.clone();
    if actual.id().is_secret() {
        let texts = secret_data(&actual)
            .into_iter()
            .map(|(key, value)| (key, String::from_utf8_lossy(&value).into_owned()));
        actual["stringData"] = texts.collect();
    }
    difference(what, expected, &actual)
}

/// The same for one of a CR's conditions. Of its message, a part is enough.
pub(super) fn condition_difference(expected: &Value, resource: &Value) -> Option<String> {
    let kind = expected["type"].text();
    let Some(actual) = resource.condition(kind) else {
        let all: Vec<_> = resource["status"]["conditions"]
            .items()
            .iter()
            .map(|condition| condition["type"].text())
            .collect();
        return Some(format!(
            "expected the condition {kind}, but there are only: {}",
            all.join(", ")
        ));
    };

    // The whole message is shown in any diff, since it usually gives the cause.
    let mut expected = expected.clone();
    if actual["message"]
        .text()
        .contains(expected["message"].text())
    {
        expected["message"] = actual["message"].clone();
    }
    difference(&format!("the condition {kind}"), &expected, actual)
}

/// The part of `actual` that `shape` speaks of.
fn project(actual: &Value, shape: &Value) -> Value {
    match (actual, shape) {
        (Value::Object(_) | Value::Null, Value::Object(fields)) => fields
            .iter()
            .map(|(key, field)| (key.clone(), project(&actual[key], field)))
            .collect(),
        (Value::Array(_) | Value::Null, Value::Array(shapes)) => {
            project_items(actual.items(), shapes).into()
        }
        (Value::Number(found), Value::Number(wanted)) if found.as_f64() == wanted.as_f64() => {
            shape.clone()
        }
        _ => actual.clone(),
    }
}

fn project_items(items: &[Value], shapes: &[Value]) -> Vec<Value> {
    let is_key =
        |key: &&str| !shapes.is_empty() && shapes.iter().all(|shape| shape[*key].is_string());
    let Some(key) = ITEM_KEYS.into_iter().find(is_key) else {
        let shape_at = |at: usize| shapes.get(at).unwrap_or(&Value::Null);
        return items
            .iter()
            .enumerate()
            .map(|(at, item)| project(item, shape_at(at)))
            .collect();
    };

    let find = |shape: &Value| {
        let namesakes = || {
            items
                .iter()
                .filter(|item| item[key] == shape[key])
                .map(|item| project(item, shape))
        };
        namesakes()
            .find(|found| found == shape)
            .or_else(|| namesakes().next())
    };
    shapes.iter().filter_map(find).collect()
}
