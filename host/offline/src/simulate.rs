//! Runs a `Simulate` file: several reconciles against a [`World`], checked against expectations.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use konsort_apply::{Claim, Decision, Found, Lifetime, Owner};
use konsort_domain::{
    Failure, FailureClass, Manifest, ObjectId, Plan, Planned, Policy, marks, merge_patch,
};
use konsort_katalog::model::Simulation;
use konsort_revision::{Program, Revision};
use serde_json::{Value, json};

pub use crate::expect::{Run, Write};
use crate::world::World;

/// Reconciles the first CR of each entry's kind among `resources`. The rest, and `others`, merely exist.
pub async fn run(
    revision: &Revision,
    simulation: &Simulation,
    resources: Vec<Value>,
    others: Vec<Value>,
) -> Run {
    let mut simulator = Simulator {
        world: World::new(revision, others),
        katalog_label: konsort_contract::label_value(&revision.name),
        applied: BTreeMap::new(),
        now: Timestamp::now(),
        writes: Vec::new(),
    };
    let mut subjects = BTreeMap::new();
    for mut resource in resources {
        if let Some(target) = &simulation.target {
            resource.set_annotation(marks::TARGET_SELECTORS[1], target.as_str());
        }
        let stored = simulator.world.store(resource);
        if let Some(program) = revision.program_for(&stored) {
            subjects.entry(&program.entry.name).or_insert(stored.id());
        }
    }

    let mut run = Run::default();
    if subjects.is_empty() {
        run.unmet
            .push("no CR is of a kind that the Katalog reconciles".into());
    }
    for cycle in 1..=simulation.cycles {
        for program in &revision.programs {
            if let Some(subject) = subjects.get(&program.entry.name) {
                simulator.reconcile(program, subject, cycle, &mut run).await;
            }
        }
        simulator.now = simulator
            .now
            .checked_add(SignedDuration::from_secs(1))
            .unwrap_or(simulator.now);
    }
    run.errors.dedup();

    run.check(&simulation.expect, None, simulation.cycles);
    for (entry, expectation) in &simulation.expect_of {
        if subjects.contains_key(entry) {
            run.check(expectation, Some(entry), simulation.cycles);
        } else {
            run.unmet
                .push(format!("{entry}: there is no such entry with a CR"));
        }
    }
    run
}

struct Simulator {
    world: World,
    katalog_label: String,
    /// What was last applied to each child.
    applied: BTreeMap<ObjectId, Value>,
    now: Timestamp,
    /// The verb and the object of each write in this reconcile.
    writes: Vec<(&'static str, Arc<Value>)>,
}

impl Simulator {
    async fn reconcile(
        &mut self,
        program: &Program,
        subject: &ObjectId,
        cycle: usize,
        run: &mut Run,
    ) {
        let Some(resource) = self.world.objects.get(subject).cloned() else {
            return;
        };
        if marks::is_paused(&resource) {
            return;
        }

        let entry = &program.entry.name;
        match self.world.plan(program, resource.clone(), self.now).await {
            Ok(plan) => self.apply(&resource, &plan),
            Err(Failure {
                class: FailureClass::Gated,
                ..
            }) => {}
            Err(failure) => run.errors.push((entry.clone(), failure.message)),
        }

        for (verb, object) in self.writes.drain(..) {
            run.writes.push(Write {
                cycle,
                entry: entry.clone(),
                verb,
                resource: self.world.plural(&object.kind()),
                name: object.name().into(),
            });
        }
    }

    fn apply(&mut self, resource: &Value, plan: &Plan) {
        let katalog_label = self.katalog_label.clone();
        let owner = Owner::new(resource, &katalog_label);
        let children: Vec<_> = self
            .world
            .children(&owner.id)
            .into_iter()
            .cloned()
            .collect();

        let mut created = owner.created.clone();
        for planned in &plan.objects {
            self.write(&owner, planned);
            if planned.policy == Policy::CreateOnce {
                created.insert(planned.id().mark());
            }
        }

        let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
        for child in children {
            let id = child.id();
            if !listed.contains(&id) && owner.removal(plan, &id, Lifetime::of(&child)).is_some() {
                self.world.objects.remove(&id);
                self.writes.push(("delete", child));
            }
        }

        self.update_resource(resource, plan, &created);
    }

    fn write(&mut self, owner: &Owner, planned: &Planned) {
        let id = planned.id();
        let live = self.world.objects.get(&id).cloned();
        let found = live
            .as_ref()
            .map_or(Found::Nothing, |live| find(owner, planned, live));
        let verb = match owner.decide(planned, found) {
            Decision::Create => "create",
            Decision::Apply if self.applied.get(&id) != Some(&planned.object) => "update",
            _ => return,
        };

        let mut object = owner.child(planned, &id, live.as_deref().map(Lifetime::of));
        object["metadata"]["creationTimestamp"] = match live {
            Some(live) => live["metadata"]["creationTimestamp"].clone(),
            None => format!("{:.0}", self.now).into(),
        };
        self.applied.insert(id, planned.object.clone());
        self.writes.push((verb, self.world.store(object)));
    }

    /// Stores the plan's patch and status, and the record of the `onCreate` objects.
    fn update_resource(&mut self, resource: &Value, plan: &Plan, created: &BTreeSet<String>) {
        let mut updated = plan.patched(resource);
        if !plan.status.is_empty() {
            merge_patch(&mut updated, &json!({"status": plan.status}));
        }
        if !created.is_empty() {
            updated.set_annotation(marks::CREATED, marks::created_value(resource, created));
        }

        let stored = self.world.store(updated);
        if *stored != *resource {
            self.writes.push(("patch", stored));
        }
    }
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
