//! Kubernetes objects as JSON.

use serde_json::{Map, Value};

use crate::kind::{Kind, ObjectId};

/// Reads and writes a manifest's common fields. No method panics, whatever the JSON.
pub trait Manifest {
    /// `apiVersion` and `kind`.
    fn kind(&self) -> Kind;
    /// The object's identity.
    fn id(&self) -> ObjectId;
    /// `metadata.name`, or empty.
    fn name(&self) -> &str;
    /// `metadata.namespace`, unless it is absent or empty.
    fn namespace(&self) -> Option<&str>;
    /// `metadata.uid`, or empty.
    fn uid(&self) -> &str;
    /// One label's value.
    fn label(&self, key: &str) -> Option<&str>;
    /// One annotation's value.
    fn annotation(&self, key: &str) -> Option<&str>;
    /// Whether the object is being deleted.
    fn is_terminating(&self) -> bool;
    /// Whether it has this finalizer.
    fn has_finalizer(&self, name: &str) -> bool;
    /// The item of `status.conditions` with this type.
    fn condition(&self, kind: &str) -> Option<&Value>;
    /// This value as a string, or empty.
    fn text(&self) -> &str;
    /// This value as a list, or empty.
    fn items(&self) -> &[Value];
    /// The value at `path`, or null.
    fn at(&self, path: &[&str]) -> &Value;
    /// The map at `path`, made if it is missing or something else.
    fn map_at(&mut self, path: &[&str]) -> &mut Map<String, Value>;
    /// Sets one label.
    fn set_label(&mut self, key: &str, value: impl Into<Value>);
    /// Sets one annotation.
    fn set_annotation(&mut self, key: &str, value: impl Into<Value>);
    /// Where a built-in workload keeps its pod's `metadata` and `spec`.
    fn pod_path(&self) -> Option<&'static [&'static str]>;
    /// Compact JSON.
    fn to_bytes(&self) -> Vec<u8>;
}

impl Manifest for Value {
    fn kind(&self) -> Kind {
        Kind::new(self["apiVersion"].text(), self["kind"].text())
    }

    fn id(&self) -> ObjectId {
        let group = self["apiVersion"]
            .text()
            .rsplit_once('/')
            .map_or("", |(group, _)| group)
            .into();
        let (namespace, name) = (self.namespace().map(Into::into), self.name().into());
        ObjectId {
            group,
            kind: self["kind"].text().into(),
            namespace,
            name,
        }
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn namespace(&self) -> Option<&str> {
        self["metadata"]["namespace"]
            .as_str()
            .filter(|namespace| !namespace.is_empty())
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    fn has_finalizer(&self, name: &str) -> bool {
        self["metadata"]["finalizers"]
            .items()
            .iter()
            .any(|finalizer| finalizer == name)
    }

    fn condition(&self, kind: &str) -> Option<&Value> {
        self["status"]["conditions"]
            .items()
            .iter()
            .find(|condition| condition["type"] == kind)
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn at(&self, path: &[&str]) -> &Value {
        path.iter().fold(self, |value, key| &value[key])
    }

    fn map_at(&mut self, path: &[&str]) -> &mut Map<String, Value> {
        match (self, path) {
            (Value::Object(map), []) => map,
            (Value::Object(map), [key, rest @ ..]) => {
                map.entry(*key).or_insert(Value::Null).map_at(rest)
            }
            (other, _) => {
                *other = Value::Object(Map::new());
                other.map_at(path)
            }
        }
    }

    fn set_label(&mut self, key: &str, value: impl Into<Value>) {
        self.map_at(&["metadata", "labels"])
            .insert(key.into(), value.into());
    }

    fn set_annotation(&mut self, key: &str, value: impl Into<Value>) {
        self.map_at(&["metadata", "annotations"])
            .insert(key.into(), value.into());
    }

    fn pod_path(&self) -> Option<&'static [&'static str]> {
        match (self["apiVersion"].text(), self["kind"].text()) {
            ("v1", "Pod") => Some(&[]),
            ("apps/v1", "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet")
            | ("batch/v1", "Job") => Some(&["spec", "template"]),
            ("batch/v1", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
            _ => None,
        }
    }

    fn to_bytes(&self) -> Vec<u8> {
        // Most objects fit, and so are not copied again and again as the buffer grows.
        let mut bytes = Vec::with_capacity(2048);
        // A JSON value cannot fail to be written to memory.
        let _ = serde_json::to_writer(&mut bytes, self);
        bytes
    }
}

/// Applies a JSON merge patch (RFC 7386): maps merge, null deletes, anything else replaces.
pub fn merge_patch(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        target.clone_from(patch);
        return;
    };
    let map = target.map_at(&[]);
    for (key, change) in changes {
        if change.is_null() {
            map.remove(key);
        } else {
            merge_patch(map.entry(key).or_insert(Value::Null), change);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn writers_replace_whatever_is_in_their_way() {
        let mut object = json!({"metadata": ["not", "a", "map"]});
        object.set_label("tier", "web");
        assert_eq!(object, json!({"metadata": {"labels": {"tier": "web"}}}));
    }

    #[test]
    fn a_merge_patch_merges_maps_and_replaces_lists() {
        let mut target = json!({"a": {"b": 1, "c": 2}, "list": [1, 2]});
        merge_patch(
            &mut target,
            &json!({"a": {"b": null, "d": {"e": null}}, "list": [3]}),
        );
        assert_eq!(target, json!({"a": {"c": 2, "d": {}}, "list": [3]}));
    }
}
