//! The SDK's types to and from the WIT's, which can never grow.

use std::time::{Duration, SystemTime};

use konsort_contract::{Contract, Variable};
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::bindings::wit;
use crate::{
    about::{About, Kind, schema_of},
    error::{Error, Result},
    instance::Instance,
    plan::{Event, Object, Plan, Policy},
    request::Mode,
    secret::{Part, SecretValue},
};

const NO_EXTENSIONS: &str = "{}";

pub(super) fn description<T: JsonSchema>(about: About) -> wit::Description {
    let variable = |Variable { name, key }| wit::Variable { name, key };

    wit::Description {
        name: about.name,
        version: about.version,
        summary: about.summary,
        inputs: schema_of::<T>().to_string(),
        kinds: about.kinds.into_iter().map(Into::into).collect(),
        contract: about.contract.map(|contract| wit::Contract {
            keys: contract.keys,
            variables: contract.variables.into_iter().map(variable).collect(),
        }),
        finalizes: about.finalizes,
        renders_motifs: about.renders_motifs,
        extensions: json!({"spec": about.spec_schema, "status": about.status_schema}).to_string(),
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
            ..Self::default()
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
    fn from(instance: wit::Instance) -> Self {
        Self {
            name: instance.name,
            namespace: instance.namespace,
            system: instance.system,
            resource: instance.resource_name,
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

impl From<Error> for wit::Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Permanent(message) => Self::Permanent(message),
            Error::Transient(message) | Error::Delayed(message, _) => Self::Transient(message),
        }
    }
}

pub(super) fn error(failure: wit::Failure) -> Error {
    match failure {
        wit::Failure::Permanent(message) => Error::Permanent(message),
        wit::Failure::Transient(message) => Error::Transient(message),
    }
}

fn event_to_wit(event: Event) -> wit::Event {
    wit::Event {
        warning: event.warning,
        reason: event.reason,
        message: event.message,
    }
}

fn event_from_wit(event: wit::Event) -> Event {
    Event {
        warning: event.warning,
        reason: event.reason,
        message: event.message,
    }
}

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
            policy: match object.policy {
                Policy::Apply => wit::Policy::Apply,
                Policy::CreateOnce => wit::Policy::CreateOnce,
                Policy::CreateIfAbsent => wit::Policy::CreateIfAbsent,
                Policy::Keep => wit::Policy::Keep,
            },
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
    object.policy = match planned.policy {
        wit::Policy::Apply => Policy::Apply,
        wit::Policy::CreateOnce => Policy::CreateOnce,
        wit::Policy::CreateIfAbsent => Policy::CreateIfAbsent,
        wit::Policy::Keep => Policy::Keep,
    };
    object.retain = planned.retain;
    object.secret_values = planned.secret_values.into_iter().map(value).collect();
    Ok(object)
}

impl From<Plan> for wit::Plan {
    fn from(plan: Plan) -> Self {
        let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
        let removal = |(kind, namespace, name): (Kind, _, _)| wit::ObjectRef {
            kind: kind.into(),
            namespace,
            name,
        };

        Self {
            objects: plan.objects.into_iter().map(Into::into).collect(),
            remove: plan.remove.into_iter().map(removal).collect(),
            status: text(&plan.status),
            patch: text(&plan.patch),
            events: plan.events.into_iter().map(event_to_wit).collect(),
            requeue_after_ms: plan
                .requeue_after
                .map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX)),
            awaiting: plan.awaiting,
            extensions: NO_EXTENSIONS.into(),
        }
    }
}

/// A failure has no room for a delay, so it travels as a plan. A host that knows of none refuses this status.
pub(super) fn delayed(message: &str, delay: Duration) -> wit::Plan {
    let after: u64 = delay.as_millis().try_into().unwrap_or(u64::MAX);
    wit::Plan {
        status: Some("null".into()),
        extensions: json!({"retry": {"message": message, "afterMs": after}}).to_string(),
        ..Plan::new().into()
    }
}

/// A motif's plan, as the host gives it to a reconciler.
pub(super) fn plan(rendered: wit::Plan) -> Result<Plan> {
    let status = rendered.status.as_deref().map(json).transpose()?;
    let mut plan = Plan::new().status(status);
    for planned in rendered.objects {
        plan.objects.push(object(planned)?);
    }

    for removal in rendered.remove {
        plan.remove
            .push((removal.kind.into(), removal.namespace, removal.name));
    }

    plan.events = rendered.events.into_iter().map(event_from_wit).collect();
    plan.requeue_after = rendered.requeue_after_ms.map(Duration::from_millis);
    Ok(plan)
}

pub(super) fn json(text: &str) -> Result<Value> {
    Ok(serde_json::from_str(text)?)
}

pub(super) fn all_json(texts: &[String]) -> Result<Vec<Value>> {
    texts.iter().map(|text| json(text)).collect()
}

pub(super) fn time(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
}
