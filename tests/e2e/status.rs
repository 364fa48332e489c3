//! What a CR's status says, and when it is written.

use crate::harness::*;

const PHASE: &str = "
    operatorBox:
      reconciler: {resync: 200ms}
      onReconcile: {configMaps: [{data: {a: b}}]}
      status: {fields: [{path: phase, value: Up}, {path: extra, value: dropped}, {path: count, value: '{{ len .spec }}'}]}";

#[test]
fn children_ready_follows_the_children() {
    let (lab, _host) = Lab::running(
        "readiness",
        "operatorBox: {onReconcile: {deployments: [{name: web, image: nginx, replicas: 2}]}}",
    );
    lab.put("Thing", "a", json!({}));
    let thing = lab.ready("Thing", "a");
    assert_includes(
        thing.condition("ChildrenReady").unwrap(),
        json!({"status": "False", "message": "Deployment/web: 0 of 2 available"}),
    );
    lab.mark_ready("Deployment", "web");
    lab.wait("Thing", "a", |thing| {
        thing.condition("ChildrenReady").unwrap()["status"] == "True"
    });
    assert_eq!(lab.list("Event"), [] as [Value; 0]);
}

#[test]
fn status_without_a_subresource_comes_to_rest() {
    let lab = Lab::new("no-subresource");
    lab.define("Thing", json!({"version": {"subresources": null}}))
        .thing(PHASE);
    let host = lab.host("");
    lab.put("Thing", "a", json!({}));
    assert_includes(
        &lab.ready("Thing", "a"),
        json!({"status": {"phase": "Up", "observedGeneration": null}}),
    );
    lab.assert_quiet(&host);
}

#[test]
fn status_is_cut_to_the_schema_and_takes_its_types() {
    let lab = Lab::new("status-schema");
    let status = json!({"type": "object", "properties": {"phase": {"type": "string"}, "count": {"type": "integer"}}});
    let schema = json!({
        "x-kubernetes-preserve-unknown-fields": null,
        "properties": {"spec": {"type": "object"}, "status": status},
    });
    lab.define(
        "Thing",
        json!({"version": {"schema": {"openAPIV3Schema": schema}}}),
    )
    .thing(PHASE);
    let host = lab.host("");
    lab.put("Thing", "a", json!({}));
    lab.wait("Thing", "a", |thing| {
        thing["status"] == json!({"phase": "Up", "count": 0})
    });
    lab.assert_quiet(&host);
}

#[test]
fn a_stale_cache_repeats_no_step_and_never_moves_status_back() {
    let lab = Lab::new("stale");
    lab.define("Thing", json!({})).thing(
        "operatorBox:
           reconciler: {resync: 100ms}
           onCreate: {jobs: [{name: seed, image: tool, sleep: 300ms}]}
           status:
             fields:
               - {path: step, value: one, when: [{field: status.step, notExists: true}]}
               - {path: step, value: two, when: [{field: status.step, equals: one}]}",
    );
    lab.put("Thing", "a", json!({}));
    let proxy = Proxy::new(&lab);
    proxy.flow(Flow::Held);
    let host = lab.start_behind(&proxy, "").ready();
    lab.wait_for("Thing", "a", json!({"status": {"step": "two"}}));
    host.resyncs(2);
    proxy.flow(Flow::Open);
    host.resyncs(3);
    let writes: Vec<_> = lab
        .writes()
        .into_iter()
        .map(|write| (write.resource, write.code))
        .collect();
    assert_eq!(
        writes,
        [
            ("jobs", 201),
            ("things", 200),
            ("things/status", 200),
            ("things/status", 200)
        ]
        .map(|(name, code)| (name.into(), code))
    );
}
