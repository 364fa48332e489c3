//! Answers an AdmissionReview, with the rule code that reconciles use.

use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use k8s_openapi::ByteString;
use konsort_domain::{Failure, FailureClass, Manifest, Request, marks};
use konsort_katalog::model::{Entry, Logic};
use konsort_revision::Revision;
use kube::core::{
    DynamicObject, GroupVersionKind, GroupVersionResource, TypeMeta,
    admission::{AdmissionRequest, AdmissionResponse, META_API_VERSION_V1, META_KIND, Operation},
};
use serde_json::{Value, json};

use crate::hook::Hook;

/// Answers by the rules of `revision`. `request_for` gives a CR the world that those rules may read.
///
/// A failure that may pass is an error, so that the webhook's failure policy decides.
pub async fn review(
    hook: Hook,
    review: &Value,
    revision: &Revision,
    request_for: impl AsyncFnOnce(&Entry, Value) -> Request,
) -> Result<Value, Failure> {
    let response = match parse(review) {
        Ok(admission) => respond(hook, admission, revision, request_for).await?,
        Err(error) => AdmissionResponse::invalid(error),
    };

    // kube writes the patch as a list of numbers, and the API documents it as base64.
    let patch = response.patch.clone().map(ByteString);
    let mut answer = json!(response.into_review());
    if let Some(patch) = patch {
        answer["response"]["patch"] = json!(patch);
    }
    Ok(answer)
}

/// A review that someone sends by hand may leave out all that the rules do not read.
pub(crate) fn parse(review: &Value) -> serde_json::Result<AdmissionRequest<DynamicObject>> {
    let mut request = json!({
        "uid": "",
        "kind": GroupVersionKind::gvk("", "", ""),
        "resource": GroupVersionResource::gvr("", "", ""),
        "operation": Operation::Create,
        "userInfo": {},
    });
    if let Some(given) = review["request"].as_object() {
        request.map_at(&[]).extend(given.clone());
    }

    let mut admission: AdmissionRequest<_> = serde_json::from_value(request)?;
    admission.types = TypeMeta {
        api_version: META_API_VERSION_V1.into(),
        kind: META_KIND.into(),
    };
    Ok(admission)
}

async fn respond(
    hook: Hook,
    admission: AdmissionRequest<DynamicObject>,
    revision: &Revision,
    request_for: impl AsyncFnOnce(&Entry, Value) -> Request,
) -> Result<AdmissionResponse, Failure> {
    let allowed = AdmissionResponse::from(&admission);

    let resource = json!(admission.object);
    let Some(program) = revision.program_for(&resource) else {
        return Ok(allowed);
    };
    let entry = &program.entry;
    let logic = entry.logic_of(&resource);
    let is_barred = resource
        .namespace()
        .is_some_and(|namespace| logic.namespaces.bars(namespace));
    if is_barred || resource.is_terminating() || only_records_children(&admission) {
        return Ok(allowed);
    }

    let request = request_for(entry, resource).await;
    let response = match hook {
        Hook::Mutate => mutate(logic, &request, allowed.clone()).await,
        Hook::Validate => validate(logic, &request, allowed.clone()).await,
    };
    match response {
        Ok(response) => Ok(response),
        Err(failure) if failure.class == FailureClass::Transient => Err(failure),
        // The rules need a call that only a reconcile may make, and will run there.
        Err(failure) if failure.class == FailureClass::Gated => Ok(allowed),
        Err(failure) => Ok(deny(allowed, failure.message)),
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
