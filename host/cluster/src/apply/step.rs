//! Turns the decision about one planned object into the request that carries it out. This only reads.

use std::sync::Arc;

use konsort_apply::{Decision, controller_reference, counts_on_success, is_another_run, is_claim};
use konsort_domain::{Failure, Manifest, ObjectId, Plan, Planned, Slot, marks};
use serde_json::{Value, json};

use super::{
    Applier, desired,
    find::{Live, Lookup},
};
use crate::{
    cached_child::{CachedChild, version_digest},
    resource::is_scalable,
};

/// What is done about one planned object.
pub(super) enum Step {
    /// It is as it should be.
    Settled,
    /// It does not exist, and is not to be made.
    Skip,
    /// It is being deleted, and is made again once it has gone.
    Wait,
    /// It is someone else's, and is used as it is.
    Use,
    /// It is someone else's, and the plan wants to change it.
    Conflict(String),
    Create(Value),
    Update(Update),
    /// It holds no data, and the server refuses the change, so it is deleted and made again.
    Replace(Arc<CachedChild>, Value),
    /// It is an earlier run of this Job. It is deleted, and the next is made once its pods have gone.
    Rerun(Arc<CachedChild>, Value),
    /// Only its marks and its owner change, by this merge patch.
    Mark(Value),
}

impl Step {
    /// Whether the object exists, and is not on its way out, once this step has been taken.
    pub fn leaves_it_there(&self) -> bool {
        !matches!(self, Self::Skip | Self::Wait | Self::Conflict(_))
    }
}

/// An apply to an object that exists.
pub(super) struct Update {
    pub live: Arc<CachedChild>,
    pub desired: Value,
    /// Whether the plan is the same as before, so that this only undoes a change.
    pub is_repair: bool,
    /// Whether an HPA takes `replicas` over from us.
    pub hands_over: bool,
    /// Whose changes it undoes, and to which fields, once that has been looked up.
    pub drift: Option<String>,
}

impl Applier<'_> {
    pub(super) async fn step(
        &self,
        planned: &Planned,
        plan: &Plan,
        lookup: Lookup,
    ) -> Result<Step, Failure> {
        let kind = planned.object.kind();
        let id = planned.id();
        if id.is("", "Namespace") && self.cluster.namespace().is_some() {
            self.check_scope(&id, Some(&id.name))?;
            return Ok(Step::Use);
        }

        let resource = self.cluster.resolve(&kind).await?;
        let sync = self.cluster.children.watch(&kind);
        let watched = sync.wait().await;
        if let Some(error) = sync.staleness() {
            return Err(Failure::transient(error));
        }
        if is_scalable(&kind) {
            self.cluster.autoscalers.synced().await;
        }

        let live = self.find(planned, &resource, &id, lookup).await?;
        let is_marked = matches!(live, Live::Marked(_));
        match (self.owner.decide(planned, live.found()), live) {
            (Decision::Create, _) => {
                // A child that cannot be watched could be neither repaired nor pruned.
                watched?;
                self.create_step(planned, plan, &id).await
            }
            (Decision::Apply, Live::Marked(child) | Live::Unmarked(child)) => {
                self.update_step(planned, plan, child, is_marked).await
            }
            (Decision::Mark, Live::Marked(child))
                if counts_on_success(planned)
                    && is_another_run(&planned.object, &child.child.unpack()) =>
            {
                let desired = self.desired(planned, plan, &id, None).await?;
                Ok(Step::Rerun(child, desired))
            }
            (Decision::Mark, Live::Marked(child) | Live::Unmarked(child)) => {
                Ok(self.mark_step(planned, &child, is_marked))
            }
            (Decision::Skip | Decision::Apply | Decision::Mark, _) => Ok(Step::Skip),
            (Decision::Wait, _) => Ok(Step::Wait),
            (Decision::Use, _) => Ok(Step::Use),
            (Decision::Conflict(message), _) => Ok(Step::Conflict(message)),
            (Decision::Lost(message), _) => Err(Failure::permanent(message)),
        }
    }

    fn check_scope(&self, id: &ObjectId, namespace: Option<&str>) -> Result<(), Failure> {
        match (self.cluster.namespace(), namespace) {
            (Some(scope), Some(namespace)) if scope != namespace => Err(Failure::permanent(
                format!("{id} is outside --namespace {scope}"),
            )),
            _ => Ok(()),
        }
    }

    async fn create_step(
        &self,
        planned: &Planned,
        plan: &Plan,
        id: &ObjectId,
    ) -> Result<Step, Failure> {
        self.check_scope(id, id.namespace.as_deref())?;
        if !self.is_preview && self.needs_cleanup(planned) {
            Box::pin(self.confirm_owner()).await?;
        }

        let mut desired = self.desired(planned, plan, id, None).await?;
        desired::seal(&mut desired);
        self.label_slot(&mut desired, None);
        // Unlike a POST this records an apply, and unlike a plain apply it fails if the name is taken.
        self.require(&mut desired, "resourceVersion", "1");
        Ok(Step::Create(desired))
    }

    async fn update_step(
        &self,
        planned: &Planned,
        plan: &Plan,
        live: Arc<CachedChild>,
        is_marked: bool,
    ) -> Result<Step, Failure> {
        let id = live.id();
        let mut desired = self.desired(planned, plan, id, Some(&live)).await?;
        if live.adopted {
            let object = live.child.unpack();
            desired::keep_immutable_fields(&mut desired, &object);
            if id.is("", "Service") && self.has_adopted_workload_to_roll(plan) {
                desired
                    .map_at(&["spec"])
                    .insert("selector".into(), object["spec"]["selector"].clone());
            }
        }
        if live.ownership.is_resized && is_claim(id) {
            desired::keep_grown_size(&mut desired, &live.child.unpack());
        }
        let is_autoscaled = self.cluster.autoscalers.scales(id);
        if is_autoscaled {
            desired.map_at(&["spec"]).remove("replicas");
        }

        let digest = desired::seal(&mut desired);
        let is_same_plan = live.applied.as_deref() == Some(&digest);
        let must_undo_edits = planned.force && live.ownership.is_hand_edited;
        if is_same_plan && is_marked && !must_undo_edits && live.ownership.is_intact(&desired) {
            return Ok(Step::Settled);
        }

        self.label_slot(&mut desired, Some(&live));
        if id.kind.ends_with("RoleBinding") && desired::changes_role(&desired, &live.child.unpack())
        {
            self.require(&mut desired, "resourceVersion", "1");
            return Ok(Step::Replace(live, desired));
        }
        self.require(&mut desired, "uid", &live.uid);
        Ok(Step::Update(Update {
            hands_over: is_autoscaled
                && (live.ownership.is_hand_edited || live.ownership.has_replicas),
            is_repair: is_same_plan,
            drift: None,
            live,
            desired,
        }))
    }

    /// The label is no part of the digest, so that turning shards on or off rewrites nothing.
    fn label_slot(&self, desired: &mut Value, live: Option<&CachedChild>) {
        let slot = if self.is_preview {
            let live = live.map(|live| live.child.unpack()).unwrap_or_default();
            live.label(marks::SLOT).map(String::from)
        } else {
            self.slot()
        };
        if let Some(slot) = slot {
            desired.set_label(marks::SLOT, slot);
        }
    }

    fn slot(&self) -> Option<String> {
        let is_sharded = self.cluster.is_sharded;
        is_sharded.then(|| Slot::of(&self.owner.mark).to_string())
    }

    /// Makes an apply fail unless a field of the object's metadata has this value.
    fn require(&self, desired: &mut Value, key: &str, value: &str) {
        if !self.is_preview {
            desired["metadata"][key] = value.into();
        }
    }

    /// Until adopted workloads have rolled, their pods lack the labels that our Services select.
    fn has_adopted_workload_to_roll(&self, plan: &Plan) -> bool {
        let mut workloads = plan
            .objects
            .iter()
            .filter(|planned| is_scalable(&planned.object.kind()));
        workloads.any(|planned| match self.own_child(&planned.id()) {
            Some(live) => live.adopted && (!live.readiness.is_ready() || live.applied.is_none()),
            None => true,
        })
    }

    /// An object whose contents stay must still say whose it is, and how long it lives.
    pub(super) fn mark_step(&self, planned: &Planned, live: &CachedChild, is_marked: bool) -> Step {
        let lifetime = self.owner.lifetime(planned, Some(live.lifetime));
        let reference = self.owner.reference(live.id(), lifetime);
        let wanted_controller = reference.as_ref().map(|_| self.owner.resource.uid());
        // The garbage collector cannot follow a reference to a version that is no longer served.
        let has_version = reference
            .as_ref()
            .is_none_or(|reference| version_digest(reference) == live.controller_version);
        if is_marked
            && lifetime == live.lifetime
            && live.controller.as_deref() == wanted_controller
            && has_version
        {
            return Step::Settled;
        }

        let object = live.child.unpack();
        let controller = controller_reference(&object);
        let all = object["metadata"]["ownerReferences"].items();
        let others = all.iter().filter(|&other| Some(other) != controller);
        let mut patch = json!({"metadata": {
            "resourceVersion": object["metadata"]["resourceVersion"],
            "ownerReferences": others.cloned().chain(reference).collect::<Value>(),
            "labels": {marks::SLOT: self.slot()},
            "annotations": {marks::LIFETIME: null, marks::ADOPTED: live.adopted.then_some("true")},
        }});
        self.owner.set_marks(&mut patch, live.id(), lifetime);
        Step::Mark(patch)
    }
}
