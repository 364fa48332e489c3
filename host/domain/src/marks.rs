//! The labels, annotations and finalizers that Konsort stores in a cluster.
//!
//! Every later release reads these, so neither the names nor their values' formats ever change.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Manifest;

/// The field manager of everything that Konsort applies.
pub const FIELD_MANAGER: &str = "konsort";

/// Label on a child: the Katalog that made it. Child watches filter on it.
pub const KATALOG: &str = "konsort.dev/katalog";
/// Label on a child and its pods: the CR's name, as in Orkestra.
pub const ORKESTRA_OWNER: &str = "orkestra-owner";
/// Label on a child, always `"true"`, as in Orkestra.
pub const ORKESTRA_MANAGED: &str = "orkestra.orkspace.io/managed";
/// Label on a child that a sharded host has written: its owner's [`Slot`](crate::Slot).
pub const SLOT: &str = "konsort.dev/slot";
/// Label on a child: the serve target that planned it.
pub const SERVE_TARGET: &str = "orkestra-serve-target";

/// Label on a pod: its CR, told apart from those of other kinds and namespaces.
pub const INSTANCE: &str = "konsort.dev/instance";
/// Label on a pod: its workload.
pub const WORKLOAD: &str = "konsort.dev/workload";
/// Label on a pod that is not a Job's, always `"true"`.
pub const LONG_RUNNING: &str = "konsort.dev/long-running";

/// Annotation on a child: its owner, as [`ObjectId::mark`](crate::ObjectId::mark) writes it.
pub const OWNER: &str = "konsort.dev/owner";
/// Annotation on a child: itself, so that the mark of a copy does not count.
pub const ID: &str = "konsort.dev/id";
/// Annotation on a child: a digest of what was last applied.
pub const APPLIED: &str = "konsort.dev/applied";
/// Annotation on a child that is never pruned: [`RETAINED`], [`ONCE`] or [`DELETION`].
pub const LIFETIME: &str = "konsort.dev/lifetime";
/// A [`LIFETIME`]: the object outlives its CR.
pub const RETAINED: &str = "retained";
/// A [`LIFETIME`]: the object lives as long as its CR.
pub const ONCE: &str = "once";
/// A [`LIFETIME`]: the object was made to clean up after its CR, and goes last.
pub const DELETION: &str = "deletion";
/// Annotation that a person sets to hand an object over.
pub const ADOPT: &str = "konsort.dev/adopt";
/// Annotation on a child that was made by someone else, and so keeps its immutable fields.
pub const ADOPTED: &str = "konsort.dev/adopted";
/// Annotation on a motif plugin's object: the instance that it belongs to.
pub const MOTIF_INSTANCE: &str = "konsort.dev/motif-instance";
/// Annotation on a motif plugin's object: that plugin's name.
pub const MOTIF: &str = "konsort.dev/motif";
/// Annotation on a motif plugin's object: the inputs that it was rendered from, as JSON.
pub const INPUTS: &str = "konsort.dev/inputs";

/// Annotation on a generated Secret: when its values were made.
pub const GENERATED_AT: &str = "orkestra.orkspace.io/generated-at";
/// Annotation on a generated Secret: its `rotateAfter`, for people to read.
pub const ROTATE_AFTER: &str = "orkestra.orkspace.io/rotate-after";
/// Annotation on a rotated Secret, and on the pods that use it: when it last rotated.
pub const ROTATED_AT: &str = konsort_contract::annotations::ROTATED_AT;
/// Annotation on a plugin's Secret: for each key that is a copy, the `<secret>/<key>` that it is of, as JSON.
pub const COPIES: &str = "konsort.dev/copies";
/// Annotation on an Ingress's generated certificate: the hosts that it is for, joined by commas.
pub const HOSTS: &str = "konsort.dev/hosts";
/// Annotation on a workload with `autoscale`: its replicas, a space, and when they last changed.
pub const SCALED: &str = "konsort.dev/scaled";

/// Annotation on the pods of a workload with `restartOn`: a digest of the objects that it names.
pub const RESTART_ON: &str = "konsort.dev/restart-on";
/// Annotation on a Job that counts as run only once it has succeeded: the digest of its spec, or [`ONCE`].
pub const RUN: &str = "konsort.dev/run";

/// Annotation on an `onCreate` child that a revision made before it was accepted: that entry's digest.
pub const CANDIDATE: &str = "konsort.dev/candidate";

/// Annotation on a CR that two Katalogs have fought over: the one that keeps it, as in [`KATALOG`].
pub const HELD_BY: &str = "konsort.dev/held-by";
/// Annotation that a person sets on a CR, to `"true"`, so that nothing of it is written but its status.
pub const PAUSED: &str = "konsort.dev/paused";
/// Annotation that a person sets on a CR, to `"true"`, so that it can be deleted without its clean-up.
pub const ABANDON: &str = "konsort.dev/abandon";
/// Annotation on a CR: the objects that it has patched, as JSON.
pub const PATCHED: &str = "konsort.dev/patched";
/// Annotation that a person sets on a CR: the names of lost claims or Secrets that may be made anew, joined by commas.
pub const RECREATE: &str = "konsort.dev/recreate";
/// In [`CREATED`], what stands before the mark of an object that the CR has had, and that is not from `onCreate`.
pub const SEEN: &str = "seen:";
/// Annotation on a CR: its UID and the objects that are not simply made again for it, as JSON.
pub const CREATED: &str = "konsort.dev/created";
/// Annotations on a CR that choose its serve target; the first that is set wins.
pub const TARGET_SELECTORS: [&str; 2] = [
    "orkestra.orkspace.io/serve-alias",
    "orkestra.orkspace.io/serve-target",
];
/// What the names of the gateway's annotations start with.
pub const SERVE_PREFIX: &str = "orkestra.orkspace.io/serve-";
/// Annotation on a CR from the gateway: the request that made it, as JSON.
pub const SERVE_INTENT: &str = "orkestra.orkspace.io/serve-intent";
/// Annotation on a CR from the gateway: the subject of its OIDC token, or its webhook's name.
pub const SERVE_SOURCE: &str = "orkestra.orkspace.io/serve-source";
/// Label on a CR: while it is `"true"`, the CR cannot be deleted.
pub const DELETION_PROTECTION: &str = "orkestra.io/deletion-protection";
/// Annotation on a CR that has been given [`DELETION_PROTECTION`], so that a person can take that off.
pub const PROTECTED: &str = "konsort.dev/protected";
/// Annotation on a converted CR: for each other version, the fields that converting back would not give, as JSON.
pub const CONVERSION: &str = "konsort.dev/conversion";
/// Label on the Leases of shards and replicas: the operator's name, as [`operator_name`] gives it.
pub const OPERATOR: &str = "konsort.dev/operator";
/// Annotation on the leader's Lease: the number of shards, a space and its holder; or `changing`.
/// On a replica's Lease: the number of shards of which it takes its part.
pub const SHARDS: &str = "konsort.dev/shards";
/// Annotation on a replica's Lease: how its entries are doing, as JSON.
pub const FIGURES: &str = "konsort.dev/figures";
/// Annotation on a replica's Lease: how its CRs are doing under a rollout's candidate, as JSON.
pub const EVIDENCE: &str = "konsort.dev/evidence";
/// Finalizers that Orkestra leaves on a CR, which Konsort releases.
pub const ORKESTRA_FINALIZERS: [&str; 2] = [
    "orkestra.orkspace.io/finalizer",
    "orkestra.orkspace.io/cleanup",
];

/// The finalizer on a CR whose cleanup owner references cannot do. Each Katalog has its own, so that
/// one operator never lets go of a CR for another.
pub fn finalizer(katalog: &str) -> String {
    format!(
        "konsort.dev/{}",
        konsort_contract::label_value(&format!("cleanup-{katalog}"))
    )
}

/// The name of a Katalog's Lease, and the stem of its records' and roles' names.
pub fn operator_name(katalog: &str) -> String {
    konsort_contract::container_name(&format!("konsort-{katalog}"))
}

/// The Secret in which replicas share their webhooks' certificate.
pub fn webhook_secret_name(katalog: &str) -> String {
    format!("{}-webhook", operator_name(katalog))
}

/// The name of an operator's cluster-scoped objects. Hosts that each have a namespace need their own.
pub fn cluster_wide_name(katalog: &str, namespace: Option<&str>) -> String {
    match namespace {
        Some(namespace) => format!("{}.{namespace}", operator_name(katalog)),
        None => operator_name(katalog),
    }
}

/// A key that caches set on an object of which only the outline could be read. It is never stored.
pub const UNREADABLE: &str = "konsort.dev/unreadable";

/// Whether a watched object is whole. One that is not must never be planned from.
pub fn is_readable(object: &Value) -> bool {
    object.get(UNREADABLE).is_none()
}

/// Whether a person has paused this CR.
pub fn is_paused(resource: &Value) -> bool {
    resource.annotation(PAUSED) == Some("true")
}

/// The marks of the objects that were made for this CR. Those copied from another CR do not count.
///
/// A CR that is restored from a backup has a new UID. What is harmless to make twice is then made again if it is
/// missing, but a Job is not run again, and lost data is not replaced.
pub fn created(resource: &Value) -> BTreeSet<String> {
    let Some(record) = resource
        .annotation(CREATED)
        .and_then(|json| json.parse::<Value>().ok())
    else {
        return BTreeSet::new();
    };
    let is_own = |mark: &&str| match record["name"].as_str() {
        _ if record["uid"] == resource.uid() => true,
        Some(name) => name == resource.name() && outlasts_restore(mark),
        // The first release stored no name, so the child's own name must tell.
        None => {
            outlasts_restore(mark)
                && mark
                    .rsplit('/')
                    .next()
                    .is_some_and(|child| child.starts_with(resource.name()))
        }
    };
    record["objects"]
        .items()
        .iter()
        .map(Manifest::text)
        .filter(is_own)
        .map(Into::into)
        .collect()
}

/// The value of [`CREATED`] that lists `objects`.
pub fn created_value(resource: &Value, objects: &BTreeSet<String>) -> String {
    let mut record = json!({"objects": objects, "uid": resource.uid()});
    if objects.iter().any(|mark| outlasts_restore(mark)) {
        record["name"] = resource.name().into();
    }
    record.to_string()
}

fn outlasts_restore(mark: &str) -> bool {
    ["batch/Job/", "/Pod/", "/PersistentVolumeClaim/", SEEN]
        .iter()
        .any(|start| mark.starts_with(start))
}
