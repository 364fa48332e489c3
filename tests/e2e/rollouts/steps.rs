//! What passes a step, and what the way back undoes.

use super::*;

#[test]
fn steps_begin_with_the_chosen_cr_and_show_in_status_metrics_and_events() {
    let (lab, host) = working("steps", 4, "");
    lab.patch(
        "Thing",
        "t2",
        json!({"metadata": {"labels": {"tier": "dev"}}}),
    );
    let old = host.json("/katalog")["revision"]["digest"].take();
    lab.thing(&entry(
        "v2",
        "steps: [1, 50%], first: {matchLabels: {tier: dev}}, bake: 1s",
    ));
    assert_eq!(lab.wait_on_image("v2", 1), ["t2"]);

    until("status says what is awaited", || {
        lab.rollout("status")
            .ok()
            .contains("waiting for Thing steps/t2: Deployment/t2: ")
    });
    assert_has(
        &lab.rollout("status --katalog steps").ok(),
        "thing: step 1 of 3, on 1 of 4 CRs: 0 working, 0 broken\n    in it: Thing steps/t2\n",
    );
    let metrics = host.route("/metrics").1;
    assert_has(&metrics, r#"konsort_rollout_phase{phase="stepping"} 1"#);
    assert_has(&metrics, r#"konsort_rollout_step{crd="thing"} 1"#);
    assert_eq!(lab.rollout("status --wait --timeout 1s").code, Some(2));

    lab.bring_up("v2", 1);
    lab.bring_up("v2", 2);
    lab.wait_on_image("v2", 4);
    assert_eq!(host.json("/katalog")["revision"]["digest"], old);
    lab.bring_up("v2", 4);
    assert_has(&lab.await_rollout().ok(), " serves\n");
    for reason in [
        "RolloutStepStarted",
        "RolloutStepPassed",
        "RevisionPromoted",
    ] {
        lab.event(reason);
    }
}

#[test]
fn a_canary_whose_pods_never_come_up_stays_in_its_step_and_is_refused_at_the_deadline() {
    let (lab, host) = working("never", 4, "");
    lab.thing(&entry("v2", "canary: 25%, bake: 1s, deadline: 4s"));
    lab.await_rollout()
        .fails_with("it was not working within 4s: Deployment/t");
    assert_eq!((lab.on_image("v1").len(), lab.touched()), (4, 1));
    assert_eq!(host.refusal("its canary failed")["step"], "canary");
    lab.event("RevisionRolledBack");

    // The files of the accepted revision serve, wherever they are.
    lab.write(
        "elsewhere/katalog.yaml",
        &lab.katalog_text(&[("thing", &entry("v1", ""))]),
    );
    lab.rollout("status --wait -f elsewhere/katalog.yaml").ok();
}

#[test]
fn a_step_in_which_no_reconcile_finishes_does_not_pass() {
    let rollout = "canary: 50%, bake: 1s, deadline: 3s";
    let (lab, _host) = working("hung", 2, "");
    lab.thing(&entry("v2, sleep: 60s", rollout));
    lab.await_rollout()
        .fails_with("no reconcile of it has finished");

    let (lab, host) = working("blocked", 2, "");
    let blocked = |image| format!("dependsOn: [other]\n{}", entry(image, rollout));
    lab.katalog(&[("other", ""), ("thing", &blocked("v1"))]);
    host.wait_state("thing", "pending");
    lab.katalog(&[("other", ""), ("thing", &blocked("v2"))]);
    lab.await_rollout()
        .fails_with("no reconcile of it has finished");
}

#[test]
fn the_way_back_prunes_what_the_candidate_added_and_what_it_dropped_was_never_deleted() {
    let entry = |image: &str, blocks: &str| {
        entry(image, "steps: [], bake: 1s").replace("onReconcile: {", blocks)
    };
    let (lab, _host) = working("back", 1, "");
    lab.thing(&entry(
        "v1",
        "onReconcile: {configMaps: [{name: dropped}], ",
    ));
    lab.await_rollout().ok();
    let dropped = lab.must("ConfigMap", "dropped");

    let added =
        "onCreate: {configMaps: [{name: once}]}, onReconcile: {configMaps: [{name: added}], ";
    lab.thing(&entry("v2", added));
    for name in ["once", "added"] {
        lab.wait("ConfigMap", name, |_| true);
    }
    lab.rollout("abort").ok();
    for name in ["once", "added"] {
        lab.wait_gone("ConfigMap", name);
    }
    assert_eq!(lab.must("ConfigMap", "dropped").uid(), dropped.uid());

    // The mended revision makes its `onCreate` object again, and prunes only once it is accepted.
    lab.thing(&entry("v3", added));
    lab.wait("ConfigMap", "once", |_| true);
    lab.must("ConfigMap", "dropped");
    lab.bring_up("v3", 1);
    lab.wait_gone("ConfigMap", "dropped");
    lab.must("ConfigMap", "once");
}

#[test]
fn an_entry_that_writes_no_conditions_is_checked_like_any_other() {
    let entry = |image: &str, key: &str| {
        let more = format!(
            "status: {{conditions: false}}, onReconcile: {{configMaps: [{{data: {{'{key}': x}}}}], "
        );
        entry(image, "canary: 50%, bake: 1s, deadline: 3s").replace("onReconcile: {", &more)
    };
    let (lab, mut host) = Lab::running("no-conditions", &entry("v1", "fine"));
    for name in ["t0", "t1"] {
        lab.put("Thing", name, json!({}));
    }
    lab.bring_up("v1", 2);
    lab.thing(&entry("v1", "not a key"));
    lab.await_rollout().fails_with("a valid config key");

    // A new process has neither conditions nor its own memory to go by.
    host.stop();
    lab.thing(&entry("v1", "nor this"));
    let _host = lab.host("");
    lab.await_rollout().fails_with("a valid config key");
    lab.thing(&entry("v2", "fine"));
    lab.await_rollout().fails_with("its canary failed");
    assert_eq!(lab.touched(), 1);
}

#[test]
fn an_edit_of_the_selection_cannot_take_steps() {
    let (lab, _host) = working("reselected", 2, "");
    lab.thing(&format!(
        "fieldSelector: {{metadata.name: t0}}\n{}",
        entry("v2", "steps: [1]")
    ));
    lab.await_rollout().fails_with("cannot be done in steps");
    assert_eq!(lab.on_image("v1").len(), 2);
}
