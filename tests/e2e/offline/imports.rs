//! `when`, `or` and `forEach` on imports, and what `after` may name.

use crate::harness::*;

/// The Secret that a Deployment's variable comes from.
fn source_of<'a>(rendered: &'a Rendered, deployment: &str, variable: &str) -> Option<&'a str> {
    let pod = &rendered.get("Deployment", deployment)["spec"]["template"]["spec"];
    let mut env = pod["containers"][0]["env"].items().iter();
    env.find(|found| found["name"] == variable)?["valueFrom"]["secretKeyRef"]["name"].as_str()
}

#[test]
fn an_import_whose_conditions_fail_makes_nothing_and_is_not_used() {
    let folder = Folder::with(
        "
        imports:
          - {motif: database, as: db, when: [{field: spec.db, equals: true}]}
          - {motif: ./extra.yaml, or: [{field: spec.db, equals: true}, {field: spec.extra, exists: true}]}
        operatorBox:
          onReconcile:
            deployments: [{name: web, image: web, uses: [db], after: [db]}]",
    );
    folder.motif("extra", "resources: {configMaps: [{name: extra}]}");

    let without = folder.render(json!({}));
    assert_eq!(without.names(), ["Deployment/web"]);
    assert_eq!(source_of(&without, "web", "DATABASE_URL"), None);
    assert_eq!(
        folder.render(json!({"extra": 1})).names(),
        ["ConfigMap/extra", "Deployment/web"]
    );

    let with = folder.render(json!({"db": true}));
    with.get("StatefulSet", "a-db");
    assert_eq!(source_of(&with, "web", "DATABASE_URL"), Some("a-db-app"));
}

#[test]
fn a_repeated_resource_is_named_by_its_element_and_reaches_its_own_workload() {
    let folder = Folder::with(
        r#"
        imports:
          - {motif: database, as: db, forEach: {field: spec.shops}, with: {storage: "{{ .item.size }}"}}
        operatorBox:
          onReconcile:
            deployments:
              - {name: "{{ .item.name }}", image: web, uses: [db], forEach: {field: spec.shops}}
              - {name: admin, image: web, uses: [db]}"#,
    );
    let (eu, us) = (
        json!({"name": "eu", "size": "1Gi"}),
        json!({"name": "us", "size": "2Gi"}),
    );

    for shops in [json!([eu, us]), json!([us, eu])] {
        let rendered = folder.render(json!({"shops": shops}));
        let claim = rendered.get("PersistentVolumeClaim", "a-db-us-data");
        assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "2Gi");
        assert_eq!(
            source_of(&rendered, "eu", "DATABASE_URL"),
            Some("a-db-eu-app")
        );
        assert_eq!(
            source_of(&rendered, "us", "DATABASE_URL"),
            Some("a-db-us-app")
        );
        assert_eq!(
            source_of(&rendered, "admin", "DB_US_DATABASE_URL"),
            Some("a-db-us-app")
        );
    }

    // A variable's name does not change when the list grows.
    let alone = folder.render(json!({"shops": [us]}));
    assert_eq!(
        source_of(&alone, "admin", "DB_US_DATABASE_URL"),
        Some("a-db-us-app")
    );

    folder
        .try_render(json!({"shops": [us, us]}))
        .fails_with("two resources are both called `db-us`");
    folder
        .try_render(json!({"shops": [{"size": "1Gi"}]}))
        .fails_with("has no `name`");
}

#[test]
fn a_repeated_motif_gets_each_element_as_an_input() {
    let folder = Folder::with(
        r#"imports: [{motif: ./page.yaml, forEach: {field: spec.pages, as: page}, with: {name: "{{ .page }}"}}]"#,
    );
    folder.motif(
        "page",
        "inputs: [{name: name}]\nresources: {configMaps: [{name: '{{ .inputs.name }}'}]}",
    );

    assert_eq!(
        folder.render(json!({"pages": ["x", "y"]})).names(),
        ["ConfigMap/x", "ConfigMap/y"]
    );
    assert_eq!(folder.render(json!({})).names(), [""; 0]);
}

#[test]
fn an_order_that_cannot_be_kept_does_not_load() {
    for (jobs, message) in [
        (
            "{id: migrate}, {name: b, after: [migrat]}",
            "did you mean `migrate`?",
        ),
        (
            "{id: x, after: [y]}, {name: b, id: y, after: [x]}",
            "`after` forms a cycle: x → y → x",
        ),
        ("{id: x, after: [x]}", "`after` forms a cycle: x → x"),
        ("{id: x}, {name: b, id: x}", "also called `x`"),
    ] {
        let jobs = jobs.replace('{', "{image: tools, ");
        Folder::with(&format!("operatorBox: {{onReconcile: {{jobs: [{jobs}]}}}}"))
            .konsort("validate")
            .fails_with(message);
    }
    Folder::with("operatorBox: {onCreate: {jobs: [{image: tools, rerun: onChange}]}}")
        .konsort("validate")
        .fails_with("runs only once");
}
