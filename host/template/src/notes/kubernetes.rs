//! Questions about Kubernetes objects. A missing object gives an empty answer, never an error.

use konsort_contract::{Readiness, is_rolled_out, is_status_stale, readiness};
use konsort_domain::{Manifest, marks};
use serde_json::{Value, json};

use super::call::{Call, Note, Outcome};
use crate::format::print::to_text;

/// On a child whose item has `readyWhen`: whether that holds.
const READY_WHEN_KEY: &str = "_ready";

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "resourceExists",
        Note::of(1, |c| Ok(exists(c.value(0)).into())),
    ),
    ("name", Note::of(1, |c| text(c, "/metadata/name"))),
    ("namespace", Note::of(1, |c| text(c, "/metadata/namespace"))),
    ("meta", Note::of(1, |c| map(c, "/metadata"))),
    ("labels", Note::of(1, |c| map(c, "/metadata/labels"))),
    (
        "annotations",
        Note::of(1, |c| map(c, "/metadata/annotations")),
    ),
    ("spec", Note::of(1, |c| map(c, "/spec"))),
    ("status", Note::of(1, |c| map(c, "/status"))),
    ("phase", Note::of(1, |c| text(c, "/status/phase"))),
    (
        "generation",
        Note::of(1, |c| Ok(count(c, "/metadata/generation").into())),
    ),
    (
        "observedGeneration",
        Note::of(1, |c| Ok(count(c, "/status/observedGeneration").into())),
    ),
    (
        "ownerKind",
        Note::of(1, |c| text(c, "/metadata/ownerReferences/0/kind")),
    ),
    (
        "ownerName",
        Note::of(1, |c| text(c, "/metadata/ownerReferences/0/name")),
    ),
    (
        "isSynced",
        Note::of(1, |c| {
            if_exists(
                c,
                count(c, "/metadata/generation") == count(c, "/status/observedGeneration"),
            )
        }),
    ),
    (
        "isTerminating",
        Note::of(1, |c| Ok(c.value(0).is_terminating().into())),
    ),
    (
        "getLabel",
        Note::of(2, |c| {
            Ok(c.value(0).label(&c.text(1)?).unwrap_or_default().into())
        }),
    ),
    ("getAnnotation", Note::of(2, |c| annotation(c, &c.text(1)?))),
    (
        "getServeAlias",
        Note::of(1, |c| annotation(c, marks::TARGET_SELECTORS[0])),
    ),
    (
        "getServeTarget",
        Note::of(1, |c| annotation(c, marks::TARGET_SELECTORS[1])),
    ),
    (
        "getServeSource",
        Note::of(1, |c| annotation(c, marks::SERVE_SOURCE)),
    ),
    (
        "hasCondition",
        Note::of(2, |c| Ok((condition(c, "status")? == "True").into())),
    ),
    ("conditionReason", Note::of(2, |c| condition(c, "reason"))),
    ("conditionMessage", Note::of(2, |c| condition(c, "message"))),
    ("isReady", Note::of(1, is_ready)),
    ("isFailed", Note::of(1, is_failed)),
    ("notReadyReason", Note::of(1, not_ready_reason)),
    ("desiredReplicas", Note::of(1, |c| Ok(desired(c).into()))),
    ("readyReplicas", Note::of(1, |c| Ok(ready(c).into()))),
    (
        "availableReplicas",
        Note::of(1, |c| Ok(count(c, "/status/availableReplicas").into())),
    ),
    (
        "updatedReplicas",
        Note::of(1, |c| Ok(count(c, "/status/updatedReplicas").into())),
    ),
    ("allReplicasReady", Note::of(1, all_replicas_ready)),
    // Orkestra's registry spells it so.
    ("AllReplicasReady", Note::of(1, all_replicas_ready)),
    // This stays true through a rolling update, so that what it gates is not pruned at each edit.
    (
        "replicasReady",
        Note::of(1, |c| {
            if_exists(c, desired(c) > 0 && ready(c) >= desired(c))
        }),
    ),
    (
        "rolloutComplete",
        Note::of(1, |c| if_exists(c, is_rolled_out(c.value(0)))),
    ),
    (
        "jobSucceeded",
        Note::of(1, |c| Ok(job_succeeded(c.value(0)).into())),
    ),
    (
        "jobFailed",
        Note::of(1, |c| Ok(job_failed(c.value(0)).into())),
    ),
    (
        "jobActive",
        Note::of(1, |c| Ok((count(c, "/status/active") > 0).into())),
    ),
    (
        "serviceClusterIP",
        Note::of(1, |c| text(c, "/spec/clusterIP")),
    ),
    (
        "serviceLoadBalancerIP",
        Note::of(1, |c| text(c, "/status/loadBalancer/ingress/0/ip")),
    ),
    (
        "serviceLoadBalancerHost",
        Note::of(1, |c| text(c, "/status/loadBalancer/ingress/0/hostname")),
    ),
    ("serviceNodePort", Note::of(2, node_port)),
    ("endpointsReady", Note::of(1, endpoints_ready)),
    (
        "cronJobLastScheduleTime",
        Note::of(1, |c| text(c, "/status/lastScheduleTime")),
    ),
    // Kubernetes has no such field, so this is empty for its own CronJobs, as in Orkestra.
    (
        "cronJobNextScheduleTime",
        Note::of(1, |c| text(c, "/status/nextScheduleTime")),
    ),
    ("resourceCPU", Note::of(1, |c| request(c, "cpu"))),
    ("resourceMemory", Note::of(1, |c| request(c, "memory"))),
];

fn exists(object: &Value) -> bool {
    object
        .as_object()
        .is_some_and(|map| !map.is_empty() && !map.contains_key("_placeholder"))
}

fn if_exists(call: &Call, holds: bool) -> Outcome {
    Ok((holds && exists(call.value(0))).into())
}

fn text(call: &Call, pointer: &str) -> Outcome {
    let found = call.value(0).pointer(pointer);
    Ok(found.map_or("", Manifest::text).into())
}

fn map(call: &Call, pointer: &str) -> Outcome {
    match call.value(0).pointer(pointer) {
        Some(map @ Value::Object(_)) => Ok(map.clone()),
        _ => Ok(json!({})),
    }
}

fn count(call: &Call, pointer: &str) -> i64 {
    call.value(0)
        .pointer(pointer)
        .and_then(Value::as_i64)
        .unwrap_or_default()
}

fn request(call: &Call, resource: &str) -> Outcome {
    let amount = &call.value(0)["spec"]["resources"]["requests"][resource];
    Ok(to_text(amount).into())
}

fn desired(call: &Call) -> i64 {
    call.value(0)["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn ready(call: &Call) -> i64 {
    count(call, "/status/readyReplicas")
}

fn all_replicas_ready(call: &Call) -> Outcome {
    let is_current = !is_status_stale(call.value(0));
    if_exists(call, is_current && ready(call) == desired(call))
}

fn annotation(call: &Call, key: &str) -> Outcome {
    Ok(call.value(0).annotation(key).unwrap_or_default().into())
}

fn condition(call: &Call, field: &str) -> Outcome {
    let found = call.value(0).condition(&call.text(1)?);
    Ok(found.map_or("", |found| found[field].text()).into())
}

fn node_port(call: &Call) -> Outcome {
    let name = call.text(1)?;
    let ports = call.value(0)["spec"]["ports"].items();
    let port = ports.iter().find(|port| port["name"].text() == name);
    let number = port.and_then(|port| port["nodePort"].as_i64());

    Ok(number.unwrap_or_default().into())
}

/// An endpoint that does not say whether it is ready counts as ready.
fn endpoints_ready(call: &Call) -> Outcome {
    let endpoints = call.value(0)["endpoints"].items();
    let is_ready = |endpoint: &Value| endpoint["conditions"]["ready"] != false;
    Ok(endpoints.iter().any(is_ready).into())
}

/// An object's readiness, with its item's `readyWhen` in place of the rules where it has one.
fn judge(object: &Value) -> Readiness {
    if !exists(object) {
        return Readiness::Progressing("not created yet".into());
    }

    match (object[READY_WHEN_KEY].as_bool(), readiness(object)) {
        (Some(true), _) => Readiness::Ready,
        (Some(false), Readiness::Ready | Readiness::Progressing(_)) => {
            Readiness::Progressing("readyWhen does not hold".into())
        }
        (_, by_the_rules) => by_the_rules,
    }
}

fn is_ready(call: &Call) -> Outcome {
    Ok(judge(call.value(0)).is_ready().into())
}

fn is_failed(call: &Call) -> Outcome {
    Ok(matches!(judge(call.value(0)), Readiness::Failed(_)).into())
}

fn not_ready_reason(call: &Call) -> Outcome {
    Ok(judge(call.value(0)).cause().unwrap_or_default().into())
}

/// A Job's conditions decide. Where they do not yet, or a simulation gives only counts, a Job with
/// no pod running is judged as its controller will judge it.
fn job_outcome(job: &Value) -> Readiness {
    let as_job = json!({"apiVersion": "batch/v1", "kind": "Job", "status": job["status"]});
    let by_conditions = readiness(&as_job);

    let count = |key: &str| job["status"][key].as_i64().unwrap_or(0);
    if !matches!(by_conditions, Readiness::Progressing(_)) || count("active") > 0 {
        return by_conditions;
    }

    // A server always fills `backoffLimit` in, so only a simulated Job lacks it.
    let retries = job["spec"]["backoffLimit"].as_i64().unwrap_or(0);
    let completions = job["spec"]["completions"].as_i64().unwrap_or(1);

    if count("succeeded") >= completions.max(1) {
        Readiness::Ready
    } else if count("failed") > retries {
        Readiness::Failed("no retry is left".into())
    } else {
        by_conditions
    }
}

fn job_succeeded(job: &Value) -> bool {
    job_outcome(job).is_ready()
}

fn job_failed(job: &Value) -> bool {
    matches!(job_outcome(job), Readiness::Failed(_))
}
