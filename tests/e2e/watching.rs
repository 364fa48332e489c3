//! Watches that fail, and load.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::harness::*;

const MAP: &str = "operatorBox: {reconciler: {resync: 1h}, onReconcile: {configMaps: [{data: {value: '{{ .spec.value }}'}}]}}";

fn behind_proxy(name: &str) -> (Lab, Proxy) {
    let lab = Lab::new(name);
    lab.define("Thing", json!({})).thing(MAP);
    let proxy = Proxy::new(&lab);
    (lab, proxy)
}

#[test]
fn a_failed_first_list_is_retried_and_nothing_starts_before_it() {
    let (lab, proxy) = behind_proxy("deaf");
    lab.define("Other", json!({}))
        .katalog(&[("thing", MAP), ("other", "dependsOn: [thing]")]);
    let refused = Arc::new(Mutex::new(0));
    let count = refused.clone();
    proxy.rule(move |_, path| match path.contains("/v1/things") {
        true => {
            *count.lock() += 1;
            Fault::Status(500)
        }
        false => Fault::None,
    });
    lab.put("Thing", "a", json!({}));
    let host = lab.start_behind(&proxy, "");
    until("the list has been retried", || *refused.lock() >= 3);
    assert_eq!(host.route("/ready").0, 503);
    assert_includes(
        &host.json("/katalog/thing/health"),
        json!({"state": "pending"}),
    );
    assert_includes(
        &host.json("/katalog/other/health"),
        json!({"state": "pending", "reason": "waiting for thing to be started"}),
    );
    assert!(
        host.json("/health")["watches"]
            .items()
            .iter()
            .any(|watch| watch["error"].text().contains("an injected fault"))
    );
    proxy.heal();
    lab.ready("Thing", "a");
    host.ready().wait_state("other", "started");
}

#[test]
fn crds_are_polled_for_only_while_they_may_not_be_watched() {
    let (lab, proxy) = behind_proxy("polled");
    proxy.rule(|_, path| {
        if path.contains("customresourcedefinitions") {
            Fault::Status(403)
        } else {
            Fault::None
        }
    });
    let host = lab.start_behind(&proxy, "");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    proxy.heal();
    // A CRD that cannot finish going is still served, so only its watch shows what is happening.
    lab.patch(
        "Thing",
        "a",
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    lab.delete("CustomResourceDefinition", "things.polled.test");
    host.wait_state("thing", "degraded");
    lab.patch("Thing", "a", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn an_expired_watch_lists_again() {
    let (lab, proxy) = behind_proxy("expired");
    let _host = lab.start_behind(&proxy, "").ready();
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    proxy.flow(Flow::Held);
    lab.delete("ConfigMap", "a-config");
    lab.put("Thing", "b", json!({}));
    proxy.flow(Flow::Expired);
    lab.ready("Thing", "b");
    lab.wait("ConfigMap", "a-config", |_| true);
    assert!(
        lab.requests()
            .iter()
            .filter(|request| request.verb == "list" && request.resource == "things")
            .count()
            >= 2
    );
}

#[test]
fn a_silent_watch_is_replaced_and_health_shows_its_age() {
    let (lab, proxy) = behind_proxy("silent");
    let host = lab.start_behind(&proxy, "--watch-timeout 2s").ready();
    lab.put("Thing", "a", json!({"value": 1}));
    lab.ready("Thing", "a");
    let age = || {
        host.json("/health")["watches"]
            .items()
            .iter()
            .find(|watch| watch["kind"] == "Thing")
            .unwrap()["ageSeconds"]
            .as_f64()
            .unwrap()
    };
    until("the watch is older than its timeout", || {
        proxy.flow(Flow::Silenced);
        age() > 4.0
    });
    lab.put("Thing", "a", json!({"value": 2}));
    lab.wait_for("ConfigMap", "a-config", json!({"data": {"value": "2"}}));
    until("the watch is young again", || age() < 3.0);
}

#[test]
fn one_odd_cr_fails_alone() {
    let (lab, _host) = Lab::running(
        "odd",
        "operatorBox: {onReconcile: {deployments: [{image: app, replicas: '{{ .spec.replicas }}'}]}}",
    );
    lab.put("Thing", "wrong-type", json!({"replicas": {"many": true}}));
    lab.put("Thing", "not-a-map", json!("text"));
    let deep = (0..200).fold("1".to_owned(), |inner, _| format!("[{inner}]"));
    lab.write(
        "deep.json",
        &lab.resource("Thing", "too-deep", json!({"replicas": 3, "deep": "DEEP"}))
            .to_string()
            .replace("\"DEEP\"", &deep),
    );
    run(lab
        .cluster
        .kubectl()
        .args(["create", "-f"])
        .arg(lab.path("deep.json")))
    .ok();
    (0..10).for_each(|n| drop(lab.put("Thing", &format!("good-{n}"), json!({"replicas": n}))));
    (0..10).for_each(|n| drop(lab.ready("Thing", &format!("good-{n}"))));
    lab.failing("Thing", "wrong-type", "replicas: expected an integer");
    lab.failing(
        "Thing",
        "not-a-map",
        "cannot read the field `replicas` of a string",
    );
    assert_has(
        &run(lab.cluster.kubectl().args([
            "-n",
            "odd",
            "get",
            "things.odd.test/too-deep",
            "-o",
            "jsonpath={.status}",
        ]))
        .ok(),
        "nested too deeply",
    );
    assert!(lab.get("Deployment", "too-deep-deployment").is_none());
}

#[test]
fn a_cr_of_the_same_name_starts_a_new_life() {
    let (lab, _host) = Lab::running(
        "rebirth",
        &MAP.replace(
            "onReconcile:",
            "onCreate: {serviceAccounts: [{}]}, onReconcile:",
        ),
    );
    lab.put("Thing", "a", json!({"value": 1}));
    let first = lab.ready("Thing", "a");
    lab.delete("ConfigMap", "a-config");
    lab.wait("ConfigMap", "a-config", |_| true);
    lab.delete("ServiceAccount", "a-sa");

    lab.delete("Thing", "a");
    // As a restore from a backup would, this brings the old CR's annotations along.
    let mut again = lab.resource("Thing", "a", json!({"value": 2}));
    again["metadata"]["annotations"] = first["metadata"]["annotations"].clone();
    let owned = json!({"metadata": {"ownerReferences": [{"uid": lab.apply(again).uid()}]}});
    lab.wait_for("ServiceAccount", "a-sa", owned.clone());
    assert_eq!(
        lab.wait_for("ConfigMap", "a-config", owned)["data"]["value"],
        "2"
    );
}

#[test]
fn an_unrelated_api_that_is_down_is_never_asked() {
    let (lab, proxy) = behind_proxy("discovery");
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    proxy.rule(move |_, path| {
        let is_needed = [
            "/api",
            "/apis/discovery.test",
            "/apis/apiextensions.k8s.io",
            "/apis/authorization.k8s.io",
        ]
        .map(|root| path == root || path.starts_with(&format!("{root}/")));
        if is_needed.contains(&true) {
            return Fault::None;
        }
        log.lock().push(path.to_owned());
        Fault::Status(503)
    });
    let _host = lab.start_behind(&proxy, "").ready();
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    assert_eq!(*asked.lock(), [] as [String; 0]);
}

#[test]
fn unrelated_secrets_cost_no_memory() {
    // A cluster of its own, so that no other test's host has to list these.
    let lab = Lab::on(Cluster::start(), "crowd");
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {secrets: [{fromSecret: source}]}}");
    lab.apply(json!({"kind": "Secret", "metadata": {"name": "source"}, "data": {"a": "YQ=="}}));
    let peak = |name: &str| {
        let host = lab.host("");
        lab.put("Thing", name, json!({}));
        lab.ready("Thing", name);
        host.memory("VmHWM")
    };
    let before = peak("before");
    let bulk = json!({"filler": "A".repeat(32 << 10)});
    (0..3000).for_each(|n| {
        drop(lab.cluster.send(
            "POST",
            "/api/v1/namespaces/crowd/secrets",
            Some((
                "application/json",
                &json!({"metadata": {"name": format!("other-{n}")}, "data": bulk}),
            )),
        ))
    });
    lab.must("Secret", "other-2999");
    let after = peak("after");
    assert!(
        after < before + (10 << 10),
        "94 MiB of Secrets took the peak from {before} KiB to {after} KiB"
    );
}

#[test]
fn under_throttling_an_edit_goes_first_and_retry_after_is_obeyed() {
    let (lab, proxy) = behind_proxy("throttled");
    lab.define("Other", json!({}))
        .katalog(&[("thing", MAP), ("other", MAP)]);
    let mut host = lab.host("");
    (0..300).for_each(|n| drop(lab.put("Thing", &format!("t{n:03}"), json!({"value": 1}))));
    lab.all_ready("Thing", 300);
    host.stop();

    // After this edit each resync has a write to make, and writes are let through ten a second.
    lab.katalog(&[
        ("thing", &MAP.replace("{value:", "{extra: x, value:")),
        ("other", MAP),
    ]);
    let (mut admitted, mut refused) = (
        Vec::<Instant>::new(),
        std::collections::HashMap::<String, Instant>::new(),
    );
    let waits = Arc::new(Mutex::new(Vec::new()));
    let log = waits.clone();
    proxy.rule(move |method, path| {
        if method != "PATCH" || !path.contains("/configmaps/t") {
            return Fault::None;
        }
        log.lock()
            .extend(refused.remove(path).map(|at| at.elapsed()));
        admitted.retain(|at| at.elapsed() < Duration::from_secs(1));
        if admitted.len() < 10 {
            admitted.push(Instant::now());
            return Fault::None;
        }
        refused.insert(path.into(), Instant::now());
        Fault::Status(429)
    });
    let host = lab
        .start_behind(&proxy, "--leader-elect --lease-duration 6s")
        .ready();
    until("the resync is being throttled", || !waits.lock().is_empty());
    lab.put("Thing", "t299", json!({"value": 2}));
    lab.put("Other", "free", json!({}));
    lab.wait_for("ConfigMap", "t299-config", json!({"data": {"value": "2"}}));
    lab.ready("Other", "free");
    assert!(host.json("/katalog/thing")["queueDepth"].as_u64().unwrap() > 100);
    assert!(
        waits
            .lock()
            .iter()
            .all(|&wait| wait >= Duration::from_secs(1))
    );
    let renewed = || lab.must("Lease", "konsort-throttled")["spec"]["renewTime"].clone();
    let last = renewed();
    until("the lease is renewed", || renewed() != last);
}

#[test]
fn nothing_more_is_made_for_a_cr_that_the_server_says_has_gone_while_its_watch_is_silent() {
    let lab = Lab::new("doubted");
    let entry = r#"
        operatorBox:
          reconciler: {resync: 200ms}
          onReconcile: {configMaps: [{data: {at: "{{ .health.totalReconciles }}"}}]}
          status: {fields: [{path: at, value: "{{ .health.totalReconciles }}"}]}"#;
    lab.define("Thing", json!({})).thing(entry);
    let proxy = Proxy::new(&lab);
    let _host = lab.start_behind(&proxy, "").ready();
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");

    proxy.flow(Flow::Held);
    lab.delete("Thing", "a");
    let since_refusal = || {
        let requests = lab.requests().into_iter();
        let is_refusal =
            |request: &Request| request.resource == "things/status" && request.code == 404;
        Vec::from_iter(requests.skip_while(|request| !is_refusal(request)).skip(1))
    };
    until("it has tried again", || since_refusal().len() >= 4);
    assert!(!since_refusal().iter().any(Request::is_write));
}
