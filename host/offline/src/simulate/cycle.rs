//! One simulated reconcile: plan, apply, report.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use konsort_apply::{Findings, Lifetime, StatusUpdate, with_waits};
use konsort_domain::{Event, Failure, FailureClass, Manifest, Plan, Request, marks};
use konsort_revision::Program;
use serde_json::{Map, Value};

use super::{Denial, Run, Simulator, Write};
use crate::world::World;

const CYCLE_TIME: Duration = Duration::from_secs(1);

impl Simulator<'_> {
    pub(super) async fn run_cycles(&mut self, run: &mut Run) {
        for cycle in 1..=self.cycles {
            for program in &self.revision.programs {
                let subject = self.subjects.get(program.entry.name.as_str());
                let Some(resource) = subject.and_then(|id| self.world.objects.get(id)).cloned()
                else {
                    continue;
                };
                self.reconcile(program, resource, run).await;

                for (verb, object) in self.writes.drain(..) {
                    run.writes.push(Write {
                        cycle,
                        entry: program.entry.name.clone(),
                        verb,
                        resource: self.world.plural(&object.kind()),
                        name: object.name().into(),
                    });
                }
            }
            self.pass(CYCLE_TIME);
        }
        run.errors.dedup();
    }

    pub(super) fn pass(&mut self, time: Duration) {
        self.now = self.now.saturating_add(time).unwrap_or(self.now);
    }

    async fn reconcile(&mut self, program: &Program, resource: Arc<Value>, run: &mut Run) {
        let entry = &program.entry.name;
        if resource.is_terminating() && !program.finalizes(&resource) {
            return self.collect(resource);
        }
        if marks::is_paused(&resource) && !resource.is_terminating() {
            return self.report(
                program,
                &resource,
                &Findings::Paused { children: None },
                Map::new(),
            );
        }

        let request = self.world.request(resource, self.now);
        let outcome = World::plan_for(program, &request)
            .await
            .and_then(|plan| self.carry_out(program, &request, plan));
        let failure = match outcome {
            Ok(events) => {
                return run
                    .events
                    .extend(events.into_iter().map(|event| (entry.clone(), event)));
            }
            Err(Failure {
                class: FailureClass::Gated,
                ..
            }) => return,
            Err(failure) => failure,
        };

        run.errors.push((entry.clone(), failure.message.clone()));
        if failure.class == FailureClass::Denied {
            run.denials.push(Denial {
                entry: entry.clone(),
                message: failure.message.clone(),
                is_by_schema: false,
            });
        }
        let findings = Findings::Failed(failure);
        run.events
            .extend(problem(&findings).map(|event| (entry.clone(), event)));
        self.report(program, &request.resource, &findings, Map::new());
    }

    /// Gives the Events that are raised.
    fn carry_out(
        &mut self,
        program: &Program,
        request: &Request,
        mut plan: Plan,
    ) -> Result<Vec<Event>, Failure> {
        let applied = self.apply(request, &plan)?;
        let resource = self.edit_resource(&request.resource, &plan, &applied.created);

        let findings = match plan.awaiting.take() {
            Some(awaited) if resource.is_terminating() => Findings::Deleting { awaited },
            None if resource.is_terminating() => {
                self.collect(resource);
                return Ok(plan.events);
            }
            _ => {
                let children = self.assess(request, &plan);
                Findings::Applied {
                    children: with_waits(children, &applied.waits),
                    conflict: applied.conflict,
                }
            }
        };
        self.report(program, &resource, &findings, plan.status);

        if self.writes.is_empty() {
            plan.events.clear();
        }
        plan.events.extend(problem(&findings));
        Ok(plan.events)
    }

    /// Stores the plan's patch, and the record of the objects that are not simply made again.
    fn edit_resource(
        &mut self,
        resource: &Value,
        plan: &Plan,
        created: &BTreeSet<String>,
    ) -> Arc<Value> {
        let mut stored = self.world.store(plan.patched(resource));
        let mut is_write = *stored != *resource;

        let before = marks::created(resource);
        if *created != before {
            // Of the host's own records, only that of `onCreate` objects counts against `steady`.
            is_write |= created
                .difference(&before)
                .any(|mark| !mark.starts_with(marks::SEEN));
            let mut recorded = Value::clone(&stored);
            recorded.set_annotation(marks::CREATED, marks::created_value(resource, created));
            stored = self.world.store(recorded);
        }
        if is_write {
            self.note_patch(&stored);
        }
        stored
    }

    /// Writes the status. The host's own conditions do not count as a write.
    fn report(
        &mut self,
        program: &Program,
        resource: &Value,
        findings: &Findings,
        fields: Map<String, Value>,
    ) {
        let options = program.entry.status;
        if !options.enabled {
            return;
        }
        let schema = self.world.schema(&resource.kind());
        let mut update = StatusUpdate {
            fields,
            ..StatusUpdate::default()
        };
        if !options.conditions {
            update.fields.remove("conditions");
        }
        let is_write =
            !update.fields.is_empty() && update.patch(resource, &schema, self.now).is_some();

        update.observes_generation =
            options.observed_generation && !matches!(findings, Findings::Paused { .. });
        if options.conditions {
            update.conditions = findings.conditions(resource, options.ready);
        }
        let mut updated = resource.clone();
        updated
            .map_at(&[])
            .insert("status".into(), update.status(resource, &schema, self.now));
        let stored = self.world.store(updated);
        if is_write {
            self.note_patch(&stored);
        }
    }

    /// All of one reconcile's changes to its CR count as one write.
    fn note_patch(&mut self, resource: &Arc<Value>) {
        if self.writes.last().is_none_or(|(verb, _)| *verb != "patch") {
            self.writes.push(("patch", resource.clone()));
        }
    }

    /// Lets a CR go, with every child that is not retained.
    fn collect(&mut self, resource: Arc<Value>) {
        let children: Vec<_> = self
            .world
            .children(&resource.id())
            .into_iter()
            .cloned()
            .collect();
        for child in children
            .into_iter()
            .filter(|child| Lifetime::of(child) != Lifetime::Retained)
        {
            self.delete(child);
        }
        self.delete(resource);
    }
}

fn problem(findings: &Findings) -> Option<Event> {
    findings
        .problem()
        .map(|(reason, message)| Event::warning(reason, message))
}
