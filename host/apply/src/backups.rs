//! What the backups of a CR's resources mean for that CR. Plugins make them, and report under `status.resources`.

use konsort_contract::{BackupState, BackupStatus};
use konsort_domain::Manifest;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::status::Condition;

/// Present on a CR only while a backup of one of its resources has failed or is overdue.
pub const BACKUP_FAILING: &str = "BackupFailing";

/// The reports in a CR's `status.resources`, by their keys there.
pub fn backups_in(resources: &Value) -> Vec<(String, BackupStatus)> {
    let all = resources.as_object().into_iter().flatten();
    all.filter_map(|(key, resource)| {
        Some((
            key.clone(),
            BackupStatus::deserialize(resource.get("backup")?).ok()?,
        ))
    })
    .collect()
}

/// Gives the reports in a plan's status, and has it remove the stored ones that it no longer has.
pub fn settle_backups(
    planned: &mut Map<String, Value>,
    resource: &Value,
) -> Vec<(String, BackupStatus)> {
    let current = planned.get("resources").map(backups_in).unwrap_or_default();
    for (key, _) in backups_in(&resource["status"]["resources"]) {
        let resources = planned
            .entry("resources")
            .or_insert(Value::Null)
            .map_at(&[]);
        // A null there removes the whole resource.
        if !resources.get(&key).is_some_and(Value::is_null) {
            resources
                .entry(key)
                .or_insert(Value::Null)
                .map_at(&[])
                .entry("backup")
                .or_insert(Value::Null);
        }
    }
    current
}

/// [`BACKUP_FAILING`] while that is so, and its end afterwards.
pub fn backup_condition(backups: &[(String, BackupStatus)], resource: &Value) -> Option<Condition> {
    let failing: Vec<_> = backups
        .iter()
        .filter(|(_, backup)| backup.state.is_failing())
        .collect();
    if failing.is_empty() && resource.condition(BACKUP_FAILING).is_none() {
        return None;
    }

    let has_failed = failing
        .iter()
        .any(|(_, backup)| backup.state == BackupState::Failed);
    let causes: Vec<_> = failing
        .iter()
        .map(|(key, backup)| format!("{key}: {}", backup.message.as_deref().unwrap_or_default()))
        .collect();
    Some(Condition {
        kind: BACKUP_FAILING,
        holds: !failing.is_empty(),
        reason: if has_failed {
            "BackupFailed"
        } else {
            "BackupOverdue"
        },
        message: causes.join("; "),
    })
}
