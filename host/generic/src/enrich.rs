//! `enrich`: adds pods, ReplicaSets and Warning Events to `.children`, for status.

use std::{collections::BTreeSet, sync::Arc};

use konsort_domain::{Failure, Index, Kind, Labels, Manifest, Request};
use konsort_katalog::model::{Enrichment, Logic};
use konsort_template::Context;
use serde_json::{Value, json};

use crate::conditions::holds;

const REVISION: &str = "deployment.kubernetes.io/revision";

/// The `.children` of a context, with all that the entry asks for.
pub(crate) async fn children(
    logic: &Logic,
    request: &Request,
    context: &Context,
) -> Result<Value, Failure> {
    let mut wanted = BTreeSet::new();
    for (enrichment, when) in &logic.enrich {
        if holds(when, context)? {
            wanted.insert(*enrichment);
        }
    }

    let mut view = context.lookup("children").clone();
    for shown in view.map_at(&[]).values_mut() {
        // A singular key holds one object, and a plural one holds them by name.
        let objects = if shown["kind"].is_string() {
            vec![shown]
        } else {
            shown.map_at(&[]).values_mut().collect()
        };
        for object in objects
            .into_iter()
            .filter(|object| !object.uid().is_empty())
        {
            for &enrichment in &wanted {
                add(enrichment, object, request).await?;
            }
        }
    }
    Ok(view)
}

async fn add(enrichment: Enrichment, object: &mut Value, request: &Request) -> Result<(), Failure> {
    let is_service = object.id().is("", "Service");
    let (key, value) = match enrichment {
        Enrichment::Pods if object.pod_path().is_some() => {
            ("_pods", shown_pods(object, request).await?)
        }
        Enrichment::BackingPods if is_service => {
            ("_backingPods", shown_pods(object, request).await?)
        }
        Enrichment::ReplicaSets if object.id().is("apps", "Deployment") => {
            ("_replicaSets", replica_sets(object, request).await?)
        }
        Enrichment::Owner => ("_owner", object["metadata"]["ownerReferences"][0].clone()),
        Enrichment::Warnings => ("_warnings", warnings(object, request).await?),
        _ => return Ok(()),
    };
    object.map_at(&[]).insert(key.into(), value);
    Ok(())
}

/// The objects of a kind that a workload or a Service selects, without those that are going.
async fn selected(
    kind: &Kind,
    owner: &Value,
    request: &Request,
) -> Result<Vec<Arc<Value>>, Failure> {
    let selector = &owner["spec"]["selector"];
    let pairs = selector
        .get("matchLabels")
        .unwrap_or(selector)
        .as_object()
        .into_iter()
        .flatten();
    let labels: Labels = pairs
        .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into())))
        .collect();
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    let mut found = request
        .reader
        .list(kind, owner.namespace(), &labels)
        .await?;
    found.retain(|object| !object.is_terminating());
    Ok(found)
}

async fn pods(owner: &Value, request: &Request) -> Result<Vec<Arc<Value>>, Failure> {
    if owner.id().is("", "Pod") {
        return Ok(vec![Arc::new(owner.clone())]);
    }
    selected(&Kind::new("v1", "Pod"), owner, request).await
}

async fn shown_pods(owner: &Value, request: &Request) -> Result<Value, Failure> {
    Ok(pods(owner, request)
        .await?
        .iter()
        .map(|pod| shown_pod(pod))
        .collect())
}

fn shown_pod(pod: &Value) -> Value {
    let statuses = pod["status"]["containerStatuses"].items();
    let container = |status: &Value| {
        let (state, details) = status["state"]
            .as_object()
            .and_then(|states| states.iter().next())
            .unzip();
        json!({"name": status["name"], "state": state, "reason": details.map(|details| &details["reason"])})
    };
    json!({
        "name": pod.name(),
        "ip": pod["status"]["podIP"],
        "phase": pod["status"]["phase"],
        "ready": pod.condition("Ready").is_some_and(|ready| ready["status"] == "True"),
        "node": pod["spec"]["nodeName"],
        "restartCount": statuses.iter().filter_map(|status| status["restartCount"].as_u64()).fold(0, u64::saturating_add),
        "ordinal": pod.label("apps.kubernetes.io/pod-index").and_then(|index| index.parse::<u64>().ok()),
        "containers": statuses.iter().map(container).collect::<Value>(),
    })
}

async fn replica_sets(deployment: &Value, request: &Request) -> Result<Value, Failure> {
    let shown = |set: &Arc<Value>| {
        json!({
            "name": set.name(),
            "replicas": set["spec"]["replicas"],
            "readyReplicas": set["status"]["readyReplicas"].as_u64().unwrap_or(0),
            "current": set.annotation(REVISION) == deployment.annotation(REVISION),
        })
    };
    let all = selected(&Kind::new("apps/v1", "ReplicaSet"), deployment, request).await?;
    let own = all
        .iter()
        .filter(|set| set["metadata"]["ownerReferences"][0]["uid"] == deployment.uid());
    Ok(own.map(shown).collect())
}

/// The object's own, and then those of its pods. An index finds them, so no reconcile lists Events.
async fn warnings(object: &Value, request: &Request) -> Result<Value, Failure> {
    let index = Index {
        name: "warnings".into(),
        keys_of: Arc::new(|event| {
            let about = event["involvedObject"]["uid"].text().to_owned();
            Vec::from_iter((event["type"] == "Warning").then_some(about))
        }),
        follows_contents: true,
    };

    let mut uids = vec![object.uid().to_owned()];
    if object.pod_path().is_some_and(|path| !path.is_empty()) {
        uids.extend(
            pods(object, request)
                .await?
                .iter()
                .map(|pod| pod.uid().to_owned()),
        );
    }
    let mut shown = Vec::new();
    for uid in uids {
        for event in request
            .reader
            .find(
                &Kind::new("v1", "Event"),
                object.namespace(),
                &index,
                &[uid],
            )
            .await?
        {
            let event = event.unpack();
            let keys = ["reason", "message", "count", "lastTimestamp"];
            shown.push(
                keys.into_iter()
                    .map(|key| (key, event[key].clone()))
                    .collect::<Value>(),
            );
        }
    }
    Ok(shown.into())
}
