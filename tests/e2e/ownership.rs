//! Whose an object is.

use crate::harness::*;

const SHARED_NAME: &str = "
    operatorBox:
      reconciler: {resync: 200ms}
      onReconcile: {configMaps: [{name: '{{ .spec.map }}', data: {by: '{{ .metadata.name }}'}}], serviceAccounts: [{}]}";

#[test]
fn a_strangers_object_is_never_changed_or_deleted() {
    let (lab, mut host) = Lab::running("stranger", SHARED_NAME);
    let original = lab
        .apply(json!({"kind": "ConfigMap", "metadata": {"name": "taken"}, "data": {"by": "hand"}}));
    for name in ["a", "b"] {
        lab.put("Thing", name, json!({"map": "taken"}));
        assert_eq!(
            lab.failing("Thing", name, "ConfigMap stranger/taken exists")
                .condition("Ready")
                .unwrap()["reason"],
            "Conflict"
        );
        lab.must("ServiceAccount", &format!("{name}-sa"));
    }
    lab.assert_quiet(&host);
    host.stop();
    let writes = lab.writes().len();
    lab.host("").resyncs(2);
    assert_eq!(lab.writes().len(), writes);

    let _host = lab.host("");
    lab.delete("Thing", "a");
    lab.delete("Thing", "b");
    lab.wait_gone("ServiceAccount", "a-sa");
    lab.wait_gone("ServiceAccount", "b-sa");
    assert_eq!(lab.must("ConfigMap", "taken"), original);
}

#[test]
fn a_name_goes_to_the_first_cr_and_passes_on_when_it_is_free() {
    let (lab, _host) = Lab::running("first-wins", &SHARED_NAME.replace("200ms", "1h"));
    lab.put("Thing", "a", json!({"map": "one"}));
    lab.ready("Thing", "a");
    lab.put("Thing", "b", json!({"map": "one"}));
    lab.failing("Thing", "b", "is controlled by Thing a");
    assert_eq!(lab.must("ConfigMap", "one")["data"]["by"], "a");
    lab.put("Thing", "a", json!({"map": "two"}));
    lab.wait_for("ConfigMap", "one", json!({"data": {"by": "b"}}));
}

#[test]
fn a_copied_mark_does_not_count_and_an_offered_object_is_adopted() {
    let (lab, host) = Lab::running("copies", SHARED_NAME);
    lab.put("Thing", "a", json!({"map": "real"}));
    lab.ready("Thing", "a");
    let real = lab.must("ConfigMap", "real");
    let copy = lab.apply(json!({
        "kind": "ConfigMap",
        "metadata": {
            "name": "copy",
            "labels": real["metadata"]["labels"],
            "annotations": real["metadata"]["annotations"],
        },
    }));
    host.resyncs(3);
    assert_eq!(lab.must("ConfigMap", "copy"), copy);

    lab.put("Thing", "a", json!({"map": "copy"}));
    lab.failing("Thing", "a", "konsort.dev/adopt");
    lab.must("ConfigMap", "real");
    lab.patch_as(
        "kubectl-annotate",
        "ConfigMap",
        "copy",
        json!({"metadata": {"annotations": {"konsort.dev/adopt": "true"}}}),
    );
    lab.wait_for(
        "ConfigMap",
        "copy",
        json!({"metadata": {"uid": copy.uid(), "ownerReferences": [{"name": "a"}]}, "data": {"by": "a"}}),
    );
    lab.wait_gone("ConfigMap", "real");
    lab.assert_quiet(&host);
}

#[test]
fn what_orkestra_left_is_taken_over_with_nothing_deleted() {
    let lab = Lab::new("takeover");
    lab.define("Thing", json!({})).thing(
        "operatorBox:
           reconciler: {resync: 200ms}
           onCreate: {secrets: [{name: creds, once: true, data: {password: '{{ randomHex 8 }}'}}]}
           onReconcile: {statefulSets: [{image: 'db:2', port: 5432}], services: [{headless: true, port: 5432}]}",
    );
    let thing = lab.put("Thing", "a", json!({}));
    lab.patch(
        "Thing",
        "a",
        json!({"metadata": {"finalizers": ["orkestra.orkspace.io/finalizer"]}}),
    );
    let owner = json!({"orkestra-owner": "a"});
    let reference = json!([{
        "apiVersion": thing["apiVersion"],
        "kind": "Thing",
        "name": "a",
        "uid": thing.uid(),
        "controller": true,
    }]);
    let left = |kind: &str, name: &str, key: &str, body: Value| {
        lab.apply(json!({
            "kind": kind,
            "metadata": {"name": name, "labels": owner, "ownerReferences": reference},
            key: body,
        }))
    };
    let pod = json!({"metadata": {"labels": owner}, "spec": {"containers": [{"name": "a", "image": "db:1"}]}});
    let set = left(
        "StatefulSet",
        "a",
        "spec",
        json!({"serviceName": "old", "selector": {"matchLabels": owner}, "template": pod}),
    );
    let service = left(
        "Service",
        "a-svc",
        "spec",
        json!({"selector": owner, "ports": [{"port": 5432}]}),
    );
    let secret = left(
        "Secret",
        "creds",
        "stringData",
        json!({"password": "from-before"}),
    );

    let host = lab.host("");
    assert_eq!(
        lab.ready("Thing", "a")["metadata"]["finalizers"],
        Value::Null
    );
    let template = json!({"spec": {"containers": [{"image": "db:2"}]}});
    assert_includes(
        &lab.must("StatefulSet", "a"),
        json!({
            "metadata": {"uid": set.uid()},
            "spec": {"serviceName": "old", "selector": set["spec"]["selector"], "template": template},
        }),
    );
    assert_includes(
        &lab.must("Secret", "creds"),
        json!({
            "metadata": {"uid": secret.uid(), "labels": {"konsort.dev/katalog": "takeover"}},
            "data": secret["data"],
        }),
    );
    // The old pods lack the new labels, so the Service waits for the roll.
    host.resyncs(2);
    assert_eq!(lab.must("Service", "a-svc")["spec"]["selector"], owner);
    lab.mark_ready("StatefulSet", "a");
    let moved = lab.wait("Service", "a-svc", |service| {
        service["spec"]["selector"] != owner
    });
    assert!(selects(&moved, &lab.must("StatefulSet", "a")));
    assert_eq!(moved["spec"]["clusterIP"], service["spec"]["clusterIP"]);
    lab.assert_quiet(&host);
}

#[test]
fn crs_of_two_kinds_may_share_a_name() {
    let lab = Lab::new("namesakes");
    let entry = |kind: &str| {
        format!(
            "operatorBox: {{onReconcile: {{deployments: [{{name: {kind}, image: app}}], services: [{{name: {kind}, port: 80}}]}}}}"
        )
    };
    lab.define("Cart", json!({}))
        .define("Till", json!({}))
        .katalog(&[("cart", &entry("cart")), ("till", &entry("till"))]);
    let _host = lab.host("");
    for kind in ["Cart", "Till"] {
        lab.put(kind, "shop", json!({}));
        lab.ready(kind, "shop");
    }
    assert!(selects(
        &lab.must("Service", "cart"),
        &lab.must("Deployment", "cart")
    ));
    assert!(!selects(
        &lab.must("Service", "cart"),
        &lab.must("Deployment", "till")
    ));
}

#[test]
fn what_is_stored_keeps_its_released_form() {
    let (lab, _host) = Lab::running(
        "stored",
        "operatorBox: {onCreate: {configMaps: [{name: seed, namespace: default, patch: {immutable: true}}]}, onReconcile: {deployments: [{name: web, image: app}]}}",
    );
    let uid = lab.put("Thing", "a", json!({}))["metadata"]["uid"].clone();
    let created = json!({"objects": ["/ConfigMap/default/seed"], "uid": uid}).to_string();
    assert_includes(
        &lab.ready("Thing", "a"),
        json!({"metadata": {
            "finalizers": ["konsort.dev/cleanup-stored"],
            "annotations": {"konsort.dev/created": created},
        }}),
    );
    assert_eq!(
        lab.must("ConfigMap", "default/seed")
            .annotation("konsort.dev/lifetime"),
        Some("once")
    );
    let selector = json!({
        "konsort.dev/instance": "a-Thing-stored.test-stored-c3b7444365f98573",
        "konsort.dev/workload": "web.deployment",
    });
    let deployment = lab.must("Deployment", "web");
    assert_eq!(deployment["spec"]["selector"]["matchLabels"], selector);
    assert_includes(
        &deployment["metadata"],
        json!({
            "labels": {
                "konsort.dev/katalog": "stored",
                "orkestra-owner": "a",
                "orkestra.orkspace.io/managed": "true",
            },
            "annotations": {
                "konsort.dev/owner": "stored.test/Thing/stored/a",
                "konsort.dev/id": "apps/Deployment/stored/web",
            },
        }),
    );
    let state: Value = serde_json::from_str(
        lab.must("ConfigMap", "konsort-stored-state")["data"]["state.json"].text(),
    )
    .unwrap();
    let kinds = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}, {"apiVersion": "v1", "kind": "ConfigMap"}]);
    assert_includes(
        &state,
        json!({"kinds": kinds, "looseKinds": [kinds[1]], "owners": {"things.stored.test": {"plural": "things"}}}),
    );
    assert!(
        lab.must("ConfigMap", "konsort-stored-revision")["binaryData"]["files.json.gz"].is_string()
    );
}
