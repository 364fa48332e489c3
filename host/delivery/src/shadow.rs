//! Decides, from a shadow run, whether a revision may reach any CR.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use konsort_cluster::{Change, Cluster, Definition, Shards};
use konsort_controller::{Context, Controller, LastResult, Shadow, Trial, dry_run, list_resources};
use konsort_domain::{Child, Failure, Manifest, ObjectId, Slots};
use konsort_revision::{Program, Revision};
use konsort_rollout::{Refusal, Stage};
use serde_json::Value;

use crate::{Delivery, access};

/// How many changes of each kind the API server is asked to check.
const DRY_RUNS_PER_KIND: usize = 3;
/// The default `maxDeletes` is half of the children, and at least this.
const MIN_DEFAULT_MAX_DELETES: usize = 10;

/// Why a changed entry may not go live.
#[derive(Debug, thiserror::Error)]
enum Objection {
    #[error("it changes the released contract of `{0}`")]
    Contract(String),
    #[error("this host lacks the right to {}", .0.join(", "))]
    Rights(Vec<String>),
    #[error(transparent)]
    Cluster(#[from] konsort_cluster::Error),
    #[error(
        "it changes the version, the namespace or the selectors of its CRs, which cannot be done in steps. Make that edit alone, without `steps` or with `rollout.accept`"
    )]
    Selection,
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

/// The digest of each entry that could be tried on no CR, since its plugin needs HTTP.
pub(crate) type Untested = BTreeMap<String, String>;

/// What a shadow run that found no fault has shown.
enum Evidence {
    Enough,
    None,
}

impl Delivery {
    /// Tries each changed entry on its live CRs.
    ///
    /// It must not write the records: the leader does not poll it while it writes them itself.
    pub(crate) async fn shadow(&self, revision: Arc<Revision>) -> Result<Untested, Refusal> {
        let mut untested = Untested::new();
        for program in self.programs_to_try(&revision) {
            let entry = &program.entry;
            let evidence = self.examine(&program).await.map_err(|objection| Refusal {
                stage: Stage::Shadow,
                entry: Some(entry.name.clone()),
                digest: entry.digest.clone(),
                reason: objection.to_string(),
            })?;
            if let Evidence::None = evidence {
                untested.insert(entry.name.clone(), entry.digest.clone());
            }
        }
        Ok(untested)
    }

    async fn examine(&self, program: &Program) -> Result<Evidence, Objection> {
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
        // Steps move the CRs that the accepted entry watches, in its version.
        if program.entry.rollout.steps.is_some()
            && controller
                .as_ref()
                .is_some_and(|controller| !controller.serves(&program.entry))
        {
            return Err(Objection::Selection);
        }
        // With nothing to fall back on, a refusal would keep nothing safe.
        if context.records.with(|state| !state.revision.is_empty()) {
            let missing = access::missing_for_change(context, program, old.as_deref()).await?;
            if !missing.is_empty() {
                return Err(Objection::Rights(missing));
            }
        }

        self.try_on_resources(program, old.as_deref(), controller.as_deref())
            .await
    }

    /// The CRs that a program would get. An entry that is new, or has come back, may have some with children.
    async fn resources_of(
        &self,
        program: &Program,
        controller: Option<&Controller>,
    ) -> Result<Option<(Definition, Vec<Arc<Child>>)>, Objection> {
        if let Some(controller) = controller.filter(|controller| controller.serves(&program.entry))
        {
            controller.synced().await?;
            return Ok(controller
                .definition()
                .map(|definition| (definition, controller.resources())));
        }

        let context = self.controllers.context();
        context
            .cluster
            .watch_children(&context.recorded_kinds())
            .await;
        Ok(list_resources(&context.cluster, &program.entry).await?)
    }

    async fn try_on_resources(
        &self,
        program: &Program,
        old: Option<&Program>,
        controller: Option<&Controller>,
    ) -> Result<Evidence, Objection> {
        let Some((definition, resources)) = self.resources_of(program, controller).await? else {
            return Ok(Evidence::Enough);
        };
        let context = self.controllers.context();
        let run = Run {
            program,
            old,
            controller,
        };
        let mut findings = Findings::default();
        for (slots, resources) in by_shard(context, resources) {
            let view = context.view(slots).await;
            let shadow = Shadow::new(context, &view, &definition);
            run.try_on(&shadow, &view, resources, &mut findings).await?;
        }

        let is_untested = findings.planned == 0
            && findings.unsent > 0
            && old.is_some()
            && controller.is_some_and(|controller| controller.serves(&program.entry));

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

        if let Some(objection) = findings.refused_sample {
            return Err(objection);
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
        Ok(if is_untested {
            Evidence::None
        } else {
            Evidence::Enough
        })
    }
}

/// The CRs of one shard after another, so that the leader never holds all their children at once.
fn by_shard(context: &Context, resources: Vec<Arc<Child>>) -> Vec<(Slots, Vec<Arc<Child>>)> {
    let Some(count) = context.shards().map(Shards::count) else {
        return vec![(Slots::ALL, resources)];
    };
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for packed in resources {
        let shard = count.shard_of_resource(&packed.id);
        shards.entry(shard).or_default().push(packed);
    }
    let shards = shards.into_iter();
    shards
        .map(|(shard, resources)| (count.slots_of(&[shard]), resources))
        .collect()
}

/// The shadow run of one program.
struct Run<'a> {
    program: &'a Program,
    /// The accepted program that it would replace.
    old: Option<&'a Program>,
    controller: Option<&'a Controller>,
}

impl Run<'_> {
    fn last_result(&self, resource: &Value) -> LastResult {
        match self.controller {
            Some(controller) => controller.last_result(resource),
            None => LastResult::in_status(resource),
        }
    }

    async fn try_on(
        &self,
        shadow: &Shadow<'_>,
        view: &Cluster,
        resources: Vec<Arc<Child>>,
        findings: &mut Findings,
    ) -> Result<(), Objection> {
        shadow
            .try_all(self.program, resources, |trial| {
                findings.add(self.last_result(&trial.resource), trial)
            })
            .await;
        if let Some((id, failure)) = findings.abandoned_data.take() {
            return Err(Objection::Fails(id, failure));
        }

        // A CR that is not known to work counts against the program only if the old one does better.
        let did_better = async |resource: &Arc<Value>| match (self.last_result(resource), self.old)
        {
            (LastResult::Succeeded, _) => true,
            (_, Some(old)) => passes(view, shadow.try_one(old, Value::clone(resource)).await).await,
            (_, None) => false,
        };
        for (resource, failure) in std::mem::take(&mut findings.failures) {
            if did_better(&resource).await {
                return Err(Objection::Fails(resource.id(), failure));
            }
        }
        for (resource, change) in std::mem::take(&mut findings.samples) {
            if findings.refused_sample.is_none()
                && let Err(error) = dry_run(view, &change).await
                && did_better(&resource).await
            {
                findings.refused_sample = Some(Objection::Fails(resource.id(), error.into()));
            }
        }
        Ok(())
    }
}

/// Whether a trial gave a plan, all of which the API server would take.
async fn passes(cluster: &Cluster, trial: Trial) -> bool {
    let Ok(changes) = trial.result else {
        return false;
    };
    for change in &changes {
        if dry_run(cluster, change).await.is_err() {
            return false;
        }
    }
    true
}

/// What the trials of one program add up to.
#[derive(Default)]
struct Findings {
    children: usize,
    deletions: usize,
    untested: usize,
    /// The CRs for which it gave a plan, and those for which it was stopped at an HTTP request.
    planned: usize,
    unsent: usize,
    denied: usize,
    /// The CRs that it fails on, and that are not known to fail already.
    failures: Vec<(Arc<Value>, Failure)>,
    /// A CR that would be moved onto empty data. That counts even if it fails already.
    abandoned_data: Option<(ObjectId, Failure)>,
    /// The changes for the API server to check, each with its CR.
    samples: Vec<(Arc<Value>, Change)>,
    /// The first of them that it refused.
    refused_sample: Option<Objection>,
    /// How many samples there are of each kind, as a creation and as an update.
    sampled: HashMap<(String, bool), usize>,
}

impl Findings {
    fn add(&mut self, last_result: LastResult, trial: Trial) {
        self.children += trial.children;
        self.untested += usize::from(trial.is_untested());
        self.planned += usize::from(trial.result.is_ok());
        self.unsent += usize::from(trial.unsent.is_some());
        self.denied += usize::from(trial.new_denial().is_some());

        if trial.leaves_data
            && let Some(failure) = trial.failure()
        {
            self.abandoned_data = Some((trial.id(), failure.clone()));
        }

        // Where the CR fails already, nothing can get worse.
        let may_work = last_result != LastResult::Failed;
        if may_work && let Some(failure) = trial.failure() {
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
            if may_work && *sampled < DRY_RUNS_PER_KIND {
                *sampled += 1;
                self.samples.push((trial.resource.clone(), change));
            }
        }
    }
}
