//! Turns a planned object into what is sent: marked, with its Secret values, and with its digest.

use konsort_contract::parse_bytes;
use konsort_domain::{Failure, Manifest, ObjectId, Plan, Planned, marks};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Applier;
use crate::cached_child::CachedChild;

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
    /// The object to apply, still without its digest.
    pub(super) async fn desired(
        &self,
        planned: &Planned,
        plan: &Plan,
        id: &ObjectId,
        live: Option<&CachedChild>,
    ) -> Result<Value, Failure> {
        let mut object = self
            .owner
            .child(planned, id, live.map(|live| live.lifetime));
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

/// A claim cannot shrink, so one that an autoscaler has grown keeps its size.
pub(super) fn keep_grown_size(desired: &mut Value, live: &Value) {
    const REQUESTS: &[&str] = &["spec", "resources", "requests"];
    let grown = &live.at(REQUESTS)["storage"];
    if let (Ok(planned), Ok(current)) = (
        parse_bytes(desired.at(REQUESTS)["storage"].text()),
        parse_bytes(grown.text()),
    ) && planned < current
    {
        desired
            .map_at(REQUESTS)
            .insert("storage".into(), grown.clone());
    }
}

/// Whether an update would change a binding's role, which the server never allows.
pub(crate) fn changes_role(desired: &Value, live: &Value) -> bool {
    let is_binding =
        desired["apiVersion"] == "rbac.authorization.k8s.io/v1" && desired["roleRef"].is_object();
    is_binding
        && ["kind", "name"]
            .iter()
            .any(|key| desired["roleRef"][key] != live["roleRef"][key])
}

/// Adds the digest of everything else, and gives it.
pub(super) fn seal(desired: &mut Value) -> String {
    let digest = hex::encode(&Sha256::digest(desired.to_bytes())[..16]);
    desired.set_annotation(marks::APPLIED, digest.as_str());
    digest
}
