//! Which CRs are reconciled, and what wakes them.

use crate::harness::*;

#[test]
fn requeue_watch_and_cross_wake_a_cr_without_a_resync() {
    let lab = Lab::new("wakes");
    let still = "reconciler: {resync: 1h}";
    lab.define("Timer", json!({})).define("Watcher", json!({})).define("Reader", json!({})).katalog(&[
        ("timer", "operatorBox: {reconciler: {resync: 1h, requeue: {after: '{{ .spec.every }}'}}}"),
        ("watcher", &format!("operatorBox: {{{still}, watch: [{{kind: ConfigMap, namespace: $NAME, on: [update], keyFrom: {{label: for}}}}]}}")),
        ("reader", &format!("operatorBox: {{{still}, cross: [{{crd: timer}}], status: {{fields: [{{path: seen, value: '{{{{ .cross.timer.found }}}} {{{{ .cross.timer.spec.every }}}}'}}]}}}}")),
    ]);
    lab.apply(
        json!({"kind": "ConfigMap", "metadata": {"name": "settings", "labels": {"for": "a"}}}),
    );
    let host = lab.host("");
    lab.put("Reader", "a", json!({}));
    lab.wait_for("Reader", "a", json!({"status": {"seen": "false"}}));
    lab.put("Timer", "a", json!({"every": "50ms"}));
    lab.wait_for("Reader", "a", json!({"status": {"seen": "true 50ms"}}));
    until("the timer has run again and again", || {
        host.reconciles("timer") > 10
    });

    lab.put("Watcher", "a", json!({}));
    lab.ready("Watcher", "a");
    let mut round = 0;
    until("edits of the ConfigMap have woken the watcher", || {
        round += 1;
        lab.patch(
            "ConfigMap",
            "settings",
            json!({"data": {"round": round.to_string()}}),
        );
        host.reconciles("watcher") > 5
    });
}

#[test]
fn selectors_guards_and_gates_leave_a_cr_alone() {
    let lab = Lab::new("guards");
    lab.define("Thing", json!({})).thing(
        "labelSelector: {shard: one}\nrestrictedNamespaces: ['kube-*']\noperatorBox:
          preReconcile: {reconcileGate: {when: [{field: spec.paused, notEquals: true}]}}
          onReconcile: {configMaps: [{name: 'guards-{{ .metadata.name }}', toNamespaces: [$NAME, kube-public]}]}",
    );
    let host = lab.host("");
    for (name, shard, paused) in [
        ("elsewhere", "two", false),
        ("paused", "one", true),
        ("wanted", "one", false),
    ] {
        let mut thing = lab.resource("Thing", name, json!({"paused": paused}));
        thing.set_label("shard", shard);
        lab.apply(thing);
        if paused {
            host.wait_for("/katalog/thing/health", json!({"gated": true}));
        }
    }
    lab.ready("Thing", "wanted");
    assert_eq!(host.json("/katalog/thing")["resourceCount"], 2);
    assert_eq!(
        lab.writes()
            .iter()
            .filter(|write| write.resource != "events")
            .map(|write| write.name.as_str())
            .collect::<Vec<_>>(),
        ["guards-wanted", "wanted"]
    );
    assert!(lab.get("ConfigMap", "kube-public/guards-wanted").is_none());
}
