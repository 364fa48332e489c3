//! Keeps an application from being moved onto empty data, or locked out of its data, in silence.

use std::collections::BTreeSet;

use konsort_apply::{Lifetime, is_claim, used_by_pods};
use konsort_domain::{Failure, Manifest, ObjectId, Plan, Planned, marks};
use serde_json::Value;

use super::{Applier, Change};
use crate::cached_child::CachedChild;

fn instance(object: &Value) -> Option<&str> {
    object.annotation(marks::MOTIF_INSTANCE)
}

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
        plan: &Plan,
        id: &ObjectId,
        was_emptied: bool,
    ) -> Result<(), Failure> {
        if !planned.retain || self.owner.may_recreate(id) {
            return Ok(());
        }
        let has_had_value = was_emptied || self.owner.has_seen(id);
        let lost_data = || self.lost_claim(planned, plan).filter(|_| has_had_value);
        let Some(data) = self.data_behind(planned, has_had_value).or_else(lost_data) else {
            return Ok(());
        };
        let what = format!(
            "has lost its generated value, and a new one would not open the data in {}",
            data.name
        );
        Err(Failure::permanent(self.owner.describe_loss(id, &what)))
    }

    /// A claim, or a StatefulSet with its own claims, whose data was made with an earlier value of this Secret.
    fn data_behind(&self, secret: &Planned, has_had_value: bool) -> Option<ObjectId> {
        let owner_created = self.owner.resource["metadata"]["creationTimestamp"].text();
        let holds_data = |child: &CachedChild| {
            let object = child.child.unpack();
            if !is_claim(child.id()) {
                return has_had_value
                    && has_claim_templates(&object)
                    && used_by_pods(&object).contains(&secret.id());
            }
            // A new CR remembers nothing, but may have found the data of an earlier one.
            let is_inherited = instance(&object).is_some()
                && *child.created < *owner_created
                && !self.owner.has_seen(child.id());
            instance(&object) == instance(&secret.object) && (has_had_value || is_inherited)
        };
        let mut children = self.inventory();
        children.retain(|child| !child.terminating && !self.owner.may_recreate(child.id()));
        Some(
            children
                .iter()
                .find(|child| holds_data(child))?
                .id()
                .clone(),
        )
    }

    /// A claim that has gone with this Secret. A person may yet restore it.
    fn lost_claim(&self, secret: &Planned, plan: &Plan) -> Option<ObjectId> {
        let related = plan
            .objects
            .iter()
            .filter(|other| instance(&other.object) == instance(&secret.object));
        related
            .map(Planned::id)
            .find(|id| is_claim(id) && self.owner.has_seen(id))
    }

    /// Whether the CR has a claim that the plan no longer lists.
    pub(super) fn has_unlisted_claim(&self, plan: &Plan) -> bool {
        let mut claims = self.inventory();
        claims.retain(|child| is_claim(child.id()));
        let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
        claims.iter().any(|claim| !listed.contains(claim.id()))
    }

    /// Fails if these changes leave a volume that is in use, and make an empty one.
    pub fn check_no_move(&self, plan: &Plan, changes: &[Change]) -> Result<(), Failure> {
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
