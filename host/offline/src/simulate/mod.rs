//! Runs a `Simulate` file: reconciles against a [`World`], plays its steps, and checks its expectations.

mod apply;
mod cycle;
mod expect;
mod names;
mod state;
mod statuses;
mod steps;
mod writes;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use konsort_domain::{Event, Manifest, ObjectId, marks};
use konsort_katalog::model::{Expectation, Simulation};
use konsort_revision::Revision;
use serde_json::Value;
pub use writes::Write;

use crate::world::World;

/// What a simulation did, or one of its steps.
#[derive(Debug, Default)]
pub struct Run {
    /// Its writes, in order.
    pub writes: Vec<Write>,
    /// Each failed reconcile's entry and message.
    pub errors: Vec<(String, String)>,
    /// The expectations that did not hold, those of its steps too.
    pub unmet: Vec<String>,
    /// The fields of its CRs that their schema lacks.
    pub warnings: Vec<String>,
    /// The name of each step that was played, and what followed it. None is played after a failure.
    pub steps: Vec<(String, Run)>,
    /// Each Event's entry, and the Event.
    events: Vec<(String, Event)>,
    denials: Vec<Denial>,
}

#[derive(Debug)]
struct Denial {
    entry: String,
    message: String,
    /// Whether the schema refused the CR, so that it was never stored.
    is_by_schema: bool,
}

struct Simulator<'a> {
    revision: &'a Revision,
    cycles: usize,
    world: World,
    katalog_label: String,
    /// The CR that each entry reconciles.
    subjects: BTreeMap<&'a str, ObjectId>,
    /// What was last applied to each child.
    applied: BTreeMap<ObjectId, Value>,
    now: Timestamp,
    /// The verb and the object of each write in this reconcile.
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
        revision,
        cycles: simulation.cycles,
        world: World::new(revision, others),
        katalog_label: konsort_contract::label_value(&revision.name),
        subjects: BTreeMap::new(),
        applied: BTreeMap::new(),
        now: Timestamp::now(),
        writes: Vec::new(),
    };
    let mut run = Run::default();
    run.unmet
        .extend(names::unknown_target(revision, simulation));
    for mut resource in resources {
        if let Some(target) = &simulation.target {
            resource.set_annotation(marks::TARGET_SELECTORS[1], target.as_str());
        }
        simulator.create(resource, &mut run);
    }
    if simulator.subjects.is_empty() {
        run.unmet
            .push("no CR is of a kind that the Katalog reconciles".into());
    }
    simulator
        .run_and_check(&simulation.expect, &simulation.expect_of, &mut run)
        .await;

    for step in &simulation.steps {
        if !run.unmet.is_empty() {
            break;
        }
        let mut followed = Run::default();
        match simulator.play(step, &mut followed) {
            Ok(()) => {
                simulator
                    .run_and_check(&step.expect.all, &step.expect.by_entry, &mut followed)
                    .await
            }
            Err(mistake) => followed.unmet.push(mistake),
        }
        run.unmet.extend(
            followed
                .unmet
                .iter()
                .map(|text| format!("{}: {text}", step.name)),
        );
        run.steps.push((step.name.clone(), followed));
    }
    run
}

impl Simulator<'_> {
    /// Stores one of the file's CRs, unless its schema refuses it.
    fn create(&mut self, resource: Value, run: &mut Run) {
        let Some(program) = self.revision.program_for(&resource) else {
            self.world.store(resource);
            return;
        };
        let entry = &program.entry.name;
        run.warnings.extend(self.world.unknown_fields(&resource));
        let id = match self.world.refusal(&resource) {
            Some(message) => {
                run.denials.push(Denial {
                    entry: entry.clone(),
                    message,
                    is_by_schema: true,
                });
                resource.id()
            }
            None => self.world.store(resource).id(),
        };
        self.subjects.entry(entry).or_insert(id);
    }

    async fn run_and_check(
        &mut self,
        all: &Expectation,
        by_entry: &BTreeMap<String, Expectation>,
        run: &mut Run,
    ) {
        self.run_cycles(run).await;
        let unmet = self.unmet(all, by_entry, run);
        run.unmet.extend(unmet);
    }
}
