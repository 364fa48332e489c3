//! The objects of one environment.

mod component;
mod route;
mod secrets;

use std::collections::BTreeMap;

use konsort_sdk::{
    Instance,
    contract::{
        External, Remote, SecretStore,
        annotations::{Need, REQUESTS},
    },
    prelude::*,
};

use crate::{
    names::{COMPONENT_LABEL, ENVIRONMENT_LABEL, NAME_LABEL, RESOURCE_INSTANCE, SYSTEM_LABEL},
    spec::{Resource, Spec, namespace},
    types::Types,
};

pub struct Environment<'a> {
    pub request: &'a Request<Value>,
    pub spec: &'a Spec,
    pub types: &'a Types,
    pub name: &'a str,
}

/// Each object name in a namespace, and the resource or component that yields it.
#[derive(Default)]
struct Names(BTreeMap<String, String>);

impl Names {
    fn take(&mut self, name: &str, by: &str) -> Result<()> {
        match self.0.insert(name.into(), by.into()) {
            Some(first) if first != by => Err(Error::permanent(format!(
                "{first} and {by} both yield the name {name}"
            ))),
            _ => Ok(()),
        }
    }
}

impl Environment<'_> {
    pub fn namespace(&self) -> String {
        namespace(&self.request.name, self.name)
    }

    /// The live child of this kind and name in this environment.
    fn child(&self, kind: &str, name: &str) -> Option<&Value> {
        let namespace = self.namespace();

        self.request.children().iter().find(|child| {
            let metadata = &child["metadata"];
            child["kind"] == kind && metadata["name"] == name && metadata["namespace"] == namespace
        })
    }

    /// What a resource's ResourceInstance says of it.
    fn status_of(&self, resource: &str) -> &Value {
        let name = konsort_sdk::contract::instance_name(&self.request.name, resource);
        self.child("ResourceInstance", &name)
            .map_or(&Value::Null, |live| &live["status"]["resources"][resource])
    }

    fn store(&self) -> Result<&SecretStore> {
        let store = self.spec.secret_store.as_ref();
        store.ok_or_else(|| Error::permanent("it is external, so the system needs a `secretStore`"))
    }

    fn labelled(&self, object: Object) -> Object {
        object
            .label(SYSTEM_LABEL, &self.request.name)
            .label(ENVIRONMENT_LABEL, self.name)
            .label("app.kubernetes.io/managed-by", "konsort")
    }

    /// Puts an object of a resource or component into this environment.
    pub fn place(&self, object: Object, name: &str) -> Object {
        self.labelled(object)
            .label(NAME_LABEL, name)
            .in_namespace(&self.namespace())
    }

    /// Its plan, and its item in the System's status.
    pub fn plan(&self) -> Result<(Plan, Value)> {
        let namespace = objects::named(&Kind::NAMESPACE, &self.namespace());
        let mut plan = Plan::new().with(self.labelled(namespace).retained());
        let mut names = Names::default();
        let mut resources = Vec::new();
        let mut components = Vec::new();

        let users = self.spec.users(self.name);
        for (name, resource) in &self.spec.resources {
            let at = format!("resources.{name}");
            let user = users.get(name.as_str()).copied();
            let instance = Instance::new(&self.request.name, name, &self.namespace());

            // One that nothing uses yet is checked all the same.
            let (object, yielded) = self
                .resource(&instance, resource, user.unwrap_or_default())
                .map_err(|error| error.during(format_args!("{at} in {}", self.name)))?;
            for name in &yielded {
                names.take(name, &at)?;
            }

            if user.is_some() {
                let placement = if resource.placement(self.name).is_external() {
                    "external"
                } else {
                    "in-cluster"
                };
                let secret = instance.secret_name();
                resources.push(
                    json!({"name": name, "type": resource.kind, "placement": placement, "secret": secret}),
                );
                plan.add(self.place(object, name));

                let backup = &self.status_of(name)["backup"];
                if !backup.is_null() {
                    plan = plan.status(
                        json!({"resources": {format!("{}-{name}", self.name): {"backup": backup}}}),
                    );
                }
            }
        }

        plan = plan
            .and(self.secrets(&mut names)?)
            .and(self.routes(&mut names)?);
        for (name, component) in &self.spec.components {
            let Some(instance) = component.instance(self.name) else {
                continue;
            };

            let at = format!("components.{name}");
            names.take(name, &at)?;
            let (own, variables) = self
                .component(name, component, instance)
                .map_err(|error| error.during(format_args!("{at} in {}", self.name)))?;
            plan = plan.and(own);
            components.push(json!({"name": name, "variables": variables}));
        }

        let report = json!({
            "name": self.name,
            "namespace": self.namespace(),
            "resources": resources,
            "components": components,
        });

        Ok((plan, report))
    }

    /// The object that stands for a resource, and the names that it leads to.
    fn resource(
        &self,
        instance: &Instance,
        resource: &Resource,
        user: &str,
    ) -> Result<(Object, Vec<String>)> {
        let placement = self.spec.placement(resource, self.name);
        if placement.is_external() {
            let remote = placement.remote.unwrap_or_default();
            let external = External {
                system: &instance.system,
                env: self.name,
                resource: &instance.resource,
                namespace: &instance.namespace,
                store: self.store()?,
                remote: &Remote {
                    path: remote.path,
                    refresh_interval: remote.refresh_interval,
                },
            };

            let contract = self.types.contract(&resource.kind)?;
            let object = Object::from(external.external_secret(contract)?);
            return Ok((
                object.label(COMPONENT_LABEL, user),
                vec![instance.secret_name()],
            ));
        }

        if let Some(live) = self.child("ResourceInstance", &instance.name)
            && let Some(old) = live["spec"]["type"].as_str()
            && old != resource.kind
        {
            return Err(Error::permanent(format!(
                "its type cannot change from {old}: give the new one another name"
            )));
        }

        // The ResourceInstance renders it for real. This finds a bad setting before anything has changed.
        let trial = self
            .request
            .render(&resource.kind, instance, &json!(placement.settings))?;
        for need in trial
            .objects
            .iter()
            .flat_map(|object| Need::of(&object.manifest))
        {
            let found = self.spec.resources.get(&need.resource);
            let found = found.map(|other| {
                (
                    other.kind.as_str(),
                    other.placement(self.name).is_external(),
                )
            });
            need.check(found).map_err(Error::permanent)?;
        }
        let names = trial
            .objects
            .iter()
            .filter_map(|object| object.manifest["metadata"]["name"].as_str());
        let spec = json!({"spec": {"type": resource.kind, "settings": placement.settings}});

        let mut object = objects::named(&RESOURCE_INSTANCE, &instance.name).merge(spec);
        for key in REQUESTS {
            if let Some(value) = self.request.metadata()["annotations"][key].as_str() {
                object = object.annotation(key, value);
            }
        }
        Ok((object, names.map(Into::into).collect()))
    }
}
