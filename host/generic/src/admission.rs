//! Runs the validation and mutation rules of every part, for a webhook or in a reconcile.

use std::sync::Arc;

use konsort_domain::{Failure, Manifest, Plan, Request, marks};
use konsort_katalog::model::{CallStage, DeletionLabel, Logic};
use serde_json::Value;

use crate::{
    context::Contexts,
    external::make_calls,
    mutation::mutate,
    normalize,
    stage::Stage,
    unique::BEING_ADMITTED,
    validation::{BrokenRule, Violations, check, validate},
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
    Ok(broken_rules(logic, request).await?.into_iter().collect())
}

/// The same, each with what it is about.
pub async fn broken_rules(logic: &Logic, request: &Request) -> Result<Vec<BrokenRule>, Failure> {
    // For `unique`, the CR that is being written comes last, however old it is.
    let mut newest = request.clone();
    let metadata = Arc::make_mut(&mut newest.resource).map_at(&["metadata"]);
    metadata.insert("creationTimestamp".into(), BEING_ADMITTED.into());
    let mut contexts = match &logic.normalize {
        Some(rules) => normalize::gather(logic, rules, &newest).await?.1,
        None => Contexts::gather(logic, &newest).await?,
    };
    contexts.base = contexts
        .base
        .with("metadata", request.resource["metadata"].clone());
    make_calls(
        logic,
        request,
        &mut contexts,
        CallStage::Validation,
        Stage::Webhook,
    )
    .await?;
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
        make_calls(
            logic,
            request,
            contexts,
            CallStage::Validation,
            Stage::Reconcile,
        )
        .await?;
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

    if let Some(label) = logic.deletion_label {
        protect(&request.resource, label, &mut patch);
    }

    plan.patch = std::mem::take(patch.map_at(&[]));
    if logic.mutate_first {
        make_calls(
            logic,
            &request,
            contexts,
            CallStage::Validation,
            Stage::Reconcile,
        )
        .await?;
        validate(logic, contexts, plan)?;
    }
    Ok(request)
}

/// Gives a CR the label that protects it. A removable one is given only once, or no one could take it off.
fn protect(resource: &Value, label: DeletionLabel, patch: &mut Value) {
    let own = resource.label(marks::DELETION_PROTECTION);
    let is_new = resource.annotation(marks::PROTECTED).is_none();
    let needs_label = match label {
        DeletionLabel::Removable => is_new && own.is_none(),
        DeletionLabel::Strict => own != Some("true"),
    };
    if needs_label {
        patch.set_label(marks::DELETION_PROTECTION, "true");
    }
    if is_new {
        patch.set_annotation(marks::PROTECTED, "true");
    }
}
