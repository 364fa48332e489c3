//! Mutation rules: defaults and overrides for a CR's fields.

use std::sync::Arc;

use konsort_domain::{Event, Failure, Manifest, Plan, PlanSize, Request};
use konsort_katalog::model::{CallStage, Cast, Logic, MutationRule};
use konsort_template::Context;
use serde_json::{Value, json};

use crate::{conditions::holds, context::Contexts, external::make_calls, stage::Stage};

/// The request for the CR as mutated. The plan gets the patch, and an Event for each rule that failed.
pub(crate) async fn mutate(
    logic: &Logic,
    request: &Request,
    contexts: &mut Contexts,
    plan: &mut Plan,
    stage: Stage,
) -> Result<Request, Failure> {
    make_calls(logic, request, contexts, CallStage::Mutation, stage).await?;
    let mut request = request.clone();
    let mut patch = json!({});
    let mut size = PlanSize::default();
    for part in &logic.parts {
        for rule in part
            .mutation
            .iter()
            .filter(|rule| stage.runs(rule.on_reconcile))
        {
            let mut has_changed = false;
            for context in contexts.of(part)? {
                match mutation(rule, &request, &context) {
                    Ok(Some((path, value))) => {
                        size.add_value(&value)?;
                        let path: Vec<_> = path.iter().map(String::as_str).collect();
                        set(&mut patch, &path, value.clone());
                        set(Arc::make_mut(&mut request.resource), &path, value);
                        has_changed = true;
                    }
                    Ok(None) => {}
                    Err(failure) => {
                        size.add_text(&failure.message)?;
                        plan.events
                            .push(Event::warning("MutationFailed", failure.message));
                    }
                }
            }
            if has_changed {
                contexts.gather_again(logic, &request).await?;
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
    let most_steps = if field.starts_with("metadata.") {
        3
    } else {
        32
    };

    let path: Vec<_> = field.splitn(most_steps, '.').collect();
    let cast = cast_at(&path, rule, request).map_err(|cause| failed(cause.into()))?;

    let current = request.resource.at(&path);
    if !rule.overrides && !current.is_null() && current != "" {
        return Ok(None);
    }

    let value = rule
        .value
        .fill(context)
        .map_err(|error| failed(error.to_string()))?;
    let value = cast.apply(value).map_err(failed)?;
    let is_change = !value.is_null()
        && value != *current
        && (value.as_f64().is_none() || value.as_f64() != current.as_f64());
    Ok(is_change.then(|| (path.into_iter().map(Into::into).collect(), value)))
}

/// The type of the field at `path`, or why no rule may set it.
fn cast_at(path: &[&str], rule: &MutationRule, request: &Request) -> Result<Cast, &'static str> {
    match path {
        ["metadata", "labels" | "annotations", _] => return Ok(Cast::Text),
        ["metadata" | "status" | "apiVersion" | "kind", ..] | [_] => {
            return Err("a rule may set the spec, labels and annotations");
        }
        _ => {}
    }

    if request.schema.lacks(path) {
        return Err("the CRD's schema has no such field");
    }

    if (1..path.len()).any(|end| request.resource.at(&path[..end]).is_array()) {
        return Err("it is inside a list");
    }

    let from_schema = request.schema.type_at(path).map(Cast::named);
    Ok(from_schema.or(rule.cast).unwrap_or(Cast::Exact))
}
