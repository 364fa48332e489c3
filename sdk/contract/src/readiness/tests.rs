//! Each rule, as a table of objects and their verdicts.

use serde_json::{Value, json};

use super::{READINESS_SPEC_KEYS, Readiness, Readiness::Ready, is_rolled_out, readiness};

fn progressing(cause: &str) -> Readiness {
    Readiness::Progressing(cause.into())
}

fn failed(cause: &str) -> Readiness {
    Readiness::Failed(cause.into())
}

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status})
}

/// A workload that wants two pods. Counts of 0 are left out, as a server does.
fn workload(kind: &str, [total, updated, ready, available]: [u32; 4]) -> Value {
    let mut status = json!({"observedGeneration": 2});
    let counts = [
        ("replicas", total),
        ("updatedReplicas", updated),
        ("readyReplicas", ready),
        ("availableReplicas", available),
    ];
    for (key, count) in counts {
        if count > 0 {
            status[key] = count.into();
        }
    }

    object("apps/v1", kind, json!({"replicas": 2}), status)
}

fn with(mut object: Value, part: &str, key: &str, value: impl Into<Value>) -> Value {
    object[part][key] = value.into();
    object
}

/// Each condition is its type, status, reason and message.
fn with_conditions(object: Value, conditions: &[[&str; 4]]) -> Value {
    let conditions = conditions.iter().map(|[name, status, reason, message]| {
        json!({"type": name, "status": status, "reason": reason, "message": message})
    });

    with(
        object,
        "status",
        "conditions",
        conditions.collect::<Value>(),
    )
}

/// Also checks that the verdict is the same when `spec` holds only the listed keys.
#[track_caller]
fn check(object: Value, expected: Readiness) {
    assert_eq!(readiness(&object), expected, "{object}");

    let mut trimmed = object;
    if let Some(spec) = trimmed["spec"].as_object_mut() {
        spec.retain(|key, _| READINESS_SPEC_KEYS.contains(&key.as_str()));
    }

    assert_eq!(readiness(&trimmed), expected, "{trimmed}");
}

#[test]
fn deletion_comes_first_and_then_the_generation() {
    let stalled = with_conditions(
        workload("Deployment", [2; 4]),
        &[["Stalled", "True", "", "stuck"]],
    );
    check(stalled.clone(), failed("stuck"));

    for observed in [-1, 1, 3] {
        let stale = with(stalled.clone(), "status", "observedGeneration", observed);
        check(
            stale.clone(),
            progressing("its latest spec is not observed yet"),
        );

        let deleted = with(
            stale,
            "metadata",
            "deletionTimestamp",
            "2026-01-01T00:00:00Z",
        );
        check(deleted, progressing("being deleted"));
    }
}

#[test]
fn a_deployment_is_ready_only_when_every_count_is_right() {
    for (counts, expected) in [
        ([2, 2, 2, 2], Ready),
        ([0, 0, 0, 0], progressing("0 of 2 available")),
        ([2, 2, 0, 0], progressing("0 of 2 available")),
        ([2, 2, 2, 0], progressing("0 of 2 available")),
        ([2, 2, 1, 1], progressing("1 of 2 available")),
        ([2, 0, 2, 2], progressing("0 of 2 updated")),
        ([3, 1, 2, 2], progressing("1 of 2 updated")),
        ([3, 2, 2, 2], progressing("1 old pod is still running")),
        ([4, 2, 2, 2], progressing("2 old pods are still running")),
        ([3, 3, 3, 3], progressing("1 extra pod is still running")),
        ([2, 2, 1, 2], progressing("1 of 2 ready")),
        ([0, 2, 2, 2], progressing("0 of 2 created")),
    ] {
        check(workload("Deployment", counts), expected);
    }
}

#[test]
fn a_new_workload_has_the_cause_that_its_controller_will_first_give_it() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet"] {
        let new = |spec| object("apps/v1", kind, spec, Value::Null);
        check(new(json!({"replicas": 2})), progressing("0 of 2 available"));
        check(
            workload(kind, [2, 2, 0, 0]),
            progressing("0 of 2 available"),
        );
        check(new(json!({})), progressing("0 of 1 available"));
        check(new(json!({"replicas": 0})), Ready);
    }
}

#[test]
fn a_deployments_conditions_count_where_they_are_present() {
    let late = [
        "Progressing",
        "False",
        "ProgressDeadlineExceeded",
        "timed out",
    ];
    let quota = ["ReplicaFailure", "True", "FailedCreate", "exceeded quota"];
    let done = ["Progressing", "True", "NewReplicaSetAvailable", ""];
    let updating = ["Progressing", "True", "ReplicaSetUpdated", ""];
    let paused = ["Progressing", "Unknown", "DeploymentPaused", ""];
    let up = ["Available", "True", "", ""];
    let down = ["Available", "False", "MinimumReplicasUnavailable", ""];

    let cases: [(_, &[_], _); 9] = [
        ([2; 4], &[done, up], Ready),
        ([2; 4], &[paused, up], Ready),
        ([2, 0, 2, 2], &[paused, up], progressing("0 of 2 updated")),
        ([2; 4], &[updating, up], progressing("ReplicaSetUpdated")),
        (
            [2; 4],
            &[done, down],
            progressing("MinimumReplicasUnavailable"),
        ),
        (
            [3, 1, 2, 2],
            &[up, late],
            failed("ProgressDeadlineExceeded: 1 of 2 updated"),
        ),
        ([2; 4], &[late], failed("ProgressDeadlineExceeded")),
        (
            [0; 4],
            &[quota],
            progressing("0 of 2 available: exceeded quota"),
        ),
        (
            [0; 4],
            &[quota, late],
            failed("ProgressDeadlineExceeded: 0 of 2 available: exceeded quota"),
        ),
    ];
    for (counts, conditions, expected) in cases {
        check(
            with_conditions(workload("Deployment", counts), conditions),
            expected,
        );
    }
}

#[test]
fn a_stateful_set_needs_as_many_updated_pods_as_its_strategy_asks() {
    let partition = |at: u32| json!({"type": "RollingUpdate", "rollingUpdate": {"partition": at}});
    let on_delete = || json!({"type": "OnDelete"});

    for (strategy, counts, current, expected) in [
        (Value::Null, [2; 4], Value::Null, Ready),
        (partition(0), [2; 4], json!("new"), Ready),
        (
            partition(0),
            [2; 4],
            json!("old"),
            progressing("revision new is not current yet"),
        ),
        (
            partition(0),
            [2, 1, 2, 2],
            json!("old"),
            progressing("1 of 2 updated"),
        ),
        (
            partition(0),
            [2, 2, 1, 1],
            json!("old"),
            progressing("1 of 2 available"),
        ),
        (
            partition(0),
            [3; 4],
            json!("new"),
            progressing("1 extra pod is still running"),
        ),
        (partition(1), [2, 1, 2, 2], json!("old"), Ready),
        (
            partition(1),
            [2, 0, 2, 2],
            json!("old"),
            progressing("0 of 1 updated"),
        ),
        (partition(5), [2, 0, 2, 2], json!("old"), Ready),
        (on_delete(), [2, 0, 2, 2], json!("old"), Ready),
        (
            on_delete(),
            [2, 0, 1, 1],
            json!("old"),
            progressing("1 of 2 available"),
        ),
    ] {
        let mut set = workload("StatefulSet", counts);
        set["spec"]["updateStrategy"] = strategy;
        set["status"]["currentRevision"] = current;
        set["status"]["updateRevision"] = "new".into();
        check(set, expected);
    }
}

#[test]
fn a_daemon_set_needs_a_current_available_pod_on_each_node() {
    let set = |strategy: &str, [wanted, updated, ready, available]: [u32; 4]| {
        let status = json!({
            "observedGeneration": 2,
            "desiredNumberScheduled": wanted,
            "updatedNumberScheduled": updated,
            "numberReady": ready,
            "numberAvailable": available,
        });
        object(
            "apps/v1",
            "DaemonSet",
            json!({"updateStrategy": {"type": strategy}}),
            status,
        )
    };

    for (strategy, counts, expected) in [
        ("RollingUpdate", [3; 4], Ready),
        ("RollingUpdate", [0; 4], Ready),
        ("RollingUpdate", [3, 2, 3, 3], progressing("2 of 3 updated")),
        (
            "RollingUpdate",
            [3, 3, 3, 2],
            progressing("2 of 3 available"),
        ),
        ("OnDelete", [3, 0, 3, 3], Ready),
        ("OnDelete", [3, 0, 0, 0], progressing("0 of 3 available")),
    ] {
        check(set(strategy, counts), expected);
    }

    let unseen = with(
        set("RollingUpdate", [0; 4]),
        "status",
        "observedGeneration",
        Value::Null,
    );
    check(unseen, progressing("no pod is scheduled yet"));
}

#[test]
fn a_replica_set_needs_its_pods_but_no_update() {
    check(workload("ReplicaSet", [2, 0, 2, 2]), Ready);
    check(
        workload("ReplicaSet", [2, 0, 2, 1]),
        progressing("1 of 2 available"),
    );
    check(
        workload("ReplicaSet", [3, 0, 3, 3]),
        progressing("1 extra pod is still running"),
    );

    let refused = [
        "ReplicaFailure",
        "True",
        "FailedCreate",
        "violates PodSecurity",
    ];
    let set = with_conditions(workload("ReplicaSet", [0; 4]), &[refused]);
    check(set, progressing("0 of 2 available: violates PodSecurity"));
}

#[test]
fn a_job_is_awaited_until_it_completes_or_fails() {
    let job = || {
        object(
            "batch/v1",
            "Job",
            json!({"completions": 2}),
            json!({"succeeded": 1, "failed": 1}),
        )
    };
    check(job(), progressing("not complete yet"));

    for (condition, expected) in [
        (["Complete", "True", "", ""], Ready),
        (["Failed", "False", "", ""], progressing("not complete yet")),
        (["Suspended", "True", "", ""], progressing("suspended")),
        (
            ["Failed", "True", "DeadlineExceeded", "too long"],
            failed("DeadlineExceeded: too long"),
        ),
    ] {
        check(with_conditions(job(), &[condition]), expected);
    }
}

#[test]
fn a_pod_gives_the_cause_that_kubectl_shows() {
    let pod = |phase: &str| object("v1", "Pod", json!({}), json!({"phase": phase}));
    let running = |phase, container: &Value| {
        with(
            pod(phase),
            "status",
            "containerStatuses",
            json!([container]),
        )
    };
    let crashing = json!({
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}},
        "lastState": {"terminated": {"exitCode": 1}},
    });
    let pulling = json!({"state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}});
    let killed = json!({"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}});
    let finished = json!({"state": {"terminated": {"reason": "Completed", "exitCode": 0}}});
    let after_init = |init: &Value| {
        with(
            running("Pending", &pulling),
            "status",
            "initContainerStatuses",
            json!([init]),
        )
    };
    let no_node = ["PodScheduled", "False", "Unschedulable", "no nodes"];

    for (pod, expected) in [
        (
            with_conditions(pod("Running"), &[["Ready", "True", "", ""]]),
            Ready,
        ),
        (pod("Succeeded"), Ready),
        (pod("Running"), progressing("running, but not ready")),
        (pod("Pending"), progressing("not running yet")),
        (
            with_conditions(pod("Pending"), &[no_node]),
            progressing("Unschedulable: no nodes"),
        ),
        (
            after_init(&finished),
            progressing("ErrImagePull: not found"),
        ),
        (
            running("Running", &killed),
            progressing("OOMKilled, exit 137"),
        ),
        (
            running("Running", &crashing),
            failed("CrashLoopBackOff, exit 1"),
        ),
        (after_init(&crashing), failed("CrashLoopBackOff, exit 1")),
        (running("Failed", &killed), failed("OOMKilled, exit 137")),
        (
            with(pod("Failed"), "status", "reason", "Evicted"),
            failed("Evicted"),
        ),
        (pod("Failed"), failed("it has failed")),
    ] {
        check(pod, expected);
    }
}

#[test]
fn a_claim_must_be_bound() {
    for (phase, expected) in [
        ("Bound", Ready),
        ("Pending", progressing("not bound yet")),
        ("Lost", failed("its volume is lost")),
    ] {
        check(
            object(
                "v1",
                "PersistentVolumeClaim",
                json!({}),
                json!({"phase": phase}),
            ),
            expected,
        );
    }
}

#[test]
fn only_a_load_balancer_waits_and_only_for_its_cluster_ip() {
    for (spec, expected) in [
        (json!({}), Ready),
        (
            json!({"type": "LoadBalancer"}),
            progressing("no cluster IP yet"),
        ),
        (
            json!({"type": "LoadBalancer", "clusterIP": "10.0.0.1"}),
            Ready,
        ),
    ] {
        check(object("v1", "Service", spec, json!({})), expected);
    }
}

#[test]
fn a_crd_must_be_established() {
    let crd = || {
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            json!({}),
            json!({}),
        )
    };
    check(crd(), progressing("not established yet"));

    for (condition, expected) in [
        (["Established", "True", "", ""], Ready),
        (
            ["Established", "False", "Installing", ""],
            progressing("not established yet"),
        ),
        (
            ["Established", "False", "NotAccepted", ""],
            failed("NotAccepted"),
        ),
        (
            ["NamesAccepted", "False", "KindConflict", "in use"],
            failed("KindConflict: in use"),
        ),
    ] {
        check(with_conditions(crd(), &[condition]), expected);
    }
}

#[test]
fn a_custom_resource_gives_its_conditions_own_message() {
    let child = "Deployment/web: 0 of 2 available";
    let ready = ["Ready", "True", "", ""];

    let cases: [(&[_], _); 9] = [
        (&[], Ready),
        (
            &[
                ready,
                ["Stalled", "False", "", ""],
                ["Reconciling", "False", "", ""],
            ],
            Ready,
        ),
        (
            &[ready, ["Reconciling", "True", "Waiting", child]],
            progressing(child),
        ),
        (
            &[ready, ["Stalled", "True", "Invalid", "no image"]],
            failed("no image"),
        ),
        (
            &[ready, ["ChildrenReady", "False", "Waiting", child]],
            progressing(child),
        ),
        (
            &[
                ["ChildrenReady", "False", "", child],
                ["Ready", "False", "", "own"],
            ],
            progressing("own"),
        ),
        (
            &[["Ready", "Unknown", "Pending", ""]],
            progressing("Pending"),
        ),
        (&[["Ready", "False", "", ""]], progressing("Ready is False")),
        (&[["Other", "False", "", ""]], Ready),
    ];
    for (conditions, expected) in cases {
        // A built-in kind's rules do not apply to its namesake in another group.
        let custom = object("example.com/v1", "Deployment", json!({}), json!({}));
        check(with_conditions(custom, conditions), expected);
    }
}

#[test]
fn a_kind_that_always_gets_a_ready_condition_waits_for_it() {
    for (api_version, kind, cause) in [
        ("external-secrets.io/v1", "ExternalSecret", "not synced yet"),
        (
            "konsort.dev/v1alpha1",
            "ResourceInstance",
            "not reconciled yet",
        ),
    ] {
        let new = object(api_version, kind, json!({}), Value::Null);
        check(new.clone(), progressing(cause));
        check(with_conditions(new, &[["Ready", "True", "", ""]]), Ready);
    }
}

#[test]
fn a_field_of_the_wrong_type_counts_as_absent() {
    for odd in [
        json!("text"),
        json!(-1),
        json!([[]]),
        json!({"conditions": [7]}),
    ] {
        check(
            object("apps/v1", "Deployment", odd.clone(), odd.clone()),
            progressing("0 of 1 available"),
        );
        assert_eq!(readiness(&odd), Ready);
        assert!(!is_rolled_out(&odd));
    }
}

#[test]
fn a_rollout_is_over_only_when_no_old_pod_is_left() {
    let on_delete = |counts| {
        with(
            workload("StatefulSet", counts),
            "spec",
            "updateStrategy",
            json!({"type": "OnDelete"}),
        )
    };

    assert!(is_rolled_out(&workload("Deployment", [2; 4])));
    assert!(is_rolled_out(&workload("ReplicaSet", [2, 0, 2, 2])));
    assert!(is_rolled_out(&on_delete([2; 4])));
    assert!(!is_rolled_out(&on_delete([2, 1, 2, 2])));
    assert!(!is_rolled_out(&workload("Deployment", [3, 2, 2, 2])));
}

#[test]
fn ready_pods_stand_for_available_ones_unless_they_must_first_stay_ready() {
    let brief = json!({"status": {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}});
    assert!(is_rolled_out(&brief));
    assert!(!is_rolled_out(&with(brief, "spec", "minReadySeconds", 10)));
}
