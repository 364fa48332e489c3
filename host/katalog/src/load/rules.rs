//! Validation and mutation rules.

use super::{Loader, conditions::BareField, paths::Spelling};
use crate::{
    model::{CallStage, Cast, MutationRule, Part, ValidationRule},
    node::Node,
};

impl Loader<'_> {
    /// Adds the `validation` and `mutation` of `holder` to a part.
    pub(super) fn admission(&mut self, holder: &Node, part: &mut Part) {
        let on_reconcile = |rule: &Node| rule.flag("fires.reconcile").unwrap_or(true);
        self.calls(holder.get("validation"), CallStage::Validation, part);
        self.calls(holder.get("mutation"), CallStage::Mutation, part);
        for rule in holder.list("validation.rules") {
            part.validation.push(ValidationRule {
                requirement: self.condition(rule, BareField::Path),
                when: self.conditions(rule),
                message: self.tree_at(rule, "message"),
                link: rule.text("link").map(Into::into),
                warns: rule.text("action") == Some("warn"),
                on_reconcile: on_reconcile(rule),
            });
        }

        for rule in holder.list("mutation.rules") {
            let value = match (rule.get("default"), rule.get("override")) {
                (Some(value), None) | (None, Some(value)) => value,
                _ => {
                    self.error(
                        rule.span,
                        "a mutation rule needs either `default` or `override`",
                    )
                    .help("give exactly one");
                    continue;
                }
            };

            if let Some(field) = rule.get("field")
                && !self.is_template(field)
            {
                let path = field.as_text().trim_start_matches('.');
                let steps: Vec<_> = path.split('.').collect();
                self.check_path(&steps, Spelling::Dotted, field.span);
            }
            part.mutation.push(MutationRule {
                field: self.tree_at(rule, "field"),
                value: self.untyped_tree(value),
                overrides: rule.get("override").is_some(),
                cast: rule.text("valueType").map(Cast::named),
                when: self.conditions(rule),
                on_reconcile: on_reconcile(rule),
            });
        }
    }
}
