//! Kinds and object identities.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind at one API version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    /// Such as `v1` or `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
}

impl Kind {
    /// A kind from its manifest's first two fields.
    pub fn new(api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
        }
    }

    /// The API group: empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version
            .rsplit_once('/')
            .map_or("", |(group, _)| group)
    }

    /// The version without its group.
    pub fn version(&self) -> &str {
        self.api_version
            .rsplit_once('/')
            .map_or(&self.api_version, |(_, version)| version)
    }

    /// Whether both are one kind, at whatever versions.
    pub fn same_kind(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group() == other.group()
    }

    /// What is known of this kind without asking a cluster.
    pub fn builtin(&self) -> Option<&'static BuiltinKind> {
        BUILTIN
            .iter()
            .find(|known| known.kind == self.kind && known.api_version == self.api_version)
    }

    /// The resource name, guessed by English rules for a kind that is not built in.
    pub fn plural(&self) -> String {
        if let Some(known) = self.builtin() {
            return known.plural.into();
        }
        let name = self.kind.to_lowercase();
        match name.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
            _ if ["s", "x", "z", "ch", "sh"]
                .iter()
                .any(|end| name.ends_with(end)) =>
            {
                format!("{name}es")
            }
            _ => format!("{name}s"),
        }
    }

    /// The identity of one object of this kind.
    pub fn id(&self, namespace: Option<&str>, name: &str) -> ObjectId {
        ObjectId {
            group: self.group().into(),
            kind: self.kind.clone(),
            namespace: namespace.map(Into::into),
            name: name.into(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}

/// Names one object, whatever its API version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    /// The API group: empty for the core group.
    pub group: String,
    /// The kind's name.
    pub kind: String,
    /// `None` for a cluster-scoped object.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectId {
    /// Whether this is an object of the given group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// Whether this is a Secret.
    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// The stored form, `group/Kind/namespace/name`.
    pub fn mark(&self) -> String {
        [
            &self.group,
            &self.kind,
            self.namespace.as_deref().unwrap_or_default(),
            &self.name,
        ]
        .join("/")
    }

    /// Reads the stored form.
    pub fn from_mark(mark: &str) -> Option<Self> {
        let mut parts = mark.splitn(4, '/').map(String::from);
        let (group, kind, namespace, name) =
            (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
        Some(Self {
            group,
            kind,
            namespace: (!namespace.is_empty()).then_some(namespace),
            name,
        })
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// A kind that every cluster serves.
#[derive(Debug)]
pub struct BuiltinKind {
    /// The served API version.
    pub api_version: &'static str,
    /// The kind's name.
    pub kind: &'static str,
    /// The resource name.
    pub plural: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl BuiltinKind {
    /// All of them.
    pub const ALL: &[Self] = BUILTIN;

    /// Finds one by its kind or resource name, in any case.
    pub fn named(name: &str) -> Option<&'static Self> {
        BUILTIN.iter().find(|known| {
            known.kind.eq_ignore_ascii_case(name) || known.plural.eq_ignore_ascii_case(name)
        })
    }

    /// The kind itself.
    pub fn to_kind(&self) -> Kind {
        Kind::new(self.api_version, self.kind)
    }
}

const fn namespaced(
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
) -> BuiltinKind {
    BuiltinKind {
        api_version,
        kind,
        plural,
        namespaced: true,
    }
}

const fn cluster(
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
) -> BuiltinKind {
    BuiltinKind {
        api_version,
        kind,
        plural,
        namespaced: false,
    }
}

const RBAC: &str = "rbac.authorization.k8s.io/v1";

const BUILTIN: &[BuiltinKind] = &[
    namespaced("v1", "ConfigMap", "configmaps"),
    namespaced("v1", "Endpoints", "endpoints"),
    namespaced("v1", "Event", "events"),
    namespaced("v1", "LimitRange", "limitranges"),
    cluster("v1", "Namespace", "namespaces"),
    cluster("v1", "Node", "nodes"),
    cluster("v1", "PersistentVolume", "persistentvolumes"),
    namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    namespaced("v1", "Pod", "pods"),
    namespaced("v1", "ResourceQuota", "resourcequotas"),
    namespaced("v1", "Secret", "secrets"),
    namespaced("v1", "Service", "services"),
    namespaced("v1", "ServiceAccount", "serviceaccounts"),
    cluster(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    ),
    namespaced("apps/v1", "DaemonSet", "daemonsets"),
    namespaced("apps/v1", "Deployment", "deployments"),
    namespaced("apps/v1", "ReplicaSet", "replicasets"),
    namespaced("apps/v1", "StatefulSet", "statefulsets"),
    namespaced(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "horizontalpodautoscalers",
    ),
    namespaced("batch/v1", "CronJob", "cronjobs"),
    namespaced("batch/v1", "Job", "jobs"),
    namespaced("coordination.k8s.io/v1", "Lease", "leases"),
    namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices"),
    namespaced("networking.k8s.io/v1", "Ingress", "ingresses"),
    cluster("networking.k8s.io/v1", "IngressClass", "ingressclasses"),
    namespaced("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"),
    namespaced("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    cluster(RBAC, "ClusterRole", "clusterroles"),
    cluster(RBAC, "ClusterRoleBinding", "clusterrolebindings"),
    namespaced(RBAC, "Role", "roles"),
    namespaced(RBAC, "RoleBinding", "rolebindings"),
    cluster("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"),
    cluster("storage.k8s.io/v1", "StorageClass", "storageclasses"),
];
