//! What a System may not say. Each refusal names the key at fault.

use konsort_sdk::{contract::check_name, prelude::*};

use crate::{
    spec::{
        Api, ApiType, Component, ComponentType, DEFAULT_ENVIRONMENT, Probes, Resource, Spec,
        namespace,
    },
    types::Types,
};

const LABEL_RULE: &str =
    "start with a letter, end with a letter or digit, and have at most 63 of a-z, 0-9 and `-`";

/// Returns a refusal if the condition holds.
macro_rules! refuse_if {
    ($condition:expr, $($message:tt)+) => {
        if $condition {
            return Err(Error::permanent(format!($($message)+)));
        }
    };
}

pub fn is_label(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && konsort_sdk::contract::container_name(name) == name
}

pub fn system(name: &str, spec: &Spec, types: &Types) -> Result<()> {
    refuse_if!(!is_label(name), "a system's name must {LABEL_RULE}");
    let written = spec.system.as_deref().unwrap_or(name);
    refuse_if!(
        written != name,
        "system: `{written}` differs from the System's name, `{name}`"
    );
    refuse_if!(spec.owner.is_empty(), "owner is empty");
    refuse_if!(spec.environments.is_empty(), "environments is empty");
    for environment in spec.environments.keys() {
        let namespace = namespace(name, environment);
        refuse_if!(
            !is_label(&namespace),
            "environments.{environment}: the namespace `{namespace}` must {LABEL_RULE}"
        );

        refuse_if!(
            namespace.starts_with("kube-"),
            "environments.{environment}: the namespace `{namespace}` starts with `kube-`, which is Kubernetes' own"
        );
    }

    if let Some(store) = &spec.secret_store
        && let Some(kind) = store.kind.as_deref()
    {
        let is_known = ["ClusterSecretStore", "SecretStore"].contains(&kind);
        refuse_if!(
            !is_known,
            "secretStore.kind: `{kind}` is neither ClusterSecretStore nor SecretStore"
        );
    }

    for (name, own) in &spec.resources {
        resource(name, own, spec, types)
            .map_err(|error| error.during(format_args!("resources.{name}")))?;
    }

    for (name, own) in &spec.components {
        component(name, own, spec)
            .map_err(|error| error.during(format_args!("components.{name}")))?;
    }

    for (name, own) in &spec.environments {
        if let Some(backup) = own.as_ref().and_then(|own| own.backup.as_ref()) {
            let to = backup.get("to").unwrap_or(&Value::Null);
            let is_bucket = |name: &str| {
                spec.resources
                    .get(name)
                    .is_some_and(|resource| resource.kind == "bucket")
            };
            refuse_if!(
                !to.as_str().map_or(to.is_object(), is_bucket),
                "environments.{name}.backup: `to` must name a resource of the type `bucket`"
            );
        }
    }

    for (name, own) in &spec.apis {
        api(own, spec).map_err(|error| error.during(format_args!("apis.{name}")))?;
    }

    Ok(())
}

fn environments<'a>(listed: impl IntoIterator<Item = &'a String>, spec: &Spec) -> Result<()> {
    for name in listed {
        refuse_if!(
            !spec.environments.contains_key(name),
            "instances.{name}: there is no such environment"
        );
    }

    Ok(())
}

fn resource(name: &str, resource: &Resource, spec: &Spec, types: &Types) -> Result<()> {
    check_name(name)?;
    refuse_if!(
        spec.components.contains_key(name),
        "a component has this name too"
    );
    types.contract(&resource.kind)?;
    environments(resource.instances.keys(), spec)?;

    for (environment, own) in &resource.instances {
        let Some(own) = own else {
            continue;
        };

        let is_external = resource.placement(environment).is_external();
        let at = format!("instances.{environment}");
        if let Some(key) = own.settings.keys().next() {
            refuse_if!(
                is_external,
                "{at}: an external instance runs nothing, so it takes no `{key}`"
            );
        }

        refuse_if!(
            own.settings.contains_key("version"),
            "{at}: `version` is the same in every environment"
        );

        refuse_if!(
            own.remote.is_some() && !is_external,
            "{at}: `remote` is set, but it is not external"
        );
    }

    let external = spec
        .environments
        .keys()
        .filter(|name| resource.placement(name).is_external())
        .count();

    if let Some(key) = resource.defaults.settings.keys().next() {
        refuse_if!(
            external == spec.environments.len(),
            "it is external everywhere, so it takes no `{key}`"
        );
    }

    refuse_if!(
        external == 0 && resource.defaults.remote.is_some(),
        "`remote` is set, but it is never external"
    );

    Ok(())
}

fn component(name: &str, component: &Component, spec: &Spec) -> Result<()> {
    refuse_if!(!is_label(name), "its name must {LABEL_RULE}");
    refuse_if!(component.port == Some(0), "port must be from 1 to 65535");
    container(component)?;
    match &component.instances {
        Some(instances) => environments(instances.keys(), spec)?,
        None => refuse_if!(
            component.kind != ComponentType::Library
                && !spec.environments.contains_key(DEFAULT_ENVIRONMENT),
            "with no `instances` it runs in `{DEFAULT_ENVIRONMENT}`, and there is no such environment"
        ),
    }

    for (at, used) in component.uses.iter().enumerate() {
        let is_library = spec
            .components
            .get(used)
            .is_some_and(|other| other.kind == ComponentType::Library);

        refuse_if!(
            !is_library && !spec.resources.contains_key(used),
            "uses: `{used}` is no resource or library"
        );

        refuse_if!(
            component.uses[..at].contains(used),
            "uses: `{used}` is listed twice"
        );
    }

    for api in component.provides.iter().chain(&component.consumes) {
        refuse_if!(
            !spec.apis.contains_key(api),
            "there is no API `{api}` under `apis`"
        );
    }

    Ok(())
}

fn container(component: &Component) -> Result<()> {
    let Probes {
        liveness,
        readiness,
    } = &component.probes;
    for (key, path) in [
        ("probes.liveness", liveness),
        ("probes.readiness", readiness),
        ("metrics", &component.metrics),
    ] {
        if let Some(path) = path {
            refuse_if!(
                !path.starts_with('/'),
                "{key}: `{path}` must be a path, such as /health"
            );
            refuse_if!(component.port.is_none(), "{key} needs a `port`");
        }
    }
    refuse_if!(
        component.expose.is_some() && component.port.is_none(),
        "expose needs a `port`"
    );
    refuse_if!(
        component.user == Some(0),
        "user must not be 0, which is root"
    );

    for (name, path) in component.volumes.iter().flatten() {
        refuse_if!(
            !is_label(name),
            "volumes: the name `{name}` must {LABEL_RULE}"
        );
        refuse_if!(
            !path.starts_with('/') || path == "/",
            "volumes.{name}: `{path}` must be an absolute path below /"
        );
    }
    Ok(())
}

fn api(api: &Api, spec: &Spec) -> Result<()> {
    let Some(name) = &api.broker else {
        return Ok(());
    };

    refuse_if!(
        api.kind != ApiType::Events,
        "only an `events` API has a `broker`"
    );

    let is_broker = spec
        .resources
        .get(name)
        .is_some_and(|resource| resource.kind == "broker");

    refuse_if!(
        !is_broker,
        "broker: `{name}` is no resource of the type `broker`"
    );

    Ok(())
}
