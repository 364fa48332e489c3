//! `cross` with a `source`: another operator's CR, from its routes.

use konsort_domain::{Failure, Manifest, Request};
use konsort_katalog::model::{Logic, RemoteCross};
use konsort_template::Context;
use serde_json::{Map, Value, json};

use crate::{build::filled, call, guards::Withheld};

/// Only a 404 means that the CR is absent. Any other failure fails the reconcile, so that an outage prunes nothing.
pub(crate) async fn read(
    cross: &RemoteCross,
    logic: &Logic,
    request: &Request,
    context: &Context,
    withheld: &mut Withheld,
) -> Result<Value, Failure> {
    let absent = json!({"found": "false", "name": "", "namespace": "", "spec": {}, "status": {}});
    let Some(outside) = &logic.outside else {
        return Ok(absent);
    };

    let selector = cross.selector.fill(context).map_err(Failure::permanent)?;
    let name = selector["name"].as_str().unwrap_or(request.resource.name());
    let namespace = filled(&selector["namespace"]).or(request.resource.namespace());
    if let Some(given) = filled(&selector["namespace"])
        && cross.selector.get("namespace").constant().is_none()
        && logic.namespaces.bars(given)
    {
        withheld.add(format_args!("cross {} in {given}", cross.call.name));
        return Ok(absent);
    }
    let key: Vec<_> = namespace.into_iter().chain([name]).collect();
    if !key.iter().all(|step| is_name(step)) {
        return Ok(absent);
    }

    let route = cross.route.replace("{cr}", &key.join("/"));
    let reply = call::send(outside.as_ref(), &cross.call, &route, request, context).await??;
    match reply.status {
        200 => {}
        404 => return Ok(absent),
        // An entry that is not healthy says so with this code, and a body like any other.
        503 if route.ends_with("/health") => {}
        other => return Err(Failure::transient(format!("HTTP {other}"))),
    }

    let Ok(mut other) = serde_json::from_slice::<Map<String, Value>>(&reply.body) else {
        return Err(Failure::transient("the reply is not a JSON object"));
    };
    let has_name = other.contains_key("name");
    other.entry("found").or_insert(has_name.to_string().into());
    Ok(other.into())
}

/// Nothing else can be an object's name, and it could lead to another route.
fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
