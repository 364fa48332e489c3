//! What a reconcile says about itself: status, Events and the log.

use konsort_cluster::{Condition, Patch, StatusUpdate};
use konsort_domain::{Event, Failure, FailureClass, Manifest};
use konsort_kordinator::Verdict;
use serde_json::{Map, Value};

use super::{Cycle, Halt};

/// How a reconcile went.
pub(super) enum Findings {
    Applied {
        fields: Map<String, Value>,
        obstacle: Option<String>,
        conflict: Option<String>,
    },
    Deleting {
        fields: Map<String, Value>,
        awaited: String,
    },
    Failed(Failure),
}

fn condition(
    kind: &'static str,
    holds: bool,
    reason: &'static str,
    message: impl Into<String>,
) -> Condition {
    Condition {
        kind,
        holds,
        reason,
        message: message.into(),
    }
}

impl Findings {
    fn into_status(self) -> (Map<String, Value>, Vec<Condition>) {
        match self {
            Self::Applied {
                fields,
                obstacle,
                conflict,
            } => {
                let ready = conflict.map_or(
                    condition("Ready", true, "ReconcileSucceeded", ""),
                    |cause| condition("Ready", false, "Conflict", cause),
                );
                let children = obstacle
                    .map_or(condition("ChildrenReady", true, "AllReady", ""), |cause| {
                        condition("ChildrenReady", false, "Waiting", cause)
                    });
                (fields, vec![ready, children])
            }
            Self::Deleting { fields, awaited } => {
                (fields, vec![condition("Ready", false, "Deleting", awaited)])
            }
            Self::Failed(Failure {
                class: FailureClass::Denied,
                message,
            }) => {
                let denied = condition("ValidationFailed", true, "DenyRuleViolation", &message);
                (
                    Map::new(),
                    vec![condition("Ready", false, "ReconcileError", message), denied],
                )
            }
            Self::Failed(failure) => (
                Map::new(),
                vec![condition("Ready", false, "ReconcileError", failure.message)],
            ),
        }
    }
}

impl Cycle<'_> {
    /// Writes status if it differs. Events are raised only by a reconcile that changed something.
    pub(super) async fn report(
        &mut self,
        findings: Findings,
        mut events: Vec<Event>,
    ) -> Result<(), Halt> {
        let (fields, mut conditions) = findings.into_status();
        let problem = conditions
            .first()
            .filter(|ready| !ready.holds && ready.reason != "Deleting")
            .cloned();
        let problem_event = self.note_problem(problem);
        if self.work.contested {
            conditions.push(condition(
                "Contested",
                true,
                "ChildrenRewritten",
                "something else keeps changing this resource's children, so repairs are slowed",
            ));
        } else if self.resource.condition("Contested").is_some() {
            conditions.push(condition("Contested", false, "Calm", ""));
        }

        let written = self.write_status(fields, conditions).await;
        if !self.wrote {
            events.clear();
        }
        for event in events.iter().chain(&problem_event) {
            self.context.cluster.raise(&self.resource, event).await;
        }
        written
    }

    /// The Event for a problem, unless the CR is known to have it already.
    fn note_problem(&self, problem: Option<Condition>) -> Option<Event> {
        let mut failures = self.controller.failures.lock();
        let Some(Condition {
            reason, message, ..
        }) = problem
        else {
            if failures.remove(&self.work.key).is_some() {
                tracing::info!("recovered");
            }
            return None;
        };
        if failures
            .insert(self.work.key.clone(), message.clone())
            .as_ref()
            == Some(&message)
        {
            return None;
        }
        tracing::warn!(error = message, "failed");
        let is_in_status = self.resource.condition("Ready").is_some_and(|ready| {
            message.starts_with(ready["message"].text().trim_end_matches('…'))
                && ready["reason"] == reason
        });
        (!is_in_status).then(|| Event::warning(reason, message))
    }

    async fn write_status(
        &mut self,
        fields: Map<String, Value>,
        conditions: Vec<Condition>,
    ) -> Result<(), Halt> {
        let has_subresource = self.definition.resource.has_status;
        let Some(options) = self
            .program
            .as_ref()
            .map(|program| program.entry.status)
            .filter(|options| options.enabled)
        else {
            return Ok(());
        };
        // Without the subresource each write raises the generation, so recording that would never end.
        let mut update = StatusUpdate {
            fields,
            conditions,
            observes_generation: options.observed_generation && has_subresource,
        };
        if !options.conditions {
            update.conditions.clear();
            update.fields.remove("conditions");
        }
        let Some(patch) = update.patch(&self.resource, &self.request.schema, self.request.now)
        else {
            return Ok(());
        };
        // Our own conditions are no reason to plan again.
        let changes_fields = patch["status"].as_object().is_some_and(|changes| {
            changes
                .keys()
                .any(|key| key != "conditions" && key != "observedGeneration")
        });
        let patch = if has_subresource {
            Patch::Status(&patch)
        } else {
            Patch::Merge(&patch)
        };
        self.wrote |= self.write(patch).await? && changes_fields;
        Ok(())
    }

    /// Reports a failure, and says what it means for the schedule.
    pub(super) async fn fail(&mut self, failure: Failure) -> Verdict {
        let is_reported = self
            .report(Findings::Failed(failure.clone()), Vec::new())
            .await
            .is_ok();
        match failure.class {
            FailureClass::Denied if is_reported => Verdict::Denied,
            FailureClass::Permanent if is_reported => Verdict::Permanent(failure.message),
            _ => Verdict::Transient(failure.message),
        }
    }
}
