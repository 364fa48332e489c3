//! Two Katalogs that reconcile one CR.

use super::*;

/// A host for a second Katalog, `second`, that reconciles the lab's `Thing`s with this entry.
fn second_host(lab: &Lab, entry: &str) -> Host {
    let text = lab.katalog_text(&[("thing", entry)]);
    lab.write(
        "second.yaml",
        &text.replace("{name: $NAME}", "{name: second}"),
    );
    lab.host("-f second.yaml")
}

fn count_events(lab: &Lab, reason: &str) -> usize {
    let events = lab.list("Event");
    events
        .iter()
        .filter(|event| event["reason"] == reason)
        .count()
}

fn settings(by: &str) -> String {
    let blocks = format!("configMaps: [{{name: settings, data: {{by: {by}}}}}]");
    format!("resync: 200ms\n{}", reconciling(&blocks))
}

#[test]
fn of_two_katalogs_that_plan_one_child_the_first_keeps_the_cr_and_the_second_says_so_once() {
    let (lab, first) = Lab::running("two-katalogs", &settings("first"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");

    let second = second_host(&lab, &settings("second"));
    assert_has(&lab.event("HeldByAnother"), "the Katalog two-katalogs");
    lab.wait_for("ConfigMap", "settings", json!({"data": {"by": "first"}}));
    lab.assert_quiet(&first);
    assert_eq!(count_events(&lab, "HeldByAnother"), 1);
    lab.ready("Thing", "a");

    drop(first);
    let handover = json!({"metadata": {"annotations": {"konsort.dev/held-by": null}}});
    lab.patch("Thing", "a", handover);
    lab.wait_for("ConfigMap", "settings", json!({"data": {"by": "second"}}));
    lab.assert_quiet(&second);
}

#[test]
fn of_two_katalogs_that_write_one_status_field_the_first_keeps_the_cr() {
    let entry = |by: &str| {
        format!("resync: 200ms\noperatorBox: {{status: {{fields: [{{path: by, value: {by}}}]}}}}")
    };
    let (lab, first) = Lab::running("two-statuses", &entry("first"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");

    let _second = second_host(&lab, &entry("second"));
    assert_has(&lab.event("HeldByAnother"), "the Katalog two-statuses");
    lab.wait_for("Thing", "a", json!({"status": {"by": "first"}}));
    lab.assert_quiet(&first);
}

#[test]
fn two_katalogs_that_do_not_overlap_share_a_cr() {
    let (lab, first) = Lab::running("shared-cr", &settings("first"));
    let _second = second_host(&lab, &reconciling("configMaps: [{name: extra}]"));
    lab.put("Thing", "a", json!({}));
    lab.wait("ConfigMap", "settings", |_| true);
    lab.wait("ConfigMap", "extra", |_| true);
    lab.assert_quiet(&first);
    assert_eq!(
        lab.must("Thing", "a").annotation("konsort.dev/held-by"),
        None
    );
}

#[test]
fn a_renamed_katalog_takes_its_children_over() {
    let (lab, mut first) = Lab::running("renamed-katalog", &settings("first"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    first.stop();

    let second = second_host(&lab, &settings("second"));
    lab.wait_for("ConfigMap", "settings", json!({"data": {"by": "second"}}));
    lab.assert_quiet(&second);
    assert_eq!(
        lab.must("Thing", "a").annotation("konsort.dev/held-by"),
        None
    );
}
