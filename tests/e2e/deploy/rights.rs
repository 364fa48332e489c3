//! `konsort generate rbac`.

use super::*;

#[test]
fn the_generated_rights_have_no_wildcard_and_do_for_every_block() {
    let lab = Lab::new("least");
    let entry = include_str!("../files/every-block.yaml").replace("200ms", "1h");
    lab.define("Thing", json!({}))
        .define("Copy", json!({}))
        .thing(&entry);
    lab.disarm().apply_generated("rbac");
    let ran = lab.konsort("generate rbac");
    assert!(
        !["*", "escalate"]
            .iter()
            .any(|word| ran.stdout.contains(word))
            && ran.stderr.is_empty()
    );

    let host = lab.host("--leader-elect");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.delete("Thing", "a");
    lab.wait_gone("ClusterRole", "least-reader");
    lab.assert_nothing_forbidden(&host);
}

#[test]
fn a_katalog_that_makes_wildcard_roles_gets_escalate_and_bind_with_a_warning() {
    let roles = "roles: [{name: all, rules: [{resources: ['*'], verbs: ['*']}]}], roleBindings: [{roleRef: {name: all}}]";
    let lab = Lab::new("wildcard");
    lab.define("Thing", json!({}))
        .thing(&format!("operatorBox: {{onReconcile: {{{roles}}}}}"));
    let ran = lab.konsort("generate rbac");
    assert_has(
        &ran.stderr,
        "has wildcard or templated rules, so the operator gets `escalate` and `bind`",
    );
    assert!(!ran.stdout.contains('*'));
    lab.disarm().apply_generated("rbac");
    let host = lab.host("");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.assert_nothing_forbidden(&host);
}

#[test]
fn with_a_right_removed_the_host_names_it() {
    let lab = Lab::new("lacking");
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {deployments: [{image: web}]}}");
    lab.disarm().apply_generated("rbac");
    let mut rules = lab.must("ClusterRole", "konsort-lacking")["rules"].take();
    let rule = rules
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find(|rule| rule["resources"] == json!(["deployments"]));
    rule.unwrap()["verbs"]
        .as_array_mut()
        .unwrap()
        .retain(|verb| verb != "delete");
    lab.patch("ClusterRole", "konsort-lacking", json!({"rules": rules}));
    let host = lab.host("");
    host.wait_for(
        "/health",
        json!({"missingRights": ["delete deployments.apps"]}),
    );
    until("the log names it", || {
        host.log().contains("delete deployments.apps")
    });
}

#[test]
fn the_rights_for_shards_are_named_when_they_lack_and_do_when_generated() {
    let lab = Lab::new("shard-rights");
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {configMaps: [{namespace: default}]}}");
    lab.disarm().apply_generated("rbac");
    let missing =
        ["delete", "list", "patch"].map(|verb| format!("{verb} leases.coordination.k8s.io"));
    lab.host("--shards 2")
        .wait_for("/health", json!({"missingRights": missing}));

    lab.apply_generated("rbac --shards");
    let host = lab.host("--shards 2 --lease-duration 6s");
    lab.put("Thing", "shard-rights", json!({}));
    lab.ready("Thing", "shard-rights");
    host.wait_for("/health", json!({"missingRights": [], "healthy": true}));
}
