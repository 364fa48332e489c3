//! Decides what one planned object needs. This only reads.

use std::sync::Arc;

use konsort_domain::{Action, Failure, Manifest, ObjectId, Plan, Planned, Policy, marks};
use serde_json::{Value, json};

use super::{Applier, ownership::Claim, stamp};
use crate::{
    autoscalers::is_scalable,
    raw::Raw,
    record::{Record, controller},
};

pub(super) enum Step {
    /// It is as it should be.
    Settled,
    /// It is being deleted, and is made again once it has gone.
    Going,
    /// It is someone else's, and is used as it is.
    Theirs,
    /// It is someone else's, and the plan wants to change it.
    Conflict(String),
    Create(Value),
    Update {
        live: Arc<Record>,
        desired: Value,
        /// Whether the plan is the same as before, so that this only undoes a change.
        is_repair: bool,
        /// Whether an HPA takes `replicas` over from us.
        hands_over: bool,
    },
    /// Only its marks and its owner change.
    Mark(Value),
}

impl Applier<'_> {
    pub(super) async fn decide(
        &self,
        planned: &Planned,
        plan: &Plan,
        looks_first: bool,
    ) -> Result<Step, Failure> {
        let (kind, id, shared) = (planned.object.kind(), planned.id(), &self.cluster.0);
        let is_namespace = id.is("", "Namespace");
        if is_namespace && shared.watches.settings.namespace.is_some() {
            return self.check_scope(&id, Some(&id.name)).map(|()| Step::Theirs);
        }
        let resource = self.cluster.resolve(&kind).await?;
        let watched = shared.children.watch(&kind).wait().await;
        if is_scalable(&kind) {
            shared.autoscalers.synced().await;
        }
        if let Some(record) = self.own_record(&id) {
            return self.for_child(planned, plan, record, true).await;
        }

        let made_before = planned.policy == Policy::CreateOnce && self.created.contains(&id.mark());
        // What is known to be a stranger's costs no request.
        let live = match self.reads.known(&kind, &id).await {
            _ if made_before => None,
            Some(known) if matches!(self.claim(&known, planned).await, Claim::Theirs(_)) => {
                Some(Value::clone(&known))
            }
            None if !looks_first && !is_namespace && planned.policy != Policy::Keep => None,
            _ => self.cluster.api().get(&resource, &id).await?,
        };
        let Some(live) = live else {
            if planned.policy.action(false, made_before) != Action::Create {
                return Ok(Step::Settled);
            }
            // A child that cannot be watched could be neither repaired nor pruned.
            watched?;
            self.check_scope(&id, id.namespace.as_ref())?;
            if !self.is_preview && self.is_loose(planned) {
                Box::pin(self.confirm_owner()).await?;
            }
            let mut desired = self.desired(planned, plan, &id, None).await?;
            stamp::seal(&mut desired);
            // Unlike a POST this records an apply, and unlike a plain apply it fails if the name is taken.
            self.require(&mut desired, "resourceVersion", "1");
            return Ok(Step::Create(desired));
        };
        match self.claim(&live, planned).await {
            Claim::Theirs(reason) => {
                // From now on the CR is requeued when this object changes or goes.
                self.reads
                    .get(&kind, id.namespace.as_deref(), &id.name)
                    .await?;
                Ok(if planned.policy == Policy::Apply && !is_namespace {
                    Step::Conflict(format!("{id} {reason}"))
                } else {
                    Step::Theirs
                })
            }
            claim => {
                let mut record = Record::new(
                    &Raw::new(live.to_string()).map_err(Failure::transient)?,
                    None,
                );
                record.adopted |=
                    matches!(claim, Claim::Adoptable) && !record.ownership.was_applied;
                self.for_child(planned, plan, Arc::new(record), false).await
            }
        }
    }

    fn check_scope(&self, id: &ObjectId, namespace: Option<&String>) -> Result<(), Failure> {
        match (&self.cluster.0.watches.settings.namespace, namespace) {
            (Some(scope), Some(namespace)) if scope != namespace => Err(Failure::permanent(
                format!("{id} is outside --namespace {scope}"),
            )),
            _ => Ok(()),
        }
    }

    /// The step for an object that is ours. `is_marked` is false if it was not found by its marks.
    async fn for_child(
        &self,
        planned: &Planned,
        plan: &Plan,
        live: Arc<Record>,
        is_marked: bool,
    ) -> Result<Step, Failure> {
        if live.terminating {
            return Ok(Step::Going);
        }
        // An apply cannot take away a reference that another manager wrote.
        let must_be_freed = planned.retain && live.controller.is_some();
        if must_be_freed || planned.policy.action(true, false) == Action::Leave {
            return Ok(self.remark(planned, &live, is_marked));
        }
        let id = live.id();
        let mut desired = self.desired(planned, plan, id, Some(&live)).await?;
        if live.adopted {
            let object = live.child.unpack();
            stamp::keep_immutable_fields(&mut desired, &object);
            if id.is("", "Service") && self.is_rolling_over(plan) {
                desired
                    .map_at(&["spec"])
                    .insert("selector".into(), object["spec"]["selector"].clone());
            }
        }
        let is_autoscaled = self.cluster.0.autoscalers.scales(id);
        if is_autoscaled {
            desired.map_at(&["spec"]).remove("replicas");
        }
        let is_same_plan = live.applied.as_deref() == Some(&stamp::seal(&mut desired));
        let must_undo_edits = planned.force && live.ownership.is_hand_edited;
        if is_same_plan && is_marked && !must_undo_edits && live.ownership.is_intact(&desired) {
            return Ok(Step::Settled);
        }
        let hands_over =
            is_autoscaled && (live.ownership.is_hand_edited || live.ownership.has_replicas);
        self.require(&mut desired, "uid", &live.uid);
        Ok(Step::Update {
            live,
            desired,
            is_repair: is_same_plan,
            hands_over,
        })
    }

    /// Makes an apply fail unless a field of the object's metadata has this value.
    fn require(&self, desired: &mut Value, key: &str, value: &str) {
        if !self.is_preview {
            desired["metadata"][key] = value.into();
        }
    }

    /// Until adopted workloads have rolled, their pods lack the labels that our Services select.
    fn is_rolling_over(&self, plan: &Plan) -> bool {
        let mut workloads = plan
            .objects
            .iter()
            .filter(|planned| is_scalable(&planned.object.kind()));
        workloads.any(|planned| {
            self.own_record(&planned.id()).is_none_or(|live| {
                live.adopted && (live.unready.is_some() || live.applied.is_none())
            })
        })
    }

    /// An object whose contents stay must still say whose it is, and how long it lives.
    fn remark(&self, planned: &Planned, live: &Record, is_marked: bool) -> Step {
        let lifetime = self.lifetime(planned, Some(live));
        let reference = self.owner_reference(live.id(), lifetime);
        if is_marked
            && lifetime == live.lifetime
            && live.controller.as_deref() == reference.as_ref().map(|_| self.owner.uid())
        {
            return Step::Settled;
        }
        let object = live.child.unpack();
        let others = object["metadata"]["ownerReferences"]
            .items()
            .iter()
            .filter(|&other| Some(other) != controller(&object));
        let mut patch = json!({"metadata": {
            "resourceVersion": object["metadata"]["resourceVersion"],
            "ownerReferences": others.cloned().chain(reference).collect::<Value>(),
            "annotations": {marks::LIFETIME: null, marks::ADOPTED: live.adopted.then_some("true")},
        }});
        self.mark(&mut patch, live.id(), lifetime);
        Step::Mark(patch)
    }
}
