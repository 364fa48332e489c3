//! Runs a `Simulate` file: several reconciles against a [`World`], checked against expectations.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use konsort_domain::{
    Action, Failure, FailureClass, Manifest, ObjectId, Plan, Policy, marks, merge_patch,
};
use konsort_katalog::model::{Expectation, Operation, Simulation};
use serde_json::{Value, json};

use crate::{Revision, offline::World};

/// One write that a simulated reconcile made.
#[derive(Clone, Debug)]
pub struct Write {
    /// The cycle, from 1.
    pub cycle: usize,
    /// The entry that made it.
    pub entry: String,
    /// `create`, `update`, `delete`, or `patch` for the CR itself.
    pub verb: &'static str,
    /// The resource name, such as `deployments`.
    pub resource: String,
    /// The object's name.
    pub name: String,
}

/// What a simulation did.
#[derive(Debug, Default)]
pub struct Run {
    /// Its writes, in order.
    pub writes: Vec<Write>,
    /// Each failed reconcile's entry and message.
    pub errors: Vec<(String, String)>,
    /// The expectations that did not hold.
    pub unmet: Vec<String>,
}

struct Simulator {
    world: World,
    /// What was last applied to each child.
    applied: BTreeMap<ObjectId, Value>,
    now: Timestamp,
    writes: Vec<(&'static str, Arc<Value>)>,
}

/// Reconciles the first CR of each entry's kind among `resources`. The rest, and `others`, merely exist.
pub async fn run(
    revision: &Revision,
    simulation: &Simulation,
    resources: Vec<Value>,
    others: Vec<Value>,
) -> Run {
    let mut simulator = Simulator {
        world: World::new(revision, others),
        applied: BTreeMap::new(),
        now: Timestamp::now(),
        writes: Vec::new(),
    };
    let mut subjects = BTreeMap::new();
    for mut resource in resources {
        simulation.target.iter().for_each(|target| {
            resource.set_annotation(marks::TARGET_SELECTORS[1], target.as_str())
        });
        let stored = simulator.world.store(resource);
        revision
            .program_for(&stored)
            .map(|program| subjects.entry(&program.entry.name).or_insert(stored.id()));
    }

    let mut run = Run::default();
    if subjects.is_empty() {
        run.unmet
            .push("no CR is of a kind that the Katalog reconciles".into());
    }
    for cycle in 1..=simulation.cycles {
        for program in &revision.programs {
            let entry = &program.entry.name;
            let Some(resource) = subjects
                .get(entry)
                .and_then(|id| simulator.world.objects.get(id))
                .cloned()
            else {
                continue;
            };
            match simulator
                .world
                .plan(program, resource.clone(), simulator.now)
                .await
            {
                Ok(plan) => simulator.apply(&resource, plan),
                Err(Failure {
                    class: FailureClass::Gated,
                    ..
                }) => {}
                Err(failure) => run.errors.push((entry.clone(), failure.message)),
            }
            for (verb, object) in std::mem::take(&mut simulator.writes) {
                run.writes.push(Write {
                    cycle,
                    entry: entry.clone(),
                    verb,
                    resource: simulator.world.plural(&object.kind()),
                    name: object.name().into(),
                });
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
        match subjects.contains_key(entry) {
            true => run.check(expectation, Some(entry), simulation.cycles),
            false => run
                .unmet
                .push(format!("{entry}: there is no such entry with a CR")),
        }
    }
    run
}

impl Simulator {
    fn apply(&mut self, resource: &Value, plan: Plan) {
        let (owner, mut created) = (resource.id(), marks::created(resource));
        let children: Vec<_> = self.world.children(&owner).into_iter().cloned().collect();
        for planned in &plan.objects {
            let id = planned.id();
            let live = self.world.objects.get(&id).cloned();
            let made_before = planned.policy == Policy::CreateOnce && !created.insert(id.mark());
            let verb = match planned.policy.action(live.is_some(), made_before) {
                Action::Create => "create",
                Action::Update
                    if children.iter().any(|child| child.id() == id)
                        && self.applied.get(&id) != Some(&planned.object) =>
                {
                    "update"
                }
                _ => continue,
            };
            let mut object = planned.object.clone();
            object.set_annotation(marks::OWNER, owner.mark());
            let lifetime =
                planned
                    .retain
                    .then_some(marks::RETAINED)
                    .or((planned.pinned || planned.policy == Policy::CreateOnce)
                        .then_some(marks::ONCE));
            lifetime.inspect(|&lifetime| object.set_annotation(marks::LIFETIME, lifetime));
            object["metadata"]["creationTimestamp"] = live.map_or_else(
                || format!("{:.0}", self.now).into(),
                |live| live["metadata"]["creationTimestamp"].clone(),
            );
            self.applied.insert(id, planned.object.clone());
            self.writes.push((verb, self.world.store(object)));
        }
        for child in children.into_iter().filter(|child| {
            plan.objects
                .iter()
                .all(|planned| planned.id() != child.id())
        }) {
            if child.annotation(marks::LIFETIME).is_none() || plan.remove.contains(&child.id()) {
                self.world.objects.remove(&child.id());
                self.writes.push(("delete", child));
            }
        }

        let mut updated = plan.patched(resource);
        if !plan.status.is_empty() {
            merge_patch(&mut updated, &json!({"status": plan.status}));
        }
        if !created.is_empty() {
            updated.set_annotation(marks::CREATED, marks::created_value(resource, &created));
        }
        let stored = self.world.store(updated);
        if *stored != *resource {
            self.writes.push(("patch", stored));
        }
    }
}

fn matches(operation: &Operation, write: &Write) -> bool {
    // Orkestra's older files say `create` where its newer ones say `apply`.
    let has_verb = |verb: &str| {
        verb == write.verb
            || matches!(
                (verb, write.verb),
                ("apply", "create" | "update") | ("patch", "update") | ("update", "patch")
            )
    };
    operation.resource.eq_ignore_ascii_case(&write.resource)
        && operation.cycle.is_none_or(|cycle| cycle == write.cycle)
        && operation.verb.as_deref().is_none_or(has_verb)
        && operation
            .name
            .as_ref()
            .is_none_or(|name| *name == write.name)
}

fn describe(operation: &Operation) -> String {
    let name = operation
        .name
        .as_ref()
        .map(|name| format!("/{name}"))
        .unwrap_or_default();
    let cycle = operation
        .cycle
        .map(|cycle| format!(" in cycle {cycle}"))
        .unwrap_or_default();
    format!(
        "{} {}{name}{cycle}",
        operation.verb.as_deref().unwrap_or("a write to"),
        operation.resource
    )
}

impl Run {
    fn check(&mut self, expectation: &Expectation, entry: Option<&String>, cycles: usize) {
        let is_meant = |name: &String| entry.is_none_or(|entry| entry == name);
        let writes: Vec<_> = self
            .writes
            .iter()
            .filter(|write| is_meant(&write.entry))
            .collect();
        let count = |operation| {
            writes
                .iter()
                .filter(|write| matches(operation, write))
                .count()
        };
        let mut unmet = Vec::new();

        let quiet_from = expectation
            .steady_at
            .or(expectation.steady.then_some(cycles));
        if let Some((from, late)) = quiet_from
            .and_then(|from| Some((from, writes.iter().find(|write| write.cycle >= from)?)))
        {
            unmet.push(format!(
                "expected no writes from cycle {from}, but cycle {} has {} {}/{}",
                late.cycle, late.verb, late.resource, late.name
            ));
        }
        if let Some((_, error)) = self
            .errors
            .iter()
            .find(|(name, _)| expectation.no_errors && is_meant(name))
        {
            unmet.push(format!("expected no errors, but: {error}"));
        }
        let missing = expectation
            .operations
            .iter()
            .filter(|operation| count(operation) < operation.count);
        unmet.extend(missing.map(|operation| format!("expected {}", describe(operation))));
        unmet.extend(
            expectation
                .absent
                .iter()
                .filter(|operation| count(operation) > 0)
                .map(|operation| format!("did not expect {}", describe(operation))),
        );
        self.unmet.extend(
            unmet
                .into_iter()
                .map(|text| entry.map_or_else(|| text.clone(), |entry| format!("{entry}: {text}"))),
        );
    }
}
