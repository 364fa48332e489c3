//! Answers an AdmissionReview, with the rule code that reconciles use.

use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use konsort_domain::{Failure, FailureClass, Manifest, Request, marks};
use konsort_katalog::model::{Entry, Logic};
use konsort_revision::Revision;
use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview, Operation},
};
use serde_json::{Value, json};

use crate::hook::Hook;

/// The API server's question, or the answer to it.
pub type Review = AdmissionReview<DynamicObject>;

/// Answers by the rules of `revision`. `request_for` gives a CR the world that those rules may read.
///
/// A failure that may pass is an error, so that the webhook's failure policy decides.
pub async fn review(
    hook: Hook,
    review: Review,
    revision: &Revision,
    request_for: impl FnOnce(&Entry, Value) -> Request,
) -> Result<Review, Failure> {
    let admission: AdmissionRequest<DynamicObject> = match review.try_into() {
        Ok(admission) => admission,
        Err(error) => return Ok(AdmissionResponse::invalid(error).into_review()),
    };
    let allowed = AdmissionResponse::from(&admission);

    let resource = json!(admission.object);
    let Some(program) = revision.program_for(&resource) else {
        return Ok(allowed.into_review());
    };
    let entry = &program.entry;
    let logic = entry
        .target_of(&resource)
        .map_or(&entry.logic, |(_, target)| &target.logic);
    let is_barred = resource
        .namespace()
        .is_some_and(|namespace| logic.namespaces.bars(namespace));
    if is_barred || resource.is_terminating() || only_records_children(&admission) {
        return Ok(allowed.into_review());
    }

    let request = request_for(entry, resource);
    let response = match hook {
        Hook::Mutate => mutate(logic, &request, allowed.clone()).await,
        Hook::Validate => validate(logic, &request, allowed.clone()).await,
    };
    match response {
        Ok(response) => Ok(response.into_review()),
        Err(failure) if failure.class == FailureClass::Transient => Err(failure),
        Err(failure) => Ok(deny(allowed, failure.message).into_review()),
    }
}

async fn mutate(
    logic: &Logic,
    request: &Request,
    mut response: AdmissionResponse,
) -> Result<AdmissionResponse, Failure> {
    let (mutated, failures) = konsort_generic::mutated(logic, request).await?;
    response.warnings = Some(as_warnings(&failures));
    response
        .with_patch(patch(&request.resource, &mutated))
        .map_err(Failure::permanent)
}

async fn validate(
    logic: &Logic,
    request: &Request,
    mut response: AdmissionResponse,
) -> Result<AdmissionResponse, Failure> {
    let found = konsort_generic::violations(logic, request).await?;
    response.warnings = Some(as_warnings(&found.warnings));
    if found.denials.is_empty() {
        Ok(response)
    } else {
        Ok(deny(response, found.denials.join("; ")))
    }
}

fn deny(response: AdmissionResponse, message: String) -> AdmissionResponse {
    let mut denial = response.deny(message);
    denial.result.code = 400;
    denial
}

/// The JSON patch from one CR to the other. Rules only set values, so each part that differs is set whole.
fn patch(before: &Value, after: &Value) -> json_patch::Patch {
    let keys = after.as_object().into_iter().flat_map(|parts| parts.keys());
    let mut paths: Vec<_> = keys
        .filter(|&key| key != "metadata")
        .map(|key| vec![key.as_str()])
        .collect();
    paths.extend([vec!["metadata", "labels"], vec!["metadata", "annotations"]]);

    let changed = paths
        .into_iter()
        .filter(|path| before.at(path) != after.at(path));
    let add = |path: Vec<&str>| {
        PatchOperation::Add(AddOperation {
            value: after.at(&path).clone(),
            path: PointerBuf::from_tokens(path),
        })
    };
    json_patch::Patch(changed.map(add).collect())
}

/// A warning travels in a header, and the API server drops one that has a line break.
fn as_warnings(messages: &[String]) -> Vec<String> {
    messages
        .iter()
        .map(|message| message.trim().replace(char::is_control, " "))
        .collect()
}

/// Whether an update only records what the host has made. Refusing that would have it made again.
fn only_records_children(admission: &AdmissionRequest<DynamicObject>) -> bool {
    let without_record = |object: &Option<DynamicObject>| {
        let mut object = object.clone()?;
        object.metadata.managed_fields = None;
        object
            .metadata
            .annotations
            .get_or_insert_default()
            .remove(marks::CREATED);
        Some(object)
    };
    admission.operation == Operation::Update
        && without_record(&admission.object) == without_record(&admission.old_object)
}
