//! An entry's state as JSON, with Orkestra's field names. Templates, conditions and routes share it.

use std::time::SystemTime;

use konsort_domain::format_duration;
use konsort_kordinator::{Health, Snapshot, Source};
use serde_json::{Value, json};

/// `metrics` and `health` together.
pub fn of(entry: &Snapshot) -> Value {
    json!({"metrics": metrics(entry), "health": health(entry)})
}

/// What `autoscale` conditions and `.metrics` see.
pub fn metrics(entry: &Snapshot) -> Value {
    let busy = (100 * entry.busy / entry.workers.max(1)).min(100);
    json!({
        "queueDepth": entry.queue_depth,
        "workers": entry.workers,
        "workersBusyPercent": busy,
        "workersIdlePercent": 100 - busy,
        "reconcileDurationP95Ms": entry.latency_p95.as_micros() as f64 / 1000.0,
        "errorRatePercent": entry.error_percent,
        "autoscaleActive": entry.autoscaled,
    })
}

/// An RFC 3339 time.
pub fn timestamp(time: SystemTime) -> Value {
    jiff::Timestamp::try_from(time)
        .ok()
        .map(|time| format!("{time:.0}"))
        .into()
}

/// What `.health` and the health route show.
pub fn health(entry: &Snapshot) -> Value {
    let totals = &entry.totals;
    let dependencies = entry.dependencies.iter().map(|other| {
        let (state, need) = (other.health.as_str(), other.need.as_str());
        let about = json!({
            "name": other.name,
            "state": state,
            "condition": need,
            "acceptableCondition": need,
            "satisfied": other.satisfied,
        });
        (other.name.clone(), about)
    });
    json!({
        "name": entry.name,
        "state": entry.health.as_str(),
        "status": if entry.health.is_up() { 200 } else { 503 },
        "reason": entry.reason,
        "healthy": entry.health == Health::Healthy,
        "started": entry.started.is_some(),
        "pending": entry.health == Health::Pending,
        "missing": entry.source == Source::Missing,
        "startedAt": entry.started.map(|(at, _)| timestamp(at)),
        "uptime": format_duration(entry.started.map(|(_, uptime)| uptime).unwrap_or_default()),
        "queueDepth": entry.queue_depth,
        "resourceCount": entry.resources,
        "failingCount": entry.failing,
        "errorRate": entry.error_percent,
        "consecutiveFails": totals.consecutive_failures,
        "totalReconciles": totals.successes + totals.failures + totals.denials,
        "lastError": totals.last_error.as_deref().unwrap_or_default(),
        "lastReconcile": totals.last_reconcile.map(timestamp),
        "gated": totals.gated.is_some(),
        "gatedReason": totals.gated,
        "hasUnhealthyDependencies": entry.dependencies.iter().any(|other| !other.satisfied || !other.health.is_up()),
        "dependencies": dependencies.collect::<Value>(),
    })
}
