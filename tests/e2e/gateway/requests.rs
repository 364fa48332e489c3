//! Intents and whole CRs, from the request to the stored CR.

use super::*;

const ONE: &str = "one-token";
const TWO: &str = "two-token";

#[test]
fn an_intent_becomes_a_cr_and_a_later_one_replaces_it() {
    let gateway = Gateway::start("gateway-intents", ALL_TO_ONE, TWO_TOKENS);
    let lab = &gateway.lab;

    let given = json!({"replicas": 2, "schedule": "5 3 * * *", "note": "hello", "stray": "x"});
    let dry = gateway.send(
        ONE,
        "POST apply?dryRun=true",
        intent("thing", "a", given.clone()),
    );
    assert_answer(
        dry,
        200,
        json!({"dryRun": true, "objects": [{"kind": "ConfigMap"}, {"kind": "Deployment", "name": "a"}]}),
    );
    assert_eq!(
        gateway
            .send(
                ONE,
                "POST apply?dryrun=true",
                intent("thing", "a", json!({}))
            )
            .0,
        400
    );
    assert_eq!(lab.get("Thing", "a"), None);

    let reply = gateway.put(ONE, "thing", "a", given);
    assert_includes(
        &reply,
        json!({"accepted": true, "kind": "Thing", "pollUrl": "/api/v1/resources/Thing/gateway-intents/a"}),
    );
    assert_eq!(
        reply["warnings"],
        json!(["this target has no field `stray`"])
    );
    let stored = lab.ready("Thing", "a");
    assert_eq!(
        stored["spec"],
        json!({"image": "web:1", "size": {"replicas": 2}, "schedule": {"minute": "5", "hour": "3"}})
    );
    assert_eq!(stored.label("example.com/team"), Some("nobody"));
    assert!(!stored.to_string().contains("stray"));
    lab.wait_for("ConfigMap", "a-config", json!({"data": {"note": "hello"}}));

    gateway.put(ONE, "thing", "a", json!({"example.com/team": "sales"}));
    let stored = lab.must("Thing", "a");
    assert_eq!(
        stored["spec"],
        json!({"image": "web:1", "size": {"replicas": 1}})
    );
    assert_eq!(stored.label("example.com/team"), Some("sales"));
    assert_eq!(
        gateway
            .send(
                ONE,
                "POST apply?createOnly=true",
                intent("thing", "a", json!({}))
            )
            .0,
        409
    );
}

#[test]
fn a_refusal_comes_at_once_and_names_its_field() {
    let gateway = Gateway::start("gateway-refusals", ALL_TO_ONE, TWO_TOKENS);

    for (more, status, key, message) in [
        (json!({"image": null}), 422, "image", "Image is required"),
        (
            json!({"tier": "tin"}),
            422,
            "tier",
            "tier must be one of: free, gold",
        ),
        (json!({"tier": "gold"}), 422, "host", "host is required"),
        (
            json!({"replicas": 6}),
            422,
            "replicas",
            "less than or equal to 5",
        ),
        (
            json!({"replicas": "many"}),
            422,
            "replicas",
            "spec.size.replicas",
        ),
        (
            json!({"schedule": "soon"}),
            400,
            "schedule",
            "field translation failed",
        ),
        (json!({"name": null}), 422, "name", "name is required"),
        (
            json!({"name": "../b"}),
            400,
            "name",
            "the name is not valid",
        ),
    ] {
        let (found, body) = gateway.apply(ONE, intent("thing", "a", more));
        assert_has(body["message"].text(), message);
        assert_answer(
            (found, body),
            status,
            json!({"accepted": false, "violations": [{"key": key, "severity": "error"}]}),
        );
    }
    assert_has(
        gateway.apply(ONE, json!({"target": "thign"})).1["message"].text(),
        "unknown target `thign`; this token has: thing",
    );
    assert_eq!(gateway.apply(ONE, json!([])).0, 400);
    assert_eq!(
        gateway
            .apply(ONE, json!({"apiVersion": "v1", "kind": "Secret"}))
            .0,
        400
    );
    assert_eq!(gateway.get(ONE, "apply").0, 405);
    assert_eq!(gateway.get(ONE, "schema?cluster=eu").0, 400);
    assert_eq!(gateway.lab.list("Thing"), [Value::Null; 0]);
}

const TARGETS: &str = "
    target:
      basic: {primary: true, tokens: {one: {permissions: {global: ['*']}}}}
      golden:
        fieldSelector: {spec.tier: gold}
        apply: {overrides: {targetConflict: false}}
        tokens: {two: {permissions: {global: ['*']}}}
      shared: {modes: {cr: false}, tokens: {one: &all {permissions: {global: ['*']}}, two: *all}}";

#[test]
fn rights_follow_the_target_that_a_cr_belongs_to() {
    let gateway = Gateway::start("gateway-targets", TARGETS, TWO_TOKENS);
    let gold = json!({"tier": "gold", "host": "a.example"});
    gateway.put(ONE, "basic", "ones", json!({}));
    gateway.put(TWO, "golden", "twos", json!({}));

    // The primary's own tokens count, and so does the target that a selector leads to.
    assert_eq!(gateway.apply(TWO, intent("basic", "new", json!({}))).0, 403);
    assert_eq!(
        gateway.apply(ONE, intent("basic", "new", gold.clone())).0,
        403
    );
    assert_eq!(
        gateway.put(TWO, "basic", "routed", gold)["target"],
        "golden"
    );
    assert_eq!(
        gateway
            .lab
            .must("Thing", "routed")
            .annotation("orkestra.orkspace.io/serve-alias"),
        Some("golden")
    );

    for named in ["Thing", "basic", "golden", "shared"] {
        let path = format!("resources/{named}/{}/ones", gateway.lab.name);
        assert_eq!(gateway.get(TWO, &path).0, 403, "{named}");
        assert_eq!(
            gateway.send(TWO, &format!("DELETE {path}"), json!({})).0,
            403,
            "{named}"
        );
    }
    assert_answer(
        gateway.get(ONE, "resources/thing/$NAME"),
        200,
        json!({"total": 1, "items": [{"object": {"metadata": {"name": "ones"}}}]}),
    );
    assert_answer(
        gateway.get(TWO, "schema"),
        200,
        json!({"items": [{"target": "golden", "aliases": ["shared"]}]}),
    );

    // A refusal for lack of rights comes before one that would tell what the CR's target is.
    let moving = |token, name, flags: &str| {
        gateway
            .send(
                token,
                &format!("POST apply?{flags}"),
                intent("shared", name, json!({})),
            )
            .0
    };
    assert_eq!(moving(TWO, "ones", "override=true"), 403);
    assert_eq!(moving(ONE, "ones", ""), 409);
    assert_eq!(moving(TWO, "twos", "override=true"), 400);
    assert_eq!(moving(ONE, "ones", "override=true"), 200);
    assert_eq!(gateway.get(TWO, "resources/Thing/$NAME/ones").0, 200);
}

#[test]
fn a_whole_cr_forges_no_request_target_or_namespace() {
    let gateway = Gateway::start("gateway-resources", TARGETS, TWO_TOKENS);
    let mut resource = gateway
        .lab
        .resource("Thing", "a", json!({"image": "web:1"}));
    resource["metadata"] = json!({"name": "a", "namespace": "kube-system", "finalizers": ["example.com/held"], "annotations": {
        "orkestra.orkspace.io/serve-intent": r#"{"note": "forged"}"#,
        "orkestra.orkspace.io/serve-source": "admin",
        "orkestra.orkspace.io/serve-alias": "golden",
        "konsort.dev/paused": "true",
        "own": "kept",
    }});

    assert_answer(
        gateway.apply(ONE, resource.clone()),
        200,
        json!({"namespace": "gateway-resources"}),
    );

    let stored = gateway.lab.ready("Thing", "a");
    assert_eq!(
        stored["metadata"]["annotations"],
        json!({"own": "kept", "orkestra.orkspace.io/serve-target": "basic"})
    );
    assert_eq!(stored["metadata"]["finalizers"], Value::Null);
    resource["spec"]["imgae"] = "x".into();
    assert_answer(
        gateway.apply(ONE, resource),
        422,
        json!({"violations": [{"field": "spec.imgae"}]}),
    );
}

#[test]
fn names_come_from_templates_and_a_kind_with_no_namespaces_is_served() {
    let lab = Lab::new("gateway-scopes");
    let team = "restrictedNamespaces: [gateway-barred]
        serve: {enabled: true, name: 'app-{{ .app }}', namespace: 'gateway-{{ .team }}', tokens: {one: {permissions: ['*']}}}";
    let region = "namespaced: false\nserve: {enabled: true, fields: {zone: {}}, tokens: {one: {permissions: ['*']}}}";
    lab.define("Thing", json!({}))
        .define("Region", json!({"scope": "Cluster"}))
        .define("Hidden", json!({}));
    lab.katalog(&[
        ("thing", &team.replace("\n        ", "\n")),
        ("region", region),
        ("hidden", ""),
    ])
    .append(TWO_TOKENS);
    let gateway = Gateway::run(lab, "");

    let placed = gateway.apply(
        ONE,
        json!({"target": "thing", "name": "ignored", "app": "a", "team": "scopes"}),
    );
    assert_answer(
        placed,
        200,
        json!({"name": "app-a", "namespace": "gateway-scopes"}),
    );
    assert_answer(
        gateway.apply(ONE, json!({"target": "thing", "app": "a"})),
        400,
        json!({"message": "team is required"}),
    );
    assert_eq!(
        gateway
            .apply(
                ONE,
                json!({"target": "thing", "app": "a", "team": "barred"})
            )
            .0,
        403
    );

    let reply = gateway
        .apply(ONE, json!({"target": "region", "name": "eu", "zone": "a"}))
        .1;
    let path = reply["pollUrl"].text().trim_start_matches("/api/v1/");
    assert_answer(gateway.get(ONE, path), 200, json!({"spec": {"zone": "a"}}));
    assert_answer(
        gateway.get(ONE, "resources/Region"),
        200,
        json!({"total": 1}),
    );
    assert_eq!(
        gateway.send(ONE, &format!("DELETE {path}"), json!({})).0,
        204
    );

    assert_eq!(gateway.get(ONE, "raw-schema?kind=Hidden").0, 400);
    assert_eq!(gateway.get(ONE, "resources/Nothing/a").0, 404);
}
