//! The WIT's types to and from the host's. What comes from a guest is checked on the way.

use std::time::Duration;

use konsort_contract::{Contract, Variable};
use konsort_domain::{
    Description, Event, Failure, FailureClass, Instance, Kind, MAX_OBJECTS, Mode, ObjectId, Part,
    Plan, Planned, Policy, RESOURCE_SCHEMAS, SecretValue,
};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::bindings::types as wit;

pub(crate) const NO_EXTENSIONS: &str = "{}";
const MAX_EVENTS: usize = 10;
const MAX_MESSAGE: usize = 1024;
/// Keeps a plugin from asking to be run in a tight loop, or at a time that no clock can hold.
const MIN_REQUEUE_MS: u64 = 100;
const MAX_REQUEUE_MS: u64 = 365 * 86_400_000;
const MAX_RETRY_MS: u64 = 86_400_000;

fn clip(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_MESSAGE));
    text
}

fn object(what: &str, json: &str) -> Result<Map<String, Value>, Failure> {
    // serde's own message could quote the text, which may be a Secret's.
    serde_json::from_str(json)
        .map_err(|_| Failure::permanent(format!("{what} is not a JSON object")))
}

impl From<wit::Kind> for Kind {
    fn from(kind: wit::Kind) -> Self {
        Self::new(kind.api_version, kind.kind)
    }
}

impl From<Mode> for wit::Mode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Live => Self::Live,
            Mode::Shadow => Self::Shadow,
            Mode::Offline => Self::Offline,
        }
    }
}

impl From<wit::Failure> for Failure {
    fn from(failure: wit::Failure) -> Self {
        match failure {
            wit::Failure::Permanent(message) => Self::permanent(clip(message)),
            wit::Failure::Transient(message) => Self::transient(clip(message)),
        }
    }
}

impl From<Failure> for wit::Failure {
    fn from(Failure { class, message }: Failure) -> Self {
        if class == FailureClass::Transient {
            Self::Transient(message)
        } else {
            Self::Permanent(message)
        }
    }
}

impl From<Instance> for wit::Instance {
    fn from(instance: Instance) -> Self {
        Self {
            name: instance.name,
            namespace: instance.namespace,
            system: instance.system,
            resource_name: instance.resource,
        }
    }
}

impl From<wit::Instance> for Instance {
    fn from(instance: wit::Instance) -> Self {
        Self {
            name: instance.name,
            namespace: instance.namespace,
            system: instance.system,
            resource: instance.resource_name,
        }
    }
}

fn contract(described: wit::Contract) -> Result<Contract, Failure> {
    let mut variables = Vec::new();
    for wit::Variable { name, key } in described.variables {
        if !described.keys.contains(&key) {
            return Err(Failure::permanent(format!(
                "the variable {name} reads `{key}`, which is not a key of the contract"
            )));
        }

        variables.push(Variable { name, key });
    }

    Ok(Contract {
        keys: described.keys,
        variables,
    })
}

pub(crate) fn description(
    described: wit::Description,
    digest: &str,
) -> Result<Description, Failure> {
    let contract = described.contract.map(contract).transpose()?;

    if described.name.is_empty() || konsort_contract::label_value(&described.name) != described.name
    {
        return Err(Failure::permanent(
            "its name must be up to 63 letters, digits, `-`, `_` and `.`",
        ));
    }

    let mut inputs = object("its inputs' schema", &described.inputs)?;
    let mut schemas = object("its extensions", &described.extensions).unwrap_or_default();
    schemas.retain(|key, schema| ["spec", "status"].contains(&key.as_str()) && schema.is_object());
    if !schemas.is_empty() {
        inputs.insert(RESOURCE_SCHEMAS.into(), schemas.into());
    }

    Ok(Description {
        name: described.name,
        version: clip(described.version),
        summary: clip(described.summary),
        digest: digest.into(),
        inputs: inputs.into(),
        kinds: described.kinds.into_iter().map(Into::into).collect(),
        contract,
        finalizes: described.finalizes,
        renders_motifs: described.renders_motifs,
        motifs: Vec::new(),
    })
}

impl From<&Description> for wit::Description {
    fn from(description: &Description) -> Self {
        let description = description.clone();
        let kind = |Kind { api_version, kind }| wit::Kind { api_version, kind };
        let variable = |Variable { name, key }| wit::Variable { name, key };
        let contract = description.contract.map(|contract| wit::Contract {
            keys: contract.keys,
            variables: contract.variables.into_iter().map(variable).collect(),
        });

        Self {
            name: description.name,
            version: description.version,
            summary: description.summary,
            inputs: description.inputs.to_string(),
            kinds: description.kinds.into_iter().map(kind).collect(),
            contract,
            finalizes: description.finalizes,
            renders_motifs: description.renders_motifs,
            extensions: NO_EXTENSIONS.into(),
        }
    }
}

/// What a reconciler's plan says in its `extensions`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PlanExtensions {
    /// It has read neither the children nor the CR's status.
    pub stateless: bool,
    pub patches: Vec<PlannedPatch>,
    /// The plan stands for this failure.
    pub retry: Option<Retry>,
}

#[derive(Deserialize)]
pub(crate) struct PlannedPatch {
    pub manifest: Value,
    #[serde(default)]
    pub force: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Retry {
    message: String,
    after_ms: u64,
}

impl PlanExtensions {
    /// Text that is no JSON object says nothing.
    pub fn of(planned: &wit::Plan) -> Result<Self, Failure> {
        let Ok(extensions) = object("its extensions", &planned.extensions) else {
            return Ok(Self::default());
        };
        Self::deserialize(Value::Object(extensions))
            .map_err(|_| Failure::permanent("a key of its extensions has the wrong type"))
    }
}

impl Retry {
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.after_ms.clamp(MIN_REQUEUE_MS, MAX_RETRY_MS))
    }

    pub fn failure(self) -> Failure {
        Failure::transient(clip(self.message))
    }
}

/// A guest's plan. The objects to remove are still as the guest named them.
pub(crate) fn plan(planned: wit::Plan) -> Result<(Plan, Vec<wit::ObjectRef>), Failure> {
    if planned.objects.len() + planned.remove.len() > MAX_OBJECTS {
        return Err(Failure::permanent(format!(
            "it is over the limit of {MAX_OBJECTS} objects"
        )));
    }

    let mut plan = Plan::default();
    for object in planned.objects {
        plan.objects.push(planned_object(object)?);
    }

    if let Some(status) = planned.status {
        plan.status = object("its status", &status)?;
    }
    if let Some(patch) = planned.patch {
        plan.patch = object("its patch", &patch)?;
    }

    for event in planned.events.into_iter().take(MAX_EVENTS) {
        plan.events.push(Event {
            warning: event.warning,
            reason: clip(event.reason),
            message: clip(event.message),
        });
    }

    if let Some(delay) = planned.requeue_after_ms {
        let delay = delay.clamp(MIN_REQUEUE_MS, MAX_REQUEUE_MS);
        plan.requeue_after = Some(Duration::from_millis(delay));
    }

    plan.awaiting = planned.awaiting.map(clip);

    Ok((plan, planned.remove))
}

fn planned_object(planned: wit::PlannedObject) -> Result<Planned, Failure> {
    let manifest = object("an object", &planned.manifest)?;
    let policy = match planned.policy {
        wit::Policy::Apply => Policy::Apply,
        wit::Policy::CreateOnce => Policy::CreateOnce,
        wit::Policy::CreateIfAbsent => Policy::CreateIfAbsent,
        wit::Policy::Keep => Policy::Keep,
    };

    Ok(Planned {
        retain: planned.retain,
        secret_values: planned.secret_values.into_iter().map(Into::into).collect(),
        ..Planned::new(manifest.into(), policy)
    })
}

/// A motif's checked plan, for the reconciler that asked for it.
impl From<Plan> for wit::Plan {
    fn from(plan: Plan) -> Self {
        let requeue_after_ms = plan
            .requeue_after
            .and_then(|delay| delay.as_millis().try_into().ok());

        Self {
            objects: plan.objects.into_iter().map(Into::into).collect(),
            remove: plan.remove.into_iter().map(removal).collect(),
            status: Some(Value::Object(plan.status).to_string()),
            patch: None,
            events: plan.events.into_iter().map(Into::into).collect(),
            requeue_after_ms,
            awaiting: None,
            extensions: NO_EXTENSIONS.into(),
        }
    }
}

impl From<Planned> for wit::PlannedObject {
    fn from(planned: Planned) -> Self {
        let policy = match planned.policy {
            Policy::Apply => wit::Policy::Apply,
            Policy::CreateOnce => wit::Policy::CreateOnce,
            Policy::CreateIfAbsent => wit::Policy::CreateIfAbsent,
            Policy::Keep => wit::Policy::Keep,
        };

        Self {
            manifest: planned.object.to_string(),
            policy,
            retain: planned.retain,
            secret_values: planned.secret_values.into_iter().map(Into::into).collect(),
            extensions: NO_EXTENSIONS.into(),
        }
    }
}

impl From<SecretValue> for wit::SecretValue {
    fn from(value: SecretValue) -> Self {
        let parts = value.parts.into_iter().map(|part| match part {
            Part::Text(text) => wit::SecretPart::Text(text),
            Part::Random { length, alphabet } => {
                wit::SecretPart::Random(wit::RandomText { length, alphabet })
            }

            Part::Key { secret, key } => wit::SecretPart::Key(wit::SecretKey { secret, key }),
        });

        Self {
            key: value.key,
            parts: parts.collect(),
        }
    }
}

impl From<wit::SecretValue> for SecretValue {
    fn from(value: wit::SecretValue) -> Self {
        let parts = value.parts.into_iter().map(|part| match part {
            wit::SecretPart::Text(text) => Part::Text(text),
            wit::SecretPart::Random(wit::RandomText { length, alphabet }) => {
                Part::Random { length, alphabet }
            }

            wit::SecretPart::Key(wit::SecretKey { secret, key }) => Part::Key { secret, key },
        });

        Self {
            key: value.key,
            parts: parts.collect(),
        }
    }
}

impl From<Event> for wit::Event {
    fn from(event: Event) -> Self {
        Self {
            warning: event.warning,
            reason: event.reason,
            message: event.message,
        }
    }
}

/// Only the group of a kind matters for a removal, so its version is made up.
fn removal(id: ObjectId) -> wit::ObjectRef {
    let api_version = if id.group.is_empty() {
        "v1".into()
    } else {
        format!("{}/v1", id.group)
    };

    wit::ObjectRef {
        kind: wit::Kind {
            api_version,
            kind: id.kind,
        },
        namespace: id.namespace,
        name: id.name,
    }
}
