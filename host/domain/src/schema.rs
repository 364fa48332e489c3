//! The structural schema of a CRD version.

use serde_json::Value;

use crate::Manifest;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// An `openAPIV3Schema`. The default one allows anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema(Value);

enum Field<'a> {
    Known(&'a Value),
    Free,
    Unknown,
}

fn field<'a>(schema: &'a Value, key: &str) -> Field<'a> {
    if schema["items"].is_object() && (key == "*" || key.parse::<usize>().is_ok()) {
        return Field::Known(&schema["items"]);
    }
    match (&schema["properties"][key], &schema["additionalProperties"]) {
        (known @ Value::Object(_), _) | (_, known @ Value::Object(_)) => Field::Known(known),
        (_, extra) if *extra == true || schema[PRESERVE] == true || schema.is_null() => Field::Free,
        _ => Field::Unknown,
    }
}

impl Schema {
    /// The schema of one item of a CRD's `spec.versions`.
    pub fn of_version(version: &Value) -> Self {
        Self(version["schema"]["openAPIV3Schema"].clone())
    }

    /// The schema that a CRD gives one of its versions.
    pub fn of_definition(crd: &Value, version: &str) -> Self {
        let mut versions = crd["spec"]["versions"].items().iter();
        versions
            .find(|served| served["name"] == version)
            .map(Self::of_version)
            .unwrap_or_default()
    }

    /// Whether a value at `path` lacks a field that has a default.
    pub fn has_default_for(&self, path: &[&str], value: &Value) -> bool {
        matches!(self.find(path), Field::Known(schema) if has_default_for(schema, value))
    }

    fn find(&self, path: &[&str]) -> Field<'_> {
        path.iter()
            .fold(Field::Known(&self.0), |found, key| match found {
                Field::Known(schema) => field(schema, key),
                other => other,
            })
    }

    /// Whether the API server would drop a value at `path`.
    pub fn lacks(&self, path: &[&str]) -> bool {
        matches!(self.find(path), Field::Unknown)
    }

    /// Whether it says anything.
    pub fn is_given(&self) -> bool {
        !self.0.is_null()
    }

    /// The `openAPIV3Schema` itself.
    pub fn as_json(&self) -> &Value {
        &self.0
    }

    /// The position of the first step of `path` that no CR can have, and the keys that it could have there.
    ///
    /// A step `*` is any element. With `keys_hold_dots`, several steps may together be one key.
    pub fn first_unknown(&self, path: &[&str], keys_hold_dots: bool) -> Option<(usize, Vec<&str>)> {
        let at = (0..path.len()).find(|&at| self.lacks(&path[..=at]))?;
        let may_be_one_key = |start: usize| match self.find(&path[..start]) {
            Field::Known(parent) => {
                let prefix = format!("{}.", path[start]);
                let is_map_of_scalars = parent["additionalProperties"]["type"]
                    .as_str()
                    .is_some_and(|name| name != "object");
                is_map_of_scalars
                    || self
                        .keys_at(&path[..start])
                        .iter()
                        .any(|key| key.starts_with(&prefix))
            }
            Field::Free | Field::Unknown => false,
        };
        if path[at] == "*" || keys_hold_dots && (0..=at).any(may_be_one_key) {
            return None;
        }
        Some((at, self.keys_at(&path[..at])))
    }

    /// The declared `type` at `path`.
    pub fn type_at(&self, path: &[&str]) -> Option<&str> {
        match self.find(path) {
            Field::Known(schema) if schema["x-kubernetes-int-or-string"] == true => {
                Some("int-or-string")
            }
            Field::Known(schema) => schema["type"].as_str(),
            _ => None,
        }
    }

    /// The names of the properties declared at `path`.
    pub fn keys_at(&self, path: &[&str]) -> Vec<&str> {
        let Field::Known(schema) = self.find(path) else {
            return Vec::new();
        };
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str())
            .collect()
    }

    /// The paths of a CR's fields that the API server would drop, because the schema lacks them.
    pub fn dropped_from(&self, resource: &Value) -> Vec<String> {
        let mut stored = resource.clone();
        self.conform(&[], &mut stored);
        let mut dropped = Vec::new();
        add_missing(resource, &stored, "", &mut dropped);
        dropped
    }

    /// Makes a CR, or a part of one, what the API server would store: drops the fields that the schema
    /// lacks, and fills in its defaults.
    pub fn conform(&self, path: &[&str], value: &mut Value) {
        match self.find(path) {
            Field::Known(schema) => conform(schema, value, path.is_empty()),
            Field::Free => {}
            Field::Unknown => *value = Value::Null,
        }
    }
}

fn has_default_for(schema: &Value, value: &Value) -> bool {
    match value {
        Value::Null => !schema["default"].is_null() && schema["nullable"] != true,
        Value::Array(items) => items
            .iter()
            .any(|item| has_default_for(&schema["items"], item)),
        Value::Object(map) => {
            let mut properties = schema["properties"].as_object().into_iter().flatten();
            properties.any(|(key, property)| has_default_for(property, &value[key]))
                || map
                    .values()
                    .any(|item| has_default_for(&schema["additionalProperties"], item))
        }
        _ => false,
    }
}

fn add_missing(whole: &Value, part: &Value, path: &str, missing: &mut Vec<String>) {
    for (at, item) in whole.as_array().into_iter().flatten().enumerate() {
        add_missing(item, &part[at], &format!("{path}[{at}]"), missing);
    }
    for (key, item) in whole.as_object().into_iter().flatten() {
        let path = if path.is_empty() {
            key.clone()
        } else {
            format!("{path}.{key}")
        };
        match part.get(key) {
            Some(kept) => add_missing(item, kept, &path, missing),
            None if item.is_null() => {}
            None => missing.push(path),
        }
    }
}

fn conform(schema: &Value, value: &mut Value, is_resource: bool) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| conform(&schema["items"], item, false)),
        Value::Object(map) => {
            // The API server takes a null for a missing field, unless the field is nullable.
            map.retain(|key, value| {
                !value.is_null() || !matches!(field(schema, key), Field::Known(known) if known["nullable"] != true)
            });
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    map.entry(key).or_insert_with(|| default.clone());
                }
            }
            let is_resource = is_resource || schema["x-kubernetes-embedded-resource"] == true;
            map.retain(|key, value| match field(schema, key) {
                _ if is_resource && matches!(key.as_str(), "apiVersion" | "kind" | "metadata") => {
                    true
                }
                Field::Known(schema) => {
                    conform(schema, value, false);
                    true
                }
                Field::Free => true,
                Field::Unknown => false,
            });
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conforming_drops_unknown_fields_and_fills_defaults() {
        let schema = Schema(json!({"properties": {"status": {"properties": {
            "phase": {"type": "string", "default": "New"},
            "steps": {"items": {"properties": {"name": {}}}},
            "free": {PRESERVE: true},
        }}}}));
        let mut status =
            json!({"extra": 1, "steps": [{"name": "a", "x": 1}], "free": {"any": {"thing": 1}}});
        schema.conform(&["status"], &mut status);
        assert_eq!(
            status,
            json!({"phase": "New", "steps": [{"name": "a"}], "free": {"any": {"thing": 1}}})
        );
        assert!(schema.lacks(&["status", "extra"]) && !schema.lacks(&["status", "free", "a", "b"]));
        assert!(!Schema::default().lacks(&["spec", "anything"]));
    }
}
