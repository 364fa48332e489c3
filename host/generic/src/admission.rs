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

/// Where rules run. A rule with `fires: {reconcile: false}` runs only in a webhook.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Reconcile,
    Webhook,
}

impl Stage {
    fn runs(self, on_reconcile: bool) -> bool {
        on_reconcile || self == Self::Webhook
    }
}

/// The messages of the validation rules that a CR breaks.
#[derive(Debug, Default)]
pub struct Violations {
    /// From rules that deny.
    pub denials: Vec<String>,
    /// From rules that warn.
    pub warnings: Vec<String>,
}

/// For a webhook: the CR as the mutation rules leave it, and why any of them failed.
pub async fn mutated(
    logic: &Logic,
    request: &Request,
) -> Result<(Arc<Value>, Vec<String>), Failure> {
    let (mut contexts, mut plan) = (Contexts::gather(logic, request).await?, Plan::default());
    let request = mutate(logic, request, &mut contexts, &mut plan, Stage::Webhook).await?;
    Ok((
        request.resource,
        plan.events.into_iter().map(|event| event.message).collect(),
    ))
}

/// For a webhook: the validation rules that a CR breaks.
pub async fn violations(logic: &Logic, request: &Request) -> Result<Violations, Failure> {
    // For `unique`, the CR that is being written comes last, however old it is.
    let mut newest = request.clone();
    let metadata = Arc::make_mut(&mut newest.resource).map_at(&["metadata"]);
    metadata.insert("creationTimestamp".into(), "9999-12-31T00:00:00Z".into());
    let mut contexts = Contexts::gather(logic, &newest).await?;
    contexts.base = contexts
        .base
        .with("metadata", request.resource["metadata"].clone());
    check(logic, &contexts, Stage::Webhook)
}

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
    let request = mutate(logic, request, contexts, plan, Stage::Reconcile).await?;
    let labels = logic
        .labels
        .fill(&contexts.base)
        .map_err(|error| Failure::permanent(error).during("labels"))?;
    let mut patch = Value::from(std::mem::take(&mut plan.patch));
    for (key, value) in labels.as_object().into_iter().flatten() {
        if request.resource.label(key) != value.as_str() {
            patch.set_label(key, value.clone());
        }
    }
    plan.patch = std::mem::take(patch.map_at(&[]));
    if logic.mutate_first {
        validate(logic, contexts, plan)?;
    }
    Ok(request)
}

async fn mutate(
    logic: &Logic,
    request: &Request,
    contexts: &mut Contexts,
    plan: &mut Plan,
    stage: Stage,
) -> Result<Request, Failure> {
    let (mut request, mut patch) = (request.clone(), json!({}));
    for part in &logic.parts {
        for rule in part
            .mutation
            .iter()
            .filter(|rule| stage.runs(rule.on_reconcile))
        {
            match mutation(rule, &request, &contexts.of(part)?) {
                Ok(Some((path, value))) => {
                    let path: Vec<_> = path.iter().map(String::as_str).collect();
                    set(&mut patch, &path, value.clone());
                    set(Arc::make_mut(&mut request.resource), &path, value);
                    *contexts = Contexts::gather(logic, &request).await?;
                }
                Ok(None) => {}
                Err(failure) => plan
                    .events
                    .push(Event::warning("MutationFailed", failure.message)),
            }
        }
    }
    plan.patch = std::mem::take(patch.map_at(&[]));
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
    let path: Vec<_> = field
        .splitn(
            if field.starts_with("metadata.") {
                3
            } else {
                32
            },
            '.',
        )
        .collect();
    let cast = match path[..] {
        ["metadata", "labels" | "annotations", _] => Cast::Text,
        ["metadata" | "status" | "apiVersion" | "kind", ..] | [_] => {
            return Err(failed(
                "a rule may set the spec, labels and annotations".into(),
            ));
        }
        _ if request.schema.lacks(&path) => {
            return Err(failed("the CRD's schema has no such field".into()));
        }
        _ if (1..path.len()).any(|end| request.resource.at(&path[..end]).is_array()) => {
            return Err(failed("it is inside a list".into()));
        }
        _ => request
            .schema
            .type_at(&path)
            .map(Cast::named)
            .or(rule.cast)
            .unwrap_or(Cast::Exact),
    };
    let current = request.resource.at(&path);
    if !rule.overrides && !current.is_null() && current != "" {
        return Ok(None);
    }
    let value = cast
        .apply(
            rule.value
                .fill(context)
                .map_err(|error| failed(error.to_string()))?,
        )
        .map_err(failed)?;
    let is_change = !value.is_null()
        && value != *current
        && (value.as_f64().is_none() || value.as_f64() != current.as_f64());
    Ok(is_change.then(|| (path.into_iter().map(Into::into).collect(), value)))
}

fn check(logic: &Logic, contexts: &Contexts, stage: Stage) -> Result<Violations, Failure> {
    let mut found = Violations::default();
    for part in logic
        .parts
        .iter()
        .filter(|part| !part.validation.is_empty())
    {
        let context = contexts.of(part)?;
        for rule in part
            .validation
            .iter()
            .filter(|rule| stage.runs(rule.on_reconcile))
        {
            if holds(&rule.when, &context)? && !is_met(&rule.requirement, &context)? {
                let messages = if rule.warns {
                    &mut found.warnings
                } else {
                    &mut found.denials
                };
                messages.push(message(rule, &context)?);
            }
        }
    }
    Ok(found)
}

fn validate(logic: &Logic, contexts: &Contexts, plan: &mut Plan) -> Result<(), Failure> {
    let Violations { denials, warnings } = check(logic, contexts, Stage::Reconcile)?;
    if !denials.is_empty() {
        return Err(Failure::new(FailureClass::Denied, denials.join("; ")));
    }
    if logic
        .parts
        .iter()
        .flat_map(|part| &part.validation)
        .any(|rule| rule.on_reconcile)
    {
        let (status, reason) = if warnings.is_empty() {
            ("False", "NoWarnings")
        } else {
            ("True", "WarnRuleViolation")
        };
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
    let own = rule
        .message
        .text(context)
        .map_err(|error| Failure::permanent(error).during("a rule's message"))?;
    let Some(Test::Field(subject, checks)) =
        rule.requirement.tests.first().filter(|_| own.is_empty())
    else {
        return Ok(own);
    };
    let subject = if let Subject::Path(path) = subject {
        path
    } else {
        "a value"
    };
    let spelt = checks.iter().map(|(operator, operand)| {
        format!(
            "{} {}",
            operator.name(),
            to_text(&operand.fill(context).unwrap_or_default())
        )
    });
    let not = if rule.requirement.negate { " not" } else { "" };
    Ok(format!(
        "{subject} must{not} satisfy: {}",
        spelt.collect::<Vec<_>>().join(", ").trim_end()
    ))
}
