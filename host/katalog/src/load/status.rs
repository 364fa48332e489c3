//! The `status` block.

use konsort_domain::Kind;

use super::Loader;
use crate::{
    model::{Cast, StatusField, StatusOptions},
    node::Node,
};

pub(super) fn status_options(operator_box: &Node, kind: &Kind) -> StatusOptions {
    let is_ignored = operator_box
        .flag("ignoreStatusPatch")
        .unwrap_or(kind.builtin().is_some());
    let conditions = operator_box.flag("status.conditions") != Some(false);
    let ignores_generation = operator_box.flag("ignoreObservedGeneration") == Some(true);
    StatusOptions {
        enabled: !is_ignored,
        conditions,
        observed_generation: conditions && !ignores_generation,
    }
}

impl Loader<'_> {
    pub(super) fn status_fields(&mut self, holder: &Node) -> Vec<StatusField> {
        holder
            .list("status.fields")
            .iter()
            .filter_map(|field| self.status_field(field))
            .collect()
    }

    fn status_field(&mut self, node: &Node) -> Option<StatusField> {
        let written = node.get("path")?;
        let path = written.as_text();
        let steps: Vec<_> = std::iter::once("status").chain(path.split('.')).collect();
        if steps.contains(&"") || steps.len() > 32 || path.contains("{{") {
            self.error(
                written.span,
                format!("expected keys joined by dots, found {}", written.describe()),
            );
            return None;
        }

        if matches!(steps[1], "conditions" | "observedGeneration") {
            self.error(
                written.span,
                format!("`status.{}` is written by Konsort", steps[1]),
            )
            .help("choose another path");
        } else if self.scope.schema.lacks(&steps) {
            self.warn(
                written.span,
                format!("the CRD's schema has no `status.{path}`, so it is never stored"),
            )
            .help("add it to the schema, or set `x-kubernetes-preserve-unknown-fields: true` on `status`");
        }

        Some(StatusField {
            path: path.into(),
            value: self.tree_at(node, "value"),
            cast: node.text("type").map(Cast::named),
            when: self.conditions(node),
            clear_on_false: node.flag("clearOnFalse").unwrap_or(false),
        })
    }
}
