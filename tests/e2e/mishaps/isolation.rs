//! One entry's trouble stops no other, and a deletion that waits says for what.

use super::*;

#[test]
fn an_entry_whose_kind_may_not_be_listed_stops_alone() {
    let lab = Lab::new("unlisted");
    let other = reconciling("configMaps: [{name: '{{ .metadata.name }}'}]");
    let write = |thing: &str| lab.katalog(&[("thing", &reconciling(thing)), ("other", &other)]);
    lab.define("Thing", json!({})).define("Other", json!({}));
    write("");
    let mut host = lab.host("");
    lab.wait("ConfigMap", "konsort-unlisted-revision", |_| true);
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();

    write("configMaps: [{name: new}]");
    let proxy = Proxy::new(&lab);
    proxy.rule(|_, path| {
        if path.contains("/things") && path.contains("/apis/unlisted.test/") {
            Fault::Status(403)
        } else {
            Fault::None
        }
    });
    let host = lab.start_behind(&proxy, "");
    lab.put("Other", "b", json!({}));
    lab.ready("Other", "b");
    until("the entry says why it stands still", || {
        host.json("/katalog/thing/health")["reason"]
            .text()
            .contains("things")
    });
}

#[test]
fn an_entry_whose_children_cannot_be_listed_stops_alone_and_comes_back() {
    let lab = Lab::new("unlistable");
    let thing = reconciling(
        "custom: [{apiVersion: $NAME.test/v1, kind: Part, metadata: {name: '{{ .metadata.name }}'}}]",
    );
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .define("Part", json!({}));
    lab.katalog(&[("thing", &thing), ("other", "")]);
    let mut host = lab.host("");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();

    let proxy = Proxy::new(&lab);
    proxy.rule(|_, path| {
        if path.contains("/v1/parts") {
            Fault::Status(500)
        } else {
            Fault::None
        }
    });
    let host = lab.start_behind(&proxy, "");
    lab.put("Thing", "late", json!({}));
    lab.put("Other", "b", json!({}));
    lab.ready("Other", "b");
    until("the entry says why it stands still", || {
        host.json("/katalog/thing/health")["reason"]
            .text()
            .contains("parts")
    });
    assert_eq!(lab.get("Part", "late"), None);

    proxy.heal();
    lab.ready("Thing", "late");
    host.wait_state("thing", "healthy");
}

#[test]
fn one_child_without_an_owner_reference_does_not_skip_the_deletion_logic() {
    let entry = "operatorBox: {onReconcile: {configMaps: [{name: one}, {name: two}]}, onDelete: {jobs: [{name: bye, image: tool}]}}";
    let (lab, mut host) = Lab::running("one-orphan", entry);
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();

    lab.patch(
        "ConfigMap",
        "one",
        json!({"metadata": {"ownerReferences": null}}),
    );
    lab.delete("Thing", "a");
    let _host = lab.host("");
    lab.failing("Thing", "a", "waits for Job");
    lab.must("Job", "bye");
}

#[test]
fn a_cr_that_holds_the_finalizer_of_the_katalogs_old_name_says_so() {
    let (lab, mut host) = Lab::running(
        "old-name",
        "operatorBox: {onDelete: {jobs: [{name: bye, image: tool}]}}",
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();

    lab.edit("katalog.yaml", "{name: old-name}", "{name: new-name}");
    lab.delete("Thing", "a");
    let _host = lab.host("");
    lab.failing(
        "Thing",
        "a",
        "another Katalog's finalizer, konsort.dev/cleanup-old-name",
    );
}
