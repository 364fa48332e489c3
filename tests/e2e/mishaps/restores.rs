//! What should happen once happens once, and the host follows a cluster that has gone back in time.

use super::*;

const SEEDING: &str = "operatorBox:
  reconciler: {resync: 200ms}
  onCreate: {jobs: [{name: '{{ .metadata.name }}-seed', image: tool}]}";

#[test]
fn after_etcd_is_restored_the_host_lists_again_and_follows_the_older_state() {
    let lab = Lab::on(Cluster::without_controllers(), "restored");
    lab.define("Thing", json!({})).thing(&reconciling(
        "configMaps: [{name: '{{ .metadata.name }}', data: {value: '{{ .spec.value }}'}}]",
    ));
    let host = lab.host("");
    let set = |name, value: &str| {
        lab.put("Thing", name, json!({"value": value}));
        lab.wait_for("ConfigMap", name, json!({"data": {"value": value}}));
        lab.ready("Thing", name);
    };
    set("a", "saved");
    let backup = lab.cluster.back_up();
    for n in 0..30 {
        set("a", &format!("lost-{n}"));
    }
    set("gone", "lost");

    lab.cluster.restore(&backup);
    assert_eq!(lab.must("ConfigMap", "a")["data"]["value"], "saved");
    set("a", "new");
    host.wait_for("/katalog/thing", json!({"resourceCount": 1}));
    host.wait_state("thing", "healthy");
    assert_eq!(lab.get("ConfigMap", "gone"), None);
}

#[test]
fn deleted_records_are_written_again() {
    let (lab, _host) = Lab::running("records", &reconciling("configMaps: [{name: settings}]"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let names = ["konsort-records-revision", "konsort-records-state"];
    let before = names.map(|name| lab.must("ConfigMap", name));
    for name in names {
        lab.delete("ConfigMap", name);
    }
    for record in before {
        lab.wait("ConfigMap", record.name(), |now| {
            now["data"] == record["data"]
        });
    }
}

#[test]
fn a_restored_cr_does_not_seed_again_and_a_copy_gets_its_own_job() {
    let (lab, host) = Lab::running("seeded", SEEDING);
    lab.put("Thing", "a", json!({}));
    let original = lab.ready("Thing", "a");
    lab.delete("Thing", "a");
    lab.delete("Job", "a-seed");

    for name in ["a", "ab"] {
        let mut restored = lab.resource("Thing", name, json!({}));
        restored["metadata"]["annotations"] = original["metadata"]["annotations"].clone();
        lab.apply(restored);
        lab.ready("Thing", name);
    }
    host.resyncs(2);
    assert_eq!(lab.get("Job", "a-seed"), None);
    lab.must("Job", "ab-seed");
}

#[test]
fn a_job_that_its_ttl_removes_runs_once() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: 'migrate-{{ .spec.to }}'}, spec: {ttlSecondsAfterFinished: 0, \
               template: {spec: {restartPolicy: Never, containers: [{name: job, image: tool}]}}}}";
    let entry =
        format!("operatorBox: {{reconciler: {{resync: 200ms}}, onReconcile: {{custom: [{job}]}}}}");
    let (lab, host) = Lab::running("ttl", &entry);
    lab.put("Thing", "a", json!({"to": 1}));
    lab.ready("Thing", "a");
    lab.delete("Job", "migrate-1");
    host.resyncs(3);
    assert_eq!(lab.get("Job", "migrate-1"), None);
    lab.condition("Thing", "a", "ChildrenReady", "True", "");

    lab.put("Thing", "a", json!({"to": 2}));
    lab.wait("Job", "migrate-2", |_| true);
}

#[test]
fn owner_references_follow_the_crd_to_its_next_version() {
    let entry = "operatorBox:
      onCreate: {configMaps: [{name: first}, {name: unlisted, when: [{field: spec.early, equals: true}]}]}
      onReconcile: {secrets: [{name: creds, once: true, data: {password: '{{ randomAlphanumeric 8 }}'}}]}";
    let (lab, mut host) = Lab::running("next-version", entry);
    for is_early in [true, false] {
        lab.put("Thing", "a", json!({"early": is_early}));
        lab.ready("Thing", "a");
    }
    host.stop();

    let mut versions =
        lab.must("CustomResourceDefinition", "things.next-version.test")["spec"]["versions"].take();
    let mut next = versions[0].clone();
    next["name"] = "v2".into();
    versions[0]["storage"] = false.into();
    lab.patch(
        "CustomResourceDefinition",
        "things.next-version.test",
        json!({"spec": {"versions": [versions[0], next]}}),
    );
    lab.learn("things.next-version.test")
        .edit("katalog.yaml", "version: v1", "version: v2");
    let _host = lab.host("");
    for (kind, name) in [
        ("ConfigMap", "first"),
        ("ConfigMap", "unlisted"),
        ("Secret", "creds"),
    ] {
        lab.wait(kind, name, |child| {
            child["metadata"]["ownerReferences"][0]["apiVersion"] == "next-version.test/v2"
        });
    }
}
