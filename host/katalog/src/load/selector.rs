//! Label selectors, as Kubernetes writes them.

use super::Loader;
use crate::{
    model::{LabelRequirement, LabelSelector},
    node::Node,
};

impl Loader<'_> {
    pub(super) fn label_selector(&mut self, node: &Node) -> LabelSelector {
        let mut selector = LabelSelector::default();
        for pair in node.pairs_at("matchLabels") {
            selector
                .match_labels
                .insert(pair.key.clone(), self.label_text(&pair.value));
        }
        for expression in node.list("matchExpressions") {
            selector
                .match_expressions
                .extend(self.label_requirement(expression));
        }
        selector
    }

    fn label_requirement(&mut self, node: &Node) -> Option<(String, LabelRequirement)> {
        let key = self.label_text(node.get("key")?);
        let operator = node.get("operator")?;
        let name = operator.as_text();
        let values: Vec<_> = node
            .list("values")
            .iter()
            .map(|value| self.label_text(value))
            .collect();

        let requirement = match name {
            "In" | "NotIn" if values.is_empty() => {
                self.error(operator.span, format!("`{name}` needs `values`"))
                    .help("list at least one");
                return None;
            }
            "In" => LabelRequirement::In(values),
            "NotIn" => LabelRequirement::NotIn(values),
            _ if !values.is_empty() => {
                self.error(operator.span, format!("`{name}` takes no `values`"))
                    .help("remove them, or use `In` or `NotIn`");
                return None;
            }
            "Exists" => LabelRequirement::Exists,
            _ => LabelRequirement::DoesNotExist,
        };
        Some((key, requirement))
    }

    fn label_text(&mut self, node: &Node) -> String {
        if self.is_template(node) {
            self.error(node.span, "a label selector cannot hold a template")
                .help("it chooses among CRs, so it cannot depend on one");
        }
        node.as_text().into()
    }
}
