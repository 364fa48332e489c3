//! Finds the objects of a plan that must wait. This only reads.

use std::collections::BTreeSet;

use konsort_apply::{Wait, held_back};
use konsort_contract::readiness;
use konsort_domain::{Manifest, ObjectId, Plan, Planned, Progress};

use super::{Applier, find::Lookup, readiness::judge, step::Step};

/// What a plan's dependencies come to, before anything is written.
#[derive(Default)]
pub(super) struct Held {
    /// The objects that are kept as they are.
    pub objects: BTreeSet<ObjectId>,
    /// Those of them that would otherwise be written, in the order of the plan.
    pub waits: Vec<Wait>,
}

impl Applier<'_> {
    pub(super) async fn held(&self, plan: &Plan, progress: &Progress) -> Held {
        let dependencies = progress.dependencies();
        let awaited: BTreeSet<_> = dependencies
            .iter()
            .flat_map(|dependency| &dependency.prerequisites)
            .collect();
        let mut unmet = Vec::new();
        for planned in &plan.objects {
            if let Some(&id) = awaited.get(&planned.id())
                && !self.is_met(planned, plan, progress).await
            {
                unmet.push(id);
            }
        }

        let held = held_back(dependencies, unmet);
        let mut waits = Vec::new();
        for planned in &plan.objects {
            let object = planned.id();
            let Some(&awaited) = held.get(&object) else {
                continue;
            };
            let step = self.step(planned, plan, Lookup::AssumeAbsent).await;
            if !matches!(step, Ok(Step::Settled | Step::Skip | Step::Use)) {
                waits.push(Wait {
                    object,
                    awaited: awaited.clone(),
                });
            }
        }
        Held {
            objects: held.into_keys().cloned().collect(),
            waits,
        }
    }

    /// Whether a prerequisite is as this plan wants it, and ready.
    async fn is_met(&self, planned: &Planned, plan: &Plan, progress: &Progress) -> bool {
        let id = planned.id();
        match self.step(planned, plan, Lookup::AskServer).await {
            Ok(Step::Settled) => self
                .own_child(&id)
                .is_some_and(|child| judge(&child, progress).is_ready()),
            // It has had its one run.
            Ok(Step::Skip) => true,
            Ok(Step::Use) if id.is("", "Namespace") => true,
            Ok(Step::Use) => {
                let theirs = self
                    .reads
                    .get(&planned.object.kind(), id.namespace.as_deref(), &id.name)
                    .await;
                theirs
                    .ok()
                    .flatten()
                    .is_some_and(|object| readiness(&object).is_ready())
            }
            // A failure is reported when that object's own turn comes.
            _ => false,
        }
    }
}
