//! What goes with a CR, in which order, and what stays.

use crate::harness::*;

fn finish_job(lab: &Lab, name: &str, succeeded: bool) {
    let job = lab.wait("Job", name, |_| true);
    let at = &job["metadata"]["creationTimestamp"];
    let holds = |kind| json!({"type": kind, "status": "True"});
    let failed = json!({"failed": 1, "startTime": at, "conditions": [holds("FailureTarget"), holds("Failed")]});
    lab.patch_part(
        "Job",
        name,
        "status",
        json!({"status": if succeeded { json!({"succeeded": 1}) } else { failed }}),
    );
}

#[test]
fn children_go_with_their_cr_and_volumes_stay_for_the_next_one() {
    let (lab, _host) = Lab::running(
        "goodbye",
        "operatorBox:
           onReconcile:
             configMaps: [{name: settings}]
             secrets: [{name: creds, once: true, data: {password: '{{ randomAlphanumeric 16 }}'}}]
             persistentVolumeClaims: [{name: data, storage: 1Gi}]
             deployments:
               - name: db
                 image: db
                 envFrom: {secretRef: [creds]}
                 volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]",
    );
    lab.put("Thing", "a", json!({}));
    assert_eq!(
        lab.ready("Thing", "a")["metadata"]["finalizers"],
        Value::Null
    );
    let (claim, secret) = (
        lab.must("PersistentVolumeClaim", "data"),
        lab.must("Secret", "creds"),
    );
    lab.delete("Thing", "a");
    lab.wait_gone("ConfigMap", "settings");
    lab.wait_gone("Deployment", "db");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    assert_eq!(
        (
            lab.must("PersistentVolumeClaim", "data"),
            lab.must("Secret", "creds")
        ),
        (claim, secret)
    );
}

#[test]
fn an_entry_that_left_the_katalog_still_finishes_deletions() {
    let lab = Lab::new("retired");
    let thing = "operatorBox: {finalizers: [retired.test/hold], onReconcile: {configMaps: [{name: 'retired-{{ .metadata.name }}', namespace: default}]}}";
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .katalog(&[("thing", thing), ("other", "")]);
    let mut host = lab.host("");
    for name in ["a", "b"] {
        lab.put("Thing", name, json!({}));
        assert_eq!(
            lab.ready("Thing", name)["metadata"]["finalizers"],
            json!(["retired.test/hold", "konsort.dev/cleanup-retired"])
        );
    }
    lab.katalog(&[("other", "")]);
    host.wait_for("/katalog", json!({"total": 1, "retired": ["thing"]}));
    lab.delete("Thing", "a");
    lab.wait_gone("Thing", "a");
    assert!(lab.get("ConfigMap", "default/retired-a").is_none());

    host.stop();
    let _host = lab.host("");
    lab.must("ConfigMap", "default/retired-b");
    lab.delete("Thing", "b");
    lab.wait_gone("Thing", "b");
    assert!(lab.get("ConfigMap", "default/retired-b").is_none());
}

#[test]
fn a_cr_that_left_the_selectors_is_still_finalized_and_a_strangers_is_not() {
    let entry = |more: &str| {
        format!(
            "labelSelector: {{shard: one}}\n{more}\noperatorBox:
              onReconcile: {{configMaps: [{{name: 'strays-{{{{ .metadata.name }}}}', namespace: default}}]}}
              onDelete: {{jobs: [{{name: 'bye-{{{{ .metadata.name }}}}', image: tool}}]}}"
        )
    };
    let (lab, mut host) = Lab::running("strays", &entry(""));
    let edit = |name, metadata| lab.patch("Thing", name, json!({"metadata": metadata}));
    let assert_finalized = |name: &str| {
        lab.failing("Thing", name, "waits for Job");
        finish_job(&lab, &format!("bye-{name}"), true);
        lab.wait_gone("Thing", name);
        assert_eq!(
            lab.get("ConfigMap", &format!("default/strays-{name}")),
            None
        );
    };
    lab.put("Thing", "foreign", json!({}));
    edit(
        "foreign",
        json!({"finalizers": ["konsort.dev/cleanup-other"]}),
    );
    lab.delete("Thing", "foreign");
    let foreign = lab.must("Thing", "foreign");
    for name in ["before", "during", "unseen", "narrowed"] {
        lab.put("Thing", name, json!({}));
        edit(name, json!({"labels": {"shard": "one"}}));
        lab.ready("Thing", name);
    }

    edit("before", json!({"labels": null}));
    host.wait_for("/katalog/thing", json!({"resourceCount": 3}));
    lab.delete("Thing", "before");
    assert_finalized("before");

    lab.delete("Thing", "during");
    lab.failing("Thing", "during", "waits for Job");
    edit("during", json!({"labels": null}));
    assert_finalized("during");

    host.stop();
    edit("unseen", json!({"labels": null}));
    lab.delete("Thing", "unseen");
    lab.delete("Thing", "narrowed");
    lab.thing(&entry("fieldSelector: {metadata.name: none}"));
    let host = lab.host("");
    assert_finalized("unseen");
    assert_finalized("narrowed");
    host.wait_for("/katalog/thing", json!({"resourceCount": 0}));
    assert_eq!(
        (lab.must("Thing", "foreign"), lab.get("Job", "bye-foreign")),
        (foreign, None)
    );
}

#[test]
fn a_listed_finalizer_is_released_from_a_cr_that_left_the_selectors() {
    let entry = "labelSelector: {shard: one}\noperatorBox: {finalizers: [listed.test/hold]}";
    let (lab, _host) = Lab::running("listed", entry);
    lab.put("Thing", "a", json!({}));
    lab.patch(
        "Thing",
        "a",
        json!({"metadata": {"labels": {"shard": "one"}}}),
    );
    assert_eq!(
        lab.ready("Thing", "a")["metadata"]["finalizers"][0],
        "listed.test/hold"
    );
    lab.patch("Thing", "a", json!({"metadata": {"labels": null}}));
    lab.delete("Thing", "a");
    lab.wait_gone("Thing", "a");
}

#[test]
fn cleanup_needs_no_render() {
    let (lab, _host) = Lab::running(
        "no-render",
        "operatorBox: {onReconcile: {configMaps: [{name: no-render, namespace: default, fromConfigMap: source}]}}",
    );
    lab.apply(json!({"kind": "ConfigMap", "metadata": {"name": "source"}, "data": {"a": "b"}}));
    lab.put("Thing", "a", json!({}));
    lab.wait_for(
        "ConfigMap",
        "default/no-render",
        json!({"data": {"a": "b"}}),
    );
    lab.patch(
        "ConfigMap",
        "default/no-render",
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    lab.delete("ConfigMap", "source");
    lab.failing(
        "Thing",
        "a",
        "fromConfigMap: ConfigMap no-render/source does not exist",
    );
    lab.delete("Thing", "a");
    lab.failing(
        "Thing",
        "a",
        "waiting for ConfigMap default/no-render to go",
    );
    lab.patch(
        "ConfigMap",
        "default/no-render",
        json!({"metadata": {"finalizers": null}}),
    );
    lab.wait_gone("Thing", "a");
}

#[test]
fn children_elsewhere_have_no_owner_reference_and_still_go() {
    let (lab, _host) = Lab::running(
        "elsewhere",
        "operatorBox:
           onReconcile:
             namespaces: [{name: $NAME}, {name: $NAME-empty}, {name: $NAME-data}]
             configMaps: [{name: far, namespace: $NAME-empty}]
             persistentVolumeClaims: [{name: kept, namespace: $NAME-data, storage: 1Gi}]
             clusterRoles: [{name: $NAME}]",
    );
    let home = lab.must("Namespace", "elsewhere");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    for (kind, name) in [
        ("ConfigMap", "elsewhere-empty/far"),
        ("ClusterRole", "elsewhere"),
    ] {
        assert_eq!(
            lab.must(kind, name)["metadata"]["ownerReferences"],
            Value::Null
        );
    }
    lab.delete("Thing", "a");
    lab.wait_gone("Thing", "a");
    assert_eq!(
        (
            lab.get("ClusterRole", "elsewhere"),
            lab.get("Namespace", "elsewhere-empty")
        ),
        (None, None)
    );
    assert_eq!(lab.must("Namespace", "elsewhere"), home);
    assert!(!lab.must("Namespace", "elsewhere-data").is_terminating());
    lab.must("PersistentVolumeClaim", "elsewhere-data/kept");
}

#[test]
fn a_cleanup_job_runs_to_its_end_before_the_cr_goes() {
    let (lab, _host) = Lab::running(
        "cleanup-job",
        "operatorBox: {onReconcile: {configMaps: [{}]}, onDelete: {jobs: [{name: 'bye-{{ .metadata.name }}', image: tool}]}}",
    );
    for (name, succeeds) in [("a", true), ("b", false)] {
        lab.put("Thing", name, json!({}));
        lab.ready("Thing", name);
        assert!(lab.get("Job", &format!("bye-{name}")).is_none());
        lab.delete("Thing", name);
        lab.failing(
            "Thing",
            name,
            &format!("waits for Job cleanup-job/bye-{name}"),
        );
        lab.must("ConfigMap", &format!("{name}-config"));
        finish_job(&lab, &format!("bye-{name}"), succeeds);
        lab.wait_gone("Thing", name);
        lab.wait_gone("Job", &format!("bye-{name}"));
    }
    assert_has(&lab.event("CleanupFailed"), "bye-b");
}

#[test]
fn ordered_groups_go_one_after_another_and_a_timeout_keeps_the_finalizer() {
    let (lab, _host) = Lab::running(
        "ordered",
        "operatorBox:
           onReconcile: {configMaps: [{name: front}, {name: back}]}
           onDelete:
             ordered: true
             timeout: 2s
             groups:
               - {name: traffic, configMaps: [{name: front}]}
               - {name: data, jobs: [{name: backup, image: tool}], configMaps: [{name: back}]}",
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.patch(
        "ConfigMap",
        "front",
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    lab.delete("Thing", "a");
    lab.failing(
        "Thing",
        "a",
        "traffic has passed its timeout of 2s, and still waits for ConfigMap ordered/front",
    );
    assert!(lab.get("Job", "backup").is_none());
    lab.patch(
        "ConfigMap",
        "front",
        json!({"metadata": {"finalizers": null}}),
    );
    lab.failing("Thing", "a", "Job ordered/backup");
    assert!(!lab.must("ConfigMap", "back").is_terminating());
    finish_job(&lab, "backup", true);
    lab.wait_gone("Thing", "a");
    assert!(lab.get("ConfigMap", "back").is_none());
}

#[test]
fn a_cleanup_job_does_not_hold_up_its_namespace() {
    let (lab, _host) = Lab::running("doomed", "operatorBox: {onDelete: {jobs: [{image: tool}]}}");
    lab.apply(json!({"kind": "Namespace", "metadata": {"name": "doomed-too"}}));
    let mut thing = lab.resource("Thing", "a", json!({}));
    thing["metadata"]["namespace"] = "doomed-too".into();
    lab.apply(thing);
    lab.ready("Thing", "doomed-too/a");
    lab.delete("Namespace", "doomed-too");
    lab.wait_gone("Thing", "doomed-too/a");
}
