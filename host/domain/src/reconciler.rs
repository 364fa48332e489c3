//! The two kinds of planner.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use konsort_contract::{Contract, OCCASIONAL_KINDS};
use serde::Serialize;
use serde_json::Value;

use crate::{Child, Failure, Kind, Manifest, Mode, Plan, Reader, Request};

/// Decides what should exist for a CR. It writes nothing itself.
#[async_trait]
pub trait Reconciler: Send + Sync {
    /// What it is, and what it makes.
    fn description(&self) -> &Description;

    /// The plan for a CR that exists.
    async fn reconcile(&self, request: &Request) -> Result<Plan, Failure>;

    /// The plan for a CR that is being deleted, if [`Description::finalizes`].
    ///
    /// This plan prunes nothing, and is asked for again while it is [`awaiting`](Plan::awaiting).
    async fn finalize(&self, request: &Request) -> Result<Plan, Failure>;
}

/// A reusable piece of a plan, such as a database.
#[async_trait]
pub trait Motif: Send + Sync {
    /// What it is, and what it takes and makes.
    fn description(&self) -> &Description;

    /// The objects and status of one instance.
    async fn render(&self, request: &MotifRequest) -> Result<Plan, Failure>;
}

/// What a planner says of itself.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    /// Its name. For a resource type, the type's name.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// One line for people.
    pub summary: String,
    /// The digest of its code.
    pub digest: String,
    /// The JSON Schema of its inputs or `args`.
    pub inputs: Value,
    /// The kinds that it plans.
    pub kinds: Vec<Kind>,
    /// For a resource type, what its users get.
    pub contract: Option<Contract>,
    /// Whether it has deletion logic.
    pub finalizes: bool,
    /// Whether a reconciler renders motifs.
    pub renders_motifs: bool,
    /// The motifs that a reconciler can render.
    #[serde(skip)]
    pub motifs: Vec<Description>,
}

impl Description {
    /// The kinds that it plans only for some CRs, or only if an input for which `is_set` holds is set.
    pub fn occasional_kinds(&self, is_set: impl Fn(&str) -> bool) -> Vec<Kind> {
        let inputs = self.inputs["properties"].as_object().into_iter().flatten();
        let schemas = inputs
            .filter(|(name, _)| is_set(name))
            .map(|(_, schema)| schema);
        let listed = schemas
            .chain([&self.inputs])
            .flat_map(|schema| schema[OCCASIONAL_KINDS].items());
        listed.map(Manifest::kind).collect()
    }

    /// The kinds that a motif may plan from these inputs.
    pub fn kinds_for(&self, inputs: &Value) -> Vec<Kind> {
        [
            self.kinds.clone(),
            self.occasional_kinds(|name| !inputs[name].is_null()),
        ]
        .concat()
    }
}

/// One use of a motif.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The stem of its objects' names.
    pub name: String,
    /// The namespace of its objects.
    pub namespace: String,
    /// The system that it is part of.
    pub system: String,
    /// Its name within that system.
    pub resource: String,
}

/// What a motif is given.
#[derive(Clone)]
pub struct MotifRequest {
    /// The instance to render.
    pub instance: Instance,
    /// Its inputs.
    pub inputs: Value,
    /// The CR that it is rendered for.
    pub owner: Arc<Value>,
    /// All of that CR's children. The motif is shown only the instance's own.
    pub children: Vec<Arc<Child>>,
    /// The time.
    pub now: Timestamp,
    /// What the plan is for.
    pub mode: Mode,
    /// For the host's checks of the plan. The motif itself reads nothing.
    pub reader: Arc<dyn Reader>,
}

impl MotifRequest {
    /// Renders `instance` as a part of `request`.
    pub fn within(request: &Request, instance: Instance, inputs: Value) -> Self {
        Self {
            instance,
            inputs,
            owner: request.resource.clone(),
            children: request.children().to_vec(),
            now: request.now,
            mode: request.mode,
            reader: request.reader.clone(),
        }
    }
}
