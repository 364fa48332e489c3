//! Tries a program on the live CRs, and writes nothing.

use std::sync::Arc;

use futures::{StreamExt, stream};
use konsort_cluster::{Api, Change, Cluster, Definition, Filter, Patch, Settings};
use konsort_domain::{Child, Failure, FailureClass, Manifest, Mode, ObjectId, Schema};
use konsort_kordinator::Kordinator;
use serde_json::Value;

use crate::{Program, Revision, reader::LiveReader, records::Records};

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
}

impl Trial {
    /// The CR's identity.
    pub fn id(&self) -> ObjectId {
        self.resource.id()
    }

    /// Whether a closed gate, or a need for HTTP, kept it from planning.
    pub fn is_untested(&self) -> bool {
        self.result.as_ref().is_err_and(|failure| failure.class == FailureClass::Gated)
    }

    /// Why a rule denies a CR that none has denied so far.
    pub fn new_denial(&self) -> Option<&Failure> {
        let was_denied =
            self.resource.condition("ValidationFailed").is_some_and(|found| found["status"] == "True");
        self.result.as_ref().err().filter(|failure| failure.class == FailureClass::Denied && !was_denied)
    }

    /// Why the program fails on this CR. A closed gate, a denial or a need for HTTP is no failure.
    pub fn failure(&self) -> Option<&Failure> {
        self.result
            .as_ref()
            .err()
            .filter(|failure| matches!(failure.class, FailureClass::Permanent | FailureClass::Transient))
    }
}

/// A cluster to try programs against.
pub(crate) struct Shadow<'a> {
    pub cluster: &'a Cluster,
    pub kordinator: &'a Kordinator,
    pub definition: &'a Definition,
}

impl Shadow<'_> {
    pub async fn try_one(&self, program: &Program, resource: Value) -> Trial {
        let (request, reader) = LiveReader::request(
            self.cluster,
            self.kordinator,
            resource,
            self.definition.schema.clone(),
            Mode::Shadow,
        );
        let (result, events) = match program.plan(&request).await {
            Ok(plan) => {
                (self.cluster.applier(&request.resource, &reader.reads).preview(&plan).await, plan.events)
            }
            Err(failure) => (Err(failure), Vec::new()),
        };
        Trial { resource: request.resource.clone(), children: request.children().len(), result, events }
    }

    /// Gives each trial to `take` as it ends, so that they need not all be held.
    pub async fn try_all(&self, program: &Program, resources: Vec<Arc<Child>>, mut take: impl FnMut(Trial)) {
        self.cluster.watch_children(&program.kinds()).await;
        let living =
            resources.into_iter().map(|packed| packed.unpack()).filter(|resource| !resource.is_terminating());
        let mut trials =
            stream::iter(living.map(|resource| self.try_one(program, resource))).buffered(CONCURRENCY);
        while let Some(trial) = trials.next().await {
            take(trial);
        }
    }
}

/// The object as the server would store it after a change.
pub(crate) async fn dry_run(
    cluster: &Cluster,
    change: &Change,
) -> Result<Option<Value>, konsort_cluster::Error> {
    let Some(desired) = &change.desired else { return Ok(None) };
    let resource = cluster.resolve(&desired.kind()).await?;
    match cluster.api().dry_run().patch(&resource, &change.id, Patch::apply(desired)).await {
        // Its namespace or its role would be made first.
        Err(error) if error.code() == Some(404) => Ok(Some(desired.clone())),
        stored => stored.map(Some),
    }
}

/// A CR as it would be with `draft` applied.
fn drafted(live: Option<Value>, draft: &Value, namespace: Option<&str>, schema: &Schema) -> Value {
    let mut resource = live.unwrap_or_else(|| {
        let mut new = draft.clone();
        // Its children's owner references need one.
        new.map_at(&["metadata"])
            .extend([("uid".into(), "not-created-yet".into()), ("namespace".into(), namespace.into())]);
        new
    });
    resource.map_at(&[]).insert("spec".into(), draft["spec"].clone());
    schema.conform(&[], &mut resource);
    resource
}

/// What a revision would change, over all live CRs, with the specs of `drafts` in place of theirs.
///
/// Each change is as the server would store it.
pub async fn diff(
    api: Api,
    settings: Settings,
    records_namespace: &str,
    revision: &Revision,
    drafts: &[Value],
) -> Result<Vec<Trial>, Failure> {
    let state = Records::new(api.clone(), records_namespace, &revision.name).refresh().await?;
    let cluster = Cluster::new(api.dry_run(), settings, Arc::new(|_, _| ()));
    cluster.watch_children(&Vec::from_iter(state.kinds)).await;
    let mut trials = Vec::new();
    for program in &revision.programs {
        let entry = &program.entry;
        let (mut definitions, _task) = cluster.follow_definition(&entry.kind, &entry.plural);
        let known = definitions.wait_for(Option::is_some).await.map(|known| known.clone().flatten());
        let Ok(Some(definition)) = known else { continue };
        let filter = Filter {
            namespace: entry.namespace.clone(),
            labels: entry.label_selector.clone(),
            fields: entry.field_selector.clone(),
            metadata_only: false,
        };
        let resources = cluster.watch(definition.resource.clone(), filter, |_| ());
        resources.listed().await?;
        let shadow =
            Shadow { cluster: &cluster, kordinator: &Kordinator::default(), definition: &definition };
        let mut all = resources.all();
        for draft in drafts.iter().filter(|draft| draft.kind().same_kind(&entry.kind)) {
            let id =
                definition.resource.id(draft.namespace().or(Some(api.default_namespace())), draft.name());
            let live = all.extract_if(.., |live| live.id == id).next().map(|live| live.unpack());
            all.push(Child::new(&drafted(live, draft, id.namespace.as_deref(), &definition.schema)).into());
        }
        shadow.try_all(program, all, |trial| trials.push(trial)).await;
    }
    for trial in &mut trials {
        let Ok(changes) = &mut trial.result else { continue };
        let mut refused = None;
        for change in changes {
            match dry_run(&cluster, change).await {
                Ok(stored) => change.desired = stored,
                Err(error) => refused = refused.or(Some(error)),
            }
        }
        refused.into_iter().for_each(|error| trial.result = Err(error.into()));
    }
    Ok(trials)
}
