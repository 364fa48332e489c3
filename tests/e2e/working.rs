//! Status says whether a CR works. These tests write the status that a workload's controller would.

use crate::harness::*;

const DEPLOYMENT: &str =
    r#"deployments: [{name: "{{ .metadata.name }}", image: "{{ .spec.image }}", replicas: 2}]"#;

fn web(name: &str, status: &str) -> (Lab, Host) {
    let entry = format!(
        "operatorBox: {{reconciler: {{resync: 200ms}}, status: {{{status}}}, onReconcile: {{{DEPLOYMENT}}}}}"
    );
    let (lab, host) = Lab::running(name, &entry);
    lab.put("Thing", "a", json!({"image": "web:1"}));
    (lab, host)
}

fn true_conditions(resource: &Value) -> Vec<&str> {
    let all = resource["status"]["conditions"].items().iter();
    let mut kinds: Vec<_> = all
        .filter(|found| found["status"] == "True")
        .map(|found| found["type"].text())
        .collect();
    kinds.sort();
    kinds
}

#[test]
fn an_old_pod_beside_a_new_one_that_never_starts_is_not_ready_and_then_stalled() {
    let (lab, host) = web("stuck", "");
    let waiting = lab.condition(
        "Thing",
        "a",
        "ChildrenReady",
        "False",
        "Deployment/a: 0 of 2 available",
    );
    assert_eq!(true_conditions(&waiting), ["Ready", "Reconciling"]);
    lab.mark_ready("Deployment", "a");
    let working = lab.condition("Thing", "a", "ChildrenReady", "True", "");
    assert_eq!(working["status"]["conditions"].items().len(), 2);

    lab.put("Thing", "a", json!({"image": "web:2"}));
    lab.wait_for("Deployment", "a", json!({"metadata": {"generation": 2}}));
    let missed =
        json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    let status = json!({"observedGeneration": 2, "replicas": 3, "updatedReplicas": 1, "conditions": [missed]});
    lab.patch_part("Deployment", "a", "status", json!({"status": status}));
    let stalled = lab.condition("Thing", "a", "Stalled", "True", "ProgressDeadlineExceeded");
    assert_eq!(true_conditions(&stalled), ["Ready", "Stalled"]);
    assert_eq!(stalled.condition("Reconciling"), None);
    lab.assert_quiet(&host);
}

#[test]
fn with_ready_children_ready_waits_for_them_and_that_is_no_failure() {
    let (lab, host) = web("awaited", "ready: children");
    let waiting = lab.failing("Thing", "a", "Deployment/a: 0 of 2 available");
    assert_eq!(true_conditions(&waiting), ["Reconciling"]);
    host.wait_for(
        "/katalog/thing",
        json!({"state": "healthy", "failingCount": 0}),
    );
    lab.assert_quiet(&host);
    assert_eq!(lab.list("Event"), [Value::Null; 0]);

    lab.mark_ready("Deployment", "a");
    assert_eq!(
        true_conditions(&lab.ready("Thing", "a")),
        ["ChildrenReady", "Ready"]
    );
}

#[test]
fn pods_are_read_only_for_a_workload_that_is_not_ready_and_only_with_the_right() {
    let (lab, mut host) = web("causes", "");
    let pod_requests = || {
        lab.requests()
            .into_iter()
            .filter(|request| request.resource == "pods")
    };
    lab.mark_ready("Deployment", "a");
    lab.all_working("Thing", 1);
    assert_eq!(pod_requests().count(), 0);

    let labels = lab.must("Deployment", "a")["spec"]["selector"]["matchLabels"].take();
    lab.wait("ServiceAccount", "default", |_| true);
    let spec = json!({"containers": [{"name": "web", "image": "web:1"}]});
    lab.apply(json!({"kind": "Pod", "metadata": {"name": "a-x", "labels": labels}, "spec": spec}));
    lab.patch_part(
        "Deployment",
        "a",
        "status",
        json!({"status": {"readyReplicas": 0, "availableReplicas": 0}}),
    );
    lab.condition("Thing", "a", "ChildrenReady", "False", "0 of 2 available");

    // Only the pod changes, so only a watch of pods can bring this.
    let crashing = json!({
        "name": "web", "image": "web:1", "imageID": "", "ready": false, "restartCount": 2,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
    });
    lab.patch_part(
        "Pod",
        "a-x",
        "status",
        json!({"status": {"containerStatuses": [crashing]}}),
    );
    let cause = "Deployment/a: 0 of 2 available: pod a-x CrashLoopBackOff, exit 1";
    lab.condition("Thing", "a", "ChildrenReady", "False", cause);
    lab.assert_quiet(&host);

    host.stop();
    let resources = [
        "configmaps",
        "events",
        "things",
        "things/status",
        "deployments",
    ];
    lab.restrict(json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]));
    let _host = lab.host("--namespace causes");
    lab.wait("Thing", "a", |resource| {
        is_ready(resource)
            && resource.condition("ChildrenReady").unwrap()["message"]
                == "Deployment/a: 0 of 2 available"
    });
}

#[test]
fn ready_when_replaces_the_rules_for_conditions_and_the_control_center() {
    let lab = Lab::new("rule");
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .thing(
            r#"
        operatorBox:
          onReconcile:
            custom:
              - apiVersion: rule.test/v1
                kind: Other
                metadata: {name: queue}
                readyWhen: [{field: self.status.phase, equals: "{{ .spec.wants }}"}]"#,
        );
    let host = lab.host("");
    lab.put("Thing", "a", json!({"wants": "Open"}));
    lab.condition(
        "Thing",
        "a",
        "ChildrenReady",
        "False",
        "Other/queue: readyWhen[0]",
    );
    host.wait_for(
        "/katalog/thing/cr/rule/a",
        json!({"children": [{"ready": false}]}),
    );

    let unready = json!({"type": "Ready", "status": "False"});
    lab.patch_part(
        "Other",
        "queue",
        "status",
        json!({"status": {"phase": "Open", "conditions": [unready]}}),
    );
    lab.all_working("Thing", 1);
    host.wait_for(
        "/katalog/thing/cr/rule/a",
        json!({"children": [{"ready": true}]}),
    );
}

#[test]
fn an_authors_own_condition_follows_the_children() {
    let own = r#"conditions: [{type: Serving, when: [{field: "{{ isReady .children.deployment }}", equals: true}]}]"#;
    let (lab, host) = web("own", own);
    lab.condition("Thing", "a", "Serving", "False", "");
    lab.mark_ready("Deployment", "a");
    let serving = lab.condition("Thing", "a", "Serving", "True", "");
    assert_eq!(
        true_conditions(&serving),
        ["ChildrenReady", "Ready", "Serving"]
    );
    lab.assert_quiet(&host);
}

#[test]
fn a_paused_cr_gets_only_its_status_and_can_still_be_deleted() {
    let entry = format!(
        "operatorBox: {{finalizers: [example.com/held], reconciler: {{resync: 200ms}}, onReconcile: {{{DEPLOYMENT}, \
         configMaps: [{{when: [{{field: spec.image, equals: 'web:1'}}]}}]}}}}"
    );
    let (lab, host) = Lab::running("paused", &entry);
    let pause = |value: Value| {
        lab.patch(
            "Thing",
            "a",
            json!({"metadata": {"annotations": {"konsort.dev/paused": value}}}),
        )
    };
    lab.put("Thing", "a", json!({"image": "web:1"}));
    lab.ready("Thing", "a");
    pause("true".into());
    lab.condition("Thing", "a", "Paused", "True", "");

    let before = lab.writes().len();
    lab.put("Thing", "a", json!({"image": "web:2"}));
    lab.patch_as(
        "kubectl-edit",
        "Deployment",
        "a",
        json!({"spec": {"replicas": 5}}),
    );
    lab.mark_ready("Deployment", "a");
    let paused = lab.condition("Thing", "a", "ChildrenReady", "True", "");
    assert_eq!(paused["status"]["observedGeneration"], 1);
    lab.assert_quiet(&host);
    assert!(
        lab.writes()[before..]
            .iter()
            .all(|write| write.resource == "things/status")
    );

    pause(Value::Null);
    lab.wait_for("Deployment", "a", json!({"spec": {"replicas": 2}}));
    lab.wait_gone("ConfigMap", "a-config");
    assert_eq!(lab.ready("Thing", "a").condition("Paused"), None);

    pause("true".into());
    lab.delete("Thing", "a");
    lab.wait_gone("Thing", "a");
}

#[test]
fn a_repair_names_the_fields_and_their_manager_and_no_value() {
    let entry = format!(
        "operatorBox: {{onReconcile: {{{DEPLOYMENT}, secrets: [{{data: {{token: planned}}}}]}}}}"
    );
    let (lab, _host) = Lab::running("repairs", &entry);
    lab.put("Thing", "a", json!({"image": "web:1"}));
    lab.ready("Thing", "a");
    let repaired = |expected: &str| {
        until(&format!("an Event says `{expected}`"), || {
            lab.list("Event")
                .iter()
                .any(|event| event["reason"] == "DriftRepaired" && event["message"] == expected)
        });
    };

    let container =
        lab.must("Deployment", "a")["spec"]["template"]["spec"]["containers"][0]["name"].take();
    let image = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "web:9"}]);
    lab.patch_as("image-updater", "Deployment", "a", image);
    let field = format!(
        "spec.template.spec.containers[name={}].image",
        container.text()
    );
    repaired(&format!(
        "Deployment/a was put back: image-updater changed {field}"
    ));

    let secret = lab.list("Secret").remove(0);
    lab.patch_as(
        "kubectl-edit",
        "Secret",
        secret.name(),
        json!({"stringData": {"token": "typed", "extra": "typed"}}),
    );
    repaired(&format!(
        "Secret/{} was put back: kubectl-edit changed data.extra, data.token",
        secret.name()
    ));
}

#[test]
fn an_entry_is_degraded_by_the_crs_that_fail_now() {
    let entry = r#"
        operatorBox:
          reconciler: {resync: 200ms, queue: {failureThreshold: 2}}
          onReconcile: {services: [{port: "{{ .spec.port }}"}]}"#;
    let (lab, host) = Lab::running("failing-now", entry);
    for name in ["a", "b"] {
        lab.put("Thing", name, json!({"port": 0}));
    }
    host.wait_for(
        "/katalog/thing/health",
        json!({"state": "degraded", "failingCount": 2}),
    );
    assert_has(
        &host.route("/metrics").1,
        r#"konsort_resources_failing{crd="thing"} 2"#,
    );

    lab.put("Thing", "b", json!({"port": 80}));
    host.wait_for("/health", json!({"healthy": false, "failingCount": 1}));
    lab.delete("Thing", "a");
    host.wait_for(
        "/katalog/thing/health",
        json!({"state": "healthy", "failingCount": 0, "lastError": ""}),
    );
}

#[test]
fn health_says_when_the_api_server_is_gone_and_recovers_by_itself() {
    let lab = Lab::on(Cluster::without_controllers(), "outage");
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {configMaps: [{}]}}");
    let host = lab.host("");
    lab.put("Thing", "a", json!({}));
    host.wait_for("/health", json!({"healthy": true}));

    lab.cluster.stop_server();
    until("health names the API server", || {
        host.json("/health")["degradedReason"]
            .text()
            .starts_with("cannot reach the API server at")
    });
    assert_includes(
        &host.json("/katalog"),
        json!({"healthy": false, "crds": [{"state": "degraded"}]}),
    );
    assert_has(&host.route("/metrics").1, "konsort_api_server_up 0");
    // A restart of the host would mend nothing.
    assert_eq!(host.route("/health").0, 200);

    lab.cluster.restart_server();
    host.wait_for("/health", json!({"healthy": true, "degradedReason": null}));
    lab.put("Thing", "b", json!({}));
    lab.ready("Thing", "b");
}

#[test]
fn argo_cds_health_check_follows_a_real_cr() {
    let (lab, _host) = web("lua", "");
    let patch: Value = serde_yaml::from_str(&lab.konsort("generate argocd").ok()).unwrap();
    let script = patch["data"]["resource.customizations.health.lua.test_Thing"].text();
    // As Argo CD runs it: in Lua 5.1, with the object in `obj`, and with no library but the basic functions.
    let health = |resource: Value| {
        let program = "import json, sys, lupa.lua51 as lua51
lua = lua51.LuaRuntime()
lua.globals().obj = lua.table_from(json.loads(sys.argv[2]), recursive=True)
lua.execute('string, table, math, os, io = nil')
print(lua.execute(sys.argv[1]).status, end='')";
        run(python("python").args(["-c", program, script, &resource.to_string()])).ok()
    };

    assert_eq!(
        health(lab.resource("Thing", "new", json!({}))),
        "Progressing"
    );
    assert_eq!(
        health(lab.condition("Thing", "a", "ChildrenReady", "False", "")),
        "Progressing"
    );
    lab.mark_ready("Deployment", "a");
    assert_eq!(
        health(lab.condition("Thing", "a", "ChildrenReady", "True", "")),
        "Healthy"
    );
    assert_eq!(
        health(lab.put("Thing", "a", json!({"image": ""}))),
        "Progressing"
    );
    assert_eq!(health(lab.failing("Thing", "a", "")), "Degraded");
    lab.patch(
        "Thing",
        "a",
        json!({"metadata": {"annotations": {"konsort.dev/paused": "true"}}}),
    );
    assert_eq!(
        health(lab.condition("Thing", "a", "Paused", "True", "")),
        "Suspended"
    );
}
