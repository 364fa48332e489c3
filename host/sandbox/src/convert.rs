//! The WIT's types to and from the host's. What comes from a guest is checked on the way.

use std::time::Duration;

use konsort_contract::{Contract, Variable};
use konsort_domain::{
    Description, Event, Failure, FailureClass, Instance, Kind, MAX_OBJECTS, Mode, Part, Plan,
    Planned, Policy, SecretValue,
};
use serde_json::{Map, Value};

use crate::bindings::types as wit;

pub(crate) const NO_EXTENSIONS: &str = "{}";
const MAX_EVENTS: usize = 10;
const MAX_MESSAGE: usize = 1024;
/// Keeps a plugin from asking to be run in a tight loop, or at a time that no clock can hold.
const REQUEUE_RANGE: (u64, u64) = (100, 365 * 86_400_000);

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
    fn from(
        Instance {
            name,
            namespace,
            system,
            resource,
        }: Instance,
    ) -> Self {
        Self {
            name,
            namespace,
            system,
            resource_name: resource,
        }
    }
}

impl From<wit::Instance> for Instance {
    fn from(
        wit::Instance {
            name,
            namespace,
            system,
            resource_name,
        }: wit::Instance,
    ) -> Self {
        Self {
            name,
            namespace,
            system,
            resource: resource_name,
        }
    }
}

pub(crate) fn description(
    described: wit::Description,
    digest: &str,
) -> Result<Description, Failure> {
    let variable = |wit::Variable { name, key }| Variable { name, key };
    let contract = described.contract.map(|contract| Contract {
        keys: contract.keys,
        variables: contract.variables.into_iter().map(variable).collect(),
    });
    if let Some(stray) = contract
        .iter()
        .flat_map(|contract| {
            contract
                .variables
                .iter()
                .filter(|variable| !contract.keys.contains(&variable.key))
        })
        .next()
    {
        return Err(Failure::permanent(format!(
            "the variable {} reads `{}`, which is not a key of the contract",
            stray.name, stray.key
        )));
    }
    if described.name.is_empty() || konsort_contract::label_value(&described.name) != described.name
    {
        return Err(Failure::permanent(
            "its name must be up to 63 letters, digits, `-`, `_` and `.`",
        ));
    }
    Ok(Description {
        name: described.name,
        version: clip(described.version),
        summary: clip(described.summary),
        digest: digest.into(),
        inputs: object("its inputs' schema", &described.inputs)?.into(),
        kinds: described.kinds.into_iter().map(Into::into).collect(),
        contract,
        finalizes: described.finalizes,
        renders_motifs: described.renders_motifs,
        motifs: Vec::new(),
    })
}

impl From<&Description> for wit::Description {
    fn from(description: &Description) -> Self {
        let Description {
            name,
            version,
            summary,
            inputs,
            kinds,
            contract,
            finalizes,
            ..
        } = description.clone();
        let variable = |Variable { name, key }| wit::Variable { name, key };
        Self {
            name,
            version,
            summary,
            inputs: inputs.to_string(),
            kinds: kinds
                .into_iter()
                .map(|Kind { api_version, kind }| wit::Kind { api_version, kind })
                .collect(),
            contract: contract.map(|contract| wit::Contract {
                keys: contract.keys,
                variables: contract.variables.into_iter().map(variable).collect(),
            }),
            finalizes,
            renders_motifs: description.renders_motifs,
            extensions: NO_EXTENSIONS.into(),
        }
    }
}

/// Whether a guest may have read the children or the CR's status. It has, unless it says otherwise.
pub(crate) fn rests_on_progress(planned: &wit::Plan) -> bool {
    object("its extensions", &planned.extensions)
        .map_or(true, |all| all.get("stateless") != Some(&true.into()))
}

/// A guest's plan. The objects to remove are still as the guest named them.
pub(crate) fn plan(planned: wit::Plan) -> Result<(Plan, Vec<wit::ObjectRef>), Failure> {
    if planned.objects.len() + planned.remove.len() > MAX_OBJECTS {
        return Err(Failure::permanent(format!(
            "it is over the limit of {MAX_OBJECTS} objects"
        )));
    }
    let event = |event: wit::Event| Event {
        warning: event.warning,
        reason: clip(event.reason),
        message: clip(event.message),
    };
    let plan = Plan {
        objects: planned
            .objects
            .into_iter()
            .map(planned_object)
            .collect::<Result<_, _>>()?,
        status: planned
            .status
            .map(|json| object("its status", &json))
            .transpose()?
            .unwrap_or_default(),
        patch: planned
            .patch
            .map(|json| object("its patch", &json))
            .transpose()?
            .unwrap_or_default(),
        events: planned
            .events
            .into_iter()
            .take(MAX_EVENTS)
            .map(event)
            .collect(),
        requeue_after: planned
            .requeue_after_ms
            .map(|delay| Duration::from_millis(delay.clamp(REQUEUE_RANGE.0, REQUEUE_RANGE.1))),
        awaiting: planned.awaiting.map(clip),
        ..Plan::default()
    };
    Ok((plan, planned.remove))
}

fn planned_object(planned: wit::PlannedObject) -> Result<Planned, Failure> {
    let part = |part| match part {
        wit::SecretPart::Text(text) => Part::Text(text),
        wit::SecretPart::Random(wit::RandomText { length, alphabet }) => {
            Part::Random { length, alphabet }
        }
        wit::SecretPart::Key(wit::SecretKey { secret, key }) => Part::Key { secret, key },
    };
    let policy = match planned.policy {
        wit::Policy::Apply => Policy::Apply,
        wit::Policy::CreateOnce => Policy::CreateOnce,
        wit::Policy::CreateIfAbsent => Policy::CreateIfAbsent,
        wit::Policy::Keep => Policy::Keep,
    };
    let value = |wit::SecretValue { key, parts }| SecretValue {
        key,
        parts: parts.into_iter().map(part).collect(),
    };
    let secret_values = planned.secret_values.into_iter().map(value).collect();
    Ok(Planned {
        retain: planned.retain,
        secret_values,
        ..Planned::new(object("an object", &planned.manifest)?.into(), policy)
    })
}

/// A motif's checked plan, for the reconciler that asked for it.
impl From<Plan> for wit::Plan {
    fn from(plan: Plan) -> Self {
        let part = |part| match part {
            Part::Text(text) => wit::SecretPart::Text(text),
            Part::Random { length, alphabet } => {
                wit::SecretPart::Random(wit::RandomText { length, alphabet })
            }
            Part::Key { secret, key } => wit::SecretPart::Key(wit::SecretKey { secret, key }),
        };
        let object = |planned: Planned| wit::PlannedObject {
            manifest: planned.object.to_string(),
            policy: match planned.policy {
                Policy::Apply => wit::Policy::Apply,
                Policy::CreateOnce => wit::Policy::CreateOnce,
                Policy::CreateIfAbsent => wit::Policy::CreateIfAbsent,
                Policy::Keep => wit::Policy::Keep,
            },
            retain: planned.retain,
            secret_values: planned
                .secret_values
                .into_iter()
                .map(|SecretValue { key, parts }| wit::SecretValue {
                    key,
                    parts: parts.into_iter().map(part).collect(),
                })
                .collect(),
            extensions: NO_EXTENSIONS.into(),
        };
        // Only the group of a kind matters for a removal.
        let removal = |id: konsort_domain::ObjectId| {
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
        };
        Self {
            objects: plan.objects.into_iter().map(object).collect(),
            remove: plan.remove.into_iter().map(removal).collect(),
            status: Some(Value::Object(plan.status).to_string()),
            patch: None,
            events: plan
                .events
                .into_iter()
                .map(
                    |Event {
                         warning,
                         reason,
                         message,
                     }| wit::Event {
                        warning,
                        reason,
                        message,
                    },
                )
                .collect(),
            requeue_after_ms: plan
                .requeue_after
                .and_then(|delay| delay.as_millis().try_into().ok()),
            awaiting: None,
            extensions: NO_EXTENSIONS.into(),
        }
    }
}
