//! `after` and `rerun`: tells the host which objects wait for which, and which run of a Job is meant.

use std::collections::{BTreeMap, BTreeSet};

use konsort_domain::{Dependency, Failure, Manifest, ObjectId, Policy, digest, marks};
use konsort_katalog::model::Prerequisite;

use crate::draft::Draft;

/// A Job that Kubernetes removes sooner than this may go before the host has seen how it ended.
const MIN_TTL_SECONDS: u64 = 30;

impl Draft<'_> {
    /// Adds what each item's `after` names. An item or import that makes nothing is not awaited.
    pub fn link_prerequisites(&mut self) {
        let mut waiting: BTreeMap<_, Vec<ObjectId>> = BTreeMap::new();
        let mut by_id: BTreeMap<_, Vec<ObjectId>> = BTreeMap::new();
        for item in self.items.iter().filter(|item| item.is_listed) {
            let Some(resource) = item.resource() else {
                continue;
            };
            for prerequisite in &resource.after {
                waiting
                    .entry((item.part, prerequisite))
                    .or_default()
                    .push(item.id.clone());
            }
            if let Some(id) = &resource.id {
                by_id
                    .entry((item.part, id))
                    .or_default()
                    .push(item.id.clone());
            }
        }

        for ((part, prerequisite), dependents) in waiting {
            let prerequisites = match prerequisite {
                Prerequisite::Item(id) => by_id.get(&(part, id)).cloned().unwrap_or_default(),
                Prerequisite::Import(label) => self.objects_of_import(label),
            };
            self.dependencies.push(Dependency {
                prerequisites,
                dependents,
            });
        }
    }

    fn objects_of_import(&self, label: &str) -> Vec<ObjectId> {
        let is_within = |part: usize| {
            self.logic
                .parts
                .get(part)
                .is_some_and(|part| part.is_within(label))
        };
        self.items
            .iter()
            .filter(|item| item.is_listed && is_within(item.part))
            .map(|item| item.id.clone())
            .collect()
    }

    /// Marks each Job that reruns, or that something waits for.
    pub fn mark_runs(&mut self) -> Result<(), Failure> {
        let awaited: BTreeSet<_> = self
            .dependencies
            .iter()
            .flat_map(|dependency| &dependency.prerequisites)
            .collect();
        for item in &mut self.items {
            if !item.id.is("batch", "Job") || item.planned.policy == Policy::Keep {
                continue;
            }
            let reruns = item.resource().is_some_and(|resource| resource.reruns);
            let spec = &item.planned.object["spec"];
            let run = if reruns {
                digest(&spec.to_bytes())
            } else if awaited.contains(&item.id) {
                marks::ONCE.into()
            } else {
                continue;
            };

            if spec["ttlSecondsAfterFinished"]
                .as_u64()
                .is_some_and(|ttl| ttl < MIN_TTL_SECONDS)
            {
                return Err(Failure::permanent(format!(
                    "{}: ttlSecondsAfterFinished must be at least {MIN_TTL_SECONDS}, so that its result is seen",
                    item.id
                )));
            }
            item.planned.object.set_annotation(marks::RUN, run);
        }
        Ok(())
    }
}
