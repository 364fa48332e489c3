//! One running component: its Deployment, its Service and its variables.

use konsort_sdk::{
    contract::{Injected, Used, injected, order_by_references},
    objects::Container,
    prelude::*,
};

use super::Environment;
use crate::{
    names::{COMPONENT_LABEL, NAME_LABEL, SYSTEM_LABEL},
    spec::{Component, ComponentInstance},
};

fn literal(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        _ if value.is_boolean() || value.is_i64() || value.is_u64() => Ok(value.to_string()),
        // YAML has already made 1.1 of 1.10.
        _ => Err(Error::permanent(format!(
            "env.{name} must be text, a whole number or a boolean: quote it"
        ))),
    }
}

impl Environment<'_> {
    /// Its plan, and the names of its variables.
    pub fn component(
        &self,
        name: &str,
        component: &Component,
        instance: ComponentInstance,
    ) -> Result<(Plan, Vec<String>)> {
        let mut uses = Vec::new();
        for name in &component.uses {
            // The others are libraries, which give no variables.
            if let Some(resource) = self.spec.resources.get(name) {
                uses.push(Used {
                    name,
                    kind: &resource.kind,
                    contract: self.types.contract(&resource.kind)?,
                });
            }
        }

        let own: Vec<_> = instance.env.keys().map(String::as_str).collect();
        let variables = injected(&self.request.name, &uses, &own)?;

        let mut container = match instance.image.as_deref() {
            None | Some("") => return Err(Error::permanent("it has no `image`")),
            Some(image) => Container::new(image),
        };

        let mut env = Vec::new();
        for (name, value) in &instance.env {
            env.push(json!({"name": name, "value": literal(name, value)?}));
        }
        env.extend(variables.iter().map(Injected::to_env));
        order_by_references(&mut env);
        for variable in env {
            container = container.push("env", variable);
        }

        if let Some(port) = component.port {
            container = container.port(port);
        }

        let labels =
            json!({NAME_LABEL: name, SYSTEM_LABEL: self.request.name, COMPONENT_LABEL: name});
        let deployment = objects::deployment(name, instance.replicas.unwrap_or(1), container)
            .merge(json!({"spec": {"template": {"metadata": {"labels": labels}}}}));

        let place = |object| self.place(object, name).label(COMPONENT_LABEL, name);
        let mut plan = Plan::new().with(place(deployment));
        if let Some(port) = component.port {
            plan.add(place(objects::service(name, name, port, port)));
        }

        // One Event for each resource, since a longer message would be cut.
        for used in &uses {
            let of_resource = variables
                .iter()
                .filter(|variable| variable.resource == used.name);
            let renames = self.renames(name, of_resource);
            if !renames.is_empty() {
                let message = format!(
                    "{name} in {} must read new names: {}",
                    self.name,
                    renames.join(", ")
                );
                plan = plan.warning("VariablesRenamed", message);
            }
        }

        let mut names: Vec<String> = own.into_iter().map(Into::into).collect();
        names.extend(variables.into_iter().map(|variable| variable.name));
        Ok((plan, names))
    }

    /// `old → new`, for each variable that the live Deployment has with another prefix.
    fn renames<'a>(
        &self,
        component: &str,
        variables: impl Iterator<Item = &'a Injected>,
    ) -> Vec<String> {
        let Some(live) = self.child("Deployment", component) else {
            return Vec::new();
        };
        let Some(env) = live["spec"]["template"]["spec"]["containers"][0]["env"].as_array() else {
            return Vec::new();
        };

        let mut renames = Vec::new();
        for variable in variables {
            let new = &variable.name;
            let source = &variable.to_env()["valueFrom"];
            let old = env
                .iter()
                .filter(|old| old["valueFrom"] == *source)
                .filter_map(|old| old["name"].as_str())
                .find(|old| old.ends_with(new) || new.ends_with(old));

            if let Some(old) = old
                && old != new
            {
                renames.push(format!("{old} → {new}"));
            }
        }

        renames
    }
}
