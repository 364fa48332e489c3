//! One running component: its Deployment, its Service and its variables.

use konsort_sdk::{
    contract::{Injected, Used, annotations::ROTATED_AT, injected, order_by_references},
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

fn configured(
    mut container: Container,
    component: &Component,
    instance: &ComponentInstance,
) -> Container {
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": component.port}});
    if let Some(path) = &component.probes.liveness {
        // It may take five minutes to start before it is judged dead.
        let startup =
            Object::from(probe(path)).merge(json!({"periodSeconds": 2, "failureThreshold": 150}));
        container = container
            .set("livenessProbe", probe(path))
            .set("startupProbe", startup.manifest);
    }
    if let Some(path) = &component.probes.readiness {
        container = container.set("readinessProbe", probe(path));
    }
    if let Some(resources) = &instance.resources {
        container = container.set("resources", resources.clone());
    }

    let declared = instance.secrets.iter().map(|secret| &secret.name);
    for name in component.secret_refs.iter().chain(declared) {
        container = container.push("envFrom", json!({"secretRef": {"name": name}}));
    }
    for (name, path) in component.volumes.iter().flatten() {
        container = container.mount(name, path, json!({"emptyDir": {}}));
    }

    let mut security = Value::Null;
    if component.user.is_some() {
        security = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    }
    if component.volumes.is_some() {
        security["readOnlyRootFilesystem"] = true.into();
    }
    if security.is_null() {
        container
    } else {
        container.set("securityContext", security)
    }
}

/// What a component's pod has besides its container and its labels.
fn pod_template(component: &Component) -> Object {
    let mut template = Object::from(json!({}));
    if let Some(user) = component.user {
        template = template.merge(json!({"spec": {"securityContext": {
            "runAsNonRoot": true,
            "runAsUser": user,
            "runAsGroup": user,
            "fsGroup": user,
            "seccompProfile": {"type": "RuntimeDefault"},
        }}}));
    }
    if let (Some(path), Some(port)) = (&component.metrics, component.port) {
        template = template
            .annotation("prometheus.io/scrape", "true")
            .annotation("prometheus.io/path", path)
            .annotation("prometheus.io/port", port.to_string());
    }
    template
}

impl Environment<'_> {
    /// When the last of the passwords that a component uses rotated. It never goes back, since each change rolls the pods.
    fn rotated_at<'a>(&'a self, component: &str, uses: &[Used]) -> Option<&'a str> {
        let live = self
            .child("Deployment", component)
            .map(|live| &live["spec"]["template"]["metadata"]["annotations"][ROTATED_AT]);
        let rotations = uses
            .iter()
            .map(|used| &self.status_of(used.name)["rotation"]["rotatedAt"]);
        rotations.chain(live).filter_map(Value::as_str).max()
    }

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

        container = configured(container, component, &instance);

        let mut template = pod_template(component);
        if let Some(time) = self.rotated_at(name, &uses) {
            template = template.annotation(ROTATED_AT, time);
        }
        let labels =
            json!({NAME_LABEL: name, SYSTEM_LABEL: self.request.name, COMPONENT_LABEL: name});
        let deployment = objects::deployment(name, instance.replicas.unwrap_or(1), container)
            .merge(json!({"spec": {"template": template.merge(json!({"metadata": {"labels": labels}})).manifest}}));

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
