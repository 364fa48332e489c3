//! Whether an object works. The host, template functions and plugins all ask here.
//!
//! The rules are those of kstatus, which Flux and Helm use, and the first that applies decides:
//!
//! 1. An object that is being deleted is not ready.
//! 2. Nor is one whose status describes an earlier generation.
//! 3. `Reconciling` is progress, and `Stalled` is failure.
//! 4. Some built-in kinds have rules of their own.
//! 5. Any other is ready unless its `Ready` or `ChildrenReady` condition says otherwise.

mod pod;
mod status;
#[cfg(test)]
mod tests;
mod workload;

use serde_json::{Value, json};
pub use status::Readiness;
use status::{condition, conditions, explanation, is_true, reason_and_message, text};

use crate::annotations::{CONDITION, IGNORED, READINESS};

/// The keys of `spec` that [`readiness`] reads. Besides them it reads only `apiVersion`, `kind`,
/// `metadata` and `status`.
pub const READINESS_SPEC_KEYS: &[&str] = &["clusterIP", "replicas", "type", "updateStrategy"];

/// Judges an object as the API server gives it. One that has no notion of readiness is ready.
pub fn readiness(object: &Value) -> Readiness {
    if object["metadata"]["annotations"][READINESS] == IGNORED {
        return Readiness::Ready;
    }

    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Readiness::Progressing("being deleted".into());
    }

    if is_status_stale(object) {
        return Readiness::Progressing("its latest spec is not observed yet".into());
    }

    for found in conditions(object) {
        match (text(&found["type"]), text(&found["status"])) {
            ("Reconciling", "True") => return Readiness::Progressing(explanation(found)),
            ("Stalled", "True") => return Readiness::Failed(explanation(found)),
            _ => {}
        }
    }

    match group_and_kind(object) {
        ("apps", "Deployment") => workload::deployment(object),
        ("apps", "StatefulSet") => workload::stateful_set(object),
        ("apps", "DaemonSet") => workload::daemon_set(object),
        ("apps", "ReplicaSet") => workload::replica_set(object),
        ("batch", "Job") => job(object),
        ("", "Pod") => pod::pod(object),
        ("", "PersistentVolumeClaim") => claim(object),
        ("", "Service") => service(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        _ => custom_resource(object),
    }
}

/// Whether an object's status says that it describes another generation than the current one.
pub fn is_status_stale(object: &Value) -> bool {
    let current = object["metadata"]["generation"].as_i64();
    let observed = object["status"]["observedGeneration"].as_i64();

    match (current, observed) {
        (Some(current), Some(observed)) => current != observed,
        _ => false,
    }
}

/// Whether a workload is ready, and every one of its pods runs its current spec.
///
/// That is more than [`readiness`] asks of a partition or of `OnDelete`, which keep old pods on
/// purpose. A kind that is not a DaemonSet or a ReplicaSet is taken to count its pods as a Deployment
/// does. A status that was written for a test may leave out the counts that follow from the others.
pub fn is_rolled_out(workload: &Value) -> bool {
    let spec = &workload["spec"];
    let mut status = workload["status"].as_object().cloned().unwrap_or_default();

    // Neither guess can be wrong of a real server, which leaves a count out only when it is 0.
    if let Some(updated) = status.get("updatedReplicas").cloned() {
        status.entry("replicas").or_insert(updated);
    }

    let is_available_once_ready = spec["minReadySeconds"].as_i64().unwrap_or(0) == 0;
    if is_available_once_ready && let Some(ready) = status.get("readyReplicas").cloned() {
        status.entry("availableReplicas").or_insert(ready);
    }

    let kind = match group_and_kind(workload) {
        ("apps", kind @ ("DaemonSet" | "ReplicaSet")) => kind,
        _ => "Deployment",
    };
    let without_strategy = json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {
            "generation": workload["metadata"]["generation"],
            "deletionTimestamp": workload["metadata"]["deletionTimestamp"],
        },
        "spec": {"replicas": spec["replicas"]},
        "status": status,
    });

    readiness(&without_strategy).is_ready()
}

fn group_and_kind(object: &Value) -> (&str, &str) {
    let kind = text(&object["kind"]);
    match text(&object["apiVersion"]).split_once('/') {
        Some((group, _)) => (group, kind),
        None => ("", kind),
    }
}

/// kstatus passes a Job once it has started. Like Flux, this waits for its end.
fn job(job: &Value) -> Readiness {
    if let Some(failed) = condition(job, "Failed")
        && failed["status"] == "True"
    {
        return Readiness::Failed(reason_and_message(failed));
    }

    if is_true(job, "Complete") {
        Readiness::Ready
    } else if is_true(job, "Suspended") {
        Readiness::Progressing("suspended".into())
    } else {
        Readiness::Progressing("not complete yet".into())
    }
}

fn claim(claim: &Value) -> Readiness {
    match text(&claim["status"]["phase"]) {
        "Bound" => Readiness::Ready,
        "Lost" => Readiness::Failed("its volume is lost".into()),
        _ => Readiness::Progressing("not bound yet".into()),
    }
}

/// An outside address is not awaited, since many clusters never give one.
fn service(service: &Value) -> Readiness {
    let spec = &service["spec"];
    if spec["type"] == "LoadBalancer" && text(&spec["clusterIP"]).is_empty() {
        return Readiness::Progressing("no cluster IP yet".into());
    }

    Readiness::Ready
}

fn definition(crd: &Value) -> Readiness {
    if let Some(names) = condition(crd, "NamesAccepted")
        && names["status"] == "False"
    {
        return Readiness::Failed(reason_and_message(names));
    }

    match condition(crd, "Established") {
        Some(found) if found["status"] == "True" => Readiness::Ready,
        Some(found) if found["status"] == "False" && found["reason"] != "Installing" => {
            Readiness::Failed(reason_and_message(found))
        }
        _ => Readiness::Progressing("not established yet".into()),
    }
}

fn custom_resource(object: &Value) -> Readiness {
    // These kinds are sure to get a `Ready` condition, so its absence means that nothing has run yet.
    if condition(object, "Ready").is_none() {
        match group_and_kind(object) {
            (_, "ExternalSecret") => return Readiness::Progressing("not synced yet".into()),
            ("konsort.dev", _) => return Readiness::Progressing("not reconciled yet".into()),
            _ if object["metadata"]["annotations"][READINESS] == CONDITION => {
                return Readiness::Progressing("not reconciled yet".into());
            }
            _ => {}
        }
    }

    // The cause is the condition's own message, so that it passes unchanged from owner to owner.
    for name in ["Ready", "ChildrenReady"] {
        if let Some(found) = condition(object, name)
            && found["status"] != "True"
        {
            return Readiness::Progressing(explanation(found));
        }
    }

    Readiness::Ready
}
