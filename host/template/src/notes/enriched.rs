//! Questions about what `enrich` adds to a child. Without it, each gives an empty answer.

use konsort_domain::Manifest;
use serde_json::Value;

use super::call::{Call, Note, Outcome};

/// A pod that has restarted more often than this counts as crashing.
const TOLERATED_RESTARTS: u64 = 2;

pub(super) const NOTES: &[(&str, Note)] = &[
    ("podCount", Note::of(1, |c| Ok(pods(c).len().into()))),
    ("readyPodCount", Note::of(1, ready_pod_count)),
    ("podNames", Note::of(1, |c| joined(pods(c), "name"))),
    ("podIPs", Note::of(1, |c| joined(pods(c), "ip"))),
    ("podPhases", Note::of(1, |c| joined(pods(c), "phase"))),
    ("podNodes", Note::of(1, |c| joined(pods(c), "node"))),
    (
        "podMaxRestarts",
        Note::of(1, |c| Ok(max_restarts(c).into())),
    ),
    (
        "hasCrashingPod",
        Note::of(1, |c| Ok((max_restarts(c) > TOLERATED_RESTARTS).into())),
    ),
    (
        "podCrashLoopDetected",
        Note::of(1, |c| Ok(reasons(c).contains(&"CrashLoopBackOff").into())),
    ),
    (
        "podContainerReasons",
        Note::of(1, |c| Ok(reasons(c).join(", ").into())),
    ),
    ("podByOrdinal", Note::of(2, pod_by_ordinal)),
    (
        "hasWarnings",
        Note::of(1, |c| Ok((!warnings(c).is_empty()).into())),
    ),
    (
        "warningCount",
        Note::of(1, |c| Ok(warnings(c).len().into())),
    ),
    (
        "firstWarning",
        Note::of(1, |c| joined(warnings(c).first(), "message")),
    ),
    (
        "firstWarningReason",
        Note::of(1, |c| joined(warnings(c).first(), "reason")),
    ),
    (
        "warningMessages",
        Note::of(1, |c| joined(warnings(c), "message")),
    ),
    (
        "warningReasons",
        Note::of(1, |c| joined(warnings(c), "reason")),
    ),
    (
        "replicaSetOwnerName",
        Note::of(1, |c| joined(c.value(0).get("_owner"), "name")),
    ),
    (
        "replicaSetOwnerKind",
        Note::of(1, |c| joined(c.value(0).get("_owner"), "kind")),
    ),
    (
        "deploymentReplicaSetCount",
        Note::of(1, |c| Ok(replica_sets(c).len().into())),
    ),
    (
        "deploymentReplicaSets",
        Note::of(1, |c| joined(replica_sets(c), "name")),
    ),
    ("oldDeploymentReplicaSets", Note::of(1, old_replica_sets)),
];

fn pods<'a>(call: &'a Call) -> &'a [Value] {
    call.value(0)["_pods"].items()
}

fn warnings<'a>(call: &'a Call) -> &'a [Value] {
    call.value(0)["_warnings"].items()
}

fn replica_sets<'a>(call: &'a Call) -> &'a [Value] {
    call.value(0)["_replicaSets"].items()
}

fn joined<'a>(items: impl IntoIterator<Item = &'a Value>, key: &str) -> Outcome {
    let texts = items.into_iter().map(|item| item[key].text());
    let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
    Ok(texts.join(", ").into())
}

fn ready_pod_count(call: &Call) -> Outcome {
    Ok(pods(call)
        .iter()
        .filter(|pod| pod["ready"] == true)
        .count()
        .into())
}

fn max_restarts(call: &Call) -> u64 {
    let counts = pods(call)
        .iter()
        .filter_map(|pod| pod["restartCount"].as_u64());
    counts.max().unwrap_or(0)
}

fn reasons<'a>(call: &'a Call) -> Vec<&'a str> {
    let containers = pods(call).iter().flat_map(|pod| pod["containers"].items());
    let mut reasons: Vec<_> = containers
        .map(|container| container["reason"].text())
        .collect();
    reasons.retain(|reason| !reason.is_empty());
    reasons.sort_unstable();
    reasons.dedup();
    reasons
}

fn pod_by_ordinal(call: &Call) -> Outcome {
    let ordinal = call.count(1)?;
    let found = pods(call).iter().find(|pod| pod["ordinal"] == ordinal);
    Ok(found.cloned().unwrap_or_default())
}

fn old_replica_sets(call: &Call) -> Outcome {
    joined(
        replica_sets(call)
            .iter()
            .filter(|set| set["current"] != true),
        "name",
    )
}
