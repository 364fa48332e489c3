//! A `ResourceInstance`: one resource in one namespace.

use konsort_sdk::{Instance, prelude::*};

use crate::{
    names::{NAME_LABEL, SYSTEM_LABEL},
    spec::Settings,
    types::Types,
};

#[derive(Deserialize)]
struct Spec {
    #[serde(rename = "type")]
    kind: String,
    settings: Option<Settings>,
}

pub fn plan(request: &Request<Value>, types: &Types) -> Result<Plan> {
    let Spec { kind, settings } = konsort_sdk::parse("spec", &request.spec)?;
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
