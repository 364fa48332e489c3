//! What a new plugin author does, and what a released plugin can count on.

use std::process::Command;

use super::*;

#[test]
fn a_newcomer_writes_tests_builds_runs_and_swaps_a_plugin() {
    let lab = Lab::new("newcomer");
    let within = |mut command: Command, folder: &str, words: &str| {
        // One folder of dependencies for both crates, and for the next run.
        command.env(
            "CARGO_TARGET_DIR",
            build_folder().with_file_name("newcomer"),
        );
        run(command.current_dir(lab.path(folder)).args(words.split(' '))).ok()
    };
    for (name, kind) in [("greeter", "reconciler"), ("piece", "motif")] {
        lab.konsort(&format!("plugin new {name} --kind {kind}"))
            .ok();
        assert_has(
            &within(Command::new("cargo"), name, "test"),
            "greets_by_name ... ok",
        );
        within(konsort(), name, "plugin build");
        assert_has(
            &within(konsort(), name, &format!("plugin inspect {name}.wasm")),
            &format!("world: {kind}"),
        );
        assert_has(&within(konsort(), name, "render"), "greeting: Hello, ");
    }

    let _host = lab.install_generated("-f greeter").host("-f greeter");
    lab.put("Greeting", "hi", json!({"name": "Ada"}));
    lab.wait_for(
        "ConfigMap",
        "hi",
        json!({"data": {"greeting": "Hello, Ada!"}}),
    );
    lab.edit("greeter/src/lib.rs", "Hello, {}!", "Goodbye, {}!");
    within(konsort(), "greeter", "plugin build");
    lab.wait_for(
        "ConfigMap",
        "hi",
        json!({"data": {"greeting": "Goodbye, Ada!"}}),
    );
}

/// These files are never rebuilt: they stand for the plugins that users have compiled already.
#[test]
fn the_frozen_plugins_of_both_worlds_still_run() {
    let lab = probe_lab("frozen", "", "");
    let grants = "grants: {read: [{kind: ConfigMap}], files: [data]}";
    lab.katalog(&[
        ("thing", &probed("", grants)),
        (
            "store",
            "imports: [{motif: ./cache.wasm, with: {memory: 80Mi}}]",
        ),
    ]);
    lab.write_bytes(
        "probe.wasm",
        include_bytes!("../../frozen/reconciler-1.0.wasm"),
    );
    lab.write_bytes("cache.wasm", include_bytes!("../../frozen/motif-1.0.wasm"))
        .write_bytes("data/a", b"text");
    let _host = lab.define("Store", json!({})).host("");
    assert_eq!(lab.ask(json!({"file": "data/a"})).unwrap(), "4 bytes: text");
    assert_eq!(lab.ask(json!({"list": "ConfigMap"})).unwrap(), "[]");
    lab.ask(json!({"render": "broker"})).unwrap();
    lab.assert_refused(json!({"panic": "as ever"}), "as ever");

    lab.put("Store", "s", json!({}));
    lab.wait("Store", "s", is_reconciled);
    assert_has(
        &lab.must("StatefulSet", "s-cache")["spec"].to_string(),
        r#""memory":"80Mi""#,
    );
    assert!(
        secret_value(&lab.must("Secret", "s-cache-app"), "url")
            .ends_with("@s-cache.frozen.svc:6379/0")
    );
}
