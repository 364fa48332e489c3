//! The structural schema of a CRD version.

use serde_json::Value;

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

fn conform(schema: &Value, value: &mut Value, is_resource: bool) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| conform(&schema["items"], item, false)),
        Value::Object(map) => {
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
