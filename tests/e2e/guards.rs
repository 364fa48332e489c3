//! Barred namespaces, on a cluster.

use crate::harness::*;

fn wait_until_barred_is(lab: &Lab, status: &str) -> Value {
    lab.wait("Thing", "a", |thing| {
        let condition = thing.condition("NamespaceBarred");
        condition.is_some_and(|condition| condition["status"] == status)
    })
}

#[test]
fn a_cr_that_moves_to_a_barred_namespace_keeps_its_children_and_is_told() {
    let (lab, _host) = Lab::running(
        "moved",
        "restrictedNamespaces: [moved-no]\noperatorBox: {onReconcile: {configMaps: [{name: '{{ .spec.name }}', namespace: '{{ .spec.at }}'}]}}",
    );
    lab.apply(json!({"kind": "Namespace", "metadata": {"name": "moved-no"}}));
    lab.put("Thing", "a", json!({"name": "old", "at": "moved"}));
    lab.ready("Thing", "a");
    let old = lab.must("ConfigMap", "old");

    lab.put("Thing", "a", json!({"name": "new", "at": "moved-no"}));
    let thing = wait_until_barred_is(&lab, "True");
    assert_has(
        thing.condition("NamespaceBarred").unwrap()["message"].text(),
        "ConfigMap moved-no/new",
    );
    assert_eq!(lab.must("ConfigMap", "old"), old);
    assert_eq!(lab.get("ConfigMap", "moved-no/new"), None);

    lab.put("Thing", "a", json!({"name": "new", "at": "moved"}));
    wait_until_barred_is(&lab, "False");
    lab.wait_gone("ConfigMap", "old");
}

#[test]
fn a_barred_namespace_in_plain_text_does_not_stop_other_pruning() {
    let (lab, _host) = Lab::running(
        "plainly",
        "restrictedNamespaces: [plainly-no]\noperatorBox: {onReconcile: {configMaps: [{name: '{{ .spec.name }}', toNamespaces: [$NAME, plainly-no]}]}}",
    );
    lab.put("Thing", "a", json!({"name": "old"}));
    assert_has(&lab.event("NamespaceBarred"), "ConfigMap plainly-no/old");

    lab.put("Thing", "a", json!({"name": "new"}));
    lab.wait_gone("ConfigMap", "old");
}

#[test]
fn a_plugin_reads_a_barred_namespace_only_if_that_is_granted_by_name() {
    let read_with = |granted: &str| {
        let folder = Folder::with(&format!(
            "restrictedNamespaces: [team-b]\noperatorBox:
               reconciler:
                 constructor:
                   plugin: ./probe.wasm
                   managedResources: [{{kind: ConfigMap}}]
                   grants: {{read: [{{kind: ConfigMap}}], namespaces: [{granted}]}}"
        ));
        folder.write_bytes("probe.wasm", &probe(0, "good"));
        folder.observe(json!([{
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "flags", "namespace": "team-b"},
            "data": {"value": "theirs"},
        }]));
        let get = json!({"kind": "ConfigMap", "namespace": "team-b", "name": "flags"});
        folder.try_render(json!({"act": {"get": get}}))
    };

    read_with("team-*").fails_with("the namespace team-b is barred");
    assert_has(&read_with("team-b").ok(), "theirs");
}
