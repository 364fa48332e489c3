//! `/katalog`, and each entry under it, with Orkestra's field names.

use axum::{
    extract::{Path, State},
    response::Response,
};
use konsort_controller::entry_state;
use konsort_delivery::{Refused, Swap};
use konsort_domain::{Kind, format_duration};
use konsort_katalog::model::{Logic, Target};
use konsort_kordinator::{Health, Snapshot};
use konsort_operator::Operator;
use konsort_rollout::Progress;
use serde_json::{Value, json};

use crate::{Shared, answer, is_ready, not_found, shards};

/// The entries of the Katalog, without those that have left it.
pub(crate) fn current(operator: &Operator) -> Vec<Snapshot> {
    operator
        .totals()
        .into_iter()
        .filter(|entry| !entry.retired)
        .collect()
}

/// Why the operator as a whole is not healthy.
pub(crate) fn problem(operator: &Operator) -> Option<String> {
    if let Some(cause) = operator.outage() {
        return Some(cause);
    }

    let down = current(operator)
        .into_iter()
        .filter(|entry| !entry.health.is_up());
    let mut reasons: Vec<_> = down
        .map(|entry| {
            format!(
                "{} is {}: {}",
                entry.name,
                entry.health.as_str(),
                entry.reason.unwrap_or_default()
            )
        })
        .collect();
    reasons.extend(operator.watch_failure());
    reasons.extend(operator.shards().and_then(shards::problem));
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

/// Why the files as they are now do not serve. For an entry, only if that may be its fault.
pub(crate) fn refusal(operator: &Operator, entry: Option<&str>) -> Value {
    let Some(Refused {
        refusal, serving, ..
    }) = operator.history().refused
    else {
        return Value::Null;
    };
    if let (Some(asked), Some(faulty)) = (entry, &refusal.entry)
        && asked != faulty
    {
        return Value::Null;
    }
    json!({
        "digest": refusal.digest,
        "serving": serving,
        "entry": refusal.entry,
        "step": refusal.stage.as_str(),
        "reason": refusal.reason,
    })
}

pub(crate) async fn all(State(operator): Shared) -> Response {
    let revision = operator.revision();
    let entries = current(&operator);
    let problem = problem(&operator);
    let count = |state: Health| {
        (
            state.as_str(),
            entries.iter().filter(|entry| entry.health == state).count(),
        )
    };
    let retired = operator
        .snapshot()
        .into_iter()
        .filter(|entry| entry.retired)
        .map(|entry| entry.name);
    let body = json!({
        "name": revision.name,
        "version": revision.version,
        "runtimeVersion": env!("CARGO_PKG_VERSION"),
        "crds": entries.iter().map(|entry| details(&operator, entry)).collect::<Value>(),
        "total": entries.len(),
        "totalEnabled": entries.len(),
        "retired": retired.collect::<Value>(),
        "healthy": problem.is_none(),
        "status": if problem.is_none() { 200 } else { 503 },
        "degradedReason": problem,
        "outage": operator.outage(),
        "watchFailure": operator.watch_failure(),
        "rollout": rollout(&operator.progress()),
        "statusCounts": Health::ALL.into_iter().map(count).collect::<Value>(),
        "OrkReady": is_ready(&operator),
        "isKonductor": operator.is_leader(),
        "shards": operator.shards().map(shards::overview),
        "namespaces": operator.namespace().as_slice(),
        "missingRights": operator.missing_rights(),
        "revision": {
            "digest": revision.digest,
            "since": operator.history().since.map(entry_state::timestamp),
            "refused": refusal(&operator, None),
        },
    });
    answer(true, body)
}

fn with_entry(
    operator: &Operator,
    name: &str,
    respond: impl FnOnce(&Snapshot) -> Response,
) -> Response {
    current(operator)
        .iter()
        .find(|entry| entry.name == name)
        .map_or_else(|| not_found(format!("entry {name}")), respond)
}

pub(crate) async fn one(State(operator): Shared, Path(name): Path<String>) -> Response {
    with_entry(&operator, &name, |entry| {
        answer(true, details(&operator, entry))
    })
}

pub(crate) async fn health(State(operator): Shared, Path(name): Path<String>) -> Response {
    with_entry(&operator, &name, |entry| {
        let mut body = entry_state::health(entry);
        body["isKonductor"] = operator.is_leader().into();
        answer(entry.health.is_up(), body)
    })
}

fn details(operator: &Operator, snapshot: &Snapshot) -> Value {
    let revision = operator.revision();
    let Some(program) = revision.program(&snapshot.name) else {
        return json!({"name": snapshot.name});
    };
    let entry = &program.entry;
    let pool = entry
        .autoscale
        .as_ref()
        .filter(|_| snapshot.autoscaled)
        .map_or(&entry.pool, |autoscale| &autoscale.pool);
    let is_reconciler = |digest: &str| {
        entry
            .all_logic()
            .flat_map(|logic| &logic.plugin)
            .any(|plugin| plugin.reconciler.description().digest == digest)
    };
    let plugin = |plugin: &konsort_domain::Description| {
        let world = if is_reconciler(&plugin.digest) {
            "reconciler"
        } else {
            "motif"
        };
        json!({"name": plugin.name, "version": plugin.version, "digest": plugin.digest, "world": world})
    };
    let history = operator.history();
    let swaps = history
        .swaps
        .iter()
        .filter(|swap| swap.entry.as_ref().is_none_or(|name| *name == entry.name));
    json!({
        "name": entry.name,
        "gvk": format!("{}, Kind={}", entry.kind.api_version, entry.kind.kind),
        "state": snapshot.health.as_str(),
        "reason": snapshot.reason,
        "healthy": snapshot.health == Health::Healthy,
        "dependsOn": snapshot.dependencies.iter().map(|other| other.name.as_str()).collect::<Value>(),
        "workers": snapshot.workers,
        "workersActive": snapshot.busy,
        "workersIdle": snapshot.workers.saturating_sub(snapshot.busy),
        "resync": format_duration(snapshot.resync),
        "queueDepth": snapshot.queue_depth,
        "maxDepth": pool.max_depth,
        "resourceCount": snapshot.resources,
        "failingCount": snapshot.failing,
        "metrics": entry_state::metrics(snapshot),
        "targets": entry.targets.iter().map(|(name, target)| (name.clone(), target_details(target))).collect::<Value>(),
        "plugins": program.plugins().into_iter().map(plugin).collect::<Value>(),
        "grants": grants(&entry.logic),
        "plugin": plugin_digest(&entry.logic),
        "revision": {
            "digest": entry.digest,
            "canary": history.candidates.get(&entry.name),
            "refused": refusal(operator, Some(&entry.name)),
            "history": swaps.map(swap).collect::<Value>(),
        },
    })
}

fn rollout(progress: &Progress) -> Value {
    let entries = progress.entries.iter().map(|entry| {
        json!({
            "name": entry.entry,
            "step": entry.step,
            "steps": entry.steps,
            "total": entry.total,
            "moved": entry.moved,
            "working": entry.working,
            "broken": entry.broken,
            "awaiting": entry.awaiting,
            "digest": entry.digest,
            "names": entry.names,
        })
    });
    json!({
        "phase": progress.phase.as_str(),
        "paused": progress.paused,
        "candidate": progress.candidate,
        "entries": entries.collect::<Value>(),
    })
}

fn swap(swap: &Swap) -> Value {
    json!({
        "at": entry_state::timestamp(swap.at),
        "digest": swap.digest,
        "plugins": swap.plugins.iter().map(|(name, digest)| json!({
            "name": name,
            "digest": digest,
        })).collect::<Value>(),
        "refused": swap.refused.as_ref().map(|(stage, reason)| json!({"step": stage.as_str(), "reason": reason})),
    })
}

fn target_details(target: &Target) -> Value {
    json!({"workers": target.workers, "grants": grants(&target.logic), "plugin": plugin_digest(&target.logic)})
}

/// The plugin that the grants are for.
fn plugin_digest(logic: &Logic) -> Option<&str> {
    Some(&logic.plugin.as_ref()?.reconciler.description().digest)
}

fn grants(logic: &Logic) -> Value {
    let names = |kinds: &[Kind]| kinds.iter().map(ToString::to_string).collect::<Value>();
    let permit = logic.plugin.as_ref().map(|plugin| &plugin.permit);
    let shown = permit.map(
        |konsort_domain::Permit {
             managed, grants, ..
         }| {
            let files: Vec<_> = grants.files.iter().map(|(name, _)| name).collect();
            json!({
                "managedResources": names(managed),
                "read": names(&grants.read),
                "http": grants.http,
                "files": files,
                "namespaces": grants.namespaces,
            })
        },
    );
    shown.into()
}
