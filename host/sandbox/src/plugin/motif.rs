//! A component as a [`Motif`], with the rules that hold for every resource type.

use std::sync::Arc;

use async_trait::async_trait;
use konsort_contract::{Contract, annotations::REQUESTS, secret_name};
use konsort_domain::{
    Description, Failure, Instance, Limits, Manifest, Motif, MotifRequest, Plan, Policy,
    SecretHandover, marks, secret_data,
};
use serde_json::{Value, json};

use super::{Plugin, World};
use crate::{
    bindings::{MotifPre, types as wit},
    check::{Bounds, Scope},
    error::Error,
    state::State,
};

impl Plugin {
    /// This plugin as a motif.
    pub fn motif(self: Arc<Self>) -> Result<Arc<dyn Motif>, Error> {
        let World::Motif(pre) = &self.world else {
            return Err(Error::WrongWorld {
                found: self.world(),
                wanted: "motif",
            });
        };

        let motif = WasmMotif {
            pre: pre.clone(),
            plugin: self,
        };

        Ok(Arc::new(SecretHandover::new(Arc::new(motif))))
    }
}

struct WasmMotif {
    plugin: Arc<Plugin>,
    pre: MotifPre<State>,
}

impl WasmMotif {
    async fn call_render(
        &self,
        name: &str,
        asked: &wit::MotifRequest,
    ) -> Result<wit::Plan, Failure> {
        let mut call = self
            .plugin
            .runtime
            .begin(name, Limits::default(), None)
            .await;

        let answer = call
            .run(async |store| {
                let guest = self.pre.instantiate_async(&mut *store).await?;
                guest
                    .konsort_plugin_renderer()
                    .call_render(store, asked)
                    .await
            })
            .await?;

        Ok(answer?)
    }
}

#[async_trait]
impl Motif for WasmMotif {
    fn description(&self) -> &Description {
        &self.plugin.description
    }

    async fn render(&self, request: &MotifRequest) -> Result<Plan, Failure> {
        let description = self.description();
        let instance = &request.instance;
        let name = format!("the motif {}", description.name);

        // A motif sees only the children of its own instance.
        let mut children = Vec::new();
        let mut objects = Vec::new();
        for child in &request.children {
            let object = child.redacted();
            if object.annotation(marks::MOTIF_INSTANCE) == Some(&instance.name)
                && object.namespace() == Some(&instance.namespace)
            {
                children.push(child.clone());
                objects.push(object);
            }
        }

        check_retained(&objects, &description.name)?;

        let asked = wit::MotifRequest {
            instance: instance.clone().into(),
            inputs: unquoted(&request.inputs, &description.inputs).to_string(),
            last_inputs: last_inputs(&objects).map(Into::into),
            owner: identity(&request.owner).to_string(),
            children: objects.iter().map(Value::to_string).collect(),
            now_ms: request.now.as_millisecond().unsigned_abs(),
            mode: request.mode.into(),
            extensions: json!({"annotations": requests(&request.owner)}).to_string(),
        };

        let planned = self.call_render(&name, &asked).await?;

        let bounds = Bounds {
            kinds: &description.kinds_for(&request.inputs),
            home: Some(&instance.namespace),
            scope: Scope::Motif,
            children: &children,
            reader: &*request.reader,
        };

        let mut plan = bounds.admit(&name, planned).await?;

        for planned in &mut plan.objects {
            let id = planned.id();
            let is_claim = id.is("", "PersistentVolumeClaim");
            let holds_credentials = id.is_secret() && description.contract.is_some();
            planned.retain |= is_claim || holds_credentials;

            let object = &mut planned.object;
            object.set_annotation(marks::MOTIF_INSTANCE, instance.name.as_str());
            object.set_annotation(marks::MOTIF, description.name.as_str());
            object.set_annotation(marks::INPUTS, asked.inputs.as_str());
        }

        if let Some(contract) = &description.contract {
            check_contract(&plan, contract, instance).map_err(|failure| failure.during(&name))?;
        }

        Ok(plan)
    }
}

/// The inputs, with a number or a boolean where the schema wants one and they have it in quotes.
fn unquoted(inputs: &Value, schema: &Value) -> Value {
    let mut inputs = inputs.clone();
    let Some(fields) = inputs.as_object_mut() else {
        return inputs;
    };

    for (name, value) in fields {
        let types = &schema["properties"][name]["type"];
        let allows = |wanted: &str| types == wanted || types.items().contains(&wanted.into());
        if allows("string") {
            continue;
        }

        let parsed = value.as_str().and_then(|text| text.parse().ok());
        match parsed {
            Some(bare @ Value::Bool(_)) if allows("boolean") => *value = bare,
            Some(bare @ Value::Number(_)) if allows("integer") || allows("number") => *value = bare,
            _ => {}
        }
    }

    inputs
}

fn is_retained(object: &Value) -> bool {
    object.annotation(marks::LIFETIME) == Some(marks::RETAINED)
}

/// Refuses an instance whose name still holds the data of another type.
fn check_retained(objects: &[Value], motif: &str) -> Result<(), Failure> {
    for object in objects {
        let made_by = object.annotation(marks::MOTIF);
        if is_retained(object) && made_by != Some(motif) {
            return Err(Failure::permanent(format!(
                "{} is retained from a {}: choose another name, or delete what is left of that",
                object.id(),
                made_by.unwrap_or_default()
            )));
        }
    }

    Ok(())
}

/// The inputs with which the objects were made. Retained ones hold the data, so they are asked first.
fn last_inputs(objects: &[Value]) -> Option<&str> {
    let retained = objects.iter().filter(|object| is_retained(object));
    retained
        .chain(objects)
        .find_map(|object| object.annotation(marks::INPUTS))
}

/// The annotations by which a person asks something of a CR's resources.
fn requests(owner: &Value) -> Value {
    REQUESTS
        .into_iter()
        .filter_map(|key| Some((key, owner.annotation(key)?)))
        .collect()
}

/// All else that a motif is told of its CR.
fn identity(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "metadata": {"name": owner.name(), "namespace": owner.namespace(), "uid": owner.uid()},
    })
}

/// Checks that a plan has the Secret that its contract promises, with every key.
fn check_contract(plan: &Plan, contract: &Contract, instance: &Instance) -> Result<(), Failure> {
    let name = secret_name(&instance.name);
    let secret = plan
        .objects
        .iter()
        .find(|planned| planned.id().is_secret() && planned.object.name() == name);

    let Some(secret) = secret else {
        return Err(Failure::permanent(format!(
            "it breaks its contract: there is no Secret {name}"
        )));
    };

    if secret.policy == Policy::Keep {
        return Ok(());
    }

    let literal = secret_data(&secret.object);
    for key in &contract.keys {
        let has_recipe = secret.secret_values.iter().any(|value| value.key == *key);
        if !literal.contains_key(key) && !has_recipe {
            return Err(Failure::permanent(format!(
                "it breaks its contract: {name} has no key `{key}`"
            )));
        }
    }

    Ok(())
}
