//! What belongs to one CR: its children, and its Events.

use std::collections::BTreeMap;

use axum::response::Response;
use konsort_cluster::{Filter, Resource};
use konsort_contract::{Readiness, readiness};
use konsort_controller::Controller;
use konsort_domain::{Manifest, ObjectId, marks};
use konsort_operator::Operator;
use serde_json::{Value, json};

use crate::answer;

/// How many levels of CRs within CRs are shown. It also ends a circle of them.
const MAX_DEPTH: usize = 2;
/// How many Events are read, and how many of those are shown.
const EVENTS_READ: usize = 500;
const EVENTS_SHOWN: usize = 50;

/// A CR's children, with those that wait to be made. A child that is a CR itself has its `entry` and its own children.
pub(crate) async fn tree(
    operator: &Operator,
    controller: &Controller,
    resource: &Value,
    depth: usize,
) -> Vec<Value> {
    let owner = resource.id();
    let view = operator.view_of(&owner).await;
    let mut causes: BTreeMap<_, _> = view.children_readiness(&owner).into_iter().collect();
    let mut waits: BTreeMap<_, _> = controller
        .waits(resource)
        .into_iter()
        .map(|wait| (wait.object, wait.awaited))
        .collect();
    let node = |id: &ObjectId, cause: Option<String>, awaited: Option<ObjectId>| {
        json!({
            "kind": id.kind,
            "namespace": id.namespace,
            "name": id.name,
            "ready": cause.is_none(),
            "message": cause,
            "waitsFor": awaited.map(|awaited| format!("{}/{}", awaited.kind, awaited.name)),
        })
    };

    let revision = operator.revision();
    let mut nodes = Vec::new();
    for child in view.children(&owner) {
        let object = child.redacted();
        let cause = causes.remove(&child.id).flatten();
        let has_failed = cause.is_some() && matches!(readiness(&object), Readiness::Failed(_));
        let mut shown = node(&child.id, cause, waits.remove(&child.id));
        shown["failed"] = has_failed.into();
        shown["instance"] = object.annotation(marks::MOTIF_INSTANCE).into();

        if let Some(entry) = revision
            .program_for(&object)
            .map(|program| &program.entry.name)
            && let Some(own) = operator.controller(entry)
            && let Some(inner) = own.resource(object.namespace(), object.name())
        {
            shown["entry"] = entry.as_str().into();
            if depth < MAX_DEPTH {
                shown["children"] = Box::pin(tree(operator, &own, &inner, depth + 1))
                    .await
                    .into();
            }
        }
        nodes.push(shown);
    }
    nodes.extend(
        waits
            .into_iter()
            .map(|(id, awaited)| node(&id, Some("not made yet".into()), Some(awaited))),
    );
    nodes
}

/// A CR's latest Events, newest first. They are asked for each time, and never cached.
pub(crate) async fn events(operator: &Operator, resource: &Value) -> Response {
    let filter = Filter {
        namespace: Some(resource.namespace().unwrap_or("default").into()),
        fields: [("involvedObject.uid".into(), resource.uid().into())].into(),
        ..Filter::default()
    };
    let listed = operator
        .cluster()
        .api()
        .list_page(&Resource::builtin("Event"), &filter, EVENTS_READ, "")
        .await;
    let all = match listed {
        Ok(page) => page.items,
        Err(error) => return answer(false, json!({"error": error.to_string()})),
    };

    let shown = |event: &Value| {
        let time = event["lastTimestamp"]
            .as_str()
            .or(event["metadata"]["creationTimestamp"].as_str());
        json!({"type": event["type"], "reason": event["reason"], "message": event["message"], "count": event["count"], "at": time})
    };
    let mut events: Vec<_> = all.iter().map(shown).collect();
    events.sort_by(|a, b| b["at"].text().cmp(a["at"].text()));
    events.truncate(EVENTS_SHOWN);
    answer(true, json!({"name": resource.name(), "events": events}))
}
