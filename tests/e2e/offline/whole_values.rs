//! One template that gives a field's whole list or map.

use crate::harness::*;

fn deployment_with(keys: &str) -> Folder {
    Folder::with(&format!(
        "operatorBox: {{onReconcile: {{deployments: [{{name: web, image: web, {keys}}}]}}}}"
    ))
}

fn pod(folder: &Folder, spec: Value) -> Value {
    folder.render(spec).get("Deployment", "web")["spec"]["template"]["spec"].clone()
}

#[test]
fn a_whole_value_gives_what_the_same_yaml_would() {
    for (key, value) in [
        ("env", json!({"A": "1", "B": "two"})),
        (
            "env",
            json!([{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "s", "key": "k"}}}]),
        ),
        ("envFrom", json!({"secretRef": ["s"]})),
        ("resources", json!({"limits": {"cpu": 2, "memory": "1Gi"}})),
        ("ports", json!([{"name": "http", "port": 80}])),
        ("probes", json!({"readiness": {"path": "/", "port": 80}})),
        ("volumes", json!([{"name": "v", "emptyDir": {}}])),
        ("tolerations", json!([{"key": "gpu", "operator": "Exists"}])),
        (
            "sidecars",
            json!([{"name": "proxy", "image": "proxy", "env": {"A": "1"}}]),
        ),
        ("patch", json!({"spec": {"minReadySeconds": 5}})),
    ] {
        let written = deployment_with(&format!("{key}: {value}")).render(json!({}));
        let given = deployment_with(&format!("{key}: '{{{{ .spec.x }}}}'"));
        assert_eq!(given.render(json!({"x": value})), written, "{key}");
        assert_eq!(
            given.render(json!({})),
            deployment_with("").render(json!({})),
            "{key}"
        );
    }
}

#[test]
fn a_list_takes_a_crs_items_among_its_own_and_maps_merge() {
    let folder = deployment_with(
        r#"args: [serve, '{{ .spec.flags }}'], env: '{{ merge (dict "A" "ours") .spec.env }}'"#,
    );

    let pod = pod(
        &folder,
        json!({"flags": ["-v", "-x"], "env": {"A": "theirs", "B": 2}}),
    );

    assert_eq!(pod["containers"][0]["args"], json!(["serve", "-v", "-x"]));
    assert_eq!(
        pod["containers"][0]["env"],
        json!([{"name": "A", "value": "ours"}, {"name": "B", "value": "2"}])
    );
}

#[test]
fn text_inside_a_whole_value_stays_text() {
    let folder = deployment_with("sidecars: '{{ .spec.x }}'");
    let args = json!(["{{ .metadata.name }}", "{{"]);

    let pod = pod(
        &folder,
        json!({"x": [{"name": "s", "image": "s", "args": args}]}),
    );

    assert_eq!(pod["containers"][1]["args"], args);
}

#[test]
fn a_whole_value_is_checked_like_yaml() {
    let folder = deployment_with("resources: '{{ .spec.x }}'");
    folder
        .try_render(json!({"x": {"limts": {}}}))
        .fails_with("unknown key `limts`");
    folder.try_render(json!({"x": [1]})).fails_with("resources");
}

#[test]
fn a_whole_value_reaches_no_right_or_kind_that_the_katalog_did_not_give() {
    let pod_patch = |spec: Value| json!({"spec": {"template": {"spec": spec}}});
    for (key, value, cause) in [
        (
            "volumes",
            json!([{"name": "v", "hostPath": {"path": "/"}}]),
            "`hostPath`",
        ),
        (
            "securityContext",
            json!({"privileged": true}),
            "`privileged`",
        ),
        (
            "securityContext",
            json!({"capabilities": {"add": ["SYS_ADMIN"]}}),
            "`capabilities`",
        ),
        (
            "sidecars",
            json!([{"name": "s", "image": "s", "securityContext": {"privileged": true}}]),
            "`privileged`",
        ),
        (
            "sidecars",
            json!([{"name": "s", "image": "s", "uses": ["db"]}]),
            "does not give `db`",
        ),
        (
            "patch",
            pod_patch(json!({"serviceAccountName": "admin"})),
            "`serviceAccountName`",
        ),
        (
            "patch",
            pod_patch(json!({"hostNetwork": true})),
            "`hostNetwork`",
        ),
        ("patch", json!({"kind": "ClusterRoleBinding"}), "kind"),
        (
            "patch",
            json!({"metadata": {"namespace": "kube-system"}}),
            "namespace",
        ),
    ] {
        deployment_with(&format!("{key}: '{{{{ .spec.x }}}}'"))
            .try_render(json!({"x": value}))
            .fails_with(cause);
    }
}

#[test]
fn a_binding_takes_a_crs_subjects_but_none_from_a_barred_namespace() {
    let folder = Folder::with(
        r#"
        restrictedNamespaces: ["kube-*"]
        operatorBox:
          onReconcile:
            roleBindings: [{name: team, roleRef: {kind: ClusterRole, name: view}, subjects: "{{ .spec.team }}"}]"#,
    );

    let rendered = folder.render(json!({"team": [{"kind": "Group", "name": "sales"}]}));
    assert_includes(
        &rendered.get("RoleBinding", "team")["subjects"],
        json!([{"kind": "Group", "name": "sales"}]),
    );

    let barred =
        json!({"team": [{"kind": "ServiceAccount", "name": "x", "namespace": "kube-system"}]});
    assert_eq!(folder.render(barred).names(), [""; 0]);
}

#[test]
fn a_pipe_in_helms_order_draws_a_warning_or_gives_helms_value() {
    let folder = deployment_with(r#"args: ['{{ .spec.host | replace "." "-" }}']"#);
    assert_has(
        &folder.konsort("validate").stderr,
        "a pipe gives `replace` its last argument",
    );

    folder.append("templates: helm");
    assert_eq!(folder.konsort("validate").stderr, "");
    assert_eq!(
        pod(&folder, json!({"host": "a.b"}))["containers"][0]["args"],
        json!(["a-b"])
    );
}
