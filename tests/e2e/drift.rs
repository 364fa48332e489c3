//! Edits to children that are undone, and those that are not drift.

use crate::{applying::sites, harness::*};

#[test]
fn deleted_and_edited_children_are_restored_without_a_resync() {
    let lab = Lab::new("drift");
    sites(&lab, "1h");
    let _host = lab.host("");
    let names = ["deleted", "port", "other-tool", "env", "unlabelled"];
    for name in names {
        lab.put("Site", name, json!({"image": "nginx:1.27"}));
    }
    lab.all_ready("Site", names.len());

    let old = lab.must("Deployment", "deleted");
    lab.delete("Deployment", "deleted");
    lab.wait("Deployment", "deleted", |new| new.uid() != old.uid());

    let address = lab.must("Service", "port")["spec"]["clusterIP"].clone();
    let edit = json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]);
    run(lab.cluster.kubectl().args([
        "-n",
        "drift",
        "patch",
        "service",
        "port",
        "--type=json",
        "-p",
        &edit.to_string(),
    ]))
    .ok();
    lab.wait_for(
        "Service",
        "port",
        json!({"spec": {"clusterIP": address, "ports": [{"port": 80}]}}),
    );
    lab.patch_as("some-dashboard", "Service", "other-tool", edit);
    lab.wait_for(
        "Service",
        "other-tool",
        json!({"spec": {"ports": [{"port": 80}]}}),
    );

    run(lab
        .cluster
        .kubectl()
        .args(["-n", "drift", "set", "env", "deployment/env", "DEBUG=1"]))
    .ok();
    lab.wait_for(
        "Deployment",
        "env",
        json!({"spec": {"template": {"spec": {"containers": [{"env": null}]}}}}),
    );
    lab.patch_as(
        "kubectl-edit",
        "ConfigMap",
        "env",
        json!({"data": {"greeting": null, "extra": "x"}}),
    );
    lab.wait("ConfigMap", "env", |map| {
        map["data"] == json!({"greeting": "hello"})
    });

    lab.patch_as(
        "kubectl-edit",
        "ConfigMap",
        "unlabelled",
        json!({"metadata": {"labels": null, "annotations": null}}),
    );
    lab.wait("ConfigMap", "unlabelled", |map| {
        map.label("konsort.dev/katalog").is_some()
            && map.annotation("konsort.dev/adopted").is_none()
    });
}

#[test]
fn other_controllers_fields_and_a_rollout_restart_stay() {
    let lab = Lab::new("sharing");
    sites(&lab, "300ms");
    let host = lab.host("");
    lab.put("Site", "a", json!({"image": "nginx:1"}));
    lab.ready("Site", "a");
    lab.patch(
        "Deployment",
        "a",
        json!({"metadata": {"annotations": {"mesh": "on"}}}),
    );
    run(lab
        .cluster
        .kubectl()
        .args(["-n", "sharing", "rollout", "restart", "deployment/a"]))
    .ok();
    lab.put("Site", "a", json!({"image": "nginx:2"}));
    lab.ready("Site", "a");
    lab.assert_quiet(&host);
    let deployment = lab.must("Deployment", "a");
    assert_eq!(deployment.annotation("mesh"), Some("on"));
    assert!(
        deployment["spec"]["template"]
            .annotation("kubectl.kubernetes.io/restartedAt")
            .is_some()
    );
    assert_eq!(
        deployment["spec"]["template"]["spec"]["containers"][0]["image"],
        "nginx:2"
    );
}

#[test]
fn server_defaults_are_not_drift() {
    let (lab, mut host) = Lab::running(
        "defaults",
        "operatorBox:
           reconciler: {resync: 100ms}
           onReconcile:
             statefulSets:
               - image: db
                 port: 5432
                 resources: {requests: {cpu: 0.5, memory: 1024Mi}}
                 probes: {readiness: {type: tcp}}
                 env: [{name: EMPTY, value: ''}]
                 volumes: [{name: scratch, emptyDir: {}}]
                 volumeClaimTemplates: [{storageSize: 1Gi}]",
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let before = lab.must("StatefulSet", "a");
    assert_eq!(
        before["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"],
        json!({"cpu": "500m", "memory": "1Gi"})
    );
    host.resyncs(10);
    host.stop();
    lab.host("").resyncs(10);
    assert_eq!(lab.must("StatefulSet", "a"), before);
    assert_eq!(lab.writes().len(), 2);
}

#[test]
fn replicas_pass_to_an_hpa_with_no_dip() {
    let (lab, _host) = Lab::running(
        "handover",
        "operatorBox: {onReconcile: {deployments: [{name: web, image: '{{ .spec.image }}', replicas: 5}]}}",
    );
    lab.put("Thing", "a", json!({"image": "app:1"}));
    lab.ready("Thing", "a");
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    lab.apply(json!({
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "own"},
        "spec": {"scaleTargetRef": target, "maxReplicas": 10},
    }));
    let owns_replicas = |entry: &Value| {
        entry["manager"] == "konsort" && entry["fieldsV1"]["f:spec"].get("f:replicas").is_some()
    };
    let handed = lab.wait("Deployment", "web", |web| {
        !web["metadata"]["managedFields"]
            .items()
            .iter()
            .any(owns_replicas)
    });
    // Each change of the spec raises the generation, and the digest annotation counts as one.
    assert_includes(
        &handed,
        json!({"metadata": {"generation": 2}, "spec": {"replicas": 5}}),
    );

    lab.patch_part(
        "Deployment",
        "web",
        "scale",
        json!({"spec": {"replicas": 8}}),
    );
    lab.put("Thing", "a", json!({"image": "app:2"}));
    lab.ready("Thing", "a");
    assert_includes(
        &lab.must("Deployment", "web"),
        json!({"spec": {"replicas": 8, "template": {"spec": {"containers": [{"image": "app:2"}]}}}}),
    );
    lab.delete("HorizontalPodAutoscaler", "own");
    lab.wait_for("Deployment", "web", json!({"spec": {"replicas": 5}}));
}
