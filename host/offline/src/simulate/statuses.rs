//! The status that a controller would give an object that works, or one that has failed.

use konsort_domain::Manifest;
use serde_json::{Value, json};

pub(super) fn ready(object: &Value) -> Value {
    let replicas = object["spec"]["replicas"].as_u64().unwrap_or(1);
    let holding = |kind: &str| json!([{"type": kind, "status": "True"}]);
    let status = match builtin_kind(object) {
        "Deployment" | "StatefulSet" | "ReplicaSet" => json!({
            "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
        }),
        "DaemonSet" => json!({
            "desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberReady": 1, "numberAvailable": 1,
        }),
        "Job" => {
            json!({"succeeded": object["spec"]["completions"].as_u64().unwrap_or(1), "conditions": holding("Complete")})
        }
        "Pod" => json!({"phase": "Running", "conditions": holding("Ready")}),
        "PersistentVolumeClaim" => json!({"phase": "Bound"}),
        "CustomResourceDefinition" => json!({"conditions": holding("Established")}),
        _ => json!({"conditions": holding("Ready")}),
    };
    observed(status, object)
}

pub(super) fn failed(object: &Value) -> Value {
    let condition = |kind: &str, status: &str, reason: &str| json!({"type": kind, "status": status, "reason": reason});
    let status = match builtin_kind(object) {
        "Deployment" => {
            json!({"conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded")]})
        }
        "Job" => {
            json!({"failed": 1, "conditions": [condition("Failed", "True", "BackoffLimitExceeded")]})
        }
        "Pod" => json!({"phase": "Failed"}),
        "PersistentVolumeClaim" => json!({"phase": "Lost"}),
        _ => {
            json!({"conditions": [condition("Ready", "False", "Failed"), condition("Stalled", "True", "Failed")]})
        }
    };
    observed(status, object)
}

/// An object's kind, or nothing if that is a custom one.
fn builtin_kind(object: &Value) -> &str {
    object.kind().builtin().map_or("", |builtin| builtin.kind)
}

fn observed(mut status: Value, object: &Value) -> Value {
    status["observedGeneration"] = object["metadata"]["generation"].clone();
    status
}
