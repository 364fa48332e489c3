//! A component as a [`Motif`], with the rules that hold for every resource type.

use std::sync::Arc;

use async_trait::async_trait;
use konsort_contract::{Contract, secret_name};
use konsort_domain::{
    Child, Description, Failure, Kind, Limits, Manifest, Motif, MotifRequest, Plan, Planned,
    Policy, marks, secret_data,
};
use serde_json::{Value, json};

use crate::{
    Plugin,
    bindings::{MotifPre, types as wit},
    call::State,
    check::Bounds,
    convert::NO_EXTENSIONS,
};

pub(crate) struct WasmMotif {
    pub plugin: Arc<Plugin>,
    pub pre: MotifPre<State>,
}

#[async_trait]
impl Motif for WasmMotif {
    fn description(&self) -> &Description {
        &self.plugin.description
    }

    async fn render(&self, request: &MotifRequest) -> Result<Plan, Failure> {
        let (description, instance) = (self.description(), &request.instance);
        let name = format!("the motif {}", description.name);
        let is_own = |(_, object): &(_, Value)| {
            object.annotation(marks::MOTIF_INSTANCE) == Some(&instance.name)
                && object.namespace() == Some(&instance.namespace)
        };
        let (children, objects): (Vec<Arc<Child>>, Vec<Value>) = request
            .children
            .iter()
            .map(|child| (child.clone(), child.redacted()))
            .filter(is_own)
            .unzip();
        let is_retained =
            |object: &&Value| object.annotation(marks::LIFETIME) == Some(marks::RETAINED);
        if let Some(other) = objects
            .iter()
            .filter(is_retained)
            .find(|object| object.annotation(marks::MOTIF) != Some(&description.name))
        {
            let kind = other.annotation(marks::MOTIF).unwrap_or_default();
            return Err(Failure::permanent(format!(
                "{} is retained from a {kind}: choose another name, or delete what is left of that",
                other.id()
            )));
        }

        let owner = &request.owner;
        let asked = wit::MotifRequest {
            instance: instance.clone().into(),
            inputs: unquoted(&request.inputs, &description.inputs).to_string(),
            last_inputs: objects
                .iter()
                .filter(is_retained)
                .chain(&objects)
                .find_map(|object| object.annotation(marks::INPUTS))
                .map(Into::into),
            owner: json!({
                "apiVersion": owner["apiVersion"],
                "kind": owner["kind"],
                "metadata": {"name": owner.name(), "namespace": owner.namespace(), "uid": owner.uid()},
            })
            .to_string(),
            children: objects.iter().map(Value::to_string).collect(),
            now_ms: request.now.as_millisecond().unsigned_abs(),
            mode: request.mode.into(),
            extensions: NO_EXTENSIONS.into(),
        };
        let planned = {
            let mut call = self
                .plugin
                .runtime
                .begin(&name, Limits::default(), None)
                .await;
            call.run(async |store| {
                self.pre
                    .instantiate_async(&mut *store)
                    .await?
                    .konsort_plugin_renderer()
                    .call_render(store, &asked)
                    .await
            })
            .await??
        };
        let bounds = Bounds {
            kinds: &description.kinds,
            kinds_hint: "the kinds that it declares",
            home: Some(&instance.namespace),
            namespaces: None,
            children: &children,
            reader: &*request.reader,
        };
        let mut plan = bounds.admit(&name, planned).await?;

        for planned in &mut plan.objects {
            let id = planned.id();
            planned.retain |= id.is("", "PersistentVolumeClaim")
                || (id.is_secret() && description.contract.is_some());
            planned
                .object
                .set_annotation(marks::MOTIF_INSTANCE, instance.name.as_str());
            planned
                .object
                .set_annotation(marks::MOTIF, description.name.as_str());
            planned
                .object
                .set_annotation(marks::INPUTS, asked.inputs.as_str());
        }
        if let Some(contract) = &description.contract {
            take_over(
                connection_secret(&mut plan, contract, request)
                    .map_err(|failure| failure.during(&name))?,
                request,
            )
            .await?;
        }
        Ok(plan)
    }
}

/// The inputs, with a number or a boolean where the schema wants one and they have it in quotes.
fn unquoted(inputs: &Value, schema: &Value) -> Value {
    let mut inputs = inputs.clone();
    for (name, value) in inputs.as_object_mut().into_iter().flatten() {
        let types = &schema["properties"][name]["type"];
        let allows = |wanted: &str| types == wanted || types.items().contains(&wanted.into());
        match value
            .as_str()
            .filter(|_| !allows("string"))
            .and_then(|text| text.parse().ok())
        {
            Some(bare @ Value::Bool(_)) if allows("boolean") => *value = bare,
            Some(bare @ Value::Number(_)) if allows("integer") || allows("number") => *value = bare,
            _ => {}
        }
    }
    inputs
}

/// The Secret that the contract promises.
fn connection_secret<'p>(
    plan: &'p mut Plan,
    contract: &Contract,
    request: &MotifRequest,
) -> Result<&'p mut Planned, Failure> {
    let name = secret_name(&request.instance.name);
    let secret = plan
        .objects
        .iter_mut()
        .find(|planned| planned.id().is_secret() && planned.object.name() == name);
    let secret = secret.ok_or_else(|| {
        Failure::permanent(format!("it breaks its contract: there is no Secret {name}"))
    })?;
    let literal = secret_data(&secret.object);
    match contract.keys.iter().find(|&key| {
        !literal.contains_key(key) && secret.secret_values.iter().all(|value| value.key != *key)
    }) {
        Some(key) if secret.policy != Policy::Keep => Err(Failure::permanent(format!(
            "it breaks its contract: {name} has no key `{key}`"
        ))),
        _ => Ok(secret),
    }
}

/// An instance that was external finds its Secret made by External Secrets. It becomes ours once the
/// ExternalSecret has gone, and not before, or the two would overwrite each other.
async fn take_over(secret: &mut Planned, request: &MotifRequest) -> Result<(), Failure> {
    let id = secret.id();
    if request.children.iter().any(|child| child.id == id) {
        return Ok(());
    }
    let Some(live) = request
        .reader
        .get(&secret.object.kind(), id.namespace.as_deref(), &id.name)
        .await?
    else {
        return Ok(());
    };
    let external = Kind::new("external-secrets.io/v1", "ExternalSecret");
    let has_copied_mark =
        live.annotation(marks::ID) == Some(&external.id(id.namespace.as_deref(), &id.name).mark());
    if has_copied_mark
        || live
            .label("reconcile.external-secrets.io/managed")
            .is_some()
    {
        match request
            .reader
            .get(&external, id.namespace.as_deref(), &id.name)
            .await?
        {
            Some(_) => secret.policy = Policy::Keep,
            None => secret.adopt = true,
        }
    }
    Ok(())
}
