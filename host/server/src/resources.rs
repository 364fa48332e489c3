//! An entry's CRs. Specs are never shown: a CR may be a Secret, or hold one.

use std::collections::{BTreeMap, HashMap};

use axum::{
    extract::{Path, Query, State},
    response::Response,
};
use konsort_controller::Controller;
use konsort_domain::{Manifest, ObjectId};
use serde_json::{Value, json};

use crate::{Shared, answer, children, not_found, shards};

type Parameters = HashMap<String, String>;

const PAGE_SIZE: usize = 500;

fn summary(controller: &Controller, resource: &Value) -> Value {
    let (state, why) = controller.state(resource);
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
        "state": state.as_str(),
        "group": state.group(),
        "why": why,
    })
}

/// The `offset` and the `limit`.
fn window(query: &Parameters) -> (usize, usize) {
    let number = |key| {
        query
            .get(key)
            .and_then(|text: &String| text.parse::<usize>().ok())
    };
    (
        number("offset").unwrap_or(0),
        number("limit").unwrap_or(PAGE_SIZE).min(PAGE_SIZE),
    )
}

fn matches_search(id: &ObjectId, query: &Parameters) -> bool {
    let search = query.get("search").map_or("", String::as_str);
    format!(
        "{}/{}",
        id.namespace.as_deref().unwrap_or_default(),
        id.name
    )
    .contains(search)
}

/// Takes `search`, `offset` and `limit`.
pub(crate) async fn all(
    State(operator): Shared,
    Path(entry): Path<String>,
    Query(query): Query<Parameters>,
) -> Response {
    let Some(controller) = operator.controller(&entry) else {
        return not_found(format!("entry {entry}"));
    };
    let mut found = controller.resources();
    found.retain(|packed| matches_search(&packed.id, &query));

    let (offset, limit) = window(&query);
    let page = found.iter().skip(offset).take(limit);
    let items: Value = page
        .map(|packed| summary(&controller, &packed.unpack()))
        .collect();
    answer(
        true,
        json!({"crd": entry, "total": found.len(), "items": items}),
    )
}

/// Counts the CRs of each entry by how they are doing, and lists them with the worst first. Also takes `entry` and `group`.
pub(crate) async fn of_all_entries(
    State(operator): Shared,
    Query(query): Query<Parameters>,
) -> Response {
    let is_wanted = |key: &str, own: &str| {
        query
            .get(key)
            .is_none_or(|wanted| wanted.is_empty() || wanted == own)
    };
    let groups = konsort_controller::State::GROUPS;
    let revision = operator.revision();

    let mut counts = BTreeMap::new();
    let mut found = Vec::new();
    for entry in revision
        .programs
        .iter()
        .map(|program| program.entry.name.as_str())
    {
        let Some(controller) = operator
            .controller(entry)
            .filter(|_| is_wanted("entry", entry))
        else {
            continue;
        };
        let own_counts = counts
            .entry(entry)
            .or_insert(BTreeMap::from(groups.map(|group| (group, 0))));
        for packed in controller.resources() {
            let group = controller.state(&packed.unpack()).0.group();
            *own_counts.entry(group).or_default() += 1;
            if is_wanted("group", group) && matches_search(&packed.id, &query) {
                found.push((group, entry, controller.clone(), packed));
            }
        }
    }
    found.sort_by_key(|(group, ..)| groups.iter().position(|known| known == group));

    let (offset, limit) = window(&query);
    let mut items = Vec::new();
    for (_, entry, controller, packed) in found.iter().skip(offset).take(limit) {
        let mut item = summary(controller, &packed.unpack());
        item["entry"] = (*entry).into();
        items.push(item);
    }
    answer(
        true,
        json!({"counts": counts, "total": found.len(), "items": items}),
    )
}

pub(crate) async fn one(
    State(operator): Shared,
    Path((entry, key)): Path<(String, String)>,
) -> Response {
    let found = operator.controller(&entry).and_then(|controller| {
        let is_namespaced = controller.definition()?.resource.namespaced;
        let mut steps = key.split('/');
        let namespace = if is_namespaced { steps.next() } else { None };
        let resource = controller.resource(namespace, steps.next()?)?;
        Some((controller, resource, steps.collect::<Vec<_>>()))
    });

    match found {
        Some((_, resource, below)) if below == ["events"] => {
            children::events(&operator, &resource).await
        }
        Some((controller, resource, below)) if below.is_empty() => {
            let mut body = summary(&controller, &resource);
            body["status"] = resource["status"].clone();
            body["children"] = children::tree(&operator, &controller, &resource, 0)
                .await
                .into();
            if let Some(shards) = operator.shards() {
                body["shard"] = shards::of(shards, &resource.id());
            }
            answer(true, body)
        }
        _ => not_found(format!("{entry} {key}")),
    }
}
