//! One running component: its Deployment, its Service and its variables.

use konsort_sdk::{
    contract::{Injected, Used, injected},
    objects::Container,
    prelude::*,
};

use crate::{
    COMPONENT_LABEL, NAME_LABEL, SYSTEM_LABEL,
    environment::Environment,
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
        for (name, resource) in component
            .uses
            .iter()
            .filter_map(|used| self.spec.resources.get_key_value(used))
        {
            uses.push(Used {
                name,
                kind: &resource.kind,
                contract: self.types.contract(&resource.kind)?,
            });
        }
        let own: Vec<_> = instance.env.keys().map(String::as_str).collect();
        let variables = injected(&self.request.name, &uses, &own)?;

        let image = instance.image.as_deref().filter(|image| !image.is_empty());
        let mut container =
            Container::new(image.ok_or_else(|| Error::permanent("it has no `image`"))?);
        for (name, value) in &instance.env {
            container = container.env(name, literal(name, value)?);
        }
        container = variables.iter().fold(container, |container, variable| {
            container.push("env", variable.to_env())
        });
        container = component.port.into_iter().fold(container, Container::port);

        let labels =
            json!({NAME_LABEL: name, SYSTEM_LABEL: self.request.name, COMPONENT_LABEL: name});
        let deployment = objects::deployment(name, instance.replicas.unwrap_or(1), container)
            .merge(json!({"spec": {"template": {"metadata": {"labels": labels}}}}));
        let service = component
            .port
            .map(|port| objects::service(name, name, port, port));
        let mut plan = Plan::new();
        for object in [deployment].into_iter().chain(service) {
            plan.add(self.place(object, name).label(COMPONENT_LABEL, name));
        }
        // One Event for each resource, since a longer message would be cut.
        for used in &uses {
            let renames = self.renames(
                name,
                variables
                    .iter()
                    .filter(|variable| variable.resource == used.name),
            );
            if !renames.is_empty() {
                let message = format!(
                    "{name} in {} must read new names: {}",
                    self.name,
                    renames.join(", ")
                );
                plan = plan.warning("VariablesRenamed", message);
            }
        }
        let names = own
            .into_iter()
            .map(Into::into)
            .chain(variables.into_iter().map(|variable| variable.name));
        Ok((plan, names.collect()))
    }

    /// `old → new`, for each variable that the live Deployment has with another prefix.
    fn renames<'a>(
        &self,
        component: &str,
        variables: impl Iterator<Item = &'a Injected>,
    ) -> Vec<String> {
        let is_own = |child: &&Value| {
            let metadata = &child["metadata"];
            child["kind"] == "Deployment"
                && metadata["name"] == component
                && metadata["namespace"] == self.namespace()
        };
        let live = self
            .request
            .children()
            .iter()
            .find(is_own)
            .unwrap_or(&Value::Null);
        let env = live["spec"]["template"]["spec"]["containers"][0]["env"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let renamed = |variable: &Injected| {
            let same_source = env
                .iter()
                .filter(|old| old["valueFrom"] == variable.to_env()["valueFrom"]);
            let mut names = same_source.filter_map(|old| old["name"].as_str());
            let new = &variable.name;
            let old = names
                .find(|old| old.ends_with(new) || new.ends_with(old))
                .filter(|old| old != new)?;
            Some(format!("{old} → {new}"))
        };
        variables.filter_map(renamed).collect()
    }
}
