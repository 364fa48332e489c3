//! What ties CRs together means the same when different replicas have them.

use super::*;

#[test]
fn cross_unique_and_depends_on_reach_across_replicas() {
    let lab = Lab::new("shards-ties");
    lab.define("Base", json!({})).define("Thing", json!({}));
    let thing = r#"
        dependsOn: {base: healthy}
        validation: {rules: [{field: spec.host, operator: unique, message: that host is taken}]}
        operatorBox:
          cross: [{crd: base, selector: {name: "{{ .spec.base }}"}}]
          onReconcile: {configMaps: [{name: "{{ .metadata.name }}", data: {size: "{{ .cross.base.spec.size }}"}}]}"#;
    lab.katalog(&[("base", "operatorBox: {}"), ("thing", thing)]);
    let hosts = lab.replicas();
    let base = lab.names_on(&hosts[0], "Base").next().unwrap();
    let [older, newer] = [1, 2].map(|at| lab.names_on(&hosts[at], "Thing").next().unwrap());

    lab.put("Thing", &older, json!({"host": "a", "base": base}));
    let waiting = json!({"reason": "waiting for base to be healthy", "resourceCount": 1});
    hosts[1].wait_for("/katalog/thing/health", waiting);
    for size in ["small", "large"] {
        lab.put("Base", &base, json!({"size": size}));
        lab.wait_for("ConfigMap", &older, json!({"data": {"size": size}}));
    }

    lab.put("Thing", &newer, json!({"host": "a", "base": base}));
    lab.failing("Thing", &newer, "that host is taken");
    lab.delete("Thing", &older);
    lab.ready("Thing", &newer);
}

#[test]
fn what_one_replica_has_recorded_is_cleaned_up_by_another() {
    let lab = Lab::new("shards-records");
    let entry = r#"operatorBox: {onReconcile: {custom: [{apiVersion: v1, kind: "{{ .spec.kind }}", metadata: {name: "{{ .metadata.name }}-shards", namespace: default}}]}}"#;
    lab.define("Thing", json!({})).thing(entry);
    let mut hosts = lab.replicas();
    let name = lab.names_on(&hosts[2], "Thing").next().unwrap();
    lab.put("Thing", &name, json!({"kind": "ServiceAccount"}));
    lab.ready("Thing", &name);
    lab.wait("ConfigMap", "konsort-shards-records-state", |record| {
        let state: Value = record["data"]["state.json"].text().parse().unwrap();
        state["looseKinds"].to_string().contains("ServiceAccount")
            && state["owners"].get("things.shards-records.test").is_some()
            && !record["metadata"]["annotations"]
                .to_string()
                .contains("note-")
    });

    hosts.remove(2).kill();
    lab.delete("Thing", &name);
    lab.wait_gone("Thing", &name);
    assert_eq!(
        lab.get("ServiceAccount", &format!("default/{name}-shards")),
        None
    );
}

#[test]
fn a_namespace_stays_while_another_replicas_cr_has_a_child_in_it() {
    let lab = Lab::new("shards-tenants");
    let entry = r#"
        operatorBox:
          onReconcile:
            namespaces: [{name: shards-common, when: [{field: spec.makes}]}]
            configMaps: [{name: "{{ .metadata.name }}", namespace: shards-common}]"#;
    lab.define("Thing", json!({})).thing(entry);
    let hosts = lab.replicas();
    let [maker, guest] = [1, 2].map(|at| lab.names_on(&hosts[at], "Thing").next().unwrap());
    for (name, spec) in [(&maker, json!({"makes": true})), (&guest, json!({}))] {
        lab.put("Thing", name, spec);
        lab.ready("Thing", name);
    }

    lab.delete("Thing", &maker);
    lab.wait_gone("Thing", &maker);
    assert!(!lab.must("Namespace", "shards-common").is_terminating());
}

#[test]
fn a_dropped_kind_is_pruned_on_every_replica_and_only_then_forgotten() {
    let lab = Lab::with_things("shards-dropped");
    let hosts = lab.replicas();
    lab.all_ready("Thing", THINGS);
    let paused = lab.names_on(&hosts[1], "Thing").next().unwrap();
    let pause = |value: Value| {
        let annotations = json!({"metadata": {"annotations": {"konsort.dev/paused": value}}});
        lab.patch("Thing", &paused, annotations);
    };
    let is_remembered = || {
        let record = lab.must("ConfigMap", "konsort-shards-dropped-state");
        record["data"]["state.json"]
            .text()
            .contains("unprunedKinds")
    };
    pause(json!("true"));
    lab.condition("Thing", &paused, "Paused", "True", "");

    lab.edit("katalog.yaml", "deployments: [", "deployments: [] # [");
    until("one is left", || lab.list("Deployment").len() == 1);
    let lists = || {
        let all = lab.requests().into_iter();
        all.filter(|request| request.verb == "list" && request.resource == "deployments")
            .count()
    };
    let before = lists();
    until("the leader has looked twice", || {
        lists() > before + 6 || !is_remembered()
    });
    assert!(is_remembered());

    pause(Value::Null);
    until("the kind is forgotten", || !is_remembered());
    assert!(lab.list("Deployment").is_empty());
}

#[test]
fn every_replica_gives_the_totals_and_says_who_holds_what() {
    let lab = Lab::new("shards-totals");
    let entry = r#"
        operatorBox:
          reconciler: {workers: 2}
          preReconcile: {when: [{field: spec.gated, notExists: true}]}
          onReconcile: {configMaps: [{name: "{{ .metadata.name }}{{ .spec.suffix }}"}]}"#;
    lab.define("Thing", json!({})).thing(entry);
    let hosts = lab.replicas();
    let names = Vec::from_iter(lab.names_on(&hosts[1], "Thing").take(3));
    lab.put("Thing", &names[0], json!({"suffix": ""}));
    lab.put("Thing", &names[1], json!({"suffix": "", "gated": true}));
    lab.put("Thing", &names[2], json!({"suffix": "_NOT_A_NAME"}));

    for host in &hosts {
        let counts = json!({"working": 1, "paused": 1, "failing": 1, "progressing": 0});
        host.wait_for("/resources", json!({"counts": {"thing": counts}}));
        let totals = json!({"resourceCount": 3, "failingCount": 1, "workers": 6});
        host.wait_for("/katalog/thing", totals);

        let route = format!("/katalog/thing/cr/{}/{}", lab.name, names[0]);
        let shown = host.wait_for(
            &route,
            json!({"children": [{"name": names[0], "ready": true}]}),
        );
        assert_has(
            shown["shard"]["holder"].text(),
            &format!("_{}_", hosts[1].id()),
        );
    }
    // A query adds the replicas' metrics up.
    let metrics = |at: usize| hosts[at].route("/metrics").1;
    assert_has(&metrics(0), "controller_resource_count{crd=\"thing\"} 0");
    assert_has(&metrics(1), "controller_resource_count{crd=\"thing\"} 3");
    assert_has(&metrics(1), "konsort_shards_held 2");
}

#[test]
fn a_failure_that_is_found_during_a_handover_is_not_shown_once_the_new_holder_has_mended_it() {
    let lab = Lab::new("shards-late");
    // Each CR spends nearly all of its time in a reconcile that has yet to fail.
    let entry = r#"
        operatorBox:
          reconciler: {workers: 24, resync: 100ms, queue: {retryBackoff: {max: 100ms}}}
          onReconcile: {configMaps: [{name: "{{ .metadata.name }}{{ .spec.suffix }}", sleep: 2s}]}"#;
    lab.define("Thing", json!({})).thing(entry);
    lab.put_all(json!({"suffix": "_NOT_A_NAME"}));
    let first = lab.replica("a", 2);
    first.wait_for("/katalog/thing", json!({"failingCount": THINGS}));
    let second = lab.replica("b", 2);
    wait_until_shared([&first, &second], 2);

    lab.put_all(json!({"suffix": ""}));
    lab.all_ready("Thing", THINGS);
    let counts = json!({"working": THINGS, "failing": 0});
    first.wait_for("/resources", json!({"counts": {"thing": counts}}));
}

#[test]
fn a_count_of_shards_that_is_out_of_range_is_refused() {
    let folder = Folder::new("shards-range");
    for count in ["0", "65", "300", "many"] {
        folder
            .konsort(&format!("run --shards {count}"))
            .fails_with("the number of shards must be from 1 to 64");
    }
}
