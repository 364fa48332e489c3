//! Applies that the API server refuses because of a default, an immutable field or another controller.

use super::*;

fn deployment(strategy: &str) -> String {
    reconciling(&format!(
        "custom: [{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{{strategy} \
         selector: {{matchLabels: {{app: web}}}}, \
         template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: app, image: app}}]}}}}}}}}]"
    ))
}

#[test]
fn a_strategy_changes_though_the_server_has_filled_in_the_old_ones_defaults() {
    let (lab, _host) = Lab::running(
        "strategy",
        &deployment("strategy: {type: '{{ .spec.strategy }}'},"),
    );
    for strategy in ["RollingUpdate", "Recreate", "RollingUpdate"] {
        lab.put("Thing", "a", json!({"strategy": strategy}));
        lab.ready("Thing", "a");
        assert_eq!(
            lab.must("Deployment", "web")["spec"]["strategy"]["type"],
            strategy
        );
    }

    lab.thing(&deployment("strategy: {type: Recreate},"));
    lab.await_rollout().ok();
    lab.wait_for(
        "Deployment",
        "web",
        json!({"spec": {"strategy": {"type": "Recreate"}}}),
    );
    lab.thing(&deployment(""));
    lab.wait_for(
        "Deployment",
        "web",
        json!({"spec": {"strategy": {"type": "RollingUpdate"}}}),
    );
}

#[test]
fn a_claim_that_an_autoscaler_has_grown_keeps_its_size() {
    let claim = "persistentVolumeClaims: [{name: data, storage: 2Gi, storageClassName: grown, labels: {edit: '{{ .spec.edit }}'}}]";
    let (lab, _host) = Lab::running("resized", &reconciling(claim));
    lab.apply(json!({"kind": "StorageClass", "metadata": {"name": "grown"}, "provisioner": "example.com/disk", "allowVolumeExpansion": true}));
    lab.put("Thing", "a", json!({"edit": "one"}));
    lab.ready("Thing", "a");
    let size = |storage| json!({"spec": {"resources": {"requests": {"storage": storage}}}});
    let bound = json!({"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}});
    lab.patch_part("PersistentVolumeClaim", "data", "status", bound);
    lab.patch_as("autoresizer", "PersistentVolumeClaim", "data", size("5Gi"));

    lab.put("Thing", "a", json!({"edit": "two"}));
    lab.ready("Thing", "a");
    let claim = lab.must("PersistentVolumeClaim", "data");
    assert_includes(&claim, size("5Gi"));
    assert_eq!(claim.label("edit"), Some("two"));
}

#[test]
fn a_binding_is_made_again_for_another_role() {
    let binding = |role: &str| {
        reconciling(&format!(
            "roleBindings: [{{name: access, roleRef: {{kind: ClusterRole, name: {role}}}, subjects: [{{name: app}}]}}]"
        ))
    };
    let (lab, _host) = Lab::running("rebound", &binding("admin"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.thing(&binding("view"));
    lab.wait_for(
        "RoleBinding",
        "access",
        json!({"roleRef": {"name": "view"}}),
    );
    lab.ready("Thing", "a");
}

#[test]
fn a_workload_is_not_adopted_into_having_two_containers() {
    let (lab, _host) = Lab::running("two-containers", &deployment(""));
    let pod = |name| json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": name, "image": "nginx"}]}});
    let theirs = |name| {
        lab.apply(json!({
            "kind": "Deployment",
            "metadata": {"name": "web", "annotations": {"konsort.dev/adopt": "true"}},
            "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod(name)},
        }))
    };
    let before = theirs("nginx");
    lab.put("Thing", "a", json!({}));
    lab.failing(
        "Thing",
        "a",
        "has the container `nginx`, and adopting it would add `app`",
    );
    assert_eq!(lab.must("Deployment", "web")["spec"], before["spec"]);

    theirs("app");
    lab.ready("Thing", "a");
    assert_eq!(
        lab.must("Deployment", "web")["spec"]["template"]["spec"]["containers"]
            .items()
            .len(),
        1
    );
}
