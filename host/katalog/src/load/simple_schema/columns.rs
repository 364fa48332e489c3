//! The columns that `kubectl get` shows.

use konsort_domain::Schema;
use serde_json::{Value, json};

use super::Loader;
use crate::node::Node;

impl Loader<'_> {
    /// The author's columns, between `Ready` and `Age`.
    pub(super) fn columns(&mut self, written: &[Node], schema: &Schema) -> Value {
        let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
        let mut columns = vec![json!({"name": "Ready", "type": "string", "jsonPath": ready})];
        for node in written {
            columns.extend(self.column(node, schema));
        }
        columns.push(
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        );
        columns.into()
    }

    fn column(&mut self, node: &Node, schema: &Schema) -> Option<Value> {
        let written = node.get("path").or(node.scalar().map(|_| node))?;
        let path = written.as_text().trim_start_matches('.');
        let steps: Vec<_> = path.split('.').collect();
        // What follows a bracket is JSONPath, as in `status.conditions[?(@.type=="Ready")].reason`.
        let plain: Vec<_> = path
            .split('[')
            .next()
            .unwrap_or_default()
            .split('.')
            .collect();
        if plain[0] != "metadata"
            && let Some((at, known)) = schema.first_unknown(&plain, false)
        {
            self.error(
                written.span,
                format!("the schema has no `.{}`", plain[..=at].join(".")),
            )
            .suggest(plain[at], known);
        }

        let kind = schema
            .type_at(&steps)
            .filter(|kind| ["integer", "number", "boolean"].contains(kind));
        let mut letters = steps.last()?.chars();
        let heading: String = letters
            .next()
            .into_iter()
            .flat_map(char::to_uppercase)
            .chain(letters)
            .collect();
        let mut column = json!({
            "name": node.text("name").unwrap_or(&heading),
            "type": kind.unwrap_or("string"),
            "jsonPath": format!(".{path}"),
        });
        for key in ["description", "priority"] {
            if let Some(value) = node.get(key) {
                column[key] = value.to_json();
            }
        }
        Some(column)
    }
}
