//! Answers an AdmissionReview, with the rule code that reconciles use.

use base64::{Engine, prelude::BASE64_STANDARD};
use konsort_domain::{Failure, Manifest, Mode, marks};
use serde_json::{Value, json};

use super::Hook;
use crate::{Operator, reader::LiveReader};

/// The JSON patch from one CR to the other. Rules only set values.
fn patch(before: &Value, after: &Value) -> Vec<Value> {
    let top = after
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key)
        .filter(|&key| key != "metadata");
    let paths = top.map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
    let paths = paths.chain(["/metadata/labels", "/metadata/annotations"].map(String::from));
    let changed = paths.filter(|path| before.pointer(path) != after.pointer(path));
    changed
        .map(|path| json!({"op": "add", "value": after.pointer(&path), "path": path}))
        .collect()
}

/// A warning travels in a header, and the API server drops one that has a line break.
fn as_warnings(messages: &[String]) -> Value {
    messages
        .iter()
        .map(|message| message.trim().replace(char::is_control, " "))
        .collect()
}

/// Whether an update only records what the host has made. Refusing that would have it made again.
fn is_own_record(request: &Value) -> bool {
    let rest = |object: &Value| {
        let mut object = object.clone();
        object.map_at(&["metadata"]).remove("managedFields");
        object
            .map_at(&["metadata", "annotations"])
            .remove(marks::CREATED);
        object
    };
    request["operation"] == "UPDATE" && rest(&request["object"]) == rest(&request["oldObject"])
}

impl Operator {
    /// The answer to an AdmissionReview.
    pub async fn admit(&self, hook: Hook, review: &Value) -> Result<Value, Failure> {
        let mut response = self.respond(hook, &review["request"]).await?;
        response["uid"] = review["request"]["uid"].clone();
        Ok(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    }

    /// A failure that may pass is an error, so that the failure policy decides.
    async fn respond(&self, hook: Hook, request: &Value) -> Result<Value, Failure> {
        let (revision, resource) = (self.revision(), &request["object"]);
        let allowed = Ok(json!({"allowed": true}));
        let Some(program) = revision.program_for(resource) else {
            return allowed;
        };
        let entry = &program.entry;
        let logic = entry
            .target_of(resource)
            .map_or(&entry.logic, |(_, target)| &target.logic);
        if resource.is_terminating()
            || resource
                .namespace()
                .is_some_and(|namespace| logic.namespaces.bars(namespace))
            || is_own_record(request)
        {
            return allowed;
        }

        let served = self
            .runner_for(&entry.kind)
            .and_then(|runner| Some(runner.view.read().as_ref()?.definition.schema.clone()));
        let schema = served.unwrap_or_else(|| entry.schema.clone());
        let (request, _) = LiveReader::request(
            &self.host.cluster,
            &self.host.kordinator,
            resource.clone(),
            schema,
            Mode::Shadow,
        );
        let denied = |message: String| json!({"allowed": false, "status": {"code": 400, "message": message}});
        let answer = match hook {
            Hook::Mutate => {
                konsort_generic::mutated(logic, &request)
                    .await
                    .map(|(mutated, failures)| {
                        let patch =
                            BASE64_STANDARD.encode(json!(patch(resource, &mutated)).to_string());
                        json!({
                            "allowed": true,
                            "patchType": "JSONPatch",
                            "patch": patch,
                            "warnings": as_warnings(&failures),
                        })
                    })
            }
            Hook::Validate => konsort_generic::violations(logic, &request)
                .await
                .map(|found| {
                    let mut response = if found.denials.is_empty() {
                        json!({"allowed": true})
                    } else {
                        denied(found.denials.join("; "))
                    };
                    response["warnings"] = as_warnings(&found.warnings);
                    response
                }),
        };
        answer.or_else(|failure| match failure.class {
            konsort_domain::FailureClass::Transient => Err(failure),
            _ => Ok(denied(failure.message)),
        })
    }
}
