//! Files of Kubernetes objects.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::Loader;
use crate::node::{Data, Node, Span};

impl Loader<'_> {
    pub(super) fn manifests(&mut self, path: &Path, asked_at: Option<Span>) -> Vec<Value> {
        self.checked_manifests(path, asked_at, &|_| Value::Null)
    }

    /// `schema_of` gives the JSON Schema of an object's spec. A key that it rules out is an error.
    pub(super) fn checked_manifests(
        &mut self,
        path: &Path,
        asked_at: Option<Span>,
        schema_of: &dyn Fn(&Value) -> Value,
    ) -> Vec<Value> {
        let documents = self.documents(path, asked_at).unwrap_or_default();
        let mut found = Vec::new();
        for document in documents.iter() {
            let objects = match (document.text("kind"), document.text("system")) {
                (None, Some(name)) => {
                    let system = json!({
                        "apiVersion": "konsort.dev/v1alpha1",
                        "kind": "System",
                        "metadata": {"name": name},
                        "spec": document.to_json(),
                    });
                    found.push((system, Some(document)));
                    continue;
                }
                (Some("List"), _) => document.list("items"),
                _ => std::slice::from_ref(document),
            };
            for object in objects {
                found.extend(
                    self.manifest(object)
                        .map(|manifest| (manifest, object.get("spec"))),
                );
            }
        }

        for (manifest, spec) in &found {
            if let Some(spec) = spec {
                self.refuse_unknown_fields(spec, &schema_of(manifest));
            }
        }
        found.into_iter().map(|(manifest, _)| manifest).collect()
    }

    fn refuse_unknown_fields(&mut self, node: &Node, schema: &Value) {
        if !schema.is_object() {
            return;
        }
        for item in node.items() {
            self.refuse_unknown_fields(item, &schema["items"]);
        }
        let known = &schema["properties"];
        for pair in node.pairs() {
            let below = known
                .get(&pair.key)
                .unwrap_or(&schema["additionalProperties"]);
            if *below == false {
                let names = known
                    .as_object()
                    .into_iter()
                    .flat_map(Map::keys)
                    .map(String::as_str);
                self.error(pair.key_span, format!("unknown field `{}`", pair.key))
                    .suggest(&pair.key, names);
            }
            self.refuse_unknown_fields(&pair.value, below);
        }
    }

    fn manifest(&mut self, object: &Node) -> Option<Value> {
        if !matches!(object.data, Data::Map(_)) {
            let message = format!("expected a Kubernetes object, found {}", object.describe());
            self.error(object.span, message);
            return None;
        }

        let required = ["apiVersion", "kind", "metadata.name"];
        if let Some(key) = required.iter().find(|key| object.get(key).is_none()) {
            let help = if object.get("environments").is_some() {
                "a system.yaml starts with `system: NAME`"
            } else {
                "every Kubernetes object has one"
            };
            self.error(object.span, format!("`{key}` is missing"))
                .help(help);
            return None;
        }
        Some(object.to_json())
    }
}
