//! `after`, `rerun`, `restartOn` and `lookup`: what is written only once something else has happened.

use crate::harness::*;

const MIGRATING: &str = r#"
    resync: 1s
    operatorBox:
      onReconcile:
        configMaps: [{name: "{{ .spec.image }}"}]
        jobs: [{id: migrate, name: migrate, image: "{{ .spec.image }}", rerun: onChange}]
        deployments: [{name: web, image: "{{ .spec.image }}", replicas: "{{ .spec.replicas }}", after: [migrate]}]"#;

fn running(image: &str) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"image": image}]}}}})
}

impl Lab {
    /// Waits for the Job `migrate` to have this image, and ends it as `Complete` or `Failed`.
    fn end_migration(&self, image: &str, result: &str) -> Value {
        let job = self.wait_for("Job", "migrate", running(image));
        let now = job["metadata"]["creationTimestamp"].clone();
        let mut status = json!({"startTime": now});
        let criterion = if result == "Complete" {
            status["succeeded"] = 1.into();
            status["completionTime"] = now;
            "SuccessCriteriaMet"
        } else {
            "FailureTarget"
        };
        status["conditions"] = [criterion, result]
            .map(|kind| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded"}))
            .into();
        self.patch_part("Job", "migrate", "status", json!({"status": status}));
        job
    }

    fn waits(&self, part: &str) {
        self.condition("Thing", "a", "ChildrenReady", "False", part);
    }
}

#[test]
fn an_item_is_kept_as_it_is_until_this_generations_job_has_succeeded() {
    let (lab, host) = Lab::running("after", MIGRATING);
    lab.put("Thing", "a", json!({"image": "v1"}));
    lab.waits("Deployment/web waits for Job/migrate");
    assert_eq!(lab.get("Deployment", "web"), None);
    lab.end_migration("v1", "Complete");
    lab.wait_for("Deployment", "web", running("v1"));

    // The first run's success does not count for the second.
    lab.put("Thing", "a", json!({"image": "v2"}));
    lab.end_migration("v2", "Failed");
    lab.condition(
        "Thing",
        "a",
        "Stalled",
        "True",
        "Deployment/web waits for Job/migrate",
    );
    lab.assert_quiet(&host);
    assert_includes(&lab.must("Deployment", "web"), running("v1"));
    lab.must("ConfigMap", "v1");

    lab.delete("Job", "migrate");
    lab.end_migration("v2", "Complete");
    lab.wait_for("Deployment", "web", running("v2"));
    lab.wait_gone("ConfigMap", "v1");
}

#[test]
fn a_job_reruns_only_when_its_spec_changes() {
    let (lab, mut host) = Lab::running("rerun", MIGRATING);
    lab.put("Thing", "a", json!({"image": "v1"}));
    let first = lab.end_migration("v1", "Complete");
    lab.wait_for("Deployment", "web", running("v1"));

    host.stop();
    let host = lab.host("");
    lab.put("Thing", "a", json!({"image": "v1", "replicas": 2}));
    lab.wait_for("Deployment", "web", json!({"spec": {"replicas": 2}}));
    assert_eq!(lab.must("Job", "migrate").uid(), first.uid());

    // As a TTL would.
    lab.delete("Job", "migrate");
    lab.put("Thing", "a", json!({"image": "v1", "replicas": 3}));
    lab.wait_for("Deployment", "web", json!({"spec": {"replicas": 3}}));
    lab.assert_quiet(&host);
    assert_eq!(lab.get("Job", "migrate"), None);

    lab.put("Thing", "a", json!({"image": "v2"}));
    lab.end_migration("v2", "Complete");
    lab.wait_for("Deployment", "web", running("v2"));

    // Going back is a change too.
    lab.put("Thing", "a", json!({"image": "v1"}));
    lab.wait_for("Job", "migrate", running("v1"));
    lab.waits("Deployment/web waits for Job/migrate");
    assert_includes(&lab.must("Deployment", "web"), running("v2"));
}

#[test]
fn a_prerequisite_that_is_ready_in_an_older_generation_does_not_count() {
    let (lab, _host) = Lab::running(
        "after-generation",
        r#"
        operatorBox:
          onReconcile:
            deployments:
              - {name: front, image: "{{ .spec.image }}", after: [back]}
              - {name: back, id: back, image: "{{ .spec.image }}"}"#,
    );
    lab.put("Thing", "a", json!({"image": "v1"}));
    lab.mark_ready("Deployment", "back");
    lab.wait_for("Deployment", "front", running("v1"));

    lab.put("Thing", "a", json!({"image": "v2"}));
    lab.wait_for("Deployment", "back", running("v2"));
    lab.waits("Deployment/front waits for Deployment/back");
    assert_includes(&lab.must("Deployment", "front"), running("v1"));

    lab.mark_ready("Deployment", "back");
    lab.wait_for("Deployment", "front", running("v2"));
}

#[test]
fn a_workload_rolls_once_for_each_change_of_what_it_restarts_on() {
    let lab = Lab::new("restart-on");
    let store_theirs = |value: &str| {
        lab.apply(
            json!({"kind": "Secret", "metadata": {"name": "theirs"}, "stringData": {"key": value}}),
        )
    };
    store_theirs("one");
    lab.define("Thing", json!({})).thing(
        r#"
        resync: 1s
        operatorBox:
          onReconcile:
            configMaps: [{name: config, data: {motd: "{{ .spec.motd }}"}}]
            secrets: [{name: ours, once: true, data: {key: "{{ randomHex 8 }}"}}]
            deployments: [{name: web, image: web, restartOn: [config, ours, theirs]}]"#,
    );
    let host = lab.host("");
    let settles_at = |generation: u64| {
        let expected = json!({"metadata": {"generation": generation}});
        lab.wait_for("Deployment", "web", expected.clone());
        lab.assert_quiet(&host);
        assert_includes(&lab.must("Deployment", "web"), expected);
    };

    lab.put("Thing", "a", json!({"motd": "hello"}));
    settles_at(1);
    lab.put("Thing", "a", json!({"motd": "goodbye"}));
    settles_at(2);
    store_theirs("two");
    settles_at(3);
    lab.patch(
        "Secret",
        "theirs",
        json!({"metadata": {"labels": {"only": "a-label"}}}),
    );
    settles_at(3);
}

#[test]
fn a_lookup_follows_its_object_and_shows_no_secret_or_barred_one() {
    let (lab, _host) = Lab::running(
        "lookup",
        r#"
        resync: 0s
        restrictedNamespaces: ["kube-*"]
        operatorBox:
          lookup:
            - {as: flags, kind: ConfigMap, name: "{{ .spec.name }}", namespace: "{{ .spec.namespace }}"}
            - {as: login, kind: Secret, name: login}
          onReconcile:
            configMaps: [{name: seen, data: {flags: "{{ toJSON .lookup.flags.data }}", login: "{{ toJSON .lookup.login }}"}}]"#,
    );
    let sees = |flags: &str| lab.wait_for("ConfigMap", "seen", json!({"data": {"flags": flags}}));
    lab.apply(json!({"kind": "Secret", "metadata": {"name": "login"}, "data": {"password": "aHVudGVyMg=="}}));

    lab.put("Thing", "a", json!({"name": "flags"}));
    let login = sees("null")["data"]["login"].take();
    assert_has(login.text(), r#""name":"login""#);
    assert!(!login.text().contains("aHVudGVyMg"), "{login}");

    for mode in ["fast", "slow"] {
        lab.apply(
            json!({"kind": "ConfigMap", "metadata": {"name": "flags"}, "data": {"mode": mode}}),
        );
        sees(&format!(r#"{{"mode":"{mode}"}}"#));
    }

    lab.put(
        "Thing",
        "a",
        json!({"name": "kube-root-ca.crt", "namespace": "kube-system"}),
    );
    lab.condition(
        "Thing",
        "a",
        "NamespaceBarred",
        "True",
        "lookup flags in kube-system",
    );
    sees("null");
}
