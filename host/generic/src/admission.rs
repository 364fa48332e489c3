//! Runs the validation and mutation rules of every part, for a webhook or in a reconcile.

use std::sync::Arc;

use konsort_domain::{Failure, Manifest, Plan, Request};
use konsort_katalog::model::Logic;
use serde_json::Value;

use crate::{
    context::Contexts,
    mutation::mutate,
    stage::Stage,
    unique::BEING_ADMITTED,
    validation::{Violations, check, validate},
};

/// For a webhook: the CR as the mutation rules leave it, and why any of them failed.
pub async fn mutated(
    logic: &Logic,
    request: &Request,
) -> Result<(Arc<Value>, Vec<String>), Failure> {
    let mut contexts = Contexts::gather(logic, request).await?;
    let mut plan = Plan::default();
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
    metadata.insert("creationTimestamp".into(), BEING_ADMITTED.into());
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
