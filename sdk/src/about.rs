//! What a plugin says of itself.

use std::borrow::Cow;

use konsort_contract::{Contract, OCCASIONAL_KINDS};
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde_json::{Value, json};

/// A kind at one API version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kind {
    /// Such as `v1` or `apps/v1`.
    pub api_version: Cow<'static, str>,
    /// Such as `Deployment`.
    pub kind: Cow<'static, str>,
}

#[allow(missing_docs, reason = "each is the kind of its name")]
impl Kind {
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    pub const CRON_JOB: Self = Self::new("batch/v1", "CronJob");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    pub const JOB: Self = Self::new("batch/v1", "Job");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    pub const NETWORK_POLICY: Self = Self::new("networking.k8s.io/v1", "NetworkPolicy");
    pub const PERSISTENT_VOLUME_CLAIM: Self = Self::new("v1", "PersistentVolumeClaim");
    pub const SECRET: Self = Self::new("v1", "Secret");
    pub const SERVICE: Self = Self::new("v1", "Service");
    pub const STATEFUL_SET: Self = Self::new("apps/v1", "StatefulSet");
}

impl Kind {
    /// A kind from its manifest's first two fields.
    pub const fn new(api_version: &'static str, kind: &'static str) -> Self {
        Self {
            api_version: Cow::Borrowed(api_version),
            kind: Cow::Borrowed(kind),
        }
    }

    /// Like [`new`](Self::new), for names that are not known until run time.
    pub fn dynamic(api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        Self {
            api_version: api_version.into().into(),
            kind: kind.into().into(),
        }
    }

    /// Marks an input's schema with the kinds that are planned only if it is set.
    ///
    /// Use it as `#[schemars(transform = Kind::only_if_set(&KINDS))]`. On a reconciler's own type, it names those of its
    /// `managedResources` that few CRs need.
    pub fn only_if_set(kinds: &[Self]) -> impl FnMut(&mut Schema) {
        move |schema| {
            let listed = kinds
                .iter()
                .map(|kind| json!({"apiVersion": kind.api_version, "kind": kind.kind}));
            schema.insert(OCCASIONAL_KINDS.into(), listed.collect());
        }
    }

    pub(crate) fn describes(&self, object: &serde_json::Value) -> bool {
        object["kind"] == *self.kind && object["apiVersion"] == *self.api_version
    }
}

/// A plugin's description. The [`about!`](crate::about!) macro starts one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct About {
    /// Its name. For a resource type, the type's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// One line for people.
    pub summary: String,
    /// The kinds that it plans.
    pub kinds: Vec<Kind>,
    /// For a resource type, what its users get.
    pub contract: Option<Contract>,
    /// Whether it has deletion logic.
    pub finalizes: bool,
    /// Whether a reconciler renders motifs.
    pub renders_motifs: bool,
    pub(crate) spec_schema: Value,
    pub(crate) status_schema: Value,
}

impl About {
    /// A plugin that makes nothing yet.
    pub fn new(name: &str, version: &str, summary: &str) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            summary: summary.into(),
            ..Self::default()
        }
    }

    /// Adds a kind that it plans. A motif can plan no others.
    #[must_use]
    pub fn makes(self, kind: Kind) -> Self {
        self.makes_all([kind])
    }

    /// Adds several kinds.
    #[must_use]
    pub fn makes_all(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.kinds.extend(kinds);
        self
    }

    /// Makes a motif a resource type. Its plan must then have a Secret `<instance>-app` with these keys.
    #[must_use]
    pub fn contract(self, contract: Contract) -> Self {
        Self {
            contract: Some(contract),
            ..self
        }
    }

    /// Describes the CR's `spec`, from which `konsort generate crds` makes its schema.
    #[must_use]
    pub fn spec<T: JsonSchema>(self) -> Self {
        Self {
            spec_schema: schema_of::<T>(),
            ..self
        }
    }

    /// The same for its `status`.
    #[must_use]
    pub fn status<T: JsonSchema>(self) -> Self {
        Self {
            status_schema: schema_of::<T>(),
            ..self
        }
    }

    /// Holds each CR until [`Reconciler::finalize`](crate::Reconciler::finalize) has run.
    #[must_use]
    pub fn finalizes(self) -> Self {
        Self {
            finalizes: true,
            ..self
        }
    }

    /// Lets a reconciler [render](crate::Request::render) motifs. The host then needs the rights for their kinds.
    #[must_use]
    pub fn renders_motifs(self) -> Self {
        Self {
            renders_motifs: true,
            ..self
        }
    }
}

/// The JSON Schema of a type, with no references.
pub(crate) fn schema_of<T: JsonSchema>() -> serde_json::Value {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}
