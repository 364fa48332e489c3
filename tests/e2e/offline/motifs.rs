//! Imports, and how they merge.

use crate::harness::*;

const TWO: &str = "imports: [{motif: one.yaml}, {motif: two.yaml}]";

#[test]
fn imports_merge_in_order_and_the_operator_box_comes_last() {
    let folder = Folder::with(&format!(
        "{TWO}\noperatorBox: {{onReconcile: {{configMaps: [{{name: own}}]}}}}"
    ));
    folder.motif("one", "resources: {services: [{name: first, port: 80}]}");
    folder.motif(
        "two",
        "resources: {onCreate: {serviceAccounts: [{name: second}]}}",
    );
    assert_eq!(
        folder.render(json!({})).names(),
        ["Service/first", "ServiceAccount/second", "ConfigMap/own"]
    );
}

#[test]
fn one_name_from_two_imports_is_an_error_that_names_both() {
    let folder = Folder::with(TWO);
    folder.motif("one", "resources: {configMaps: [{name: shared}]}");
    folder.motif("two", "resources: {configMaps: [{name: shared}]}");
    folder
        .konsort("validate")
        .fails_with("`shared` comes from both imports[0] (one) and imports[1] (two)");

    folder.motif(
        "two",
        r#"resources: {configMaps: [{name: "{{ .spec.name }}"}], serviceAccounts: [{name: shared}]}"#,
    );
    assert_eq!(folder.render(json!({"name": "other"})).names().len(), 3);
    let message = folder
        .try_render(json!({"name": "shared"}))
        .fails_with("ConfigMap demo/shared is planned");
    assert_has(&message, "imports[0] (one)");
    assert_has(&message, "imports[1] (two)");
}

#[test]
fn the_operator_box_replaces_an_imports_object_and_status_path() {
    let folder = Folder::with(
        "
        imports: [{motif: one.yaml}]
        operatorBox:
          onReconcile: {configMaps: [{name: shared, data: {by: box}}]}
          status: {fields: [{path: by, value: early}, {path: by, value: box}]}",
    );
    folder.motif(
        "one",
        "
        resources: {configMaps: [{name: shared, data: {by: motif, extra: motif}}]}
        status: {fields: [{path: by, value: motif}, {path: deep.kept, value: motif}]}",
    );
    let rendered = folder.render(json!({}));
    assert_eq!(
        rendered.get("ConfigMap", "shared")["data"],
        json!({"by": "box"})
    );
    assert_eq!(
        rendered.status(),
        &json!({"by": "box", "deep": {"kept": "motif"}})
    );
}

#[test]
fn status_fields_merge_and_a_duplicate_path_is_an_error() {
    let folder = Folder::with(TWO);
    folder.motif("one", "status: {fields: [{path: a, value: one}]}");
    folder.motif("two", "status: {fields: [{path: b, value: two}]}");
    assert_eq!(
        folder.render(json!({})).status(),
        &json!({"a": "one", "b": "two"})
    );
    folder.motif("two", "status: {fields: [{path: a, value: two}]}");
    folder
        .konsort("validate")
        .fails_with("path `a` comes from both imports[0] (one) and imports[1] (two)");
}

#[test]
fn a_motifs_admission_rules_merge_with_the_entrys() {
    let folder = Folder::with(
        r#"
        imports: [{motif: one.yaml, with: {registry: mine.example/}}]
        validation: {rules: [{field: spec.team, exists: true, message: name a team}]}
        mutation: {rules: [{field: spec.tier, default: free}]}
        operatorBox: {onReconcile: {configMaps: [{data: {seen: "{{ .spec.replicas }} {{ .spec.tier }}"}}]}}"#,
    );
    folder.motif(
        "one",
        r#"
        inputs: [{name: registry}]
        admission:
          validation: {rules: [{field: spec.image, prefix: "{{ .inputs.registry }}", action: deny}]}
          mutation: {rules: [{field: spec.replicas, default: "1"}]}"#,
    );
    folder
        .try_render(json!({"image": "x"}))
        .fails_with("must satisfy: prefix mine.example/; name a team");
    let rendered = folder.render(json!({"image": "mine.example/x", "team": "a"}));
    assert_eq!(
        rendered.get("ConfigMap", "a-config")["data"]["seen"],
        "1 free"
    );
}

#[test]
fn inputs_have_types_and_pass_through_nested_imports() {
    let folder = Folder::with(
        r#"imports: [{motif: one.yaml, with: {count: "{{ .spec.count }}", tags: [x, y]}}]"#,
    );
    folder.motif(
        "one",
        r#"
        inputs: [{name: count, type: integer, required: true}, {name: tags, type: list}]
        imports: [{motif: two.yaml, with: {size: "{{ add .inputs.count 1 }}", tags: "{{ .inputs.tags }}"}}]"#,
    );
    folder.motif(
        "two",
        r#"
        inputs: [{name: size, type: integer}, {name: tags, type: list}, {name: ui, type: bool, default: false}]
        resources:
          custom:
            - apiVersion: x.test/v1
              kind: Copy
              metadata: {name: copy}
              spec: {size: "{{ .inputs.size }}", tags: "{{ .inputs.tags }}"}
          configMaps: [{name: ui, when: [{field: inputs.ui, equals: true}]}]"#,
    );
    let rendered = folder.render(json!({"count": "2"}));
    assert_eq!(rendered.names(), ["Copy/copy"]);
    assert_eq!(
        rendered.get("Copy", "copy")["spec"],
        json!({"size": 3, "tags": ["x", "y"]})
    );
    folder
        .try_render(json!({"count": "many"}))
        .fails_with("imports[0] (one): with.count");

    folder.motif(
        "two",
        "inputs: [{name: size}, {name: tags}]\nimports: [{motif: one.yaml, with: {count: 1}}]",
    );
    folder
        .konsort("validate")
        .fails_with("imports form a cycle: one.yaml → two.yaml → one.yaml");
}

#[test]
fn a_komposer_joins_katalogs_and_overrides_their_entries() {
    let folder = Folder::with(
        "operatorBox: {onReconcile: {configMaps: [{}]}, status: {include: status.yaml}}",
    );
    folder.write("status.yaml", "fields: [{path: from, value: included}]");
    folder.write(
        "other/katalog.yaml",
        &folder.katalog_text(&[("cart", "dependsOn: [thing]"), ("off", "")]),
    );
    folder.write(
        "komposer.yaml",
        "
        apiVersion: orkestra.orkspace.io/v1
        kind: Komposer
        metadata: {name: all}
        imports: {files: [other/katalog.yaml, katalog.yaml]}
        spec:
          crds:
            off: {enabled: false}
            thing: {operatorBox: {onReconcile: {serviceAccounts: [{}]}}}",
    );
    assert_has(
        &folder.konsort("validate -f komposer.yaml").ok(),
        "in this order: thing, cart\n",
    );
    assert_eq!(folder.render(json!({})).status()["from"], "included");
    let composed = folder
        .konsort("render -f komposer.yaml --cr cr.json -o json")
        .ok();
    assert_eq!(
        Rendered(composed.parse().unwrap()).names(),
        ["ConfigMap/a-config", "ServiceAccount/a-sa"]
    );
}

#[test]
fn a_typed_import_may_be_external_by_a_template() {
    let folder = Folder::with(
        r#"
        imports:
          - {motif: database, as: orders, external: "{{ .spec.managed }}", secretStore: {name: vault}}
        operatorBox: {onReconcile: {deployments: [{name: web, image: web, uses: [orders]}]}}"#,
    );
    let [inside, outside] = [false, true].map(|managed| folder.render(json!({"managed": managed})));
    assert_eq!(
        outside.names(),
        ["ExternalSecret/a-orders-app", "Deployment/web"]
    );
    assert_has(
        &inside.get("Secret", "a-orders-app")["stringData"]["uri"].to_string(),
        ":<generated>@",
    );
    assert_eq!(
        inside.get("Deployment", "web"),
        outside.get("Deployment", "web")
    );
    assert_eq!(
        outside.status()["resources"]["orders"]["placement"],
        "external"
    );
}
