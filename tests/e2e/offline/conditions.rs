//! The author's own status conditions, `readyWhen`, and the CRD of `status: {ready: children}`.

use crate::harness::*;

/// A child of the `Thing` that is rendered.
fn child(api_version: &str, kind: &str, name: &str, status: Value) -> Value {
    let owner = json!({"kind": "Thing", "name": "a"});
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "namespace": "demo", "ownerReferences": [owner]},
        "status": status,
    })
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "message": message})
}

#[test]
fn an_own_condition_follows_the_children_and_says_what_is_unmet() {
    let folder = Folder::with(
        r#"
        operatorBox:
          onReconcile: {jobs: [{name: backup, image: backup}]}
          status:
            conditions:
              - type: BackedUp
                when: [{field: children.job.status.succeeded, min: 1}]
              - type: example.com/Premium
                or: [{field: spec.tier, equals: gold}, {field: spec.tier, equals: silver}]
              - type: Named
                when: [{field: spec.tier}]
                reason: "Tier{{ toUpper .spec.tier }}"
                message: "{{ .metadata.name }} is {{ .spec.tier }}""#,
    );
    let unmet = "when[0] does not hold: children.job.status.succeeded";
    assert_eq!(
        folder.render(json!({"tier": "tin"})).status()["conditions"],
        json!([
            condition("BackedUp", "False", "ConditionNotMet", unmet),
            condition(
                "example.com/Premium",
                "False",
                "ConditionNotMet",
                "nothing under `or` holds"
            ),
            condition("Named", "True", "TierTIN", "a is tin"),
        ])
    );

    folder.observe(json!([child(
        "batch/v1",
        "Job",
        "backup",
        json!({"succeeded": 1})
    )]));
    assert_eq!(
        folder.render(json!({"tier": "silver"})).status()["conditions"],
        json!([
            condition("BackedUp", "True", "ConditionMet", ""),
            condition("example.com/Premium", "True", "ConditionMet", ""),
            condition("Named", "True", "TierSILVER", "a is silver"),
        ])
    );
}

#[test]
fn a_condition_that_fails_is_unknown_and_the_children_are_still_planned() {
    let folder = Folder::with(
        r#"
        operatorBox:
          onReconcile: {configMaps: [{name: settings}]}
          status:
            conditions:
              - {type: Matches, when: [{field: spec.name, regex: "{{ .spec.pattern }}"}]}
              - {type: Wordy, reason: "{{ .spec.name }}"}"#,
    );
    let spec = json!({"name": "two words", "pattern": "("});

    let rendered = folder.render(spec.clone());
    assert_eq!(rendered.names(), ["ConfigMap/settings"]);
    assert_eq!(
        rendered.status()["conditions"],
        json!([
            condition(
                "Matches",
                "Unknown",
                "EvaluationFailed",
                "a condition: `(` is not a regular expression"
            ),
            condition(
                "Wordy",
                "Unknown",
                "EvaluationFailed",
                "reason: expected one word, found `two words`"
            ),
        ])
    );
    assert_has(&folder.try_render(spec).stderr, "condition Matches: ");
}

#[test]
fn a_motifs_conditions_see_its_inputs_and_join_those_of_the_entry_and_of_validation() {
    let folder = Folder::with(
        r#"
        imports: [{motif: ./cache.yaml, with: {size: "{{ .spec.size }}"}}]
        validation: {rules: [{field: spec.size}]}
        operatorBox: {status: {conditions: [{type: Own}]}}"#,
    );
    folder.motif(
        "cache",
        "
        inputs: [{name: size}]
        status: {conditions: [{type: Large, when: [{field: inputs.size, min: 10}]}]}",
    );

    let rendered = folder.render(json!({"size": 12}));
    let conditions = rendered.status()["conditions"].items().iter();
    let found: Vec<_> = conditions
        .map(|found| (found["type"].text(), found["status"].text()))
        .collect();
    assert_eq!(
        found,
        [
            ("ValidationFailed", "False"),
            ("ValidationWarning", "False"),
            ("Large", "True"),
            ("Own", "True")
        ]
    );
}

#[test]
fn ready_when_judges_each_live_object_with_its_own_element() {
    let folder = Folder::with(
        r#"
        operatorBox:
          onReconcile:
            pods:
              - name: "{{ .item }}"
                image: app
                forEach: {field: spec.regions}
                readyWhen:
                  - {field: self.status.phase, notEquals: Pending}
                  - {field: "{{ .self.status.region }}", equals: "{{ .item }}"}
              - {name: plain, image: app}
              - {name: any, image: app, readyWhen: []}
          status:
            fields:
              - path: verdicts
                value: "{{ range $name, $pod := .children.pods }}{{ $name }}={{ $pod._ready }} {{ end }}""#,
    );
    let pod =
        |name, phase, region| child("v1", "Pod", name, json!({"phase": phase, "region": region}));
    folder.observe(json!([
        pod("any", "Pending", ""),
        pod("eu", "Running", "eu"),
        pod("jp", "Pending", "jp"),
        pod("plain", "Running", ""),
        pod("us", "Running", "eu"),
    ]));

    let rendered = folder.render(json!({"regions": ["eu", "jp", "new", "us"]}));
    assert_eq!(
        rendered.status()["verdicts"].text().trim(),
        "any=true eu=true jp=false new=false plain= us=false"
    );
    assert!(!rendered.0["objects"].to_string().contains("eady"));
}

#[test]
fn ready_when_works_in_a_jinja_motif_and_goes_with_an_object_that_the_entry_replaces() {
    let entry = |own: &str| {
        format!(
            "
            imports: [{{motif: ./worker.yaml, with: {{phase: Succeeded}}}}]
            operatorBox:
              onReconcile: {{pods: [{own}]}}
              status: {{fields: [{{path: verdict, value: 'is {{{{ .children.pod._ready }}}}'}}]}}"
        )
    };
    let folder = Folder::with(&entry(""));
    folder.motif(
        "worker",
        "
        templates: jinja
        inputs: [{name: phase}]
        resources:
          pods:
            - name: worker
              image: app
              readyWhen: [{field: '{{ self.status.phase }}', equals: '{{ inputs.phase }}'}]",
    );
    let verdict = |phase: &str| {
        folder.observe(json!([child(
            "v1",
            "Pod",
            "worker",
            json!({"phase": phase})
        )]));
        folder.render(json!({})).status()["verdict"]
            .text()
            .trim()
            .to_owned()
    };
    assert_eq!(verdict("Running"), "is false");
    assert_eq!(verdict("Succeeded"), "is true");

    folder.thing(&entry("{name: worker, image: other}"));
    assert_eq!(verdict("Succeeded"), "is");
}

#[test]
fn the_api_server_accepts_the_default_status_and_gives_it_to_a_new_cr() {
    let lab = Lab::new("unobserved");
    let ready = "operatorBox: {status: {ready: children}}";
    let with_file = |name: &str, status: Value| {
        let kind = name[..1].to_uppercase() + &name[1..];
        let schema =
            json!({"type": "object", "properties": {"spec": {"type": "object"}, "status": status}});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{name}s.unobserved.test")},
            "spec": {
                "group": "unobserved.test",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": format!("{name}s")},
                "versions": [{
                    "name": "v1",
                    "served": true,
                    "storage": true,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }],
            },
        });
        lab.write(&format!("{name}.json"), &crd.to_string());
        format!("crdFile: {name}.json\n{ready}")
    };
    let status_with = |generation: Value| json!({"type": "object", "properties": {"observedGeneration": generation}});
    let typed = with_file(
        "cart",
        status_with(json!({"type": "integer", "format": "int64"})),
    );
    let free = with_file(
        "till",
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
    );
    let bounded = with_file(
        "order",
        status_with(json!({"type": "integer", "minimum": 0})),
    );
    lab.katalog(&[
        ("thing", ready),
        ("cart", &typed),
        ("till", &free),
        ("order", &bounded),
        ("plain", ""),
    ]);
    lab.install_generated("");

    let status_of_new = |kind| {
        lab.put(kind, "a", json!({}));
        lab.must(kind, "a")["status"].clone()
    };
    for kind in ["Thing", "Cart", "Till"] {
        assert_eq!(
            status_of_new(kind),
            json!({"observedGeneration": -1}),
            "{kind}"
        );
    }
    for kind in ["Order", "Plain"] {
        assert_eq!(status_of_new(kind), Value::Null, "{kind}");
    }
}
