//! An entry's `schema`: the CRD that it gives, and the mistakes that it finds.

use crate::harness::*;

fn with_spec(fields: &str) -> Folder {
    Folder::with(&format!("schema:\n  spec:\n{}", indent(fields, 4)))
}

fn version(folder: &Folder) -> Value {
    let mut crd: Value = serde_yaml::from_str(&folder.konsort("generate crds").ok()).unwrap();
    crd["spec"]["versions"][0].take()
}

#[test]
fn each_type_and_marker_becomes_its_part_of_the_crd() {
    let folder = Folder::with(
        r#"
        schema:
          spec:
            name: string | required=true minLength=1 maxLength=9 pattern="^\w+$" description="A \"name\""
            size: string | enum="s, m" default=s immutable=true
            ratio: float | minimum=0.5 maximum=2
            free: object
            tags: '[]string | uniqueItems=true minItems=1 maxItems=3 default=["a"]'
            ports: map[string][]Port
            limits: {cpu: integer | default=1 validation="self % 2 == 1"}
          types:
            Port: {number: integer | required=true}
          status: {count: integer}
          columns: [status.count, {name: Size, path: spec.size, priority: 1}]"#,
    );

    let version = version(&folder);
    let root = &version["schema"]["openAPIV3Schema"];
    let port = json!({"type": "object", "required": ["number"], "properties": {"number": {"type": "integer"}}});
    assert_eq!(
        root["properties"]["spec"],
        json!({"type": "object", "required": ["name"], "properties": {
            "name": {"type": "string", "minLength": 1, "maxLength": 9, "pattern": r"^\w+$", "description": "A \"name\""},
            "size": {
                "type": "string", "enum": ["s", "m"], "default": "s",
                "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "field is immutable"}],
            },
            "ratio": {"type": "number", "minimum": 0.5, "maximum": 2},
            "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            "tags": {
                "type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set",
                "minItems": 1, "maxItems": 3, "default": ["a"],
            },
            "ports": {"type": "object", "additionalProperties": {"type": "array", "items": port}},
            "limits": {"type": "object", "default": {}, "properties": {
                "cpu": {"type": "integer", "default": 1, "x-kubernetes-validations": [{"rule": "self % 2 == 1"}]},
            }},
        }})
    );
    assert_includes(
        &version["additionalPrinterColumns"],
        json!([
            {"name": "Ready"},
            {"name": "Count", "type": "integer", "jsonPath": ".status.count"},
            {"name": "Size", "type": "string", "priority": 1},
            {"name": "Age"},
        ]),
    );
}

#[test]
fn a_mistake_in_a_field_is_named() {
    for (field, message) in [
        ("strng", "did you mean `string`?"),
        ("int", "did you mean `integer`?"),
        ("string required=true", "put `|` between"),
        ("string | requird=true", "did you mean `required`?"),
        (
            "string | minimum=1",
            "is for a field of type integer or number",
        ),
        (
            "integer | default=many",
            "`default` must be JSON of type integer",
        ),
        (
            "integer | default=0 minimum=1",
            "default: must be at least 1",
        ),
        (
            "integer | minimum=2 maximum=1",
            "`minimum` is above `maximum`",
        ),
        ("string | pattern=\"(\"", "must be a regular expression"),
        ("string | description=\"open", "is not closed"),
        ("map[integer]string", "a map's keys are strings"),
        ("'[]string | listType=map'", "need each other"),
        ("[string]", "write a list's type in quotes"),
    ] {
        with_spec(&format!("a: {field}"))
            .konsort("validate")
            .fails_with(message);
    }
}

#[test]
fn types_that_hold_themselves_or_double_without_end_are_refused() {
    Folder::with("schema: {spec: {a: A}, types: {A: {b: B}, B: {a: '[]A'}}}")
        .konsort("validate")
        .fails_with("types form a cycle: A → B → A");

    let doubling: String = (0..30)
        .map(|n| format!("T{n}: {{a: T{0}, b: T{0}}}, ", n + 1))
        .collect();
    Folder::with(&format!(
        "schema: {{spec: {{a: T0}}, types: {{{doubling}T30: string}}}}"
    ))
    .konsort("validate")
    .fails_with("past the limit");
}

const PATHS: &str = r#"
    operatorBox:
      onReconcile:
        configMaps:
          - when: [{field: spec.enabld, equals: true}]
            data:
              a: "{{ .spec.imgae }}"
              b: "{{ range .spec.ports }}{{ .numbr }}{{ end }}"
              c: "{{ .metadata.nmae }}"
              fine: "{{ .spec.env.ANY }} {{ .spec.free.any.thing }} {{ .metadata.labels.any }}"
          - name: "{{ .port.nme }}"
            forEach: {field: spec.ports, as: port}"#;
const FIELDS: &str = r#"
    schema:
      spec: {image: string, enabled: boolean, ports: "[]Port", env: "map[string]string", free: object}
      types: {Port: {name: string, number: integer}}"#;

#[test]
fn every_path_that_a_cr_cannot_have_is_reported_with_the_nearest_name() {
    let folder = Folder::with(&format!("{FIELDS}{PATHS}"));
    let errors = folder.konsort("validate").fails_with("`.spec.imgae`");

    // With the same CRD in a file, they are only warnings.
    let crd = Folder::with(FIELDS).konsort("generate crds").ok();
    folder
        .write_bytes("crd.yaml", crd.as_bytes())
        .thing(&format!("    crdFile: crd.yaml{PATHS}"));
    let with_file = folder.konsort("validate");
    assert_eq!(with_file.code, Some(0));

    for report in [errors, with_file.stderr] {
        for near in ["enabled", "image", "number", "name"] {
            assert_has(&report, &format!("did you mean `{near}`?"));
        }
        assert_eq!(report.matches("always empty").count(), 5, "{report}");
    }
}

#[test]
fn one_load_reports_mistakes_of_every_sort() {
    let report = Folder::with(
        r#"
        workres: 2
        schema: {spec: {image: string, size: intger}}
        imports: [{motif: databse}]
        operatorBox:
          onReconcile:
            deployments: [{image: "{{ .spec.imgae }}", prot: 80}]
            services: [{port: "{{ nosuch 1 }}"}]"#,
    )
    .konsort("validate")
    .fails_with("workres");

    for mistake in ["`intger`", "databse", "`.spec.imgae`", "`prot`", "`nosuch`"] {
        assert_has(&report, mistake);
    }
}

#[test]
fn render_defaults_and_checks_the_cr() {
    let folder = Folder::with(
        r#"
        schema:
          spec:
            image: string | required=true
            scale: {replicas: integer | default=2 maximum=5}
        operatorBox:
          onReconcile:
            deployments: [{image: "{{ .spec.image }}", replicas: "{{ .spec.scale.replicas }}"}]"#,
    );

    let rendered = folder.render(json!({"image": "web"}));
    assert_eq!(
        rendered.get("Deployment", "a-deployment")["spec"]["replicas"],
        2
    );

    let refusal = folder
        .try_render(json!({"scale": {"replicas": 6}}))
        .fails_with("spec.scale.replicas: must be at most 5");
    assert_has(&refusal, "spec.image");

    let dropped = folder.try_render(json!({"image": "web", "scael": {}}));
    assert_has(&dropped.stderr, "spec.scael");
    dropped.ok();
}
