//! Conditions, repetition, selectors, notes and profiles.

use crate::harness::*;

#[test]
fn each_condition_holds_when_it_should() {
    let spec = json!({"tier": "gold", "size": 5, "tags": ["a"], "none": [], "on": true});
    let cases = [
        (
            "field: spec.tier, equals: gold",
            "field: spec.tier, equals: Gold",
        ),
        (
            "field: spec.tier, notEquals: tin",
            "field: spec.tier, notEquals: gold",
        ),
        (
            "field: spec.on, equals: true",
            "field: spec.on, equals: 'false'",
        ),
        (
            "field: spec.tier, contains: ol",
            "field: spec.tier, notContains: ol",
        ),
        (
            "field: spec.tier, prefix: go",
            "field: spec.tier, notPrefix: go",
        ),
        (
            "field: spec.tier, suffix: ld",
            "field: spec.tier, notSuffix: ld",
        ),
        (
            "field: spec.tier, regex: '^g.*d$'",
            "field: spec.tier, regex: '^o'",
        ),
        (
            "field: spec.tags, exists: true",
            "field: spec.none, exists: true",
        ),
        (
            "field: spec.a.b, notExists: true",
            "field: spec.size, operator: notExists",
        ),
        (
            "field: spec.size, greaterThan: 4",
            "field: spec.size, greaterThan: 5",
        ),
        (
            "field: spec.size, lessThan: 10",
            "field: spec.size, lessThan: 5",
        ),
        (
            "field: spec.size, min: 5, max: 5",
            "field: spec.size, min: 5, max: 4",
        ),
        (
            "field: spec.size, greaterThanOrEqual: 5",
            "field: spec.size, lessThanOrEqual: 4",
        ),
        (
            "field: spec.size, between: '1,5'",
            "field: spec.size, notBetween: '1,5'",
        ),
        (
            "field: spec.tier, in: [tin, gold]",
            "field: spec.tier, notIn: 'tin, gold'",
        ),
        (
            "field: spec.tags, operator: typeOf, value: list",
            "field: spec.tags, operator: typeMap",
        ),
        (
            "field: spec.tier, equals: tin, negate: true",
            "field: spec.tier, value: gold, negate: true",
        ),
        (
            "field: '{{ toUpper .spec.tier }}', equals: GOLD",
            "field: spec.size, equals: '{{ add 1 1 }}'",
        ),
        (
            "time: {after: '00:00', before: '23:59'}",
            "time: {after: '00:00'}, negate: true",
        ),
        (
            "dayOfWeek: {in: 'mon,tue,wed,thu,fri,sat,sun'}",
            "dayOfWeek: {weekday: true, weekend: true}",
        ),
        (
            "cron: '* * * * *', duration: 2m",
            "cron: '* * * * *', duration: 2m, negate: true",
        ),
    ];
    let entries = cases.iter().enumerate().flat_map(|(n, (yes, no))| {
        [
            format!("{{name: yes-{n}, when: [{{{yes}}}], or: [{{{no}}}, {{{yes}}}]}}"),
            format!("{{name: no-{n}, when: [{{{yes}}}, {{{no}}}]}}"),
            format!("{{name: none-{n}, when: [{{{yes}}}], or: [{{{no}}}]}}"),
        ]
    });
    let entries = entries.collect::<Vec<_>>().join(", ");
    let folder = Folder::with(&format!(
        "operatorBox: {{onReconcile: {{configMaps: [{entries}]}}}}"
    ));
    let expected: Vec<_> = (0..cases.len())
        .map(|n| format!("ConfigMap/yes-{n}"))
        .collect();
    assert_eq!(folder.render(spec).names(), expected);
}

#[test]
fn for_each_repeats_over_a_list_or_a_map_up_to_its_limit() {
    let folder = Folder::with(
        r#"
        operatorBox:
          onReconcile:
            configMaps:
              - name: "{{ .region }}"
                forEach: {field: spec.regions, as: region}
                when: [{field: item, notEquals: skipped}]
                data: {at: "{{ .index }} {{ .value.zone }}"}"#,
    );
    let listed = folder.render(json!({"regions": ["eu", "skipped", "us"]}));
    assert_eq!(listed.names(), ["ConfigMap/eu", "ConfigMap/us"]);
    assert_eq!(listed.get("ConfigMap", "us")["data"]["at"], "2");
    let mapped = folder.render(json!({"regions": {"us": {"zone": "b"}, "eu": {"zone": "a"}}}));
    assert_eq!(mapped.get("ConfigMap", "us")["data"]["at"], "1 b");
    assert_eq!(folder.render(json!({})).names().len(), 0);

    let many = |count| json!({"regions": (0..count).map(|n| format!("r{n}")).collect::<Value>()});
    assert_eq!(folder.render(many(1000)).names().len(), 1000);
    folder
        .try_render(many(1001))
        .fails_with("spec.regions is over the limit of 1000 elements");
    folder
        .try_render(json!({"regions": "eu"}))
        .fails_with("is a string, not a list or map");
    folder
        .try_render(json!({"regions": ["eu", "eu"]}))
        .fails_with("is planned twice");

    let entries =
        (0..6).map(|n| format!("{{name: '{n}{{{{ .item }}}}', forEach: {{field: spec.regions}}}}"));
    let entries = entries.collect::<Vec<_>>().join(", ");
    folder.thing(&format!(
        "operatorBox: {{onReconcile: {{configMaps: [{entries}]}}}}"
    ));
    folder
        .try_render(many(900))
        .fails_with("over the limit of 5000 objects");
}

#[test]
fn a_service_without_a_selector_finds_its_own_workload() {
    let folder = Folder::with(
        r#"
        operatorBox:
          onReconcile:
            statefulSets: [{name: db, image: db, serviceName: peers}]
            deployments:
              - {name: admin, image: admin, port: 81}
              - {name: "web-{{ .item }}", image: web, port: 80, forEach: {field: spec.regions}}
            jobs: [{name: job, image: job}]
            services:
              - {name: peers, headless: true}
              - {name: admin, port: 8080, targetPort: 81}
              - {name: "web-{{ .item }}", port: 80, forEach: {field: spec.regions}}
              - {name: all, port: 9}"#,
    );
    let rendered = folder.render(json!({"regions": ["eu", "us"]}));
    let selected = |service: &str| {
        let workloads = rendered.0["objects"]
            .items()
            .iter()
            .filter(|object| object.pod_path().is_some());
        let chosen =
            workloads.filter(|workload| selects(rendered.get("Service", service), workload));
        chosen.map(Manifest::name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        ["peers", "admin", "web-us", "all"].map(selected),
        ["db", "admin", "web-us", "admin web-eu web-us db"]
    );
}

#[test]
fn a_katalog_has_its_own_notes_and_profiles_in_either_dialect() {
    let dialects = [
        (
            "go",
            "{{ .metadata.name }}.{{ toLower .spec.team }}",
            "{{ host }}:{{ default 80 .spec.port }}",
        ),
        (
            "jinja",
            "{{ metadata.name }}.{{ spec.team | lower }}",
            "{{ host() }}:{{ spec.port or 80 }}",
        ),
    ];
    for (dialect, note, value) in dialects {
        let folder = Folder::with(&format!(
            "operatorBox: {{onReconcile: {{pods: [{{name: p, image: '{value}', resources: {{profile: mine}}}}]}}}}"
        ));
        folder.append(&format!(
            "
            templates: {dialect}
            notes: {{functions: [{{name: host, expression: '{note}'}}]}}
            profiles: {{resources: [{{name: mine, limits: {{cpu: 3}}}}]}}"
        ));
        assert_includes(
            &folder.render(json!({"team": "Red"})).get("Pod", "p")["spec"],
            json!({"containers": [{"image": "a.red:80", "resources": {"limits": {"cpu": "3"}}}]}),
        );
    }
}

#[test]
fn status_sees_children_and_other_entries_crs() {
    let folder = Folder::new("demo");
    let entry = r#"
        operatorBox:
          cross: [{crd: cart, as: cart, selector: {name: "{{ .spec.cart }}"}}]
          onReconcile: {deployments: [{name: web, image: web}]}
          status:
            fields:
              - {path: up, type: bool, value: "{{ allReplicasReady .children.deployment }}"}
              - {path: total, value: "{{ .cross.cart.status.total }}", when: [{field: cross.cart.found, equals: true}]}"#;
    folder.katalog(&[("thing", entry), ("cart", "")]);
    assert_eq!(
        folder.render(json!({"cart": "c"})).status(),
        &json!({"up": false})
    );

    let mut cart = folder.resource("Cart", "c", json!({}));
    cart["status"] = json!({"total": 12});
    let metadata = json!({"name": "web", "namespace": "demo", "ownerReferences": [{"kind": "Thing", "name": "a"}]});
    let web = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "status": {"readyReplicas": 1},
    });
    folder.observe(json!([cart, web]));
    assert_eq!(
        folder.render(json!({"cart": "c"})).status(),
        &json!({"up": true, "total": "12"})
    );
}

#[test]
fn an_hpa_finds_the_only_workload_a_tag_replaces_the_images_and_a_path_takes_an_index() {
    let deployment = "{image: 'host:5000/web:1', tag: 2, when: [{field: spec.hosts.0, equals: x}]}";
    let folder = Folder::with(&format!(
        "operatorBox: {{onReconcile: {{deployments: [{deployment}], hpa: [{{maxReplicas: 3}}]}}}}"
    ));
    let rendered = folder.render(json!({"hosts": ["x"]}));
    assert_eq!(
        rendered.get("HorizontalPodAutoscaler", "a-hpa")["spec"]["scaleTargetRef"]["name"],
        "a-deployment"
    );
    assert_has(
        &rendered.get("Deployment", "a-deployment").to_string(),
        r#""host:5000/web:2""#,
    );
    folder
        .edit("katalog.yaml", "spec.hosts.0", "'spec.hosts[0]'")
        .konsort("validate")
        .fails_with("as in `spec.hosts.0`");
    folder
        .edit("katalog.yaml", "kind: Katalog", "kind:\u{a0}Katalog")
        .konsort("validate")
        .fails_with("no-break space");
}
