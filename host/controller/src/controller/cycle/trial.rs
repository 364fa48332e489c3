//! What makes a candidate's work possible to undo.

use std::collections::BTreeSet;

use konsort_domain::{Manifest, ObjectId, Plan, Planned, Policy, marks};
use konsort_revision::{Program, keep_children};

use super::Cycle;

/// These are never deleted for the sake of a rollback.
fn holds_data(id: &ObjectId) -> bool {
    id.is_secret()
        || ["PersistentVolumeClaim", "PersistentVolume", "Namespace"]
            .iter()
            .any(|kind| id.is("", kind))
}

impl Cycle<'_> {
    /// A candidate deletes nothing, and signs the `onCreate` objects that it makes, which no plan would prune.
    pub(super) fn make_reversible(&self, program: &Program, plan: &mut Plan) {
        for planned in &mut plan.objects {
            if planned.policy == Policy::CreateOnce && !planned.retain && !holds_data(&planned.id())
            {
                planned
                    .object
                    .set_annotation(marks::CANDIDATE, program.entry.digest.as_str());
            }
        }
        plan.remove.clear();
        keep_children(plan, &self.request, |_| true);
    }

    /// The `onCreate` objects that withdrawn candidates made, and that this plan does not want.
    pub(super) fn leftovers(&self, plan: &Plan) -> Vec<ObjectId> {
        let withdrawn = self.controller.withdrawn.lock();
        if withdrawn.is_empty() {
            return Vec::new();
        }

        let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
        let unlisted = self
            .request
            .progress
            .peek()
            .iter()
            .filter(|child| !listed.contains(&child.id));
        unlisted
            .filter(|child| {
                child
                    .unpack()
                    .annotation(marks::CANDIDATE)
                    .is_some_and(|digest| withdrawn.contains(digest))
            })
            .map(|child| child.id.clone())
            .collect()
    }
}
