//! An entry's `schema`, on the API server.

use crate::harness::*;

const SCHEMA: &str = r#"
    schema:
      spec:
        name: string | required=true minLength=2 maxLength=4 pattern="^\pL+$"
        size: string | enum="s,m" default=s immutable=true
        count: integer | minimum=1 maximum=3
        ratio: float
        on: boolean
        free: object
        tags: '[]string | uniqueItems=true minItems=1 maxItems=2'
        env: map[string]string
        routes: '[]Route | listType=map listMapKey=path'
        range: Range | validation="self.min <= self.max"
      types:
        Route: {path: string | required=true, port: integer | default=80}
        Range: {min: integer | default=1, max: integer | default=2}
      columns: [spec.count]
    operatorBox:
      onReconcile:
        configMaps: [{data: {spec: "{{ toJSON .spec }}"}}]"#;

#[test]
fn render_takes_refuses_and_defaults_what_the_api_server_does() {
    let lab = Lab::new("schema-oracle");
    lab.thing(SCHEMA);
    lab.install_generated("");
    let url = lab.url("Thing", "") + "?dryRun=All";

    let mut refused = 0;
    for changes in [
        json!({}),
        json!({"name": null}),
        json!({"name": "x"}),
        json!({"name": "éééé"}),
        json!({"name": "abcde"}),
        json!({"name": "a1"}),
        json!({"name": 12}),
        json!({"size": "l"}),
        json!({"count": 0}),
        json!({"count": 3}),
        json!({"count": 4}),
        json!({"count": 1.5}),
        json!({"count": "2"}),
        json!({"ratio": 2}),
        json!({"on": "true"}),
        json!({"free": {"any": [{"thing": 1}]}}),
        json!({"tags": []}),
        json!({"tags": ["a", "a"]}),
        json!({"tags": ["a", "b"]}),
        json!({"env": {"A": 1}}),
        json!({"routes": [{"path": "/"}, {"path": "/a", "port": 1, "unknown": 1}]}),
        json!({"routes": [{"path": "/"}, {"path": "/"}]}),
        json!({"routes": [{"port": 1}]}),
        json!({"range": {"min": 3}}),
        json!({"range": {"max": 3}}),
        json!({"unknown": true}),
    ] {
        let mut spec = json!({"name": "ab"});
        konsort_domain::merge_patch(&mut spec, &changes);
        let resource = lab.resource("Thing", "a", spec.clone());
        let (code, stored) = lab
            .cluster
            .send("POST", &url, Some(("application/json", &resource)));

        if code == 201 {
            let rendered = lab.render(spec);
            let seen = &rendered.get("ConfigMap", "a-config")["data"]["spec"];
            assert_eq!(
                seen.text().parse::<Value>().unwrap(),
                stored["spec"],
                "{changes}"
            );
        } else {
            assert_eq!(code, 422, "{stored}");
            lab.try_render(spec).fails_with("spec.");
            refused += 1;
        }
    }
    assert_eq!(refused, 17);
}

#[test]
fn diff_names_the_crs_that_a_new_schema_would_refuse_or_cut() {
    let lab = Lab::new("schema-change");
    lab.thing("schema: {spec: {count: integer, note: string}}");
    lab.install_generated("");
    lab.put("Thing", "small", json!({"count": 1}));
    lab.put("Thing", "large", json!({"count": 9}));
    lab.put("Thing", "noted", json!({"note": "keep me"}));
    let diff = || lab.konsort(&format!("diff {}", lab.kubeconfig("konsort", None)));
    diff().ok();

    lab.thing("schema: {spec: {count: integer | maximum=5}}");
    let refused = diff();

    assert_ne!(refused.code, Some(0));
    let report = refused.stdout + &refused.stderr;
    assert_has(
        &report,
        "large: it does not fit the new schema: spec.count: must be at most 5",
    );
    assert_has(
        &report,
        "noted: it does not fit the new schema: spec.note: would be dropped",
    );
    assert!(!report.contains("small"), "{report}");
}
