//! The SDK's types to and from the WIT's, which can never grow.

use std::time::Duration;

use konsort_contract::{Contract, Variable};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use super::{json, wit};
use crate::{
    About, Error, Event, Instance, Kind, Mode, Object, Plan, Policy, Result, SecretValue,
    secret::Part,
};

const NO_EXTENSIONS: &str = "{}";

pub(super) fn description<T: JsonSchema>(about: About) -> wit::Description {
    let schema = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>();
    let variable = |Variable { name, key }| wit::Variable { name, key };
    wit::Description {
        name: about.name,
        version: about.version,
        summary: about.summary,
        inputs: schema.as_value().to_string(),
        kinds: about.kinds.into_iter().map(Into::into).collect(),
        contract: about.contract.map(|contract| wit::Contract {
            keys: contract.keys,
            variables: contract.variables.into_iter().map(variable).collect(),
        }),
        finalizes: about.finalizes,
        renders_motifs: about.renders_motifs,
        extensions: NO_EXTENSIONS.into(),
    }
}

impl From<wit::Description> for About {
    fn from(description: wit::Description) -> Self {
        let variable = |wit::Variable { name, key }| Variable { name, key };
        Self {
            name: description.name,
            version: description.version,
            summary: description.summary,
            kinds: description.kinds.into_iter().map(Into::into).collect(),
            contract: description.contract.map(|contract| Contract {
                keys: contract.keys,
                variables: contract.variables.into_iter().map(variable).collect(),
            }),
            finalizes: description.finalizes,
            renders_motifs: description.renders_motifs,
        }
    }
}

impl From<Kind> for wit::Kind {
    fn from(kind: Kind) -> Self {
        Self {
            api_version: kind.api_version.into(),
            kind: kind.kind.into(),
        }
    }
}

impl From<wit::Kind> for Kind {
    fn from(kind: wit::Kind) -> Self {
        Self::dynamic(kind.api_version, kind.kind)
    }
}

impl From<wit::Mode> for Mode {
    fn from(mode: wit::Mode) -> Self {
        match mode {
            wit::Mode::Live => Self::Live,
            wit::Mode::Shadow => Self::Shadow,
            wit::Mode::Offline => Self::Offline,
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

impl From<Error> for wit::Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Permanent(message) => Self::Permanent(message),
            Error::Transient(message) => Self::Transient(message),
        }
    }
}

pub(super) fn error(failure: wit::Failure) -> Error {
    match failure {
        wit::Failure::Permanent(message) => Error::Permanent(message),
        wit::Failure::Transient(message) => Error::Transient(message),
    }
}

const POLICIES: [(Policy, wit::Policy); 4] = [
    (Policy::Apply, wit::Policy::Apply),
    (Policy::CreateOnce, wit::Policy::CreateOnce),
    (Policy::CreateIfAbsent, wit::Policy::CreateIfAbsent),
    (Policy::Keep, wit::Policy::Keep),
];

impl From<Object> for wit::PlannedObject {
    fn from(object: Object) -> Self {
        let part = |part| match part {
            Part::Text(text) => wit::SecretPart::Text(text),
            Part::Random { length, alphabet } => {
                wit::SecretPart::Random(wit::RandomText { length, alphabet })
            }
            Part::Key { secret, key } => wit::SecretPart::Key(wit::SecretKey { secret, key }),
        };
        let value = |(key, SecretValue(parts))| wit::SecretValue {
            key,
            parts: parts.into_iter().map(part).collect(),
        };
        Self {
            manifest: object.manifest.to_string(),
            policy: POLICIES
                .iter()
                .find(|(own, _)| *own == object.policy)
                .map_or(wit::Policy::Apply, |&(_, theirs)| theirs),
            retain: object.retain,
            secret_values: object.secret_values.into_iter().map(value).collect(),
            extensions: NO_EXTENSIONS.into(),
        }
    }
}

fn object(planned: wit::PlannedObject) -> Result<Object> {
    let part = |part| match part {
        wit::SecretPart::Text(text) => Part::Text(text),
        wit::SecretPart::Random(wit::RandomText { length, alphabet }) => {
            Part::Random { length, alphabet }
        }
        wit::SecretPart::Key(wit::SecretKey { secret, key }) => Part::Key { secret, key },
    };
    let value =
        |wit::SecretValue { key, parts }| (key, SecretValue(parts.into_iter().map(part).collect()));
    let mut object = Object::from(json(&planned.manifest)?);
    object.policy = POLICIES
        .iter()
        .find(|(_, theirs)| *theirs == planned.policy)
        .map_or(Policy::Apply, |&(own, _)| own);
    object.retain = planned.retain;
    object.secret_values = planned.secret_values.into_iter().map(value).collect();
    Ok(object)
}

impl From<Plan> for wit::Plan {
    fn from(plan: Plan) -> Self {
        let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
        Self {
            objects: plan.objects.into_iter().map(Into::into).collect(),
            remove: plan
                .remove
                .into_iter()
                .map(|(kind, namespace, name)| wit::ObjectRef {
                    kind: kind.into(),
                    namespace,
                    name,
                })
                .collect(),
            status: text(&plan.status),
            patch: text(&plan.patch),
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
                .map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX)),
            awaiting: plan.awaiting,
            extensions: NO_EXTENSIONS.into(),
        }
    }
}

/// A motif's plan, as the host gives it to a reconciler.
pub(super) fn plan(rendered: wit::Plan) -> Result<Plan> {
    let mut plan = Plan::new().status(rendered.status.as_deref().map(json).transpose()?);
    plan.objects = rendered
        .objects
        .into_iter()
        .map(object)
        .collect::<Result<_>>()?;
    plan.remove = rendered
        .remove
        .into_iter()
        .map(|object| (object.kind.into(), object.namespace, object.name))
        .collect();
    plan.events = rendered
        .events
        .into_iter()
        .map(
            |wit::Event {
                 warning,
                 reason,
                 message,
             }| Event {
                warning,
                reason,
                message,
            },
        )
        .collect();
    plan.requeue_after = rendered.requeue_after_ms.map(Duration::from_millis);
    Ok(plan)
}
