//! Questions about Kubernetes objects. A missing object gives an empty answer, never an error.

use konsort_domain::{Manifest, marks};
use serde_json::{Value, json};

use super::call::{Call, Note, Outcome};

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
            settled(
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
        Note::of(1, |c| annotation(c, "orkestra.orkspace.io/serve-source")),
    ),
    (
        "hasCondition",
        Note::of(2, |c| Ok((condition(c, "status")? == "True").into())),
    ),
    ("conditionReason", Note::of(2, |c| condition(c, "reason"))),
    ("conditionMessage", Note::of(2, |c| condition(c, "message"))),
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
    (
        "allReplicasReady",
        Note::of(1, |c| settled(c, ready(c) == desired(c))),
    ),
    // Orkestra's registry spells it so.
    (
        "AllReplicasReady",
        Note::of(1, |c| settled(c, ready(c) == desired(c))),
    ),
    (
        "replicasReady",
        Note::of(1, |c| settled(c, desired(c) > 0 && ready(c) >= desired(c))),
    ),
    (
        "rolloutComplete",
        Note::of(1, |c| {
            settled(c, count(c, "/status/updatedReplicas") == desired(c))
        }),
    ),
    (
        "jobSucceeded",
        Note::of(1, |c| Ok((count(c, "/status/succeeded") > 0).into())),
    ),
    (
        "jobFailed",
        Note::of(1, |c| Ok((count(c, "/status/failed") > 0).into())),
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
];

fn exists(object: &Value) -> bool {
    object
        .as_object()
        .is_some_and(|map| !map.is_empty() && !map.contains_key("_placeholder"))
}

fn settled(call: &Call, holds: bool) -> Outcome {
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

fn desired(call: &Call) -> i64 {
    call.value(0)["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn ready(call: &Call) -> i64 {
    count(call, "/status/readyReplicas")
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
