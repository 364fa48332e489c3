//! The workloads that use a Secret.

use konsort_domain::{Manifest, ObjectId, marks};
use serde_json::Value;

use crate::draft::{Draft, Item};

impl Draft<'_> {
    /// Whether a workload that uses the Secret keeps data, which may be of no use without it.
    pub(super) fn guards_data(&self, secret: &ObjectId) -> bool {
        self.items
            .iter()
            .any(|item| uses(item, secret) && has_volumes(item))
    }

    /// Puts the time of the last rotation on the pod templates that use the Secret, so that they roll.
    pub(super) fn roll_users(&mut self, id: &ObjectId, live: &Value) {
        let Some(rotated_at) = live.annotation(marks::ROTATED_AT) else {
            return;
        };

        for item in self
            .items
            .iter_mut()
            .filter(|item| item.id.group == "apps" && uses(item, id))
        {
            let annotations =
                item.planned
                    .object
                    .map_at(&["spec", "template", "metadata", "annotations"]);
            let latest = annotations
                .get(marks::ROTATED_AT)
                .map_or("", Manifest::text)
                .max(rotated_at)
                .to_owned();
            annotations.insert(marks::ROTATED_AT.into(), latest.into());
        }
    }
}

fn uses(workload: &Item, secret: &ObjectId) -> bool {
    let pod = match workload.pod_spec() {
        Some(pod) if workload.id.namespace == secret.namespace => pod,
        _ => return false,
    };

    let containers = || {
        pod["containers"]
            .items()
            .iter()
            .chain(pod["initContainers"].items())
    };

    let variables = containers()
        .flat_map(|container| container["env"].items())
        .map(|variable| &variable["valueFrom"]["secretKeyRef"]["name"]);
    let sources = containers()
        .flat_map(|container| container["envFrom"].items())
        .map(|source| &source["secretRef"]["name"]);
    let volumes = pod["volumes"]
        .items()
        .iter()
        .map(|volume| &volume["secret"]["secretName"]);
    variables
        .chain(sources)
        .chain(volumes)
        .any(|name| *name == *secret.name)
}

fn has_volumes(workload: &Item) -> bool {
    let has_claim = |pod: &Value| {
        pod["volumes"]
            .items()
            .iter()
            .any(|volume| volume.get("persistentVolumeClaim").is_some())
    };

    !workload.planned.object["spec"]["volumeClaimTemplates"]
        .items()
        .is_empty()
        || workload.pod_spec().is_some_and(has_claim)
}
