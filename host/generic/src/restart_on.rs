//! `restartOn`: a digest on a workload's pods, which changes with the ConfigMaps and Secrets that it names.

use std::collections::{BTreeMap, BTreeSet};

use konsort_domain::{Dependency, Failure, Kind, Manifest, ObjectId, Policy, digest, marks};
use konsort_katalog::model::Resource;
use serde_json::{Value, json};

use crate::{build::filled, draft::Draft};

/// The most names in one `restartOn`. Each can cost a read.
const MAX_NAMES: usize = 100;
/// Each key of the long form, and its kind.
const SOURCES: [(&str, &str); 2] = [("configMaps", "ConfigMap"), ("secrets", "Secret")];

/// The digest of each object that has been read, or `None` for one that does not exist.
type Digests = BTreeMap<ObjectId, Option<String>>;

impl Draft<'_> {
    pub async fn restart_on_changes(&mut self) -> Result<(), Failure> {
        let mut digests = Digests::new();
        for at in 0..self.items.len() {
            let item = &self.items[at];
            let Some(origin) = &item.origin else { continue };
            let Some(named) = origin.fields.get("restartOn") else {
                continue;
            };

            let resource = origin.resource;
            let place = self.place(item.part, Some(resource));
            let names = self.candidates(resource, named, item.id.namespace.as_deref());
            Box::pin(self.restart_on(at, names, &mut digests))
                .await
                .map_err(|failure| failure.during(format_args!("{place}: restartOn")))?;
        }
        Ok(())
    }

    /// For each name, the objects that it may mean.
    fn candidates(
        &self,
        resource: &Resource,
        named: &Value,
        namespace: Option<&str>,
    ) -> Vec<Vec<ObjectId>> {
        let id = |kind: &str, name: &str| Kind::new("v1", kind).id(namespace, name);
        let mut all = Vec::new();
        for (key, kind) in SOURCES {
            all.extend(
                named[key]
                    .items()
                    .iter()
                    .filter_map(filled)
                    .map(|name| vec![id(kind, name)]),
            );
        }

        let kinds = self.logic.restart_kinds(resource);
        for name in named.items().iter().filter_map(filled) {
            let mut meant = Vec::from(SOURCES.map(|(_, kind)| id(kind, name)));
            meant.retain(|id| self.position(id).is_some());
            if meant.is_empty() {
                meant.extend(kinds.iter().map(|kind| kind.id(namespace, name)));
            }
            all.push(meant);
        }
        all
    }

    async fn restart_on(
        &mut self,
        at: usize,
        names: Vec<Vec<ObjectId>>,
        digests: &mut Digests,
    ) -> Result<(), Failure> {
        if names.len() > MAX_NAMES {
            return Err(Failure::permanent(format!(
                "it is over the limit of {MAX_NAMES} names"
            )));
        }

        let workload = self.items[at].id.clone();
        let mut found = BTreeSet::new();
        let mut planned = Vec::new();
        for candidates in names {
            let mut is_known = false;
            for id in &candidates {
                if !digests.contains_key(id) {
                    digests.insert(id.clone(), self.digest_of(id).await?);
                }
                if let Some(Some(digest)) = digests.get(id) {
                    found.insert(format!("{}={digest}", id.mark()));
                    is_known = true;
                }
                if self.position(id).is_some() {
                    planned.push(id.clone());
                    is_known = true;
                }
            }
            if !is_known && let Some(id) = candidates.first() {
                let message = format!(
                    "the `restartOn` of {workload} names `{}`, which does not exist",
                    id.name
                );
                self.warn("RestartSourceMissing", message);
            }
        }

        if self.waits_for(&planned, &workload) {
            return Err(Failure::permanent(
                "it names an object whose `after` waits for this workload",
            ));
        }
        // The pods must find the new contents, and a Secret's digest is of what is stored.
        self.dependencies.push(Dependency {
            prerequisites: planned,
            dependents: vec![workload],
        });

        let object = &mut self.items[at].planned.object;
        if let Some(pod) = object.pod_path() {
            let annotations = object.map_at(&[pod, &["metadata", "annotations"]].concat());
            annotations.insert(
                marks::RESTART_ON.into(),
                digest(&json!(found).to_bytes()).into(),
            );
        }
        Ok(())
    }

    async fn digest_of(&self, id: &ObjectId) -> Result<Option<String>, Failure> {
        let planned = self.position(id).map(|at| &self.items[at].planned);
        if let Some(planned) = planned
            && planned.policy == Policy::Apply
            && !id.is_secret()
        {
            return Ok(Some(digest_of_contents(&planned.object)));
        }
        if let Some(child) = self.request.child(id) {
            return Ok(Some(digest_of_contents(&child.unpack())));
        }
        // One that is about to be made needs no read.
        if planned.is_some_and(|planned| planned.policy == Policy::Apply) {
            return Ok(None);
        }
        let kind = Kind::new("v1", &id.kind);
        let stored = self
            .request
            .reader
            .get(&kind, id.namespace.as_deref(), &id.name)
            .await?;
        Ok(stored.as_deref().map(digest_of_contents))
    }

    /// Whether any of `objects` waits for `awaited`, directly or not.
    fn waits_for(&self, objects: &[ObjectId], awaited: &ObjectId) -> bool {
        let has_after = |id: &&ObjectId| {
            let resource = self.position(id).and_then(|at| self.items[at].resource());
            resource.is_some_and(|resource| !resource.after.is_empty())
        };
        let mut reached: BTreeSet<_> = objects.iter().filter(has_after).collect();
        let mut known = 0;
        while reached.len() > known {
            known = reached.len();
            for dependency in &self.dependencies {
                if dependency.dependents.iter().any(|id| reached.contains(id)) {
                    reached.extend(&dependency.prerequisites);
                }
            }
        }
        reached.contains(awaited)
    }
}

/// Whoever can read a pod can read this. So a Secret's is salted with its UID, which they cannot.
fn digest_of_contents(object: &Value) -> String {
    let salt = object.id().is_secret().then(|| object.uid());
    digest(&json!([salt, object["data"], object["binaryData"]]).to_bytes())
}
