//! The kinds that keep a number of pods running.
//!
//! Their counts decide. Conditions and revisions can hold a workload back, but only where they are present.

use serde_json::Value;

use super::status::{Readiness, condition, count, explanation, reason_and_message, text};

/// A workload's pods, counted.
struct Pods {
    wanted: u64,
    /// How many must run the current spec. An update strategy can make that fewer than all.
    wanted_updated: u64,
    total: u64,
    updated: u64,
    ready: u64,
    available: u64,
}

impl Pods {
    fn of(workload: &Value) -> Self {
        let status = &workload["status"];
        let wanted = workload["spec"]["replicas"].as_u64().unwrap_or(1);

        Self {
            wanted,
            wanted_updated: wanted,
            total: count(&status["replicas"]),
            updated: count(&status["updatedReplicas"]),
            ready: count(&status["readyReplicas"]),
            available: count(&status["availableReplicas"]),
        }
    }

    /// The first count that is not as it should be.
    fn shortfall(&self) -> Option<String> {
        let wanted = self.wanted;

        // This comes first so that a new workload's cause stays the same while its pods are made.
        if self.available == 0 && wanted > 0 {
            return Some(format!("0 of {wanted} available"));
        }

        if self.updated < self.wanted_updated {
            return Some(format!(
                "{} of {} updated",
                self.updated, self.wanted_updated
            ));
        }

        if self.total > wanted {
            let all_must_be_updated = self.wanted_updated == wanted;
            if all_must_be_updated && self.total > self.updated {
                return Some(still_running(self.total - self.updated, "old"));
            }

            return Some(still_running(self.total - wanted, "extra"));
        }

        for (actual, what) in [
            (self.available, "available"),
            (self.ready, "ready"),
            (self.total, "created"),
        ] {
            if actual < wanted {
                return Some(format!("{actual} of {wanted} {what}"));
            }
        }

        None
    }
}

fn still_running(pods: u64, sort: &str) -> String {
    match pods {
        1 => format!("1 {sort} pod is still running"),
        _ => format!("{pods} {sort} pods are still running"),
    }
}

fn progressing_if(cause: Option<String>) -> Readiness {
    match cause {
        Some(cause) => Readiness::Progressing(cause),
        None => Readiness::Ready,
    }
}

/// Adds why pods cannot be made, such as a quota or Pod Security. No pod exists that could say so.
fn with_replica_failure(workload: &Value, shortfall: Option<String>) -> Option<String> {
    let failure = match condition(workload, "ReplicaFailure") {
        Some(found) if found["status"] == "True" => explanation(found),
        _ => return shortfall,
    };

    match shortfall {
        Some(shortfall) => Some(format!("{shortfall}: {failure}")),
        None => Some(failure),
    }
}

/// With `OnDelete`, only a person replaces pods. They must work, but may be old.
fn is_updated_by_hand(workload: &Value) -> bool {
    workload["spec"]["updateStrategy"]["type"] == "OnDelete"
}

pub(super) fn deployment(deployment: &Value) -> Readiness {
    let shortfall = with_replica_failure(deployment, Pods::of(deployment).shortfall());
    let progress = condition(deployment, "Progressing");

    if progress.is_some_and(|found| found["reason"] == "ProgressDeadlineExceeded") {
        return Readiness::Failed(match shortfall {
            Some(shortfall) => format!("ProgressDeadlineExceeded: {shortfall}"),
            None => "ProgressDeadlineExceeded".into(),
        });
    }

    if let Some(shortfall) = shortfall {
        return Readiness::Progressing(shortfall);
    }

    if let Some(available) = condition(deployment, "Available")
        && available["status"] != "True"
    {
        return Readiness::Progressing(reason_and_message(available));
    }

    // A pause replaces the reason, but one whose counts are all right has nothing left to do.
    if let Some(progress) = progress
        && !matches!(
            text(&progress["reason"]),
            "NewReplicaSetAvailable" | "DeploymentPaused"
        )
    {
        return Readiness::Progressing(reason_and_message(progress));
    }

    Readiness::Ready
}

pub(super) fn stateful_set(set: &Value) -> Readiness {
    let mut pods = Pods::of(set);
    if is_updated_by_hand(set) {
        pods.wanted_updated = 0;
        return progressing_if(pods.shortfall());
    }

    // The pods below the partition keep the old revision.
    let partition = count(&set["spec"]["updateStrategy"]["rollingUpdate"]["partition"]);
    pods.wanted_updated = pods.wanted.saturating_sub(partition);
    if let Some(shortfall) = pods.shortfall() {
        return Readiness::Progressing(shortfall);
    }

    if partition == 0
        && let Some(current) = set["status"]["currentRevision"].as_str()
        && let Some(update) = set["status"]["updateRevision"].as_str()
        && current != update
    {
        return Readiness::Progressing(format!("revision {update} is not current yet"));
    }

    Readiness::Ready
}

pub(super) fn daemon_set(set: &Value) -> Readiness {
    let status = &set["status"];
    let wanted = count(&status["desiredNumberScheduled"]);

    // Its controller counts the nodes. Until it has, 0 does not mean that no pod is wanted.
    if wanted == 0 && status["observedGeneration"].is_null() {
        return Readiness::Progressing("no pod is scheduled yet".into());
    }

    // It counts nodes and not pods, so there is never one too many.
    let pods = Pods {
        wanted,
        wanted_updated: if is_updated_by_hand(set) { 0 } else { wanted },
        total: wanted,
        updated: count(&status["updatedNumberScheduled"]),
        ready: count(&status["numberReady"]),
        available: count(&status["numberAvailable"]),
    };

    progressing_if(pods.shortfall())
}

pub(super) fn replica_set(set: &Value) -> Readiness {
    // It never replaces a pod, so none counts as old.
    let mut pods = Pods::of(set);
    pods.wanted_updated = 0;
    pods.updated = pods.total;

    progressing_if(with_replica_failure(set, pods.shortfall()))
}
