//! What is written, and when.

use crate::harness::*;

/// The benchmark's operator, with its own API group and this resync period.
pub fn sites(lab: &Lab, resync: &str) {
    for file in ["crd.yaml", "katalog.yaml"] {
        let text = std::fs::read_to_string(project("tests/bench").join(file)).unwrap();
        lab.write(
            file,
            &text
                .replace("bench.example.com", "$NAME.test")
                .replace("name: bench", "name: $NAME")
                .replace("30s", resync),
        );
    }
    lab.install(&lab.path("crd.yaml"));
}

#[test]
fn a_hundred_sites_take_four_writes_each_and_none_at_resync_or_restart() {
    let lab = Lab::new("hundred");
    sites(&lab, "2s");
    (0..100)
        .for_each(|n| drop(lab.put("Site", &format!("site-{n}"), json!({"image": "nginx:1.27"}))));
    let mut host = lab.host("");
    lab.all_ready("Site", 100);
    lab.assert_quiet(&host);
    for resource in ["configmaps", "deployments", "services", "sites/status"] {
        assert_eq!(
            lab.writes()
                .iter()
                .filter(|write| write.resource == resource)
                .count(),
            100,
            "{resource}"
        );
    }
    assert_eq!(lab.writes().len(), 400);
    assert_includes(
        &lab.must("Site", "site-7"),
        json!({"status": {"url": "http://site-7.hundred.svc", "observedGeneration": 1}}),
    );
    assert_eq!(
        lab.must("ConfigMap", "site-7")["data"],
        json!({"greeting": "hello"})
    );
    assert!(selects(
        &lab.must("Service", "site-7"),
        &lab.must("Deployment", "site-7")
    ));
    assert!(!selects(
        &lab.must("Service", "site-7"),
        &lab.must("Deployment", "site-8")
    ));

    host.stop();
    let record_writes = || {
        lab.requests()
            .iter()
            .filter(|request| request.is_record() && request.verb == "patch")
            .count()
    };
    let before = record_writes();
    lab.host("").resyncs(2);
    assert_eq!((lab.writes().len(), record_writes()), (400, before));
}

#[test]
fn a_site_is_planned_once_from_yaml_and_from_wasm() {
    // The two give Deployments other selectors, so neither could take over the other's Sites.
    for (name, katalog) in [
        ("planned-once", "katalog.yaml"),
        ("planned-once-wasm", "katalog-wasm.yaml"),
    ] {
        let lab = Lab::new(name);
        sites(&lab, "1h");
        lab.write_bytes("site.wasm", &plugin("tests/plugins/site"));
        let text = std::fs::read_to_string(project("tests/bench").join(katalog)).unwrap();
        lab.write(
            "katalog.yaml",
            &text
                .replace("name: bench", "name: $NAME")
                .replace("30s", "1h"),
        );
        let host = lab.host("").ready();

        for n in 0..20 {
            lab.put("Site", &format!("site-{n}"), json!({"image": "nginx"}));
        }
        lab.all_ready("Site", 20);
        host.wait_for(
            "/katalog/site",
            json!({"queueDepth": 0, "workersActive": 0}),
        );

        assert_eq!(host.json("/health")["refused"], Value::Null);
        assert_eq!(host.reconciles("site"), 20, "{katalog}");
    }
}

#[test]
fn a_plan_that_reads_status_or_children_is_made_again_after_its_writes() {
    let lab = Lab::new("planned-again");
    let entry = |fields: &str| {
        format!(
            "operatorBox: {{reconciler: {{resync: 1h}}, onReconcile: {{configMaps: [{{name: '{{{{ .kind | toLower }}}}'}}]}}, status: {{fields: [{fields}]}}}}"
        )
    };
    lab.define("Step", json!({}))
        .define("Look", json!({}))
        .katalog(&[
            (
                "step",
                &entry("{path: first, value: done}, {path: second, value: '{{ .status.first }}'}"),
            ),
            (
                "look",
                &entry("{path: uid, value: '{{ .children.configmap.metadata.uid }}'}"),
            ),
        ]);
    let _host = lab.host("");
    lab.put("Step", "a", json!({}));
    lab.put("Look", "a", json!({}));
    lab.wait_for("Step", "a", json!({"status": {"second": "done"}}));
    let uid = lab.wait("ConfigMap", "look", |_| true)["metadata"]["uid"].take();
    lab.wait_for("Look", "a", json!({"status": {"uid": uid}}));
}

#[test]
fn an_immutable_field_is_named_and_nothing_is_deleted() {
    let (lab, host) = Lab::running(
        "immutable",
        "operatorBox:
           reconciler: {resync: 1h}
           onReconcile:
             services: [{name: web, port: '{{ .spec.port }}'}]
             deployments:
               - name: web
                 image: app
                 labels: {tier: '{{ .spec.tier }}'}
                 patch: {spec: {selector: {matchLabels: {tier: '{{ .spec.tier }}'}}}}",
    );
    lab.put("Thing", "a", json!({"port": 80, "tier": "blue"}));
    lab.ready("Thing", "a");
    let (service, deployment) = (lab.must("Service", "web"), lab.must("Deployment", "web"));
    lab.put("Thing", "a", json!({"port": 81, "tier": "blue"}));
    lab.wait_for(
        "Service",
        "web",
        json!({"spec": {"clusterIP": service["spec"]["clusterIP"], "ports": [{"port": 81}]}}),
    );

    lab.put("Thing", "a", json!({"port": 81, "tier": "green"}));
    lab.failing("Thing", "a", "spec.selector");
    assert_has(&lab.event("ReconcileError"), "immutable");
    host.wait_for(
        "/katalog/thing",
        json!({"queueDepth": 0, "workersActive": 0}),
    );
    assert_eq!(lab.must("Deployment", "web"), deployment);
    assert!(lab.writes().iter().all(|write| write.verb != "delete"));
    // The watch may report the Service's last write before its answer comes, which is one more try.
    assert!(
        lab.writes()
            .iter()
            .filter(|write| write.code == 422)
            .count()
            <= 2
    );
}

#[test]
fn what_is_no_longer_planned_is_pruned_after_a_restart() {
    let ingress = "ingresses: [{serviceName: web, servicePort: 80, when: [{field: spec.public, equals: true}]}]";
    let (lab, mut host) = Lab::running(
        "pruning",
        &format!("operatorBox: {{onReconcile: {{{ingress}, serviceAccounts: [{{name: robot}}]}}}}"),
    );
    lab.put("Thing", "a", json!({"public": true}));
    lab.ready("Thing", "a");
    lab.must("Ingress", "a-ingress");
    host.stop();
    lab.put("Thing", "a", json!({"public": false}));
    let mut host = lab.host("");
    lab.wait_gone("Ingress", "a-ingress");
    lab.must("ServiceAccount", "robot");
    host.stop();
    lab.thing(&format!("operatorBox: {{onReconcile: {{{ingress}}}}}"));
    let _host = lab.host("");
    lab.wait_gone("ServiceAccount", "robot");
}

#[test]
fn a_failed_plan_prunes_nothing() {
    let (lab, _host) = Lab::running(
        "failed-plan",
        "operatorBox: {onReconcile: {deployments: [{image: '{{ .spec.image }}'}], configMaps: [{name: '{{ .spec.map }}'}]}}",
    );
    lab.put("Thing", "a", json!({"image": "app", "map": "old"}));
    lab.ready("Thing", "a");
    lab.put("Thing", "a", json!({"map": "new"}));
    lab.failing("Thing", "a", "onReconcile.deployments[0]: image is empty");
    lab.must("Deployment", "a-deployment");
    lab.must("ConfigMap", "old");
    assert!(lab.get("ConfigMap", "new").is_none());
}

#[test]
fn long_names_get_distinct_labels_or_a_clear_error() {
    let (lab, _host) = Lab::running(
        "long-names",
        "operatorBox: {onReconcile: {deployments: [{image: app}], services: [{port: 80, when: [{field: spec.served, exists: true}]}]}}",
    );
    let [a, b] = ["a", "b"].map(|end| format!("{}{end}", "x".repeat(69)));
    let owners = [&a, &b].map(|name| {
        lab.put("Thing", name, json!({}));
        lab.ready("Thing", name);
        lab.must("Deployment", &format!("{name}-deployment"))
    });
    assert_ne!(
        owners[0].label("orkestra-owner"),
        owners[1].label("orkestra-owner")
    );
    assert!(!selects(&owners[0], &owners[1]));
    lab.put("Thing", &a, json!({"served": true}));
    lab.failing(
        "Thing",
        &a,
        "its name has 74 characters, and a Service can have 63",
    );
}

#[test]
fn values_arrive_as_they_were_written() {
    let lab = Lab::new("values");
    lab.define("Thing", json!({})).define("Copy", json!({})).thing(
        "operatorBox:
           onReconcile:
             configMaps: [{name: 'text-{{ .item }}', forEach: {field: spec}, data: {value: '{{ .value }}'}}]
             custom:
               - {apiVersion: $NAME.test/v1, kind: Copy, metadata: {name: 'typed-{{ .item }}'}, forEach: {field: spec}, spec: {value: '{{ .value }}'}}",
    );
    let _host = lab.host("");
    let spec = json!({
        "million": 1_000_000, "big": 9_007_199_254_740_993_u64, "zeros": "007", "exponent": "1e3", "no": "no", "digits": "42",
        "key": "a\nextra: true", "document": "---\nkind: Pod", "template": "{{ 1 }}", "spaces": "  padded\n",
    });
    lab.put("Thing", "a", spec.clone());
    lab.ready("Thing", "a");
    for (key, value) in spec.as_object().unwrap() {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        assert_eq!(
            lab.must("ConfigMap", &format!("text-{key}"))["data"],
            json!({"value": text})
        );
        assert_eq!(
            lab.must("Copy", &format!("typed-{key}"))["spec"],
            json!({"value": value})
        );
    }
}

#[test]
fn a_mutated_value_takes_its_type_from_the_crd_and_a_denial_is_no_failure_of_the_entry() {
    let lab = Lab::new("admission");
    let spec = json!({
        "type": "object",
        "properties": {"replicas": {"type": "integer"}, "port": {"type": "string"}, "image": {"type": "string"}},
    });
    lab.define("Thing", json!({"version": {"schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}})).thing(
        "
         labels: {team: 'team-{{ .metadata.name }}'}
         mutation: {rules: [{field: spec.replicas, default: '1'}, {field: spec.port, default: 8080}]}
         validation: {rules: [{field: spec.image, prefix: shop/, message: only our own images}]}
         operatorBox: {reconciler: {resync: 200ms, queue: {failureThreshold: 1}}, onReconcile: {configMaps: [{}]}}",
    );
    let host = lab.host("");
    lab.put("Thing", "bad", json!({"image": "evil/app"}));
    assert_eq!(
        lab.failing("Thing", "bad", "only our own images")
            .condition("ValidationFailed")
            .unwrap()["status"],
        "True"
    );
    host.resyncs(2);
    assert_eq!(host.json("/katalog/thing/health")["state"], "started");
    assert!(lab.get("ConfigMap", "bad-config").is_none());

    lab.put("Thing", "good", json!({"image": "shop/app"}));
    assert_includes(
        &lab.ready("Thing", "good"),
        json!({"metadata": {"labels": {"team": "team-good"}}, "spec": {"replicas": 1, "port": "8080"}}),
    );
    lab.assert_quiet(&host);
}

#[test]
fn every_block_is_accepted_by_the_api_server_and_then_rests() {
    let lab = Lab::new("blocks");
    lab.define("Thing", json!({}))
        .define("Copy", json!({}))
        .thing(include_str!("files/every-block.yaml"));
    let mut host = lab.host("");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.assert_quiet(&host);
    assert_eq!(lab.must("Copy", "copy")["status"], json!({"seeded": true}));
    let writes = lab.writes();
    assert!(writes.iter().all(|write| write.code < 300), "{writes:#?}");
    host.stop();
    lab.host("").resyncs(3);
    assert_eq!(
        lab.writes()[writes.len()..]
            .iter()
            .map(|write| &write.resource)
            .collect::<Vec<_>>(),
        [] as [&String; 0]
    );
}

#[test]
fn a_workloads_autoscale_steps_within_its_bounds() {
    let (lab, _host) = Lab::running(
        "scaler",
        "operatorBox:
           reconciler: {resync: 1h}
           onReconcile:
             deployments:
               - name: web
                 image: app
                 autoscale:
                   min: 1
                   max: 4
                   cooldown: 1s
                   scaleUp: {conditions: {when: [{field: spec.load, greaterThan: 80}]}, increment: 2}
                   scaleDown: {conditions: {when: [{field: spec.load, lessThan: 20}]}, target: 0}",
    );
    for (load, replicas) in [(50, 1), (90, 4), (50, 4), (10, 1)] {
        lab.put("Thing", "a", json!({"load": load}));
        lab.ready("Thing", "a");
        lab.wait_for("Deployment", "web", json!({"spec": {"replicas": replicas}}));
    }
}
