//! Why a pod is not ready, in the words that `kubectl describe` would lead a person to.
//!
//! The kubelet moves between reasons as it retries. Each fault has one wording here, so that a CR's
//! status comes to rest.

use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, PodCondition, PodStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use konsort_domain::Manifest;
use serde::Deserialize;
use serde_json::Value;

/// The kubelet may mark a pod as unready a little after it has restarted the container that crashed.
const KUBELET_LAG_SECONDS: i64 = 5;

/// How bad a pod's trouble is, from least to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// It runs, and may be about to pass its probe.
    Unready,
    /// It cannot start.
    Blocked,
    Crashing,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct PodFault {
    pub severity: Severity,
    pub cause: String,
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    pod.condition("Ready")
        .is_some_and(|ready| ready["status"] == "True")
}

/// What is wrong with a pod. One that is ready, done, going or merely starting has no fault.
pub(crate) fn fault(pod: &Value) -> Option<PodFault> {
    if is_ready(pod) || pod.is_terminating() {
        return None;
    }
    let status = PodStatus::deserialize(&pod["status"]).ok()?;
    let init = status.init_container_statuses.iter().flatten();
    let containers = init.chain(status.container_statuses.iter().flatten());
    let ready = status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == "Ready");
    let unready_since = ready.and_then(|ready| ready.last_transition_time.as_ref());
    let worst = containers
        .filter_map(|container| container_fault(container, unready_since))
        .reduce(worse);

    match status.phase.as_deref() {
        Some("Succeeded") => None,
        Some("Failed") => {
            worst.or_else(|| blocked(status.reason.as_deref()?, status.message.as_deref()))
        }
        _ => worst.or_else(|| status.conditions.iter().flatten().find_map(unschedulable)),
    }
}

/// The first of two that are equally bad.
fn worse(first: PodFault, second: PodFault) -> PodFault {
    if second.severity > first.severity {
        second
    } else {
        first
    }
}

/// Whether a running container has been ready since it started, so that an earlier end of it is history.
fn has_recovered(container: &ContainerStatus, unready_since: Option<&Time>) -> Option<bool> {
    let started = container
        .state
        .as_ref()?
        .running
        .as_ref()?
        .started_at
        .as_ref()?;
    Some(unready_since?.0.as_second() - started.0.as_second() > KUBELET_LAG_SECONDS)
}

fn container_fault(container: &ContainerStatus, unready_since: Option<&Time>) -> Option<PodFault> {
    if container.ready {
        return None;
    }
    let state = container.state.as_ref()?;
    let waiting = state.waiting.as_ref();
    match waiting.and_then(|waiting| waiting.reason.as_deref()) {
        Some("ErrImagePull" | "ImagePullBackOff") => {
            return blocked(
                "ImagePullBackOff",
                Some(&format!("cannot pull {}", container.image)),
            );
        }
        None
        | Some(
            "ContainerCreating" | "PodInitializing" | "CrashLoopBackOff" | "RunContainerError",
        ) => {}
        Some(reason) => {
            return blocked(
                reason,
                waiting.and_then(|waiting| waiting.message.as_deref()),
            );
        }
    }

    let earlier = container
        .last_state
        .as_ref()
        .and_then(|last| last.terminated.as_ref())
        .filter(|_| has_recovered(container, unready_since) != Some(true));
    if let Some(end) = state.terminated.as_ref().or(earlier) {
        return Some(crash(end, earlier.is_some()));
    }
    state.running.as_ref().map(|_| PodFault {
        severity: Severity::Unready,
        cause: format!(
            "ContainersNotReady: {} is running, but has not passed its readiness probe",
            container.name
        ),
    })
}

/// A container's own termination message is left out, since it may quote a Secret.
fn crash(end: &ContainerStateTerminated, is_repeated: bool) -> PodFault {
    let code = end.exit_code;
    let cause = match (end.reason.as_deref().unwrap_or("Error"), is_repeated) {
        (reason, false) => format!("{reason}, exit {code}"),
        ("Error" | "Completed", true) => format!("CrashLoopBackOff, exit {code}"),
        (reason, true) => format!("CrashLoopBackOff, {reason}, exit {code}"),
    };
    PodFault {
        severity: Severity::Crashing,
        cause,
    }
}

fn unschedulable(condition: &PodCondition) -> Option<PodFault> {
    if condition.type_ != "PodScheduled" || condition.status != "False" {
        return None;
    }
    blocked(condition.reason.as_deref()?, condition.message.as_deref())
}

fn blocked(reason: &str, message: Option<&str>) -> Option<PodFault> {
    let cause = match message {
        Some(message) => format!("{reason}: {message}"),
        None => reason.into(),
    };
    Some(PodFault {
        severity: Severity::Blocked,
        cause,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cause(state: Value, last_state: Value) -> Option<String> {
        let container = json!({
            "name": "web", "image": "web:2", "imageID": "", "ready": false, "restartCount": 0,
            "state": state, "lastState": last_state,
        });
        let pod = json!({"status": {"phase": "Running", "containerStatuses": [container]}});
        fault(&pod).map(|fault| fault.cause)
    }

    #[test]
    fn a_crash_loop_has_one_cause_in_all_of_its_states() {
        let ended =
            json!({"terminated": {"exitCode": 1, "reason": "Error", "message": "password=x"}});
        for state in [
            json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            json!({"running": {}}),
            ended.clone(),
        ] {
            assert_eq!(
                cause(state, ended.clone()).unwrap(),
                "CrashLoopBackOff, exit 1"
            );
        }
        assert_eq!(cause(ended, json!({})).unwrap(), "Error, exit 1");

        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        assert_eq!(
            cause(json!({"running": {}}), killed).unwrap(),
            "CrashLoopBackOff, OOMKilled, exit 137"
        );
    }

    #[test]
    fn a_restart_is_history_once_the_container_has_been_ready_again() {
        let severity = |unready_since: &str| {
            let container = json!({
                "name": "web", "image": "web:2", "imageID": "", "ready": false, "restartCount": 1,
                "state": {"running": {"startedAt": "2026-01-01T00:00:00Z"}},
                "lastState": {"terminated": {"exitCode": 1}},
            });
            let ready =
                json!({"type": "Ready", "status": "False", "lastTransitionTime": unready_since});
            let pod = json!({"status": {"phase": "Running", "conditions": [ready], "containerStatuses": [container]}});
            fault(&pod).unwrap().severity
        };
        assert!(severity("2026-01-01T00:00:01Z") == Severity::Crashing);
        assert!(severity("2026-01-08T00:00:00Z") == Severity::Unready);
    }

    #[test]
    fn a_missing_image_has_one_cause_between_pulls_too() {
        for reason in ["ErrImagePull", "ImagePullBackOff"] {
            let waiting = json!({"waiting": {"reason": reason, "message": "differs each time"}});
            assert_eq!(
                cause(waiting, json!({})).unwrap(),
                "ImagePullBackOff: cannot pull web:2"
            );
        }
    }

    #[test]
    fn a_pod_that_cannot_start_says_what_it_lacks() {
        let waiting = json!({"waiting": {"reason": "CreateContainerConfigError", "message": "secret \"db\" not found"}});
        assert_eq!(
            cause(waiting, json!({})).unwrap(),
            "CreateContainerConfigError: secret \"db\" not found"
        );

        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"});
        let pending = json!({"status": {"phase": "Pending", "conditions": [condition]}});
        assert_eq!(fault(&pending).unwrap().cause, "Unschedulable: no room");
    }

    #[test]
    fn a_pod_that_is_only_starting_has_no_fault() {
        assert_eq!(
            cause(
                json!({"waiting": {"reason": "ContainerCreating"}}),
                json!({})
            ),
            None
        );
    }
}
