//! The author's own `status.conditions`.

use konsort_domain::{Event, Failure, Manifest, PlanSize, Request};
use konsort_katalog::model::{Conditions, Logic, StatusCondition};
use konsort_template::Context;
use serde_json::{Value, json};

use crate::{
    conditions::{describe_unmet, holds, is_met},
    context::Contexts,
};

/// The conditions of every import, and then of the `operatorBox`.
///
/// One that fails is `Unknown`: the children matter more than their description.
pub(crate) fn evaluate_all(
    logic: &Logic,
    request: &Request,
    contexts: &Contexts,
    events: &mut Vec<Event>,
    size: &mut PlanSize,
) -> Result<Vec<Value>, Failure> {
    let mut all = Vec::new();
    for part in logic
        .parts
        .iter()
        .filter(|part| !part.conditions.is_empty())
    {
        let applied = contexts.of(part);
        for condition in &part.conditions {
            let outcome = match applied.as_deref() {
                Ok([.., last]) => evaluate(condition, last),
                Ok([]) => {
                    if request.resource.condition(&condition.kind).is_some() {
                        // First, so that another import's condition of this type wins.
                        all.insert(
                            0,
                            to_json(
                                condition,
                                "False",
                                "NotImported",
                                "its import does not apply",
                            ),
                        );
                    }
                    continue;
                }
                Err(failure) => Err(failure.clone()),
            };
            let evaluated = match outcome {
                Ok(evaluated) => evaluated,
                Err(failure) => {
                    let message = format!("condition {}: {failure}", condition.kind);
                    size.add_text(&message)?;
                    events.push(Event::warning("StatusConditionFailed", message));
                    to_json(condition, "Unknown", "EvaluationFailed", &failure.message)
                }
            };
            size.add_value(&evaluated)?;
            all.push(evaluated);
        }
    }
    Ok(all)
}

fn evaluate(condition: &StatusCondition, context: &Context) -> Result<Value, Failure> {
    let is_true = holds(&condition.when, context)?;

    let own_reason = condition
        .reason
        .text(context)
        .map_err(|error| Failure::permanent(error).during("reason"))?;
    let reason = match own_reason.trim() {
        "" if is_true => "ConditionMet",
        "" => "ConditionNotMet",
        reason if StatusCondition::is_valid_reason(reason) => reason,
        // A CRD with the usual schema for conditions would refuse the whole status.
        reason => {
            let start: String = reason.chars().take(40).collect();
            return Err(Failure::permanent(format!(
                "reason: expected one word, found `{}`",
                start.escape_debug()
            )));
        }
    };

    let mut message = condition
        .message
        .text(context)
        .map_err(|error| Failure::permanent(error).during("message"))?;
    if message.is_empty() && !is_true {
        message = why_not(&condition.when, context)?;
    }

    let status = if is_true { "True" } else { "False" };
    Ok(to_json(condition, status, reason, &message))
}

/// Names what is unmet, of conditions that do not hold.
fn why_not(conditions: &Conditions, context: &Context) -> Result<String, Failure> {
    for (index, condition) in conditions.all.iter().enumerate() {
        if !is_met(condition, context)? {
            return Ok(describe_unmet("when", index, condition));
        }
    }
    Ok("nothing under `or` holds".into())
}

fn to_json(condition: &StatusCondition, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": condition.kind, "status": status, "reason": reason, "message": message})
}
