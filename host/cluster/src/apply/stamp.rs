//! Turns a planned object into what is sent: marked, owned, and with its digest.

use konsort_contract::label_value;
use konsort_domain::{Failure, Manifest, ObjectId, Plan, Planned, Policy, marks};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Applier;
use crate::record::{Lifetime, Record};

/// The only metadata that a plan sets. The rest is the server's, or ours.
const PLANNED_METADATA: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];

/// What the server refuses to change, for each kind. An adopted object keeps its own.
const IMMUTABLE: &[(&str, &[&str])] = &[
    ("Deployment", &["/spec/selector"]),
    ("ReplicaSet", &["/spec/selector"]),
    ("DaemonSet", &["/spec/selector"]),
    (
        "StatefulSet",
        &[
            "/spec/selector",
            "/spec/serviceName",
            "/spec/volumeClaimTemplates",
            "/spec/podManagementPolicy",
        ],
    ),
    ("Service", &["/spec/clusterIP"]),
    ("Secret", &["/type"]),
    ("RoleBinding", &["/roleRef"]),
    ("ClusterRoleBinding", &["/roleRef"]),
    (
        "PersistentVolumeClaim",
        &[
            "/spec/accessModes",
            "/spec/storageClassName",
            "/spec/volumeMode",
            "/spec/volumeName",
        ],
    ),
];

impl Applier<'_> {
    pub(super) fn lifetime(&self, planned: &Planned, live: Option<&Record>) -> Lifetime {
        match (planned.policy, live) {
            _ if planned.retain => Lifetime::Retained,
            _ if planned.pinned => Lifetime::Once,
            (Policy::Keep, Some(live)) => live.lifetime,
            (_, Some(live)) if self.owner.is_terminating() => live.lifetime,
            _ if self.owner.is_terminating() => Lifetime::Deletion,
            (Policy::CreateOnce, _) => Lifetime::Once,
            _ => Lifetime::Plan,
        }
    }

    pub(super) fn owner_reference(&self, id: &ObjectId, lifetime: Lifetime) -> Option<Value> {
        // A foreground deletion would collect a cleanup Job as soon as it was made.
        let is_foreground = || self.owner.has_finalizer("foregroundDeletion");
        let is_owned = self.can_own(id)
            && lifetime != Lifetime::Retained
            && !(lifetime == Lifetime::Deletion && is_foreground());
        is_owned.then(|| {
            json!({
                "apiVersion": self.owner["apiVersion"], "kind": self.owner["kind"], "name": self.owner_id.name,
                "uid": self.owner.uid(), "controller": true, "blockOwnerDeletion": true,
            })
        })
    }

    /// Sets the labels and annotations that make an object this CR's child.
    pub(super) fn mark(&self, object: &mut Value, id: &ObjectId, lifetime: Lifetime) {
        object.set_label(marks::KATALOG, self.cluster.0.katalog.as_str());
        object.set_label(marks::ORKESTRA_MANAGED, "true");
        object.set_label(marks::ORKESTRA_OWNER, label_value(&self.owner_id.name));
        object.set_annotation(marks::OWNER, self.owner_mark.as_str());
        object.set_annotation(marks::ID, id.mark());
        lifetime
            .mark()
            .inspect(|&mark| object.set_annotation(marks::LIFETIME, mark));
    }

    /// The object to apply, still without its digest.
    pub(super) async fn desired(
        &self,
        planned: &Planned,
        plan: &Plan,
        id: &ObjectId,
        live: Option<&Record>,
    ) -> Result<Value, Failure> {
        let mut object = planned.object.clone();
        object
            .map_at(&["metadata"])
            .retain(|key, _| PLANNED_METADATA.contains(&key.as_str()));
        // A plan may have been made from an observed object.
        let annotations = object.map_at(&["metadata", "annotations"]);
        annotations.retain(|key, _| {
            ![
                marks::LIFETIME,
                marks::APPLIED,
                marks::ADOPTED,
                marks::COPIES,
            ]
            .contains(&key.as_str())
        });

        let lifetime = self.lifetime(planned, live);
        self.mark(&mut object, id, lifetime);
        if let Some(reference) = self.owner_reference(id, lifetime) {
            object["metadata"]["ownerReferences"] = json!([reference]);
        }
        if id.is_secret() {
            Box::pin(self.fill_secret(&mut object, planned, plan, id, live)).await?;
        }
        Ok(object)
    }
}

/// Gives `desired` the immutable fields of an object that someone else made.
pub(super) fn keep_immutable_fields(desired: &mut Value, live: &Value) {
    desired.set_annotation(marks::ADOPTED, "true");
    let pointers = IMMUTABLE
        .iter()
        .filter(|(kind, _)| live["kind"] == *kind && live.kind().builtin().is_some())
        .flat_map(|(_, pointers)| *pointers);
    for pointer in pointers {
        let path: Vec<_> = pointer.split('/').skip(1).collect();
        let Some((key, parents)) = path.split_last() else {
            continue;
        };
        match live.pointer(pointer) {
            Some(value) => desired.map_at(parents).insert((*key).into(), value.clone()),
            None => desired.map_at(parents).remove(*key),
        };
    }
    if let Some(selected) = live["spec"]["selector"]["matchLabels"]
        .as_object()
        .filter(|_| live.pod_path().is_some())
    {
        desired
            .map_at(&["spec", "template", "metadata", "labels"])
            .extend(selected.clone());
    }
}

/// Adds the digest of everything else, and gives it.
pub(super) fn seal(desired: &mut Value) -> String {
    let digest = hex::encode(&Sha256::digest(desired.to_bytes())[..16]);
    desired.set_annotation(marks::APPLIED, digest.as_str());
    digest
}
