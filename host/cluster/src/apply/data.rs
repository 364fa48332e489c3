//! Keeps an application from being moved onto empty data, or locked out of its data, in silence.

use std::collections::BTreeSet;

use konsort_apply::{Lifetime, is_claim, used_by_pods};
use konsort_domain::{Failure, Manifest, ObjectId, Plan, Planned, marks};
use serde_json::Value;

use super::{Applier, Change};

fn has_claim_templates(object: &Value) -> bool {
    object["kind"] == "StatefulSet" && !object["spec"]["volumeClaimTemplates"].items().is_empty()
}

impl Applier<'_> {
    /// Fails if a new value for this Secret would lock the CR out of data that exists.
    ///
    /// `was_emptied` is for a Secret that is there, but whose value is blank.
    pub(super) fn check_no_lockout(
        &self,
        planned: &Planned,
        id: &ObjectId,
        was_emptied: bool,
    ) -> Result<(), Failure> {
        if !planned.retain || self.owner.may_recreate(id) {
            return Ok(());
        }
        let instance = planned.object.annotation(marks::MOTIF_INSTANCE);
        let owner_created = self.owner.resource["metadata"]["creationTimestamp"].text();
        for claim in self.inventory() {
            if !is_claim(claim.id())
                || claim.terminating
                || claim.child.unpack().annotation(marks::MOTIF_INSTANCE) != instance
            {
                continue;
            }
            // A new CR remembers nothing, but may have found the data of an earlier one.
            let is_inherited = instance.is_some()
                && *claim.created < *owner_created
                && !self.owner.has_seen(claim.id());
            if was_emptied || is_inherited || self.owner.has_seen(id) {
                let what = format!(
                    "has lost its generated value, and a new one would not open the data in {}",
                    claim.id().name
                );
                return Err(Failure::permanent(self.owner.describe_loss(id, &what)));
            }
        }
        Ok(())
    }

    /// Fails if these changes leave a volume that is in use, and make an empty one.
    pub(super) fn check_no_move(&self, plan: &Plan, changes: &[Change]) -> Result<(), Failure> {
        let mut created = changes.iter().filter(|change| change.before.is_none());
        let Some(new) = created.find(|change| {
            is_claim(&change.id) || change.desired.as_ref().is_some_and(has_claim_templates)
        }) else {
            return Ok(());
        };
        let Some(old) = self.abandoned_data(plan, changes) else {
            return Ok(());
        };
        Err(Failure::permanent(format!(
            "it would leave the data in {old}, and start on the new and empty {}. To keep the data, keep the name that it \
             was made under, such as an import's `as`. To leave it behind, set `rollout.accept` to the entry's digest",
            new.id
        )))
    }

    /// A claim that the plan drops while pods mount it, or a StatefulSet that it drops with its own claims.
    fn abandoned_data(&self, plan: &Plan, changes: &[Change]) -> Option<ObjectId> {
        let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
        let is_dropped = |id: &ObjectId| {
            let is_retained = self
                .own_child(id)
                .is_some_and(|claim| claim.lifetime == Lifetime::Retained);
            is_claim(id) && is_retained && !listed.contains(id)
        };
        changes.iter().find_map(|change| {
            let before = change.before.as_ref()?;
            if change.desired.is_none() && has_claim_templates(before) {
                return Some(change.id.clone());
            }
            let still_used = change
                .desired
                .as_ref()
                .map(used_by_pods)
                .unwrap_or_default();
            used_by_pods(before)
                .into_iter()
                .find(|id| is_dropped(id) && !still_used.contains(id))
        })
    }
}
