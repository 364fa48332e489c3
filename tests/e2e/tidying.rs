//! `normalize`, `enrich`, and Orkestra's older and shorter forms.

use crate::harness::*;

const TIDYING: &str = r#"
    normalize:
      audit: true
      spec:
        zone: "{{ toLower .spec.zone }}"
        copy: "{{ .spec.zone }}"
        text: "{{ .spec.text }}"
        disk.gb: '{{ get .spec "disk" "gb" | default "10" }}'
        count: "{{ .spec.count }}"
      types: {count: int}
    validation: {rules: [{field: spec.zone, in: [eu, us]}]}
    operatorBox:
      onReconcile:
        configMaps: [{data: {spec: "{{ toJSON .spec }}", changed: "{{ range ._normalizeChanges }}{{ .field }} {{ end }}"}}]"#;

#[test]
fn normalize_tidies_a_copy_in_order_and_damages_no_text() {
    let folder = Folder::with(TIDYING);
    for text in ["1.10", "a: b", "a #b", "007", "null", "[a]"] {
        let rendered = folder.render(json!({"zone": " EU ", "text": text}));

        let data = &rendered.get("ConfigMap", "a-config")["data"];
        let spec: Value = data["spec"].text().parse().unwrap();
        assert_eq!(
            spec,
            json!({"zone": "eu", "copy": "EU", "text": text, "disk": {"gb": 10}})
        );
        assert_eq!(data["changed"].text().trim(), "zone copy disk.gb");
    }
    folder
        .try_render(json!({"count": "many"}))
        .fails_with("normalize: spec.count: expected an integer");
    folder
        .try_render(json!({"disk": "big"}))
        .fails_with("spec.disk is not a map");
}

#[test]
fn a_cr_that_cannot_be_normalized_says_so_and_can_still_be_deleted() {
    let entry = "normalize: {spec: {n: '{{ toInt .spec.n }}'}}\noperatorBox: {onReconcile: {configMaps: [{}]}, onDelete: {ordered: true, configMaps: [{}]}}";
    let (lab, _host) = Lab::running("normalized", entry);
    lab.put("Thing", "a", json!({"n": "1"}));
    assert_eq!(lab.ready("Thing", "a")["spec"]["n"], "1");

    lab.put("Thing", "a", json!({"n": "x"}));
    lab.failing("Thing", "a", "normalize: spec.n");
    lab.delete("Thing", "a");

    lab.wait_gone("Thing", "a");
}

#[test]
fn enrich_follows_pods_replica_sets_and_warnings_without_listing_events() {
    let entry = r#"
        resync: 1s
        enrich: [pods, replicasets, events]
        operatorBox:
          onReconcile: {deployments: [{name: web, image: web}]}
          status:
            fields:
              - {path: pods, value: "{{ podNames .children.deployment }}"}
              - {path: sets, value: "{{ deploymentReplicaSets .children.deployments.web }}"}
              - {path: warnings, value: "{{ warningReasons .children.deployment }}"}"#;
    let (lab, host) = Lab::running("enriched", entry);
    lab.put("Thing", "a", json!({}));
    let deployment = lab.wait("Deployment", "web", |_| true);
    let template = &deployment["spec"]["template"];
    let labels = &template["metadata"]["labels"];
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": deployment.uid()});
    let warn = |about: &Value, kind: &str, reason: &str| {
        let involved = json!({"kind": about["kind"], "name": about.name(), "namespace": lab.name, "uid": about.uid()});
        lab.apply(json!({"kind": "Event", "metadata": {"name": reason.to_lowercase()}, "type": kind, "reason": reason, "involvedObject": involved}));
    };

    lab.wait("ServiceAccount", "default", |_| true);
    let pod = lab.apply(json!({"kind": "Pod", "metadata": {"name": "web-1", "labels": labels}, "spec": template["spec"]}));
    lab.apply(json!({
        "kind": "ReplicaSet",
        "metadata": {"name": "web-a", "labels": labels, "ownerReferences": [owner]},
        "spec": {"replicas": 0, "selector": deployment["spec"]["selector"], "template": template},
    }));
    warn(&pod, "Warning", "BackOff");
    warn(&pod, "Normal", "Pulled");
    warn(&deployment, "Warning", "Quota");

    lab.wait_for(
        "Thing",
        "a",
        json!({"status": {"pods": "web-1", "sets": "web-a", "warnings": "Quota, BackOff"}}),
    );
    lab.assert_quiet(&host);
}

#[test]
fn entries_may_be_a_list_and_an_item_under_on_delete_only_names_its_object() {
    let folder = Folder::new("demo");
    let entry = "{name: thing, apiTypes: {group: demo.test, version: v1, kind: Thing}, operatorBox: {
        onReconcile: {configMaps: [{}]},
        onDelete: {ordered: true, deployments: [{name: web}], services: [{name: web}], secrets: [{name: web}]}}}";
    let write = |entries: &str| {
        let katalog = format!(
            "{{apiVersion: orkestra.orkspace.io/v1, kind: Katalog, metadata: {{name: demo}}, spec: {{crds: [{entries}]}}}}"
        );
        folder.write("katalog.yaml", &katalog)
    };

    assert_eq!(
        write(entry).render(json!({})).names(),
        ["ConfigMap/a-config"]
    );
    write(&format!("{entry}, {entry}"))
        .konsort("validate")
        .fails_with("another entry is also called `thing`");
    write(&entry.replace("deployments", "jobs"))
        .konsort("validate")
        .fails_with("`image` is missing");
}
