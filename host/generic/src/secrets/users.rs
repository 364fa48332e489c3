//! The workloads that use a Secret.

use std::collections::{BTreeMap, BTreeSet};

use konsort_domain::{Manifest, ObjectId, marks};
use serde_json::Value;

use super::object::secret_kind;
use crate::draft::{Draft, Item};

/// The positions of the workloads that use each Secret.
pub(super) struct Users(BTreeMap<ObjectId, BTreeSet<usize>>);

impl Users {
    pub fn among(items: &[Item]) -> Self {
        let kind = secret_kind();
        let mut users: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (at, item) in items.iter().enumerate() {
            for name in item.pod_spec().into_iter().flat_map(secret_names) {
                let secret = kind.id(item.id.namespace.as_deref(), name);
                users.entry(secret).or_default().insert(at);
            }
        }
        Self(users)
    }

    fn of(&self, secret: &ObjectId) -> impl Iterator<Item = usize> {
        self.0.get(secret).into_iter().flatten().copied()
    }
}

impl Draft<'_> {
    /// Whether a workload that uses the Secret keeps data, which may be of no use without it.
    pub(super) fn guards_data(&self, secret: &ObjectId, users: &Users) -> bool {
        users.of(secret).any(|at| has_volumes(&self.items[at]))
    }

    /// Rolls the users of each resource's connection Secret, once that holds its rotated values.
    pub(crate) fn roll_users_of_resources(&mut self) {
        let is_rotated = |item: &&Item| {
            let secret = &item.planned.object;
            item.id.is_secret()
                && secret.annotation(marks::MOTIF).is_some()
                && secret.annotation(marks::ROTATED_AT).is_some()
        };
        let rotated: Vec<_> = self
            .items
            .iter()
            .filter(is_rotated)
            .map(|item| item.id.clone())
            .collect();
        if rotated.is_empty() {
            return;
        }

        let users = Users::among(&self.items);
        for id in rotated {
            if let Some(live) = self.request.child(&id) {
                self.roll_users(&id, &live.redacted(), &users);
            }
        }
    }

    /// Puts the time of the last rotation on the pod templates that use the Secret, so that they roll.
    pub(super) fn roll_users(&mut self, id: &ObjectId, live: &Value, users: &Users) {
        let Some(rotated_at) = live.annotation(marks::ROTATED_AT) else {
            return;
        };

        for at in users.of(id) {
            let item = &mut self.items[at];
            if item.id.group != "apps" {
                continue;
            }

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

fn secret_names(pod: &Value) -> impl Iterator<Item = &str> {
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
        .filter_map(Value::as_str)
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
