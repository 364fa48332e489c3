//! Carries a plan out in memory, by the decisions that the live host makes.

use std::{collections::BTreeSet, sync::Arc};

use konsort_apply::{
    Claim, Decision, Found, Lifetime, Owner, Wait, by_rule, counts_on_success, describe_child,
    held_back, is_another_run, is_claim, with_others,
};
use konsort_contract::{Readiness, readiness};
use konsort_domain::{Failure, Manifest, ObjectId, Plan, Planned, Request, Standing};
use serde_json::Value;

use super::Simulator;
use crate::world::World;

pub(super) struct Applied {
    /// The CR's record of what was made for it.
    pub created: BTreeSet<String>,
    pub waits: Vec<Wait>,
    pub conflict: Option<String>,
}

/// What one planned object needs.
enum Need {
    /// It exists, and stays as it is.
    Nothing,
    /// It does not exist, and is not to be made.
    NoCreation,
    /// A `create` or an `update`.
    Write(&'static str),
    /// It is an earlier run of a Job.
    Deletion(Arc<Value>),
    /// It is being deleted.
    Patience,
    Conflict(String),
    Lost(String),
}

impl Simulator<'_> {
    pub(super) fn apply(&mut self, request: &Request, plan: &Plan) -> Result<Applied, Failure> {
        let katalog_label = self.katalog_label.clone();
        let owner = Owner::new(&request.resource, &katalog_label);
        let children: Vec<_> = self
            .world
            .children(&owner.id)
            .into_iter()
            .cloned()
            .collect();
        let needs: Vec<_> = plan
            .objects
            .iter()
            .map(|planned| (planned.id(), self.need(&owner, planned)))
            .collect();

        let is_met = |id: &ObjectId, need: &Need| match need {
            Need::Nothing => self
                .judge(request, id)
                .is_some_and(|found| found.is_ready()),
            Need::NoCreation => true,
            _ => false,
        };
        let unmet = needs
            .iter()
            .filter(|(id, need)| !is_met(id, need))
            .map(|(id, _)| id)
            .collect();
        let held = held_back(request.progress.dependencies(), unmet);

        let mut applied = Applied {
            created: owner.created.clone(),
            waits: Vec::new(),
            conflict: None,
        };
        for (planned, (id, need)) in plan.objects.iter().zip(&needs) {
            match (need, held.get(id)) {
                (Need::NoCreation, _) => continue,
                (Need::Nothing, _) => {}
                (_, Some(&awaited)) => {
                    applied.waits.push(Wait {
                        object: id.clone(),
                        awaited: awaited.clone(),
                    });
                    continue;
                }
                (Need::Write(verb), None) => self.write(&owner, planned, verb),
                (Need::Deletion(live), None) => self.delete(live.clone()),
                (Need::Patience, None) => continue,
                (Need::Conflict(message), None) => {
                    applied.conflict.get_or_insert_with(|| message.clone());
                    continue;
                }
                (Need::Lost(message), None) => return Err(Failure::permanent(message)),
            }
            if !counts_on_success(planned)
                || self
                    .world
                    .objects
                    .get(id)
                    .is_some_and(|job| readiness(job).is_ready())
            {
                applied.created.extend(owner.mark_to_remember(planned));
            }
        }

        let listed: BTreeSet<_> = needs.iter().map(|(id, _)| id).collect();
        let unlisted = || {
            children
                .iter()
                .filter(|child| !listed.contains(&child.id()))
        };
        if applied.waits.is_empty() && applied.conflict.is_none() {
            for child in unlisted().filter(|child| {
                owner
                    .removal(plan, &child.id(), Lifetime::of(child))
                    .is_some()
            }) {
                self.delete(child.clone());
            }
        }
        owner.forget_unlisted(plan, &mut applied.created, || {
            unlisted().any(|child| is_claim(&child.id()))
        });
        let patches = std::mem::take(&mut request.progress.effects().patches);
        for patch in patches {
            if let Some(live) = self.world.objects.get_mut(&patch.manifest.id()) {
                konsort_domain::merge_patch(Arc::make_mut(live), &patch.manifest);
            }
        }
        Ok(applied)
    }

    fn need(&self, owner: &Owner, planned: &Planned) -> Need {
        let id = planned.id();
        let live = self.world.objects.get(&id);
        let found = live.map_or(Found::Nothing, |live| find(owner, planned, live));
        match (owner.decide(planned, found), live) {
            (Decision::Create, _) => Need::Write("create"),
            (Decision::Apply, _) if self.applied.get(&id) != Some(&planned.object) => {
                Need::Write("update")
            }
            (Decision::Mark, Some(live)) if is_another_run(&planned.object, live) => {
                Need::Deletion(live.clone())
            }
            (Decision::Apply | Decision::Mark | Decision::Use, _) => Need::Nothing,
            (Decision::Skip, _) => Need::NoCreation,
            (Decision::Wait, _) => Need::Patience,
            (Decision::Conflict(message), _) => Need::Conflict(message),
            (Decision::Lost(message), _) => Need::Lost(message),
        }
    }

    fn write(&mut self, owner: &Owner, planned: &Planned, verb: &'static str) {
        let id = planned.id();
        let live = self.world.objects.get(&id).cloned();
        let mut object = owner.child(planned, &id, live.as_deref().map(Lifetime::of));
        object["metadata"]["creationTimestamp"] = format!("{:.0}", self.now).into();
        if let Some(live) = &live {
            object["metadata"]["creationTimestamp"] = live["metadata"]["creationTimestamp"].clone();
            if let Some(status) = live.get("status") {
                object
                    .map_at(&[])
                    .entry("status")
                    .or_insert_with(|| status.clone());
            }
            set_generation(&mut object, live);
        }
        self.applied.insert(id, planned.object.clone());
        self.writes.push((verb, self.world.store(object)));
    }

    pub(super) fn delete(&mut self, object: Arc<Value>) {
        self.world.objects.remove(&object.id());
        self.writes.push(("delete", object));
    }

    fn judge(&self, request: &Request, id: &ObjectId) -> Option<Readiness> {
        let object = self.world.objects.get(id)?;
        let verdict = request
            .progress
            .ready_rule(id)
            .and_then(|rule| by_rule(&rule, object));
        Some(verdict.unwrap_or_else(|| readiness(object)))
    }

    /// How the plan's children are doing. The cause names the first that has failed, or else the first that is not ready.
    pub(super) fn assess(&self, request: &Request, plan: &Plan) -> Standing {
        let owner = request.resource.id();
        let mut unready = Vec::new();
        for id in plan.objects.iter().map(Planned::id) {
            let is_child = self
                .world
                .objects
                .get(&id)
                .is_some_and(|object| World::is_child(object, &owner));
            match self.judge(request, &id).filter(|_| is_child) {
                Some(Readiness::Failed(cause)) => {
                    unready.push((true, describe_child(&owner, &id, &cause)))
                }
                Some(Readiness::Progressing(cause)) => {
                    unready.push((false, describe_child(&owner, &id, &cause)))
                }
                Some(Readiness::Ready) | None => {}
            }
        }

        let others = unready.len().saturating_sub(1);
        match unready
            .into_iter()
            .rev()
            .max_by_key(|(has_failed, _)| *has_failed)
        {
            None => Standing::Working,
            Some((true, cause)) => Standing::Stalled(with_others(cause, others)),
            Some((false, cause)) => Standing::Waiting(with_others(cause, others)),
        }
    }
}

/// Gives a new version of an object its generation, which rises with each change of `spec`.
pub(super) fn set_generation(object: &mut Value, earlier: &Value) {
    let generation = earlier["metadata"]["generation"].as_u64().unwrap_or(1);
    let has_changed = object["spec"] != earlier["spec"];
    object.map_at(&["metadata"]).insert(
        "generation".into(),
        generation.saturating_add(has_changed.into()).into(),
    );
}

/// Whose an object is. One that was written by hand for `--observed` need not have every mark.
fn find(owner: &Owner, planned: &Planned, live: &Value) -> Found {
    if !World::is_child(live, &owner.id)
        && let Claim::Theirs(reason) = owner.claim(live, planned, owner.rival(live))
    {
        return Found::Theirs(reason);
    }
    if live.is_terminating() {
        return Found::Terminating;
    }
    // Owner references are replaced whole here, so none needs a write of its own to go.
    Found::Child {
        is_controlled: false,
    }
}
