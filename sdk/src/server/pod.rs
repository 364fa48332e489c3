//! A pod that passes the `restricted` Pod Security level.

use serde_json::{Value, json};

use crate::objects::Container;

/// The spec of a pod that runs `steps` in order, and then `main`. With no `uid`, the cluster assigns one.
pub(super) fn locked_down(uid: Option<u32>, steps: Vec<Container>, main: Container) -> Value {
    let security = json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    let mut volumes = Vec::new();
    let mut fields = |container: Container| {
        container
            .set("securityContext", security.clone())
            .into_fields(&mut volumes)
    };
    let main = fields(main);
    let steps: Vec<_> = steps.into_iter().map(fields).collect();

    let mut pod = json!({
        "containers": [main],
        "automountServiceAccountToken": false,
        // A Service called `nats` or `postgres` would otherwise set variables that the server reads.
        "enableServiceLinks": false,
        "securityContext": {
            "runAsNonRoot": true,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    if let Some(uid) = uid {
        for field in ["runAsUser", "runAsGroup", "fsGroup"] {
            pod["securityContext"][field] = uid.into();
        }
    }
    for (field, items) in [("initContainers", steps), ("volumes", volumes)] {
        if !items.is_empty() {
            pod[field] = items.into();
        }
    }
    pod
}

/// A probe's action with its timing.
pub(super) fn probe(action: &Value, period: u32, failures: u32) -> Value {
    let mut probe = action.clone();
    if let Value::Object(fields) = &mut probe {
        fields.insert("periodSeconds".into(), period.into());
        fields.insert("timeoutSeconds".into(), 5.into());
        fields.insert("failureThreshold".into(), failures.into());
    }
    probe
}
