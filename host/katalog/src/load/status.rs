//! The `status` block.

use konsort_domain::Kind;

use super::Loader;
use crate::{
    model::{Cast, Entry, ReadyMeans, StatusCondition, StatusField, StatusOptions},
    node::Node,
};

/// The types of the conditions that Konsort writes itself.
const HOST_CONDITIONS: [&str; 10] = [
    "Ready",
    "ChildrenReady",
    "Reconciling",
    "Stalled",
    "Paused",
    "Contested",
    "NamespaceBarred",
    "Unpruned",
    "ValidationFailed",
    "ValidationWarning",
];

pub(super) fn ready_means(operator_box: &Node) -> ReadyMeans {
    match operator_box.text("status.ready") {
        Some("children") => ReadyMeans::Children,
        _ => ReadyMeans::Reconciled,
    }
}

/// Whether Kubernetes allows this as a condition's `type`: a name, with or without a domain before it.
fn is_valid_type(kind: &str) -> bool {
    let is_name = |name: &str| {
        let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
        name.starts_with(is_alphanumeric)
            && name.ends_with(is_alphanumeric)
            && name
                .chars()
                .all(|c| is_alphanumeric(c) || "-_.".contains(c))
    };
    let is_dns_label = |label: &str| {
        is_name(label) && !label.contains(|c: char| c.is_ascii_uppercase() || c == '_')
    };

    let is_well_formed = match kind.split_once('/') {
        Some((domain, name)) => domain.split('.').all(is_dns_label) && is_name(name),
        None => is_name(kind),
    };
    is_well_formed && kind.len() <= 316
}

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
        ready: ready_means(operator_box),
    }
}

impl Loader<'_> {
    /// Reports what an entry asks of conditions that it does not let the host write.
    pub(super) fn check_status_options(&mut self, operator_box: &Node, entry: &Entry) {
        if entry.status.ready == ReadyMeans::Children
            && let Some(ready) = operator_box.get("status.ready")
        {
            if !entry.status.conditions {
                self.error(ready.span, "`ready: children` sets the `Ready` condition, which `conditions: false` turns off").help("remove one of the two");
            } else if !entry.status.enabled {
                self.warn(
                    ready.span,
                    "`ready` has no effect, because this entry writes no status",
                )
                .help("set `ignoreStatusPatch: false`");
            }
        }

        let mut parts = entry.all_logic().flat_map(|logic| &logic.parts);
        let has_own_conditions = parts.any(|part| !part.conditions.is_empty());
        if has_own_conditions
            && !entry.status.conditions
            && let Some(switch) = operator_box.get("status.conditions")
        {
            self.warn(switch.span, "`conditions: false` also turns off the conditions of this entry's Motifs and targets").help("remove it to have them written");
        }
    }

    /// The author's own conditions. Where `status.conditions` is a boolean, there are none.
    pub(super) fn status_conditions(&mut self, holder: &Node) -> Vec<StatusCondition> {
        let mut conditions = Vec::new();
        for node in holder.list("status.conditions") {
            conditions.extend(self.status_condition(node));
        }
        conditions
    }

    fn status_condition(&mut self, node: &Node) -> Option<StatusCondition> {
        let kind = node.get("type")?;
        self.check_condition_type(kind);
        if let Some(reason) = node.get("reason")
            && !self.is_template(reason)
            && !StatusCondition::is_valid_reason(reason.as_text())
        {
            let message = format!("expected a reason of one word, found {}", reason.describe());
            self.error(reason.span, message)
                .help("write it as `BackupDone`, and put sentences in `message`");
        }

        Some(StatusCondition {
            kind: kind.as_text().into(),
            when: self.conditions(node),
            reason: self.tree_at(node, "reason"),
            message: self.tree_at(node, "message"),
        })
    }

    fn check_condition_type(&mut self, node: &Node) {
        let kind = node.as_text();
        if HOST_CONDITIONS.contains(&kind) {
            self.error(
                node.span,
                format!("the condition `{kind}` is written by Konsort"),
            )
            .help("choose another type");
        } else if !is_valid_type(kind) {
            let message = format!("expected a condition's type, found {}", node.describe());
            self.error(node.span, message)
                .help("write one word, as in `BackedUp`");
        } else if !self.scope.condition_types.insert(kind.into()) {
            self.error(
                node.span,
                format!("the condition `{kind}` is declared twice"),
            )
            .help("an entry and its imports can have each type once");
        } else if self.scope.schema.lacks(&["status", "conditions"]) {
            self.warn(
                node.span,
                "the CRD's schema has no `status.conditions`, so this is never stored",
            )
            .help("add it to the schema");
        }
    }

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
            let schema = self.scope.schema.clone();
            let near = schema
                .first_unknown(&steps, false)
                .and_then(|(at, known)| konsort_template::nearest(steps[at], known));
            let help = match near {
                Some(near) => format!("did you mean `{near}`?"),
                None if self.scope.has_own_schema => "add it to `schema.status`".into(),
                None => "add it to the schema, or set `x-kubernetes-preserve-unknown-fields: true` on `status`".into(),
            };
            self.off_schema(
                written.span,
                format!("the CRD's schema has no `status.{path}`, so it is never stored"),
            )
            .help(help);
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
