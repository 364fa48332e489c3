//! `konsort rollout`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::*;

#[test]
fn a_rollout_is_paused_resumed_promoted_and_undone() {
    let (lab, mut host) = working("steered", 3, "");
    lab.rollout("pause").fails_with("no rollout is under way");
    lab.rollout("undo")
        .fails_with("no earlier revision is kept");

    lab.thing(&entry("v2", "steps: [1, 2], bake: 1s"));
    lab.wait_for_step(1);
    assert_has(&lab.rollout("pause").ok(), "is paused");
    lab.bring_up("v2", 1);
    let passed = json!({"paused": true, "entries": [{"step": 1, "working": 1, "awaiting": []}]});
    until("the step has passed, and is held", || {
        includes(&lab.progress(), &passed)
    });

    lab.rollout("resume --katalog steered").ok();
    lab.wait_on_image("v2", 2);
    assert_has(&lab.rollout("promote").ok(), " serves\n");
    lab.bring_up("v2", 3);

    // The earlier revision is in the cluster, so a new process can go back to it.
    host.stop();
    host = lab.host("");
    lab.rollout("undo").ok();
    lab.wait_on_image("v1", 3);
    host.stop();
    let host = lab.host("");
    assert_eq!(host.refusal("it was undone")["step"], "manual");
    lab.rollout("promote")
        .fails_with("the revision was refused");
    assert_eq!(lab.on_image("v1").len(), 3);

    lab.rollout("resume").ok();
    lab.wait_on_image("v2", 1);
    lab.rollout("abort").ok();
    lab.await_rollout().fails_with("it was aborted");
    assert_eq!(lab.on_image("v1").len(), 3);
}

#[test]
fn a_host_with_the_first_releases_rights_still_hears_commands() {
    let lab = Lab::new("polled-record");
    lab.define("Thing", json!({})).thing("");
    let records = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "patch"]});
    lab.restrict(
        json!([records, {"apiGroups": ["polled-record.test"], "resources": ["*"], "verbs": ["*"]}]),
    );
    let _host = lab.host("--namespace polled-record");
    lab.await_rollout().ok();
    lab.rollout("abort").fails_with("no rollout is under way");
}

#[test]
fn status_says_what_is_wrong_with_its_files_or_its_namespace() {
    let lab = Lab::new("unknown");
    lab.thing("");
    let ran = lab.rollout("status");
    assert_eq!(ran.code, Some(2));
    ran.fails_with("no host of unknown has run in the namespace unknown");

    lab.thing("operatorBox: {onReconcil: {}}");
    let ran = lab.await_rollout();
    assert_eq!(ran.code, Some(1));
    ran.fails_with("onReconcile");
}

#[test]
fn waiting_ends_when_only_the_host_cannot_load_the_files() {
    let (lab, _host) = working("unloadable", 1, "");
    lab.write(
        "next.yaml",
        &lab.katalog_text(&[("thing", &entry("v2", ""))]),
    );
    let mut command = lab.rollout_command("status --wait --timeout 5m -f next.yaml");
    let mut waiting = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(waiting.stdout.take().unwrap()).lines();
    assert_has(
        &lines.next().unwrap().unwrap(),
        "waiting for its host to load",
    );

    lab.thing("imports: [{motif: ./missing.yaml}]");
    let ended = waiting.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&ended.stderr), "missing.yaml");
}
