//! `plugin capture` and `plugin replay`.

use super::*;

#[test]
fn a_captured_call_replays_with_no_cluster_and_has_no_secret_value() {
    let lab = probe_lab(
        "capture",
        "",
        "grants: {read: [{kind: ConfigMap}, {kind: Secret}], files: [data]}",
    );
    lab.write_bytes("data/a", b"\xff\x00");
    lab.apply(
        json!({"kind": "ConfigMap", "metadata": {"name": "read"}, "data": {"colour": "green"}}),
    );
    lab.apply(
        json!({"kind": "Secret", "metadata": {"name": "read"}, "stringData": {"token": "hunter2"}}),
    );
    let capture = |act: Value| {
        lab.put("Thing", "a", json!({"act": act}));
        let connection = lab.kubeconfig("konsort", None);
        lab.konsort(&format!(
            "plugin capture thing.capture.test/a -o case.json {connection}"
        ))
        .ok();
        std::fs::read_to_string(lab.path("case.json")).unwrap()
    };
    let replay = || lab.konsort("plugin replay case.json");

    let case = capture(json!({"get": {"kind": "Secret", "name": "read"}}));
    assert!(
        case.contains("token") && !case.contains("hunter2") && !case.contains("aHVudGVyMg"),
        "{case}"
    );
    replay().ok();

    capture(json!({"file": "data/a"}));
    std::fs::remove_dir_all(lab.path("data")).unwrap();
    assert_has(&replay().ok(), "2 bytes");

    lab.write_bytes("data/a", b"");
    capture(json!({"get": {"kind": "ConfigMap", "name": "read"}}));
    assert_has(&replay().ok(), "green");
    assert!(lab.writes().is_empty());

    lab.write_bytes("other.wasm", &probe(1, "good"));
    lab.konsort("plugin replay case.json other.wasm")
        .fails_with("differs from the `outcome`");
    lab.konsort("plugin replay katalog.yaml")
        .fails_with("is not a case");
}
