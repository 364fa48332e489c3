//! Validation and mutation rules, merged from every part.

use std::sync::Arc;

use konsort_domain::{Event, Failure, FailureClass, Manifest, Plan, Request};
use konsort_katalog::model::{Cast, Logic, MutationRule, Subject, Test, ValidationRule};
use konsort_template::{Context, to_text};
use serde_json::{Value, json};

use crate::{
    conditions::{holds, is_met},
    context::Contexts,
};

/// Runs the rules, and gives the request for the CR as mutated. The plan gets the patch and the conditions.
pub(crate) async fn admit(
    logic: &Logic,
    request: &Request,
    contexts: &mut Contexts,
    plan: &mut Plan,
) -> Result<Request, Failure> {
    if !logic.mutate_first {
        validate(logic, contexts, plan)?;
    }
    let mut request = request.clone();
    let mut patch = json!({});
    for part in &logic.parts {
        for rule in part.mutation.iter().filter(|rule| rule.on_reconcile) {
            match mutation(rule, &request, &contexts.of(part)?) {
                Ok(Some((path, value))) => {
                    let path: Vec<_> = path.iter().map(String::as_str).collect();
                    set(&mut patch, &path, value.clone());
                    set(Arc::make_mut(&mut request.resource), &path, value);
                    *contexts = Contexts::gather(logic, &request).await?;
                }
                Ok(None) => {}
                Err(failure) => plan.events.push(Event::warning("MutationFailed", failure.message)),
            }
        }
    }
    let labels =
        logic.labels.fill(&contexts.base).map_err(|error| Failure::permanent(error).during("labels"))?;
    for (key, value) in labels
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| request.resource.label(key) != value.as_str())
    {
        patch.set_label(key, value.clone());
    }
    plan.patch = std::mem::take(patch.map_at(&[]));
    if logic.mutate_first {
        validate(logic, contexts, plan)?;
    }
    Ok(request)
}

fn set(object: &mut Value, path: &[&str], value: Value) {
    if let Some((key, parents)) = path.split_last() {
        object.map_at(parents).insert((*key).into(), value);
    }
}

/// The path and value that a rule changes, if it changes anything.
fn mutation(
    rule: &MutationRule,
    request: &Request,
    context: &Context,
) -> Result<Option<(Vec<String>, Value)>, Failure> {
    if !holds(&rule.when, context)? {
        return Ok(None);
    }
    let field = rule.field.text(context).map_err(Failure::permanent)?;
    let field = field.trim_start_matches('.');
    let failed = |cause: String| Failure::permanent(format!("cannot set {field}: {cause}"));
    // A label's key may have dots of its own.
    let path: Vec<_> = field.splitn(if field.starts_with("metadata.") { 3 } else { 32 }, '.').collect();
    let cast = match path[..] {
        ["metadata", "labels" | "annotations", _] => Cast::Text,
        ["metadata" | "status" | "apiVersion" | "kind", ..] | [_] => {
            return Err(failed("a rule may set the spec, labels and annotations".into()));
        }
        _ if request.schema.lacks(&path) => return Err(failed("the CRD's schema has no such field".into())),
        _ if (1..path.len()).any(|end| request.resource.at(&path[..end]).is_array()) => {
            return Err(failed("it is inside a list".into()));
        }
        _ => request.schema.type_at(&path).map(Cast::named).or(rule.cast).unwrap_or(Cast::Exact),
    };
    let current = request.resource.at(&path);
    if !rule.overrides && !current.is_null() && current != "" {
        return Ok(None);
    }
    let value =
        cast.apply(rule.value.fill(context).map_err(|error| failed(error.to_string()))?).map_err(failed)?;
    let is_change = !value.is_null()
        && value != *current
        && (value.as_f64().is_none() || value.as_f64() != current.as_f64());
    Ok(is_change.then(|| (path.into_iter().map(Into::into).collect(), value)))
}

fn validate(logic: &Logic, contexts: &Contexts, plan: &mut Plan) -> Result<(), Failure> {
    let (mut denials, mut warnings, mut has_rules) = (Vec::new(), Vec::new(), false);
    for part in logic.parts.iter().filter(|part| !part.validation.is_empty()) {
        let context = contexts.of(part)?;
        for rule in part.validation.iter().filter(|rule| rule.on_reconcile) {
            has_rules = true;
            if holds(&rule.when, &context)? && !is_met(&rule.requirement, &context)? {
                if rule.warns { &mut warnings } else { &mut denials }.push(message(rule, &context)?);
            }
        }
    }
    if !denials.is_empty() {
        return Err(Failure::new(FailureClass::Denied, denials.join("; ")));
    }
    if has_rules {
        let (status, reason) =
            if warnings.is_empty() { ("False", "NoWarnings") } else { ("True", "WarnRuleViolation") };
        let conditions = json!([
            {"type": "ValidationFailed", "status": "False", "reason": "ValidationPassed"},
            {"type": "ValidationWarning", "status": status, "reason": reason, "message": warnings.join("; ")},
        ]);
        plan.status.insert("conditions".into(), conditions);
    }
    Ok(())
}

/// The rule's own message, or else one that spells out what it requires.
fn message(rule: &ValidationRule, context: &Context) -> Result<String, Failure> {
    let own =
        rule.message.text(context).map_err(|error| Failure::permanent(error).during("a rule's message"))?;
    let Some(Test::Field(subject, checks)) = rule.requirement.tests.first().filter(|_| own.is_empty()) else {
        return Ok(own);
    };
    let subject = if let Subject::Path(path) = subject { path } else { "a value" };
    let spelt = checks.iter().map(|(operator, operand)| {
        format!("{} {}", operator.name(), to_text(&operand.fill(context).unwrap_or_default()))
    });
    let not = if rule.requirement.negate { " not" } else { "" };
    Ok(format!("{subject} must{not} satisfy: {}", spelt.collect::<Vec<_>>().join(", ").trim_end()))
}
