//! Decides, from a shadow run, whether a revision may go live.

use std::{collections::HashMap, sync::Arc};

use konsort_domain::Manifest;

use super::Refusal;
use crate::{
    Operator, Program, Revision, Runner,
    runner::is_settled,
    shadow::{Shadow, dry_run},
};

/// How many changes of each kind the API server is asked to check.
const DRY_RUNS_PER_KIND: usize = 3;
const LEAST_MAX_DELETES: usize = 10;
/// The shortest `rollout.accept` that counts: `sha256:` and twelve digits.
const LEAST_ACCEPT: usize = 19;

/// Whether `rollout.accept` lets this program go live untried.
pub(super) fn is_accepted(Program { entry, .. }: &Program) -> bool {
    let accepted = entry.rollout.accept.as_deref().unwrap_or_default();
    accepted.len() >= LEAST_ACCEPT && entry.digest.starts_with(accepted)
}

impl Operator {
    /// The entries whose plans may differ from those of the last good revision.
    pub(super) fn changed<'r>(&self, revision: &'r Revision) -> Vec<&'r Arc<Program>> {
        let active = self.revision();
        let last = |name: &str| match self.has_last_good() {
            true => active
                .program(name)
                .map(|program| program.entry.digest.clone()),
            false => self
                .host
                .records
                .with(|state| state.entries.get(name).cloned()),
        };
        revision
            .programs
            .iter()
            .filter(|program| last(&program.entry.name).as_ref() != Some(&program.entry.digest))
            .collect()
    }

    pub(super) async fn judge(&self, revision: &Revision) -> Result<(), Refusal> {
        let rolled_back = self
            .host
            .records
            .with(|state| state.rolled_back.clone())
            .filter(|(digest, _)| *digest == revision.digest);
        for program in self.changed(revision) {
            let entry = &program.entry;
            let refusal =
                |step, reason| Refusal::new(Some(&entry.name), &entry.digest, step, reason);
            if is_accepted(program) {
                continue;
            } else if let Some((_, reason)) = rolled_back
                .clone()
                .filter(|_| entry.rollout.canary.is_some())
            {
                return Err(refusal("canary", reason));
            }
            self.examine(program)
                .await
                .map_err(|reason| refusal("shadow", reason))?;
        }
        Ok(())
    }

    async fn examine(&self, program: &Program) -> Result<(), String> {
        let released = self.host.records.with(|state| state.contracts.clone());
        if let Some(plugin) = program.plugins().iter().find(|plugin| {
            released
                .get(&plugin.name)
                .is_some_and(|contract| plugin.contract.as_ref() != Some(contract))
        }) {
            return Err(format!(
                "it changes the released contract of `{}`",
                plugin.name
            ));
        }
        let runner = self.runner_for(&program.entry.kind);
        let old = runner
            .as_ref()
            .and_then(|runner| runner.program())
            .filter(|_| self.has_last_good());
        let missing = self
            .lacks_for(program, old.as_deref())
            .await
            .map_err(|error| error.to_string())?;
        if !missing.is_empty() {
            return Err(format!(
                "this host lacks the right to {}",
                missing.join(", ")
            ));
        }
        match runner {
            Some(runner) => {
                self.try_on_resources(program, old.as_deref(), &runner)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn try_on_resources(
        &self,
        program: &Program,
        old: Option<&Program>,
        runner: &Runner,
    ) -> Result<(), String> {
        let Some(view) = self.filled_view(runner).await else {
            return Ok(());
        };
        let cluster = &self.host.cluster;
        let shadow = Shadow {
            cluster,
            kordinator: &self.host.kordinator,
            definition: &view.definition,
        };
        let (mut children, mut deletions, mut untested, mut denied) = (0, 0, 0, 0);
        let (mut suspects, mut samples, mut sampled) =
            (Vec::new(), Vec::new(), HashMap::<_, usize>::new());
        let trials = shadow.try_all(program, view.resources.all(), |trial| {
            children += trial.children;
            // Where the CR says that it fails already, nothing can get worse.
            let may_work =
                trial.resource.condition("Ready").is_none() || is_settled(&trial.resource);
            untested += usize::from(trial.is_untested());
            denied += usize::from(trial.new_denial().is_some());
            suspects.extend(
                trial
                    .failure()
                    .filter(|_| may_work)
                    .map(|failure| (trial.resource.clone(), failure.message.clone())),
            );
            for change in trial.result.into_iter().flatten() {
                deletions += usize::from(change.desired.is_none());
                let count = sampled
                    .entry((change.id.kind.clone(), change.before.is_some()))
                    .or_default();
                if change.desired.is_some()
                    && is_settled(&trial.resource)
                    && *count < DRY_RUNS_PER_KIND
                {
                    *count += 1;
                    samples.push((trial.resource.id(), change));
                }
            }
        });
        trials.await;

        for (resource, failure) in suspects {
            let old_works = match old {
                Some(old) => {
                    shadow
                        .try_one(old, (*resource).clone())
                        .await
                        .result
                        .is_ok()
                        || is_settled(&resource)
                }
                None => is_settled(&resource),
            };
            if old_works {
                return Err(format!("it fails on {}: {failure}", resource.id()));
            }
        }
        let limit = program
            .entry
            .rollout
            .max_deletes
            .unwrap_or((children / 2).max(LEAST_MAX_DELETES));
        if deletions > limit {
            return Err(format!(
                "it would delete {deletions} of {children} children, and `rollout.maxDeletes` is {limit}"
            ));
        }
        for (owner, change) in samples {
            dry_run(cluster, &change)
                .await
                .map_err(|error| format!("it fails on {owner}: {error}"))?;
        }
        tracing::info!(
            entry = program.entry.name,
            digest = program.entry.digest,
            deletions,
            untested,
            denied,
            "passed its shadow run"
        );
        Ok(())
    }
}
