//! Two Systems can spell one name, as `a-b` with `c` and `a` with `b-c` do. The first keeps it.

use std::collections::BTreeSet;

use konsort_sdk::{
    contract::{instance_name, secret_name},
    prelude::*,
};

use crate::{
    SYSTEM,
    spec::{Spec, namespace},
};

const OWNER: &str = "konsort.dev/owner";
const OWNER_PREFIX: &str = "konsort.dev/System//";

/// Names, such as `the namespace shop-dev`.
type Claims = BTreeSet<String>;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn wanted(system: &str, spec: &Spec) -> Claims {
    let is_used = |name: &&String| {
        spec.environments
            .keys()
            .any(|env| spec.first_user(name, env).is_some())
    };
    let secrets = spec
        .resources
        .keys()
        .filter(is_used)
        .map(|name| secret_name(&instance_name(system, name)));
    let namespaces = spec
        .environments
        .keys()
        .map(|name| format!("the namespace {}", namespace(system, name)));
    namespaces
        .chain(secrets.map(|name| format!("the Secret name {name}")))
        .collect()
}

/// What a System's last applied plan made.
fn held(system: &Value) -> Claims {
    let mut claims = Claims::new();
    for environment in system["status"]["environments"]
        .as_array()
        .into_iter()
        .flatten()
    {
        claims.insert(format!("the namespace {}", text(&environment["namespace"])));
        let resources = environment["resources"].as_array().into_iter().flatten();
        claims.extend(
            resources.map(|resource| format!("the Secret name {}", text(&resource["secret"]))),
        );
    }
    claims
}

fn seniority(system: &Value) -> (&str, &str) {
    (
        text(&system["metadata"]["creationTimestamp"]),
        text(&system["metadata"]["name"]),
    )
}

fn conflict(claim: &str, other: &str) -> Error {
    Error::permanent(format!(
        "conflict: {claim} belongs to the System {other}; rename one of them"
    ))
}

pub fn check(request: &Request<Value>, spec: &Spec) -> Result<()> {
    // The mark outlives its System, as the data in that namespace does.
    for name in spec
        .environments
        .keys()
        .map(|name| namespace(&request.name, name))
    {
        let live = request
            .get(&Kind::NAMESPACE, None, &name)?
            .unwrap_or_default();
        let owner = text(&live["metadata"]["annotations"][OWNER]).strip_prefix(OWNER_PREFIX);
        if let Some(other) = owner.filter(|&owner| owner != request.name) {
            return Err(conflict(&format!("the namespace {name}"), other));
        }
    }

    let new = &wanted(&request.name, spec) - &held(request.resource());
    if new.is_empty() {
        return Ok(());
    }
    for other in request.list(&SYSTEM, None, &[])? {
        let name = seniority(&other).1;
        let mut theirs = held(&other);
        // An older one has its turn first, unless it has had it and was refused.
        let is_waiting = other["status"]["observedGeneration"] != other["metadata"]["generation"];
        if is_waiting && seniority(&other) < seniority(request.resource()) {
            theirs.extend(
                Spec::deserialize(&other["spec"])
                    .iter()
                    .flat_map(|spec| wanted(name, spec)),
            );
        }
        if let Some(claim) = new
            .intersection(&theirs)
            .next()
            .filter(|_| name != request.name)
        {
            return Err(conflict(claim, name));
        }
    }
    Ok(())
}
