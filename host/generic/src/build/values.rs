//! Small helpers for JSON in which null means "not set".

use konsort_domain::Manifest;
use serde_json::Value;

/// A string that is set and not empty.
pub(crate) fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// `value` if it is set and not empty, else `default`.
pub(super) fn or(value: &Value, default: impl Into<Value>) -> Value {
    if value.is_null() || value == "" {
        default.into()
    } else {
        value.clone()
    }
}

/// A list made from another, or null if that would be empty.
pub(super) fn each(list: &Value, make: impl FnMut(&Value) -> Value) -> Value {
    non_empty(list.items().iter().map(make).collect())
}

pub(super) fn non_empty(items: Vec<Value>) -> Value {
    if items.is_empty() {
        Value::Null
    } else {
        items.into()
    }
}

pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        Value::Object(map) => {
            map.retain(|_, item| !item.is_null());
            for item in map.values_mut() {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}
