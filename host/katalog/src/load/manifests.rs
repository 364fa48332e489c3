//! Files of Kubernetes objects.

use std::path::Path;

use serde_json::{Value, json};

use super::Loader;
use crate::node::{Data, Node, Span};

impl Loader<'_> {
    pub(super) fn manifests(&mut self, path: &Path, asked_at: Option<Span>) -> Vec<Value> {
        let mut manifests = Vec::new();
        for document in self.documents(path, asked_at).unwrap_or_default().iter() {
            match (document.text("kind"), document.text("system")) {
                (None, Some(name)) => manifests.push(json!({
                    "apiVersion": "konsort.dev/v1alpha1",
                    "kind": "System",
                    "metadata": {"name": name},
                    "spec": document.to_json(),
                })),
                (Some("List"), _) => {
                    for item in document.list("items") {
                        manifests.extend(self.manifest(item));
                    }
                }
                _ => manifests.extend(self.manifest(document)),
            }
        }
        manifests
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
