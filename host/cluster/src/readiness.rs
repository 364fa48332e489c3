//! Whether a child is ready.

use konsort_domain::Manifest;
use serde_json::Value;

/// What keeps an object from being ready. One that has no notion of readiness always is.
///
/// Of its `spec`, only `replicas` is sure to be there.
pub(crate) fn obstacle(object: &Value) -> Option<String> {
    let status = &object["status"];
    let count = |key: &str| status[key].as_i64().unwrap_or(0);
    let is = |condition: &str| {
        object
            .condition(condition)
            .is_some_and(|found| found["status"] == "True")
    };
    let replicas = |ready: &str, updated: Option<&str>, wanted: i64| {
        let is_behind = status["observedGeneration"]
            .as_i64()
            .is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_i64());
        let is_rolling = is_behind
            || updated.is_some_and(|key| status.get(key).is_some() && count(key) < wanted);
        if count(ready) < wanted {
            Some(format!("has {} of {wanted} replicas ready", count(ready)))
        } else {
            is_rolling.then(|| "is rolling out".into())
        }
    };
    let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
    match (object["apiVersion"].text(), object["kind"].text()) {
        _ if object.is_terminating() => Some("is being deleted".into()),
        ("apps/v1", "Deployment" | "StatefulSet") => {
            replicas("readyReplicas", Some("updatedReplicas"), wanted)
        }
        ("apps/v1", "ReplicaSet") => replicas("readyReplicas", None, wanted),
        ("apps/v1", "DaemonSet") => replicas(
            "numberReady",
            Some("updatedNumberScheduled"),
            count("desiredNumberScheduled"),
        ),
        ("batch/v1", "Job") if is("Failed") => Some("has failed".into()),
        ("batch/v1", "Job") => {
            (!is("Complete") && count("succeeded") == 0).then(|| "has not completed".into())
        }
        ("v1", "Pod") => {
            (!is("Ready") && status["phase"] != "Succeeded").then(|| "is not ready".into())
        }
        ("v1", "PersistentVolumeClaim") => {
            (status["phase"] != "Bound").then(|| "is not bound".into())
        }
        // Until External Secrets has synced it, the Secret that it stands for is missing.
        (_, "ExternalSecret") if object.condition("Ready").is_none() => {
            Some("has not been synced".into())
        }
        (api_version, _)
            if api_version.starts_with("konsort.dev/") && object.condition("Ready").is_none() =>
        {
            Some("has not been reconciled".into())
        }
        _ => {
            let failing = ["Ready", "ChildrenReady"]
                .into_iter()
                .filter_map(|name| object.condition(name))
                .find(|found| found["status"] != "True")?;
            Some(format!(
                "is not ready: {}",
                [&failing["message"], &failing["reason"]]
                    .into_iter()
                    .find_map(Value::as_str)
                    .unwrap_or("no reason given")
            ))
        }
    }
}
