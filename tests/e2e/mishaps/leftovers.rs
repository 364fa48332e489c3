//! What an edit of the Katalog, or a way of deleting, could leave stuck.

use super::*;

const CLEANUP: &str = "operatorBox: {onReconcile: {configMaps: [{name: '{{ .metadata.name }}'}]}, onDelete: {jobs: [{name: bye, image: tool}]}}";

fn finish_job(lab: &Lab, name: &str) {
    lab.wait("Job", name, |_| true);
    lab.patch_part("Job", name, "status", json!({"status": {"succeeded": 1}}));
}

#[test]
fn a_cr_outside_a_narrowed_namespace_is_still_let_go() {
    let entries = [
        (
            "narrowed",
            "operatorBox: {onReconcile: {clusterRoles: [{name: 'narrowed-{{ .metadata.name }}'}]}}",
        ),
        (
            "narrowed-listed",
            "operatorBox: {finalizers: [example.com/hold]}",
        ),
    ];
    for (name, entry) in entries {
        let (lab, mut host) = Lab::running(name, entry);
        for thing in ["a", "b"] {
            lab.put("Thing", thing, json!({}));
            let ready = lab.ready("Thing", thing);
            assert_eq!(ready["metadata"]["finalizers"].items().len(), 1);
        }

        let digest = host.json("/katalog")["revision"]["digest"].take();
        lab.thing(&format!("namespace: default\n{entry}"));
        until("the edit serves", || {
            host.json("/katalog")["revision"]["digest"] != digest
        });
        lab.delete("Thing", "a");
        lab.wait_gone("Thing", "a");

        host.stop();
        let _host = lab.host("");
        lab.delete("Thing", "b");
        lab.wait_gone("Thing", "b");
        assert_eq!(lab.get("ClusterRole", "narrowed-b"), None);
    }
}

#[test]
fn a_foreground_deletion_waits_for_the_cleanup_job() {
    let (lab, _host) = Lab::running("foreground", CLEANUP);
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");

    let options = json!({"propagationPolicy": "Foreground"});
    let url = lab.url("Thing", "a");
    lab.cluster
        .send("DELETE", &url, Some(("application/json", &options)));
    let job = lab.wait("Job", "bye", |_| true);
    lab.wait_gone("ConfigMap", "a");
    lab.wait("Thing", "a", |thing| {
        !thing.has_finalizer("foregroundDeletion")
    });
    lab.failing("Thing", "a", "waits for Job");
    assert_eq!(uid(&lab, "Job", "bye"), job.uid());

    finish_job(&lab, "bye");
    lab.wait_gone("Thing", "a");
    lab.wait_gone("Job", "bye");
}

#[test]
fn a_kind_that_is_dropped_with_its_rights_is_named_until_it_has_been_pruned() {
    let (lab, mut host) = Lab::running(
        "dropped-kind",
        &reconciling("serviceAccounts: [{name: old}]"),
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();

    let grant = |resources: Value| {
        let rules = json!([
            {"apiGroups": ["dropped-kind.test"], "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": resources, "verbs": ["*"]},
        ]);
        lab.apply(json!({"kind": "Role", "metadata": {"name": "konsort"}, "rules": rules}));
    };
    let is_named = |host: &Host| {
        let missing = host.json("/health")["missingRights"].to_string();
        missing.contains("delete serviceaccounts")
    };
    lab.restrict(json!([]));
    grant(json!(["configmaps", "events"]));
    lab.thing("");
    let mut host = lab.host("--namespace dropped-kind");
    until("health names the right", || is_named(&host));
    lab.wait("Thing", "a", |thing| {
        thing
            .condition("Unpruned")
            .is_some_and(|unpruned| unpruned["message"].text().contains("ServiceAccount"))
    });

    grant(json!(["configmaps", "events", "serviceaccounts"]));
    lab.wait_gone("ServiceAccount", "old");
    lab.wait("Thing", "a", |thing| thing.condition("Unpruned").is_none());
    lab.wait("ConfigMap", "konsort-dropped-kind-state", |record| {
        !record["data"]["state.json"]
            .text()
            .contains("unprunedKinds")
    });
    host.stop();

    grant(json!(["configmaps", "events"]));
    let host = lab.host("--namespace dropped-kind");
    lab.put("Thing", "b", json!({}));
    assert_eq!(lab.ready("Thing", "b").condition("Unpruned"), None);
    assert!(!is_named(&host));
}

#[test]
fn a_host_that_starts_on_an_empty_file_serves_its_own_last_good_revision_and_no_other() {
    let (lab, mut host) = Lab::running(
        "emptied",
        &reconciling("configMaps: [{name: '{{ .metadata.name }}'}]"),
    );
    lab.wait("ConfigMap", "konsort-emptied-revision", |_| true);
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();

    lab.write_bytes("katalog.yaml", b"");
    let host = lab.host("");
    host.refusal("the file is empty");
    lab.put("Thing", "b", json!({}));
    lab.wait("ConfigMap", "b", |_| true);

    let elsewhere = Folder::new("elsewhere");
    elsewhere.write_bytes("katalog.yaml", b"");
    let kubeconfig = lab.path("konsort.kubeconfig");
    elsewhere
        .konsort(&format!(
            "run --listen 127.0.0.1:0 --kubeconfig {}",
            kubeconfig.display()
        ))
        .fails_with("the file is empty");
}

#[test]
fn a_host_that_may_not_list_records_knows_its_own_by_its_rights() {
    let (lab, mut host) = Lab::running("emptied-least", "");
    lab.wait("ConfigMap", "konsort-emptied-least-revision", |_| true);
    host.stop();

    let records = ["state", "revision"].map(|record| format!("konsort-emptied-least-{record}"));
    lab.restrict(json!([
        {"apiGroups": ["emptied-least.test"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": records, "verbs": ["*"]},
    ]));
    lab.write_bytes("katalog.yaml", b"");
    let _host = lab.host("--namespace emptied-least");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
}
