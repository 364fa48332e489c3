//! `allowedNamespaces` and `restrictedNamespaces`.

use crate::harness::*;

const GUARDS: [&str; 2] = [
    "restrictedNamespaces: [team-b]",
    "allowedNamespaces: [demo, team-a]",
];

fn guarded(guard: &str, blocks: &str) -> Folder {
    Folder::with(&format!(
        "{guard}\noperatorBox: {{onReconcile: {{{blocks}}}}}"
    ))
}

fn token(namespace: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "token", "namespace": namespace},
        "stringData": {"key": namespace},
    })
}

/// What is rendered, and the warnings.
#[track_caller]
fn render(folder: &Folder, spec: Value) -> (Rendered, String) {
    let ran = folder.try_render(spec);
    let warnings = ran.stderr.clone();
    (Rendered(ran.ok().parse().unwrap()), warnings)
}

#[test]
fn a_template_reaches_no_barred_namespace_and_the_warning_names_what_was_withheld() {
    let cases = [
        (
            "secrets: [{fromSecret: token, fromNamespace: '{{ .spec.at }}'}]",
            "Secret demo/a-secret, whose `fromNamespace` names team-b",
        ),
        (
            "secrets: [{once: true, fromSecret: token, fromNamespace: '{{ .spec.at }}'}]",
            "Secret demo/a-secret, whose `fromNamespace` names team-b",
        ),
        (
            "roleBindings: [{roleRef: {name: view}, subjects: [{name: app, namespace: '{{ .spec.at }}'}]}]",
            "RoleBinding demo/a-rolebinding, whose `subjects` names team-b",
        ),
        (
            "configMaps: [{namespace: '{{ .spec.at }}'}]",
            "ConfigMap team-b/a-config",
        ),
        (
            "configMaps: [{toNamespaces: ['{{ .spec.at }}']}]",
            "ConfigMap team-b/a-config",
        ),
        ("namespaces: [{name: '{{ .spec.at }}'}]", "Namespace team-b"),
    ];

    for guard in GUARDS {
        for (blocks, withheld) in cases {
            let folder = guarded(guard, blocks);
            folder.observe(json!([token("team-a"), token("team-b")]));

            let (barred, warnings) = render(&folder, json!({"at": "team-b"}));
            assert_eq!(barred.names(), [""; 0], "{blocks}");
            assert_has(&warnings, withheld);

            let (allowed, warnings) = render(&folder, json!({"at": "team-a"}));
            assert_eq!(allowed.names().len(), 1, "{blocks}");
            assert_eq!(warnings, "");
        }
    }
}

#[test]
fn a_barred_namespace_in_plain_text_can_be_read() {
    let folder = guarded(
        GUARDS[0],
        "secrets: [{fromSecret: token, fromNamespace: team-b}]",
    );
    folder.observe(json!([token("team-b")]));

    let rendered = folder.render(json!({}));
    assert_eq!(
        secret_value(rendered.get("Secret", "a-secret"), "key"),
        "team-b"
    );
}

#[test]
fn a_patch_cannot_move_a_generated_secret_past_the_guards() {
    let folder = guarded(
        GUARDS[0],
        "secrets: [{once: true, data: {a: b}, patch: {metadata: {namespace: '{{ .spec.at }}'}}}]",
    );
    folder
        .try_render(json!({"at": "team-b"}))
        .fails_with("a patch cannot change the kind, name or namespace");
}

#[test]
fn cross_finds_nothing_in_a_barred_namespace_unless_that_is_plain_text() {
    let look = |scope: &str, selector: &str| {
        let folder = Folder::new("demo");
        let thing = format!(
            "{scope}\n{}\noperatorBox:
               cross: [{{crd: vault, selector: {selector}}}]
               status: {{fields: [{{path: seen, value: '{{{{ .cross.vault.spec.code }}}}'}}]}}",
            GUARDS[0]
        );
        folder.katalog(&[("thing", &thing), ("vault", "")]);

        let mut vault = folder.resource("Vault", "a", json!({"code": "open"}));
        vault["metadata"]["namespace"] = "team-b".into();
        vault.set_label("tier", "gold");
        folder.observe(json!([vault]));

        let (rendered, warnings) = render(&folder, json!({"at": "team-b"}));
        (rendered.status()["seen"].text().to_owned(), warnings)
    };

    for (scope, selector) in [
        ("", "{namespace: '{{ .spec.at }}'}"),
        ("namespaced: false", "{matchLabels: {tier: gold}}"),
    ] {
        let (seen, warnings) = look(scope, selector);
        assert_eq!(seen, "");
        assert_has(&warnings, "cross vault in team-b");
    }
    assert_eq!(look("", "{namespace: team-b}"), ("open".into(), "".into()));
}
