//! An entry's CRs. Specs are never shown: a CR may be a Secret, or hold one.

use std::collections::HashMap;

use axum::{
    extract::{Path, Query, State},
    response::Response,
};
use konsort_domain::Manifest;
use serde_json::{Value, json};

use crate::{Shared, answer, not_found};

const PAGE_SIZE: usize = 500;

fn summary(resource: &Value) -> Value {
    let is = |condition| {
        resource
            .condition(condition)
            .map(|found| found["status"] == "True")
    };
    let cause = ["Ready", "ChildrenReady"]
        .into_iter()
        .filter_map(|name| resource.condition(name))
        .find(|found| found["status"] != "True");
    json!({
        "name": resource.name(),
        "namespace": resource.namespace(),
        "generation": resource["metadata"]["generation"],
        "createdAt": resource["metadata"]["creationTimestamp"],
        "terminating": resource.is_terminating(),
        "phase": resource["status"]["phase"],
        "ready": is("Ready"),
        "childrenReady": is("ChildrenReady"),
        "reconciled": konsort_controller::is_reconciled(resource),
        "stalled": is("Stalled") == Some(true),
        "paused": is("Paused") == Some(true),
        "message": cause.map(|cause| &cause["message"]),
    })
}

/// Takes `search`, `offset` and `limit`.
pub(crate) async fn all(
    State(operator): Shared,
    Path(entry): Path<String>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let Some(controller) = operator.controller(&entry) else {
        return not_found(format!("entry {entry}"));
    };
    let number = |key| {
        query
            .get(key)
            .and_then(|text: &String| text.parse::<usize>().ok())
    };
    let search = query.get("search").map_or("", String::as_str);
    let mut found = controller.resources();
    found.retain(|packed| {
        format!(
            "{}/{}",
            packed.id.namespace.as_deref().unwrap_or_default(),
            packed.id.name
        )
        .contains(search)
    });
    let page = found
        .iter()
        .skip(number("offset").unwrap_or(0))
        .take(number("limit").unwrap_or(PAGE_SIZE).min(PAGE_SIZE));
    answer(
        true,
        json!({
            "crd": entry,
            "total": found.len(),
            "items": page.map(|packed| summary(&packed.unpack())).collect::<Value>(),
        }),
    )
}

pub(crate) async fn one(
    State(operator): Shared,
    Path((entry, key)): Path<(String, String)>,
) -> Response {
    let (namespace, name) = key
        .split_once('/')
        .map_or((None, key.as_str()), |(namespace, name)| {
            (Some(namespace), name)
        });
    let found = operator
        .controller(&entry)
        .and_then(|controller| Some((controller.resource(namespace, name)?, controller)));
    let Some((resource, controller)) = found else {
        return not_found(format!("{entry} {key}"));
    };
    let child = |(id, obstacle): (konsort_domain::ObjectId, Option<String>)| {
        json!({
            "kind": id.kind,
            "namespace": id.namespace,
            "name": id.name,
            "ready": obstacle.is_none(),
            "message": obstacle,
        })
    };
    let mut body = summary(&resource);
    body["status"] = resource["status"].clone();
    body["children"] = controller
        .children(&resource.id())
        .into_iter()
        .map(child)
        .collect();
    answer(true, body)
}
