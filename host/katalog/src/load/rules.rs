//! Status fields and admission rules.

use super::Loader;
use crate::{
    model::{Cast, MutationRule, Part, StatusField, ValidationRule},
    node::Node,
};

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
        } else if matches!(steps[1], "conditions" | "observedGeneration") {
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

    /// Adds the `validation` and `mutation` of `holder` to a part.
    pub(super) fn admission(&mut self, holder: &Node, part: &mut Part) {
        let on_reconcile = |rule: &Node| rule.flag("fires.reconcile").unwrap_or(true);
        for rule in holder.list("validation.rules") {
            part.validation.push(ValidationRule {
                requirement: self.condition(rule, false),
                when: self.conditions(rule),
                message: self.tree_at(rule, "message"),
                warns: rule.text("action") == Some("warn"),
                on_reconcile: on_reconcile(rule),
            });
        }
        for rule in holder.list("mutation.rules") {
            let ((Some(value), None) | (None, Some(value))) =
                (rule.get("default"), rule.get("override"))
            else {
                self.error(
                    rule.span,
                    "a mutation rule needs either `default` or `override`",
                )
                .help("give exactly one");
                continue;
            };
            if let Some(field) = rule
                .get("field")
                .filter(|field| !self.syntax(field.span).marks(field.as_text()))
            {
                self.check_path(
                    &field
                        .as_text()
                        .trim_start_matches('.')
                        .split('.')
                        .collect::<Vec<_>>(),
                    field.span,
                );
            }
            part.mutation.push(MutationRule {
                field: self.tree_at(rule, "field"),
                value: self.loose(value),
                overrides: rule.get("override").is_some(),
                cast: rule.text("valueType").map(Cast::named),
                when: self.conditions(rule),
                on_reconcile: on_reconcile(rule),
            });
        }
    }
}
