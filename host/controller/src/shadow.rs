//! Tries a program on the live CRs, and writes nothing.

use std::sync::Arc;

use futures::{StreamExt, stream};
use konsort_cluster::{Change, Cluster, Definition, Patch};
use konsort_domain::{Child, Failure, FailureClass, Manifest, Mode, ObjectId, Unsent, marks};
use konsort_katalog::model::Entry;
use konsort_records::Selection;
use konsort_revision::Program;
use serde_json::Value;

use crate::{context::Context, reader::LiveReader, sharding::Vitals};

/// CRs that are tried at once.
const CONCURRENCY: usize = 4;

/// What a program would do to one CR.
pub struct Trial {
    /// The CR.
    pub resource: Arc<Value>,
    /// How many children it has.
    pub children: usize,
    /// The writes that its plan would cause, or why it has none.
    pub result: Result<Vec<Change>, Failure>,
    /// The Events that carrying the plan out would raise.
    pub events: Vec<konsort_domain::Event>,
    /// Whether it failed because the plan would move the CR onto empty data.
    pub leaves_data: bool,
    /// What it would change of the CR itself, and of objects that the CR does not own, as the server would store that.
    pub patches: Vec<Change>,
    /// The HTTP request at which its plugin was stopped.
    pub unsent: Option<Unsent>,
}

impl Trial {
    /// The CR's identity.
    pub fn id(&self) -> ObjectId {
        self.resource.id()
    }

    /// Whether a closed gate, or a need for HTTP, kept it from planning.
    pub fn is_untested(&self) -> bool {
        self.result
            .as_ref()
            .is_err_and(|failure| failure.class == FailureClass::Gated)
    }

    /// Why a rule denies a CR that none has denied so far.
    pub fn new_denial(&self) -> Option<&Failure> {
        let was_denied = self
            .resource
            .condition("ValidationFailed")
            .is_some_and(|found| found["status"] == "True");
        self.result
            .as_ref()
            .err()
            .filter(|failure| failure.class == FailureClass::Denied && !was_denied)
    }

    /// Why the program fails on this CR. A closed gate, a denial or a need for HTTP is no failure.
    pub fn failure(&self) -> Option<&Failure> {
        self.result.as_ref().err().filter(|failure| {
            matches!(
                failure.class,
                FailureClass::Permanent | FailureClass::Transient
            )
        })
    }
}

/// A cluster to try programs against.
pub struct Shadow<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) vitals: Vitals,
    pub(crate) definition: &'a Definition,
}

impl<'a> Shadow<'a> {
    /// For the CRs of this definition, beside a running operator. `view` must have their children.
    pub fn new(context: &Context, view: &'a Cluster, definition: &'a Definition) -> Self {
        Self {
            cluster: view,
            vitals: context.vitals(),
            definition,
        }
    }

    /// What a program would do to one CR.
    pub async fn try_one(&self, program: &Program, resource: Value) -> Trial {
        let (request, reader) = LiveReader::request(
            self.cluster,
            self.vitals.clone(),
            resource,
            self.definition.schema.clone(),
            Mode::Shadow,
        );
        let applier = || self.cluster.applier(&request.resource, &reader.reads);
        let mut leaves_data = false;
        let mut patches = Vec::new();
        let (result, events) = match program.plan(&request).await {
            Ok(plan) => {
                let mut result = applier().preview(&plan).await;
                if let Ok(changes) = &result
                    && let Err(failure) = applier().check_no_move(&plan, changes)
                {
                    result = Err(failure);
                    leaves_data = true;
                }
                if !plan.patch.is_empty() {
                    let mut patched = plan.patched(&request.resource);
                    self.definition.schema.conform(&[], &mut patched);
                    patches.push(Change {
                        id: patched.id(),
                        before: Some(Value::clone(&request.resource)),
                        desired: Some(patched),
                    });
                }
                let of_others = std::mem::take(&mut request.progress.effects().patches);
                if !of_others.is_empty() || request.resource.annotation(marks::PATCHED).is_some() {
                    let patched = applier().patch_others(&of_others, true).await;
                    patches.extend(patched.changes);
                    result = patched.failures.into_iter().next().map_or(result, Err);
                }
                (result, plan.events)
            }
            Err(failure) => (Err(failure), Vec::new()),
        };
        let unsent = request.progress.effects().unsent.take();
        Trial {
            patches,
            unsent,
            resource: request.resource.clone(),
            children: request.children().len(),
            result,
            events,
            leaves_data,
        }
    }

    /// Gives each trial to `take` as it ends, so that they need not all be held.
    pub async fn try_all(
        &self,
        program: &Program,
        resources: Vec<Arc<Child>>,
        mut take: impl FnMut(Trial),
    ) {
        self.cluster.watch_children(&program.kinds()).await;
        let living = resources
            .into_iter()
            .map(|packed| packed.unpack())
            .filter(|resource| !resource.is_terminating());
        let mut trials = stream::iter(living.map(|resource| self.try_one(program, resource)))
            .buffered(CONCURRENCY);
        while let Some(trial) = trials.next().await {
            take(trial);
            // A trial of a settled CR never waits, and would keep the rest of its task from running.
            tokio::task::yield_now().await;
        }
    }
}

/// The object as the server would store it after a change.
pub async fn dry_run(
    cluster: &Cluster,
    change: &Change,
) -> Result<Option<Value>, konsort_cluster::Error> {
    let Some(desired) = &change.desired else {
        return Ok(None);
    };
    if change.is_replacement() {
        return Ok(Some(desired.clone()));
    }
    let resource = cluster.resolve(&desired.kind()).await?;
    match cluster
        .api()
        .dry_run()
        .patch(&resource, &change.id, Patch::apply(desired))
        .await
    {
        // Its namespace or its role would be made first.
        Err(error) if error.code() == Some(404) => Ok(Some(desired.clone())),
        Err(error) if error.code() == Some(422) && change.before.is_some() => {
            if cluster.refuses_only_defaults(desired).await? {
                Ok(Some(desired.clone()))
            } else {
                Err(error)
            }
        }
        stored => stored.map(Some),
    }
}

/// An entry's CRD and CRs, read once, for an entry that no controller runs. With no CRD there are none.
pub async fn list_resources(
    cluster: &Cluster,
    entry: &Entry,
) -> Result<Option<(Definition, Vec<Arc<Child>>)>, konsort_cluster::Error> {
    let (mut definitions, _watch) = cluster.follow_definition(&entry.kind, &entry.plural);
    let known = definitions
        .wait_for(Option::is_some)
        .await
        .ok()
        .and_then(|known| known.clone());
    let Some(definition) = known.flatten() else {
        return Ok(None);
    };

    let resources = cluster.watch(
        definition.resource.clone(),
        Selection::of(entry).filter(),
        |_| (),
    );
    resources.listed().await?;
    Ok(Some((definition, resources.all())))
}
