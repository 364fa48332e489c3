//! One entry of a resource block.

use std::{sync::Arc, time::Duration};

use konsort_contract::Contract;
use konsort_domain::{BuiltinKind, Kind, Manifest};

use super::{
    condition::{Condition, Conditions},
    tree::Tree,
};

/// The most elements that one `forEach` may visit.
pub const MAX_FOR_EACH: usize = 1000;

/// A resource block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the kind that it makes")]
pub enum Block {
    Namespace,
    Secret,
    ConfigMap,
    NetworkPolicy,
    ResourceQuota,
    LimitRange,
    ClusterRole,
    ClusterRoleBinding,
    ServiceAccount,
    Role,
    RoleBinding,
    Custom,
    ReplicaSet,
    Deployment,
    Service,
    Job,
    CronJob,
    StatefulSet,
    PersistentVolume,
    PersistentVolumeClaim,
    Ingress,
    Hpa,
    Pdb,
    Pod,
    DaemonSet,
}

impl Block {
    /// In the order of planning: each block's key, its kind, and what a default name adds to the CR's.
    pub const ALL: &[(Self, &str, &str, &str)] = &[
        (Self::Namespace, "namespaces", "Namespace", "-ns"),
        (Self::Secret, "secrets", "Secret", "-secret"),
        (Self::ConfigMap, "configMaps", "ConfigMap", "-config"),
        (
            Self::NetworkPolicy,
            "networkPolicies",
            "NetworkPolicy",
            "-networkpolicy",
        ),
        (
            Self::ResourceQuota,
            "resourceQuotas",
            "ResourceQuota",
            "-quota",
        ),
        (Self::LimitRange, "limitRanges", "LimitRange", "-limits"),
        (
            Self::ClusterRole,
            "clusterRoles",
            "ClusterRole",
            "-clusterrole",
        ),
        (
            Self::ClusterRoleBinding,
            "clusterRoleBindings",
            "ClusterRoleBinding",
            "-clusterrolebinding",
        ),
        (
            Self::ServiceAccount,
            "serviceAccounts",
            "ServiceAccount",
            "-sa",
        ),
        (Self::Role, "roles", "Role", "-role"),
        (
            Self::RoleBinding,
            "roleBindings",
            "RoleBinding",
            "-rolebinding",
        ),
        (Self::Custom, "custom", "", ""),
        (Self::ReplicaSet, "replicaSets", "ReplicaSet", "-replicaset"),
        (Self::Deployment, "deployments", "Deployment", "-deployment"),
        (Self::Service, "services", "Service", "-svc"),
        (Self::Job, "jobs", "Job", "-job"),
        (Self::CronJob, "cronJobs", "CronJob", "-cronjob"),
        (Self::StatefulSet, "statefulSets", "StatefulSet", ""),
        (
            Self::PersistentVolume,
            "persistentVolumes",
            "PersistentVolume",
            "",
        ),
        (
            Self::PersistentVolumeClaim,
            "persistentVolumeClaims",
            "PersistentVolumeClaim",
            "",
        ),
        (Self::Ingress, "ingresses", "Ingress", "-ingress"),
        (Self::Hpa, "hpa", "HorizontalPodAutoscaler", "-hpa"),
        (Self::Pdb, "pdb", "PodDisruptionBudget", "-pdb"),
        (Self::Pod, "pods", "Pod", "-pod"),
        (Self::DaemonSet, "daemonSets", "DaemonSet", "-daemonset"),
    ];

    fn row(self) -> (&'static str, &'static str) {
        Self::ALL
            .iter()
            .find(|row| row.0 == self)
            .map_or(("", ""), |&(_, _, kind, suffix)| (kind, suffix))
    }

    /// The kind that it makes. `custom` has none of its own.
    pub fn builtin(self) -> Option<&'static BuiltinKind> {
        BuiltinKind::named(self.row().0)
    }

    /// What a default name adds to the CR's name.
    pub fn name_suffix(self) -> &'static str {
        self.row().1
    }
}

/// One entry of a resource block.
#[derive(Debug)]
pub struct Resource {
    /// Its block.
    pub block: Block,
    /// Where it was written, such as `onCreate.secrets[0]`.
    pub label: String,
    /// What it holds, under the Katalog's own keys.
    pub fields: Tree,
    /// Its own conditions, and those of its phase.
    pub when: Vec<Conditions>,
    /// `readyWhen`: what must all hold of each live object, in place of the usual rules.
    pub ready_when: Option<Arc<[Condition]>>,
    /// What it is repeated over.
    pub for_each: Option<ForEach>,
    /// Whether it stands in `onCreate`.
    pub in_on_create: bool,
    /// `reconcile: true`.
    pub reconciled: bool,
    /// A Secret that is made only when absent.
    pub once: bool,
    /// `retain`, if it was written.
    pub retain: Option<bool>,
    /// `forceConflict`.
    pub force: bool,
    /// `sleep`.
    pub sleep: Duration,
    /// A workload's `autoscale`.
    pub scaler: Option<Scaler>,
    /// The typed resources that a workload uses: each one's name, its type's name, and its contract.
    pub uses: Vec<(String, String, Contract)>,
    /// Those that its further containers may use: its own, and the ones that they name in plain text.
    pub shared_uses: Vec<(String, String, Contract)>,
    /// Its `id`.
    pub id: Option<String>,
    /// What must be ready before it is written.
    pub after: Vec<Prerequisite>,
    /// `rerun: onChange`.
    pub reruns: bool,
}

/// One name in `after`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prerequisite {
    /// The item of the same part that has this `id`.
    Item(String),
    /// The import with this [`Part::label`](super::Part::label), and all that it imports.
    Import(String),
}

impl Resource {
    /// Its name as it was written, be that a template or not.
    pub fn written_name(&self) -> String {
        let default = || format!("{{{{ .metadata.name }}}}{}", self.block.name_suffix());
        self.fields
            .get("name")
            .written()
            .map_or_else(default, Into::into)
    }

    /// The kind that it makes, unless a template decides that.
    pub fn kind(&self) -> Option<Kind> {
        let written = |key| Some(self.fields.get(key).constant()?.text().to_owned());
        match self.block.builtin() {
            Some(builtin) => Some(builtin.to_kind()),
            None => Some(Kind::new(written("apiVersion")?, written("kind")?)),
        }
    }
}

/// `forEach`.
#[derive(Debug)]
pub struct ForEach {
    /// The dotted path of a list or map.
    pub field: String,
    /// A second name for `.item`.
    pub alias: Option<String>,
}

/// Sets a workload's replicas from conditions.
#[derive(Debug)]
pub struct Scaler {
    /// The fewest replicas. The entry's `replicas` when absent.
    pub min: Option<usize>,
    /// The most replicas.
    pub max: usize,
    /// The least time between two changes.
    pub cooldown: Duration,
    /// `scaleUp`, then `scaleDown`. The first whose conditions hold decides.
    pub rules: Vec<ScaleRule>,
}

/// One direction of a [`Scaler`].
#[derive(Debug)]
pub struct ScaleRule {
    /// When it applies.
    pub when: Conditions,
    /// What it does.
    pub step: ScaleStep,
}

/// A change of replicas.
#[derive(Clone, Copy, Debug)]
pub enum ScaleStep {
    /// Go to this many.
    To(usize),
    /// Add this many.
    Up(usize),
    /// Take this many away.
    Down(usize),
}
