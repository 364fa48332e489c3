//! Ordinary acts of people and of other controllers that must cost no data, and cause no loop.

use crate::harness::*;

const CLAIM: &str = r#"
    operatorBox:
      onReconcile: {persistentVolumeClaims: [{name: data, storage: "{{ .spec.size }}", storageClassName: roomy}]}"#;

#[test]
fn an_adopted_volume_loses_the_reference_that_would_delete_it() {
    let lab = Lab::new("freed");
    lab.define("Thing", json!({})).thing(CLAIM);
    let owner = lab.put("Thing", "a", json!({"size": "1Gi"}));
    let reference = json!({
        "apiVersion": owner["apiVersion"],
        "kind": "Thing",
        "name": "a",
        "uid": owner.uid(),
        "controller": true,
    });
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    lab.apply(json!({
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data", "ownerReferences": [reference]},
        "spec": spec,
    }));
    let _host = lab.host("");
    lab.ready("Thing", "a");
    let claim = lab.must("PersistentVolumeClaim", "data");
    assert_includes(
        &claim["metadata"],
        json!({"ownerReferences": null, "annotations": {"konsort.dev/lifetime": "retained"}}),
    );
}

#[test]
fn a_volume_that_was_grown_by_hand_recovers_once_its_cr_agrees() {
    let (lab, _host) = Lab::running("grown", CLAIM);
    lab.apply(json!({
        "kind": "StorageClass",
        "metadata": {"name": "roomy"},
        "provisioner": "example.com/disk",
        "allowVolumeExpansion": true,
    }));
    lab.put("Thing", "a", json!({"size": "1Gi"}));
    lab.ready("Thing", "a");
    lab.patch_as(
        "kube-controller-manager",
        "PersistentVolumeClaim",
        "data",
        json!({"spec": {"volumeName": "disk"}}),
    );
    lab.patch_part(
        "PersistentVolumeClaim",
        "data",
        "status",
        json!({"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}}),
    );
    lab.patch_as(
        "kubectl-patch",
        "PersistentVolumeClaim",
        "data",
        json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}}),
    );
    lab.failing("Thing", "a", "storage");
    lab.put("Thing", "a", json!({"size": "2Gi"}));
    lab.ready("Thing", "a");
}

#[test]
fn without_force_a_label_added_by_hand_stays_and_causes_no_write() {
    let entry = "forceConflict: false\noperatorBox: {reconciler: {resync: 200ms}, onReconcile: {configMaps: [{}]}}";
    let (lab, host) = Lab::running("unforced", entry);
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let writes = lab.writes().len();
    lab.patch_as(
        "kubectl-label",
        "ConfigMap",
        "a-config",
        json!({"metadata": {"labels": {"mine": "yes"}}}),
    );
    lab.assert_quiet(&host);
    assert_eq!(lab.writes().len(), writes);
}

#[test]
fn an_orphaning_deletion_cleans_up_nothing_even_if_the_host_missed_it() {
    let entry =
        "operatorBox: {onReconcile: {configMaps: [{}, {name: orphaned-far, namespace: default}]}}";
    let (lab, mut host) = Lab::running("orphaned", entry);
    lab.put("Thing", "a", json!({}));
    let held = lab.ready("Thing", "a")["metadata"]["finalizers"].take();
    host.stop();
    let options = json!({"propagationPolicy": "Orphan"});
    lab.cluster.send(
        "DELETE",
        &lab.url("Thing", "a"),
        Some(("application/json", &options)),
    );
    lab.wait_for("Thing", "a", json!({"metadata": {"finalizers": held}}));
    let _host = lab.host("");
    lab.wait_gone("Thing", "a");
    lab.must("ConfigMap", "default/orphaned-far");
}

#[test]
fn a_generated_secret_under_on_create_is_never_pruned_and_a_certificate_follows_its_host() {
    let entry = r#"
        operatorBox:
          onCreate: {secrets: [{name: "{{ .spec.host }}", once: true, data: {key: "{{ randomHex 8 }}"}}]}
          onReconcile: {ingresses: [{host: "{{ .spec.host }}", serviceName: web, servicePort: 80, tls: {create: true}}]}"#;
    let (lab, _host) = Lab::running("pinned", entry);
    let [first, second] = ["one", "two"].map(|host| {
        lab.put("Thing", "a", json!({"host": host}));
        lab.ready("Thing", "a");
        lab.must("Secret", "a-tls")
    });
    lab.must("Secret", "one");
    assert!(
        first["data"]["tls.crt"] != second["data"]["tls.crt"]
            && second.annotation("konsort.dev/hosts") == Some("two")
    );
}

#[test]
fn a_childs_api_version_can_be_corrected_without_a_restart() {
    let entry = |version: &str| {
        format!(
            "operatorBox: {{onReconcile: {{custom: [{{apiVersion: $NAME.test/{version}, kind: Copy, metadata: {{name: c}}}}]}}}}"
        )
    };
    let lab = Lab::new("versions");
    lab.define("Thing", json!({}))
        .define("Copy", json!({}))
        .thing(&entry("v9"));
    let _host = lab.host("");
    lab.put("Thing", "a", json!({}));
    lab.failing("Thing", "a", "does not serve Copy");
    lab.thing(&entry("v1"));
    lab.wait("Copy", "c", |_| true);
}

#[test]
fn a_hand_edit_is_undone_even_if_the_first_repair_fails_halfway() {
    let lab = Lab::new("halfway");
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {configMaps: [{data: {a: planned}}]}}");
    let proxy = Proxy::new(&lab);
    let _host = lab.start_behind(&proxy, "");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    proxy.rule(|_, path| {
        if path.contains("a-config?fieldManager=konsort&force") {
            Fault::Status(500)
        } else {
            Fault::None
        }
    });
    lab.patch_as(
        "kubectl-edit",
        "ConfigMap",
        "a-config",
        json!({"data": {"a": "edited"}}),
    );
    lab.failing("Thing", "a", "an injected fault");
    proxy.heal();
    lab.wait_for("ConfigMap", "a-config", json!({"data": {"a": "planned"}}));
}
