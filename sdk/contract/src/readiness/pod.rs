//! A pod, with the cause in the words that `kubectl get pods` uses.

use serde_json::Value;

use super::status::{Readiness, condition, is_true, items, reason_and_message, text};

const CRASH_LOOP: &str = "CrashLoopBackOff";

pub(super) fn pod(pod: &Value) -> Readiness {
    let status = &pod["status"];
    match text(&status["phase"]) {
        "Succeeded" => return Readiness::Ready,
        "Failed" => return Readiness::Failed(why_it_ended(pod)),
        _ => {}
    }

    if is_true(pod, "Ready") {
        return Readiness::Ready;
    }

    for container in containers(pod) {
        if container["state"]["waiting"]["reason"] == CRASH_LOOP {
            let last_run = &container["lastState"]["terminated"];
            return Readiness::Failed(with_exit_code(CRASH_LOOP, last_run));
        }
    }

    if let Some(scheduled) = condition(pod, "PodScheduled")
        && scheduled["status"] == "False"
    {
        return Readiness::Progressing(reason_and_message(scheduled));
    }

    for container in containers(pod) {
        if let Some(exit) = bad_exit(container) {
            return Readiness::Progressing(exit);
        }

        let waiting = &container["state"]["waiting"];
        if !text(&waiting["reason"]).is_empty() {
            return Readiness::Progressing(reason_and_message(waiting));
        }
    }

    match text(&status["phase"]) {
        "Running" => Readiness::Progressing("running, but not ready".into()),
        _ => Readiness::Progressing("not running yet".into()),
    }
}

/// The containers' statuses, in the order in which they start.
fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    let status = &pod["status"];
    items(&status["initContainerStatuses"])
        .iter()
        .chain(items(&status["containerStatuses"]))
}

fn why_it_ended(pod: &Value) -> String {
    // A pod has a reason of its own when the kubelet ended it, as with `Evicted`.
    let status = &pod["status"];
    if !text(&status["reason"]).is_empty() {
        return reason_and_message(status);
    }

    containers(pod)
        .find_map(bad_exit)
        .unwrap_or_else(|| "it has failed".into())
}

/// How a container ended, if it has and that was not with success.
fn bad_exit(container: &Value) -> Option<String> {
    let terminated = &container["state"]["terminated"];
    if terminated["exitCode"].as_i64()? == 0 {
        return None;
    }

    let reason = terminated["reason"].as_str().unwrap_or("Error");
    Some(with_exit_code(reason, terminated))
}

fn with_exit_code(reason: &str, terminated: &Value) -> String {
    match terminated["exitCode"].as_i64() {
        Some(code) => format!("{reason}, exit {code}"),
        None => reason.into(),
    }
}
