//! A value reaches its object byte for byte, or the author is told how to make it.

use crate::harness::*;

/// The bytes `fe ed fe ed`, with which a Java keystore starts.
const KEYSTORE: &str = "/u3+7Q==";

fn config_map_with(template: &str) -> Folder {
    Folder::with(&format!(
        "operatorBox: {{onReconcile: {{configMaps: [{{data: {{file: '{template}'}}}}]}}}}"
    ))
}

#[test]
fn bytes_that_are_not_text_are_refused_with_the_way_to_pass_them() {
    for (template, advice) in [
        ("{{ fromBase64 .spec.file }}", "`patch.binaryData`"),
        ("{{ decoded }}", "`patch.binaryData`"),
        (r#"{{ "\xfe\xed" }}"#, "`patch.binaryData`"),
        (r#"{{ slice "né" 0 2 }}"#, "`truncateName`"),
    ] {
        config_map_with(template)
            .append(
                "notes: {functions: [{name: decoded, expression: '{{ fromBase64 .spec.file }}'}]}",
            )
            .try_render(json!({"file": KEYSTORE}))
            .fails_with(advice);
    }
}

#[test]
fn base64_under_a_patch_arrives_as_the_same_bytes() {
    let folder = Folder::with(
        "operatorBox:
           onReconcile:
             secrets: [{patch: {data: {file: '{{ .spec.file }}'}}}]
             configMaps: [{patch: {binaryData: {file: '{{ .spec.file }}'}}}]",
    );
    let rendered = folder.render(json!({"file": KEYSTORE}));

    let secret = konsort_domain::secret_data(rendered.get("Secret", "a-secret"));
    assert_eq!(secret["file"], [0xfe, 0xed, 0xfe, 0xed]);
    assert_eq!(
        rendered.get("ConfigMap", "a-config")["binaryData"]["file"],
        KEYSTORE
    );
}

#[test]
fn base64_in_several_lines_is_decoded() {
    let rendered =
        config_map_with("{{ fromBase64 .spec.file }}").render(json!({"file": "aGVs\r\nbG8K\n"}));
    assert_eq!(
        rendered.get("ConfigMap", "a-config")["data"]["file"],
        "hello\n"
    );
}

#[test]
fn a_dropped_last_newline_draws_a_warning_whose_advice_works() {
    let crontab = |syntax: &str, header: &str, line: &str| {
        let folder = Folder::with(&format!(
            "operatorBox:
               onReconcile:
                 configMaps:
                   - data:
                       crontab: {header}
                         {line}"
        ));
        folder.append(&format!("templates: {syntax}"));

        let rendered = folder.render(json!({}));
        let text = rendered.get("ConfigMap", "a-config")["data"]["crontab"].text();
        (text.to_owned(), folder.konsort("validate").stderr)
    };

    for syntax in ["go", "jinja"] {
        let (text, warnings) = crontab(syntax, "|", "run {{ 1 }} job");
        assert_eq!(text, "run 1 job");
        assert_has(&warnings, "its last newline is dropped");
        assert_has(&warnings, r#"{{ "\n" }}"#);

        for (header, line, expected) in [
            ("|", r#"run {{ 1 }} job{{ "\n" }}"#, "run 1 job\n"),
            ("|-", "run {{ 1 }} job", "run 1 job"),
            ("|", "run 1 job", "run 1 job\n"),
        ] {
            assert_eq!(
                crontab(syntax, header, line),
                (expected.into(), String::new())
            );
        }
    }
}
