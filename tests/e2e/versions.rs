//! `conversion`, through the real API server.

use crate::harness::*;

const ENTRY: &str = r#"
    crdFile: crd.yaml
    conversion:
      updateCRD: true
      paths:
        - {from: v1, to: v2, spec: {size: {gb: "{{ .spec.gb }}"}, tag: "{{ .spec.tag }}", when: "{{ cronToMap .spec.cron }}"}}
        - {from: v2, to: v1, spec: {gb: "{{ .spec.size.gb }}", tag: "{{ .spec.tag }}", cron: "{{ cronFromMap .spec.when }}"}}
        - {from: v3, to: v2, spec: {size: {gb: "{{ .spec.disk }}"}}}
        - {from: v2, to: v3, spec: {disk: "{{ .spec.size.gb }}"}}
    operatorBox: {onReconcile: {configMaps: [{data: {gb: "{{ .spec.size.gb }}"}}]}}"#;
const SERVING: &str = "--webhook-listen 127.0.0.1:0 --webhook-host 127.0.0.1";

fn definition() -> Value {
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = |name: &str, fields: Value| {
        let root = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}, "status": free}});
        json!({"name": name, "served": true, "storage": name == "v2", "subresources": {"status": {}}, "schema": {"openAPIV3Schema": root}})
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "things.versions.test"},
        "spec": {"group": "versions.test", "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": [
            version("v1", json!({"gb": text, "tag": text, "cron": text, "legacy": text})),
            version("v2", json!({"size": {"type": "object", "properties": {"gb": integer}}, "tag": text, "when": free, "modern": text})),
            version("v3", json!({"disk": integer})),
        ]},
    })
}

#[test]
fn a_cr_is_read_and_edited_in_any_version_and_loses_nothing() {
    // While no host converts, the garbage collector of a shared cluster could not list this kind.
    let lab = Lab::on(Cluster::without_controllers(), "versions");
    lab.write("crd.yaml", &definition().to_string())
        .thing(ENTRY)
        .edit("katalog.yaml", "version: v1", "version: v2");
    lab.install(&lab.path("crd.yaml"));
    let _host = lab.host(SERVING);
    let points_here = json!({"spec": {"conversion": {"strategy": "Webhook"}}});
    lab.wait_for(
        "CustomResourceDefinition",
        "things.versions.test",
        points_here.clone(),
    );

    let url = |version: &str| format!("/apis/versions.test/{version}/namespaces/versions/things/a");
    let write = |version: &str, spec: Value| {
        let object = json!({"apiVersion": format!("versions.test/{version}"), "kind": "Thing", "metadata": {"name": "a"}, "spec": spec});
        let url = format!("{}?fieldManager={version}&force=true", url(version));
        lab.cluster.send(
            "PATCH",
            &url,
            Some(("application/apply-patch+yaml", &object)),
        )
    };
    let edit = |version: &str, spec: Value| {
        let (code, answer) = lab.cluster.send(
            "PATCH",
            &url(version),
            Some(("application/merge-patch+json", &json!({"spec": spec}))),
        );
        assert_eq!(code, 200, "{answer}");
    };
    let spec_in = |version: &str| lab.cluster.send("GET", &url(version), None).1["spec"].take();

    until("a wrong schedule is refused", || {
        let dry = format!("{}?fieldManager=v1&dryRun=All", url("v1"));
        let object = lab.resource("Thing", "a", json!({"cron": "soon"}));
        lab.cluster
            .send(
                "PATCH",
                &dry,
                Some(("application/apply-patch+yaml", &object)),
            )
            .1["message"]
            .text()
            .contains("five fields")
    });
    let first = json!({"gb": "5", "tag": "1.10", "cron": "@daily", "legacy": "kept"});
    assert_eq!(write("v1", first.clone()).0, 201);
    assert_eq!(spec_in("v1"), first);
    assert_includes(
        &spec_in("v2"),
        json!({"size": {"gb": 5}, "tag": "1.10", "when": {"minute": "0", "hour": "0"}}),
    );
    assert_eq!(spec_in("v3"), json!({"disk": 5}));
    lab.wait_for("ConfigMap", "a-config", json!({"data": {"gb": "5"}}));

    edit("v2", json!({"modern": "kept too"}));
    edit("v3", json!({"disk": 7}));
    assert_eq!(
        spec_in("v1"),
        json!({"gb": "7", "tag": "1.10", "cron": "@daily", "legacy": "kept"})
    );
    edit("v1", json!({"tag": "0"}));
    assert_includes(
        &spec_in("v2"),
        json!({"size": {"gb": 7}, "tag": "0", "modern": "kept too"}),
    );

    // An edit wins over what was kept.
    edit("v2", json!({"when": {"hour": "3"}}));
    assert_includes(
        &spec_in("v1"),
        json!({"cron": "0 3 * * *", "legacy": "kept"}),
    );

    let undone = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
    lab.patch("CustomResourceDefinition", "things.versions.test", undone);
    lab.wait_for(
        "CustomResourceDefinition",
        "things.versions.test",
        points_here,
    );
}
