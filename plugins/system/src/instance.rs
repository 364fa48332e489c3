//! A `ResourceInstance`: one resource in one namespace.

use konsort_sdk::{Instance, prelude::*};

use crate::{
    names::{GENERATED_SECRET, NAME_LABEL, SYSTEM_LABEL},
    spec::Settings,
    types::Types,
};

#[derive(Deserialize)]
struct Spec {
    #[serde(rename = "type")]
    kind: String,
    settings: Option<Settings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Generated {
    keys: Vec<String>,
    length: Option<u32>,
}

/// A Secret whose values are made once, and outlive it.
pub fn generated_secret(name: &str, settings: &Value) -> Result<Object> {
    let Generated { keys, length } = konsort_sdk::parse("settings", settings)?;
    let length = length.unwrap_or(32);
    if !(8..=1024).contains(&length) {
        return Err(Error::permanent(format!(
            "length must be from 8 to 1024, not {length}"
        )));
    }
    let values = keys
        .into_iter()
        .map(|key| (key, SecretValue::password(length)));
    Ok(objects::secret(name, values).retained())
}

pub fn plan(request: &Request<Value>, types: &Types) -> Result<Plan> {
    let Spec { kind, settings } = konsort_sdk::parse("spec", &request.spec)?;
    if kind == GENERATED_SECRET {
        let secret = generated_secret(&request.name, &json!(settings))?;
        return Ok(Plan::new()
            .with(secret)
            .status(json!({"secret": request.name})));
    }
    types.contract(&kind)?;

    // One that stands alone is its own system.
    let label = |key: &str| {
        request.metadata()["labels"][key]
            .as_str()
            .unwrap_or(&request.name)
    };
    let namespace = request.namespace.as_deref().unwrap_or_default();
    let instance =
        Instance::new(label(SYSTEM_LABEL), label(NAME_LABEL), namespace).named(&request.name);
    let plan = request.render(&kind, &instance, &json!(settings.unwrap_or_default()))?;
    Ok(plan.status(json!({"secret": instance.secret_name()})))
}
