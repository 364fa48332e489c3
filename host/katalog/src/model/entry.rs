//! A Katalog's entries: what is watched, and how it is scheduled.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

pub use konsort_domain::ReadyMeans;
use konsort_domain::{Kind, Labels, Manifest, Schema, marks};
use serde_json::Value;

use super::{
    condition::Conditions,
    conversion::Conversion,
    crd,
    gateway::Gateway,
    logic::{DeletionLabel, Logic},
    rollout::Rollout,
    serve::Serve,
};

/// One operator.
pub struct Katalog {
    /// `metadata.name`. Records, leases and children's labels carry it.
    pub name: String,
    /// `metadata.version`.
    pub version: String,
    /// The enabled entries, each after those that it depends on.
    pub entries: Vec<Arc<Entry>>,
    /// Its gateway, if that is on.
    pub gateway: Option<Gateway>,
}

/// One kind of CR, and how it is reconciled.
pub struct Entry {
    /// Its key under `spec.crds`.
    pub name: String,
    /// Changes when anything that decides its plans does, its Motifs and plugins included.
    pub digest: String,
    /// The CRs' kind.
    pub kind: Kind,
    /// Their resource name.
    pub plural: String,
    /// Whether they live in namespaces, as far as the Katalog says.
    pub namespaced: bool,
    /// The one namespace to watch.
    pub namespace: Option<String>,
    /// Narrows the watch by labels.
    pub label_selector: Labels,
    /// Narrows the watch by fields.
    pub field_selector: Labels,
    /// The CRD that `schema` describes, or the one in `crdFile`.
    pub crd: Option<Value>,
    /// The schema in that CRD.
    pub schema: Arc<Schema>,
    /// Whether that is from `schema`, and so may be newer than the CRD in the cluster.
    pub has_own_schema: bool,
    /// What a local run installs.
    pub setup: Setup,
    /// The entries that must be up first.
    pub depends_on: Vec<(String, Need)>,
    /// Its workers and queue.
    pub pool: Pool,
    /// When and how that pool grows.
    pub autoscale: Option<Autoscale>,
    /// How a change of its digest goes live.
    pub rollout: Rollout,
    /// Finalizers to keep on each CR.
    pub finalizers: Vec<String>,
    /// Whether finalizers are taken off, and none is added.
    pub remove_finalizers: bool,
    /// Which parts of status are written.
    pub status: StatusOptions,
    /// Other objects whose changes requeue CRs.
    pub watches: Vec<Watch>,
    /// The logic for a CR with no target.
    pub logic: Arc<Logic>,
    /// The serve targets, by name.
    pub targets: BTreeMap<String, Target>,
    /// How the gateway offers its kind, if it does.
    pub serve: Option<Serve>,
    /// How its CRs go between versions, if the host converts them.
    pub conversion: Option<Conversion>,
    /// What the webhooks refuse, besides what its rules do.
    pub protection: Protection,
}

/// `deletionProtection` and `namespaceProtection`, for one entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protection {
    /// Whether its CRD cannot be deleted.
    pub keeps_crd: bool,
    /// Whether its labelled CRs cannot be deleted.
    pub keeps_resources: Option<DeletionLabel>,
    /// Whether such a deletion goes through while no host answers.
    pub deletion_fails_open: bool,
    /// Whether a CR in a barred namespace is refused.
    pub guards_namespaces: bool,
    /// Whether such a CR is stored while no host answers.
    pub namespaces_fail_open: bool,
}

impl Entry {
    /// The target that a CR's annotations choose, if it is one of this entry's.
    pub fn target_of(&self, resource: &Value) -> Option<(&String, &Target)> {
        marks::TARGET_SELECTORS
            .iter()
            .find_map(|key| self.targets.get_key_value(resource.annotation(key)?))
    }

    /// The logic that a CR gets.
    pub fn logic_of(&self, resource: &Value) -> &Arc<Logic> {
        self.target_of(resource)
            .map_or(&self.logic, |(_, target)| &target.logic)
    }

    /// Whether it does not work without the host's webhooks.
    pub fn needs_webhooks(&self) -> bool {
        let Protection {
            keeps_crd,
            keeps_resources,
            guards_namespaces,
            ..
        } = self.protection;
        self.conversion.is_some() || keeps_crd || keeps_resources.is_some() || guards_namespaces
    }

    /// The logic of the entry and of each target.
    pub fn all_logic(&self) -> impl Iterator<Item = &Arc<Logic>> {
        std::iter::once(&self.logic).chain(self.targets.values().map(|target| &target.logic))
    }

    /// The CRD to install: its own, or else one that allows any field. A built-in kind has none.
    ///
    /// With `status: {ready: children}`, its `status` defaults to `{observedGeneration: -1}` where it can.
    pub fn definition(&self) -> Option<Value> {
        let mut definition = match &self.crd {
            Some(crd) => crd.clone(),
            None if self.kind.builtin().is_some() => return None,
            None => {
                let mut crd = crd::schemaless(&self.kind, &self.plural, self.namespaced);
                if let Some(schema) = self.schema_from_plugin() {
                    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
                }
                crd
            }
        };

        let writes_generation = self.status.enabled && self.status.observed_generation;
        if writes_generation && self.status.ready == ReadyMeans::Children {
            crd::default_to_unobserved(&mut definition, self.kind.version());
        }
        Some(definition)
    }

    /// The schema of its CRs, if its plugin describes them.
    fn schema_from_plugin(&self) -> Option<Value> {
        let plugin = self.logic.plugin.as_ref()?;
        let schemas = plugin
            .reconciler
            .description()
            .inputs
            .get(konsort_domain::RESOURCE_SCHEMAS)?;
        // Others may read fields that this plugin does not.
        let has_rules =
            |part: &super::Part| !part.validation.is_empty() || !part.mutation.is_empty();
        let is_spec_open = self.logic.reads("spec")
            || !self.targets.is_empty()
            || self.serve.is_some()
            || self.logic.parts.iter().any(has_rules);
        Some(super::structural::of_resource(schemas, is_spec_open))
    }
}

/// What `--local` installs. The files are read only then, so production can do without them.
#[derive(Debug, Default)]
pub struct Setup {
    /// Manifests that go first.
    pub apply: Vec<PathBuf>,
    /// Objects to wait for.
    pub wait: Vec<Wait>,
    /// Sample CRs.
    pub samples: Vec<PathBuf>,
}

/// One item of `setup.wait`.
#[derive(Debug)]
pub struct Wait {
    /// The object's kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// How long to wait.
    pub timeout: Duration,
}

/// What a dependant needs of another entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Its workers are up.
    Started,
    /// It has reconciled a CR.
    Healthy,
}

/// An entry's workers and queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    /// How many CRs are reconciled at once.
    pub workers: usize,
    /// How often a CR is reconciled with no change. Zero is never.
    pub resync: Duration,
    /// How long one reconcile may take.
    pub timeout: Duration,
    /// Failures in a row that make the entry degraded.
    pub failure_threshold: usize,
    /// The depth that autoscale profiles measure against.
    pub max_depth: usize,
    /// The waits between retries of one CR.
    pub backoff: Backoff,
}

/// Exponential backoff.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    /// The first wait.
    pub initial: Duration,
    /// The longest wait.
    pub max: Duration,
    /// The growth at each failure.
    pub multiplier: f64,
}

/// A second size for a [`Pool`].
#[derive(Debug)]
pub struct Autoscale {
    /// The time between checks.
    pub interval: Duration,
    /// How long the conditions must be false before the baseline returns.
    pub cooldown: Duration,
    /// When it applies.
    pub when: Conditions,
    /// The pool while it does.
    pub pool: Pool,
}

/// Which parts of status the host writes.
#[derive(Clone, Copy, Debug)]
pub struct StatusOptions {
    /// Any at all.
    pub enabled: bool,
    /// The host's own conditions.
    pub conditions: bool,
    /// `observedGeneration`.
    pub observed_generation: bool,
    /// What `Ready` stands for.
    pub ready: ReadyMeans,
}

/// One serve target.
pub struct Target {
    /// Its `operatorBox`, with what it inherits.
    pub logic: Arc<Logic>,
    /// The most of the entry's workers that its CRs may take.
    pub workers: Option<usize>,
    /// Whether a CR that moves here keeps its last target's objects.
    pub keep_previous: bool,
}

/// One item of `watch`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The kind to watch.
    pub kind: Kind,
    /// Only this namespace.
    pub namespace: Option<String>,
    /// Only this name.
    pub name: Option<String>,
    /// Which of `create`, `update` and `delete` count.
    pub on: Vec<String>,
    /// Which CR to requeue.
    pub key: WatchKey,
}

/// A watch's `keyFrom`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WatchKey {
    /// A label that holds the CR's name.
    pub label: Option<String>,
    /// The CR's name.
    pub name: Option<String>,
    /// The CR's namespace.
    pub namespace: Option<String>,
}
