//! Start order, health, self-healing, pools and reloads.

use std::os::unix::fs::symlink;

use crate::harness::*;

const MAP: &str = "operatorBox: {onReconcile: {configMaps: [{name: '{{ toLower .kind }}-{{ .metadata.name }}'}]}}";

fn chain(lab: &Lab, extra: &str) {
    let (middle, top) = (
        format!("dependsOn: {{root: healthy}}\n{extra}"),
        format!("dependsOn: {{middle: {{condition: healthy}}}}\n{extra}"),
    );
    lab.katalog(&[("top", &top), ("middle", &middle), ("root", extra)]);
}

#[test]
fn a_host_started_before_its_crds_comes_up_in_order_and_stops_in_reverse() {
    let lab = Lab::new("chain");
    chain(&lab, MAP);
    let mut host = lab.host("");
    assert_includes(
        &host.wait_state("root", "pending"),
        json!({"missing": true, "reason": "waiting for its CRD to be installed"}),
    );
    assert_includes(
        &host.json("/katalog"),
        json!({"healthy": false, "statusCounts": {"pending": 3}}),
    );

    for kind in ["Top", "Middle", "Root"] {
        lab.define(kind, json!({}));
    }
    lab.put("Top", "a", json!({}));
    lab.put("Middle", "a", json!({}));
    host.wait_state("root", "started");
    host.wait_for(
        "/katalog/middle/health",
        json!({
            "reason": "waiting for root to be healthy",
            "status": 503,
            "dependencies": {"root": {"satisfied": false}},
        }),
    );
    assert_eq!(lab.writes().len(), 0);

    lab.put("Root", "a", json!({}));
    host.wait_for(
        "/katalog",
        json!({"healthy": true, "statusCounts": {"healthy": 3}}),
    );
    let made: Vec<_> = lab
        .writes()
        .into_iter()
        .filter(|write| write.resource == "configmaps")
        .map(|write| write.name)
        .collect();
    assert_eq!(made, ["root-a", "middle-a", "top-a"]);
    host.stop();
    assert_eq!(host.entries_that("started"), ["root", "middle", "top"]);
    assert_eq!(host.entries_that("stopped"), ["top", "middle", "root"]);
}

#[test]
fn deleting_the_root_crd_degrades_the_chain_and_recreating_it_restores_it() {
    let lab = Lab::new("healing");
    chain(
        &lab,
        &MAP.replace(
            "{onReconcile",
            "{finalizers: [healing.test/hold], onReconcile",
        ),
    );
    for kind in ["Root", "Middle", "Top"] {
        lab.define(kind, json!({})).put(kind, "a", json!({}));
    }
    lab.put("Top", "leaving", json!({}));
    let host = lab.host("");
    lab.all_ready("Top", 2);
    assert_eq!(
        lab.must("Root", "a")["metadata"]["finalizers"],
        json!(["healing.test/hold"])
    );

    lab.undefine("Root");
    host.wait_for(
        "/katalog",
        json!({"healthy": false, "statusCounts": {"degraded": 3}}),
    );
    assert_eq!(
        host.json("/katalog/top/health")["reason"],
        "the CRD of its dependency root has been deleted"
    );
    assert_eq!(
        (
            host.route("/katalog/top/health").0,
            host.route("/ready").0,
            host.route("/health").0
        ),
        (503, 200, 200)
    );
    lab.wait_gone("ConfigMap", "root-a");
    lab.put("Top", "waiting", json!({}));
    lab.delete("Top", "leaving");
    lab.wait_gone("Top", "leaving");
    assert!(lab.get("ConfigMap", "top-waiting").is_none());

    lab.define("Root", json!({})).put("Root", "b", json!({}));
    lab.ready("Root", "b");
    lab.ready("Top", "waiting");
    host.wait_for(
        "/katalog",
        json!({"healthy": true, "statusCounts": {"healthy": 3}}),
    );
}

#[test]
fn a_crd_may_come_back_with_another_scope_or_version() {
    let lab = Lab::new("rescoped");
    let thing = "operatorBox: {onReconcile: {configMaps: [{namespace: $NAME}]}}";
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .katalog(&[("thing", thing), ("other", "dependsOn: [thing]")]);
    let proxy = Proxy::new(&lab);
    let host = lab.start_behind(&proxy, "").ready();
    for (name, changes) in [
        ("a", json!({"scope": "Cluster"})),
        ("b", json!({"version": {"name": "v2"}})),
    ] {
        lab.undefine("Thing");
        host.wait_state("other", "degraded");
        lab.define("Thing", changes).put("Thing", name, json!({}));
        let thing = lab.ready("Thing", name);
        assert_eq!(
            lab.must("ConfigMap", &format!("{name}-config"))["metadata"]["ownerReferences"][0]["uid"],
            thing.uid()
        );
        host.wait_state("other", "started");
    }

    // It also holds when the host never sees the gap.
    proxy.flow(Flow::Held);
    lab.undefine("Thing");
    lab.define("Thing", json!({"scope": "Cluster"}))
        .put("Thing", "c", json!({}));
    proxy.flow(Flow::Expired);
    lab.ready("Thing", "c");
}

#[test]
fn failures_degrade_an_entry_and_show_on_its_dependants_without_stopping_them() {
    let lab = Lab::new("failing");
    let thing = "operatorBox: {reconciler: {resync: 100ms, queue: {failureThreshold: 3}}, onReconcile: {deployments: [{image: '{{ .spec.image }}'}]}}";
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .katalog(&[("thing", thing), ("other", "dependsOn: {thing: healthy}")]);
    let host = lab.host("");
    lab.put("Thing", "a", json!({"image": "app"}));
    host.wait_state("other", "started");
    lab.put("Thing", "a", json!({}));
    assert_has(
        host.wait_state("thing", "degraded")["lastError"].text(),
        "image is empty",
    );
    lab.put("Other", "a", json!({}));
    let dependant = host.wait_state("other", "healthy");
    assert_includes(
        &dependant,
        json!({"hasUnhealthyDependencies": true, "dependencies": {"thing": {"state": "degraded"}}}),
    );
    assert_eq!(lab.list("Event").len(), 1);
    lab.put("Thing", "a", json!({"image": "app"}));
    host.wait_state("thing", "healthy");
}

#[test]
fn the_autoscaler_grows_a_pool_under_backlog_and_shrinks_it_after_the_cooldown() {
    let lab = Lab::new("autoscale");
    let scaled = |metric: &str| {
        format!(
            "autoscale: {{interval: 200ms, cooldown: 2s, conditions: {{when: [{{field: {metric}, greaterThan: 5}}]}}, do: {{workers: 6, resync: 2h}}}}"
        )
    };
    let thing = format!(
        "operatorBox: {{reconciler: {{resync: 1h}}, {}, onReconcile: {{configMaps: [{{sleep: 400ms}}]}}}}",
        scaled("metrics.queueDepth")
    );
    let other = format!(
        "operatorBox: {{{}}}",
        scaled("cross.thing.metrics.queueDepth")
    );
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .katalog(&[("thing", &thing), ("other", &other)]);
    let host = lab.host("");
    assert_includes(
        &host.json("/katalog/thing"),
        json!({"workers": 1, "resync": "1h0m0s"}),
    );
    (0..60).for_each(|n| drop(lab.put("Thing", &format!("t{n}"), json!({}))));
    host.wait_for(
        "/katalog/thing",
        json!({"workers": 6, "workersActive": 6, "resync": "2h0m0s", "metrics": {"autoscaleActive": true}}),
    );
    host.wait_for("/katalog/other", json!({"workers": 6}));
    lab.all_ready("Thing", 60);
    host.wait_for(
        "/katalog/thing",
        json!({"workers": 1, "metrics": {"autoscaleActive": false}}),
    );
}

#[test]
fn two_targets_give_different_children_within_one_pool() {
    let (lab, host) = Lab::running(
        "targets",
        "operatorBox:
  reconciler: {workers: 3}
  onReconcile: {configMaps: [{name: '{{ .metadata.name }}-live'}]}
  status: {fields: [{path: inherited, value: yes}]}
serve:
  enabled: true
  target:
    live: {primary: true}
    trial:
      operatorBox: {reconciler: {workers: 1}, onReconcile: {serviceAccounts: [{name: '{{ .metadata.name }}-trial'}]}}
    both:
      apply: {overrides: {keepPreviousSurface: true}}",
    );
    let aim = |name: &str, key: &str, target: &str| {
        lab.patch(
            "Thing",
            name,
            json!({"metadata": {"annotations": {format!("orkestra.orkspace.io/{key}"): target}}}),
        )
    };
    for name in ["a", "b"] {
        lab.put("Thing", name, json!({}));
        lab.ready("Thing", name);
    }
    aim("b", "serve-target", "trial");
    assert_eq!(
        lab.wait("ServiceAccount", "b-trial", |_| true)
            .label("orkestra-serve-target"),
        Some("trial")
    );
    lab.wait_gone("ConfigMap", "b-live");
    lab.must("ConfigMap", "a-live");
    assert_includes(
        &host.json("/katalog/thing"),
        json!({"workers": 3, "resourceCount": 2, "targets": {"trial": {"workers": 1}}}),
    );

    aim("b", "serve-alias", "both");
    lab.wait("ConfigMap", "b-live", |_| true);
    host.wait_for(
        "/katalog/thing",
        json!({"queueDepth": 0, "workersActive": 0}),
    );
    lab.must("ServiceAccount", "b-trial");
}

#[test]
fn a_reload_restarts_only_what_changed_and_a_broken_edit_changes_nothing() {
    let lab = Lab::new("reload");
    let entry = |workers: u32, value: &str| {
        format!(
            "operatorBox: {{reconciler: {{workers: {workers}, resync: 1h}}, onReconcile: {{configMaps: [{{data: {{value: {value}}}}}]}}}}"
        )
    };
    // As the kubelet lays out a mounted ConfigMap.
    let mount = |version: u32, entries: &[(&str, &str)]| {
        lab.write(
            &format!("..{version}/katalog.yaml"),
            &lab.katalog_text(entries),
        );
        symlink(format!("..{version}"), lab.path("..data_tmp")).unwrap();
        std::fs::rename(lab.path("..data_tmp"), lab.path("..data")).unwrap();
    };
    symlink("..data/katalog.yaml", lab.path("katalog.yaml")).unwrap();
    mount(
        1,
        &[("thing", &entry(1, "one")), ("other", &entry(1, "same"))],
    );
    for (kind, name) in [("Thing", "a"), ("Other", "b"), ("Third", "c")] {
        lab.define(kind, json!({})).put(kind, name, json!({}));
    }
    let mut host = lab.host("");
    lab.ready("Thing", "a");
    lab.ready("Other", "b");
    host.wait_for(
        "/katalog/other",
        json!({"queueDepth": 0, "workersActive": 0}),
    );

    mount(
        2,
        &[
            ("thing", &entry(1, "two")),
            ("other", &entry(4, "same")),
            ("third", ""),
        ],
    );
    lab.wait_for("ConfigMap", "a-config", json!({"data": {"value": "two"}}));
    lab.ready("Third", "c");
    let settled = host.reconciles("other");
    assert_eq!(host.json("/katalog/other")["workers"], 4);

    mount(
        3,
        &[(
            "thing",
            &entry(1, "three").replace("configMaps", "configmapz"),
        )],
    );
    assert_has(
        host.refusal("unknown key `configmapz`")["reason"].text(),
        "katalog.yaml:8",
    );
    assert_has(&lab.event("RevisionRefused"), "configmapz");
    assert_has(
        &host.route("/metrics").1,
        r#"konsort_revisions_total{result="refused",step="load"} 1"#,
    );
    lab.put("Thing", "later", json!({}));
    lab.wait_for(
        "ConfigMap",
        "later-config",
        json!({"data": {"value": "two"}}),
    );

    mount(
        4,
        &[("thing", &entry(1, "four")), ("other", &entry(2, "same"))],
    );
    lab.wait_for("ConfigMap", "a-config", json!({"data": {"value": "four"}}));
    host.wait_for("/health", json!({"refused": null}));
    assert_eq!(host.reconciles("other"), settled);
    host.stop();
    assert_eq!(
        host.entries_that("started")
            .iter()
            .filter(|entry| *entry == "other")
            .count(),
        1
    );
    assert_eq!(
        lab.requests()
            .iter()
            .filter(|request| request.verb == "list" && request.resource == "others")
            .count(),
        1
    );
}

#[test]
fn a_cr_whose_children_are_rewritten_in_a_loop_is_slowed_and_says_so() {
    let (lab, _host) = Lab::running(
        "contested",
        "operatorBox: {onReconcile: {configMaps: [{data: {value: ours}}]}}",
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let contested = |thing: &Value| {
        thing
            .condition("Contested")
            .map(|found| found["status"] == "True")
    };
    until("the CR says that it is contested", || {
        lab.patch(
            "ConfigMap",
            "a-config",
            json!({"data": {"value": "theirs"}}),
        );
        contested(&lab.must("Thing", "a")) == Some(true)
    });
    lab.wait("Thing", "a", |thing| contested(thing) == Some(false));
    assert_eq!(lab.must("ConfigMap", "a-config")["data"]["value"], "ours");
}

#[test]
fn a_reconcile_that_hangs_times_out_and_says_so() {
    let (lab, _host) = Lab::running(
        "hanging",
        "operatorBox: {reconciler: {timeout: 3s}, onReconcile: {configMaps: [{sleep: 1h, when: [{field: spec.hang}]}]}}",
    );
    lab.put("Thing", "stuck", json!({"hang": true}));
    lab.put("Thing", "next", json!({}));
    lab.failing("Thing", "stuck", "ran past its timeout of 3s");
    lab.ready("Thing", "next");
}

#[test]
fn routes_metrics_and_logs_have_orkestras_names() {
    let (lab, host) = Lab::running(
        "routes",
        "operatorBox: {reconciler: {workers: 2}, onReconcile: {deployments: [{image: app}]}}",
    );
    lab.put("Thing", "a", json!({"private": "spec-marker"}));
    lab.ready("Thing", "a");
    let health = host.wait_for(
        "/katalog/thing/health",
        json!({"name": "thing", "state": "healthy", "status": 200, "isKonductor": true, "resourceCount": 1}),
    );
    for key in [
        "healthy",
        "started",
        "pending",
        "startedAt",
        "uptime",
        "queueDepth",
        "errorRate",
        "consecutiveFails",
        "totalReconciles",
        "lastError",
        "lastReconcile",
    ] {
        assert!(!health[key].is_null(), "{key}");
    }
    assert_includes(
        &host.json("/katalog"),
        json!({
            "name": "routes",
            "total": 1,
            "OrkReady": true,
            "crds": [{"gvk": "routes.test/v1, Kind=Thing", "workers": 2}],
        }),
    );
    assert_includes(
        &host.json("/katalog/thing/cr"),
        json!({"total": 1, "items": [{"name": "a", "ready": true, "childrenReady": false}]}),
    );
    assert_eq!(host.json("/katalog/thing/cr?search=zzz")["total"], 0);
    assert_includes(
        &host.json("/katalog/thing/cr/routes/a"),
        json!({"spec": null, "children": [{"kind": "Deployment", "name": "a-deployment", "ready": false}]}),
    );
    assert_eq!(
        [
            "/katalog/nope",
            "/katalog/nope/health",
            "/katalog/thing/cr/routes/nope"
        ]
        .map(|path| host.route(path).0),
        [404; 3]
    );

    let metrics = host.route("/metrics").1;
    for series in [
        r#"controller_reconcile_total{crd="thing",result="error"} 0"#,
        r#"controller_reconcile_duration_seconds_count{crd="thing"}"#,
        r#"controller_queue_depth{crd="thing"}"#,
        r#"controller_resource_count{crd="thing"} 1"#,
        r#"controller_workers_active{crd="thing"} 2"#,
        r#"controller_workers_processing{crd="thing"}"#,
        r#"controller_workers_idle{crd="thing"}"#,
        r#"controller_crd_activation_total{crd="thing",result="success"} 1"#,
        r#"controller_crd_activation_latency_seconds_count{crd="thing"} 1"#,
        r#"konsort_entry_state{crd="thing",state="healthy"} 1"#,
    ] {
        assert_has(&metrics, series);
    }
    let created = host
        .lines()
        .into_iter()
        .find(|line| line["message"] == "created")
        .unwrap();
    assert_includes(
        &created,
        json!({"span": {"entry": "thing", "cr": "routes/a"}}),
    );
}

#[test]
fn with_a_namespace_it_needs_no_cluster_wide_right() {
    let lab = Lab::new("confined");
    lab.thing("operatorBox: {reconciler: {resync: 200ms}, onReconcile: {namespaces: [{name: $NAME}], deployments: [{image: app}]}, status: {fields: [{path: lost, value: x}]}}");
    lab.restrict(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    let host = lab.host("--namespace confined --leader-elect");
    host.wait_for("/katalog/thing/health", json!({"missing": true}));
    lab.define("Thing", json!({})).put("Thing", "a", json!({}));
    let mut outsider = lab.resource("Thing", "outsider", json!({}));
    outsider["metadata"]["namespace"] = "default".into();
    lab.apply(outsider);
    lab.ready("Thing", "a");
    assert_eq!(host.json("/katalog/thing")["resourceCount"], 1);
    assert_eq!(
        lab.requests()
            .iter()
            .filter(|request| request.code == 403)
            .map(|request| &request.resource)
            .collect::<Vec<_>>(),
        [] as [&String; 0]
    );
    lab.undefine("Thing");
    host.wait_state("thing", "degraded");
}
