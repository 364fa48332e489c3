//! What a reconcile says about itself: status, Events and the log.

use konsort_apply::{Findings, contested};
use konsort_cluster::{Patch, StatusUpdate};
use konsort_domain::{Event, Failure, FailureClass, Manifest};
use konsort_kordinator::Verdict;
use serde_json::{Map, Value};

use super::{Cycle, Halt};

impl Cycle<'_> {
    /// Writes status if it differs. `events` are raised only by a reconcile that changed something.
    pub(super) async fn report(
        &mut self,
        findings: Findings,
        mut fields: Map<String, Value>,
        mut events: Vec<Event>,
    ) -> Result<(), Halt> {
        self.standing = Some(findings.standing());
        let problem = self.note_problem(findings.problem());

        let backup = match findings {
            Findings::Applied { .. } => self.note_backups(&mut fields),
            _ => None,
        };

        let written = self.write_status(&findings, fields).await;
        if !self.wrote {
            events.clear();
        }
        for event in events.iter().chain(&problem).chain(&backup) {
            self.cluster.raise(&self.resource, event).await;
        }
        written
    }

    /// Reports a failure, and says what it means for the schedule.
    pub(super) async fn fail(&mut self, failure: Failure) -> Verdict {
        let reported = self
            .report(Findings::Failed(failure.clone()), Map::new(), Vec::new())
            .await;
        match failure.class {
            FailureClass::Denied if reported.is_ok() => Verdict::Denied,
            FailureClass::Permanent if reported.is_ok() => Verdict::Permanent(failure.message),
            _ => Verdict::Transient(failure.message),
        }
    }

    /// The Event for a problem, unless the CR is known to have it already.
    fn note_problem(&self, problem: Option<(&str, &str)>) -> Option<Event> {
        let mut failures = self.controller.failures.lock();
        let Some((reason, message)) = problem else {
            if failures.remove(&self.work.key).is_some() {
                tracing::info!("recovered");
            }
            return None;
        };
        let earlier = failures.insert(self.work.key.clone(), message.into());
        if earlier.as_deref() == Some(message) {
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
        findings: &Findings,
        fields: Map<String, Value>,
    ) -> Result<(), Halt> {
        let options = self.program.as_ref().map(|program| program.entry.status);
        let Some(options) = options.filter(|options| options.enabled) else {
            return Ok(());
        };
        if self.other_holder().is_some() {
            return Ok(());
        }
        let has_subresource = self.definition.resource.has_status;
        let is_paused = matches!(findings, Findings::Paused { .. });

        let mut update = StatusUpdate {
            fields,
            conditions: Vec::new(),
            // Without the subresource each write raises the generation, so recording that would never end.
            observes_generation: options.observed_generation && has_subresource && !is_paused,
        };
        if options.conditions {
            update.conditions = findings.conditions(&self.resource, options.ready);
            update
                .conditions
                .extend(contested(&self.resource, self.work.contested));
            update.conditions.extend(self.unpruned_condition());
            if let Findings::Applied { .. } = findings {
                update.conditions.extend(self.backup_condition());
            }
        } else {
            update.fields.remove("conditions");
        }
        let is_repeated = self.note_status(&update);
        let Some(mut patch) = update.patch(&self.resource, &self.request.schema, self.request.now)
        else {
            return Ok(());
        };

        // Our own conditions are no reason to plan again.
        let mut changed = patch["status"].as_object().into_iter().flat_map(Map::keys);
        let changes_fields = changed.any(|key| key != "conditions" && key != "observedGeneration");
        if is_repeated && Box::pin(self.is_status_contested(&patch)).await {
            let cluster = self.cluster;
            self.name_holder(cluster.katalog_label()).await?;
            patch["metadata"]["resourceVersion"] =
                self.resource["metadata"]["resourceVersion"].clone();
        }
        let patch = if has_subresource {
            Patch::Status(&patch)
        } else {
            Patch::Merge(&patch)
        };
        let has_changed = self.write(patch).await?;
        self.wrote |= has_changed && changes_fields;
        if is_repeated && has_changed {
            self.count_overwrite();
        }
        Ok(())
    }
}
