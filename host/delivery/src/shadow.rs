//! Decides, from a shadow run, whether a revision may reach any CR.

use std::{collections::HashMap, sync::Arc};

use konsort_cluster::Change;
use konsort_controller::{Controller, Shadow, Trial, dry_run, is_reconciled};
use konsort_domain::{Failure, Manifest, ObjectId};
use konsort_revision::{Program, Revision};
use konsort_rollout::{Canary, Refusal, Stage};
use serde_json::Value;

use crate::{Delivery, access};

/// How many changes of each kind the API server is asked to check.
const DRY_RUNS_PER_KIND: usize = 3;
/// The default `maxDeletes` is half of the children, and at least this.
const MIN_DEFAULT_MAX_DELETES: usize = 10;
/// The shortest `rollout.accept` that counts: `sha256:` and twelve digits.
const MIN_ACCEPT_LENGTH: usize = 19;

/// Why a changed entry may not go live.
#[derive(Debug, thiserror::Error)]
enum Objection {
    #[error("it changes the released contract of `{0}`")]
    Contract(String),
    #[error("this host lacks the right to {}", .0.join(", "))]
    Rights(Vec<String>),
    #[error(transparent)]
    AccessReview(konsort_cluster::Error),
    #[error("it fails on {0}: {1}")]
    Fails(ObjectId, Failure),
    #[error(
        "it would delete {deletions} of {children} children, and `rollout.maxDeletes` is {limit}"
    )]
    Deletes {
        deletions: usize,
        children: usize,
        limit: usize,
    },
}

/// Whether `rollout.accept` lets this program go live untried.
fn is_accepted_untried(program: &Program) -> bool {
    let accept = program.entry.rollout.accept.as_deref().unwrap_or_default();
    accept.len() >= MIN_ACCEPT_LENGTH && program.entry.digest.starts_with(accept)
}

impl Delivery {
    /// Tries each changed entry, and gives the canaries that must follow.
    pub(crate) async fn shadow(&self, revision: Arc<Revision>) -> Result<Vec<Canary>, Refusal> {
        let rolled_back = self
            .controllers
            .context()
            .records
            .with(|state| state.rolled_back.clone());
        let mut canaries = Vec::new();
        for program in &revision.programs {
            if !self.has_changed(program) || is_accepted_untried(program) {
                continue;
            }
            let entry = &program.entry;
            let refusal = |stage, reason| Refusal {
                stage,
                entry: Some(entry.name.clone()),
                digest: entry.digest.clone(),
                reason,
            };
            if let Some((digest, reason)) = &rolled_back
                && *digest == revision.digest
                && entry.rollout.canary.is_some()
            {
                return Err(refusal(Stage::Canary, reason.clone()));
            }
            self.examine(program)
                .await
                .map_err(|objection| refusal(Stage::Shadow, objection.to_string()))?;

            if let Some((percent, bake)) = entry.rollout.canary
                && self.has_accepted()
            {
                canaries.push(Canary::new(
                    entry.name.clone(),
                    entry.digest.clone(),
                    percent,
                    bake,
                ));
            }
        }
        Ok(canaries)
    }

    /// Whether an entry's plans may differ from those of the accepted revision.
    fn has_changed(&self, program: &Program) -> bool {
        let entry = &program.entry;
        if self.has_accepted() {
            self.revision()
                .program(&entry.name)
                .is_none_or(|old| old.entry.digest != entry.digest)
        } else {
            self.controllers
                .context()
                .records
                .with(|state| state.entries.get(&entry.name) != Some(&entry.digest))
        }
    }

    async fn examine(&self, program: &Program) -> Result<(), Objection> {
        let context = self.controllers.context();
        let released = context.records.with(|state| state.contracts.clone());
        for plugin in program.plugins() {
            if released
                .get(&plugin.name)
                .is_some_and(|contract| plugin.contract.as_ref() != Some(contract))
            {
                return Err(Objection::Contract(plugin.name.clone()));
            }
        }

        let controller = self.controllers.of_kind(&program.entry.kind);
        let old = controller
            .as_ref()
            .filter(|_| self.has_accepted())
            .and_then(|controller| controller.program());
        // With nothing to fall back on, a refusal would keep nothing safe.
        if context.records.with(|state| !state.revision.is_empty()) {
            let missing = access::missing_for_change(context, program, old.as_deref())
                .await
                .map_err(Objection::AccessReview)?;
            if !missing.is_empty() {
                return Err(Objection::Rights(missing));
            }
        }

        match controller {
            Some(controller) => {
                self.try_on_resources(program, old.as_deref(), &controller)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn try_on_resources(
        &self,
        program: &Program,
        old: Option<&Program>,
        controller: &Controller,
    ) -> Result<(), Objection> {
        controller.synced().await;
        let Some(definition) = controller.definition() else {
            return Ok(());
        };
        let context = self.controllers.context();
        let shadow = Shadow::new(context, &definition);
        let mut findings = Findings::default();
        shadow
            .try_all(program, controller.resources(), |trial| findings.add(trial))
            .await;

        for (resource, failure) in findings.failures {
            let old_plans = match old {
                Some(old) => shadow
                    .try_one(old, Value::clone(&resource))
                    .await
                    .result
                    .is_ok(),
                None => false,
            };
            if old_plans || is_reconciled(&resource) {
                return Err(Objection::Fails(resource.id(), failure));
            }
        }

        let Findings {
            children,
            deletions,
            untested,
            denied,
            ..
        } = findings;
        let limit = program
            .entry
            .rollout
            .max_deletes
            .unwrap_or((children / 2).max(MIN_DEFAULT_MAX_DELETES));
        if deletions > limit {
            return Err(Objection::Deletes {
                deletions,
                children,
                limit,
            });
        }

        for (owner, change) in findings.samples {
            dry_run(&context.cluster, &change)
                .await
                .map_err(|error| Objection::Fails(owner, error.into()))?;
        }
        let entry = &program.entry;
        tracing::info!(
            entry = entry.name,
            digest = entry.digest,
            deletions,
            untested,
            denied,
            "passed its shadow run"
        );
        Ok(())
    }
}

/// What the trials of one program add up to.
#[derive(Default)]
struct Findings {
    children: usize,
    deletions: usize,
    untested: usize,
    denied: usize,
    /// The CRs that it fails on, and that are not known to fail already.
    failures: Vec<(Arc<Value>, Failure)>,
    /// The changes for the API server to check, each with its CR.
    samples: Vec<(ObjectId, Change)>,
    /// How many samples there are of each kind, as a creation and as an update.
    sampled: HashMap<(String, bool), usize>,
}

impl Findings {
    fn add(&mut self, trial: Trial) {
        self.children += trial.children;
        self.untested += usize::from(trial.is_untested());
        self.denied += usize::from(trial.new_denial().is_some());

        // Where the CR says that it fails already, nothing can get worse.
        let works = is_reconciled(&trial.resource);
        if let Some(failure) = trial.failure()
            && (works || trial.resource.condition("Ready").is_none())
        {
            self.failures
                .push((trial.resource.clone(), failure.clone()));
        }

        for change in trial.result.into_iter().flatten() {
            if change.desired.is_none() {
                self.deletions += 1;
                continue;
            }
            let sampled = self
                .sampled
                .entry((change.id.kind.clone(), change.before.is_some()))
                .or_default();
            if works && *sampled < DRY_RUNS_PER_KIND {
                *sampled += 1;
                self.samples.push((trial.resource.id(), change));
            }
        }
    }
}
