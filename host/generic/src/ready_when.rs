//! An item's `readyWhen`, as a rule that the host can call after it has applied the plan.

use std::sync::Arc;

use konsort_domain::{ReadyRule, redact};
use konsort_katalog::model::{Condition, Resource};
use konsort_template::Context;
use serde_json::Value;

use crate::conditions::{describe_unmet, is_met};

/// The rule for the objects that an item makes in this context, if it has one.
pub(crate) fn rule(resource: &Resource, context: &Context) -> Option<ReadyRule> {
    let conditions = resource.ready_when.clone()?;
    let context = context.clone();
    Some(Arc::new(move |live| judge(&conditions, &context, live)))
}

fn judge(conditions: &[Condition], context: &Context, live: &Value) -> Result<(), String> {
    let mut live = live.clone();
    redact(&mut live);
    let context = context.with("self", live);

    for (index, condition) in conditions.iter().enumerate() {
        let holds = is_met(condition, &context)
            .map_err(|failure| format!("readyWhen[{index}] cannot be evaluated: {failure}"))?;
        if !holds {
            return Err(describe_unmet("readyWhen", index, condition));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use konsort_katalog::model::{Operator, Subject, Test, Tree};
    use serde_json::json;

    use super::*;

    fn verdict(tests: &[(&str, Operator, &str)], live: &Value) -> Result<(), String> {
        let mut conditions = Vec::new();
        for &(path, operator, operand) in tests {
            let checks = vec![(operator, Tree::Constant(operand.into()))];
            conditions.push(Condition {
                tests: vec![Test::Field(Subject::Path(path.into()), checks)],
                negate: false,
            });
        }
        let context = Context::new(Arc::default(), Arc::default(), Timestamp::UNIX_EPOCH, true);
        judge(&conditions, &context, live)
    }

    #[test]
    fn a_rule_names_the_first_condition_that_is_unmet_or_fails() {
        let live = json!({"status": {"phase": "Pending"}});
        let exists = ("self.status", Operator::Exists, "");
        assert_eq!(verdict(&[exists], &live), Ok(()));
        assert_eq!(
            verdict(
                &[exists, ("self.status.phase", Operator::Equals, "Bound")],
                &live
            ),
            Err("readyWhen[1] does not hold: self.status.phase".into())
        );
        assert_eq!(
            verdict(&[("self.status.phase", Operator::Regex, "(")], &live),
            Err(
                "readyWhen[0] cannot be evaluated: a condition: `(` is not a regular expression"
                    .into()
            )
        );
    }

    #[test]
    fn a_rule_cannot_see_a_secrets_values() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"token": "c2VjcmV0"}});
        assert_eq!(
            verdict(&[("self.data.token", Operator::Exists, "")], &secret),
            Err("readyWhen[0] does not hold: self.data.token".into())
        );
    }
}
