//! Two Systems can spell one name, as `a-b` with `c` and `a` with `b-c` do. The first keeps it.

use std::collections::BTreeSet;

use konsort_sdk::{
    contract::{instance_name, secret_name},
    prelude::*,
};

use crate::{
    names::SYSTEM,
    spec::{Spec, namespace},
};

const OWNER: &str = "konsort.dev/owner";
const OWNER_PREFIX: &str = "konsort.dev/System//";

/// Names, such as `the namespace shop-dev`.
type Claims = BTreeSet<String>;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn namespace_claim(name: &str) -> String {
    format!("the namespace {name}")
}

fn secret_claim(name: &str) -> String {
    format!("the Secret name {name}")
}

/// What a System's spec would make.
fn wanted(system: &str, spec: &Spec) -> Claims {
    let mut claims = Claims::new();
    for environment in spec.environments.keys() {
        claims.insert(namespace_claim(&namespace(system, environment)));
        for resource in spec.users(environment).into_keys() {
            claims.insert(secret_claim(&secret_name(&instance_name(system, resource))));
        }
    }

    claims
}

/// What a System's last applied plan made.
fn held(system: &Value) -> Claims {
    let mut claims = Claims::new();
    for environment in items(&system["status"]["environments"]) {
        claims.insert(namespace_claim(text(&environment["namespace"])));
        for resource in items(&environment["resources"]) {
            claims.insert(secret_claim(text(&resource["secret"])));
        }
    }

    claims
}

/// Sorts the older System first, and two of one age by name.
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
    for environment in spec.environments.keys() {
        let name = namespace(&request.name, environment);
        let Some(live) = request.get(&Kind::NAMESPACE, None, &name)? else {
            continue;
        };

        let mark = text(&live["metadata"]["annotations"][OWNER]);
        if let Some(owner) = mark.strip_prefix(OWNER_PREFIX)
            && owner != request.name
        {
            return Err(conflict(&namespace_claim(&name), owner));
        }
    }

    let new = &wanted(&request.name, spec) - &held(request.resource());
    if new.is_empty() {
        return Ok(());
    }

    for other in request.list(&SYSTEM, None, &[])? {
        let name = text(&other["metadata"]["name"]);
        if name == request.name {
            continue;
        }

        // An older one has its turn first, unless it has had it and was refused.
        let mut theirs = held(&other);
        let is_waiting = other["status"]["observedGeneration"] != other["metadata"]["generation"];
        let is_older = seniority(&other) < seniority(request.resource());
        if is_waiting
            && is_older
            && let Ok((spec, _)) = Spec::read(&other["spec"])
        {
            theirs.extend(wanted(name, &spec));
        }

        if let Some(claim) = new.intersection(&theirs).next() {
            return Err(conflict(claim, name));
        }
    }

    Ok(())
}
